#include "verify/plot.h"

#include "verify/rescale.h"
#include "verify/subject.h"

enum { NEAR_STEPS = 2, NEAR_INPUTS = 16, NARROWINGS = 4 };

typedef struct {
    const TluSite *site;
    TluSubject subject;
    TluScanner *scanner;
    uint32_t cell, moving;
    int64_t fixed;
} Plotter;

static double got_at(const Plotter *self, int64_t x) {
    const TluSiteInfo *info = self->subject.info;
    int64_t inputs[] = {self->moving ? self->fixed : x, x};
    if (!tlu_range_has(info->limit, x))
        return NAN;
    if (info->kind != TLU_LOOKUP_SITE) {
        TluStretch stretch =
            tlu_subject_stretch(&self->subject, inputs, self->moving, x, &(TluCursor){0});
        return stretch.overflows ? NAN : (double)stretch.value;
    }
    for (uint32_t k = 0; k < MIN(info->indexing.count, TLU_MAX_INPUTS); k++) {
        TluIndexRule rule = info->indexing.rules[k];
        if (!tlu_range_has(tlu_index_range(rule), tlu_index_of(rule, inputs[k])))
            return NAN;
    }
    return (double)tlu_table_at(self->subject.table,
                                tlu_site_entry(self->site, self->cell, inputs));
}

// Samples the range evenly, so that one sample falls on `anchor`.
static void sample(Plotter *self, TluView *view, TluRange range, int64_t anchor, uint32_t samples) {
    int64_t stride = (range.hi - range.lo) / samples + 1,
            start = anchor - (anchor - range.lo) / stride * stride;
    view->line = (TluLine){self->fixed, start, stride, (uint64_t)((range.hi - start) / stride) + 1};
    tlu_scan_values(self->scanner, &view->line, view->expected);
    for (uint64_t i = 0; i < view->line.count; i++) {
        view->expected[i] = tlu_is_defined(view->expected[i]) ? view->expected[i] : NAN;
        view->got[i] = got_at(self, start + (int64_t)i * stride);
    }
}

static bool is_alike(const TluView *view, uint64_t a, uint64_t b) {
    return view->expected[a] == view->expected[b] ||
           (isnan(view->expected[a]) && isnan(view->expected[b]));
}

// Narrows the range to where the function changes. A proved domain is mostly saturated, so that
// part can lie between two samples.
static TluRange find_changes(Plotter *self, TluView *scratch, TluRange range) {
    for (int round = 0; round < NARROWINGS; round++) {
        sample(self, scratch, range, range.lo, TLU_MAX_SAMPLES / 4);
        uint64_t end = scratch->line.count - 1, first = 0, last = end;
        while (first < end && is_alike(scratch, first + 1, 0))
            first++;
        while (last > first && is_alike(scratch, last - 1, end))
            last--;
        if (first == end)
            break;
        int64_t stride = scratch->line.stride, margin = (int64_t)(last - first) * stride / 16;
        range = (TluRange){MAX(range.lo + (int64_t)first * stride - margin, range.lo),
                           MIN(range.lo + (int64_t)(last + 1) * stride + margin, range.hi)};
    }
    return range;
}

static const TluPoint *point_of(const TluTally *tally) {
    for (int fault = 0; fault < TLU_FAULTS && !tally->max_error; fault++)
        if (tally->faults[fault])
            return &tally->first[fault];
    return tally->max_error ? &tally->worst : NULL;
}

uint32_t tlu_plot_cell(const TluTally *tally) {
    const TluPoint *point = point_of(tally);
    return point ? point->cell : 0;
}

void tlu_plot(TluPlot *plot, const TluSite *site, const TluTally *tally, const TluTable *table,
              const TluForm *form, uint32_t samples) {
    const TluPoint *point = point_of(tally);
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluSiteInfo info = tlu_site_info(site);
    Plotter self = {site, .cell = tlu_plot_cell(tally), site->program.inputs - 1};
    const TluCell *cell = &site->cells[self.cell];
    info.indexing = tlu_cell_indexing(cell, info.indexing);
    self.subject = (TluSubject){&info, table, tlu_site_rebase(site, self.cell), .form = form};
    self.scanner = site->reference.scheme
                       ? tlu_rescale_scanner_new(arena, &site->reference, tlu_rebase_apply)
                       : tlu_enumerator_new(arena, tlu_kernel_at(0), &site->program, info.reach);
    tlu_scanner_bind(self.scanner, tlu_site_params(site, self.cell));
    self.fixed = point ? CLAMP(point->input[0], cell->lo[0], cell->hi[0])
                       : cell->lo[0] + (cell->hi[0] - cell->lo[0]) / 2;
    TluRange domain = {cell->lo[self.moving], cell->hi[self.moving]};
    TluRange changes = find_changes(&self, plot->views, domain);
    *plot = (TluPlot){.cell = self.cell};
    sample(&self, &plot->views[TLU_WHOLE_DOMAIN], domain, domain.lo, samples);
    if (changes.hi - changes.lo < (domain.hi - domain.lo) / 2)
        sample(&self, &plot->views[TLU_WHERE_IT_CHANGES], changes, changes.lo, samples);
    if (!tally->max_error)
        return;
    int64_t x = CLAMP(tally->worst.input[self.moving], domain.lo, domain.hi);
    int64_t reach =
        MAX(NEAR_STEPS * tlu_index_stride(info.indexing.rules[self.moving]), NEAR_INPUTS);
    TluRange near = {MAX(x - reach, domain.lo), MIN(x + reach, domain.hi)};
    if (near.hi - near.lo < (domain.hi - domain.lo) / 2)
        sample(&self, &plot->views[TLU_NEAR_THE_WORST], near, x, samples);
}
