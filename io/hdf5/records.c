#include "io/hdf5/records.h"

#include <string.h>

#include "src/base/pages.h"

enum { MAX_COLUMNS = 64 };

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

static TluHandle text_type(size_t size, H5T_cset_t characters) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, characters);
    return type;
}

// As h5py spells a bool.
static const char *bool_label(int value) {
    return value == 0 ? "FALSE" : value == 1 ? "TRUE" : NULL;
}

static const char *label_of(const TluColumn *column, int value) {
    if (column->labels)
        return (guint)value < g_strv_length((char **)column->labels) ? column->labels[value] : NULL;
    return (column->kind == TLU_COLUMN_BOOL ? bool_label : column->label)(value);
}

static TluHandle element_type(const TluColumn *column, size_t width) {
    const hid_t numbers[] = {H5T_NATIVE_UINT8, H5T_NATIVE_INT32,  H5T_NATIVE_UINT32,
                             H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_DOUBLE};
    if (column->kind <= TLU_COLUMN_F64)
        return H5Tcopy(numbers[column->kind]);
    if (column->kind == TLU_COLUMN_TEXT)
        return text_type(width, H5T_CSET_UTF8);
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    for (uint8_t value = 0; label_of(column, value); value++)
        H5Tenum_insert(type, label_of(column, value), &value);
    return type;
}

// Rows as they lie in the file: with no padding, whose bytes could be anything, and with each text
// in place, as wide as its column's longest. HDF5 keeps texts of varying length in a heap with no
// checksum, and crashes if that is damaged.
typedef struct {
    const TluSchema *schema;
    size_t widths[MAX_COLUMNS], row_size;
} Packing;

static void add_column(Packing *packing, size_t number, size_t text_width) {
    static const size_t SIZES[] = {1, 4, 4, 8, 8, 8, 1, 1};
    const TluColumn *column = &packing->schema->columns[number];
    packing->widths[number] =
        column->kind == TLU_COLUMN_TEXT ? text_width : SIZES[column->kind] * MAX(column->count, 1);
    packing->row_size += packing->widths[number];
}

static TluHandle row_type(const Packing *packing) {
    const TluColumn *columns = packing->schema->columns;
    if (!columns[0].name)
        return element_type(&columns[0], 0);
    hid_t row = H5Tcreate(H5T_COMPOUND, packing->row_size);
    for (size_t i = 0, offset = 0; i < packing->schema->column_count;
         offset += packing->widths[i++]) {
        if (!packing->widths[i])
            continue;
        g_auto(TluHandle) element = element_type(&columns[i], packing->widths[i]);
        g_auto(TluHandle) array =
            columns[i].count ? H5Tarray_create2(element, 1, &columns[i].count) : H5I_INVALID_HID;
        H5Tinsert(row, columns[i].name, offset, columns[i].count ? array : element);
    }
    return row;
}

static void *member_of(const TluSchema *schema, const void *rows, size_t row, size_t column) {
    return (uint8_t *)rows + row * schema->row_size + schema->columns[column].offset;
}

static Packing measure_rows(const TluSchema *schema, const TluRows *parts, size_t count) {
    Packing packing = {.schema = schema};
    for (size_t i = 0; i < schema->column_count; i++) {
        size_t longest = 0;
        for (size_t k = 0; k < count && schema->columns[i].kind == TLU_COLUMN_TEXT; k++)
            for (size_t row = 0; row < parts[k].count; row++)
                longest = MAX(longest, strlen(*(char **)member_of(schema, parts[k].rows, row, i)));
        add_column(&packing, i, longest + 1);
    }
    return packing;
}

// Returns where the rows end.
static char *pack(const Packing *packing, const void *rows, size_t count, char *packed) {
    const TluSchema *schema = packing->schema;
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < schema->column_count; packed += packing->widths[i++])
            if (schema->columns[i].kind == TLU_COLUMN_TEXT)
                g_strlcpy(packed, *(char **)member_of(schema, rows, row, i), packing->widths[i]);
            else
                memcpy(packed, member_of(schema, rows, row, i), packing->widths[i]);
    return packed;
}

// Returns whether each enum has a name.
static bool unpack(const Packing *packing, char *packed, size_t count, void *rows,
                   TluArena *arena) {
    const TluSchema *schema = packing->schema;
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < schema->column_count; packed += packing->widths[i++]) {
            const TluColumn *column = &schema->columns[i];
            if (!packing->widths[i])
                continue;
            if (column->kind == TLU_COLUMN_TEXT) {
                packed[packing->widths[i] - 1] = 0;
                *(const char **)member_of(schema, rows, row, i) = tlu_arena_text(arena, packed);
            } else if (column->kind < TLU_COLUMN_BOOL || label_of(column, (uint8_t)*packed)) {
                memcpy(member_of(schema, rows, row, i), packed, packing->widths[i]);
            } else {
                return false;
            }
        }
    return true;
}

static void seal(const TluRecordFile *file, const Packing *packing, const char *packed,
                 size_t count) {
    tlu_hasher_add(file->seal, &(uint64_t){count}, sizeof(uint64_t));
    tlu_hasher_add(file->seal, packed, count * packing->row_size);
}

bool tlu_records_write_parts(const TluRecordFile *file, const TluSchema *schema,
                             const TluRows *parts, size_t part_count) {
    Packing packing = measure_rows(schema, parts, part_count);
    size_t count = 0;
    for (size_t k = 0; k < part_count; k++)
        count += parts[k].count;
    g_autofree char *packed = g_try_malloc0_n(count + 1, packing.row_size);
    if (!packed)
        return false;
    tlu_pages_enlarge(packed, count * packing.row_size);
    char *end = packed;
    for (size_t k = 0; k < part_count; k++)
        end = pack(&packing, parts[k].rows, parts[k].count, end);
    seal(file, &packing, packed, count);
    g_auto(TluHandle) type = row_type(&packing),
                      space = H5Screate_simple(1, &(hsize_t){count}, NULL);
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_DATASET_CREATE);
    hid_t dataset =
        H5Dcreate2(file->id, schema->path, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool is_written = H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed) >= 0;
    return H5Dclose(dataset) >= 0 && is_written;
}

bool tlu_records_write(const TluRecordFile *file, const TluSchema *schema, const void *rows,
                       size_t count) {
    return tlu_records_write_parts(file, schema, &(TluRows){rows, count}, 1);
}

// Fails if a column is missing, which HDF5 would pass over in silence.
static bool measure_dataset(hid_t dataset, int version, Packing *packing) {
    g_auto(TluHandle) type = H5Dget_type(dataset);
    for (size_t i = 0; i < packing->schema->column_count; i++) {
        const char *name = packing->schema->columns[i].name;
        if (packing->schema->columns[i].since > version ||
            (packing->schema->columns[i].is_optional && H5Tget_member_index(type, name) < 0))
            continue;
        g_auto(TluHandle) member =
            name ? H5Tget_member_type(type, (unsigned)H5Tget_member_index(type, name))
                 : H5Tcopy(type);
        if (H5Tget_size(member) == 0)
            return false;
        add_column(packing, i, H5Tget_size(member));
    }
    return true;
}

static void *read_rows(const TluRecordFile *file, const TluSchema *schema, TluArena *arena,
                       size_t *count) {
    g_auto(TluHandle) dataset = H5Dopen2(file->id, schema->path, H5P_DEFAULT);
    g_auto(TluHandle) space = H5Dget_space(dataset);
    g_autoptr(TluArena) scratch = tlu_arena_new();
    Packing packing = {.schema = schema};
    *count = (size_t)H5Sget_simple_extent_npoints(space);
    if (*count > G_MAXINT32 || !measure_dataset(dataset, file->version, &packing))
        return NULL;
    g_auto(TluHandle) type = row_type(&packing);
    char *packed = tlu_arena_try_alloc(scratch, *count, packing.row_size);
    void *rows = tlu_arena_try_alloc(arena, *count, schema->row_size);
    if (!packed || !rows || H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed) < 0)
        return NULL;
    seal(file, &packing, packed, *count);
    return unpack(&packing, packed, *count, rows, arena) ? rows : NULL;
}

void *tlu_records_read(const TluRecordFile *file, const TluSchema *schema, TluArena *arena,
                       size_t *count, GError **error) {
    *count = 0;
    void *rows = schema->since > file->version ? tlu_arena_alloc(arena, 0, schema->row_size)
                                               : read_rows(file, schema, arena, count);
    if (!rows)
        tlu_error_set(error, TLU_BAD_INPUT, "its dataset %s is missing or unreadable",
                      schema->path);
    return rows;
}

bool tlu_attribute_write(hid_t file, const char *name, hid_t type, const void *value) {
    g_auto(TluHandle) space = H5Screate(H5S_SCALAR);
    g_auto(TluHandle) attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, type, value) >= 0;
}

bool tlu_attribute_write_text(hid_t file, const char *name, const char *text) {
    g_auto(TluHandle) type = text_type(strlen(text) + 1, H5T_CSET_ASCII);
    return tlu_attribute_write(file, name, type, text);
}

bool tlu_attribute_read(hid_t file, const char *name, hid_t type, void *value) {
    g_auto(TluHandle) attribute = H5Aopen(file, name, H5P_DEFAULT);
    g_auto(TluHandle) space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
}

TluHashText tlu_attribute_read_text(hid_t file, const char *name) {
    TluHashText value = {""};
    g_auto(TluHandle) type = text_type(sizeof value.text, H5T_CSET_ASCII);
    return tlu_attribute_read(file, name, type, value.text) ? value : (TluHashText){""};
}
