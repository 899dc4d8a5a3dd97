// Builds tables: scans each row, fills in undefined entries, and chooses the narrowest type.
#pragma once

#include <math.h>
#include <string.h>

#include "src/base/sha256.h"
#include "src/graph/type.h"
#include "src/kernel/scan.h"
#include "src/tables/index.h"

typedef struct {
    TluType type;
    uint32_t entries;
    const void *data;
} TluTable;

// The ways to represent a cell's function. The artifact stores these numbers.
typedef enum { TLU_TABLE, TLU_AFFINE, TLU_THRESHOLDS, TLU_SUM, TLU_PRODUCT } TluFormKind;
extern const char *const TLU_FORM_KINDS[]; // their names, then NULL

// The type of a table that holds the words of a form. A table of entries never has this type.
#define TLU_FORM_WORDS TLU_UINT64

// Whether a program's result is usable as an integer. NaN and huge values are not.
static inline bool tlu_is_defined(double value) {
    return fabs(value) <= TLU_MAX_INTEGER;
}

static inline int64_t tlu_table_at(const TluTable *table, uint32_t entry) {
    switch (table->type) {
    case TLU_INT8: return ((const int8_t *)table->data)[entry];
    case TLU_UINT8: return ((const uint8_t *)table->data)[entry];
    case TLU_INT16: return ((const int16_t *)table->data)[entry];
    case TLU_UINT16: return ((const uint16_t *)table->data)[entry];
    case TLU_INT32: return ((const int32_t *)table->data)[entry];
    case TLU_UINT32: return ((const uint32_t *)table->data)[entry];
    default: return ((const int64_t *)table->data)[entry];
    }
}

// The types that a table can have, narrowest first, then TLU_TYPE_UNKNOWN.
extern const TluType TLU_TABLE_TYPES[];
TluType tlu_table_type(TluRange values);

size_t tlu_table_bytes(const TluTable *table);
TluHash tlu_table_hash(const TluTable *table, TluHasher *hasher);

// Returns the first place from `at` whose byte differs from the one `period` later, or else `end`.
static inline size_t tlu_bytes_repeat(const uint8_t *bytes, size_t at, size_t end, size_t period) {
    for (uint64_t here, next; at + sizeof here <= end; at += sizeof here) {
        memcpy(&here, bytes + at, sizeof here);
        memcpy(&next, bytes + at + period, sizeof next);
        if (here != next)
            return at + (size_t)__builtin_ctzll(here ^ next) / 8;
    }
    while (at < end && bytes[at] == bytes[at + period])
        at++;
    return at;
}

// Returns the last entry, up to `limit`, of the run of equal values that `entry` is in.
static inline uint32_t tlu_table_run_end(const TluTable *table, uint32_t entry, uint32_t limit) {
    int log_size = table->type <= TLU_INT8 ? 0 : __builtin_ctzll(tlu_type_size(table->type));
    return (uint32_t)(tlu_bytes_repeat(table->data, (size_t)entry << log_size,
                                       (size_t)limit << log_size, (size_t)1 << log_size) >>
                      log_size);
}

// Builds one table after another in the same memory. It belongs to the arena that it was made in.
typedef struct TluTableMaker TluTableMaker;

TluTableMaker *tlu_table_maker_new(TluArena *arena);

// Makes the table of the function that `scanner` is bound to. It is valid until the maker makes
// another. Fails if the function is undefined at every entry.
bool tlu_table_make(TluTableMaker *maker, TluScanner *scanner, const TluIndexing *indexing,
                    TluTable *table, GError **error);

// Makes a table whose entries have the least possible largest error over the inputs in `domains`
// that reach them. Each moves as little as it can from its value in `plain`, which must be another
// maker's. This scans the whole of the domains, whatever the scanner's allowance.
TluTable tlu_table_minimax(TluTableMaker *maker, TluScanner *scanner, const TluIndexing *indexing,
                           const TluRange *domains, const TluTable *plain);
