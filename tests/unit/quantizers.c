#include "tests/unit/quantizers.h"

TluRef in_float32(TluBuilder *builder, TluPrimitive op, TluRef a, TluRef b) {
    return tlu_emit_round(builder, tlu_emit2(builder, op, a, b), TLU_F32);
}

TluRef dequantized(TluBuilder *builder, TluRef x, TluRef scale, double zero) {
    return in_float32(builder, TLU_MUL, tlu_emit_with(builder, TLU_SUB, x, zero), scale);
}

TluRef quantized(TluBuilder *builder, TluRef y, float scale, double zero, double lo, double hi) {
    y = tlu_emit1(builder, TLU_RINT,
                  in_float32(builder, TLU_DIV, y, tlu_emit_literal(builder, scale)));
    y = in_float32(builder, TLU_ADD, y, tlu_emit_literal(builder, zero));
    return tlu_emit_with(builder, TLU_MIN, tlu_emit_with(builder, TLU_MAX, y, lo), hi);
}
