#include "src/lower/registers.h"

#include <inttypes.h>

#include "src/lower/constant.h"
#include "src/lower/hazards.h"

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

// What the register holds beside the source. A QGemm adds its bias there even if `alpha` makes that
// an offset to the source.
static const TluField *held_bias(const TluEmitter *emitter, const TluNode *node,
                                 const TluSource *sum) {
    TluQuantized bias;
    if (node->op->role != TLU_ROLE_GEMM || sum->bias != TLU_BIAS_OFFSET ||
        !tlu_quantized_constant(emitter, node->inputs[2], &bias, NULL) || !bias.integers)
        return emitter->zero->tensor;
    return tlu_field_from_tensor(emitter->arena, bias.integers);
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
    const TluEmitter *emitter = &partition->emitter;
    const TluField *bias = held_bias(emitter, node, sum);
    TluBounds held = tlu_bounds_combine(emitter->arena, tlu_plus, tlu_plus, sum->bounds,
                                        (TluBounds){bias, bias});
    double lo = tlu_field_fold(fmin, held.lo), hi = tlu_field_fold(fmax, held.hi);
    if (lo >= tlu_type_min(type) && hi <= tlu_type_max(type))
        return false;
    int bits =
        fmax(-lo, hi) < TLU_MAX_INTEGER ? MAX(bits_to_hold(lo, hi), REGISTER_BITS + 1) : INT_MAX;
    bool is_allowed = bits <= plan->settings.limit_bits;
    bool is_high = hi - tlu_type_max(type) >= tlu_type_min(type) - lo;
    g_autofree char *text =
        is_allowed ? g_strdup_printf("the runtime sums '%s' in at least %d bits, not in %s",
                                     node->name, bits, tlu_type_name(type))
                   : sum_risk(node, is_high ? held.hi : held.lo, is_high ? hi : lo, bits);
    tlu_plan_remark(plan, is_allowed ? plan->premises : plan->risks, node->name, text);
    if (!is_allowed)
        tlu_hazard_outside(emitter, tlu_emit_offset(emitter, sum->x, TLU_ADD_PLUS, bias),
                           tlu_bounds_hull(held),
                           (TluRange){(int64_t)tlu_type_min(type), (int64_t)tlu_type_max(type)});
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

// That step rises with x, and is x times a factor of the cell but for its rounding.
static void add_rebase_hazards(const TluEmitter *emitter, TluNetNode *node, const TluSite *site,
                               int bits) {
    TluField *factors = tlu_tensor_new(emitter->arena, TLU_FLOAT64, &site->cell_shape);
    TluField *zeros = tlu_tensor_new(emitter->arena, TLU_FLOAT64, &site->cell_shape);
    for (int64_t i = 0; i < MIN(factors->count, zeros->count); i++) {
        const TluRebase *it = &site->rebases[i];
        bool is_double = it->scheme == TLU_BY_DOUBLE;
        if (it->shift < TLU_MANTISSA_BITS)
            tlu_field_values(factors)[i] =
                ldexp(is_double ? ldexp(1, TLU_MANTISSA_BITS) : (double)it->multiplier, -it->shift);
        tlu_field_values(zeros)[i] = is_double ? 0 : (double)it->zero;
    }
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef factor = tlu_emit_input(builder, 1);
    TluRef step = tlu_emit2(builder, TLU_MUL, tlu_emit_input(builder, 0), factor);
    step = tlu_emit2(builder, TLU_ADD, step, tlu_emit_input(builder, 2));
    TluNetNode *operands[] = {node->operands[0], tlu_emit_constant(emitter, TLU_FLOAT64, factors),
                              tlu_emit_constant(emitter, TLU_FLOAT64, zeros)};
    TluProgram program = tlu_builder_finish(builder, emitter->arena, step, 3, 0);
    tlu_hazard_outside(emitter, tlu_net_watch(emitter->net, program, operands),
                       tlu_range_of_bits(64), tlu_range_of_bits(bits));
}

void tlu_check_rebase_register(const TluPartition *partition, TluNetNode *node) {
    TluPlan *plan = partition->plan;
    const TluSite *site = tlu_plan_site(plan, (size_t)node->attributes[0]);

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
            add_rebase_hazards(&partition->emitter, node, site, bits);

            return;
        }
}
