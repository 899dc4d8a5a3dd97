#include "src/lower/ties.h"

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

static bool is_tie(const TluSite *site, const double *nudges, uint32_t cell, uint64_t point,
                   double *values) {
    double less[TLU_MAX_INPUTS], more[TLU_MAX_INPUTS];
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        TluRange domain = tlu_cell_domain(&site->cells[cell], k);
        uint64_t span = (uint64_t)(domain.hi - domain.lo) + 1;
        double x = (double)(domain.lo + (int64_t)(point % span));
        point /= span;
        less[k] = x * (1 - nudges[k]);
        more[k] = x * (1 + nudges[k]);
    }
    const double *params = tlu_site_params(site, cell);
    double one = tlu_program_run(&site->program, less, params, values);
    return islessgreater(one, tlu_program_run(&site->program, more, params, values));
}

// Takes one point from each of some equal parts. The golden ratio places it in its part, so that
// the points keep in step with no period of the ties.
static double sampled_share(const TluSite *site, const double *nudges, uint64_t most) {
    g_autofree double *values = g_new0(double, site->program.length);
    uint64_t points = tlu_site_points(site), before = 0, ties = 0;
    uint64_t parts =
        CLAMP(most * USUAL_LENGTH / MAX(site->program.length, USUAL_LENGTH), 1, points);
    uint32_t cell = 0;
    for (uint64_t part = 0; part < parts; part++) {
        uint64_t first = (uint64_t)((unsigned __int128)part * points / parts);
        uint64_t end = (uint64_t)((unsigned __int128)(part + 1) * points / parts);
        uint64_t fraction = (part + 1) * UINT64_C(0x9e3779b97f4a7c15);
        uint64_t point = first + (uint64_t)((unsigned __int128)fraction * (end - first) >> 64);
        while (point - before >= tlu_cell_points(&site->cells[cell], site->program.inputs))
            before += tlu_cell_points(&site->cells[cell++], site->program.inputs);
        ties += is_tie(site, nudges, cell, point - before, values);
    }
    return (double)ties / (double)parts;
}

double tlu_site_ties(const TluSite *site, const TluBranch *branches) {
    double nudges[TLU_MAX_INPUTS] = {0};
    for (uint32_t k = 0; k < site->program.inputs; k++)
        nudges[k] = is_inexact_sum(branches[k].source) ? NUDGE : 0;
    if ((nudges[0] == 0 && nudges[1] == 0) || sampled_share(site, nudges, GLANCE) == 0)
        return 0;
    return sampled_share(site, nudges, SURVEY);
}
