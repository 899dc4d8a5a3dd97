// For x from lo to hi, twice the least of w * x is w * (lo + hi) - |w| * (hi - lo). So both ends of
// a sum follow from two dot products of 16-bit integers, which vector units are quickest at.
#include "src/net/byte_sums.h"

#include <stdlib.h>

#include "src/base/clones.h"
#include "src/graph/walk.h"

enum { RESULT, ZERO, LO, HI }; // the operands of a walk

enum {
    MAX_X = 1 << 10, // in magnitude, so that a term is below 2^19 and int32 holds a block's sum
    BLOCK = 1 << 12, // terms
    PANEL = 1 << 10, // columns, whose sums stay in the first cache
    ROWS_AHEAD = 8,
};

typedef struct {
    const uint8_t *bytes;
    int sign; // 0x80 if the weights have one
    int64_t terms, results;
    int16_t *zeros;            // for each result, plus the sign
    int16_t *centres, *widths; // for each term: lo + hi and hi - lo
    double *lo, *hi;
} Sums;

TLU_INLINE void add_ends(const Sums *self, int64_t result, int32_t centred, int32_t spread) {
    self->lo[result] += ((double)centred - spread) / 2;
    self->hi[result] += ((double)centred + spread) / 2;
}

// For weights that have a row for each result.
TLU_VECTORISED static int add_row(const Sums *sums, int64_t result) {
    const Sums self = *sums;
    const uint8_t *row = self.bytes + result * self.terms;
    int16_t zero = self.zeros[result], largest = 0;
    for (int64_t first = 0; first < self.terms; first += BLOCK) {
        int32_t centred = 0, spread = 0;
        for (int64_t k = first, end = MIN(first + BLOCK, self.terms); k < end; k++) {
            int16_t weight = (int16_t)((uint8_t)(row[k] ^ self.sign) - zero),
                    size = (int16_t)abs(weight);
            centred += weight * self.centres[k];
            spread += size * self.widths[k];
            largest = MAX(largest, size);
        }
        add_ends(&self, result, centred, spread);
    }
    return largest;
}

// For weights that have a row for each term. The processor cannot foresee a jump to the next row.
TLU_VECTORISED static int add_panel(const Sums *sums, int64_t left) {
    const Sums self = *sums;
    int64_t count = MIN(PANEL, self.results - left);
    int16_t largest = 0;
    for (int64_t first = 0; first < self.terms; first += BLOCK) {
        _Alignas(64) int32_t centred[PANEL] = {0}, spread[PANEL] = {0};
        for (int64_t k = first, end = MIN(first + BLOCK, self.terms); k < end; k++) {
            const uint8_t *row = self.bytes + k * self.results + left;
            int16_t centre = self.centres[k], width = self.widths[k];
            for (int64_t j = 0; k + ROWS_AHEAD < self.terms && j < count; j += 64)
                __builtin_prefetch(row + ROWS_AHEAD * self.results + j);
            for (int64_t j = 0; j < count; j++) {
                int16_t weight = (int16_t)((uint8_t)(row[j] ^ self.sign) - self.zeros[left + j]),
                        size = (int16_t)abs(weight);
                centred[j] += weight * centre;
                spread[j] += size * width;
                largest = MAX(largest, size);
            }
        }
        for (int64_t j = 0; j < count; j++)
            add_ends(&self, left + j, centred[j], spread[j]);
    }
    return largest;
}

// Reads `count` elements of a field. Fails unless they are integers from `least` to `most`.
static bool read_small(const TluField *field, int64_t step, int64_t count, int least, int most,
                       int16_t *out) {
    for (int64_t i = 0; i < count; i++) {
        double value = tlu_field_values(field)[i * step];
        if (!(value >= least && value <= most && value == (int)value))
            return false;
        out[i] = (int16_t)value;
    }
    return true;
}

// `summed` is the axis of the walk that is, and the other is that of the results.
static bool read_fields(const Sums *self, const TluWalk *walk, int summed, const TluField *zero,
                        const TluField *const *ends) {
    if (walk->strides[ZERO][summed] || walk->strides[LO][!summed] || walk->strides[HI][!summed] ||
        !read_small(zero, walk->strides[ZERO][!summed], self->results, -self->sign,
                    255 - self->sign, self->zeros) ||
        !read_small(ends[0], walk->strides[LO][summed], self->terms, -MAX_X, MAX_X,
                    self->centres) ||
        !read_small(ends[1], walk->strides[HI][summed], self->terms, -MAX_X, MAX_X, self->widths))
        return false;
    for (int64_t i = 0; i < self->results; i++)
        self->zeros[i] = (int16_t)(self->zeros[i] + self->sign);
    for (int64_t k = 0; k < self->terms; k++) {
        int lo = self->centres[k], hi = self->widths[k];
        self->centres[k] = (int16_t)(lo + hi);
        self->widths[k] = (int16_t)abs(hi - lo);
    }
    return true;
}

int tlu_byte_sums_add(const TluTensor *weights, TluAxes axes, const TluField *zero,
                      const TluField *const *ends, double *lo, double *hi) {
    enum { FEW_WEIGHTS = 1 << 10, MANY_WEIGHTS = 1 << 20 };
    if (weights->is_packed || tlu_type_size(weights->type) != 1 || weights->count < FEW_WEIGHTS)
        return -1;
    TluWalk walk = {.shape = weights->shape};
    TluShape shapes[] = {tlu_shape_reduced(&weights->shape, axes, true), zero->shape,
                         ends[0]->shape, ends[1]->shape};
    for (int k = RESULT; k <= HI; k++)
        tlu_walk_add(&walk, &shapes[k]);
    tlu_walk_start(&walk);
    int summed = !walk.step[RESULT];
    if (walk.shape.rank != 2 || walk.strides[RESULT][summed] || walk.strides[RESULT][!summed] != 1)
        return -1;
    int64_t terms = walk.shape.dims[summed], results = walk.shape.dims[!summed];
    g_autofree int16_t *room = g_try_new(int16_t, (size_t)(results + 2 * terms));
    if (!room)
        return -1;
    Sums self = {weights->data,
                 tlu_type_is_signed(weights->type) ? 0x80 : 0,
                 terms,
                 results,
                 room,
                 room + results,
                 room + results + terms,
                 lo,
                 hi};
    if (!read_fields(&self, &walk, summed, zero, ends))
        return -1;
    int largest = 0;
    // clang-format off
#pragma omp parallel for if (weights->count >= MANY_WEIGHTS) reduction(max : largest) default(none) shared(self, summed)
    // clang-format on
    for (int64_t first = 0; first < self.results; first += summed ? 1 : PANEL) {
        int own = (summed ? add_row : add_panel)(&self, first);
        largest = MAX(largest, own);
    }
    return largest;
}
