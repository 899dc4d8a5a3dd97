#include "io/npz.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "io/file.h"
#include "src/base/memory.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_t, zip_discard)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_file_t, zip_fclose)

#define MAGIC "\x93NUMPY"
#define SUFFIX ".npy"

// The magic is followed by two bytes of version, the length of the header, and the header.
enum { VERSION_AT = sizeof MAGIC - 1, LENGTH_AT = VERSION_AT + 2, MAX_HEADER = 1 << 16 };

static const char *const CODES[] = {
    [TLU_BOOL] = "b1",   [TLU_INT8] = "i1",    [TLU_UINT8] = "u1",   [TLU_INT16] = "i2",
    [TLU_UINT16] = "u2", [TLU_INT32] = "i4",   [TLU_UINT32] = "u4",  [TLU_INT64] = "i8",
    [TLU_UINT64] = "u8", [TLU_FLOAT16] = "f2", [TLU_FLOAT32] = "f4", [TLU_FLOAT64] = "f8"};

static bool read_bytes(zip_file_t *file, void *bytes, size_t size, GError **error) {
    zip_int64_t count = zip_fread(file, bytes, size);
    return count == (zip_int64_t)size ||
           tlu_bad_input(error, "it is damaged: %s",
                         count < 0 ? zip_file_strerror(file) : "it ends early");
}

// The header is a Python dict. Returns the first group of the pattern, or "" if it does not match.
static const char *find(TluArena *arena, const char *header, const char *pattern) {
    g_auto(GStrv) parts = g_regex_split_simple(pattern, header, G_REGEX_RAW, 0);
    return tlu_arena_text(arena, parts[0] ? parts[1] : NULL);
}

static bool parse_shape(const char *text, TluShape *shape) {
    if (!*text++)
        return false;
    for (char *end; *text != ')'; text = end + strspn(end, "L, ")) {
        if (shape->rank == TLU_MAX_RANK || !g_ascii_isdigit(*text))
            return false;
        shape->dims[shape->rank++] = g_ascii_strtoll(text, &end, 10);
    }
    return tlu_shape_count(shape) >= 0;
}

static const char *read_header(TluArena *arena, zip_file_t *file, GError **error) {
    uint8_t start[LENGTH_AT];
    uint32_t length = 0;
    bool is_sound = zip_fread(file, start, sizeof start) == sizeof start &&
                    memcmp(start, MAGIC, VERSION_AT) == 0 && start[VERSION_AT] <= 3 &&
                    zip_fread(file, &length, start[VERSION_AT] == 1 ? 2 : 4) > 0 &&
                    length < MAX_HEADER;
    if (!is_sound)
        tlu_error_set(error, TLU_BAD_INPUT, "it is no NumPy array");
    char *header = is_sound ? tlu_new(arena, char, length + 1) : NULL;
    return header && read_bytes(file, header, length, error) ? header : NULL;
}

// Reading on to the end has libzip check the CRC.
static bool read_elements(TluArena *arena, zip_file_t *file, uint64_t most, bool is_big_endian,
                          TluTensor *tensor, GError **error) {
    size_t size = tlu_type_size(tensor->type), count = (size_t)tensor->count;
    if (count > most / size)
        return tlu_bad_input(error, "it is too short for its shape, %s",
                             tlu_shape_text(&tensor->shape).text);
    uint8_t *bytes = tlu_memory_has_room(count * size) ? g_try_malloc(count * size + 1) : NULL;
    if (!(tensor->data = tlu_arena_own(arena, bytes, g_free)))
        return tlu_system_error(error, TLU_OUT_OF_MEMORY);
    if (!read_bytes(file, bytes, count * size, error))
        return false;
    if (zip_fread(file, bytes + count * size, 1) != 0)
        return tlu_bad_input(error, "it is damaged: its checksum or its length is wrong");
    for (uint8_t *it = bytes; is_big_endian && it < bytes + count * size; it += size)
        for (size_t k = 0; k < size / 2; k++) {
            uint8_t byte = it[k];
            it[k] = it[size - 1 - k];
            it[size - 1 - k] = byte;
        }
    return true;
}

static const TluTensor *from_fortran(TluArena *arena, TluTensor *tensor) {
    TluShape shape = tensor->shape;
    int perm[TLU_MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        perm[axis] = shape.rank - 1 - axis;
        tensor->shape.dims[axis] = shape.dims[perm[axis]];
    }
    return tlu_tensor_transpose(arena, tensor, perm);
}

static bool read_array(TluArena *arena, zip_t *zip, const zip_stat_t *member, TluNamedArray *array,
                       GError **error) {
    g_autoptr(zip_file_t) file = zip_fopen_index(zip, member->index, 0);
    if (!file)
        return tlu_bad_input(error, "it cannot be read: %s", zip_strerror(zip));
    const char *header = read_header(arena, file, error);
    if (!header)
        return false;
    const char *code = find(arena, header, "'descr': *'([<>|=][^']*)'");
    const char *order = find(arena, header, "'fortran_order': *(True|False)");
    TluTensor *tensor = tlu_new(arena, TluTensor, 1);
    for (size_t type = 0; *code && type < G_N_ELEMENTS(CODES); type++)
        tensor->type = g_strcmp0(CODES[type], code + 1) == 0 ? type : tensor->type;
    if (!tensor->type)
        return tlu_bad_input(error,
                             "it holds %s%s, and only bools, integers and floats can be read",
                             !*code           ? "records"
                             : code[1] == 'O' ? "pickled objects"
                                              : "the type ",
                             *code && code[1] != 'O' ? code : "");
    if (!*order || !parse_shape(find(arena, header, "'shape': *(\\([^)]*\\))"), &tensor->shape))
        return tlu_bad_input(error, "its header is damaged, or it has over %d axes", TLU_MAX_RANK);
    tensor->count = tlu_shape_count(&tensor->shape);
    if (!read_elements(arena, file, MIN(member->size, INT64_MAX), *code == '>', tensor, error))
        return false;
    array->tensor = *order == 'T' ? from_fortran(arena, tensor) : tensor;
    return tlu_arena_check(arena, error);
}

GArray *tlu_npz_read(TluArena *arena, const char *path, GError **error) {
    g_autoptr(GBytes) contents = tlu_file_map(path, error);
    g_autoptr(zip_t) zip = contents ? zip_open(path, ZIP_RDONLY, NULL) : NULL;
    if (contents && !zip)
        tlu_error_set(error, TLU_BAD_INPUT,
                      "%s is no .npz file, or is damaged; write it with np.savez(path, NAME=array)",
                      path);
    GArray *arrays = zip ? tlu_arena_array(arena, sizeof(TluNamedArray)) : NULL;
    zip_stat_t member;
    for (zip_uint64_t i = 0; zip && zip_stat_index(zip, i, 0, &member) == 0; i++) {
        int length = (int)(strlen(member.name) -
                           (g_str_has_suffix(member.name, SUFFIX) ? strlen(SUFFIX) : 0));
        TluNamedArray array = {.name = tlu_arena_printf(arena, "%.*s", length, member.name)};
        if (!read_array(arena, zip, &member, &array, error)) {
            g_prefix_error(error, "%s: the array '%s': ", path, array.name);
            return NULL;
        }
        g_array_append_val(arrays, array);
    }
    return arrays;
}

// The elements are to start at a multiple of 64 bytes.
static GString *header_of(const TluTensor *tensor) {
    GString *text = g_string_new_len(MAGIC "\1\0\0\0", LENGTH_AT + 2);
    g_string_append_printf(text, "{'descr': '<%s', 'fortran_order': False, 'shape': (",
                           CODES[tensor->type]);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        g_string_append_printf(text, "%" PRId64 ",", tensor->shape.dims[axis]);
    g_string_append(text, ")}");
    g_string_append_printf(text, "%*s\n", (int)(63 - text->len % 64), "");
    memcpy(text->str + LENGTH_AT, &(uint16_t){(uint16_t)(text->len - LENGTH_AT - 2)}, 2);
    return text;
}

// Every member has the same date, so that equal arrays make equal files.
static bool add_array(TluArena *arena, zip_t *zip, const TluNamedArray *array) {
    enum { FIRST_OF_1980 = 0x21 };
    const TluTensor *tensor = tlu_tensor_unpack(arena, array->tensor);
    g_autoptr(GString) header = header_of(tensor);
    zip_buffer_fragment_t parts[] = {
        {tlu_arena_copy(arena, header->str, header->len, 1), header->len},
        {tensor->data, (size_t)tensor->count * tlu_type_size(tensor->type)}};
    zip_source_t *source = zip_source_buffer_fragment(zip, parts, tensor->count ? 2 : 1, false);
    zip_int64_t index =
        source ? zip_file_add(zip, tlu_arena_printf(arena, "%s" SUFFIX, array->name), source, 0)
               : -1;
    if (index < 0)
        zip_source_free(source);
    return index >= 0 && zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(zip, (zip_uint64_t)index, 0, FIRST_OF_1980, 0) == 0;
}

// libzip puts a new file in the draft's place, so that must be opened again to be flushed.
bool tlu_npz_write(const char *path, const GArray *arrays, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluDraft) draft = tlu_draft_new(path, error);
    if (!draft)
        return false;
    zip_t *zip = zip_open(draft->path, ZIP_TRUNCATE, NULL);
    bool is_written = zip != NULL;
    for (guint i = 0; is_written && i < arrays->len; i++)
        is_written = add_array(arena, zip, &g_array_index(arrays, TluNamedArray, i));
    if (!is_written || zip_close(zip) != 0) {
        g_autoptr(zip_t) failed = zip;
        return tlu_system_error(error, "cannot write %s: %s", path,
                                failed ? zip_strerror(failed) : strerror(errno));
    }
    close(draft->descriptor);
    draft->descriptor = open(draft->path, O_RDONLY | O_CLOEXEC);
    return tlu_draft_commit(draft, error);
}
