#include "verify/witness/sum.h"

#include <string.h>

#include "src/base/clones.h"

TluField *tlu_sum_open(TluSum *sum) {
    if (sum->is_empty)
        memset(sum->field.data, 0, (size_t)sum->field.count * sizeof(double));
    sum->is_empty = false;
    return &sum->field;
}

static TluAdder start_as(TluSum *sum, const TluShape *own, const TluShape *shape) {
    TluAdder adder = {sum->field.data,
                      .writes = sum->is_empty && sum->field.count == tlu_shape_count(shape)};
    sum->is_empty &= !adder.writes;
    tlu_sum_open(sum);
    tlu_stream_start(&adder.places, shape, own, 0);
    return adder;
}

TluAdder tlu_adder_start(TluSum *sum, const TluShape *shape) {
    return start_as(sum, &sum->field.shape, shape);
}

// The order of the additions is fixed, so that the result is the same with any vectors.
TLU_VECTORISED static void add_terms(TluAdder *adder, const double *terms, int64_t count,
                                     double factor) {
    bool writes = adder->writes, moves = adder->places.walk.step[0];
    for (int64_t part, at; count; count -= part, terms += part) {
        part = tlu_stream_take(&adder->places, count, &at);
        double *restrict sums = adder->sums + at;
        for (int64_t i = 0; writes && i < part; i++)
            sums[i] = factor * terms[i];
        for (int64_t i = 0; !writes && moves && i < part; i++)
            sums[i] += factor * terms[i];
        for (int64_t i = 0; !writes && !moves && i < part; i++)
            *sums += factor * terms[i];
    }
}

void tlu_adder_add(TluAdder *adder, const double *terms, int64_t count, double factor) {
    add_terms(adder, terms, count, factor);
}

void tlu_sum_add_as(TluSum *sum, const TluShape *shape, const TluTensor *terms, double factor) {
    TluAdder adder = start_as(sum, shape, &terms->shape);
    for (int64_t first = 0; first < terms->count; first += TLU_BLOCK) {
        double block[TLU_BLOCK];
        int64_t count = MIN(TLU_BLOCK, terms->count - first);
        tlu_tensor_read(terms, first, 1, count, block);
        tlu_adder_add(&adder, block, count, factor);
    }
}

void tlu_sum_add(TluSum *sum, const TluTensor *terms, double factor) {
    tlu_sum_add_as(sum, &sum->field.shape, terms, factor);
}
