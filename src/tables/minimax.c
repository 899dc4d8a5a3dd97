#include "src/tables/minimax.h"

typedef struct {
    TluSink sink;
    TluIndexRule rule; // of the input that moves
    int64_t next;      // its value
    TluRange rows;     // that the other input can reach, from 0
    TluRange *spans;   // of the function, over the inputs that can reach each entry
} Spreader;

static void take_run(TluSink *sink, double value, uint64_t count) {
    Spreader *self = (Spreader *)sink;
    TluRange inputs = {self->next, self->next + (int64_t)count - 1};
    self->next = inputs.hi + 1;
    if (!tlu_is_defined(value))
        return;
    TluRange reach = tlu_index_reach(self->rule, inputs), own = {(int64_t)value, (int64_t)value};
    int64_t lowest = tlu_index_range(self->rule).lo;
    for (int64_t row = self->rows.lo; row <= self->rows.hi; row++) {
        TluRange *spans = self->spans + (row << self->rule.bits);
        for (int64_t column = reach.lo - lowest; column <= reach.hi - lowest; column++)
            spans[column] = tlu_range_hull(spans[column], own);
    }
}

static void take_block(TluSink *sink, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        take_run(sink, values[i], 1);
}

// An input that overflows has no error, and is left out.
static void find_spans(TluScanner *scanner, const TluIndexing *indexing, const TluCell *cell,
                       TluRange *spans) {
    uint32_t moving = indexing->count - 1;
    TluIndexRule first = indexing->rules[0];
    Spreader self = {
        {.run = take_run, .block = take_block}, indexing->rules[moving], .spans = spans};
    TluRange along = tlu_range_meet(tlu_index_inputs(self.rule), tlu_cell_domain(cell, moving));
    TluRange across = moving ? tlu_range_meet(tlu_index_inputs(first), tlu_cell_domain(cell, 0))
                             : (TluRange){0, 0};
    for (int64_t x = across.lo; x <= across.hi && along.lo <= along.hi; x++) {
        int64_t row = moving ? tlu_index_of(first, x) - tlu_index_range(first).lo : 0;
        self.rows = (TluRange){row, row + (moving ? tlu_index_slack(first) : 0)};
        self.next = along.lo;
        scanner->scan(scanner, &(TluLine){x, along.lo, 1, (uint64_t)(along.hi - along.lo) + 1},
                      &self.sink);
    }
}

static int64_t least_erring(TluRange span, int64_t preferred) {
    if (span.lo > span.hi)
        return preferred;
    int64_t error = (span.hi - span.lo + 1) / 2;
    return CLAMP(preferred, span.hi - error, span.lo + error);
}

TluTable tlu_table_minimax(TluTableMaker *maker, TluScanner *scanner, const TluIndexing *indexing,
                           const TluCell *cell, const TluTable *plain) {
    if (!indexing->rules[0].shift && !indexing->rules[indexing->count - 1].shift)
        return *plain;
    g_autofree TluRange *spans = g_new(TluRange, plain->entries);
    g_autofree int64_t *values = g_new(int64_t, plain->entries);
    for (uint32_t i = 0; i < plain->entries; i++)
        spans[i] = TLU_NO_RANGE;
    uint64_t allowance = scanner->allowance;
    scanner->allowance = UINT64_MAX;
    find_spans(scanner, indexing, cell, spans);
    scanner->allowance = allowance;
    for (uint32_t i = 0; i < plain->entries; i++)
        values[i] = least_erring(spans[i], tlu_table_at(plain, i));
    return tlu_table_of(maker, values, plain->entries);
}
