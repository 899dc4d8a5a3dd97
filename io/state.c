#include "io/state.h"

#include "io/file.h"
#include "io/lock.h"
#include "io/output.h"
#include "io/settings.h"

static const char IDENTITY[] = "identity.json", SPOOL[] = "spool";

static json_t *options_of(const TluSettings *settings, TluMethod method) {
    json_t *options = tlu_json_settings(settings), *dimensions = json_object(),
           *ranges = json_array();
    for (size_t i = 0; i < settings->dimension_count; i++)
        json_object_set_new(dimensions, settings->dimensions[i].name,
                            json_integer(settings->dimensions[i].extent));
    for (size_t i = 0; i < settings->assumption_count; i++) {
        const TluAssumption *it = &settings->assumptions[i];
        json_array_append_new(ranges, json_sprintf("%s=%.17g:%.17g", it->tensor, it->lo, it->hi));
    }
    tlu_json_add(options, "{ss so so ss}", "method", TLU_METHODS[method], "dim", dimensions,
                 "ranges", ranges, "ezkl_settings", settings->ezkl.text);
    return options;
}

json_t *tlu_fingerprint(const TluHash *input, const TluSettings *settings, TluMethod method,
                        GError **error) {
    static TluHashText build; // runs are opened one at a time
    TluHash hash;
    if (!*build.text && !tlu_file_hash("/proc/self/exe", &hash, error))
        return NULL;
    build = *build.text ? build : tlu_hash_text(&hash);
    return json_pack("{ss ss so}", "build", build.text, "model", tlu_hash_text(input).text,
                     "options", options_of(settings, method));
}

TluSpool *tlu_fingerprint_spool(TluArena *arena, const json_t *fingerprint, const char *path,
                                GError **error) {
    g_autofree char *key = tlu_json_dump(fingerprint, JSON_SORT_KEYS);
    return tlu_spool_open(arena, path, key, error);
}

static bool is_present(const char *path) {
    return g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK);
}

// The fingerprint is written first, so a spool with none beside it is someone else's file.
static bool check_is_state(const TluState *state, GError **error) {
    if (!is_present(state->identity))
        return !is_present(state->spool) ||
               tlu_output_refuse(state->spool, "part of a --state", error);
    g_autoptr(json_t) fingerprint = g_file_test(state->identity, G_FILE_TEST_IS_REGULAR)
                                        ? json_load_file(state->identity, 0, NULL)
                                        : NULL;
    return (json_object_get(fingerprint, "build") && json_object_get(fingerprint, "options")) ||
           tlu_output_refuse(state->identity, "part of a --state", error);
}

bool tlu_state_check_output(const TluState *state, const char *path, GError **error) {
    const char *names[] = {IDENTITY, SPOOL, TLU_LOCK_FILE};
    for (size_t i = 0; state->folder && i < G_N_ELEMENTS(names); i++) {
        g_autofree char *own = g_build_filename(state->folder, names[i], NULL);
        if (tlu_paths_coincide(own, path))
            return tlu_bad_input(error, "the output '%s' is a file of --state; name another", path);
    }
    return true;
}

bool tlu_state_open(TluState *state, TluArena *arena, const char *folder, GError **error) {
    g_autofree char *whole = g_canonicalize_filename(folder, NULL);
    *state = (TluState){
        folder, tlu_arena_take(arena, g_build_filename(folder, IDENTITY, NULL)),
        tlu_arena_take(arena, g_build_filename(folder, SPOOL, NULL)),
        tlu_arena_take(arena, g_compute_checksum_for_string(G_CHECKSUM_SHA1, whole, -1))};
    TluLock lock;
    return check_is_state(state, error) && tlu_lock_open(&lock, arena, folder, error) &&
           tlu_lock_take(&lock, 0, false, error);
}

static bool differ(const json_t *a, const json_t *b, const char *key) {
    return !json_equal(json_object_get(a, key), json_object_get(b, key));
}

static char *describe_difference(json_t *earlier, json_t *fingerprint) {
    if (differ(earlier, fingerprint, "build"))
        return g_strdup("another build of tluforge");
    if (differ(earlier, fingerprint, "model"))
        return g_strdup("another model");
    json_t *before = json_object_get(earlier, "options"),
           *now = json_object_get(fingerprint, "options"), *value;
    const char *key;
    json_object_foreach(before, key, value) {
        g_autofree char *name = g_strdelimit(g_strdup(key), "_", '-'),
                        *was = tlu_json_dump(value, JSON_ENCODE_ANY);
        if (differ(before, now, key))
            return g_strdup_printf("other options, where %s was %.60s", name, was);
    }
    return g_strdup("other options");
}

TluSpool *tlu_state_spool(const TluState *state, TluArena *arena, json_t *fingerprint,
                          GError **error) {
    g_autoptr(json_t) earlier = json_load_file(state->identity, 0, NULL);
    if (earlier && !json_equal(earlier, fingerprint)) {
        g_autofree char *difference = describe_difference(earlier, fingerprint);
        return tlu_error_set(
            error, TLU_BAD_INPUT,
            "the state in %s is from %s; remove it to start afresh, or name another folder",
            state->folder, difference);
    }
    return earlier || tlu_json_save(fingerprint, state->identity, "identity", error)
               ? tlu_fingerprint_spool(arena, fingerprint, state->spool, error)
               : NULL;
}
