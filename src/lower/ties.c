#include "src/lower/ties.h"

#include "src/kernel/evaluator.h"

#define NUDGE 0x1p-22

// Most sites have hardly any ties, and a few points show that. A long program gets fewer points.
enum { GLANCE = 1 << 9, SURVEY = 1 << 15, USUAL_LENGTH = 64 };

// At scales that are powers of two, float32 adds up to 24 bits exactly.
static bool is_inexact_sum(const TluSource *source) {
    bool is_exact = tlu_source_reach(source) <= 0x1p24;
    int exponent;
    for (int64_t i = 0; is_exact && i < source->scale->count; i++)
        is_exact = fabs(frexp(tlu_field_values(source->scale)[i], &exponent)) == 0.5;
    return source->is_accumulator && source->precision != TLU_F64 && !is_exact;
}

// Points of one cell that wait to be evaluated, each nudged down and nudged up.
typedef struct {
    const TluSite *site;
    double nudges[TLU_MAX_INPUTS];
    TluEvaluator *evaluator;
    size_t count;
    _Alignas(64) double inputs[TLU_MAX_INPUTS][TLU_BLOCK];
} Batch;

static void add_point(Batch *batch, uint32_t cell, uint64_t point) {
    for (uint32_t k = 0; k < batch->site->program.inputs; k++) {
        TluRange domain = tlu_cell_domain(&batch->site->cells[cell], k);
        double x = (double)(domain.lo + (int64_t)(point % tlu_range_size(domain)));
        point /= tlu_range_size(domain);
        batch->inputs[k][batch->count] = x * (1 - batch->nudges[k]);
        batch->inputs[k][batch->count + 1] = x * (1 + batch->nudges[k]);
    }
    batch->count += 2;
}

// Empties the batch.
static uint64_t count_ties(Batch *batch, uint32_t cell) {
    _Alignas(64) double values[TLU_BLOCK];
    TluFeed feeds[] = {{.values = batch->inputs[0]}, {.values = batch->inputs[1]}};
    uint64_t ties = 0;
    if (!batch->count)
        return 0;
    tlu_evaluator_bind(batch->evaluator, tlu_site_params(batch->site, cell));
    tlu_evaluate(batch->evaluator, feeds, batch->count, values);
    for (; batch->count; batch->count -= 2)
        ties += islessgreater(values[batch->count - 2], values[batch->count - 1]);
    return ties;
}

// Takes one point from each of some equal parts. The golden ratio places it in its part, so that
// the points keep in step with no period of the ties.
static double sampled_share(Batch *batch, uint64_t most) {
    const TluSite *site = batch->site;
    uint64_t points = tlu_site_points(site), before = 0, ties = 0;
    uint64_t parts =
        CLAMP(most * USUAL_LENGTH / MAX(site->program.length, USUAL_LENGTH), 1, points);
    uint64_t quotient = points / parts, remainder = points % parts;
    uint32_t cell = 0;
    for (uint64_t part = 1, first = 0, end; part <= parts; part++, first = end) {
        end = part * quotient + part * remainder / parts;
        uint64_t fraction = part * UINT64_C(0x9e3779b97f4a7c15);
        uint64_t point = first + (uint64_t)((unsigned __int128)fraction * (end - first) >> 64);
        while (point - before >= tlu_cell_points(&site->cells[cell], site->program.inputs)) {
            ties += count_ties(batch, cell);
            before += tlu_cell_points(&site->cells[cell++], site->program.inputs);
        }
        add_point(batch, cell, point - before);
        ties += batch->count == TLU_BLOCK || part == parts ? count_ties(batch, cell) : 0;
    }
    return (double)ties / (double)parts;
}

double tlu_site_ties(const TluSite *site, const TluBranch *branches) {
    Batch batch = {.site = site};
    for (uint32_t k = 0; k < site->program.inputs; k++)
        batch.nudges[k] = is_inexact_sum(branches[k].source) ? NUDGE : 0;
    if (batch.nudges[0] == 0 && batch.nudges[1] == 0)
        return 0;
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(tlu_kernel_at(0), &site->program, false);
    batch.evaluator = evaluator;
    return sampled_share(&batch, GLANCE) == 0 ? 0 : sampled_share(&batch, SURVEY);
}
