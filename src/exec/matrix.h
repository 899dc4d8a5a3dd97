// Exact products of matrices of integers of any width. Each operand is split into digits of a byte,
// and the products of the digits are added up.
#pragma once

#include "src/exec/gemm.h"
#include "src/graph/tensor.h"

// An element is `base` plus the sum of its digits, of which digit d counts 2^(d * bits) times. The
// digits of a left operand are unsigned, and those of a right one are signed.
typedef struct {
    TluBytes lowest;
    int digits, bits;
    int64_t plane; // how far each digit lies after the one before
    int64_t base;
    double reach; // no element is larger in magnitude
    bool is_right;
    const uint64_t *sums; // of each line, without the base; NULL if they have not been worked out
} TluMatrix;

// Splits `tensor` less `zero`, which broadcasts to it. The tensor is a stack of matrices that are
// laid out as `matrix->lowest` says. The caller sets that, but for its bytes and its stride, and
// `is_right`. The result may point into the tensor or into `arena`.
bool tlu_matrix_split(TluArena *arena, const TluTensor *tensor, const TluTensor *zero,
                      TluMatrix *matrix, GError **error);

// Works out the sums of a stack of `count` matrices, so that no product has to.
bool tlu_matrix_sum(TluArena *arena, TluMatrix *stack, int64_t count, GError **error);

// At most `lines` lines, from line `first` on, of one matrix of a stack.
TluMatrix tlu_matrix_part(const TluMatrix *stack, int64_t number, int64_t first, int64_t lines);

// The byte that is a digit of the element 0.
uint8_t tlu_matrix_zero(const TluMatrix *matrix, int digit);

// Where a product goes, and what is added to it.
typedef struct {
    void *sums;
    bool is_wide;   // they are int64; otherwise they are int32, which must hold them
    int64_t stride; // between rows
    const int64_t *bias;
    int64_t bias_steps[2]; // between rows, and between columns
} TluSums;

bool tlu_matrix_multiply(const TluMatrix *left, const TluMatrix *right, TluSums to, GError **error);
