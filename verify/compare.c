// Along a line, the function and the artifact are both piecewise constant. The comparer walks the
// two together, and counts all the inputs up to the next change in either one at once.
#include "verify/compare.h"

#include "verify/fast_path.h"

// A range of inputs on which the artifact can return the same values. There is usually one such
// value, but approximate rounding of two inputs allows up to four.
typedef struct {
    int64_t end; // its last input
    bool overflows;
    bool is_sound;   // it neither overflows nor leaves the declared output
    uint32_t column; // the table's column at the stretch's first input, before any slack
    TluRange got;
} Stretch;

typedef struct {
    TluSink sink;
    const TluSubject *subject;
    const TluTable *table;
    const TluSlice *slice;
    TluIndexRule rule; // of the input that the scan moves along
    TluRange columns;  // the indices that the table has for that input
    uint32_t slack, moving;
    int64_t input[TLU_MAX_INPUTS]; // the next point
    uint32_t rows[2], row_count;   // where each reachable row starts; none on an overflow
    TluFastPath fast;
    Stretch stretch;
    TluTally tally; // not yet multiplied by the slice's weight
    uint64_t histogram[TLU_BINS];
} Comparer;

// The fields are set one by one, because copying a struct that was just written stalls the CPU.
static void set_stretch(Comparer *self, int64_t end, bool overflows, TluRange got) {
    self->stretch.end = MIN(end, self->subject->info->limit.hi);
    self->stretch.overflows = overflows;
    self->stretch.got.lo = got.lo;
    self->stretch.got.hi = got.hi;
    self->stretch.is_sound = !overflows && tlu_range_covers(self->slice->output, got);
}

static inline __attribute__((always_inline)) void read_stretch(Comparer *self, uint32_t column,
                                                               uint32_t rows, uint32_t slack) {
    TluRange columns = self->columns, got = TLU_NO_RANGE;
    uint32_t last = (uint32_t)(columns.hi - columns.lo);
    for (const uint32_t *row = self->rows; row < self->rows + rows; row++) {
        for (uint32_t above = 0; above <= slack; above++) {
            int64_t entry = tlu_table_at(self->table, *row + column + above);
            got = tlu_range_hull(got, (TluRange){entry, entry});
        }
        last = tlu_table_run_end(self->table, *row + column, *row + last) - *row;
    }
    self->stretch.column = column;
    set_stretch(self, tlu_index_end(self->rule, columns.lo + MAX(last, column + slack) - slack),
                false, got);
}

static void table_stretch(Comparer *self, int64_t x) {
    TluRange columns = self->columns;
    int64_t index = tlu_index_of(self->rule, x);
    uint32_t slack = self->slack, column = (uint32_t)(index - columns.lo);
    if (index < columns.lo)
        set_stretch(self, tlu_index_end(self->rule, columns.lo - 1), true, TLU_NO_RANGE);
    else if (index + slack > columns.hi)
        set_stretch(self, INT64_MAX, true, TLU_NO_RANGE);
    else if (self->row_count == 1 && !slack) // the usual case, compiled without its loops
        read_stretch(self, column, 1, 0);
    else
        read_stretch(self, column, self->row_count, slack);
}

static void formula_stretch(Comparer *self) {
    TluStretch found = tlu_subject_stretch(self->subject, self->input, self->moving,
                                           self->slice->hi[self->moving], &self->fast.cursor);
    set_stretch(self, found.end, found.overflows, (TluRange){found.value, found.value});
}

static void find_stretch(Comparer *self, int64_t x) {
    TluRange limit = self->subject->info->limit;
    if (!tlu_range_has(limit, x))
        self->stretch = (Stretch){x < limit.lo ? limit.lo - 1 : INT64_MAX, .overflows = true};
    else if (self->row_count == 0)
        set_stretch(self, INT64_MAX, true, TLU_NO_RANGE);
    else if (self->table)
        table_stretch(self, x);
    else
        formula_stretch(self);
}

// Returns the entry farthest from `expected`. Among equals, it takes the one with the lowest index.
static int64_t worst_entry(const Comparer *self, int64_t expected) {
    if (!self->table)
        return self->stretch.got.lo;
    int64_t worst = expected;
    for (uint32_t row = 0; row < self->row_count; row++)
        for (uint32_t above = 0; above <= self->slack; above++) {
            int64_t got = tlu_table_at(self->table, self->rows[row] + self->stretch.column + above);
            worst = tlu_distance(got, expected) > tlu_distance(worst, expected) ? got : worst;
        }
    return worst;
}

static TluPoint point_at(const Comparer *self, int64_t expected) {
    return (TluPoint){self->slice->cell,
                      {self->input[0], self->input[1]},
                      expected,
                      self->stretch.overflows ? 0 : worst_entry(self, expected)};
}

static void count_fault(Comparer *self, TluFault fault, int64_t expected, uint64_t count) {
    if (!self->tally.faults[fault])
        self->tally.first[fault] = point_at(self, expected);
    self->tally.faults[fault] += count;
}

static uint64_t error_of(const Stretch *stretch, int64_t expected) {
    return MAX(tlu_distance(expected, stretch->got.lo), tlu_distance(expected, stretch->got.hi));
}

// Counts `count` points that lie in one stretch, and at which the function is `value`. This general
// case is kept out of line, because most points are neither a fault nor a new worst error.
static G_GNUC_NO_INLINE void count_points(Comparer *self, double value, uint64_t count) {
    const Stretch *stretch = &self->stretch;
    TluRange declared = self->slice->output;
    bool is_defined = tlu_is_defined(value);
    int64_t expected = is_defined ? (int64_t)value : 0;
    if (stretch->overflows)
        count_fault(self, TLU_OVERFLOW, expected, count);
    if (!is_defined)
        count_fault(self, TLU_UNDEFINED, expected, count);
    if ((is_defined && !tlu_range_has(declared, expected)) ||
        (!stretch->overflows && !tlu_range_covers(declared, stretch->got)))
        count_fault(self, TLU_ESCAPE, expected, count);
    if (is_defined && !stretch->overflows) {
        uint64_t error = error_of(stretch, expected);
        self->histogram[tlu_bin_of(error)] += count;
        if (error > self->tally.max_error) {
            self->tally.max_error = error;
            self->tally.worst = point_at(self, expected);
        }
    }
    self->input[self->moving] += (int64_t)count;
}

// Returns how many of the next `count` points lie in one stretch.
static uint64_t enter_stretch(Comparer *self, uint64_t count) {
    int64_t x = self->input[self->moving];
    if (x > self->stretch.end)
        find_stretch(self, x);
    return MIN(count - 1, (uint64_t)self->stretch.end - (uint64_t)x) + 1;
}

static void take_run(TluSink *sink, double value, uint64_t count) {
    Comparer *self = (Comparer *)sink;
    int64_t expected = tlu_is_defined(value) ? (int64_t)value : 0;
    bool is_sound = tlu_is_defined(value) && tlu_range_has(self->slice->output, expected);
    for (uint64_t part; count; count -= part) {
        part = enter_stretch(self, count);
        uint64_t error = error_of(&self->stretch, expected);
        if (is_sound && self->stretch.is_sound && error <= self->tally.max_error) {
            self->histogram[tlu_bin_of(error)] += part;
            self->input[self->moving] += (int64_t)part;
        } else {
            count_points(self, value, part);
        }
    }
}

// Counts points of the current stretch for as long as they are routine, and returns how many were.
static size_t count_in_stretch(Comparer *self, const double *values, size_t count) {
    TluRange got = self->stretch.got, declared = self->slice->output;
    if (!self->stretch.is_sound)
        return 0;
    int64_t tolerated = (int64_t)MIN(self->tally.max_error, UINT32_MAX);
    double lo = (double)MAX(declared.lo, got.hi - tolerated);
    double hi = (double)MIN(declared.hi, got.lo + tolerated);
    size_t done = 0;
    for (; done < count && values[done] >= lo && values[done] <= hi; done++) {
        int64_t expected = (int64_t)values[done];
        self->histogram[tlu_bin_of((uint64_t)MAX(expected - got.lo, got.hi - expected))]++;
    }
    self->input[self->moving] += (int64_t)done;
    return done;
}

static void take_block(TluSink *sink, const double *values, size_t count) {
    Comparer *self = (Comparer *)sink;
    for (size_t at = 0; at < count;) {
        // A form is applied to the whole block at once, so that is tried only at the block's start.
        size_t fast = self->fast.form && at > 0
                          ? 0
                          : tlu_fast_path_block(&self->fast, self->tally.max_error,
                                                self->input[self->moving], values + at, count - at);
        self->input[self->moving] += (int64_t)fast;
        if ((at += fast) == count)
            return;
        size_t part = enter_stretch(self, count - at);
        size_t done = count_in_stretch(self, values + at, part);
        at += done;
        if (done < part)
            count_points(self, values[at++], 1);
    }
}

static void take_list(TluSink *sink, TluRunList *list) {
    Comparer *self = (Comparer *)sink;
    tlu_fast_path_runs(&self->fast, self->tally.max_error, list);
    self->input[self->moving] = list->first;
}

static bool guess(TluSink *sink, const TluSlope *slope, double *ends) {
    const TluForm *form = ((Comparer *)sink)->subject->form;
    return form && !tlu_form_is_join(form->kind) && tlu_unary_guess(&form->outer, slope, ends);
}

// Finds the rows of the table that the first input can reach. There are none if it overflows.
static void choose_rows(Comparer *self, TluIndexRule rule, int64_t x) {
    TluRange rows = {0, 0}, all = rows; // a form counts as one row
    if (self->table) {
        rows = tlu_index_reach(rule, (TluRange){x, x});
        all = tlu_index_range(rule);
    }
    bool fits = tlu_range_covers(all, rows) && tlu_range_has(self->subject->info->limit, x);
    self->row_count = 0;
    for (int64_t row = rows.lo; row <= rows.hi && fits; row++)
        self->rows[self->row_count++] = (uint32_t)(row - all.lo) << self->rule.bits;
}

// The inputs on the current line that may take the fast path.
static TluRange fast_inputs(const Comparer *self) {
    const TluSubject *subject = self->subject;
    if (self->row_count == 1 && self->table && !self->slack)
        return tlu_range_meet(tlu_index_inputs(self->rule), subject->info->limit);
    return self->row_count && subject->form && !subject->moves_first ? subject->info->limit
                                                                     : TLU_NO_RANGE;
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
static uint64_t compare_line(Comparer *self, TluScanner *scanner, const TluIndexing *indexing) {
    const TluSlice *slice = self->slice;
    uint32_t moving = self->moving;
    TluLine line = {slice->lo[!moving], slice->lo[moving], 1,
                    (uint64_t)(slice->hi[moving] - slice->lo[moving]) + 1};
    if (indexing->count > 1)
        choose_rows(self, indexing->rules[0], line.fixed);
    self->fast.inputs = fast_inputs(self);
    self->fast.first = self->rows[0];
    self->fast.fixed = self->input[!moving] = line.fixed;
    self->input[moving] = line.start;
    self->stretch.end = INT64_MIN;
    uint64_t before = scanner->evaluated, done = scanner->scan(scanner, &line, &self->sink);
    self->tally.points += done;
    self->tally.evaluated += scanner->evaluated - before;
    return done;
}

bool tlu_compare_slice(TluScanner *scanner, const TluSubject *subject, TluSlice *slice,
                       TluTally *tally) {
    const TluIndexing *indexing = &subject->info->indexing;
    const TluTable *table = subject->info->kind == TLU_LOOKUP_SITE ? subject->table : NULL;
    uint32_t moving = subject->moves_first ? 0 : indexing->count - 1;
    Comparer self = {.sink = {take_run, take_block, take_list, guess},
                     subject,
                     table,
                     slice,
                     .moving = moving,
                     .row_count = 1};
    self.rule = indexing->rules[moving];
    self.fast = (TluFastPath){.declared = slice->output,
                              self.histogram,
                              subject->form,
                              .table = table ? *table : (TluTable){0},
                              .rule = self.rule};
    self.columns = tlu_index_range(self.rule);
    self.slack = (uint32_t)tlu_index_slack(self.rule);
    uint64_t points = tlu_slice_points(slice), allowance = scanner->allowance;
    // The remainder must be a slice again, so only the last line may be stopped part way.
    scanner->allowance = UINT64_MAX;
    for (; slice->lo[!moving] < slice->hi[!moving] &&
           (!self.tally.points || scanner->effort <= allowance);
         slice->lo[!moving]++)
        compare_line(&self, scanner, indexing);
    scanner->allowance = allowance;
    if (slice->lo[!moving] == slice->hi[!moving])
        slice->lo[moving] += (int64_t)compare_line(&self, scanner, indexing);

    bool is_finished = self.tally.points == points;
    self.tally.histogram = self.histogram;
    weigh(&self.tally, slice->weight);
    tlu_tally_merge(tally, &self.tally);
    return is_finished;
}
