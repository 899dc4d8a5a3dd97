// Arrays of C structures as HDF5 datasets of compound type, described by a table of columns.
#pragma once

#include <hdf5.h>

#include "src/base/arena.h"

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
    TLU_COLUMN_ENUM,  // a byte
    TLU_COLUMN_TEXT,  // a pointer to UTF-8
    TLU_COLUMN_CHARS, // `count` characters in place
} TluColumnKind;

typedef struct {
    const char *name; // NULL in the one column of a dataset of plain numbers
    size_t offset;
    TluColumnKind kind;
    hsize_t count;                   // of an array, or 0
    const char *(*label)(int value); // an enum's names, and NULL after the last
} TluColumn;

typedef struct {
    const char *path;
    size_t row_size;
    const TluColumn *columns;
    size_t column_count;
} TluSchema;

// Call before anything else of HDF5's.
void tlu_hdf5_start(void);

// File access as every artifact needs it.
TluHandle tlu_hdf5_access(void);

// A creation list of the given class that records no times, so that equal content is equal bytes.
TluHandle tlu_hdf5_timeless(hid_t list_class);

// These return false if HDF5 fails, and leave the cause on its error stack.
bool tlu_records_write(hid_t file, const TluSchema *schema, const void *rows, size_t count);
bool tlu_attribute_write(hid_t file, const char *name, hid_t type, const void *value);
bool tlu_attribute_write_text(hid_t file, const char *name, const char *text);

// The rows and their texts belong to `arena`.
void *tlu_records_read(hid_t file, const TluSchema *schema, TluArena *arena, size_t *count,
                       GError **error);
bool tlu_attribute_read(hid_t file, const char *name, hid_t type, void *value);
const char *tlu_attribute_read_text(hid_t file, const char *name, TluArena *arena);
