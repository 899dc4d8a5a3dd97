// The model's own value lies within the slack of the site's input x. So the model's result and the
// site's both lie in the site's function of [x - slack, x] or of [x, x + slack], and interval
// arithmetic bounds the widths of those. The domain is halved until each part is settled.
#include "src/lower/subnet/drift.h"

#include <math.h>

#include "src/program/interval.h"
#include "src/tables/digest.h"

enum { MAX_DEPTH = 64, MAX_SPLITS = 1 << 24 };

typedef struct {
    const TluSite *site;
    TluInterval *scratch;
    double widest;  // no part that is narrower than this is split
    int64_t splits; // that may still be made
} Search;

static double width_on(const Search *self, const double *params, double lo, double hi) {
    TluInterval x = tlu_interval(lo, hi);
    TluInterval y = tlu_interval_run(&self->site->program, &x, params, self->scratch);
    return y.maybe_nan || isnan(y.hi - y.lo) ? INFINITY : y.hi - y.lo;
}

static void search_cell(Search *self, const double *params) {
    const TluSite *site = self->site;
    TluRange stack[MAX_DEPTH] = {site->inputs->domain};
    for (int depth = 1; depth > 0 && isfinite(self->widest);) {
        TluRange part = stack[--depth];
        double lo = (double)part.lo, hi = (double)part.hi;
        double width = fmax(width_on(self, params, nextafter(lo - site->slack, -INFINITY), hi),
                            width_on(self, params, lo, nextafter(hi + site->slack, INFINITY)));
        if (width <= self->widest)
            continue;
        if ((double)(part.hi - part.lo) <= site->slack / 8 || self->splits-- <= 0) {
            self->widest = width;
            continue;
        }
        int64_t middle = part.lo + (part.hi - part.lo) / 2;
        stack[depth++] = (TluRange){middle + 1, part.hi};
        stack[depth++] = (TluRange){part.lo, middle};
    }
}

static double least_magnitude(double a, double b) {
    return fmin(fabs(a), fabs(b));
}

bool tlu_site_find_drift(TluSite *site, const TluBranch *branches, GError **error) {
    for (uint32_t k = 0; site->program.inputs > 1 && k < site->program.inputs; k++)
        if (branches[k].source->slack > 0)
            return tlu_unsupported(
                error,
                "'%s' is a float that integers can only come near to, so it can be added or multiplied, but joined in no other way; quantize it first",
                site->inputs[k].tensor);
    const TluSource *source = branches->source;
    if (source->slack == 0)
        return true;
    site->slack = source->slack / fabs(tlu_field_fold(least_magnitude, source->scale));
    g_autofree TluInterval *scratch = g_new(TluInterval, site->program.length);
    g_auto(TluRecipes) recipes = tlu_recipes_of(site, 1);
    // An inner site has very many steps, and it matters little whether it is off by one or two.
    Search search = {site, scratch, site->is_inner ? 2 : 1, MAX_SPLITS};
    for (guint i = 0; i < recipes.firsts->len; i++)
        search_cell(&search,
                    tlu_site_params(site, g_array_index(recipes.firsts, TluPlace, i).cell));
    if (!(search.widest < TLU_MAX_INTEGER))
        return tlu_unsupported(
            error,
            "its function has no bound near some values of '%s', which is a float that integers can only come near to; quantize that first",
            site->inputs->tensor);
    site->drift = (uint64_t)search.widest;
    return true;
}
