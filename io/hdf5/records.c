#include "io/hdf5/records.h"

#include <string.h>

#include "io/hdf5/stream.h"

enum { MAX_COLUMNS = 64, BLOCK_BYTES = 1 << 16 };

static const size_t NUMBER_SIZES[] = {1, 4, 4, 8, 8, 8, 1}; // by kind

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

// Columns that are neighbours in memory too are copied as one.
typedef struct {
    size_t offset, size;
    bool is_text;
} Span;

static size_t find_spans(const Packing *packing, Span *spans) {
    size_t count = 0;
    for (size_t i = 0; i < packing->schema->column_count; i++) {
        const TluColumn *column = &packing->schema->columns[i];
        Span span = {column->offset, packing->widths[i], column->kind == TLU_COLUMN_TEXT};
        Span *last = &spans[count - (count > 0)];
        if (count && !span.is_text && !last->is_text && last->offset + last->size == span.offset)
            last->size += span.size;
        else
            spans[count++] = span;
    }
    return count;
}

static void pack(const Packing *packing, const char *rows, size_t count, char *packed) {
    Span spans[MAX_COLUMNS];
    const Span *end = spans + find_spans(packing, spans);
    if (end == spans + 1 && !spans->is_text && spans->size == packing->schema->row_size) {
        memcpy(packed, rows, count * spans->size);
        return;
    }
    for (; count--; rows += packing->schema->row_size)
        for (const Span *it = spans; it < end; packed += it++->size)
            if (it->is_text) // the rest of its column becomes zeros
                strncpy(packed, *(char *const *)(rows + it->offset), it->size);
            else
                memcpy(packed, rows + it->offset, it->size);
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

// The rows are packed a block at a time, so that they are never in memory twice.
bool tlu_records_write(const TluRecordFile *file, const TluSchema *schema, const TluRows *parts,
                       size_t part_count) {
    Packing packing = measure_rows(schema, parts, part_count);
    uint64_t count = 0;
    for (size_t k = 0; k < part_count; k++)
        count += parts[k].count;
    tlu_hasher_add(file->seal, &count, sizeof count);
    size_t block = MIN(count, BLOCK_BYTES / (packing.row_size + 1) + 1);
    g_auto(TluHandle) type = row_type(&packing);
    TluStream stream = tlu_stream_open(file->id, schema->path, type, count);
    for (size_t k = 0; k < part_count; k++)
        for (size_t row = 0; row < parts[k].count; row += block) {
            size_t rows = MIN(block, parts[k].count - row), size = rows * packing.row_size;
            char *packed = tlu_stream_room(&stream, size);
            pack(&packing, (const char *)parts[k].data + row * schema->row_size, rows, packed);
            tlu_hasher_add(file->seal, packed, size);
        }
    return tlu_stream_close(&stream);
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
    tlu_hasher_add(file->seal, &(uint64_t){*count}, sizeof(uint64_t));
    tlu_hasher_add(file->seal, packed, *count * packing.row_size);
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
