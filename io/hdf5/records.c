#include "io/hdf5/records.h"

#include <string.h>

void tlu_hdf5_start(void) {
    // After a failed write, HDF5 1.10 can crash as it closes the file again at exit.
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

TluHandle tlu_hdf5_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    // Parallel file systems often lack locks, and a file that is renamed into place needs none.
    H5Pset_file_locking(access, false, true);
    return access;
}

TluHandle tlu_hdf5_timeless(hid_t list_class) {
    hid_t list = H5Pcreate(list_class);
    H5Pset_obj_track_times(list, false);
    return list;
}

static TluHandle text_type(size_t size) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

// As h5py spells a bool.
static const char *bool_label(int value) {
    return value == 0 ? "FALSE" : value == 1 ? "TRUE" : NULL;
}

static const char *label_of(const TluColumn *column, int value) {
    return (column->kind == TLU_COLUMN_BOOL ? bool_label : column->label)(value);
}

static TluHandle element_type(const TluColumn *column) {
    const hid_t numbers[] = {H5T_NATIVE_UINT8, H5T_NATIVE_INT32,  H5T_NATIVE_UINT32,
                             H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_DOUBLE};
    if (column->kind <= TLU_COLUMN_F64)
        return H5Tcopy(numbers[column->kind]);
    if (column->kind >= TLU_COLUMN_TEXT)
        return text_type(column->kind == TLU_COLUMN_TEXT ? H5T_VARIABLE : column->count);
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    for (uint8_t value = 0; label_of(column, value); value++)
        H5Tenum_insert(type, label_of(column, value), &value);
    return type;
}

static TluHandle row_type(const TluSchema *schema) {
    if (!schema->columns[0].name)
        return element_type(&schema->columns[0]);
    hid_t row = H5Tcreate(H5T_COMPOUND, schema->row_size);
    for (const TluColumn *it = schema->columns; it < schema->columns + schema->column_count; it++) {
        g_auto(TluHandle) element = element_type(it);
        bool is_array = it->count && it->kind != TLU_COLUMN_CHARS;
        g_auto(TluHandle) array =
            is_array ? H5Tarray_create2(element, 1, &it->count) : H5I_INVALID_HID;
        H5Tinsert(row, it->name, it->offset, is_array ? array : element);
    }
    return row;
}

// Packing leaves out the structure's padding, whose bytes could be anything.
bool tlu_records_write(hid_t file, const TluSchema *schema, const void *rows, size_t count) {
    g_auto(TluHandle) in_memory = row_type(schema), on_disk = row_type(schema);
    if (schema->columns[0].name)
        H5Tpack(on_disk);
    g_auto(TluHandle) space = H5Screate_simple(1, &(hsize_t){count}, NULL);
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_DATASET_CREATE);
    hid_t dataset =
        H5Dcreate2(file, schema->path, on_disk, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool is_written =
        !count || H5Dwrite(dataset, in_memory, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows) >= 0;
    return H5Dclose(dataset) >= 0 && is_written;
}

bool tlu_attribute_write(hid_t file, const char *name, hid_t type, const void *value) {
    g_auto(TluHandle) space = H5Screate(H5S_SCALAR);
    g_auto(TluHandle) attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, type, value) >= 0;
}

bool tlu_attribute_write_text(hid_t file, const char *name, const char *text) {
    g_auto(TluHandle) type = text_type(H5T_VARIABLE);
    return tlu_attribute_write(file, name, type, (const void *)&text);
}

// HDF5 would leave a missing column as it found it.
static bool has_columns(hid_t dataset, const TluSchema *schema) {
    g_auto(TluHandle) type = H5Dget_type(dataset);
    for (size_t i = 0; i < schema->column_count; i++)
        if (schema->columns[i].name && H5Tget_member_index(type, schema->columns[i].name) < 0)
            return false;
    return true;
}

static const char *keep_text(TluArena *arena, char *text) {
    const char *kept = tlu_arena_text(arena, text);
    H5free_memory(text);
    return kept;
}

// Moves texts into the arena, and says whether each enum has a name.
static bool settle_column(const TluColumn *column, uint8_t *cell, size_t row_size, size_t count,
                          TluArena *arena) {
    bool is_sound = true;
    for (size_t row = 0; row < count && column->kind >= TLU_COLUMN_BOOL; row++, cell += row_size) {
        if (column->kind == TLU_COLUMN_TEXT)
            *(const char **)cell = keep_text(arena, *(char **)cell);
        else if (column->kind == TLU_COLUMN_CHARS)
            cell[column->count - 1] = 0;
        else
            is_sound &= label_of(column, *cell) != NULL;
    }
    return is_sound;
}

void *tlu_records_read(hid_t file, const TluSchema *schema, TluArena *arena, size_t *count,
                       GError **error) {
    g_auto(TluHandle) dataset = H5Dopen2(file, schema->path, H5P_DEFAULT);
    g_auto(TluHandle) space = H5Dget_space(dataset), type = row_type(schema);
    hssize_t points = H5Sget_simple_extent_npoints(space);
    uint8_t *rows = NULL;
    if (points >= 0 && points <= G_MAXINT32 && has_columns(dataset, schema))
        rows = tlu_arena_try_alloc(arena, (size_t)points, schema->row_size);
    bool is_read = rows && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows) >= 0;
    bool is_sound = is_read;
    for (size_t i = 0; is_read && i < schema->column_count; i++)
        is_sound &= settle_column(&schema->columns[i], rows + schema->columns[i].offset,
                                  schema->row_size, (size_t)points, arena);
    *count = is_sound ? (size_t)points : 0;
    if (!is_sound)
        tlu_error_set(error, TLU_BAD_INPUT, "its dataset %s is missing or unreadable",
                      schema->path);
    return is_sound ? rows : NULL;
}

bool tlu_attribute_read(hid_t file, const char *name, hid_t type, void *value) {
    g_auto(TluHandle) attribute = H5Aopen(file, name, H5P_DEFAULT);
    g_auto(TluHandle) space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
}

const char *tlu_attribute_read_text(hid_t file, const char *name, TluArena *arena) {
    g_auto(TluHandle) type = text_type(H5T_VARIABLE);
    char *text = NULL;
    return tlu_attribute_read(file, name, type, (void *)&text) ? keep_text(arena, text) : NULL;
}
