#include "src/exec/grid.h"

#include "src/graph/tensor.h"
#include "src/graph/walk.h"
#include "src/net/sliding.h"

// For each index into the first `axes` of `counts`, `origin` plus each coordinate times its step.
static const int64_t *offsets(TluArena *arena, int axes, const TluShape *counts,
                              const int64_t *steps, int64_t origin) {
    TluWalk walk = {.shape = *counts, .operands = 1};
    walk.shape.rank = axes;
    int64_t *list = tlu_arena_try_alloc(arena, (size_t)tlu_shape_count(&walk.shape), sizeof *list);
    for (int axis = 0; axis < axes; axis++)
        walk.strides[0][axis] = steps[axis];
    int64_t *next = list;
    for (tlu_walk_start(&walk); list && walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            *next++ = origin + tlu_walk_at(&walk, 0, i);
    return list;
}

static TluRows rows_of(TluArena *arena, const TluShape *counts, const int64_t *steps,
                       int64_t origin) {
    int last = counts->rank - 1;
    return (TluRows){offsets(arena, last, counts, steps, origin), tlu_shape_span(counts, 0, last),
                     counts->dims[last], steps[last]};
}

bool tlu_grid_find(TluArena *arena, const TluNetNode *node, const TluShape *slid,
                   const TluShape *places, TluGrid *grid, GError **error) {
    enum { CHANNEL, PLACES, TAPS, LISTS };
    int axes = node->shape.rank - 2;
    TluShape counts[LISTS] = {{.rank = axes}, {.rank = axes}, {.rank = axes}};
    int64_t steps[LISTS][TLU_MAX_RANK] = {0}, origin = 0;
    *grid = (TluGrid){.size = 1, .is_pointwise = true};
    for (int k = axes; k-- > 0;) {
        const TluSlide *it = &node->sliding->slides[k];
        int64_t own = slid->dims[k + 2], count = places->dims[k + 2];
        double extent = MAX((double)it->padding_before + (double)own,
                            (double)(count - 1) * (double)it->stride + (double)tlu_slide_span(it));
        if (extent * (double)grid->size > (double)TLU_MAX_ARRAY_BYTES)
            return tlu_bad_input(error, "with its padding, one channel has over 2^32 elements");
        counts[CHANNEL].dims[k] = own;
        counts[PLACES].dims[k] = count;
        counts[TAPS].dims[k] = it->kernel;
        steps[CHANNEL][k] = grid->size;
        steps[PLACES][k] = count > 1 ? it->stride * grid->size : 0;
        steps[TAPS][k] = it->kernel > 1 ? it->dilation * grid->size : 0;
        origin += it->padding_before * grid->size;
        grid->size *= (int64_t)extent;
        grid->is_pointwise &= it->kernel == 1 && own == count && (int64_t)extent == own;
    }
    grid->channel = rows_of(arena, &counts[CHANNEL], steps[CHANNEL], origin);
    grid->places = rows_of(arena, &counts[PLACES], steps[PLACES], 0);
    grid->taps = offsets(arena, axes, &counts[TAPS], steps[TAPS], 0);
    grid->tap_count = tlu_shape_count(&counts[TAPS]);
    return tlu_arena_check(arena, error);
}
