// Building a table: a sweep for each row, undefined entries filled, in the narrowest type.
#pragma once

#include <math.h>

#include "src/base/sha256.h"
#include "src/graph/type.h"
#include "src/kernel/sweep.h"
#include "src/tables/index.h"

typedef struct {
    TluType type;
    uint32_t entries;
    const void *data;
} TluTable;

// Whether a program's result is an integer at all. It is false of NaN.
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

// The types that tables take, narrowest first, then TLU_TYPE_UNKNOWN.
extern const TluType TLU_TABLE_TYPES[];
TluType tlu_table_type(TluRange values);

size_t tlu_table_bytes(const TluTable *table);
TluHash tlu_table_hash(const TluTable *table, TluHasher *hasher);

// The last entry, up to `limit`, of the run of equal values that `entry` is in.
uint32_t tlu_table_run_end(const TluTable *table, uint32_t entry, uint32_t limit);

// Holds the memory for one table after another.
typedef struct TluTableMaker TluTableMaker;

TluTableMaker *tlu_table_maker_new(void);
void tlu_table_maker_free(TluTableMaker *maker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluTableMaker, tlu_table_maker_free)

// The table of the function that `sweeper` is bound to, valid until the next is made.
// Fails if the function is undefined at every entry.
bool tlu_table_make(TluTableMaker *maker, TluSweeper *sweeper, const TluIndexing *indexing,
                    TluTable *table, GError **error);
