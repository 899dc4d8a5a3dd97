#include "io/witness/folder.h"

#include <errno.h>
#include <glib/gstdio.h>

#include "io/file.h"
#include "io/npz.h"
#include "io/output.h"
#include "io/text.h"
#include "src/exec/samples.h"

#define EZKL_INPUT "input.json"

static bool could_be_written(const char *name) {
    return g_regex_match_simple(
               "^((site|range|failure|sample)[0-9]+|disagreement)(-(low|high|(input|goal|attempt)[0-9]+))*\\.(npz|json)$",
               name, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0) ||
           g_str_equal(name, EZKL_INPUT);
}

json_t *tlu_witness_summary_read(const char *path, GError **error) {
    g_autofree char *file = g_file_test(path, G_FILE_TEST_IS_DIR)
                                ? g_build_filename(path, TLU_WITNESS_SUMMARY, NULL)
                                : g_strdup(path);
    g_autofree char *text = tlu_text_read(file, error);
    g_autoptr(json_t) summary = text ? json_loads(text, 0, NULL) : NULL;
    if (json_is_array(json_object_get(summary, "witnesses")) &&
        json_is_array(json_object_get(summary, "ranges")))
        return g_steal_pointer(&summary);
    return text ? tlu_error_set(error, TLU_BAD_INPUT, "%s is not what `tluforge witness` writes",
                                file)
                : NULL;
}

// The set of the files that an earlier search listed. The caller frees it.
static GHashTable *earlier_files(const char *folder) {
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) summary = tlu_witness_summary_read(folder, NULL);
    for (json_int_t i = 0; i < tlu_json_count(summary, "files"); i++) {
        const char *name = json_string_value(tlu_json_item(summary, "files", (size_t)i));
        if (name && could_be_written(name))
            g_hash_table_add(names, g_strdup(name));
    }
    if (summary)
        g_hash_table_add(names, g_strdup(TLU_WITNESS_SUMMARY));
    return names;
}

static bool check_file(const char *path, bool is_earlier, const GArray *spared, GError **error) {
    for (guint i = 0; i < spared->len; i++)
        if (!tlu_output_spares(path, g_array_index(spared, char *, i), error))
            return false;
    return is_earlier ? tlu_output_check_writable(path, error)
                      : tlu_output_refuse(path, "from an earlier search", error);
}

bool tlu_witness_folder_check(const char *folder, const GArray *spared, GError **error) {
    if (!*folder ||
        (g_file_test(folder, G_FILE_TEST_EXISTS) && !g_file_test(folder, G_FILE_TEST_IS_DIR)))
        return tlu_bad_input(error, "'%s' is not a folder; name another output", folder);
    g_autofree char *summary = g_build_filename(folder, TLU_WITNESS_SUMMARY, NULL);
    g_autoptr(GDir) listing = tlu_folder_make(folder, error) ? g_dir_open(folder, 0, error) : NULL;
    if (!listing || !tlu_output_check_writable(summary, error))
        return false;
    g_autoptr(GHashTable) earlier = earlier_files(folder);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if ((could_be_written(name) || g_str_equal(name, TLU_WITNESS_SUMMARY)) &&
            !check_file(path, g_hash_table_contains(earlier, name), spared, error))
            return false;
    }
    return true;
}

static bool write_arrays(const char *path, const TluNet *net, const TluTensor *const *inputs,
                         GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    GArray *arrays = tlu_arena_array(arena, sizeof(TluNamedArray));
    for (guint i = 0; i < net->inputs->len; i++) {
        const TluNetNode *node = net->inputs->pdata[i];
        TluTensor *array = tlu_tensor_new(arena, tlu_array_type(node), &node->shape);
        tlu_tensor_copy(array, 0, inputs[i], 0, array->count);
        // A runtime has no place for state, and starts from the same as `run` does.
        const TluTensor *initial = tlu_net_is_state(node) ? tlu_initial_state(arena, node) : NULL;
        bool is_implied = initial && tlu_field_equal(tlu_field_from_tensor(arena, initial),
                                                     tlu_field_from_tensor(arena, array));
        g_array_append_vals(arrays, &(TluNamedArray){node->name, array}, !is_implied);
    }
    return tlu_arena_check(arena, error) && tlu_npz_write(path, arrays, error);
}

static bool write_for_ezkl(const char *path, const TluNet *net, const TluTensor *const *inputs,
                           GError **error) {
    json_t *lists = json_array();
    g_autoptr(json_t) document = json_pack("{so}", "input_data", lists);
    for (guint k = 0; k < net->inputs->len; k++) {
        json_t *list = json_array();
        for (int64_t i = 0; i < inputs[k]->count; i++) {
            double x = tlu_tensor_get(inputs[k], i);
            json_array_append_new(list, tlu_type_is_float(inputs[k]->type)
                                            ? json_real(x)
                                            : json_integer((json_int_t)x));
        }
        json_array_append_new(lists, list);
    }
    return tlu_json_save(document, path, NULL, error);
}

typedef struct {
    const char *name;
    const TluRecord *record;
} Entry;

static GArray *list_entries(TluArena *arena, const json_t *document, const GArray *files,
                            bool is_for_ezkl) {
    GArray *entries = tlu_arena_array(arena, sizeof(Entry));
    const char *first = tlu_json_word(tlu_json_item(document, "broken", 0), "file");
    for (json_int_t i = tlu_json_count(document, "failures"); i-- > 0;) {
        const json_t *failure = tlu_json_item(document, "failures", (size_t)i);
        first =
            tlu_json_says(failure, "status", "confirmed") ? tlu_json_word(failure, "file") : first;
    }
    for (guint i = 0; i < files->len; i++) {
        TluWitnessFile it = g_array_index(files, TluWitnessFile, i);
        Entry own[] = {{tlu_arena_printf(arena, "%s.npz", it.stem), it.record},
                       {tlu_arena_printf(arena, "%s.json", it.stem), it.record},
                       {EZKL_INPUT, it.record}};
        g_array_append_vals(entries, own,
                            !is_for_ezkl || !it.is_evidence ? 1
                            : g_str_equal(own->name, first) ? 3
                                                            : 2);
    }
    return entries;
}

// The summary comes before its files, so that a run that is killed leaves none that is not listed.
bool tlu_witness_folder_write(const char *folder, json_t *document, const GArray *files,
                              const TluNet *net, bool is_for_ezkl, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GHashTable) earlier = earlier_files(folder);
    g_autofree const char **old = (const char **)g_hash_table_get_keys_as_array(earlier, NULL);
    for (const char **it = old; *it; it++) {
        g_autofree char *path = g_build_filename(folder, *it, NULL);
        if (could_be_written(*it) && g_unlink(path) != 0 && errno != ENOENT)
            return tlu_file_error(error, errno, "remove", path);
    }
    const GArray *entries = list_entries(arena, document, files, is_for_ezkl);
    json_t *names = json_array();
    for (guint i = 0; i < entries->len; i++)
        json_array_append_new(names, json_string(g_array_index(entries, Entry, i).name));
    json_object_set_new(document, "files", names);
    g_autofree char *summary = g_build_filename(folder, TLU_WITNESS_SUMMARY, NULL);
    bool is_done = tlu_json_save(document, summary, NULL, error);
    for (guint i = 0; is_done && i < entries->len; i++) {
        Entry it = g_array_index(entries, Entry, i);
        g_autofree char *path = g_build_filename(folder, it.name, NULL);
        is_done = (g_str_has_suffix(it.name, ".npz") ? write_arrays : write_for_ezkl)(
            path, net, tlu_record_inputs(arena, net, it.record), error);
    }
    return is_done;
}
