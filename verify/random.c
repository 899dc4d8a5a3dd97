#include "verify/random.h"

#include <math.h>

static double random_constant(GRand *random) {
    static const double SPECIAL[] = {0, -0.0, 1, -1, 2, 0.5, 3, 6, INFINITY, 1e30, 1e-30, NAN};
    if (g_rand_int_range(random, 0, 3) > 0)
        return (float)g_rand_double_range(random, -3, 3);
    int choices = g_rand_int_range(random, 0, 4) ? 8 : (int)G_N_ELEMENTS(SPECIAL);
    return SPECIAL[g_rand_int_range(random, 0, choices)];
}

static TluPrecision random_precision(GRand *random) {
    static const TluPrecision COMMON[] = {TLU_F32, TLU_F32, TLU_F32, TLU_F32, TLU_F32,
                                          TLU_F64, TLU_F64, TLU_F64, TLU_F16, TLU_BF16};
    return COMMON[g_rand_int_range(random, 0, G_N_ELEMENTS(COMMON))];
}

static TluRef random_operand(GRand *random, TluBuilder *builder, const GArray *made) {
    if (g_rand_int_range(random, 0, 3) == 0)
        return tlu_emit_literal(builder, random_constant(random));
    return g_array_index(made, TluRef, g_rand_int_range(random, 0, (int)made->len));
}

static TluRef random_instruction(GRand *random, TluBuilder *builder, const GArray *made) {
    bool is_plain = g_rand_boolean(random);
    TluInstruction it = {
        .op = (uint8_t)(is_plain ? g_rand_int_range(random, TLU_ADD, TLU_MAX + 1)
                                 : g_rand_int_range(random, TLU_COPY, TLU_PRIMITIVES)),
        .precision = random_precision(random),
    };
    int arity = tlu_primitive_arity(it.op);
    for (int k = 0; k < arity; k++)
        it.operands[k] = random_operand(random, builder, made);
    it.operands[g_rand_int_range(random, 0, arity)] = g_array_index(made, TluRef, made->len - 1);
    return tlu_emit(builder, it);
}

static TluRef quantize(GRand *random, TluBuilder *builder, TluRef value) {
    double top = g_rand_int_range(random, 0, 5) ? 127 : 32767;
    value = tlu_emit2(builder, TLU_DIV, value, tlu_emit_param(builder, 1, TLU_F32));
    value = tlu_emit1(builder, TLU_RINT, tlu_emit_round(builder, value, TLU_F32));
    value = tlu_emit_with(builder, TLU_ADD, value, g_rand_int_range(random, -9, 9));
    value = tlu_emit_with(builder, TLU_MAX, tlu_emit_round(builder, value, TLU_F32), -top - 1);
    return tlu_emit_with(builder, TLU_MIN, value, top);
}

TluProgram tlu_random_program(GRand *random, TluArena *arena, uint32_t inputs, double reach,
                              double *params) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autoptr(GArray) made = g_array_new(false, false, sizeof(TluRef));
    params[0] = g_rand_boolean(random) ? g_rand_double_range(random, -8, 8) / reach
                                       : ldexp(4, -ilogb(reach));
    params[1] = (float)exp2(g_rand_double_range(random, -9, 0));

    TluRef value = 0, scale = tlu_emit_param(builder, 0, TLU_F64);
    for (uint32_t k = 0; k < inputs; k++) {
        TluRef scaled = tlu_emit2(builder, TLU_MUL, tlu_emit_input(builder, k), scale);
        scaled = tlu_emit_round(builder, scaled, TLU_F32);
        g_array_append_val(made, scaled);
        value = k ? tlu_emit2(builder, g_rand_boolean(random) ? TLU_SUB : TLU_MUL, value, scaled)
                  : scaled;
    }
    g_array_append_val(made, value);
    for (int left = g_rand_int_range(random, 0, 6); left > 0; left--) {
        value = random_instruction(random, builder, made);
        g_array_append_val(made, value);
    }
    return tlu_builder_finish(builder, arena, quantize(random, builder, value), inputs,
                              TLU_RANDOM_PARAMS);
}
