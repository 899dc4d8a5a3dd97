// floor(m * x + b) has the right values if the line passes on or above one corner of each step, and
// below another. That is a linear program in two unknowns, solved here by cutting planes: try the
// simplest slope still possible, and if it fails, rule out every slope that the worst pair of
// corners forbids. Each trial is exact, so float64 only chooses what to try next.
#include "src/forms/line.h"

#include "src/base/clones.h"

enum { MAX_TRIALS = 128 };

// At x[k], the line must reach values[k] for a floor, or stay below values[k] + 1 for a ceiling.
typedef struct {
    const int64_t *x, *values;
} Corners;

typedef struct {
    uint32_t count;
    Corners floors, ceilings;
    double least, most; // the slope lies strictly between them
} Problem;

static void cut(Problem *problem, uint32_t at_floor, uint32_t at_ceiling) {
    double run = (double)(problem->floors.x[at_floor] - problem->ceilings.x[at_ceiling]);
    double rise =
        (double)(problem->floors.values[at_floor] - problem->ceilings.values[at_ceiling] - 1);
    if (run > 0)
        problem->least = fmax(problem->least, rise / run);
    else if (run < 0)
        problem->most = fmin(problem->most, rise / run);
}

static Problem pose(const TluSteps *steps) {
    Corners starts = {steps->before, steps->values}, ends = {steps->after, steps->values + 1};
    double rise = (double)(steps->values[steps->count] - steps->values[0]);
    Problem problem = rise > 0 ? (Problem){steps->count, ends, starts, 0, rise + 1}
                               : (Problem){steps->count, starts, ends, rise - 1, 0};
    cut(&problem, 0, steps->count - 1);
    cut(&problem, steps->count - 1, 0);
    return problem;
}

// Raises the shift until some multipliers give a possible slope, and takes the middle one.
TLU_VECTORISED static bool choose_slope(const Problem *problem, TluAffine *affine) {
    for (; affine->shift < TLU_AFFINE_BITS; affine->shift++) {
        double unit = (double)(INT64_C(1) << affine->shift);
        double first = floor(problem->least * unit) + 1, last = ceil(problem->most * unit) - 1;
        if (!tlu_is_defined(first) || !tlu_is_defined(last))
            return false;
        if (first <= last) {
            affine->multiplier = (int64_t)floor((first + last) / 2);
            return true;
        }
    }
    return false;
}

// Whether int64 holds each offset that a corner can ask for.
static bool is_computable(const TluAffine *affine) {
    return fabs((double)affine->multiplier) * tlu_range_reach(affine->inputs) +
               (tlu_range_reach(affine->outputs) + 1) * (double)(INT64_C(1) << affine->shift) <
           ldexp(1.5, TLU_AFFINE_BITS);
}

// Returns the offset at which the line passes through the corner's value.
TLU_INLINE int64_t offset_at(Corners corners, size_t k, int64_t multiplier, int64_t shift) {
    return (int64_t)((uint64_t)corners.values[k] << shift) - multiplier * corners.x[k];
}

// Returns the greatest such offset if `sign` is 1, or the least if -1, and sets `at` to the first
// corner that has it. Flipping the bits of the offsets reverses their order.
TLU_VECTORISED static int64_t tightest(Corners corners, uint32_t count, const TluAffine *affine,
                                       int64_t sign, uint32_t *at) {
    _Alignas(64) int64_t offsets[TLU_BLOCK];
    int64_t multiplier = affine->multiplier, shift = affine->shift, flip = -(sign < 0),
            best = INT64_MIN;
    for (size_t start = 0; start < count; start += TLU_BLOCK) {
        int64_t size = MIN(TLU_BLOCK, count - start), most = INT64_MIN, first = size;
        for (int64_t k = 0; k < size; k++) {
            offsets[k] = offset_at(corners, start + (size_t)k, multiplier, shift) ^ flip;
            most = MAX(most, offsets[k]);
        }
        if (most <= best)
            continue;
        for (int64_t k = 0; k < size; k++) {
            int64_t place = offsets[k] == most ? k : size;
            first = MIN(first, place);
        }
        best = most;
        *at = (uint32_t)(start + (size_t)first);
    }
    return best ^ flip;
}

// Returns a flat affine form that already has the right clamps.
static TluAffine frame_of(const TluSteps *steps) {
    int64_t first = steps->values[0], last = steps->values[steps->count];
    TluRange inputs = {0, 0};
    if (steps->count)
        inputs = (TluRange){steps->before[0], steps->after[steps->count - 1]};
    return (TluAffine){inputs, {MIN(first, last), MAX(first, last)}, .offset = first};
}

bool tlu_line_fit(const TluSteps *steps, TluAffine *affine) {
    *affine = frame_of(steps);
    bool is_monotone = tlu_is_monotone(steps->values, steps->count + 1);
    if (!is_monotone || affine->outputs.lo == affine->outputs.hi)
        return is_monotone;
    Problem problem = pose(steps);
    for (int trial = 0; trial < MAX_TRIALS && problem.least < problem.most; trial++) {
        if (!choose_slope(&problem, affine) || !is_computable(affine))
            return false;
        uint32_t at_floor = 0, at_ceiling = 0;
        int64_t least = tightest(problem.floors, problem.count, affine, 1, &at_floor);
        int64_t most = tightest(problem.ceilings, problem.count, affine, -1, &at_ceiling) +
                       (INT64_C(1) << affine->shift) - 1;
        affine->offset = least;
        if (least <= most)
            return tlu_affine_is_sound(affine);
        cut(&problem, at_floor, at_ceiling);
    }
    return false;
}

// The slope ignores the first and last steps, which a clamp may have cut short. The offset is
// midway between the tightest floor and the tightest ceiling.
TluAffine tlu_line_approximate(const TluSteps *steps) {
    TluAffine affine = frame_of(steps), flat = affine;
    if (steps->count < 3)
        return flat;
    uint32_t last = steps->count - 1;
    double slope = (double)(steps->values[last] - steps->values[1]) /
                   (double)(steps->before[last] - steps->after[0]);
    double largest =
        fabs(slope) * tlu_range_reach(affine.inputs) + tlu_range_reach(affine.outputs) + 1;
    int shift = TLU_AFFINE_BITS - 3 - ilogb(largest);
    if (shift < 0)
        return flat;
    affine.shift = shift;
    affine.multiplier = llround(ldexp(slope, shift));
    Problem problem = pose(steps);
    uint32_t at;
    affine.offset = tightest(problem.floors, problem.count, &affine, 1, &at) / 2 +
                    tightest(problem.ceilings, problem.count, &affine, -1, &at) / 2 +
                    (INT64_C(1) << shift) / 2;
    return tlu_affine_is_sound(&affine) ? affine : flat;
}
