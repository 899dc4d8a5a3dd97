// Arrays of C structures as HDF5 datasets of compound type, described by a table of columns.
#pragma once

#include <hdf5.h>

#include "src/base/arena.h"
#include "src/base/sha256.h"

// An identifier of any kind, released when it goes out of scope.
typedef hid_t TluHandle;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(TluHandle, H5Idec_ref, H5I_INVALID_HID)

typedef enum {
    TLU_COLUMN_U8,
    TLU_COLUMN_I32,
    TLU_COLUMN_U32,
    TLU_COLUMN_I64,
    TLU_COLUMN_U64,
    TLU_COLUMN_F64,
    TLU_COLUMN_BOOL,
    TLU_COLUMN_ENUM, // a byte
    TLU_COLUMN_TEXT, // a pointer to UTF-8
} TluColumnKind;

typedef struct {
    const char *name; // NULL in the one column of a dataset of plain numbers
    size_t offset;
    TluColumnKind kind;
    int since;                       // the first version of the format that has it
    hsize_t count;                   // of an array, or 0
    const char *(*label)(int value); // an enum's names, and NULL after the last
    const char *const *labels;       // or the same as a list
    bool is_optional;                // it reads as zero from a file that lacks it
} TluColumn;

typedef struct {
    const char *path;
    size_t row_size;
    const TluColumn *columns;
    size_t column_count;
    int since; // likewise
} TluSchema;

// Call before anything else of HDF5's.
void tlu_hdf5_start(void);

// File access as every artifact needs it.
TluHandle tlu_hdf5_access(void);

// A creation list of the given class that records no times, so that equal content is equal bytes.
TluHandle tlu_hdf5_timeless(hid_t list_class);

// A file, and a hash of all the rows that have gone into it or come out.
typedef struct {
    hid_t id;
    TluHasher *seal;
    int version; // of the format
} TluRecordFile;

typedef struct {
    const void *rows;
    size_t count;
} TluRows;

// These return false if HDF5 fails, or memory does.
bool tlu_records_write_parts(const TluRecordFile *file, const TluSchema *schema,
                             const TluRows *parts, size_t part_count);
bool tlu_records_write(const TluRecordFile *file, const TluSchema *schema, const void *rows,
                       size_t count);
bool tlu_attribute_write(hid_t file, const char *name, hid_t type, const void *value);
bool tlu_attribute_write_text(hid_t file, const char *name, const char *text);

// The rows and their texts belong to `arena`. A column that is later than the file reads as zeros,
// and a dataset as empty.
void *tlu_records_read(const TluRecordFile *file, const TluSchema *schema, TluArena *arena,
                       size_t *count, GError **error);
bool tlu_attribute_read(hid_t file, const char *name, hid_t type, void *value);

// Empty if there is no such text, and cut short if it is longer than a hash.
TluHashText tlu_attribute_read_text(hid_t file, const char *name);
