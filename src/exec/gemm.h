// Exact products of matrices of bytes, by oneDNN where it is exact. Nothing else knows of it.
#pragma once

#include "src/base/error.h"

// With no more terms than this, int32 holds every partial sum of uint8 times int8.
enum { TLU_GEMM_TERMS = 1 << 16 };

// The rows of a left operand, or the columns of a right one, are its lines.
typedef struct {
    const uint8_t *bytes;
    int64_t lines, terms;
    bool is_along;  // the terms of a line are neighbours; otherwise the lines are
    int64_t stride; // in the other direction
} TluBytes;

// Loads the library, which takes some milliseconds, and so is left until it is needed. Returns how
// many bits the left operand may have for sums to be exact on this processor, or 0 on failure.
int tlu_gemm_load(GError **error);

// Multiplies unsigned bytes on the left by signed ones on the right. The rows of `sums` are
// `stride` apart.
bool tlu_gemm(TluBytes left, TluBytes right, int32_t *sums, int64_t stride, GError **error);
