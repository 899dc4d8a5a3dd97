// A trace follows an integer back through its region to an anchor. If the anchor is a layout op it
// goes on through that, and at a Concat it forks. So it is a tree, whose edges are called legs.
// Each leaf is a site, with its constants restated in the leaf's shape. In the net, the results of
// the leaves go forward through the same layout ops and Concats to the root. Where the tree would
// outgrow the graph, paths that meet again with the same function share the rest of their way.
#include "src/lower/trace.h"

#include <math.h>

#include "src/lower/assume.h"
#include "src/lower/cells.h"
#include "src/lower/moves.h"
#include "src/lower/subnet/operand.h"
#include "src/ops/fold.h"

enum {
    MAX_LEAVES = 1 << 16, // Concats of Concats could make exponentially many
    FEW_PATHS = 16,
    // Each site has a program of its own, so sites that overlap can outgrow any graph.
    MAX_TRACED = 1 << 18,
    MAX_TRACED_A_NODE = 32,
};

typedef struct {
    TluValue *value; // what the chain takes as its input
    TluChain chain;
    const TluValue *through; // the output of the layout op or Concat that it passes; NULL in a leaf
    guint first_child;       // legs that pass a layout op may share their child
    const TluField *fill;    // what a Pad that it passes fills with
    TluNetNode *x;           // of a leaf, unless it is lost
    int64_t order;           // it is greater than its children's, and the same as its siblings'
} Leg;

// Records which leg continued from a value with a given chain.
typedef struct {
    const TluValue *value;
    TluChain chain;
    guint number;
} Visit;

typedef struct {
    TluPartition *partition;
    TluArena *arena;
    const TluValue *result;
    GArray *legs;
    GArray *pending;    // legs' numbers, the next to be traced last
    GHashTable *visits; // NULL unless legs are shared
    const GPtrArray *first_integers;
    const TluNode *suspect; // the node to name if the current leg is skipped
    guint leaves;
    bool forks;
    bool meets_edge; // an operand of a Concat is a float input of the model
} Trace;

static Leg *leg_at(const Trace *trace, guint number) {
    return &g_array_index(trace->legs, Leg, number);
}

// The current leg gets no site. So the first quantizer on its elements' way must start one.
static void lose(Trace *trace) {
    for (guint i = 0; trace->first_integers && i < trace->first_integers->len; i++)
        trace->partition->is_stale |=
            tlu_cuts_add(trace->partition->cuts, trace->first_integers->pdata[i]);
}

// Artifacts of formats 1 and 2 were made with no such limit, and with no shared legs.
static bool is_of_old_format(const TluPartition *partition) {
    return partition->plan->settings.guesses_dimensions;
}

static bool count_traced(const Trace *trace, uint64_t nodes, GError **error) {
    TluPartition *partition = trace->partition;
    partition->traced += nodes;
    return is_of_old_format(partition) ||
           partition->traced <=
               MAX_TRACED + (uint64_t)MAX_TRACED_A_NODE * partition->emitter.graph->nodes->len ||
           tlu_bad_input(
               error,
               "its sites overlap so much that they pass the limit of 2^18 nodes in all, plus %d for each node of the model; quantize within the chain of elementwise ops or Concats before it, and give --no-fuse so that later sites start there",
               MAX_TRACED_A_NODE);
}

// Readies the leg's chain to be emitted.
static bool unpack(const Trace *trace, Leg *leg, GError **error) {
    leg->chain.fields = tlu_bundle_unpack(trace->arena, leg->chain.fields);
    return count_traced(trace, leg->chain.node_count, error);
}

static void set_children(Leg *parent, const TluValue *through, guint first) {
    parent->through = through;
    parent->first_child = first;
}

static void add_children(Trace *trace, guint parent, const TluValue *through, const Leg *children,
                         guint count) {
    guint first = trace->legs->len;
    set_children(leg_at(trace, parent), through, first);
    g_array_append_vals(trace->legs, children, count);
    for (guint child = first + count; child-- > first;)
        g_array_append_val(trace->pending, child);
}

static bool is_uniform(const TluChain *chain) {
    for (uint32_t i = 0; i < chain->fields.moving_count; i++)
        if (chain->fields.moving[i]->count > 1)
            return false;
    return true;
}

// Whether the trace should stop here. Going further back gives fewer cells, but may lose what only
// this source knows.
static bool is_best_source(const Trace *trace, const TluValue *anchor, const TluChain *chain) {
    const TluSource *source = trace->partition->emitter.sources[anchor->id];
    if (!source || trace->partition->facts[anchor->id].has_range || trace->result->producer->stage)
        return source != NULL;
    if (!anchor->layout)
        return tlu_type_is_integer(anchor->type);
    // In fixed point the gates of a recurrent op are slices of one tensor, and each lookup must see
    // only its own.
    if (trace->partition->plan->settings.fixed.is_on &&
        tlu_shape_count(&anchor->layout->from) != tlu_shape_count(&anchor->shape))
        return true;
    return anchor->layout->fills || anchor->producer->inputs[0]->is_constant ||
           (tlu_type_is_integer(anchor->type) && tlu_source_is_uniform(source) &&
            is_uniform(chain));
}

static guint hash_visit(gconstpointer key) {
    const Visit *visit = key;
    return g_direct_hash(visit->value) * 31 + g_direct_hash(visit->chain.first);
}

static gboolean is_same_visit(gconstpointer left, gconstpointer right) {
    const Visit *a = left, *b = right;
    return a->value == b->value && a->chain.first == b->chain.first;
}

static void add_or_share_child(Trace *trace, guint parent, const TluValue *through, Leg child) {
    Visit visit = {child.value, child.chain, trace->legs->len};
    const Visit *earlier = trace->visits ? g_hash_table_lookup(trace->visits, &visit) : NULL;
    if (earlier && tlu_bundle_equal(&earlier->chain.fields, &child.chain.fields)) {
        set_children(leg_at(trace, parent), through, earlier->number);
        return;
    }
    if (trace->visits)
        g_hash_table_add(trace->visits, tlu_arena_copy(trace->arena, &visit, 1, sizeof visit));
    child.order = child.value->producer ? 2 * (int64_t)child.value->producer->id + 1 : -1;
    add_children(trace, parent, through, &child, 1);
}

static bool pass_layout(Trace *trace, guint number, const TluValue *anchor, bool *passed,
                        GError **error) {
    Leg *leg = leg_at(trace, number), child = {anchor->producer->inputs[0], .chain = leg->chain};
    *passed = tlu_chain_pull(trace->arena, &child.chain, anchor->layout);
    if (*passed && anchor->layout->fills &&
        !(unpack(trace, leg, error) &&
          (leg->fill =
               tlu_chain_apply(trace->arena, &leg->chain,
                               tlu_field_scalar(trace->arena, anchor->layout->fill), error))))
        return false;
    if (*passed)
        add_or_share_child(trace, number, anchor, child);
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
        children[k].order = 2 * (int64_t)node->id;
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
    bool ends_subnet = false;
    for (uint32_t k = 0; k < region->program.inputs; k++) {
        if (!tlu_branch_find(trace->partition, region->anchors[k], &branches[k], error) ||
            !count_traced(trace, branches[k].chain.node_count + branches[k].move_count, error))
            return false;
        ends_subnet |= k == 0 && branches[k].source->slack > 0;
    }
    g_autofree char *name = trace->forks
                                ? g_strdup_printf("%s#%u", trace->result->name, trace->leaves)
                                : g_strdup(trace->result->name);
    if (!unpack(trace, leg, error) ||
        !tlu_site_add(trace->partition, name, leg->value, &leg->chain, branches,
                      region->program.inputs, &leg->x, error))
        return false;
    // A later quantizer would magnify a subnet's error, so its site must end at the first.
    if (!leg->x || ends_subnet)
        lose(trace);
    TluPartition *partition = trace->partition;
    uint64_t drift = leg->x && ends_subnet
                         ? tlu_plan_site(partition->plan, partition->plan->sites->len - 1)->drift
                         : 0;
    partition->is_stale |=
        drift > 1 && tlu_refine_tolerances(partition->demands, trace->result, drift);
    if (leg->x && trace->result->label)
        leg->x->label = trace->result->label; // the site may have been moved before a layout op
    return true;
}

static bool end_in_constant(Trace *trace, Leg *leg, GError **error) {
    const TluEmitter *emitter = &trace->partition->emitter;
    const TluTensor *tensor = tlu_fold(emitter->graph, leg->value, error);
    const TluField *constant =
        tensor && unpack(trace, leg, error)
            ? tlu_chain_apply(trace->arena, &leg->chain,
                              tlu_field_from_tensor(trace->arena, tensor), error)
            : NULL;
    leg->x = constant ? tlu_emit_constant(emitter, TLU_INTEGER, constant) : NULL;
    return constant != NULL;
}

static bool trace_leg(Trace *trace, guint number, GError **error) {
    Leg *leg = leg_at(trace, number);
    if (!count_traced(trace, 1, error))
        return false;
    if (leg->value->is_constant)
        return end_in_constant(trace, leg, error);
    TluFlow flow = trace->partition->facts[leg->value->id].flow;
    trace->meets_edge |= flow == TLU_FLOW_EDGE;
    if (flow != TLU_FLOW_LIVE) {
        lose(trace);
        return true;
    }
    TluRegion region;
    bool is_lowered = tlu_region_lower(trace->partition, leg->value, &region, error);
    trace->first_integers = number ? trace->first_integers : region.first_integers;
    trace->suspect = region.join ? region.join : trace->suspect;
    if (!is_lowered) {
        trace->partition->traced += region.nodes->len;
        return false;
    }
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

// A join that no site can hold may still be a sum or a product of integers, before a site.
static bool trace_through_joins(Trace *trace, guint number, GError **error) {
    for (TluChain chain = leg_at(trace, number)->chain;; leg_at(trace, number)->chain = chain) {
        g_autoptr(GError) failure = NULL, second = NULL;
        trace->suspect = trace->result->producer;
        if (trace_leg(trace, number, &failure))
            return true;
        if (failure->code != TLU_UNSUPPORTED)
            return tlu_propagate(error, g_steal_pointer(&failure));
        if (!tlu_subnet_join(trace->partition, trace->suspect, &second))
            return tlu_propagate(error, second->code == TLU_UNSUPPORTED ? g_steal_pointer(&failure)
                                                                        : g_steal_pointer(&second));
    }
}

static gint by_order(gconstpointer left, gconstpointer right, gpointer legs) {
    int64_t a = ((Leg *)legs)[*(const guint *)left].order,
            b = ((Leg *)legs)[*(const guint *)right].order;
    return (a < b) - (a > b);
}

// A shared leg may have been made before one of its parents. The sort is stable, and so keeps the
// children of a Concat together.
static void put_parents_first(Trace *trace) {
    guint count = trace->legs->len;
    g_autofree Leg *legs = g_memdup2(trace->legs->data, count * sizeof(Leg));
    g_autoptr(GArray) sorted = g_array_sized_new(false, false, sizeof(guint), count);
    g_autofree guint *places = g_new0(guint, count);
    for (guint number = 0; number < count; number++)
        g_array_append_val(sorted, number);
    g_array_sort_with_data(sorted, by_order, legs);
    for (guint place = 0; place < count; place++)
        places[g_array_index(sorted, guint, place)] = place;
    for (guint number = 0; number < count; number++) {
        legs[number].first_child = places[legs[number].first_child];
        *leg_at(trace, places[number]) = legs[number];
    }
}

// A number in the shape of a value, which may be known only at run time.
static TluNetNode *emit_filled(const TluEmitter *emitter, TluValue *value, const TluField *number) {
    TluNetNode *shape = tlu_shape_count(&value->shape) < 0 ? tlu_emit_tensor(emitter, value) : NULL;
    return TLU_EMIT(emitter, tlu_node_like(value, TLU_NET_BROADCAST),
                    TLU_OPERANDS(tlu_emit_constant(emitter, TLU_INTEGER, number), shape));
}

// Assembles the leaves in the shape of the result, with `gap` for those that are lost. If `mask` is
// not NULL, that number stands for all the other elements. Children come after their parents.
static TluNetNode *emit_legs(const Trace *trace, const TluField *gap, const TluField *mask) {
    const TluEmitter *emitter = &trace->partition->emitter;
    g_autofree TluNetNode **made = g_new0(TluNetNode *, trace->legs->len);
    for (guint number = trace->legs->len; number-- > 0;) {
        const Leg *leg = leg_at(trace, number);
        const TluValue *through = leg->through;
        TluNetNode **children = &made[leg->first_child], *x = leg->x;
        if (through && through->layout)
            x = tlu_emit_moves_filling(emitter, through, *children, mask ? mask : leg->fill);
        else if (through)
            x = tlu_emit_concat(emitter, through->producer, children);
        else if (!x || mask)
            x = emit_filled(emitter, leg->value, x ? mask : gap);
        made[number] = tlu_emit_fit(emitter, x, leg->value);
    }
    return made[0];
}

// Elements that have no site are computed by the model's own nodes.
static TluNetNode *emit_result(const Trace *trace) {
    const TluPartition *partition = trace->partition;
    const TluEmitter *emitter = &partition->emitter;
    TluValue *result = leg_at(trace, 0)->value;
    bool has_gap = false;
    for (guint number = 0; number < trace->legs->len; number++)
        has_gap |= !leg_at(trace, number)->through && !leg_at(trace, number)->x;
    if (!has_gap)
        return emit_legs(trace, NULL, NULL);
    if (trace->legs->len == 1)
        return tlu_emit_untabled(partition, result, tlu_emit_tensor(emitter, result));
    TluNetNode *own = tlu_emit_untabled(partition, result, tlu_emit_wanted(emitter, result, false));
    TluNetNode *is_gap = emit_legs(trace, emitter->unit->tensor, emitter->zero->tensor);
    TluNetNode *others = emit_legs(trace, tlu_untabled_bounds(partition, result).lo, NULL);
    return TLU_EMIT(emitter, tlu_node_like(result, TLU_NET_SELECT),
                    TLU_OPERANDS(is_gap, own, others));
}

static bool trace_legs(Trace *trace, GError **error) {
    TluPartition *partition = trace->partition;
    TluFacts *facts = &partition->facts[trace->result->id];
    GArray *pending = trace->pending;
    while (pending->len) {
        guint number = g_array_index(pending, guint, pending->len - 1);
        guint sites = partition->plan->sites->len;
        g_array_set_size(pending, pending->len - 1);
        g_autoptr(GError) failure = NULL;
        if (!trace_through_joins(trace, number, &failure)) {
            if (failure->code != TLU_UNSUPPORTED)
                return tlu_propagate(error, g_steal_pointer(&failure));
            tlu_plan_remark(partition->plan, partition->plan->skipped, trace->suspect->name,
                            failure->message);
            lose(trace);
            facts->is_skipped = true;
        }
        facts->ends_site |= facts->is_skipped || partition->plan->sites->len > sites;
        trace->leaves += !leg_at(trace, number)->through;
    }
    return true;
}

void tlu_trace_count_paths(TluPartition *partition, const TluNode *node) {
    bool forks = tlu_node_is(node, TLU_OP_CONCAT);
    bool passes =
        forks || tlu_node_is(node, TLU_OP_LAYOUT) || tlu_node_is(node, TLU_OP_ELEMENTWISE);
    float paths = 0;
    for (uint32_t k = 0; passes && k < tlu_node_data_inputs(node); k++) {
        const TluValue *input = node->inputs[k];
        float own = input && tlu_type_is_float(input->type) ? partition->facts[input->id].paths : 1;
        paths = forks ? paths + fmaxf(own, 1) : fmaxf(paths, own);
    }
    partition->concat_operands += forks ? node->input_count : 0;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            partition->facts[node->outputs[i]->id].paths = paths;
}

bool tlu_trace(TluPartition *partition, TluValue *result, const TluSource **source,
               GError **error) {
    g_autoptr(GArray) legs = g_array_new(false, true, sizeof(Leg));
    g_autoptr(GArray) pending = g_array_new(false, true, sizeof(guint));
    Trace trace = {partition, partition->emitter.arena, result, legs, .pending = pending};
    bool shares =
        !is_of_old_format(partition) &&
        partition->facts[result->id].paths > (float)MAX(partition->concat_operands, FEW_PATHS);
    g_autoptr(GHashTable) visits = shares ? g_hash_table_new(hash_visit, is_same_visit) : NULL;
    trace.visits = visits;
    g_array_append_vals(legs, &(Leg){.value = result, .order = INT64_MAX}, 1);
    g_array_set_size(pending, 1);
    if (!trace_legs(&trace, error))
        return false;
    if (shares)
        put_parents_first(&trace);
    if (trace.meets_edge)
        tlu_plan_remark(
            partition->plan, partition->plan->edges, result->producer->name,
            "it runs in floating point for the part of its input that comes from a float input of the model");
    *source = tlu_source_new(&partition->emitter, emit_result(&trace), result);
    return true;
}
