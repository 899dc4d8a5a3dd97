// The search starts at each end of a domain. It skips a part on which interval arithmetic shows the
// function to be constant, and halves any other part. It evaluates what is left, so a window is
// exact however loose the intervals are.
#include "src/sizing/window.h"

#include "src/tables/query.h"

enum { MAX_DEPTH = 66 }; // a line has fewer than 2^64 points

// The inputs start, start + direction, ... of one axis, with the other input held.
typedef struct {
    const TluCellFunction *function;
    uint32_t axis;
    int64_t held, start, direction;
    double value; // at the start
} Ray;

static double input_at(const Ray *ray, int64_t step) {
    return (double)(ray->start + step * ray->direction);
}

static void evaluate(const Ray *ray, int64_t first, int64_t stride, int64_t count, double *values) {
    TluFeed feeds[TLU_MAX_INPUTS] = {{.start = (double)ray->held}, {.start = (double)ray->held}};
    feeds[ray->axis] = (TluFeed){NULL, input_at(ray, first), (double)(stride * ray->direction)};
    tlu_evaluate(ray->function->evaluator, feeds, (size_t)count, values);
}

static bool is_unchanged(const Ray *ray, double value) {
    return value == ray->value || (!tlu_is_defined(value) && !tlu_is_defined(ray->value));
}

// Of `count` steps, `stride` apart, how many come before the first at which the function differs.
static int64_t count_unchanged(const Ray *ray, int64_t first, int64_t stride, int64_t count) {
    _Alignas(64) double values[TLU_BLOCK];
    int64_t same = 0;
    evaluate(ray, first, stride, count, values);
    while (same < count && is_unchanged(ray, values[same]))
        same++;
    return same;
}

// The first step at which the function differs, or else the step after the range. If the range is
// longer than a block, the function must be monotone on it, and unchanged at its first step.
static int64_t search(const Ray *ray, TluRange steps) {
    enum { PROBES = 64 };
    while (steps.hi - steps.lo >= TLU_BLOCK) {
        int64_t stride = (steps.hi - steps.lo) / PROBES;
        int64_t same = count_unchanged(ray, steps.lo + stride, stride, PROBES);
        steps.lo += same * stride;
        steps.hi = same < PROBES ? steps.lo + stride : steps.hi;
    }
    return steps.lo + count_unchanged(ray, steps.lo, 1, steps.hi - steps.lo + 1);
}

static TluInterval bound(const Ray *ray, TluRange steps) {
    TluInterval held = tlu_interval((double)ray->held, (double)ray->held);
    TluInterval inputs[TLU_MAX_INPUTS] = {held, held};
    double a = input_at(ray, steps.lo), b = input_at(ray, steps.hi);
    inputs[ray->axis] = tlu_interval(MIN(a, b), MAX(a, b));
    return tlu_cell_function_bound(ray->function, inputs);
}

// The last step, up to `most`, before the function first changes. Each part starts with a step that
// is known to be unchanged.
static int64_t flat_steps(Ray ray, int64_t most) {
    _Alignas(64) double values[TLU_BLOCK];
    evaluate(&ray, 0, 1, 1, values);
    ray.value = values[0];
    TluRange stack[MAX_DEPTH] = {{0, most}};
    for (int depth = 1; depth > 0;) {
        TluRange part = stack[--depth];
        TluInterval bounds = bound(&ray, part);
        if (tlu_interval_is_empty(bounds) || (bounds.lo == bounds.hi && !bounds.maybe_nan))
            continue;
        if (part.hi - part.lo < TLU_BLOCK ||
            (bounds.trend != TLU_TURNING && tlu_is_defined(ray.value))) {
            int64_t changed = search(&ray, part);
            if (changed <= part.hi)
                return changed - 1;
            continue;
        }
        int64_t middle = part.lo + (part.hi - part.lo) / 2;
        stack[depth++] = (TluRange){middle, part.hi};
        stack[depth++] = (TluRange){part.lo, middle};
    }
    return most;
}

// How far from `start` the function stays as it is there, at every value of the other input.
static int64_t flat_extent(const TluCellFunction *function, uint32_t axis, int64_t start,
                           int64_t direction, int64_t most) {
    TluRange others = tlu_cell_domain(&function->site->cells[function->cell], !axis);
    for (int64_t held = others.lo; held <= others.hi && most > 0; held++)
        most = flat_steps((Ray){function, axis, held, start, .direction = direction}, most);
    return most;
}

static bool find_windows(const TluCellFunction *function, G_GNUC_UNUSED GError **error) {
    TluCell *cell = &function->site->cells[function->cell];
    for (uint32_t k = 0; k < function->site->program.inputs; k++) {
        TluRange window = tlu_cell_domain(cell, k);
        window.lo += flat_extent(function, k, window.lo, 1, window.hi - window.lo);
        window.hi -= flat_extent(function, k, window.hi, -1, window.hi - window.lo);
        cell->windows[k] = window;
    }
    return true;
}

void tlu_site_find_windows(TluSite *site) {
    g_autofree uint32_t *firsts = tlu_query_cells(site, find_windows, NULL);
    for (uint32_t i = 0; i < site->cell_count; i++)
        memmove(site->cells[i].windows, site->cells[firsts[i]].windows,
                sizeof site->cells->windows);
}
