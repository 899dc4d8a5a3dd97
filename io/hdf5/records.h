// Arrays of C structures as HDF5 datasets of compound type, described by a table of columns.
#pragma once

#include "io/hdf5/handle.h"
#include "src/base/arena.h"
#include "src/base/sha256.h"

typedef enum {
    TLU_COLUMN_U8,
    TLU_COLUMN_I32,
    TLU_COLUMN_U32,
    TLU_COLUMN_I64,
    TLU_COLUMN_U64,
    TLU_COLUMN_F64,
    TLU_COLUMN_BOOL,
    TLU_COLUMN_TEXT, // a pointer to UTF-8
} TluColumnKind;

// A column of bytes is an enum if it has either kind of label.
typedef struct {
    const char *name; // NULL in the one column of a dataset of plain numbers
    size_t offset;
    TluColumnKind kind;
    size_t size;                     // in bytes; if that is more than one number, it is an array
    int since;                       // the first version of the format that has the column
    const char *const *labels;       // a name for each value from 0 up, and then NULL
    const char *(*label)(int value); // or a function that gives the same
    bool is_optional;                // it reads as zero from a file that lacks it
} TluColumn;

typedef struct {
    const char *path;
    size_t row_size;
    const TluColumn *columns;
    size_t column_count;
    int since; // the first version of the format that has the dataset
} TluSchema;

// A file, and a hash of all the rows that have been written to it or read from it.
typedef struct {
    hid_t id;
    TluHasher *seal;
    int version; // of the format
} TluRecordFile;

typedef struct {
    void *data;
    size_t count, row_size;
} TluRows;

// The address of row `first`, or NULL unless `count` rows start there.
static inline void *tlu_rows_at(const TluRows *rows, uint64_t first, uint64_t count) {
    return first <= rows->count && count <= rows->count - first
               ? (char *)rows->data + first * rows->row_size
               : NULL;
}

// Whether the two are equal from row `first` on. The schema may have no column of texts.
bool tlu_records_equal(const TluSchema *schema, TluRows a, TluRows b, size_t first);

// These return false if HDF5 fails, or if memory runs out. The parts follow each other.
bool tlu_records_write(const TluRecordFile *file, const TluSchema *schema, const TluRows *parts,
                       size_t part_count);
bool tlu_attribute_write(hid_t file, const char *name, hid_t type, const void *value);
bool tlu_attribute_write_text(hid_t file, const char *name, const char *text);

// The rows and their texts belong to `arena`. A column that is newer than the file's format reads
// as zeros, and such a dataset reads as empty.
bool tlu_records_read(const TluRecordFile *file, const TluSchema *schema, TluArena *arena,
                      TluRows *rows, GError **error);
bool tlu_attribute_read(hid_t file, const char *name, hid_t type, void *value);

// Empty if there is no such text, and cut short if it is longer than a hash.
TluHashText tlu_attribute_read_text(hid_t file, const char *name);
