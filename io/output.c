#include "io/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"

enum { HEAD_BYTES = 1 << 16, LEAST_HDF5_BYTES = 512 };

typedef enum { TEXT = 1, HDF5 = 2, ONNX = 4, OTHER = 8, ANY = 15 } Content;

static const char CREDIT[] = "Written by tluforge from the artifact";
static const char PAGE_DATA[] = "<script id=\"data\" type=\"application/json\">";

// A file is of a kind if it has that kind's mark near its start, or else that kind's suffix.
static const struct {
    const char *noun, *mark, *suffix;
    unsigned marked, named; // the contents in which the mark counts, and in which the suffix does
} KINDS[] = {
    // The mark is the name of a column of the first dataset. A damaged artifact can hold anything.
    [TLU_OUTPUT_ARTIFACT] = {"an artifact", "max_index_bits", ".h5", HDF5, TEXT | OTHER},
    [TLU_OUTPUT_MODEL] = {"an ONNX model", "", ".onnx", ONNX, TEXT},
    [TLU_OUTPUT_THRESHOLDS] = {"an export of thresholds", CREDIT, ".onnx", TEXT | ONNX, TEXT},
    [TLU_OUTPUT_HEADER] = {"a C header", CREDIT, ".h", TEXT | ONNX, TEXT},
    [TLU_OUTPUT_MLIR] = {"an MLIR file", CREDIT, ".mlir", TEXT | ONNX, TEXT},
    [TLU_OUTPUT_PYTHON] = {"a Python module", CREDIT, ".py", TEXT | ONNX, TEXT},
    [TLU_OUTPUT_PAGE] = {"an HTML page", PAGE_DATA, ".html", ANY, TEXT},
    [TLU_OUTPUT_SITES] = {"a file from --write-sites", "for tluforge's --sites", .marked = TEXT},
    [TLU_OUTPUT_ARRAYS] = {"an .npz file", "\x93NUMPY", ".npz", OTHER, TEXT | OTHER},
    [TLU_OUTPUT_MEMORY] = {"a memory file", .suffix = ".mem", .named = TEXT},
    [TLU_OUTPUT_MODULES] = {"tluforge's Verilog", "module tluforge_", .marked = TEXT},
    [TLU_OUTPUT_BENCH] = {"tluforge's test bench", CREDIT, .marked = TEXT},
    [TLU_OUTPUT_SWEEP_SUMMARY] = {"a sweep's summary", "\"headline\":", .marked = TEXT},
    [TLU_OUTPUT_SWEEP_JUNIT] = {"a sweep's test report", "<testsuite name=\"tluforge\"",
                                .marked = TEXT},
    [TLU_OUTPUT_SWEEP_PAGE] = {"a sweep's page", PAGE_DATA, .marked = ANY},
};

static Content content_of(const char *head, size_t size) {
    // A model starts with its IR version, and then with the tag of a field from 2 to 8.
    if (size > 2 && head[0] == '\x08' && head[2] && strchr("\x12\x1a\x22\x28\x32\x3a\x42", head[2]))
        return ONNX;
    // The signature may follow a user block, as it does in MATLAB's files.
    if (size >= LEAST_HDF5_BYTES && tlu_bytes_hold(head, size, "\x89HDF\r\n"))
        return HDF5;
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)head[i] < ' ' && !g_ascii_isspace(head[i]))
            return OTHER;
    return TEXT;
}

static bool is_of_kind(const char *path, const char *head, size_t size, TluOutputKind kind) {
    Content content = content_of(head, size);
    g_autofree char *real = tlu_path_resolve(path);
    return (KINDS[kind].marked & content && tlu_bytes_hold(head, size, KINDS[kind].mark)) ||
           (KINDS[kind].named & content && g_str_has_suffix(real, KINDS[kind].suffix));
}

bool tlu_output_spares(const char *path, const char *input, GError **error) {
    return !path || !input || !tlu_file_is_same(path, input) ||
           tlu_bad_input(error, "the output '%s' is also an input; name another file", path);
}

bool tlu_output_check_writable(const char *path, GError **error) {
    if (!*path || g_str_has_suffix(path, "/"))
        return tlu_bad_input(error, "the output '%s' is not the name of a file", path);
    if (!tlu_file_check_replaceable(path, error))
        return false;
    g_autofree char *real = tlu_path_resolve(path), *folder = g_path_get_dirname(real);
    return access(folder, W_OK) == 0 || tlu_file_error(error, errno, "write", path);
}

bool tlu_output_refuse(const char *path, const char *noun, GError **error) {
    return tlu_bad_input(error, "'%s' exists and is not %s; move it away, or name another output",
                         path, noun);
}

bool tlu_output_check(const char *path, TluOutputKind kind, GError **error) {
    if (!tlu_output_check_writable(path, error))
        return false;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    if (!file)
        return false;
    const char *head = g_mapped_file_get_contents(file);
    size_t size = MIN(g_mapped_file_get_length(file), HEAD_BYTES);
    if (!size || is_of_kind(path, head, size, kind))
        return true;
    return content_of(head, size) == ONNX
               ? tlu_bad_input(error, "the output '%s' would replace a model; name another file",
                               path)
               : tlu_output_refuse(path, KINDS[kind].noun, error);
}
