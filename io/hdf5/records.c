#include "io/hdf5/records.h"

#include <string.h>

#include "src/base/pages.h"

enum { MAX_COLUMNS = 64 };

static const size_t NUMBER_SIZES[] = {1, 4, 4, 8, 8, 8, 1}; // by kind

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

hid_t tlu_dataset_create(hid_t file, const char *path, hid_t type, hsize_t count) {
    g_auto(TluHandle) space = H5Screate_simple(1, &count, NULL),
                      creation = tlu_hdf5_timeless(H5P_DATASET_CREATE);
    return H5Dcreate2(file, path, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
}

static TluHandle text_type(size_t size, H5T_cset_t characters) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, characters);
    return type;
}

static bool is_enum(const TluColumn *column) {
    return column->kind == TLU_COLUMN_BOOL || column->labels || column->label;
}

// NULL if the enum has no such value.
static const char *label_of(const TluColumn *column, guint value) {
    static const char *const TRUTHS[] = {"FALSE", "TRUE", NULL}; // as h5py spells a bool
    const char *const *labels = column->kind == TLU_COLUMN_BOOL ? TRUTHS : column->labels;
    if (!labels)
        return column->label((int)value);
    return value < g_strv_length((char **)labels) ? labels[value] : NULL;
}

static TluHandle element_type(const TluColumn *column, size_t width) {
    const hid_t numbers[] = {H5T_NATIVE_UINT8, H5T_NATIVE_INT32,  H5T_NATIVE_UINT32,
                             H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_DOUBLE};
    if (column->kind == TLU_COLUMN_TEXT)
        return text_type(width, H5T_CSET_UTF8);
    if (!is_enum(column))
        return H5Tcopy(numbers[column->kind]);
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    for (uint8_t value = 0; label_of(column, value); value++)
        H5Tenum_insert(type, label_of(column, value), &value);
    return type;
}

// Rows as they lie in the file. They have no padding, whose bytes could be anything. Each text is
// in place, as wide as the longest in its column, because HDF5 keeps texts of varying length in a
// heap that has no checksum, and crashes if that is damaged.
typedef struct {
    const TluSchema *schema;
    size_t widths[MAX_COLUMNS], row_size;
} Packing;

static void add_column(Packing *packing, size_t number, size_t text_width) {
    const TluColumn *column = &packing->schema->columns[number];
    packing->widths[number] = column->kind == TLU_COLUMN_TEXT
                                  ? text_width
                                  : MAX(column->size, NUMBER_SIZES[column->kind]);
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
        hsize_t count = packing->widths[i] / H5Tget_size(element);
        g_auto(TluHandle) array =
            count > 1 ? H5Tarray_create2(element, 1, &count) : H5I_INVALID_HID;
        H5Tinsert(row, columns[i].name, offset, count > 1 ? array : element);
    }
    return row;
}

static void *member_of(const TluSchema *schema, const void *rows, size_t row, size_t column) {
    return (uint8_t *)rows + row * schema->row_size + schema->columns[column].offset;
}

bool tlu_records_equal(const TluSchema *schema, TluRows a, TluRows b, size_t first) {
    for (size_t row = first; a.count == b.count && row < a.count; row++)
        for (size_t i = 0; i < schema->column_count; i++)
            if (memcmp(member_of(schema, a.data, row, i), member_of(schema, b.data, row, i),
                       schema->columns[i].size) != 0)
                return false;
    return a.count == b.count;
}

static Packing measure_rows(const TluSchema *schema, const TluRows *parts, size_t count) {
    Packing packing = {.schema = schema};
    for (size_t i = 0; i < schema->column_count; i++) {
        size_t longest = 0;
        for (size_t k = 0; k < count && schema->columns[i].kind == TLU_COLUMN_TEXT; k++)
            for (size_t row = 0; row < parts[k].count; row++)
                longest = MAX(longest, strlen(*(char **)member_of(schema, parts[k].data, row, i)));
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

// Returns false if an enum holds a value that has no name.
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
            } else if (!is_enum(column) || label_of(column, (uint8_t)*packed)) {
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

bool tlu_records_write(const TluRecordFile *file, const TluSchema *schema, const TluRows *parts,
                       size_t part_count) {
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
        end = pack(&packing, parts[k].data, parts[k].count, end);
    seal(file, &packing, packed, count);
    g_auto(TluHandle) type = row_type(&packing);
    hid_t dataset = tlu_dataset_create(file->id, schema->path, type, count);
    bool is_written = H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed) >= 0;
    return H5Dclose(dataset) >= 0 && is_written;
}

// Fails if a column is missing, since HDF5 would not report that.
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

bool tlu_records_read(const TluRecordFile *file, const TluSchema *schema, TluArena *arena,
                      TluRows *rows, GError **error) {
    *rows = (TluRows){.row_size = schema->row_size};
    rows->data = schema->since > file->version ? tlu_arena_alloc(arena, 0, schema->row_size)
                                               : read_rows(file, schema, arena, &rows->count);
    return rows->data ||
           tlu_bad_input(error, "its dataset %s is missing or unreadable", schema->path);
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
