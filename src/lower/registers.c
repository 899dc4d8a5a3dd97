#include "src/lower/registers.h"

#include <inttypes.h>

#include "src/lower/constant.h"

enum { REGISTER_BITS = 32 };

// The type that the node sums in. It is unknown if that is a float, or holds all that tluforge can
// compute.
static TluType register_of(const TluNode *node) {
    TluType type = node->outputs[0]->type;
    if (tlu_node_is_qoperator(node))
        return TLU_INT32;
    return tlu_type_is_integer(type) && tlu_type_bits(type) == REGISTER_BITS ? type
                                                                             : TLU_TYPE_UNKNOWN;
}

// One end of what the register holds. A QGemm adds its bias there even if `alpha` makes that an
// offset to the source.
static const TluField *held_end(const TluEmitter *emitter, const TluNode *node,
                                const TluSource *sum, const TluField *end) {
    TluQuantized bias;
    if (node->op->role != TLU_ROLE_GEMM || sum->bias != TLU_BIAS_OFFSET ||
        !tlu_quantized_constant(emitter, node->inputs[2], &bias, NULL) || !bias.integers)
        return end;
    return tlu_field_combine(emitter->arena, tlu_plus, end,
                             tlu_field_from_tensor(emitter->arena, bias.integers));
}

// The channel in which a bound on the node's output has this value.
static int64_t channel_of(const TluNode *node, const TluField *field, double value) {
    int rank = MAX(node->outputs[0]->shape.rank, field->shape.rank);
    bool is_matrix = node->op->role == TLU_ROLE_GEMM || node->op->role == TLU_ROLE_MATMUL;
    TluShape shape = tlu_shape_align(&field->shape, MAX(rank, 2));
    int axis = is_matrix || shape.dims[1] == 1 ? shape.rank - 1 : 1;
    int64_t place = 0;
    while (place + 1 < field->count && tlu_field_values(field)[place] != value)
        place++;
    return place / tlu_shape_span(&shape, axis + 1, shape.rank) % shape.dims[axis];
}

static int bits_to_hold(double lo, double hi) {
    return tlu_range_width((TluRange){(int64_t)fmin(lo, -1), (int64_t)hi});
}

static char *sum_risk(const TluNode *node, const TluField *end, double value, int bits) {
    const char *op = (node->origin ? node->origin : node)->op_type;
    const char *type = tlu_type_name(register_of(node));
    if (!(fabs(value) < TLU_MAX_INTEGER))
        return g_strdup_printf("its sum can pass 2^53, and %s sums in %s; bound its input with "
                               "--input-range or --ranges",
                               op, type);
    return g_strdup_printf("its sum can reach %.0f in channel %" PRId64 ", and %s sums in %s; "
                           "bound its input with --input-range or --ranges, or give "
                           "--limit-bits %d if your runtime's register is that wide",
                           value, channel_of(node, end, value), op, type, bits);
}

bool tlu_check_sum_register(const TluPartition *partition, const TluNode *node,
                            const TluSource *sum) {
    TluPlan *plan = partition->plan;
    TluType type = register_of(node);
    if (!type)
        return false;
    const TluField *lows = held_end(&partition->emitter, node, sum, sum->bounds.lo);
    const TluField *highs = held_end(&partition->emitter, node, sum, sum->bounds.hi);
    double lo = tlu_field_fold(fmin, lows), hi = tlu_field_fold(fmax, highs);
    if (lo >= tlu_type_min(type) && hi <= tlu_type_max(type))
        return false;
    int bits =
        fmax(-lo, hi) < TLU_MAX_INTEGER ? MAX(bits_to_hold(lo, hi), REGISTER_BITS + 1) : INT_MAX;
    bool is_allowed = bits <= plan->settings.limit_bits;
    bool is_high = hi - tlu_type_max(type) >= tlu_type_min(type) - lo;
    g_autofree char *text =
        is_allowed ? g_strdup_printf("the runtime sums '%s' in at least %d bits, not in %s",
                                     node->name, bits, tlu_type_name(type))
                   : sum_risk(node, is_high ? highs : lows, is_high ? hi : lo, bits);
    tlu_plan_remark(plan, is_allowed ? plan->premises : plan->risks, node->name, text);
    // Artifacts of formats 1 and 2 skipped such a sum, whatever the limit.
    return is_allowed && !plan->settings.guesses_dimensions;
}

// The first stage of a double rounding shifts left, and TFLite's dense kernel casts its product.
static double widest_step(const TluRebase *rebase, int64_t x) {
    if (rebase->scheme == TLU_BY_DOUBLE)
        return ldexp((double)x, TLU_MANTISSA_BITS - rebase->shift);
    return round(ldexp((double)x * (double)rebase->multiplier, -rebase->shift)) +
           (double)rebase->zero;
}

void tlu_check_rebase_register(TluPlan *plan, const TluSite *site) {
    int bits = MAX(plan->settings.limit_bits, REGISTER_BITS);
    if (plan->settings.scheme != TLU_BY_DOUBLE && plan->settings.scheme != TLU_BY_TFLITE)
        return;
    for (uint32_t i = 0; site->rebases && i < site->cell_count; i++)
        for (int end = 0; end < 2 && site->rebases[i].shift < TLU_MANTISSA_BITS; end++) {
            int64_t x = end ? site->cells[i].lo[0] : site->cells[i].hi[0];
            double step = widest_step(&site->rebases[i], x);
            if (step >= -ldexp(1, bits - 1) && step < ldexp(1, bits - 1))
                continue;
            g_autofree char *text = g_strdup_printf(
                "in cell %u its multiplier is 1 or more, so the runtime takes the input %" PRId64
                " to %.0f, which wraps in %d bits; use a larger output scale, or narrow the input "
                "with --ranges",
                i, x, step, bits);
            tlu_plan_remark(plan, plan->risks, site->name, text);
            return;
        }
}
