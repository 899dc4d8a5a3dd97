#include "verify/forms/sieve.h"

enum {
    SIEVED_A_POINT = 32, // so many pairs are sieved for the effort of evaluating one
    STRIP = 1 << 11,
};
#define WIDEST 0.125  // of a step, on either side of a threshold
#define SLACK 0x1p-20 // of a step: far more than the roundings of a place, which is below 2^28
#define MAX_PLACE 0x1p28

// A combined value has a place on the line through the thresholds. Threshold k is near the place k.
struct TluSieve {
    const TluForm *form;
    int64_t doubt, first;  // `first` is the input of the first term below
    double spacing, width; // a place that is farther than `width` from every k is in no doubt
    GArray *terms;         // the second term at each input, as a double
};

TluSieve *tlu_sieve_new(TluArena *arena) {
    TluSieve *self = tlu_new(arena, TluSieve, 1);
    self->terms = tlu_arena_array(arena, sizeof(double));
    return self;
}

bool tlu_sieve_start(TluSieve *sieve, const TluForm *form, TluRange window, int64_t doubt) {
    const TluThresholds *steps = &form->outer.steps;
    if (form->outer.kind != TLU_THRESHOLDS || steps->count < 2)
        return false;
    const int64_t *at = steps->thresholds;
    double spacing = (double)(at[steps->count - 1] - at[0]) / (steps->count - 1), stray = 0;
    for (uint32_t k = 0; k < steps->count; k++) {
        double off = fabs((double)(at[k] - at[0]) / spacing - k);
        stray = MAX(stray, off); // GCC 12 for Arm crashes on fmax here
    }
    TluRange all = tlu_form_combine_ranges(form->kind, form->terms[0].range, form->terms[1].range);
    double reach = tlu_range_reach(all) + fabs((double)at[0]);
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        reach += tlu_range_reach(form->terms[k].range);
    *sieve = (TluSieve){
        form, doubt, window.lo, spacing, stray + (double)doubt / spacing + SLACK, sieve->terms};
    if (!(sieve->width < WIDEST && reach / spacing < MAX_PLACE))
        return false;
    g_array_set_size(sieve->terms, (guint)tlu_range_size(window));
    for (uint32_t i = 0, cursor = 0; i < sieve->terms->len; i++)
        g_array_index(sieve->terms, double, i) =
            (double)tlu_unary_apply(&form->terms[1], window.lo + i, &cursor);
    return true;
}

// One value of the first input, and its pairs that are in doubt.
typedef struct {
    const TluSieve *sieve;
    TluScanner *scanner;
    const TluSubject *subject;
    TluSlice slice;
    int64_t term;
    double slope, offset; // give the place from the second term
    size_t count;
    _Alignas(64) double inputs[TLU_BLOCK];
    int64_t got[TLU_BLOCK];
    TluTally tally;               // of the pairs that are a fault or a new worst error
    uint64_t histogram[TLU_BINS]; // of the other pairs in doubt
    uint64_t evaluated;
} Row;

static void count_doubtful(Row *row) {
    _Alignas(64) double values[TLU_BLOCK];
    if (row->count)
        tlu_evaluate_along(row->scanner->evaluator, row->slice.lo[0],
                           (TluFeed){.values = row->inputs}, row->count, values);
    for (size_t i = 0; i < row->count; i++) {
        bool is_sound =
            tlu_is_defined(values[i]) && tlu_range_has(row->slice.output, (int64_t)values[i]);
        uint64_t error = is_sound ? tlu_distance((int64_t)values[i], row->got[i]) : 0;
        if (is_sound && error <= row->tally.max_error) {
            row->histogram[tlu_bin_of(error)]++;
            row->evaluated++;
            continue;
        }
        TluSlice point = row->slice;
        point.hi[0] = point.lo[0];
        point.lo[1] = point.hi[1] = (int64_t)row->inputs[i];
        tlu_compare_slice(row->scanner, row->subject, &point, &row->tally);
    }
    row->scanner->effort += row->count;
    row->count = 0;
}

// The test in integers, for a pair that the sieve has left. Only the nearest threshold can be near.
static void consider(Row *row, int64_t input) {
    const TluSieve *sieve = row->sieve;
    const TluThresholds *steps = &sieve->form->outer.steps;
    double term = g_array_index(sieve->terms, double, input - sieve->first);
    uint32_t k = (uint32_t)CLAMP(term * row->slope + row->offset + 0.5, 0, steps->count - 1);
    int64_t combined = tlu_form_combine(sieve->form->kind, row->term, (int64_t)term);
    row->inputs[row->count] = (double)input;
    row->got[row->count] = steps->values[k + (combined >= steps->thresholds[k])];
    row->count += tlu_distance(combined, steps->thresholds[k]) <= (uint64_t)sieve->doubt;
    if (row->count == TLU_BLOCK)
        count_doubtful(row);
}

// Sets a flag of 1 for each term that may be in doubt, and 0 for the others.
TLU_VECTORISED static void flag(const Row *row, const double *terms, size_t count,
                                uint8_t *restrict flags) {
    double slope = row->slope, offset = row->offset, width = row->sieve->width;
    double last = row->sieve->form->outer.steps.count - 1;
    for (size_t i = 0; i < count; i++) {
        double place = terms[i] * slope + offset, nearest = rint(place);
        nearest = nearest < 0 ? 0 : nearest;
        nearest = nearest > last ? last : nearest;
        flags[i] = fabs(place - nearest) <= width;
    }
}

// Gathers 64 flags into the bits of a word, so that few branches depend on them.
static uint64_t bits_of(const uint8_t *flags) {
    uint64_t bits = 0, eight;
    for (int k = 0; k < 64; k += 8) {
        memcpy(&eight, flags + k, sizeof eight);
        bits |= eight * UINT64_C(0x0102040810204080) >> 56 << k;
    }
    return bits;
}

static void sieve_row(Row *row, uint32_t *cursor) {
    const TluSieve *sieve = row->sieve;
    const TluForm *form = sieve->form;
    int64_t origin = form->outer.steps.thresholds[0];
    row->term = tlu_unary_apply(&form->terms[0], row->slice.lo[0], cursor);
    row->slope = (form->kind == TLU_SUM ? 1 : (double)row->term) / sieve->spacing;
    row->offset = (double)((form->kind == TLU_SUM ? row->term : 0) - origin) / sieve->spacing;
    for (int64_t first = row->slice.lo[1]; first <= row->slice.hi[1]; first += STRIP) {
        _Alignas(64) uint8_t flags[STRIP + 64];
        int64_t count = MIN(STRIP, row->slice.hi[1] - first + 1);
        flag(row, &g_array_index(sieve->terms, double, first - sieve->first), (size_t)count, flags);
        memset(flags + count, 0, 64);
        for (int64_t at = 0; at < count; at += 64)
            for (uint64_t bits = bits_of(flags + at); bits; bits &= bits - 1)
                consider(row, first + at + __builtin_ctzll(bits));
    }
    count_doubtful(row);
}

bool tlu_sieve_compare(const TluSieve *sieve, TluScanner *scanner, const TluSubject *subject,
                       TluSlice *slice, TluTally *tally) {
    Row row = {sieve, scanner, subject, .slice = *slice};
    uint64_t width = (uint64_t)(slice->hi[1] - slice->lo[1]) + 1, points = 0;
    for (uint32_t cursor = 0;
         row.slice.lo[0] <= slice->hi[0] && (!points || scanner->effort <= scanner->allowance);
         row.slice.lo[0]++, points += width) {
        sieve_row(&row, &cursor);
        scanner->effort += width / SIEVED_A_POINT + 1;
    }
    TluTally routine = {points * slice->weight - row.tally.points,
                        .evaluated = row.evaluated * slice->weight,
                        .bins = tlu_bin_of(row.tally.max_error) + 1, row.histogram};
    for (uint32_t bin = 0; bin < routine.bins; bin++)
        row.histogram[bin] *= slice->weight;
    row.histogram[0] += routine.points - routine.evaluated;
    tlu_tally_merge(tally, &routine);
    tlu_tally_merge(tally, &row.tally);
    tlu_tally_clear(&row.tally);
    slice->lo[0] = row.slice.lo[0];
    return slice->lo[0] > slice->hi[0];
}
