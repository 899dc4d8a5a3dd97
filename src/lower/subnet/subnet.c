#include "src/lower/subnet/subnet.h"

#include <math.h>

#include "src/lower/source.h"
#include "src/lower/subnet/arithmetic.h"
#include "src/lower/subnet/kinds.h"
#include "src/ops/resize.h"

#define MAX_STEPS 0x1p43 // of a normalizer's result, for a quantizer that is very fine

static TluSubnetKind *kind_of(const TluNode *node) {
    if (tlu_node_is(node, TLU_OP_LINEAR) && node->op->role != TLU_ROLE_PRODUCT)
        return tlu_node_is_product(node) ? tlu_subnet_product : tlu_subnet_pool;
    return tlu_node_interpolates(node) && tlu_op_check(node, NULL) ? tlu_subnet_resize : NULL;
}

static const TluSource *refuse_inexact(const TluPartition *partition, const char *reason,
                                       GError **error) {
    return tlu_error_set(
        error, TLU_UNSUPPORTED, "%s; integers can stand in for that only %s", reason,
        partition->plan->settings.index.is_exact
            ? "where it leads to quantizers, and to nothing else"
            : "where tables are not all rounded, so name those to round in --sites");
}

// In fixed point the subnet is what the op is defined to be, so its result has no slack.
static const TluSource *conclude(const TluRowNet *rows, const TluSource *y) {
    const TluFixedOptions *fixed = &rows->partition->plan->settings.fixed;
    TluInterval range = tlu_source_range(rows->emitter->arena, y);
    double reach = fmax(-range.lo, range.hi),
           step =
               tlu_power_below(CLAMP(rows->tolerance, reach / MAX_STEPS, reach / TLU_RESULT_STEPS));
    step = fixed->is_on ? ldexp(1, -fixed->target) : reach > 0 ? step : 1;
    y = tlu_source_regrid(rows->emitter, rows->each, y, step);
    rows->partition->facts[rows->each->id].ends_site = fixed->is_on;
    return fixed->is_on ? tlu_source_in_steps(rows->emitter, rows->each, y->x, step, 0) : y;
}

static const TluSource *lower_normalizer(TluPartition *partition, const TluNode *node,
                                         GError **error) {
    TluValue *output = node->outputs[0];
    TluNormalizer op;
    TluRowNet rows = {partition, &partition->emitter,
                      &op,       output,
                      *output,   partition->demands[output->id].tolerance};
    if (partition->is_tail[node->id] || !tlu_normalizer_of(rows.emitter->graph, node, &op, error))
        return NULL;
    if (rows.tolerance == 0)
        return refuse_inexact(
            partition, tlu_arena_printf(rows.emitter->arena, "%s has no table", node->op_type),
            error);
    rows.row.shape = tlu_shape_reduced(&output->shape, op.axes, true);
    const TluSource *y =
        (tlu_normalizer_is_norm(&op) ? tlu_subnet_norm : tlu_subnet_softmax)(&rows, error);
    if (y && !(tlu_source_reach(y) < TLU_MAX_INTEGER &&
               isfinite(y->slack + tlu_field_fold(tlu_plus, y->offset))))
        return tlu_error_set(error, TLU_UNSUPPORTED,
                             "its integers can pass 2^53, or a constant of it is not finite");
    return y ? conclude(&rows, y) : NULL;
}

const TluSource *tlu_subnet_lower(TluPartition *partition, const TluNode *node, GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    const TluValue *output = node->outputs[0];
    TluSubnetKind *kind = kind_of(node);
    if (!emitter->graph->allows_rewrites || !tlu_type_is_float(output->type))
        return NULL;
    if (!kind)
        return lower_normalizer(partition, node, error);
    if (partition->plan->settings.fixed.is_on || tlu_shape_count(&output->shape) < 1)
        return NULL;
    double tolerance = partition->demands[output->id].tolerance;
    const TluSource *source = kind(partition, node, tolerance, error);
    if (!source && *error && tolerance == 0 && (*error)->code == TLU_UNSUPPORTED &&
        !emitter->sources[node->inputs[0]->id] &&
        partition->facts[node->inputs[0]->id].flow == TLU_FLOW_LIVE) {
        g_autofree char *reason = g_strdup((*error)->message);
        g_clear_error(error);
        return refuse_inexact(partition, reason, error);
    }
    if (!source || (source->slack > 0 && tolerance == 0))
        return source ? refuse_inexact(partition, "its result is no whole multiple of one scale",
                                       error)
                      : NULL;
    if (!(tlu_source_reach(source) < TLU_MAX_INTEGER))
        return tlu_error_set(
            error, TLU_UNSUPPORTED,
            "its integers can pass 2^53; bound its input with --input-range or --ranges");
    return tlu_source_settle(emitter, output, source, tolerance);
}
