#include "verify/fast_path.h"

#include "verify/tally.h"

// The largest error of an ordinary point, which then is also its bin.
static uint64_t tolerance(uint64_t max_error) {
    return MIN(max_error, TLU_FINE_BINS - 1);
}

// Both loops copy what they read, since the compiler must assume that a count could overwrite it.
size_t tlu_row_count_block(const TluRow *row, uint64_t max_error, int64_t x, const double *values,
                           size_t count) {
    const TluRow own = *row;
    if (!tlu_range_has(own.inputs, x) || !tlu_range_has(own.inputs, x + (int64_t)count - 1))
        return 0;
    int64_t origin = own.first - tlu_index_range(own.rule).lo;
    size_t done = 0;
    for (; done < count && tlu_is_defined(values[done]); done++, x++) {
        int64_t expected = (int64_t)values[done];
        int64_t got = tlu_table_at(&own.table, (uint32_t)(origin + tlu_index_of(own.rule, x)));
        uint64_t error = tlu_distance(expected, got);
        if (error > tolerance(max_error) || !tlu_range_has(own.declared, expected) ||
            !tlu_range_has(own.declared, got))
            break;
        own.histogram[error]++;
    }
    return done;
}

void tlu_row_count_runs(const TluRow *row, uint64_t max_error, TluRunList *list) {
    const TluRow own = *row;
    TluRunList rest = *list;
    if (!tlu_range_has(own.inputs, rest.first) ||
        !tlu_range_has(own.inputs, rest.ends[rest.count - 1]) ||
        !tlu_range_has(own.declared, rest.start) ||
        !tlu_range_has(own.declared, rest.start + (int64_t)(rest.count - 1) * rest.direction))
        return;
    TluRange indices = tlu_index_range(own.rule);
    int64_t origin = own.first - indices.lo, got = 0, stretch_end = INT64_MIN;
    uint32_t entry = (uint32_t)(origin + tlu_index_of(own.rule, rest.first));
    while (rest.count) {
        if (rest.first > stretch_end) {
            got = tlu_table_at(&own.table, entry);
            if (!tlu_range_has(own.declared, got) ||
                tlu_distance(rest.start, got) > tolerance(max_error))
                break; // before a search for the step's end, which the next call would repeat
            entry = tlu_table_run_end(&own.table, entry, (uint32_t)(origin + indices.hi));
            stretch_end = tlu_index_end(own.rule, entry++ - origin);
        }
        uint64_t error = tlu_distance(rest.start, got);
        if (error > tolerance(max_error))
            break;
        int64_t end = MIN(*rest.ends, stretch_end);
        own.histogram[error] += (uint64_t)(end + 1 - rest.first);
        tlu_runs_skip(&rest, end);
    }
    *list = rest;
}
