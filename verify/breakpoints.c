// The end of level k is sought in a region. At the region's first input the function is at most k
// from its start, and just past the region it is farther. A guess only proposes a region: an end
// counts as found once both it and the next input are known to lie on the right sides.
#include "verify/breakpoints.h"

#include <math.h>

#include "src/base/clones.h"

enum { ZOOM_SAMPLES = 16, GUESS_WIDTH = 8 };

// A generous bound on how far a few float32 roundings can move a breakpoint, relative to the input.
#define JITTER 0x1p-20

typedef struct {
    int64_t first;
    uint64_t width;
} Region;

// The values at every `stride` inputs after the first of a region.
typedef struct {
    _Alignas(64) double values[TLU_BLOCK];
    uint64_t count, stride;
} Grid;

static void evaluate(TluBreakpointSearch *search, TluFeed moving, size_t count, double *values) {
    tlu_evaluate_along(search->evaluator, search->fixed, moving, count, values);
    search->evaluations += count;
}

TLU_INLINE double height(const TluBreakpointSearch *search, double value) {
    return (value - (double)search->slope.start) * (double)search->slope.direction;
}

// The stride is a power of two, so that its multiples are exact in either lane format.
static uint64_t stride_for(Region region, uint64_t samples) {
    return region.width > samples ? UINT64_C(1) << g_bit_storage((region.width - 1) / samples) : 1;
}

static void sample(TluBreakpointSearch *search, Region region, uint64_t samples, Grid *grid) {
    grid->stride = stride_for(region, samples);
    grid->count = (region.width - 1) / grid->stride;
    TluFeed feed = {NULL, (double)(region.first + (int64_t)grid->stride), (double)grid->stride};
    if (grid->count)
        evaluate(search, feed, grid->count, grid->values);
}

// Finds the end of one level, using the lanes to try several inputs at once.
static int64_t zoom(TluBreakpointSearch *search, Region region, int level) {
    for (Grid grid; region.width > 1;) {
        sample(search, region, ZOOM_SAMPLES, &grid);
        uint64_t below = 0;
        for (uint64_t leap = ZOOM_SAMPLES / 2; leap; leap /= 2)
            if (below + leap <= grid.count &&
                height(search, grid.values[below + leap - 1]) <= level)
                below += leap;
        region = (Region){region.first + (int64_t)(below * grid.stride),
                          MIN(grid.stride, region.width - below * grid.stride)};
    }
    return region.first;
}

// Bisects for all levels at once, one in each lane. The regions start at `ends`, and have one
// width.
TLU_VECTORISED static void bisect(TluBreakpointSearch *search, uint64_t width,
                                  double *restrict ends) {
    _Alignas(64) double trials[TLU_BLOCK], values[TLU_BLOCK];
    const TluBreakpointSearch own = *search;
    for (int k = own.slope.levels; k < TLU_BLOCK; k++) // the rest of a tile is evaluated too
        trials[k] = ends[own.slope.levels - 1];
    for (uint64_t half; (half = width / 2); width -= half) {
        for (int k = 0; k < own.slope.levels; k++)
            trials[k] = ends[k] + (double)half;
        evaluate(search, (TluFeed){.values = trials}, (size_t)own.slope.levels, values);
        for (int k = 0; k < own.slope.levels; k++)
            ends[k] += height(&own, values[k]) <= k ? (double)half : 0;
    }
}

// A rescale has evenly spaced breakpoints, so this guesses a narrow region for each. An end found
// strictly inside its region was evaluated on both sides. Returns false if any end was not.
TLU_VECTORISED static bool find_evenly(TluBreakpointSearch *search, Region span,
                                       double *restrict ends) {
    int levels = search->slope.levels;
    double guesses[TLU_BLOCK], spacing = (double)(span.width - 1) / (levels - 1);
    double reach = fmax(fabs((double)span.first), fabs((double)span.first + (double)span.width));
    int64_t width = GUESS_WIDTH + (int64_t)(reach * JITTER) / GUESS_WIDTH * GUESS_WIDTH;
    int64_t first = span.first + 1 - width / 2;
    if ((uint64_t)width >= stride_for(span, TLU_BLOCK) || first < search->slope.inputs.lo ||
        span.first + (int64_t)span.width + width > search->slope.inputs.hi)
        return false;
    for (int k = 0; k < levels; k++)
        ends[k] = guesses[k] = (double)first + floor(k * spacing);
    bisect(search, (uint64_t)width, ends);
    int64_t misses = 0;
    for (int k = 0; k < levels; k++)
        misses += (ends[k] == guesses[k]) | (ends[k] == guesses[k] + (double)(width - 1));
    return !misses;
}

// One grid gives every level its region. The last region is moved back to keep the same width.
static void find_anywhere(TluBreakpointSearch *search, Region span, double *ends) {
    Grid grid;
    sample(search, span, TLU_BLOCK, &grid);
    uint64_t below = 0;
    for (int k = 0; k < search->slope.levels; k++) {
        while (below < grid.count && height(search, grid.values[below]) <= k)
            below++;
        ends[k] =
            (double)(span.first + (int64_t)MIN(below * grid.stride, span.width - grid.stride));
    }
    bisect(search, grid.stride, ends);
}

// Most of a domain is saturated, so the outermost breakpoints are found first.
void tlu_breakpoints_find(TluBreakpointSearch *search, double *ends) {
    TluRange inputs = search->slope.inputs;
    int top = search->slope.levels - 1;
    int64_t lo = zoom(search, (Region){inputs.lo, (uint64_t)(inputs.hi - inputs.lo)}, 0);
    int64_t hi = top ? zoom(search, (Region){lo, (uint64_t)(inputs.hi - lo)}, top) : lo;
    Region span = {lo, (uint64_t)(hi - lo) + 1};
    if (top > 1 && !(search->may_be_even && find_evenly(search, span, ends)))
        find_anywhere(search, span, ends);
    ends[0] = (double)lo;
    ends[top] = (double)hi;
}

TLU_VECTORISED bool tlu_breakpoints_confirm(TluBreakpointSearch *search, double *restrict ends) {
    _Alignas(64) double nexts[TLU_BLOCK], below[TLU_BLOCK], above[TLU_BLOCK];
    const TluBreakpointSearch own = *search;
    double first = (double)own.slope.inputs.lo, last = (double)own.slope.inputs.hi;
    int64_t misses = 0;
    for (int k = own.slope.levels; k < TLU_BLOCK; k++) // the rest of a tile is evaluated too
        ends[k] = first;
    for (int k = 0; k < TLU_BLOCK; k++) {
        misses += !((ends[k] >= first) & (ends[k] < last) & (ends[k] == floor(ends[k])));
        nexts[k] = ends[k] + 1;
    }
    if (misses)
        return false;
    evaluate(search, (TluFeed){.values = ends}, (size_t)own.slope.levels, below);
    evaluate(search, (TluFeed){.values = nexts}, (size_t)own.slope.levels, above);
    for (int k = 0; k < own.slope.levels; k++)
        misses += !(height(&own, below[k]) <= k) + !(height(&own, above[k]) > k);
    return !misses;
}
