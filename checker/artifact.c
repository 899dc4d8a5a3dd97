// Reads the artifact. Columns are found by name, and HDF5 converts each to int64 or double.
#include "check.h"

#include <hdf5.h>

struct Artifact file;
static hid_t root;

static hid_t dataset(const char *name) {
    hid_t data = H5Dopen2(root, name, H5P_DEFAULT);
    require(data >= 0, "its dataset %s is missing or damaged", name);
    return data;
}

static int64_t count_rows(const char *name) {
    return H5Sget_simple_extent_npoints(H5Dget_space(dataset(name)));
}

static void *read_rows(const char *name, hid_t type, int64_t *count) {
    void *rows = allocate(*count = count_rows(name), H5Tget_size(type));
    herr_t status = H5Dread(dataset(name), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows);
    require(status >= 0, "its dataset %s is damaged", name);
    return rows;
}

// HDF5 would leave a missing column at zero, so each is looked up first.
static hid_t column_type(const char *name, const char *column) {
    hid_t row = H5Dget_type(dataset(name));
    require(H5Tget_member_index(row, column) >= 0, "its %s have no column '%s'", name, column);
    return H5Tget_member_type(row, H5Tget_member_index(row, column));
}

// `columns` declares the members of a struct. All are integers, but for an instruction's value.
static void *read_records(const char *name, const char *columns, size_t size, int64_t *count) {
    hid_t row = H5Tcreate(H5T_COMPOUND, size);
    char column[32];
    for (int at = 0, n = 0; sscanf(columns, "%31[a-z_]%n", column, &n) == 1;) {
        hsize_t extent = columns[n] == '[' ? strtoul(&columns[n + 1], NULL, 10) : 1;
        hid_t type = strcmp(column, "value") ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE;
        column_type(name, column);
        H5Tinsert(row, column, at, extent > 1 ? H5Tarray_create2(type, 1, &extent) : type);
        at += 8 * extent, columns += n + strspn(&columns[n], "[0123456789], ");
    }
    return read_rows(name, row, count);
}

static Texts read_texts(const char *name, const char *column) {
    hid_t text = column_type(name, column), row = H5Tcreate(H5T_COMPOUND, H5Tget_size(text) + 1);
    sane(H5Tget_class(text) == H5T_STRING && !H5Tis_variable_str(text));
    H5Tinsert(row, column, 0, text);
    Texts texts;
    char *rows = read_rows(name, row, &texts.count);
    texts.at = allocate(texts.count, sizeof *texts.at);
    for (int64_t i = 0; i < texts.count; i++)
        texts.at[i] = &rows[i * H5Tget_size(row)], texts.at[i][H5Tget_size(text)] = 0;
    return texts;
}

static bool attribute_is(const char *name, hid_t type, const void *value, size_t size) {
    char found[16] = {0};
    hid_t attribute = H5Aopen(root, name, H5P_DEFAULT);
    return H5Sget_simple_extent_npoints(H5Aget_space(attribute)) == 1 &&
           H5Aread(attribute, type, found) >= 0 && !memcmp(found, value, size);
}

#define NUMBERS(list, type) (file.list.at = read_rows(#list, type, &file.list.count))
#define RECORDS(list, name, columns)                                                               \
    (file.list.at = read_records(name, columns, sizeof *file.list.at, &file.list.count))
#define READ(list, Type) RECORDS(list, #list, Type##_columns)

void read_artifact(const char *path) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL), H5PLset_loading_state(0);
    root = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, 16);
    expect(attribute_is("format", text, "tluforge", 9), "%s cannot be read as an artifact", path);
    bool is_current = attribute_is("format_version", H5T_NATIVE_INT, &(int){3}, sizeof(int));
    expect(is_current && H5Lexists(root, "weights", H5P_DEFAULT) > 0 && count_rows("weights"),
           "%s has no weights, or is not of format 3; compile the model --with-weights", path);
    require(attribute_is("verdict", text, "pass", sizeof "pass"), "its verdict is not a pass");
    READ(sites, Site), READ(inputs, IndexRule), READ(cells, Cell), READ(rebases, Rebase);
    READ(table_index, Table), READ(results, Result), READ(net_nodes, NodeRow);
    READ(settings, Rule), READ(site_settings, Option);
    RECORDS(options, "settings", Option_columns), RECORDS(weight_index, "weight_index", "size");
    RECORDS(code, "code", "op, precision, operands[3], value");
    RECORDS(net_code, "net_code", "op, precision, operands[3], value");
    NUMBERS(forms, H5T_NATIVE_INT64), NUMBERS(net_words, H5T_NATIVE_INT64);
    NUMBERS(weights, H5T_NATIVE_UINT8), NUMBERS(net_texts, H5T_NATIVE_UINT8);
    NUMBERS(params, H5T_NATIVE_DOUBLE);
    file.names = read_texts("sites", "name"), file.datasets = read_texts("table_index", "dataset");
    file.premises = read_texts("premises", "text"), file.skipped = read_texts("skipped", "node");
    file.patterns = read_texts("site_settings", "pattern");
    sane(file.settings.count == 1 && file.settings.at->limit_bits >= 0);
    require(!count_rows("wrong_entries") && !count_rows("risks"), "it lists faults or risks");
    require(!file.skipped.count || !file.settings.at->fail_on_skipped, "it lists skipped nodes");
}

const int64_t *take(Words *words, int64_t count) {
    sane(count >= 0 && count <= words->count);
    words->at += count, words->count -= count;
    return words->at - count;
}

int64_t *read_entries(int64_t table, int64_t count) {
    hid_t data = dataset(file.datasets.at[table]), space = H5Dget_space(data);
    hsize_t shape[H5S_MAX_RANK], start[2] = {file.table_index.at[table].row}, row[2] = {1, count};
    sane(H5Sget_simple_extent_dims(space, shape, NULL) == 2 && start[0] < shape[0]);
    require(shape[1] == row[1], "its table has not one entry for each index");
    int64_t *entries = allocate(count, sizeof *entries);
    hid_t memory = H5Screate_simple(2, row, NULL);
    sane(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, row, NULL) >= 0);
    sane(H5Dread(data, H5T_NATIVE_INT64, memory, space, H5P_DEFAULT, entries) >= 0);
    H5Sclose(memory), H5Sclose(space), H5Dclose(data);
    return entries;
}
