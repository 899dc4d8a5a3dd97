#include "src/net/reduction.h"

#include <math.h>
#include <omp.h>
#include <string.h>

#include "src/base/clones.h"
#include "src/graph/walk.h"
#include "src/net/byte_sums.h"

enum { WEIGHT, RESULT, ZERO, LO, HI }; // the operands of a walk

enum {
    CHUNK = 1024,    // weights at a time, which stay in the first cache with their results
    SUMS_A_LINE = 8, // of the cache, which threads had better not share
    COLUMNS = 512,   // of a matrix at a time, for its moments
    ROWS_AHEAD = 8,
    MANY_WEIGHTS = 1 << 18, // fewer do not pay for waking the threads
};

void tlu_reduced_clear(TluReductionKind kind, TluReduced *reduced, int64_t count) {
    for (int k = 0; k < tlu_reduction_results(kind); k++)
        for (int64_t i = 0; i < count; i++)
            reduced->results[k][i] = kind != TLU_EXTREMES ? 0 : k ? -INFINITY : INFINITY;
    reduced->largest = 0;
}

TLU_VECTORISED void tlu_reduced_merge(TluReductionKind kind, TluReduced *reduced, int64_t first,
                                      const TluReduced *part, int64_t count) {
    for (int k = 0; k < tlu_reduction_results(kind); k++) {
        double *restrict to = reduced->results[k] + first;
        const double *from = part->results[k];
        for (int64_t i = 0; i < count; i++)
            to[i] = kind != TLU_EXTREMES ? to[i] + from[i]
                    : k                  ? MAX(from[i], to[i])
                                         : MIN(from[i], to[i]);
    }
    reduced->largest = MAX(reduced->largest, part->largest);
}

// Some weights of a row, and what goes with each.
typedef struct {
    int64_t count;
    const double *weights, *zeros, *lo, *hi;
} Chunk;

// Among floats, which of two zeros is met first matters, so only integers may go in any order.
TLU_INLINE void add_extremes(Chunk chunk, bool are_integers, int64_t step, double *restrict lo,
                             double *restrict hi) {
    double least = *lo, most = *hi;
    for (int64_t i = 0; step && i < chunk.count; i++) {
        lo[i] = MIN(chunk.weights[i], lo[i]);
        hi[i] = MAX(chunk.weights[i], hi[i]);
    }
    if (step)
        return;
#pragma omp simd if (are_integers) reduction(min : least) reduction(max : most) simdlen(32)
    for (int64_t i = 0; i < chunk.count; i++) {
        least = MIN(chunk.weights[i], least);
        most = MAX(chunk.weights[i], most);
    }
    *lo = least;
    *hi = most;
}

// The terms are integers, so their order does not matter. `varies` is 0 if the first zero and
// bounds stand for all, and `step` is 0 along a summed axis. Otherwise each is 1.
TLU_INLINE double add_sums(Chunk chunk, int64_t varies, int64_t step, double *restrict lo,
                           double *restrict hi) {
    double largest = 0, least = 0, most = 0;
#pragma omp simd reduction(max : largest) reduction(+ : least, most) simdlen(16)
    for (int64_t i = 0; i < chunk.count; i++) {
        double weight = chunk.weights[i] - chunk.zeros[i * varies];
        double a = weight * chunk.lo[i * varies], b = weight * chunk.hi[i * varies];
        *(step ? &lo[i] : &least) += a < b ? a : b;
        *(step ? &hi[i] : &most) += a > b ? a : b;
        largest = fabs(weight) > largest ? fabs(weight) : largest;
    }
    *lo += least;
    *hi += most;
    return largest;
}

// A field is read where it lies, unless one of its elements stands for a whole chunk.
static const double *field_in(const TluField *field, const TluWalk *walk, int operand,
                              int64_t first, int64_t count, double *room) {
    const double *values = tlu_field_values(field) + tlu_walk_at(walk, operand, first);
    if (walk->step[operand] == 1)
        return values;
    tlu_tensor_read(field, tlu_walk_at(walk, operand, first), walk->step[operand], count, room);
    return room;
}

TLU_VECTORISED static double add_chunk(const TluReduction *self, const TluWalk *walk, int64_t first,
                                       double *lo, double *hi) {
    _Alignas(64) double room[4][CHUNK];
    Chunk chunk = {MIN(CHUNK, walk->length - first), .weights = room[0]};
    tlu_tensor_read(self->weights, tlu_walk_at(walk, WEIGHT, first), 1, chunk.count, room[0]);
    if (self->kind == TLU_EXTREMES) {
        add_extremes(chunk, tlu_type_is_integer(self->weights->type), walk->step[RESULT], lo, hi);
        return 0;
    }
    bool varies = walk->step[ZERO] || walk->step[LO] || walk->step[HI];
    int64_t count = varies ? chunk.count : 1;
    chunk.zeros = field_in(self->zero, walk, ZERO, first, count, room[1]);
    chunk.lo = field_in(self->terms[0], walk, LO, first, count, room[2]);
    chunk.hi = field_in(self->terms[1], walk, HI, first, count, room[3]);
    if (walk->step[RESULT])
        return varies ? add_sums(chunk, 1, 1, lo, hi) : add_sums(chunk, 0, 1, lo, hi);
    return varies ? add_sums(chunk, 1, 0, lo, hi) : add_sums(chunk, 0, 0, lo, hi);
}

// Chunks that add to the same results start at the same one, and so fall to the same thread. Where
// a row has a result for each weight, all rows give their first chunk before any gives its second.
static double add_own_chunks(const TluReduction *self, TluWalk start, double *lo, double *hi) {
    int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
    double largest = 0;
    tlu_walk_start(&start);
    int64_t width = start.step[RESULT] ? CHUNK : start.length;
    for (int64_t left = 0; left < start.length; left += width)
        for (TluWalk walk = start; walk.length; tlu_walk_next(&walk))
            for (int64_t first = left; first < MIN(left + width, walk.length); first += CHUNK) {
                int64_t at = tlu_walk_at(&walk, RESULT, first);
                if (threads == 1 ||
                    at / (walk.step[RESULT] ? CHUNK : SUMS_A_LINE) % threads == thread)
                    largest = fmax(largest, add_chunk(self, &walk, first, lo + at, hi + at));
            }
    return largest;
}

static void add_by_walking(const TluReduction *self, TluReduced *reduced) {
    TluWalk walk = {.shape = self->weights->shape};
    TluShape shape = tlu_shape_reduced(&walk.shape, self->axes, true);
    tlu_walk_add(&walk, &self->weights->shape);
    tlu_walk_add(&walk, &shape);
    for (int k = ZERO; self->kind == TLU_SUMS && k <= HI; k++)
        tlu_walk_add(&walk, &(k == ZERO ? self->zero : self->terms[k - LO])->shape);
    double largest = reduced->largest, **results = reduced->results;
    bool are_many = self->weights->count >= MANY_WEIGHTS;
    // clang-format off
#pragma omp parallel if (are_many) reduction(max : largest) default(none) shared(self, walk, results)
    // clang-format on
    largest = fmax(largest, add_own_chunks(self, walk, results[0], results[1]));
    reduced->largest = largest;
}

// The processor cannot foresee a jump to the next row.
TLU_INLINE void prefetch(const TluTensor *tensor, int64_t first, int64_t count) {
    size_t size = tlu_type_size(tensor->type);
    for (size_t at = 0; !tensor->is_packed && at < (size_t)count * size; at += 64)
        __builtin_prefetch((const char *)tensor->data + (size_t)first * size + at);
}

// These sums round, so each is taken in order, and all machines agree on it.
TLU_VECTORISED static void add_moments_of(const TluReduction *self, int64_t first,
                                          TluReduced *reduced) {
    _Alignas(64) double w[COLUMNS], zero[COLUMNS], sums[TLU_MAX_TERMS][COLUMNS];
    const int64_t *dims = self->weights->shape.dims;
    bool flips = self->axes == TLU_AXIS(1);
    int64_t count = MIN(COLUMNS, dims[!flips] - first), varies = self->zero->count > 1;
    int64_t row_step = flips ? 1 : dims[1], column_step = flips ? dims[1] : 1;
    tlu_tensor_read(self->zero, first * varies, varies, count, zero);
    for (int k = 0; k < TLU_MAX_TERMS; k++)
        memcpy(sums[k], reduced->results[k] + first, (size_t)count * sizeof(double));
    for (int64_t row = 0; row < dims[flips]; row++) {
        double a = tlu_field_values(self->terms[0])[row], b = tlu_field_values(self->terms[1])[row],
               c = tlu_field_values(self->terms[2])[row];
        if (!flips && row + ROWS_AHEAD < dims[0])
            prefetch(self->weights, (row + ROWS_AHEAD) * row_step + first, count);
        tlu_tensor_read(self->weights, row * row_step + first * column_step, column_step, count, w);
        for (int64_t j = 0; j < count; j++) {
            double weight = w[j] - zero[j], stretched = weight * b;
            sums[0][j] += weight * a;
            sums[1][j] += stretched * stretched;
            sums[2][j] += fabs(weight) * c;
        }
    }
    for (int k = 0; k < TLU_MAX_TERMS; k++)
        memcpy(reduced->results[k] + first, sums[k], (size_t)count * sizeof(double));
}

static void add_moments(const TluReduction *self, TluReduced *reduced) {
    int64_t columns = self->weights->shape.dims[self->axes != TLU_AXIS(1)];
#pragma omp parallel for if (columns > COLUMNS) default(none) shared(self, reduced, columns)
    for (int64_t first = 0; first < columns; first += COLUMNS)
        add_moments_of(self, first, reduced);
}

void tlu_reduced_add(const TluReduction *reduction, TluReduced *reduced) {
    int largest =
        reduction->kind == TLU_SUMS
            ? tlu_byte_sums_add(reduction->weights, reduction->axes, reduction->zero,
                                reduction->terms, reduced->results[0], reduced->results[1])
            : -1;
    if (largest >= 0)
        reduced->largest = fmax(reduced->largest, largest);
    else
        (reduction->kind == TLU_MOMENTS ? add_moments : add_by_walking)(reduction, reduced);
}
