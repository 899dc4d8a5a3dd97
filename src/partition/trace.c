// The trace is a tree. It goes back through a region to an anchor, through that if it is a layout
// op, and forks at a Concat. Each leaf is a site, in whose frame the constants then stand; what the
// leaves declare is carried forward again to the root.
#include "src/partition/trace.h"

#include <math.h>

#include "src/ops/fold.h"
#include "src/partition/assume.h"
#include "src/partition/cells.h"
#include "src/partition/ties.h"

enum { MAX_LEAVES = 1 << 16 }; // Concats of Concats could make exponentially many

typedef struct {
    TluValue *value; // what the chain takes as its input
    TluChain chain;
    TluLeg way;
    TluBounds bounds; // of a leaf, or of what a Pad fills with; later, of the whole subtree
} Leg;

typedef struct {
    TluPartition *partition;
    TluArena *arena;
    const TluValue *result;
    GArray *legs;
    GArray *pending; // legs' numbers, the next to be traced last
    const GPtrArray *first_integers;
    const TluNode *suspect; // the node to name if the leg in hand is skipped
    guint leaves;
    bool forks;
    bool meets_edge; // an operand of a Concat is a float input of the model
} Trace;

static Leg *leg_at(const Trace *trace, guint number) {
    return &g_array_index(trace->legs, Leg, number);
}

// The leg's elements have no table, so the first quantizer on their way must start a site.
static void lose(Trace *trace, Leg *leg) {
    const TluSource *anything = tlu_source_untabled(trace->partition, trace->result);
    leg->way.kind = TLU_LEG_LOST;
    leg->bounds = (TluBounds){anything->lo, anything->hi};
    for (guint i = 0; trace->first_integers && i < trace->first_integers->len; i++)
        trace->partition->is_stale |=
            tlu_cuts_add(trace->partition->cuts, trace->first_integers->pdata[i]);
}

static void add_children(Trace *trace, guint parent, const TluValue *through, const Leg *children,
                         guint count) {
    guint first = trace->legs->len;
    leg_at(trace, parent)->way.kind = through->layout ? TLU_LEG_LAYOUT : TLU_LEG_CONCAT;
    leg_at(trace, parent)->way.through = through;
    leg_at(trace, parent)->way.first_child = first;
    g_array_append_vals(trace->legs, children, count);
    for (guint child = first + count; child-- > first;)
        g_array_append_val(trace->pending, child);
}

static bool is_uniform(const TluChain *chain) {
    for (uint32_t i = 0; i < chain->field_count; i++)
        if (chain->fields[i]->count > 1)
            return false;
    return true;
}

// Going further back gives the fewest cells, but may lose what only this source knows.
static bool is_best_source(const Trace *trace, const TluValue *anchor, const TluChain *chain) {
    const TluSource *source = trace->partition->ranges.sources[anchor->id];
    if (!source || trace->partition->facts[anchor->id].has_range)
        return source != NULL;
    if (!anchor->layout)
        return tlu_type_is_integer(anchor->type);
    // In fixed point gates are cut from one tensor, and each lookup is to see only its own part.
    if (trace->partition->plan->settings.fixed.is_on &&
        tlu_shape_count(&anchor->layout->from) != tlu_shape_count(&anchor->shape))
        return true;
    return anchor->layout->fills || anchor->producer->inputs[0]->is_constant ||
           (tlu_type_is_integer(anchor->type) && tlu_source_is_uniform(source) &&
            is_uniform(chain));
}

static bool pass_layout(Trace *trace, guint number, const TluValue *anchor, bool *passed,
                        GError **error) {
    Leg *leg = leg_at(trace, number), child = {anchor->producer->inputs[0], .chain = leg->chain};
    *passed = tlu_chain_pull(trace->arena, &child.chain, anchor->layout);
    if (*passed && anchor->layout->fills &&
        !tlu_chain_apply(trace->arena, &leg->chain,
                         tlu_field_scalar(trace->arena, anchor->layout->fill), &leg->bounds, error))
        return false;
    leg->way.constant = leg->bounds.lo;
    if (*passed)
        add_children(trace, number, anchor, &child, 1);
    return true;
}

static bool pass_concat(Trace *trace, guint number, const TluValue *anchor) {
    const TluNode *node = anchor->producer;
    TluChain chain = leg_at(trace, number)->chain;
    if (trace->leaves + trace->pending->len + node->input_count > MAX_LEAVES ||
        !tlu_chain_splits(&chain, node))
        return false;
    g_autofree Leg *children = g_new0(Leg, node->input_count);
    int64_t start = 0;
    for (uint32_t k = 0; k < node->input_count; k++) {
        children[k].value = node->inputs[k];
        children[k].chain = tlu_chain_part(trace->arena, chain, node, k, start);
        if (tlu_shape_count(&anchor->shape) >= 0)
            start += node->inputs[k]->shape.dims[tlu_concat_axis(node)];
    }
    add_children(trace, number, anchor, children, node->input_count);
    trace->forks = true;
    return true;
}

static bool end_in_site(Trace *trace, Leg *leg, const TluRegion *region, GError **error) {
    TluBranch branches[TLU_MAX_INPUTS];
    for (uint32_t k = 0; k < region->program.inputs; k++)
        if (!tlu_branch_find(trace->partition, region->anchors[k], &branches[k], error))
            return false;
    g_autofree char *name = trace->forks
                                ? g_strdup_printf("%s#%u", trace->result->name, trace->leaves)
                                : g_strdup(trace->result->name);
    const GArray *sites = trace->partition->plan->sites;
    leg->way.site = sites->len;
    for (uint32_t k = 0; k < region->program.inputs; k++)
        leg->way.supplies[k] = branches[k].supply;
    if (!tlu_site_add(trace->partition, name, &leg->chain, branches, region->program.inputs,
                      &leg->bounds, error))
        return false;
    leg->way.kind = sites->len > leg->way.site ? TLU_LEG_SITE : TLU_LEG_IDENTITY;
    if (leg->way.kind == TLU_LEG_SITE) {
        TluSite *site = tlu_plan_site(trace->partition->plan, leg->way.site);
        site->ties = tlu_site_ties(site, branches);
    }
    return true;
}

static bool end_in_constant(Trace *trace, Leg *leg, GError **error) {
    const TluTensor *tensor = tlu_fold(trace->partition->ranges.graph, leg->value, error);
    if (!tensor ||
        !tlu_chain_apply(trace->arena, &leg->chain, tlu_field_from_tensor(trace->arena, tensor),
                         &leg->bounds, error))
        return false;
    leg->way.kind = TLU_LEG_CONSTANT;
    leg->way.constant = leg->bounds.lo;
    return true;
}

static bool trace_leg(Trace *trace, guint number, GError **error) {
    Leg *leg = leg_at(trace, number);
    if (leg->value->is_constant)
        return end_in_constant(trace, leg, error);
    TluFlow flow = trace->partition->facts[leg->value->id].flow;
    trace->meets_edge |= flow == TLU_FLOW_EDGE;
    if (flow != TLU_FLOW_LIVE) {
        lose(trace, leg);
        return true;
    }
    TluRegion region;
    bool is_lowered = tlu_region_lower(trace->partition, leg->value, &region, error);
    trace->first_integers = number ? trace->first_integers : region.first_integers;
    trace->suspect = region.join ? region.join : trace->suspect;
    if (!is_lowered)
        return false;
    leg->chain = tlu_chain_prepend(trace->arena, leg->chain, &region);

    const TluValue *anchor = region.anchors[0];
    bool passed = false;
    if (region.program.inputs == 1 && !is_best_source(trace, anchor, &leg->chain)) {
        if (tlu_node_is(anchor->producer, TLU_OP_CONCAT))
            passed = pass_concat(trace, number, anchor);
        else if (anchor->layout && !pass_layout(trace, number, anchor, &passed, error))
            return false;
    }
    return passed || end_in_site(trace, leg_at(trace, number), &region, error);
}

static TluBounds join_children(const Trace *trace, const Leg *leg) {
    const TluNode *node = leg->way.through->producer;
    g_autofree const TluField **lo = g_new(const TluField *, node->input_count);
    g_autofree const TluField **hi = g_new(const TluField *, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++) {
        lo[k] = leg_at(trace, leg->way.first_child + k)->bounds.lo;
        hi[k] = leg_at(trace, leg->way.first_child + k)->bounds.hi;
    }
    return (TluBounds){tlu_concat_field(trace->arena, node, lo, fmin),
                       tlu_concat_field(trace->arena, node, hi, fmax)};
}

static const TluField *move_bound(const Trace *trace, const Leg *leg, const TluField *child,
                                  const TluField *fill, TluCombine merge) {
    const TluField *moved = tlu_layout_push(trace->arena, leg->way.through->layout, child, merge);
    return fill ? tlu_field_combine(trace->arena, merge, moved, fill) : moved;
}

// Children come after their parents.
static TluBounds gather_bounds(const Trace *trace) {
    for (guint number = trace->legs->len; number-- > 0;) {
        Leg *leg = leg_at(trace, number);
        const TluBounds *child = &leg_at(trace, leg->way.first_child)->bounds;
        if (leg->way.through && leg->way.through->layout)
            leg->bounds = (TluBounds){move_bound(trace, leg, child->lo, leg->bounds.lo, fmin),
                                      move_bound(trace, leg, child->hi, leg->bounds.hi, fmax)};
        else if (leg->way.through)
            leg->bounds = join_children(trace, leg);
    }
    return leg_at(trace, 0)->bounds;
}

static void record_route(const Trace *trace) {
    TluLeg *legs = tlu_new(trace->arena, TluLeg, trace->legs->len);
    for (guint number = 0; number < trace->legs->len; number++) {
        legs[number] = leg_at(trace, number)->way;
        legs[number].value = leg_at(trace, number)->value;
    }
    trace->partition->routes[trace->result->id] = (TluRoute){legs, trace->legs->len, false};
}

bool tlu_trace(TluPartition *partition, TluValue *result, const TluSource **source,
               GError **error) {
    g_autoptr(GArray) legs = g_array_new(false, true, sizeof(Leg));
    g_autoptr(GArray) pending = g_array_new(false, true, sizeof(guint));
    Trace trace = {partition, partition->ranges.arena, result, legs, .pending = pending};
    TluFacts *facts = &partition->facts[result->id];
    g_array_append_vals(legs, &(Leg){.value = result}, 1);
    g_array_set_size(pending, 1);
    while (pending->len) {
        guint number = g_array_index(pending, guint, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        g_autoptr(GError) failure = NULL;
        trace.suspect = result->producer;
        if (!trace_leg(&trace, number, &failure)) {
            if (failure->code != TLU_UNSUPPORTED) {
                g_propagate_error(error, g_steal_pointer(&failure));
                return false;
            }
            tlu_plan_remark(partition->plan, partition->plan->skipped, trace.suspect->name,
                            failure->message);
            lose(&trace, leg_at(&trace, number));
            facts->is_skipped = true;
        }
        facts->ends_site |= facts->is_skipped || leg_at(&trace, number)->way.kind == TLU_LEG_SITE;
        trace.leaves += !leg_at(&trace, number)->way.through;
    }
    if (trace.meets_edge)
        tlu_plan_remark(partition->plan, partition->plan->edges, result->producer->name,
                        "part of what it quantizes is a float input of the model");
    if (partition->routes)
        record_route(&trace);
    TluBounds bounds = gather_bounds(&trace);
    *source = tlu_source_integer(trace.arena, result, bounds.lo, bounds.hi);
    return true;
}
