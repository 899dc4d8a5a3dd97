// Along a line, the function and the table are both step functions. The judge walks the two
// together, and counts each stretch on which neither changes in one go.
#include "verify/judge.h"

#include "verify/fast_path.h"
#include "verify/forms/matches.h"
#include "verify/ramp.h"

// A stretch of inputs on which the table can return the same values. Approximate rounding of two
// inputs allows up to four.
typedef struct {
    int64_t end; // its last input
    bool overflows;
    bool is_sound;   // it neither overflows nor leaves the declared output
    uint32_t column; // of its first input's lower index
    TluRange got;
} Step;

typedef struct {
    TluSink sink;
    const TluSubject *subject;
    const TluTable *table;
    const TluSlice *slice;
    TluIndexRule rule; // of the input that moves
    TluRange columns;  // its indices
    uint32_t slack, moving;
    int64_t input[TLU_MAX_INPUTS]; // the next point
    uint32_t rows[2], row_count;   // the first entry of each row in reach; none if one overflows
    TluRow row;                    // for the quick loops
    TluMatcher matcher;            // likewise
    Step step;
    TluTally tally; // of points not yet weighted
    uint64_t histogram[TLU_BINS];
} Judge;

static bool escapes(TluRange values, TluRange declared) {
    return values.lo < declared.lo || values.hi > declared.hi;
}

// Steps are set field by field, since copying one that has just been made stalls the processor.
static void set_step(Judge *judge, int64_t end, bool overflows, TluRange got) {
    judge->step.end = MIN(end, judge->subject->info->limit.hi);
    judge->step.overflows = overflows;
    judge->step.got.lo = got.lo;
    judge->step.got.hi = got.hi;
    judge->step.is_sound = !overflows && !escapes(got, judge->slice->output);
}

static inline __attribute__((always_inline)) void read_step(Judge *judge, uint32_t column,
                                                            uint32_t rows, uint32_t slack) {
    TluRange columns = judge->columns, got = TLU_NO_RANGE;
    uint32_t last = (uint32_t)(columns.hi - columns.lo);
    for (const uint32_t *row = judge->rows; row < judge->rows + rows; row++) {
        for (uint32_t above = 0; above <= slack; above++) {
            int64_t entry = tlu_table_at(judge->table, *row + column + above);
            got = tlu_range_hull(got, (TluRange){entry, entry});
        }
        last = tlu_table_run_end(judge->table, *row + column, *row + last) - *row;
    }
    judge->step.column = column;
    set_step(judge, tlu_index_end(judge->rule, columns.lo + MAX(last, column + slack) - slack),
             false, got);
}

static void table_step(Judge *judge, int64_t x) {
    TluRange columns = judge->columns;
    int64_t index = tlu_index_of(judge->rule, x);
    uint32_t slack = judge->slack, column = (uint32_t)(index - columns.lo);
    if (index < columns.lo)
        set_step(judge, tlu_index_end(judge->rule, columns.lo - 1), true, TLU_NO_RANGE);
    else if (index + slack > columns.hi || judge->row_count == 0)
        set_step(judge, INT64_MAX, true, TLU_NO_RANGE);
    else if (judge->row_count == 1 && !slack) // the usual case, compiled without its loops
        read_step(judge, column, 1, 0);
    else
        read_step(judge, column, judge->row_count, slack);
}

// A rebase never falls, so the end of its step can be found by doubling and halving.
static int64_t search_end(const TluRebase *rebase, int64_t x, int64_t last, int64_t value) {
    int64_t leap = 1;
    for (; leap <= last - x && tlu_rebase_apply(rebase, x + leap) == value; leap *= 2)
        x += leap;
    while (leap /= 2)
        x += leap <= last - x && tlu_rebase_apply(rebase, x + leap) == value ? leap : 0;
    return x;
}

static TluStretch rebase_at(const TluSubject *subject, int64_t x, int64_t last) {
    TluRebase rebase = *subject->rebase;
    if (subject->method == TLU_REFERENCE)
        return (TluStretch){x, tlu_ramp_apply(&rebase, x), false};
    int64_t value = tlu_rebase_apply(&rebase, x);
    if (subject->method == TLU_PROVE)
        x = search_end(&rebase, x, last, value);
    while (x < last && tlu_rebase_apply(&rebase, x + 1) == value)
        x++;
    return (TluStretch){x, value, false};
}

// The reference method trusts no search for the end of a stretch.
static TluStretch form_at(Judge *judge, int64_t x) {
    const TluSubject *subject = judge->subject;
    TluCursor *cursor = &judge->matcher.cursor;
    TluStretch stretch =
        subject->method == TLU_REFERENCE
            ? (TluStretch){x, tlu_form_apply(subject->form, judge->input, cursor), false}
            : tlu_form_stretch(subject->form, judge->input, judge->moving,
                               judge->slice->hi[judge->moving], cursor);
    int64_t fixed = judge->input[!judge->moving];
    stretch.overflows = escapes((TluRange){fixed, fixed}, subject->info->limit);
    return stretch;
}

static void formula_step(Judge *judge, int64_t x) {
    const TluSiteInfo *info = judge->subject->info;
    TluStretch stretch = info->kind == TLU_FORM_SITE ? form_at(judge, x)
                         : info->kind == TLU_REBASE_SITE
                             ? rebase_at(judge->subject, x, judge->slice->hi[0])
                             : tlu_given_at(&info->given, x);
    set_step(judge, stretch.end, stretch.overflows, (TluRange){stretch.value, stretch.value});
}

static void find_step(Judge *judge, int64_t x) {
    TluRange limit = judge->subject->info->limit;
    if (x < limit.lo || x > limit.hi)
        judge->step = (Step){x < limit.lo ? limit.lo - 1 : INT64_MAX, .overflows = true};
    else if (judge->table)
        table_step(judge, x);
    else
        formula_step(judge, x);
}

// Of the entries farthest from `expected`, the one with the lowest index.
static int64_t worst_entry(const Judge *judge, int64_t expected) {
    if (!judge->table)
        return judge->step.got.lo;
    int64_t worst = expected;
    for (uint32_t row = 0; row < judge->row_count; row++)
        for (uint32_t above = 0; above <= judge->slack; above++) {
            int64_t got = tlu_table_at(judge->table, judge->rows[row] + judge->step.column + above);
            worst = tlu_distance(got, expected) > tlu_distance(worst, expected) ? got : worst;
        }
    return worst;
}

static TluWitness witness(const Judge *judge, int64_t expected) {
    return (TluWitness){judge->slice->cell,
                        {judge->input[0], judge->input[1]},
                        expected,
                        judge->step.overflows ? 0 : worst_entry(judge, expected)};
}

static void count_fault(Judge *judge, TluFault fault, int64_t expected, uint64_t count) {
    if (!judge->tally.faults[fault])
        judge->tally.first[fault] = witness(judge, expected);
    judge->tally.faults[fault] += count;
}

static uint64_t error_of(const Step *step, int64_t expected) {
    return MAX(tlu_distance(expected, step->got.lo), tlu_distance(expected, step->got.hi));
}

// The next `count` points lie in one step, and the function is `value` at each. It is kept out of
// line, since most points are neither a fault nor a new worst and need only be counted.
static G_GNUC_NO_INLINE void count_points(Judge *judge, double value, uint64_t count) {
    const Step *step = &judge->step;
    TluRange declared = judge->slice->output;
    bool is_defined = tlu_is_defined(value);
    int64_t expected = is_defined ? (int64_t)value : 0;
    if (step->overflows)
        count_fault(judge, TLU_OVERFLOW, expected, count);
    if (!is_defined)
        count_fault(judge, TLU_UNDEFINED, expected, count);
    if ((is_defined && escapes((TluRange){expected, expected}, declared)) ||
        (!step->overflows && escapes(step->got, declared)))
        count_fault(judge, TLU_ESCAPE, expected, count);
    if (is_defined && !step->overflows) {
        uint64_t error = error_of(step, expected);
        judge->histogram[tlu_bin_of(error)] += count;
        if (error > judge->tally.max_error) {
            judge->tally.max_error = error;
            judge->tally.worst = witness(judge, expected);
        }
    }
    judge->input[judge->moving] += (int64_t)count;
}

// How many of the next `count` points lie in one step.
static uint64_t enter_step(Judge *judge, uint64_t count) {
    int64_t x = judge->input[judge->moving];
    if (x > judge->step.end)
        find_step(judge, x);
    return MIN(count - 1, (uint64_t)judge->step.end - (uint64_t)x) + 1;
}

static void take_run(TluSink *sink, double value, uint64_t count) {
    Judge *judge = (Judge *)sink;
    int64_t expected = tlu_is_defined(value) ? (int64_t)value : 0;
    bool is_sound =
        tlu_is_defined(value) && !escapes((TluRange){expected, expected}, judge->slice->output);
    for (uint64_t part; count; count -= part) {
        part = enter_step(judge, count);
        uint64_t error = error_of(&judge->step, expected);
        if (is_sound && judge->step.is_sound && error <= judge->tally.max_error) {
            judge->histogram[tlu_bin_of(error)] += part;
            judge->input[judge->moving] += (int64_t)part;
        } else {
            count_points(judge, value, part);
        }
    }
}

// Counts points for as long as they are no fault and no new worst, and returns how many were.
static size_t count_fast_path(Judge *judge, const double *values, size_t count) {
    TluRange got = judge->step.got, declared = judge->slice->output;
    if (!judge->step.is_sound)
        return 0;
    int64_t tolerated = (int64_t)MIN(judge->tally.max_error, UINT32_MAX);
    double lo = (double)MAX(declared.lo, got.hi - tolerated);
    double hi = (double)MIN(declared.hi, got.lo + tolerated);
    size_t done = 0;
    for (; done < count && values[done] >= lo && values[done] <= hi; done++) {
        int64_t expected = (int64_t)values[done];
        judge->histogram[tlu_bin_of((uint64_t)MAX(expected - got.lo, got.hi - expected))]++;
    }
    judge->input[judge->moving] += (int64_t)done;
    return done;
}

// A form is applied to the whole block at once, so that is tried only at the block's start.
static size_t count_quickly(Judge *judge, const double *values, size_t count, bool is_start) {
    if (!judge->matcher.form)
        return tlu_row_count_block(&judge->row, judge->tally.max_error, judge->input[judge->moving],
                                   values, count);
    return is_start && !judge->subject->moves_first
               ? tlu_match_block(&judge->matcher, judge->tally.max_error, judge->input, values,
                                 count)
               : 0;
}

static void take_block(TluSink *sink, const double *values, size_t count) {
    Judge *judge = (Judge *)sink;
    for (size_t at = 0; at < count;) {
        size_t quick = count_quickly(judge, values + at, count - at, at == 0);
        judge->input[judge->moving] += (int64_t)quick;
        if ((at += quick) == count)
            return;
        size_t part = enter_step(judge, count - at);
        size_t done = count_fast_path(judge, values + at, part);
        at += done;
        if (done < part)
            count_points(judge, values[at++], 1);
    }
}

static void take_flight(TluSink *sink, TluFlight *flight) {
    Judge *judge = (Judge *)sink;
    if (judge->matcher.form)
        tlu_match_flight(&judge->matcher, flight);
    else
        tlu_row_count_flight(&judge->row, judge->tally.max_error, flight);
    judge->input[judge->moving] = flight->first;
}

static void choose_rows(Judge *judge, TluIndexRule rule, int64_t x) {
    TluRange rows = tlu_index_reach(rule, (TluRange){x, x}), all = tlu_index_range(rule);
    bool overflows = escapes(rows, all) || escapes((TluRange){x, x}, judge->subject->info->limit);
    judge->row_count = 0;
    for (int64_t row = rows.lo; row <= rows.hi && !overflows; row++)
        judge->rows[judge->row_count++] = (uint32_t)(row - all.lo) << judge->rule.bits;
}

static void set_row(Judge *judge) {
    judge->row = (TluRow){.inputs = TLU_NO_RANGE};
    if (judge->table && judge->row_count == 1 && !judge->slack)
        judge->row =
            (TluRow){*judge->table,
                     judge->rows[0],
                     judge->rule,
                     tlu_range_meet(tlu_index_inputs(judge->rule), judge->subject->info->limit),
                     judge->slice->output,
                     judge->histogram};
}

static void weigh(TluTally *tally, uint32_t weight) {
    tally->points *= weight;
    tally->evaluated *= weight;
    tally->bins = tlu_bin_of(tally->max_error) + 1;
    for (uint32_t bin = 0; bin < tally->bins; bin++)
        tally->histogram[bin] *= weight;
    for (int fault = 0; fault < TLU_FAULTS; fault++)
        tally->faults[fault] *= weight;
}

// Scans the first line of the slice, or as much of it as the scanner will.
static uint64_t judge_line(Judge *judge, TluScanner *scanner, const TluIndexing *indexing) {
    const TluSlice *slice = judge->slice;
    uint32_t moving = judge->moving;
    TluLine line = {slice->lo[!moving], slice->lo[moving], 1,
                    (uint64_t)(slice->hi[moving] - slice->lo[moving]) + 1};
    if (moving && judge->table)
        choose_rows(judge, indexing->rules[0], line.fixed);
    set_row(judge);
    judge->input[!moving] = line.fixed;
    judge->input[moving] = line.start;
    judge->step.end = INT64_MIN;
    uint64_t before = scanner->evaluated, done = scanner->scan(scanner, &line, &judge->sink);
    judge->tally.points += done;
    judge->tally.evaluated += scanner->evaluated - before;
    return done;
}

bool tlu_judge(TluScanner *scanner, const TluSubject *subject, TluSlice *slice, TluTally *tally) {
    const TluIndexing *indexing = &subject->info->indexing;
    const TluTable *table = subject->info->kind == TLU_LOOKUP_SITE ? subject->table : NULL;
    uint32_t moving = subject->moves_first ? 0 : indexing->count - 1;
    Judge judge = {{take_run, take_block, take_flight},
                   subject,
                   table,
                   slice,
                   indexing->rules[moving],
                   .moving = moving,
                   .row_count = 1};
    judge.matcher =
        (TluMatcher){subject->form, .limit = subject->info->limit, slice->output, judge.histogram};
    judge.columns = tlu_index_range(judge.rule);
    judge.slack = (uint32_t)tlu_index_slack(judge.rule);
    uint64_t points = tlu_slice_points(slice), allowance = scanner->allowance;
    // What is left must be a slice again, so one of several lines is never stopped part way.
    scanner->allowance = UINT64_MAX;
    for (; slice->lo[!moving] < slice->hi[!moving] &&
           (!judge.tally.points || scanner->effort <= allowance);
         slice->lo[!moving]++)
        judge_line(&judge, scanner, indexing);
    scanner->allowance = allowance;
    if (slice->lo[!moving] == slice->hi[!moving])
        slice->lo[moving] += (int64_t)judge_line(&judge, scanner, indexing);

    bool is_finished = judge.tally.points == points;
    judge.tally.histogram = judge.histogram;
    weigh(&judge.tally, slice->weight);
    tlu_tally_merge(tally, &judge.tally);
    return is_finished;
}
