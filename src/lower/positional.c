#include "src/lower/positional.h"

#include <math.h>

#include "src/lower/constant.h"
#include "src/lower/region.h"
#include "src/lower/subnet/arithmetic.h"
#include "src/lower/subnet/operand.h"
#include "src/ops/masks.h"

#define FEW_PAIRS 0x1p17 // a small table holds any function of so many
#define MAX_PAIRS 0x1p32 // a form holds a sum or a product of so many, to within a step

static double is_not_zero(double x, G_GNUC_UNUSED double unused) {
    return x != 0;
}

static double other_than_zero(double a, double b) {
    return a == 0 || a == b ? b : b == 0 ? a : NAN;
}

// A float mask holds only zeros and one other number, and so is that number times a bit.
static const TluSource *as_bits(const TluEmitter *emitter, const TluValue *constant) {
    const TluField *numbers = tlu_field_from_tensor(emitter->arena, constant->tensor);
    double other = tlu_field_fold(other_than_zero, numbers);
    TluPrecision precision = tlu_type_precision(constant->type);
    if (isnan(other) || (isinf(other) && precision == TLU_F64))
        return NULL;
    const TluField *bits = tlu_field_combine(emitter->arena, is_not_zero, numbers, numbers);
    TluSource *source =
        tlu_source_new(emitter, tlu_emit_constant(emitter, TLU_INTEGER, bits), NULL);
    source->scale = tlu_field_scalar(emitter->arena, CLAMP(other, -0x1p200, 0x1p200));
    source->precision = precision;
    return source;
}

static const TluSource *exact_source(const TluEmitter *emitter, TluValue *constant) {
    const TluSource *source = NULL;
    tlu_source_of(emitter, constant, TLU_ALL_AXES, &source, NULL);
    source = source ? source : as_bits(emitter, constant);
    if (!source || tlu_is_positional(source->scale) || tlu_is_positional(source->zero))
        return NULL;
    return tlu_source_with(emitter, source,
                           tlu_emit_hull(emitter, tlu_emit_fit(emitter, source->x, constant)));
}

static double points_of(const TluSource *source) {
    TluRange hull = tlu_bounds_hull(source->bounds);
    return tlu_power_above((double)(hull.hi - hull.lo + 1));
}

// The one source of the node's other operands, or NULL.
static const TluSource *other_source(const TluPartition *partition, const TluNode *node) {
    TluRegion region;
    TluValue *anchor =
        tlu_region_lower(partition, node->outputs[0], &region, NULL) && region.program.inputs == 1
            ? region.anchors[0]
            : NULL;
    return anchor ? partition->emitter.sources[anchor->id] : NULL;
}

bool tlu_positional_adopt(TluPartition *partition, const TluNode *node, GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    TluValue *constant = tlu_positional_operand(emitter->graph, node);
    if (!constant)
        return true;
    const TluSource *other = other_source(partition, node);
    TluPrimitive op = node->op->primitive;
    const TluSource *own =
        other && other->slack == 0 && op != TLU_DIV ? exact_source(emitter, constant) : NULL;
    bool may_err = (op == TLU_ADD || op == TLU_SUB || op == TLU_MUL) &&
                   partition->plan->settings.policy.max_error != 0;
    if (own && points_of(own) * points_of(other) <= (may_err ? MAX_PAIRS : FEW_PAIRS)) {
        emitter->sources[constant->id] = own;
        partition->facts[constant->id].is_anchor = true;
        partition->facts[node->outputs[0]->id].joins_constant = true;
        return true;
    }
    TluInterval range = tlu_subnet_range(partition, constant);
    g_autoptr(GError) failure = NULL;
    return !may_err || !(fmax(-range.lo, range.hi) < TLU_MASK_DEPTH) ||
           tlu_subnet_join(partition, node, &failure) || failure->code == TLU_UNSUPPORTED ||
           tlu_propagate(error, g_steal_pointer(&failure));
}
