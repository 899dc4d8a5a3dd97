#include "src/lower/subnet/subnet.h"

#include "src/lower/source.h"
#include "src/lower/subnet/arithmetic.h"
#include "src/lower/subnet/kinds.h"
#include "src/ops/resize.h"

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

const TluSource *tlu_subnet_lower(TluPartition *partition, const TluNode *node, GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    const TluValue *output = node->outputs[0];
    TluSubnetKind *kind = kind_of(node);
    if (!kind || !emitter->graph->allows_rewrites || partition->plan->settings.fixed.is_on ||
        !tlu_type_is_float(output->type) || tlu_shape_count(&output->shape) < 1)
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
