#include "src/lower/assume.h"

#include <math.h>

#include "src/base/nearest.h"
#include "src/ops/lower.h"

typedef struct Limit {
    TluAssumption given;
    const TluValue *named;
    const TluNode
        *dequantizer; // the node whose output the user named, if the range is on its input
    bool is_fixed;    // its ends have been converted to fixed point
    bool is_used;
    struct Limit *next; // on the same value
} Limit;

struct TluAssumed {
    Limit *limits;
    size_t count;
    GHashTable *by_value;
    bool is_believed;
};

static const char *nearest_tensor(const TluGraph *graph, const char *name) {
    TluNearest nearest = {.typed = name};
    for (guint i = 0; i < graph->values->len; i++) {
        const TluValue *value = graph->values->pdata[i];
        if (!value->is_constant && tlu_graph_find(graph, value->name))
            tlu_nearest_consider(&nearest, value->name);
    }
    return nearest.name ? nearest.name : "";
}

static const TluValue *find_tensor(const TluGraph *graph, const char *name, GError **error) {
    const TluValue *value = *name ? tlu_graph_find(graph, name) : NULL;
    if (value || (!*name && tlu_graph_given_inputs(graph) == 1))
        return value ? value : graph->inputs->pdata[0];
    g_autoptr(GString) inputs = g_string_new(NULL);
    for (guint i = 0; i < MIN(graph->inputs->len, 8); i++)
        g_string_append_printf(inputs, "%s'%s'", i ? ", " : "",
                               ((TluValue *)graph->inputs->pdata[i])->name);
    if (*name)
        tlu_error_set(error, TLU_BAD_INPUT,
                      "a range is given for '%s', but the model has no such "
                      "tensor; the nearest is '%s', and its inputs are %s",
                      name, nearest_tensor(graph, name), inputs->str);
    else
        tlu_error_set(error, TLU_BAD_INPUT,
                      "--input-range must be NAME=LO:HI, since the model has "
                      "%u inputs: %s",
                      graph->inputs->len, inputs->str);
    return NULL;
}

// Returns the first integer that holds the tensor. For a mean, that is still the sum.
static const TluValue *restate_in_fixed_point(Limit *limit) {
    const TluFixed *fixed = limit->named->fixed;
    int64_t terms = tlu_fixed_terms(fixed);
    limit->given.lo = round(ldexp(limit->given.lo * (double)terms, fixed->first.scale));
    limit->given.hi = round(ldexp(limit->given.hi * (double)terms, fixed->first.scale));
    limit->is_fixed = true;
    return fixed->first.integer;
}

static bool check_overlap(const TluAssumed *assumed, const TluAssumption *assumptions, size_t i,
                          GError **error) {
    const Limit *limit = &assumed->limits[i];
    for (const Limit *other = limit->next; other; other = other->next) {
        TluAssumption a = assumptions[other - assumed->limits], b = assumptions[i];
        if (other->named == limit->named && (a.lo > b.hi || b.lo > a.hi))
            return tlu_bad_input(
                error, "'%s' is given both [%g, %g] and [%g, %g], which share no value; give one",
                limit->named->name, a.lo, a.hi, b.lo, b.hi);
    }
    return true;
}

TluAssumed *tlu_assumed_new(TluArena *arena, const TluGraph *graph, const TluSettings *settings,
                            bool believed, GError **error) {
    const TluAssumption *assumptions = settings->assumptions;
    size_t count = settings->assumption_count;
    TluAssumed *assumed = tlu_new(arena, TluAssumed, 1);
    *assumed = (TluAssumed){
        tlu_new(arena, Limit, count), count,
        tlu_arena_adopt(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref),
        believed};
    for (size_t i = 0; i < count; i++) {
        Limit *limit = &assumed->limits[i];
        const TluValue *value = find_tensor(graph, assumptions[i].tensor, error);
        if (!value)
            return NULL;
        *limit = (Limit){.given = assumptions[i], .named = value};
        if (value->fixed) {
            value = restate_in_fixed_point(limit);
        } else if (tlu_node_is(value->producer, TLU_OP_ELEMENTWISE) &&
                   value->producer->op->role == TLU_ROLE_DEQUANTIZE) {
            limit->dequantizer = value->producer;
            value = value->producer->inputs[0];
        }
        limit->next = g_hash_table_lookup(assumed->by_value, value);
        g_hash_table_insert(assumed->by_value, (TluValue *)value, limit);
        if (!check_overlap(assumed, assumptions, i, error))
            return NULL;
    }
    return assumed;
}

// A range that was measured in floats can miss a narrow domain by a rounding error. An end that
// does so is ignored, and so the domain is never left empty.
static double unless_above(double given, double hi) {
    return given > hi ? -INFINITY : given;
}

static double unless_below(double given, double lo) {
    return given < lo ? INFINITY : given;
}

static TluBounds restrict_steps(TluArena *arena, TluBounds bounds, TluAssumption range) {
    TluBounds usable = tlu_bounds_combine(arena, unless_above, unless_below,
                                          tlu_bounds_between(arena, range.lo, range.hi),
                                          (TluBounds){bounds.hi, bounds.lo});
    return tlu_bounds_combine(arena, fmax, fmin, bounds, usable);
}

bool tlu_assume_source(TluPartition *partition, const TluValue *value, GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    const TluSource **source = &emitter->sources[value->id];
    Limit *limit = g_hash_table_lookup(partition->assumed->by_value, value);
    partition->facts[value->id].has_range = limit != NULL;
    for (; limit && partition->assumed->is_believed; limit = limit->next) {
        const TluSource *seen =
            limit->dequantizer ? tlu_source_view(emitter, limit->dequantizer, *source) : *source;
        TluBounds bounds = limit->is_fixed
                               ? restrict_steps(emitter->arena, seen->bounds, limit->given)
                               : seen->bounds;
        if (!limit->is_fixed &&
            !tlu_source_restrict(emitter->arena, seen, limit->given.lo, limit->given.hi, &bounds))
            return tlu_bad_input(error,
                                 "'%s' is given the range [%g, %g], but some of its elements "
                                 "can take no value there; is it in the tensor's own units?",
                                 limit->named->name, limit->given.lo, limit->given.hi);
        *source = tlu_source_with(
            emitter, *source,
            tlu_emit_assume(emitter, (*source)->x, TLU_ASSUME_RANGE, limit->named->name, &bounds));
        limit->is_used = true;
    }
    return true;
}

static TluInterval operand_bounds(const TluPartition *partition, const TluValue *value) {
    const TluInterval *bounds = partition->facts[value->id].bounds;
    const TluSource *source = partition->emitter.sources[value->id];
    if (source && partition->plan->settings.fixed.is_on && tlu_type_is_integer(value->type))
        return tlu_interval(tlu_field_fold(fmin, source->bounds.lo),
                            tlu_field_fold(fmax, source->bounds.hi));
    if (!value->tensor)
        return bounds ? *bounds : tlu_interval(-INFINITY, INFINITY);
    const TluField *field = tlu_field_from_tensor(partition->emitter.arena, value->tensor);
    return tlu_interval(tlu_field_fold(fmin, field), tlu_field_fold(fmax, field));
}

// Unless `is_informed`, nothing is taken to be known of the operands that vary.
static TluInterval run_elementwise(const TluPartition *partition, const TluNode *node,
                                   bool is_informed) {
    uint32_t count = tlu_node_data_inputs(node);
    g_autofree TluInterval *inputs = g_new0(TluInterval, count);
    for (uint32_t i = 0; i < count; i++)
        if (node->inputs[i])
            inputs[i] = is_informed || node->inputs[i]->is_constant
                            ? operand_bounds(partition, node->inputs[i])
                            : tlu_interval(-INFINITY, INFINITY);
    return tlu_lower_interval(node, inputs);
}

static TluInterval run_moves(const TluPartition *partition, const TluValue *value) {
    TluInterval hull = tlu_interval(INFINITY, -INFINITY);
    if (value->layout && value->layout->fills)
        hull = tlu_interval(value->layout->fill, value->layout->fill);
    for (uint32_t i = 0; i < tlu_node_data_inputs(value->producer); i++) {
        TluInterval part = operand_bounds(partition, value->producer->inputs[i]);
        hull = tlu_interval(fmin(hull.lo, part.lo), fmax(hull.hi, part.hi));
    }
    return hull;
}

static bool follows_from_bounds(const TluPartition *partition, const TluValue *value) {
    const TluNode *node = value->producer;
    if (!node || !node->op || node->refusal || node->op->kind > TLU_OP_CONCAT ||
        !tlu_type_bits(value->type))
        return false;
    if (tlu_is_integer_result(value)) // it may clamp whatever it is given
        return true;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && partition->facts[node->inputs[i]->id].bounds)
            return true;
    return false;
}

static TluBounds bounds_within(const TluEmitter *emitter, const TluValue *value,
                               TluInterval known) {
    double lo = fmax(ceil(known.lo), tlu_type_min(value->type)),
           hi = fmin(floor(known.hi), tlu_type_max(value->type));
    return known.lo <= known.hi && lo <= hi
               ? tlu_bounds_between(emitter->arena, lo + 0.0, hi + 0.0)
               : tlu_bounds_between(emitter->arena, tlu_type_min(value->type),
                                    tlu_type_max(value->type));
}

static TluInterval clamps_of(const TluPartition *partition, const TluValue *value,
                             bool is_informed) {
    return tlu_is_integer_result(value) ? run_elementwise(partition, value->producer, is_informed)
                                        : tlu_interval(-INFINITY, INFINITY);
}

TluBounds tlu_untabled_bounds(const TluPartition *partition, const TluValue *value) {
    const TluInterval *known = partition->facts[value->id].bounds;
    return bounds_within(&partition->emitter, value,
                         known ? *known : clamps_of(partition, value, true));
}

// Where ranges are given, what they add is kept apart from what holds for any input.
TluNetNode *tlu_emit_untabled(const TluPartition *partition, const TluValue *value,
                              TluNetNode *tensor) {
    const TluEmitter *emitter = &partition->emitter;
    TluBounds bounds = tlu_untabled_bounds(partition, value);
    if (!partition->plan->settings.assumption_count)
        return tlu_emit_enter(emitter, tensor, bounds);
    TluBounds always =
        tlu_bounds_combine(emitter->arena, fmin, fmax, bounds,
                           bounds_within(emitter, value, clamps_of(partition, value, false)));
    TluNetNode *x = tlu_emit_enter(emitter, tensor, always);
    return tlu_field_equal(always.lo, bounds.lo) && tlu_field_equal(always.hi, bounds.hi)
               ? x
               : tlu_emit_assume(emitter, x, TLU_ASSUME_RANGE, value->name, &bounds);
}

void tlu_assume_bounds(TluPartition *partition, TluValue *value) {
    const TluEmitter *emitter = &partition->emitter;
    TluInterval bounds = tlu_interval(-INFINITY, INFINITY);
    if (follows_from_bounds(partition, value))
        bounds = tlu_node_is(value->producer, TLU_OP_ELEMENTWISE)
                     ? run_elementwise(partition, value->producer, true)
                     : run_moves(partition, value);
    Limit *limit = g_hash_table_lookup(partition->assumed->by_value, value);
    for (; limit && partition->assumed->is_believed && tlu_type_is_float(value->type);
         limit = limit->next) {
        TluPrecision precision = tlu_type_precision(value->type);
        double lo = tlu_round(limit->given.lo, precision),
               hi = tlu_round(limit->given.hi, precision);
        TluBounds given = tlu_bounds_between(emitter->arena, lo, hi);
        emitter->tensors[value->id] = tlu_emit_assume(emitter, tlu_emit_tensor(emitter, value),
                                                      TLU_ASSUME_RANGE, value->name, &given);
        bounds.lo = fmax(bounds.lo, lo);
        bounds.hi = fmin(bounds.hi, hi);
        limit->is_used = true;
    }
    if (bounds.lo <= bounds.hi && (isfinite(bounds.lo) || isfinite(bounds.hi)))
        partition->facts[value->id].bounds =
            tlu_arena_copy(partition->emitter.arena, &bounds, 1, sizeof bounds);
}

// A file of measured ranges has one for every tensor, so there is one warning for all of them.
void tlu_assumed_warn(const TluAssumed *assumed, TluPlan *plan) {
    const TluValue *first = NULL;
    size_t others = 0;
    for (size_t i = 0; i < assumed->count; i++)
        if (!assumed->limits[i].is_used) {
            others += first != NULL;
            first = first ? first : assumed->limits[i].named;
        }
    const char *reason = "its range has no effect, since it is a constant or lies inside a site";
    g_autofree char *longer = g_strdup_printf("%s; the same holds for %zu more", reason, others);
    if (first)
        tlu_plan_remark(plan, plan->warnings, first->name, others ? longer : reason);
}

bool tlu_assumed_has(const TluAssumed *assumed, const TluValue *value) {
    return g_hash_table_contains(assumed->by_value, value);
}
