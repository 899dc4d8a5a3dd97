#include "src/forms/fit.h"

#include "src/base/clones.h"
#include "src/forms/line.h"

enum {
    EFFORT = 1 << 16, // the work between checks for too many steps
    GRID_SAMPLES = 1 << 16,
    LINE_SAMPLES = 1 << 11, // at each end, and as many between them
};

// Collects a function's runs as they arrive. Run k has values[k], and ends at the input ends[k].
struct TluFitter {
    TluSink sink;
    TluScanner *scanner;
    int64_t *ends, *values, *thresholds;
    size_t count, capacity;
    int64_t at, stride; // the last input so far, and the distance to the next
    bool merges;        // whether equal neighbours are merged into one run
};

static void reserve(TluFitter *self, size_t more) {
    if (self->count + more <= self->capacity)
        return;
    self->capacity = 2 * (self->count + more);
    self->ends = g_renew(int64_t, self->ends, self->capacity);
    self->values = g_renew(int64_t, self->values, self->capacity);
    self->thresholds = g_renew(int64_t, self->thresholds, self->capacity);
}

static inline void add_run(TluFitter *self, int64_t value, int64_t end) {
    self->count += !self->count || !self->merges || self->values[self->count - 1] != value;
    self->values[self->count - 1] = value;
    self->ends[self->count - 1] = self->at = end;
}

static void take_run(TluSink *sink, double value, uint64_t count) {
    TluFitter *self = (TluFitter *)sink;
    reserve(self, 1);
    self->at += (int64_t)count * self->stride;
    if (tlu_is_defined(value))
        add_run(self, (int64_t)value, self->at);
    else if (self->count && self->merges)
        self->ends[self->count - 1] = self->at;
}

static void take_block(TluSink *sink, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        take_run(sink, values[i], 1);
}

static void take_list(TluSink *sink, TluRunList *list) {
    TluFitter *self = (TluFitter *)sink;
    reserve(self, list->count);
    add_run(self, *list->values, *list->ends);
    memcpy(self->ends + self->count - 1, list->ends, list->count * sizeof *list->ends);
    memcpy(self->values + self->count - 1, list->values, list->count * sizeof *list->values);
    self->count += list->count - 1;
    self->at = list->ends[list->count - 1];
    list->count = 0;
}

static void clear(void *data) {
    TluFitter *self = data;
    g_free(self->ends);
    g_free(self->values);
    g_free(self->thresholds);
}

TluFitter *tlu_fitter_new(TluArena *arena, TluScanner *scanner) {
    TluFitter self = {{take_run, take_block, .list = take_list}, .scanner = scanner};
    return tlu_arena_adopt(arena, tlu_arena_copy(arena, &self, 1, sizeof self), clear);
}

static void enumerate(TluFitter *self, TluLine line) {
    self->stride = line.stride;
    self->at = line.start - line.stride;
    tlu_enumerate(self->scanner, &line, &self->sink);
}

static void restart(TluFitter *self, bool merges) {
    self->count = 0;
    self->merges = merges;
}

// A function that is undefined throughout is taken to be 0.
static void ensure_a_run(TluFitter *self) {
    if (!self->count)
        take_run(&self->sink, 0, 0);
}

// Returns false if it passed a limit. An enumerator never stops early, so it gets short lines.
static bool find_runs(TluFitter *self, TluFitRequest request) {
    TluScanner *scanner = self->scanner;
    uint64_t at_once = scanner->scan == tlu_enumerate ? EFFORT : UINT64_MAX;
    int64_t x = request.window.lo;
    restart(self, true);
    self->stride = 1;
    self->at = x - 1;
    for (scanner->effort = 0; x <= request.window.hi && self->count <= request.max_steps + 1 &&
                              scanner->effort <= request.max_effort;) {
        scanner->allowance = scanner->effort + EFFORT;
        uint64_t count = MIN((uint64_t)(request.window.hi - x) + 1, at_once);
        x += (int64_t)scanner->scan(scanner, &(TluLine){0, x, 1, count}, &self->sink);
    }
    ensure_a_run(self);
    return x > request.window.hi && self->count <= request.max_steps + 1;
}

// Each threshold lies `gap` after the end of a run.
TLU_VECTORISED static TluSteps steps_of(TluFitter *self, int64_t gap) {
    for (size_t k = 0, steps = self->count - 1; k < steps; k++)
        self->thresholds[k] = self->ends[k] + gap;
    return (TluSteps){(uint32_t)self->count - 1, self->ends, self->thresholds, self->values};
}

static TluUnary thresholds_of(TluSteps steps) {
    return tlu_unary_of_thresholds((TluThresholds){steps.count, steps.after, steps.values});
}

// Appends the value at x, unless it is undefined.
static bool sample(TluFitter *self, int64_t x) {
    size_t before = self->count;
    enumerate(self, (TluLine){0, x, 1, 1});
    return self->count > before;
}

// Returns the inputs from the end of the first run to the start of the last, if f is monotone.
static TluRange find_active(TluFitter *self, TluRange window) {
    TluRange active = {self->ends[0], window.hi};
    restart(self, false);
    if (!sample(self, window.hi))
        return active;
    for (int64_t before = active.lo; active.hi - before > 1; self->count = 1) {
        int64_t middle = before + (active.hi - before) / 2;
        *(sample(self, middle) && self->values[1] == self->values[0] ? &active.hi : &before) =
            middle;
    }
    return active;
}

// Returns the stride. It is odd, so that the samples meet every remainder of a power of two.
static int64_t sample_evenly(TluFitter *self, TluRange inputs, int64_t samples) {
    int64_t stride = (inputs.hi - inputs.lo) / samples | 1;
    if (inputs.lo <= inputs.hi)
        enumerate(self, (TluLine){0, inputs.lo, stride,
                                  (uint64_t)((inputs.hi - inputs.lo) / stride) + 1});
    return stride;
}

// A line errs most at its ends, so those are sampled densely.
static TluSteps sample_for_line(TluFitter *self, TluRange active) {
    int64_t edge = MIN(LINE_SAMPLES, (active.hi - active.lo + 1) / 2);
    restart(self, false);
    sample_evenly(self, (TluRange){active.lo, active.lo + edge - 1}, edge);
    sample_evenly(self, (TluRange){active.lo + edge, active.hi - edge}, LINE_SAMPLES);
    sample_evenly(self, (TluRange){active.hi - edge + 1, active.hi}, edge);
    ensure_a_run(self);
    return (TluSteps){(uint32_t)self->count - 1, self->ends, self->ends + 1, self->values};
}

static uint64_t error_at_samples(const TluFitter *self, const TluAffine *affine) {
    uint64_t error = 0;
    for (size_t k = 0; k < self->count; k++)
        error = MAX(error, tlu_distance(tlu_affine_apply(affine, self->ends[k]), self->values[k]));
    return error;
}

// Returns the error that thresholds placed between the samples would have.
static uint64_t half_largest_step(const TluFitter *self) {
    uint64_t step = 0;
    for (size_t k = 1; k < self->count; k++)
        step = MAX(step, tlu_distance(self->values[k], self->values[k - 1]));
    return (step + 1) / 2;
}

static TluUnary approximate(TluFitter *self, TluFitRequest request) {
    TluRange active = find_active(self, request.window);
    TluSteps samples = sample_for_line(self, active);
    TluAffine line;
    if (!request.needs_thresholds && tlu_line_fit(&samples, &line))
        return tlu_unary_of_affine(line);
    line = tlu_line_approximate(&samples);
    uint64_t line_error = request.needs_thresholds ? UINT64_MAX : error_at_samples(self, &line);
    if (line_error <= half_largest_step(self) / (GRID_SAMPLES / LINE_SAMPLES))
        return tlu_unary_of_affine(line);
    restart(self, true);
    int64_t stride = sample_evenly(self, (TluRange){active.lo, active.hi - 1}, GRID_SAMPLES);
    sample(self, active.hi);
    ensure_a_run(self);
    return line_error <= half_largest_step(self) ? tlu_unary_of_affine(line)
                                                 : thresholds_of(steps_of(self, (stride + 1) / 2));
}

bool tlu_fit_unary(TluFitter *fitter, const double *params, TluFitRequest request,
                   TluUnary *unary) {
    tlu_scanner_bind(fitter->scanner, params);
    if (!find_runs(fitter, request)) {
        *unary = approximate(fitter, request);
        return false;
    }
    TluSteps steps = steps_of(fitter, 1);
    TluAffine line;
    *unary = !request.needs_thresholds && tlu_line_fit(&steps, &line) ? tlu_unary_of_affine(line)
                                                                      : thresholds_of(steps);
    return true;
}
