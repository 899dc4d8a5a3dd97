#include "src/lower/subnet/inverse.h"

#include <math.h>

#include "src/ops/stage.h"

#define MAX_PRODUCT 0x1p50 // of v and a power of r, as below
#define MAX_LEVELS 0x1p19  // of the site, which must have an exact form

// From v, the site gives r, an integer near p = (k / v)^(1 / root).
typedef struct {
    double levels;  // p is at most this
    double coarser; // v is x in whole multiples of this
    double least;   // of v
    double k;
} Estimate;

// A reciprocal's estimate has just enough levels for the result's. Those of a root are paid for
// twice in the product v r^2, and so leave v fewer bits.
static Estimate plan_estimate(const TluInverse *inverse) {
    double spread = inverse->most / inverse->least;
    double levels =
        inverse->root == 1 ? sqrt(inverse->levels * spread / 2) : fmax(0x1p14, 8 * sqrt(spread));
    Estimate it = {.levels = fmin(tlu_power_above(levels), fmin(MAX_LEVELS, inverse->levels))};
    double power = inverse->root == 1 ? it.levels : it.levels * it.levels;
    it.coarser = tlu_power_above(fmax(inverse->least * power / MAX_PRODUCT, 1));
    it.least = floor(inverse->least / it.coarser);
    it.k = tlu_power_below(it.least * power);
    return it;
}

// r + r (k - v r^root) / (root k), in finer steps. It is never above p but for its own rounding.
static TluNetNode *refine(const TluRowNet *rows, const TluInverse *inverse, Estimate estimate,
                          TluNetNode *v, TluNetNode *r) {
    double finer = inverse->levels / estimate.levels;
    TluComputation it = tlu_compute_start(rows->emitter);
    TluRef first = tlu_compute_take(&it, r);
    TluRef power = inverse->root == 1 ? first : tlu_emit2(it.builder, TLU_MUL, first, first);
    TluRef product = tlu_emit2(it.builder, TLU_MUL, power, tlu_compute_take(&it, v));
    TluRef residual =
        tlu_emit2(it.builder, TLU_SUB, tlu_emit_literal(it.builder, estimate.k), product);
    TluRef change = tlu_emit_nearest(it.builder, tlu_emit2(it.builder, TLU_MUL, first, residual),
                                     finer / (inverse->root * estimate.k));
    TluRef y =
        tlu_emit2(it.builder, TLU_ADD, tlu_emit_with(it.builder, TLU_MUL, first, finer), change);
    return tlu_compute_finish(&it, &rows->row, tlu_emit_clamp(it.builder, y, 0, inverse->levels));
}

// The site reads only the high bits of v, which moves p by at most an eighth.
static TluNetNode *find_estimate(const TluRowNet *rows, int root, Estimate estimate, TluNetNode *v,
                                 GError **error) {
    double factor = tlu_power_below(fmax(estimate.least * root / (4 * estimate.levels), 1));
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef total = tlu_emit_input(builder, 0);
    TluRef p = tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, estimate.k / factor), total);
    TluRowSite site = {
        root == 1 ? "reciprocal" : "rsqrt", "total",
        root == 1 ? "about 1 / total" : "about 1 / sqrt(total)", builder,
        .result = tlu_emit_nearest(builder, root == 1 ? p : tlu_emit1(builder, TLU_SQRT, p), 1)};
    return tlu_rows_site(rows, &site, tlu_rows_coarsen(rows, v, factor), error);
}

// If r = p (1 + d), the step leaves an error of p d^2 in a reciprocal, and of p d^2 (3 + d) / 2 in
// a root. Here |p d| is below 0.63, and for a root p is at least 4.
bool tlu_rows_invert(const TluRowNet *rows, TluNetNode *x, TluInverse *inverse, GError **error) {
    Estimate estimate = plan_estimate(inverse);
    bool is_root = inverse->root == 2;
    double lowest = estimate.k / ceil(inverse->most / estimate.coarser),
           top = estimate.k * estimate.coarser;
    lowest = is_root ? sqrt(lowest) : lowest;
    if (is_root && !(lowest >= 4))
        return tlu_unsupported(error, "its rows are too long for integers of 53 bits");
    TluNetNode *v = tlu_rows_coarsen(rows, tlu_rows_clamp(rows, x, inverse->least, inverse->most),
                                     estimate.coarser);
    TluNetNode *r = find_estimate(rows, inverse->root, estimate, v, error);
    inverse->y = r ? refine(rows, inverse, estimate, v, r) : NULL;
    inverse->step = estimate.levels / inverse->levels / (is_root ? sqrt(top) : top);
    inverse->absolute =
        inverse->levels / estimate.levels * (is_root ? 0.63 : 0.4) / lowest + TLU_HALF_STEP;
    inverse->relative = estimate.coarser > 1 ? TLU_HALF_STEP / estimate.least : 0;
    return r != NULL;
}
