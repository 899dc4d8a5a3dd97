// With A = U + a and B = S + b, where U and S are the digits and a and b the bases, a sum of K
// terms is sum(U * S) + b * sum(U) + a * sum(S) + K * a * b. All but the products of bytes is done
// in unsigned arithmetic, which wraps. So the result is exact whenever its own type holds it.
#include "src/exec/matrix.h"

#include <math.h>

#include "src/base/clones.h"
#include "src/exec/parallel.h"
#include "src/kernel/blocks.h"
#include "src/tables/table.h"

enum {
    SIGN = 0x80
}; // flipping this bit takes 128 from an unsigned byte, or adds it to a signed one

// What the digits of the lowest element add up to.
static int64_t least_digits(const TluMatrix *matrix) {
    uint64_t total = 0;
    for (int d = 0; matrix->is_right && d < matrix->digits; d++)
        total -= (uint64_t)SIGN << d * matrix->bits;
    return (int64_t)total;
}

// The range must hold 0, so that a convolution can pad.
static void choose_digits(TluMatrix *matrix, TluRange range) {
    int width = (int)g_bit_storage((gulong)(range.hi - range.lo));
    matrix->digits = (width + matrix->bits - 1) / matrix->bits;
    matrix->base = range.lo - least_digits(matrix);
    matrix->reach = (double)MAX(-range.lo, range.hi);
}

static inline uint8_t digit_of(uint64_t above_least, int shift, int bits, bool is_right) {
    return (uint8_t)((above_least >> shift & ((1U << bits) - 1)) ^ (is_right ? SIGN : 0));
}

uint8_t tlu_matrix_zero(const TluMatrix *matrix, int digit) {
    return digit_of((uint64_t) - (matrix->base + least_digits(matrix)), digit * matrix->bits,
                    matrix->bits, matrix->is_right);
}

TLU_VECTORISED static void split_bytes(const uint8_t *from, int64_t count, uint8_t flip, int shift,
                                       int bits, uint8_t *restrict to) {
    uint8_t mask = (uint8_t)((1U << bits) - 1);
    for (int64_t i = 0; i < count; i++)
        to[i] = (uint8_t)((from[i] ^ flip) >> shift) & mask;
}

// Bytes with one zero point need no search for their range, and often serve as they are.
static bool split_narrow(TluArena *arena, const TluTensor *tensor, int64_t zero, TluMatrix *matrix,
                         GError **error) {
    int64_t least = (int64_t)tlu_type_min(tensor->type) - zero;
    uint8_t flip = tlu_type_is_signed(tensor->type) == matrix->is_right ? 0 : SIGN;
    choose_digits(matrix, (TluRange){least, least + UINT8_MAX});
    matrix->lowest.bytes = tensor->data;
    if (!flip && matrix->digits == 1)
        return true;
    uint8_t *bytes =
        tlu_arena_own(arena, tlu_scratch_new(tensor->count, (size_t)matrix->digits, error), g_free);
    for (int d = 0; bytes && d < matrix->digits; d++)
        split_bytes(tensor->data, tensor->count, flip, d * matrix->bits, matrix->bits,
                    bytes + d * matrix->plane);
    return (matrix->lowest.bytes = bytes) != NULL;
}

// Reads a block of the tensor less its zero.
static int64_t read_centred(const TluTensor *tensor, const TluTensor *zero, TluStream *zeros,
                            int64_t first, int64_t *centred) {
    double x[TLU_BLOCK], z[TLU_BLOCK];
    int64_t count = MIN(TLU_BLOCK, tensor->count - first);
    if (!first)
        tlu_stream_start(zeros, &tensor->shape, &zero->shape, 0);
    tlu_tensor_read(tensor, first, 1, count, x);
    for (int64_t done = 0, part, at; done < count; done += part) {
        part = tlu_stream_take(zeros, count - done, &at);
        tlu_tensor_read(zero, at, zeros->walk.step[0], part, z + done);
    }
    for (int64_t i = 0; i < count; i++)
        centred[i] = tlu_is_defined(x[i] - z[i]) ? (int64_t)(x[i] - z[i]) : INT64_MAX;
    return count;
}

static bool split_wide(TluArena *arena, const TluTensor *tensor, const TluTensor *zero,
                       TluMatrix *matrix, GError **error) {
    int64_t x[TLU_BLOCK];
    TluRange range = {0, 0};
    TluStream zeros;
    for (int64_t first = 0; first < tensor->count; first += TLU_BLOCK)
        for (int64_t i = read_centred(tensor, zero, &zeros, first, x); i-- > 0;)
            range = tlu_range_hull(range, (TluRange){x[i], x[i]});
    if (range.hi == INT64_MAX)
        return tlu_bad_input(error, "one of its operands passes 2^53");
    choose_digits(matrix, range);
    uint8_t *bytes =
        tlu_arena_own(arena, tlu_scratch_new(tensor->count, (size_t)matrix->digits, error), g_free);
    const TluMatrix own = *matrix; // which no store of a byte can change
    for (int64_t first = 0; bytes && first < tensor->count; first += TLU_BLOCK) {
        int64_t count = read_centred(tensor, zero, &zeros, first, x);
        for (int d = 0; d < own.digits; d++)
            for (int64_t i = 0; i < count; i++)
                bytes[d * own.plane + first + i] =
                    digit_of((uint64_t)(x[i] - range.lo), d * own.bits, own.bits, own.is_right);
    }
    return (matrix->lowest.bytes = bytes) != NULL;
}

bool tlu_matrix_split(TluArena *arena, const TluTensor *tensor, const TluTensor *zero,
                      TluMatrix *matrix, GError **error) {
    TluBytes *lowest = &matrix->lowest;
    int bits = tlu_gemm_load(error);
    if (!bits)
        return false;
    matrix->bits = matrix->is_right ? 8 : bits;
    matrix->plane = tensor->count;
    lowest->stride = lowest->is_along ? lowest->terms : lowest->lines;
    zero = tlu_tensor_compact(arena, zero);
    double z = zero->count == 1 ? tlu_tensor_get(zero, 0) : NAN;
    return tlu_type_bits(tensor->type) == 8 && !tensor->is_packed && tlu_type_spans(tensor->type, z)
               ? split_narrow(arena, tensor, (int64_t)z, matrix, error)
               : split_wide(arena, tensor, zero, matrix, error);
}

static TluBytes some_terms(const TluMatrix *matrix, int digit, int64_t first, int64_t most) {
    TluBytes part = matrix->lowest;
    part.bytes += digit * matrix->plane + first * (part.is_along ? 1 : part.stride);
    part.terms = MIN(most, part.terms - first);
    return part;
}

// Adds each line's sum of unsigned bytes, shifted. There are at most 256 terms, so uint16 holds it.
TLU_VECTORISED static void add_sums(TluBytes part, uint8_t flip, int shift, uint64_t *sums) {
    enum { LINES = 512 };
    for (int64_t first = 0; first < part.lines; first += LINES) {
        uint16_t own[LINES] = {0};
        int64_t count = MIN(LINES, part.lines - first);
        for (int64_t i = 0; part.is_along && i < count; i++)
            for (int64_t k = 0; k < part.terms; k++)
                own[i] += part.bytes[(first + i) * part.stride + k] ^ flip;
        for (int64_t k = 0; !part.is_along && k < part.terms; k++)
            for (int64_t i = 0; i < count; i++)
                own[i] += part.bytes[k * part.stride + first + i] ^ flip;
        for (int64_t i = 0; i < count; i++)
            sums[first + i] += (uint64_t)own[i] << shift;
    }
}

static void sum_lines(const TluMatrix *matrix, uint64_t *sums) {
    enum { TERMS = 256 };
    uint64_t least = (uint64_t)least_digits(matrix) * (uint64_t)matrix->lowest.terms;
    for (int64_t i = 0; i < matrix->lowest.lines; i++)
        sums[i] = least;
    for (int d = 0; d < matrix->digits; d++)
        for (int64_t first = 0; first < matrix->lowest.terms; first += TERMS)
            add_sums(some_terms(matrix, d, first, TERMS), matrix->is_right ? SIGN : 0,
                     d * matrix->bits, sums);
}

bool tlu_matrix_sum(TluArena *arena, TluMatrix *stack, int64_t count, GError **error) {
    int64_t lines = stack->lowest.lines;
    uint64_t *sums = tlu_arena_try_alloc(arena, (size_t)(count * lines), sizeof *sums);
    for (int64_t number = 0; sums && number < count; number++) {
        TluMatrix one = tlu_matrix_part(stack, number, 0, lines);
        sum_lines(&one, sums + number * lines);
    }
    stack->sums = sums;
    return tlu_arena_check(arena, error);
}

TluMatrix tlu_matrix_part(const TluMatrix *stack, int64_t number, int64_t first, int64_t lines) {
    TluMatrix part = *stack;
    TluBytes all = stack->lowest;
    part.lowest.bytes += number * all.lines * all.terms + first * (all.is_along ? all.stride : 1);
    part.lowest.lines = MIN(lines, all.lines - first);
    part.sums = stack->sums ? stack->sums + number * all.lines + first : NULL;
    return part;
}

// What each line adds to its sums, beside the products of digits.
static void find_extras(const TluMatrix *own, const TluMatrix *other, const int64_t *bias,
                        int64_t step, uint64_t *extras) {
    uint64_t bases = own->is_right ? 0 : (uint64_t)own->base * (uint64_t)own->lowest.terms;
    if (other->base && !own->sums)
        sum_lines(own, extras);
    for (int64_t i = 0; i < own->lowest.lines; i++) {
        uint64_t sum = !other->base ? 0 : own->sums ? own->sums[i] : extras[i];
        extras[i] = (sum + bases) * (uint64_t)other->base + (bias ? (uint64_t)bias[i * step] : 0);
    }
}

TLU_VECTORISED static void add_extras(uint32_t *sums, int64_t stride, int64_t rows, int64_t columns,
                                      const uint64_t *extras, uint32_t *restrict narrow) {
    for (int64_t n = 0; n < columns; n++)
        narrow[n] = (uint32_t)extras[rows + n];
    for (int64_t m = 0; m < rows; m++, sums += stride) {
        uint32_t own = (uint32_t)extras[m];
        for (int64_t n = 0; n < columns; n++)
            sums[n] += own + narrow[n];
    }
}

TLU_VECTORISED static void add_shifted(const int32_t *part, int64_t count, int shift,
                                       uint64_t *totals) {
    for (int64_t i = 0; i < count; i++)
        totals[i] += (uint64_t)(int64_t)part[i] << shift;
}

// A product of digits that is shifted by 64 bits or more adds nothing, modulo 2^64.
static bool add_products(const TluMatrix *left, const TluMatrix *right, int32_t *part,
                         uint64_t *totals, GError **error) {
    int64_t columns = right->lowest.lines;
    for (int i = 0; i < left->digits; i++)
        for (int j = 0; j < right->digits && i * left->bits + j * right->bits < 64; j++)
            for (int64_t first = 0; first < left->lowest.terms; first += TLU_GEMM_TERMS) {
                if (!tlu_gemm(some_terms(left, i, first, TLU_GEMM_TERMS),
                              some_terms(right, j, first, TLU_GEMM_TERMS), part, columns, error))
                    return false;
                add_shifted(part, left->lowest.lines * columns, i * left->bits + j * right->bits,
                            totals);
            }
    return true;
}

static bool multiply_digits(const TluMatrix *left, const TluMatrix *right, const uint64_t *extras,
                            TluSums to, GError **error) {
    int64_t rows = left->lowest.lines, columns = right->lowest.lines;
    g_autofree uint64_t *totals =
        tlu_scratch_new(rows * columns, sizeof(uint64_t) + sizeof(int32_t), error);
    if (!totals)
        return false;
    for (int64_t m = 0; m < rows; m++)
        for (int64_t n = 0; n < columns; n++)
            totals[m * columns + n] = extras[m] + extras[rows + n];
    for (int64_t m = 0; to.bias && m < rows; m++)
        for (int64_t n = 0; n < columns; n++)
            totals[m * columns + n] +=
                (uint64_t)to.bias[m * to.bias_steps[0] + n * to.bias_steps[1]];
    if (!add_products(left, right, (int32_t *)(totals + rows * columns), totals, error))
        return false;
    for (int64_t m = 0; m < rows; m++) {
        if (to.is_wide)
            memcpy((int64_t *)to.sums + m * to.stride, totals + m * columns,
                   (size_t)columns * sizeof *totals);
        for (int64_t n = 0; !to.is_wide && n < columns; n++)
            ((uint32_t *)to.sums)[m * to.stride + n] = (uint32_t)totals[m * columns + n];
    }
    return true;
}

bool tlu_matrix_multiply(const TluMatrix *left, const TluMatrix *right, TluSums to,
                         GError **error) {
    int64_t rows = left->lowest.lines, columns = right->lowest.lines, terms = left->lowest.terms;
    g_autofree uint64_t *extras = g_new(uint64_t, (size_t)(rows + 2 * columns));
    bool is_by_row = !to.bias_steps[1], is_by_column = !is_by_row && !to.bias_steps[0];
    find_extras(left, right, is_by_row ? to.bias : NULL, to.bias_steps[0], extras);
    find_extras(right, left, is_by_column ? to.bias : NULL, to.bias_steps[1], extras + rows);
    to.bias = is_by_row || is_by_column ? NULL : to.bias;
    if (to.is_wide || to.bias || left->digits * right->digits > 1 || terms > TLU_GEMM_TERMS ||
        !terms)
        return multiply_digits(left, right, extras, to, error);
    if (!tlu_gemm(left->lowest, right->lowest, to.sums, to.stride, error))
        return false;
    add_extras(to.sums, to.stride, rows, columns, extras, (uint32_t *)(extras + rows + columns));
    return true;
}
