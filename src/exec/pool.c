// Sums and maxima under a sliding kernel, a channel at a time. Float64 holds them exactly.
#include "src/base/clones.h"
#include "src/exec/grid.h"
#include "src/exec/kernels.h"
#include "src/exec/parallel.h"

enum { STEP_ELEMENTS = 1 << 16 };

typedef struct {
    const TluGrid *grid;
    const TluEvaluating *at;
    int64_t channels, channels_a_step;
} Pooling;

static const void *prepare(TluPreparing *at, GError **error) {
    const TluNetNode *node = at->node;
    TluGrid *grid = tlu_new(at->arena, TluGrid, 1);
    return tlu_grid_find(at->arena, node, &node->operands[0]->shape, &node->shape, grid, error)
               ? grid
               : NULL;
}

TLU_INLINE void add_tap(const double *x, int64_t stride, int64_t count, bool sums,
                        double *restrict out) {
    for (int64_t i = 0; sums && i < count; i++)
        out[i] += x[i * stride];
    for (int64_t i = 0; !sums && i < count; i++)
        out[i] = MAX(out[i], x[i * stride]);
}

// The two common strides are passed as constants, so that their loops are vectorised. No result
// is below `least`, which is too low to be taken for a value.
TLU_VECTORISED static void slide(const TluGrid *grid, const double *padded, bool sums, double least,
                                 double *out) {
    TluRows places = grid->places;
    for (int64_t row = 0; row < places.count; row++, out += places.length) {
        for (int64_t i = 0; i < places.length; i++)
            out[i] = sums ? 0 : least;
        for (int64_t tap = 0; tap < grid->tap_count; tap++) {
            const double *x = padded + places.starts[row] + grid->taps[tap];
            if (places.stride == 1)
                add_tap(x, 1, places.length, sums, out);
            else if (places.stride == 2)
                add_tap(x, 2, places.length, sums, out);
            else
                add_tap(x, places.stride, places.length, sums, out);
        }
        for (int64_t i = 0; sums && i < places.length; i++)
            out[i] = MAX(out[i], least);
    }
}

static bool pool_channels(void *data, int64_t step, GError **error) {
    const Pooling *self = data;
    const TluGrid *grid = self->grid;
    TluTensor *result = self->at->result;
    TluRows own = grid->channel;
    int64_t places = tlu_rows_size(grid->places), first = step * self->channels_a_step;
    bool sums = self->at->node->variant == TLU_REDUCE_SUM;
    double least = result->type == TLU_INT64 ? -0x1p62 : tlu_type_min(result->type);
    g_autofree double *padded = tlu_scratch_new(grid->size + places, sizeof(double), error);
    if (!padded)
        return false;
    for (int64_t i = 0; i < grid->size; i++)
        padded[i] = sums ? 0 : least;
    for (int64_t c = first; c < MIN(first + self->channels_a_step, self->channels); c++) {
        for (int64_t row = 0; row < own.count; row++)
            tlu_tensor_read(self->at->operands[0], (c * own.count + row) * own.length, 1,
                            own.length, padded + own.starts[row]);
        slide(grid, padded, sums, least, padded + grid->size);
        tlu_tensor_write(result, c * places, places, padded + grid->size);
    }
    return true;
}

static bool evaluate(const void *prepared, TluEvaluating *at, GError **error) {
    const TluGrid *grid = prepared;
    Pooling self = {grid, at, tlu_shape_span(&at->node->shape, 0, 2),
                    1 + STEP_ELEMENTS / grid->size};
    return tlu_parallel_for((self.channels - 1) / self.channels_a_step + 1, pool_channels, &self,
                            error);
}

const TluOpKernel TLU_POOL_KERNEL = {prepare, evaluate};
