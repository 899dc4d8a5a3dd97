#include "src/tables/table.h"

#include <string.h>

#include "src/base/error.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN); // tables are hashed and stored as raw bytes

#define UNDEFINED INT64_MIN

typedef struct {
    int64_t value;
    uint32_t end; // the entry just after the run
} Run;

struct TluTableMaker {
    TluSink sink;
    TluArena *arena;
    Run *runs; // neighbours differ; runs[0] is empty, so that every real run has one before it
    uint32_t count, capacity;
    int64_t *data;
};

const TluType TLU_TABLE_TYPES[] = {TLU_INT8,  TLU_UINT8,  TLU_INT16, TLU_UINT16,
                                   TLU_INT32, TLU_UINT32, TLU_INT64, TLU_TYPE_UNKNOWN};

const char *const TLU_FORM_KINDS[] = {"table", "affine", "thresholds", "sum", "product", NULL};

TluType tlu_table_type(TluRange values) {
    const TluType *type = TLU_TABLE_TYPES;
    while (*type != TLU_INT64 &&
           ((double)values.lo < tlu_type_min(*type) || (double)values.hi > tlu_type_max(*type)))
        type++;
    return *type;
}

size_t tlu_table_bytes(const TluTable *table) {
    return table->entries * tlu_type_size(table->type);
}

TluHash tlu_table_hash(const TluTable *table, TluHasher *hasher) {
    uint8_t type = table->type;
    tlu_hasher_add(hasher, table->data, tlu_table_bytes(table));
    tlu_hasher_add(hasher, &type, 1);
    return tlu_hasher_finish(hasher);
}

static int64_t entry_of(double value) {
    return tlu_is_defined(value) ? (int64_t)value : UNDEFINED;
}

static void take_run(TluSink *sink, double value, uint64_t count) {
    TluTableMaker *maker = (TluTableMaker *)sink;
    const Run *last = &maker->runs[maker->count - 1];
    Run run = {entry_of(value), last->end + (uint32_t)count};
    maker->count += run.value != last->value;
    maker->runs[maker->count - 1] = run;
}

// Runs are short here, so a branch on the end of a run would often be mispredicted.
static void take_block(TluSink *sink, const double *values, size_t count) {
    TluTableMaker *maker = (TluTableMaker *)sink;
    Run *last = &maker->runs[maker->count - 1], run = *last;
    for (size_t i = 0; i < count; i++) {
        last += entry_of(values[i]) != run.value;
        *last = run = (Run){entry_of(values[i]), run.end + 1};
    }
    maker->count = (uint32_t)(last - maker->runs) + 1;
}

TluTableMaker *tlu_table_maker_new(TluArena *arena) {
    TluTableMaker maker = {{.run = take_run, .block = take_block}, .arena = arena};
    return tlu_arena_copy(arena, &maker, 1, sizeof maker);
}

static void start_table(TluTableMaker *maker, uint32_t entries) {
    if (!maker->runs || entries > maker->capacity) {
        maker->capacity = entries;
        maker->runs = tlu_arena_adopt(maker->arena, g_new(Run, entries + 1), g_free);
        maker->data = tlu_arena_adopt(maker->arena, g_new(int64_t, entries), g_free);
    }
    maker->runs[0] = (Run){INT64_MAX, 0};
    maker->count = 1;
}

// Entries whose points lie past the window all take the function's value at the window's end.
static void scan_row(TluTableMaker *maker, TluScanner *scanner, TluIndexRule rule, int64_t fixed) {
    uint64_t entries = UINT64_C(1) << rule.bits;
    TluLine line = {fixed, tlu_index_point(rule, tlu_index_range(rule).lo), tlu_index_stride(rule),
                    entries};
    if (rule.clamps)
        line.count = MIN(entries, (uint64_t)((rule.window.hi - rule.window.lo) >> rule.shift) + 1);
    scanner->scan(scanner, &line, &maker->sink);
    if (line.count == entries)
        return;
    scanner->scan(scanner, &(TluLine){fixed, rule.window.hi, 1, 1}, &maker->sink);
    maker->runs[maker->count - 1].end += (uint32_t)(entries - line.count - 1);
}

static void scan_rows(TluTableMaker *maker, TluScanner *scanner, const TluIndexing *indexing) {
    TluIndexRule first = indexing->rules[0];
    TluRange rows = indexing->count > 1 ? tlu_index_range(first) : (TluRange){0, 0};
    for (int64_t row = rows.lo; row <= rows.hi; row++)
        scan_row(maker, scanner, indexing->rules[indexing->count - 1], tlu_index_point(first, row));
}

// Splits each undefined run between its neighbours, the lower one taking the middle entry. Returns
// the range of the values.
static TluRange fill_undefined(Run *runs, uint32_t count) {
    TluRange values = TLU_NO_RANGE;
    for (uint32_t i = 1; i < count; i++) {
        if (runs[i].value == UNDEFINED) {
            uint32_t length = runs[i].end - runs[i - 1].end;
            runs[i].value = runs[i > 1 ? i - 1 : i + 1].value;
            runs[i].end -= i + 1 < count ? length / 2 : 0;
        }
        values = (TluRange){MIN(values.lo, runs[i].value), MAX(values.hi, runs[i].value)};
    }
    return values;
}

static void spell_out(const Run *runs, uint32_t count, size_t size, void *data) {
    for (uint32_t i = 1; i < count; i++) {
        uint32_t at = runs[i - 1].end, end = runs[i].end;
        int64_t value = runs[i].value;
        if (size == 1)
            memset((uint8_t *)data + at, (uint8_t)value, end - at);
        for (; size == 2 && at < end; at++)
            ((uint16_t *)data)[at] = (uint16_t)value;
        for (; size > 2 && at < end; at++)
            memcpy((uint8_t *)data + at * size, &value, size);
    }
}

static TluTable finish_table(TluTableMaker *maker, uint32_t entries) {
    TluType type = tlu_table_type(fill_undefined(maker->runs, maker->count));
    spell_out(maker->runs, maker->count, tlu_type_size(type), maker->data);
    return (TluTable){type, entries, maker->data};
}

bool tlu_table_make(TluTableMaker *maker, TluScanner *scanner, const TluIndexing *indexing,
                    TluTable *table, GError **error) {
    uint32_t entries = tlu_indexing_entries(indexing);
    start_table(maker, entries);
    scan_rows(maker, scanner, indexing);
    if (maker->count == 2 && maker->runs[1].value == UNDEFINED)
        return tlu_bad_input(error, "its function is undefined at every entry of its table; look "
                                    "for a NaN constant, or a Log, Sqrt or Div of the wrong sign");
    *table = finish_table(maker, entries);
    return true;
}

typedef struct {
    TluSink sink;
    TluIndexRule rule; // of the input that the scan moves along
    int64_t next;      // the next value of that input
    TluRange rows;     // the rows that the other input can reach, counted from 0
    TluRange *spans;   // for each entry, the function's range over the inputs that can reach it
} Spreader;

static void spread_run(TluSink *sink, double value, uint64_t count) {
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

// An input that overflows has no error, so it is left out.
static void find_spans(TluScanner *scanner, const TluIndexing *indexing, const TluRange *domains,
                       TluRange *spans) {
    uint32_t moving = indexing->count - 1;
    TluIndexRule first = indexing->rules[0];
    Spreader self = {{.run = spread_run}, indexing->rules[moving], .spans = spans};
    TluRange along = tlu_range_meet(tlu_index_inputs(self.rule), domains[moving]);
    TluRange across =
        moving ? tlu_range_meet(tlu_index_inputs(first), domains[0]) : (TluRange){0, 0};
    for (int64_t x = across.lo; x <= across.hi && along.lo <= along.hi; x++) {
        int64_t row = moving ? tlu_index_of(first, x) - tlu_index_range(first).lo : 0;
        self.rows = (TluRange){row, row + (moving ? tlu_index_slack(first) : 0)};
        self.next = along.lo;
        scanner->scan(scanner, &(TluLine){x, along.lo, 1, tlu_range_size(along)}, &self.sink);
    }
}

static int64_t least_erring(TluRange span, int64_t preferred) {
    if (span.lo > span.hi)
        return preferred;
    int64_t error = (span.hi - span.lo + 1) / 2;
    return CLAMP(preferred, span.hi - error, span.lo + error);
}

TluTable tlu_table_minimax(TluTableMaker *maker, TluScanner *scanner, const TluIndexing *indexing,
                           const TluRange *domains, const TluTable *plain) {
    if (!indexing->rules[0].shift && !indexing->rules[indexing->count - 1].shift)
        return *plain;
    g_autofree TluRange *spans = g_new(TluRange, plain->entries);
    for (uint32_t i = 0; i < plain->entries; i++)
        spans[i] = TLU_NO_RANGE;
    uint64_t allowance = scanner->allowance;
    scanner->allowance = UINT64_MAX;
    find_spans(scanner, indexing, domains, spans);
    scanner->allowance = allowance;
    start_table(maker, plain->entries);
    for (uint32_t i = 0; i < plain->entries; i++)
        take_run(&maker->sink, (double)least_erring(spans[i], tlu_table_at(plain, i)), 1);
    return finish_table(maker, plain->entries);
}
