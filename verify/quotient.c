// The domain is bisected until, on each part, both sides are single ramps (see ramp.h) and the
// floor k of their unrounded difference is constant. The rounded difference is then k or k + 1 at
// each point, and the sums of the two ramps tell how often it is each.
#include "verify/quotient.h"

#include "verify/prove.h"
#include "verify/ramp.h"

enum {
    SHORT_PART = 256,    // this many points can be scanned in the time of a few closed forms
    LONG_WALK = 1 << 20, // at a time, so that the allowance is soon checked again
    PART_EFFORT = 4096,
};

typedef struct {
    TluScanner *scanner;
    const TluQuotient *function;
    const TluSubject *subject;
    const TluSlice *slice;
    TluTally *tally;
    TluRamp expected, got; // the ramps at the input that was looked at last
} Counter;

// One end of a part.
typedef struct {
    int64_t expected, got, gap;
    bool overflows, escapes;
    unsigned regime; // packed monotone tests; if both ends agree, so do all points between
} End;

static unsigned side_of(int64_t value, int64_t lo, int64_t hi) {
    return (value < lo) | (value > hi) << 1;
}

static End look_at(Counter *self, int64_t x) {
    const TluRebase *function = &self->function->rebase, *rebase = self->subject->rebase;
    TluRange limit = self->subject->info->limit, declared = self->slice->output;
    End end = {.expected = tlu_ramp_at(&self->expected, function, self->function->divisor, x),
               .got = tlu_ramp_at(&self->got, rebase, 1, x)};
    unsigned sides[] = {side_of(x, limit.lo, limit.hi),
                        side_of(end.expected, declared.lo, declared.hi),
                        side_of(end.got, declared.lo, declared.hi),
                        side_of(end.expected, function->lo + 1, function->hi - 1),
                        side_of(end.got, rebase->lo + 1, rebase->hi - 1),
                        x < 0};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++)
        end.regime = end.regime << 2 | sides[i];
    end.gap = tlu_ramp_gap(&self->expected, &self->got, x);
    end.overflows = sides[0];
    end.escapes = sides[1] || (sides[2] && !end.overflows);
    return end;
}

static bool walk(Counter *self, TluRange part) {
    TluSlice piece = *self->slice;
    uint64_t allowance = self->scanner->allowance;
    piece.lo[0] = part.lo;
    piece.hi[0] = part.hi;
    self->scanner->allowance = UINT64_MAX;
    tlu_compare_slice(self->scanner, self->subject, &piece, self->tally);
    self->scanner->allowance = allowance;
    self->scanner->effort += tlu_range_size(part);
    return true;
}

// Counts the points at which the difference is gap + 1.
static uint64_t count_above(const Counter *self, TluRange part, int64_t gap) {
    mpz_t count, term;
    mpz_inits(count, term, NULL);
    tlu_ramp_sum(count, &self->expected, part);
    tlu_ramp_sum(term, &self->got, part);
    mpz_sub(count, count, term);
    mpz_set_si(term, gap);
    mpz_submul_ui(count, term, tlu_range_size(part));
    uint64_t result = mpz_get_ui(count);
    mpz_clears(count, term, NULL);
    return result;
}

// Counts the part, or returns false if it holds a new worst point, which only halving can locate.
static bool count(Counter *self, TluRange part, End first) {
    uint64_t histogram[TLU_BINS] = {0}, weight = self->slice->weight;
    TluPoint start = {
        self->slice->cell, {part.lo}, first.expected, first.overflows ? 0 : first.got};
    TluTally found = {tlu_range_size(part) * weight, .worst = start, .histogram = histogram};
    uint64_t above = first.overflows ? 0 : count_above(self, part, first.gap);
    for (int k = 0; k < 2 && !first.overflows; k++) {
        uint64_t points = k ? above : tlu_range_size(part) - above,
                 error = (uint64_t)llabs(first.gap + k);
        histogram[tlu_bin_of(error)] += points * weight;
        found.max_error = MAX(found.max_error, points ? error : 0);
    }
    if (tlu_tally_is_worse(&found, self->tally))
        return false;
    found.bins = tlu_bin_of(found.max_error) + 1;
    found.faults[TLU_OVERFLOW] = first.overflows ? found.points : 0;
    found.faults[TLU_ESCAPE] = first.escapes ? found.points : 0;
    found.first[TLU_OVERFLOW] = found.first[TLU_ESCAPE] = start;
    tlu_tally_merge(self->tally, &found);
    return true;
}

// Returns false if the part is to be halved.
static bool settle(void *data, TluRange part) {
    Counter *self = data;
    End last = look_at(self, part.hi), first = look_at(self, part.lo);
    uint64_t gaps = first.overflows ? 0 : (uint64_t)llabs(last.gap - first.gap);
    self->scanner->effort += PART_EFFORT;
    if (first.regime == last.regime && !gaps && count(self, part, first))
        return true;
    bool is_dense = gaps >= tlu_range_size(part) / SHORT_PART && tlu_range_size(part) <= LONG_WALK;
    return (is_dense || tlu_range_size(part) <= SHORT_PART) && walk(self, part);
}

bool tlu_compare_quotient(TluScanner *scanner, const TluQuotient *function,
                          const TluSubject *subject, TluSlice *slice, TluTally *tally) {
    Counter self = {scanner, function, subject, slice, .tally = tally};
    tlu_ramp_init(&self.expected);
    tlu_ramp_init(&self.got);
    slice->lo[0] = tlu_bisect(scanner, (TluRange){slice->lo[0], slice->hi[0]}, settle, &self);
    tlu_ramp_clear(&self.expected);
    tlu_ramp_clear(&self.got);
    return slice->lo[0] > slice->hi[0];
}
