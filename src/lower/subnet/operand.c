#include "src/lower/subnet/operand.h"

#include <math.h>

#include "src/forms/fit.h"
#include "src/lower/cells.h"
#include "src/lower/constant.h"
#include "src/lower/linear.h"
#include "src/lower/source.h"
#include "src/lower/subnet/arithmetic.h"
#include "src/ops/lower.h"
#include "src/ops/operand.h"

enum { MAX_DEPTH = 200 };

// An inner site has at most this many steps, since a form with more need not be exact.
#define MAX_LEVELS (0.9 * TLU_MAX_STEPS)
#define MAX_LEVELS_IN_ALL 0x1p25 // of a site whose function differs from cell to cell

// The functions here follow the graph backward by recursion, whose depth is limited.
// NOLINTBEGIN(misc-no-recursion)

typedef struct {
    TluPartition *partition;
    const TluEmitter *emitter;
    int depth;
} Walk;

static const TluSource *operand(Walk walk, TluValue *value, double tolerance, GError **error);

static const TluField *constant_of(Walk walk, const TluNode *node, uint32_t input) {
    return tlu_field_from_tensor(walk.emitter->arena,
                                 tlu_lower_constant(walk.emitter->arena, node, input));
}

static TluInterval range_of(Walk walk, const TluValue *value) {
    TluArena *arena = walk.emitter->arena;
    TluFacts *facts = &walk.partition->facts[value->id];
    const TluSource *source = walk.emitter->sources[value->id];
    const TluField *field = value->tensor ? tlu_field_from_tensor(arena, value->tensor) : NULL;
    if (source || field)
        return field ? tlu_interval(tlu_field_fold(fmin, field), tlu_field_fold(fmax, field))
                     : tlu_source_range(arena, source);
    if (facts->range || facts->flow != TLU_FLOW_LIVE || ++walk.depth > MAX_DEPTH)
        return facts->range ? *facts->range : tlu_interval(-INFINITY, INFINITY);
    const TluNode *node = value->producer;
    g_autofree TluInterval *inputs = g_new0(TluInterval, node->input_count);
    TluInterval range = value->layout && value->layout->fills
                            ? tlu_interval(value->layout->fill, value->layout->fill)
                            : tlu_interval(INFINITY, -INFINITY);
    for (uint32_t k = 0; k < tlu_node_data_inputs(node); k++) {
        inputs[k] = node->inputs[k] ? range_of(walk, node->inputs[k]) : inputs[k];
        range = tlu_interval(fmin(range.lo, inputs[k].lo), fmax(range.hi, inputs[k].hi));
    }
    range = tlu_node_is(node, TLU_OP_ELEMENTWISE) ? tlu_lower_interval(node, inputs) : range;
    facts->range = tlu_arena_copy(arena, &range, 1, sizeof range);
    return range;
}

static double reach_of(Walk walk, const TluValue *value) {
    TluInterval range = range_of(walk, value);
    return fmax(fmax(-range.lo, range.hi), 0x1p-100);
}

static bool is_named(const TluNode *node, const char *name) {
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) && g_str_equal(node->op->name, name);
}

static const TluSource *negated(Walk walk, const TluSource *source) {
    return tlu_source_affine(walk.emitter, source, tlu_field_scalar(walk.emitter->arena, -1),
                             walk.emitter->zero->tensor);
}

static const TluSource *sum_of(Walk walk, const TluNode *node, double tolerance, GError **error) {
    const TluEmitter *emitter = walk.emitter;
    const TluSource *sum = NULL;
    const TluField *addend = emitter->zero->tensor;
    for (uint32_t k = 0; k < node->input_count; k++) {
        bool subtracts = k && node->op->role == TLU_ROLE_SUB;
        if (node->inputs[k]->is_constant) {
            addend = tlu_field_combine(emitter->arena, subtracts ? tlu_minus : tlu_plus, addend,
                                       constant_of(walk, node, k));
            continue;
        }
        const TluSource *term = operand(walk, node->inputs[k], tolerance, error);
        if (!term)
            return NULL;
        term = subtracts ? negated(walk, term) : term;
        sum = sum ? tlu_source_add(emitter, node->outputs[0], sum, term, tolerance) : term;
    }
    return tlu_source_affine(emitter, sum, emitter->unit->tensor, addend);
}

static bool varies(const TluValue *input) {
    return input && !input->is_constant;
}

static const TluSource *product_of(Walk walk, const TluNode *node, double tolerance,
                                   GError **error) {
    const TluEmitter *emitter = walk.emitter;
    bool is_square = is_named(node, "Pow") || node->inputs[0] == node->inputs[1];
    bool swaps = !varies(node->inputs[0]);
    TluValue *left = node->inputs[swaps], *right = is_square ? left : node->inputs[!swaps];
    const TluField *factor = varies(right) ? NULL : constant_of(walk, node, !swaps);
    factor = is_named(node, "Div")
                 ? tlu_field_combine(emitter->arena, tlu_over, emitter->unit->tensor, factor)
                 : factor;
    double other = factor ? fmax(tlu_field_fold(fmax, factor), -tlu_field_fold(fmin, factor))
                          : reach_of(walk, right);
    const TluSource *a = operand(walk, left, tolerance / other, error);
    if (!a || factor)
        return a ? tlu_source_affine(emitter, a, factor, emitter->zero->tensor) : NULL;
    const TluSource *b =
        is_square ? a : operand(walk, right, tolerance / reach_of(walk, left), error);
    return b ? tlu_source_multiply(emitter, node->outputs[0], a, b, tolerance) : NULL;
}

static bool adds(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) &&
           (node->op->role == TLU_ROLE_ADD || node->op->role == TLU_ROLE_SUB);
}

static bool multiplies(const TluNode *node) {
    return is_named(node, "Mul") || (is_named(node, "Div") && !varies(node->inputs[1])) ||
           (is_named(node, "Pow") && tlu_constant_number(node->inputs[1]) == 2);
}

static const TluSource *arithmetic_of(Walk walk, const TluNode *node, double tolerance,
                                      GError **error) {
    const TluSource *source = (adds(node) ? sum_of : product_of)(walk, node, tolerance, error);
    return source ? tlu_source_with(walk.emitter, source,
                                    tlu_emit_fit(walk.emitter, source->x, node->outputs[0]))
                  : NULL;
}

static bool clamps(const TluNode *node) {
    bool does = is_named(node, "Relu") || is_named(node, "Clip");
    for (uint32_t k = 1; does && k < node->input_count; k++)
        does = !node->inputs[k] || !isnan(tlu_constant_number(node->inputs[k]));
    return does;
}

static const TluSource *clamp_of(Walk walk, const TluNode *node, double tolerance, GError **error) {
    TluInterval inputs[3] = {tlu_interval(-INFINITY, INFINITY)};
    for (uint32_t k = 1; k < tlu_node_data_inputs(node); k++)
        inputs[k] = node->inputs[k] ? range_of(walk, node->inputs[k]) : inputs[k];
    const TluSource *x = operand(walk, node->inputs[0], tolerance, error);
    return x && !tlu_node_is_identity(node)
               ? tlu_source_clamp(walk.emitter, node->outputs[0], x,
                                  tlu_lower_interval(node, inputs), tolerance)
               : x;
}

static bool check_source(Walk walk, const TluValue *value, const TluSource *source,
                         GError **error) {
    bool is_fixed_point = walk.partition->plan->settings.fixed.is_on;
    if (!is_fixed_point && (source->precision == TLU_F16 || source->precision == TLU_BF16))
        return tlu_unsupported(
            error,
            "each element of '%s' is rounded to %s, which integer arithmetic cannot follow; quantize the model with float32 scales",
            value->name, tlu_type_name(value->type));
    return (tlu_source_reach(source) < TLU_MAX_INTEGER &&
            isfinite(tlu_field_fold(tlu_plus, source->scale) +
                     tlu_field_fold(tlu_plus, source->offset) + source->slack)) ||
           tlu_unsupported(error,
                           "nothing bounds '%s'; give its range with --input-range or --ranges",
                           value->name);
}

static bool join(Walk walk, const TluNode *node, GError **error) {
    TluValue *output = node->outputs[0];
    double tolerance = walk.partition->demands[output->id].tolerance;
    if (!(adds(node) || multiplies(node)) || tolerance == 0 ||
        walk.partition->plan->settings.fixed.is_on || !tlu_type_is_float(output->type) ||
        walk.partition->facts[output->id].is_anchor)
        return tlu_unsupported(
            error,
            "it computes on floats: '%s' is not quantized, and is no sum or product that leads only to quantizers",
            output->name);
    const TluSource *source = arithmetic_of(walk, node, tolerance, error);
    if (!source || !check_source(walk, output, source, error))
        return false;
    walk.emitter->sources[output->id] = tlu_source_settle(walk.emitter, output, source, tolerance);
    walk.partition->facts[output->id].is_anchor = true;
    return true;
}

static const TluSource *concat_of(Walk walk, const TluNode *node, double tolerance,
                                  GError **error) {
    g_autofree const TluSource **parts = g_new0(const TluSource *, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        if (!(parts[k] = operand(walk, node->inputs[k], tolerance, error)))
            return NULL;
    return tlu_source_concat(walk.emitter, node, parts);
}

static TluProgram rounding_to(TluArena *arena, double step) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef steps = tlu_emit_nearest(builder, tlu_emit_input(builder, 0), 1 / step);
    return tlu_builder_finish(builder, arena, steps, 1, 0);
}

// One inner site computes the region in fine steps. Its input is first brought to one scale, so
// that all the channels share one form.
static const TluSource *tabulate(Walk walk, TluValue *value, const TluRegion *region,
                                 double tolerance, GError **error) {
    const TluEmitter *emitter = walk.emitter;
    TluArena *arena = emitter->arena;
    TluInterval range = range_of(walk, value);
    double span = range.hi - range.lo,
           step = tlu_power_below(fmax(tolerance, 2 * span / MAX_LEVELS)), functions = 1;
    for (uint32_t i = 0; i < region->program.params; i++)
        functions = fmax(functions, (double)region->fields[i]->count);
    if (!(functions * span / step <= MAX_LEVELS_IN_ALL && reach_of(walk, value) / step < 0x1p40))
        return tlu_error_set(
            error, TLU_UNSUPPORTED,
            "it computes on floats: '%s' is not quantized, and takes too many values for a table; quantize it, or narrow it with --ranges",
            value->name);
    const TluSource *x = operand(walk, region->anchors[0], step / 4, error);
    if (x && (x->zero->count > 1 || x->scale->count > 1 || x->offset->count > 1))
        x = tlu_source_regrid(emitter, region->anchors[0], x, step / 4);
    if (!x)
        return NULL;
    TluValue fine = *value;
    fine.name =
        walk.partition->facts[value->id].fine
            ? tlu_arena_printf(arena, "%s/fine%u", value->name, walk.partition->plan->sites->len)
            : tlu_arena_printf(arena, "%s/fine", value->name);
    TluInnerSite site = {region->anchors[0],
                         &fine,
                         x,
                         tlu_chain_prepend(arena, (TluChain){0}, region),
                         rounding_to(arena, step),
                         tlu_arena_printf(arena, "rounded to steps of 2^%d", ilogb(step))};
    uint64_t drift;
    TluNetNode *y = tlu_inner_site_add(walk.partition, &site, &drift, error);
    return y ? tlu_source_in_steps(emitter, value, y, step, ((double)drift + 0.5 + 0x1p-12) * step)
             : NULL;
}

static const TluSource *elementwise_of(Walk walk, TluValue *value, double tolerance,
                                       GError **error) {
    for (;;) {
        TluRegion region;
        tlu_region_lower(walk.partition, value, &region, NULL);
        if (region.join && !join(walk, region.join, error))
            return NULL;
        if (walk.emitter->sources[value->id])
            return walk.emitter->sources[value->id];
        if (region.join)
            continue;
        // A function that uses its input twice, as x * sigmoid(x) does, is better as one site.
        const TluNode *node = value->producer;
        int varying = 0;
        for (uint32_t k = 0; k < node->input_count; k++)
            varying += varies(node->inputs[k]) && (k == 0 || node->inputs[k] != node->inputs[0]);
        if (tlu_node_is_identity(node) || clamps(node))
            return clamp_of(walk, node, tolerance, error);
        return varying == 1 && (adds(node) || multiplies(node))
                   ? arithmetic_of(walk, node, tolerance, error)
                   : tabulate(walk, value, &region, tolerance, error);
    }
}

static const TluSource *make(Walk walk, TluValue *value, double tolerance, GError **error) {
    const TluNode *node = value->producer;
    if (!walk.partition->facts[value->id].is_anchor)
        return elementwise_of(walk, value, tolerance, error);
    g_autoptr(GError) failure = NULL;
    const TluSource *source =
        value->layout ? tlu_source_move(walk.emitter, value,
                                        operand(walk, node->inputs[0], tolerance, &failure))
                      : concat_of(walk, node, tolerance, &failure);
    if (failure)
        tlu_propagate(error, g_steal_pointer(&failure));
    else if (!source)
        tlu_refuse_floats(value, error);
    return source;
}

static const TluSource *operand(Walk walk, TluValue *value, double tolerance, GError **error) {
    const TluSource *source;
    TluFacts *facts = &walk.partition->facts[value->id];
    if (!tlu_source_of(walk.emitter, value, 0, &source, error))
        return NULL;
    if (!source && facts->fine && facts->fine_tolerance <= 2 * tolerance)
        source = facts->fine;
    if (!source && (facts->flow != TLU_FLOW_LIVE || !(tolerance > 0) || ++walk.depth > MAX_DEPTH)) {
        tlu_refuse_floats(value, error);
        return NULL;
    }
    if (!source) {
        source = facts->fine = make(walk, value, tolerance, error);
        facts->fine_tolerance = tolerance;
    }
    return source && check_source(walk, value, source, error) ? source : NULL;
}

// NOLINTEND(misc-no-recursion)

const TluSource *tlu_subnet_operand(TluPartition *partition, TluValue *value, double tolerance,
                                    GError **error) {
    return operand((Walk){partition, &partition->emitter, 0}, value, tolerance, error);
}

bool tlu_subnet_join(TluPartition *partition, const TluNode *node, GError **error) {
    return join((Walk){partition, &partition->emitter, 0}, node, error);
}

TluInterval tlu_subnet_range(TluPartition *partition, const TluValue *value) {
    return range_of((Walk){partition, &partition->emitter, 0}, value);
}
