#include "src/net/weights.h"

#include <math.h>
#include <omp.h>

#include "src/base/clones.h"
#include "src/base/pages.h"
#include "src/graph/walk.h"

enum { WEIGHT, ZERO, LO, HI, SUM };

enum {
    CHUNK = 1024,
    SUMS_A_LINE = 8,        // of the cache, which threads had better not share
    MANY_WEIGHTS = 1 << 18, // fewer do not pay for waking the threads
};

// Some terms of a row: weights, and the bounds on what each multiplies.
typedef struct {
    int64_t count;
    double weights[CHUNK], zeros[CHUNK], lo[CHUNK], hi[CHUNK];
} Terms;

// The terms are integers, so their order does not matter. `varies` is 0 if the first zero and
// bounds stand for all, and `step` is 0 along a summed axis. Otherwise each is 1.
static inline __attribute__((always_inline)) double add_terms(const Terms *terms, int64_t varies,
                                                              int64_t step, double *restrict lo,
                                                              double *restrict hi) {
    double largest = 0, least = 0, most = 0;
#pragma omp simd reduction(max : largest) reduction(+ : least, most) simdlen(8)
    for (int64_t i = 0; i < terms->count; i++) {
        double weight = terms->weights[i] - terms->zeros[i * varies];
        double a = weight * terms->lo[i * varies], b = weight * terms->hi[i * varies];
        *(step ? &lo[i] : &least) += a < b ? a : b;
        *(step ? &hi[i] : &most) += a > b ? a : b;
        largest = fabs(weight) > largest ? fabs(weight) : largest;
    }
    *lo += least;
    *hi += most;
    return largest;
}

TLU_VECTORISED static double add_chunk(const TluWalk *walk, int64_t first,
                                       const TluTensor *const *operands, double *lo, double *hi) {
    Terms terms;
    terms.count = MIN(CHUNK, walk->length - first);
    double *to[] = {terms.weights, terms.zeros, terms.lo, terms.hi};
    bool varies = walk->step[ZERO] || walk->step[LO] || walk->step[HI];
    for (int k = WEIGHT; k <= HI; k++)
        tlu_tensor_read(operands[k], tlu_walk_at(walk, k, first), walk->step[k],
                        varies || k == WEIGHT ? terms.count : 1, to[k]);
    if (walk->step[SUM])
        return varies ? add_terms(&terms, 1, 1, lo, hi) : add_terms(&terms, 0, 1, lo, hi);
    return varies ? add_terms(&terms, 1, 0, lo, hi) : add_terms(&terms, 0, 0, lo, hi);
}

static void release(const TluTensor *mapped) {
    if (mapped)
        tlu_pages_release(mapped->data, (size_t)mapped->count * tlu_type_size(mapped->type));
}

// Chunks that add to the same sums start at the same one, and so fall to the same thread.
static double add_own_chunks(TluWalk walk, const TluTensor *const *operands,
                             const TluTensor *mapped, double *lo, double *hi) {
    int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads(), chunks = 0;
    double largest = 0;
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t first = 0; first < walk.length; first += CHUNK) {
            int64_t sum = tlu_walk_at(&walk, SUM, first);
            if (sum / (walk.step[SUM] ? CHUNK : SUMS_A_LINE) % threads == thread)
                largest = fmax(largest, add_chunk(&walk, first, operands, lo + sum, hi + sum));
            if (++chunks % (TLU_RESIDENT_BYTES / CHUNK) == 0)
                release(mapped);
        }
    return largest;
}

double tlu_weights_sum(TluWeights w, TluBounds x, TluField *lo, TluField *hi) {
    const TluTensor *operands[] = {w.tensor, w.zero, x.lo, x.hi, lo};
    TluWalk walk = {.shape = w.tensor->shape};
    bool are_many = w.tensor->count >= MANY_WEIGHTS;
    const TluTensor *mapped = are_many && w.is_mapped ? w.tensor : NULL;
    double largest = 0;
    for (int k = WEIGHT; k <= SUM; k++)
        tlu_walk_add(&walk, &operands[k]->shape);
#pragma omp parallel if (are_many) reduction(max                                                   \
                                             : largest) default(none)                              \
    shared(walk, operands, mapped, lo, hi)
    largest = add_own_chunks(walk, operands, mapped, lo->data, hi->data);
    release(mapped);
    return largest;
}
