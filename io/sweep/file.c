#include "io/sweep/file.h"

#include <glob.h>
#include <stdlib.h>

#include "io/option_table.h"
#include "io/yaml.h"

enum { MAX_RUNS = 100000, MAX_ID_LENGTH = 100, ID_HASH_DIGITS = 12 };

typedef struct {
    TluYaml yaml;
    TluArena *arena;
    const char *folder;
    json_t *options, *combinations;
    GArray *runs;
    GHashTable *by_name; // the options of each run
} Reader;

static char *own(const Reader *self, char *text) {
    return tlu_arena_take(self->arena, text);
}

static const char *absolute(const Reader *self, const char *path) {
    return g_path_is_absolute(path) ? path : own(self, g_build_filename(self->folder, path, NULL));
}

static bool names_file(const TluOption *option) {
    return g_strcmp0(option->value, "FILE") == 0;
}

static const TluOption *read_key(Reader *self, const TluYamlNode *key) {
    const char *text = tlu_yaml_text(&self->yaml, key, "");
    g_autofree char *name = g_strdelimit(g_ascii_strdown(text + strspn(text, "-"), -1), "_", '-');
    const TluOption *option = tlu_option_find(name);
    // Those with a letter, such as --quiet, are about the command and not about one run.
    if (option && option->groups & (TLU_TAKES_RUN_OPTIONS | TLU_TAKES_WEIGHTS) && !option->letter)
        return option;
    tlu_yaml_fail(
        &self->yaml, key,
        "'%s' is not an option that a run can have; the nearest is '%s', and `tluforge compile --help` lists them all",
        text, tlu_option_nearest(name, TLU_TAKES_RUN_OPTIONS | TLU_TAKES_WEIGHTS));
    return NULL;
}

static json_t *checked(Reader *self, const TluYamlNode *at, const TluOption *option,
                       const char *text) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    g_autoptr(GError) failure = NULL;
    gint64 number;
    if (!self->yaml.error && !tlu_options_set(tlu_options_new(scratch), option, text, &failure))
        tlu_yaml_fail(&self->yaml, at, "%s", failure->message);
    return g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &number, NULL)
               ? json_integer(number)
               : json_string(text);
}

// An option that can be repeated takes one value, a list of values, or a map of NAME: VALUE.
static json_t *read_repeated(Reader *self, const TluOption *option, TluYamlNode *node) {
    TluYaml *yaml = &self->yaml;
    json_t *values = json_array();
    for (size_t i = 0; i < tlu_yaml_count(node) && !yaml->error; i++) {
        const char *text = tlu_yaml_text(yaml, tlu_yaml_item(yaml, node, i), "");
        if (tlu_yaml_is_map(node))
            text = tlu_arena_printf(self->arena, "%s=%s",
                                    tlu_yaml_text(yaml, tlu_yaml_key(yaml, node, i), ""), text);
        json_array_append_new(values, checked(self, node, option, text));
    }
    return values;
}

// Null and false leave the option out.
static json_t *read_value(Reader *self, const TluOption *option, TluYamlNode *node) {
    if (tlu_yaml_find(node, (const char *[]){"null", "~", NULL}) >= 0)
        return json_null();
    if (!option->value)
        return json_boolean(tlu_yaml_truth(&self->yaml, node));
    if (option->type == TLU_MEMBER_LIST && !names_file(option))
        return read_repeated(self, option, node);
    if (tlu_yaml_is_list(node))
        tlu_yaml_fail(&self->yaml, node, "%s takes one value here; put a list of them under matrix",
                      option->name);
    const char *text = tlu_yaml_text(&self->yaml, node, "");
    return names_file(option) ? json_string(text)
                              : checked(self, node, option, own(self, g_ascii_strdown(text, -1)));
}

static json_t *read_values(Reader *self, const TluOption *option, TluYamlNode *node) {
    json_t *values = json_array();
    bool is_list = tlu_yaml_is_list(node);
    for (size_t i = 0; i < (is_list ? tlu_yaml_count(node) : 1) && !self->yaml.error; i++)
        json_array_append_new(
            values, read_value(self, option, is_list ? tlu_yaml_item(&self->yaml, node, i) : node));
    if (!json_array_size(values))
        tlu_yaml_fail(&self->yaml, node, "%s has no value, and so there would be no run",
                      option->name);
    return values;
}

static json_t *read_map(Reader *self, TluYamlNode *map,
                        json_t *(*read)(Reader *, const TluOption *, TluYamlNode *)) {
    json_t *object = tlu_json_adopt(self->arena, json_object());
    if (map && !tlu_yaml_is_map(map) && tlu_yaml_find(map, (const char *[]){"", NULL}) < 0)
        tlu_yaml_fail(&self->yaml, map, "here it needs options with values, as in {keep-bits: 8}");
    for (size_t i = 0; tlu_yaml_is_map(map) && i < tlu_yaml_count(map) && !self->yaml.error; i++) {
        const TluYamlNode *key = tlu_yaml_key(&self->yaml, map, i);
        const TluOption *it = read_key(self, key);
        if (it && json_object_get(object, it->name))
            tlu_yaml_fail(&self->yaml, key, "'%s' is given twice", it->name);
        else if (it)
            json_object_set_new(object, it->name,
                                read(self, it, tlu_yaml_item(&self->yaml, map, i)));
    }
    return object;
}

// Returns every combination of one value for each key. The last key varies fastest.
static json_t *combine(Reader *self, TluYamlNode *node) {
    json_t *matrix = read_map(self, node, read_values), *values;
    json_t *all = tlu_json_adopt(self->arena, json_pack("[{}]"));
    const char *name;
    json_object_foreach(matrix, name, values) {
        size_t each = json_array_size(values), count = json_array_size(all) * each;
        if (count > MAX_RUNS)
            tlu_yaml_fail(&self->yaml, node, "it makes more than %d runs; split the sweep",
                          MAX_RUNS);
        json_t *longer = tlu_json_adopt(self->arena, json_array());
        for (size_t i = 0; i < count && !self->yaml.error; i++) {
            json_array_append_new(longer, json_copy(json_array_get(all, i / each)));
            json_object_set(json_array_get(longer, i), name, json_array_get(values, i % each));
        }
        all = longer;
    }
    return all;
}

// The options as a command line has them, or else as a run's name does.
static GPtrArray *words_of(const Reader *self, json_t *options, bool is_for_command) {
    GPtrArray *words = tlu_arena_pointers(self->arena);
    const char *name;
    json_t *values, *value;
    json_object_foreach(options, name, values) {
        for (size_t i = 0; i < (json_is_array(values) ? json_array_size(values) : 1); i++) {
            value = json_is_array(values) ? json_array_get(values, i) : values;
            const char *text = json_is_string(value)
                                   ? json_string_value(value)
                                   : own(self, tlu_json_dump(value, JSON_ENCODE_ANY));
            text =
                is_for_command && names_file(tlu_option_find(name)) ? absolute(self, text) : text;
            if (!json_is_null(value) && !json_is_false(value))
                g_ptr_array_add(
                    words, own(self, g_strconcat(is_for_command ? "--" : "", name,
                                                 json_is_true(value) ? NULL : "=", text, NULL)));
        }
    }
    return words;
}

static int compare_words(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void name_run(const Reader *self, TluSweepRun *run, const char *label, json_t *combination) {
    GPtrArray *words = words_of(self, combination, false);
    g_ptr_array_sort(words, compare_words);
    g_ptr_array_insert(words, 0, (char *)label);
    g_ptr_array_add(words, NULL);
    run->name = own(self, g_strjoinv(" ", (char **)words->pdata));
    char *stem = words->pdata[0] = own(self, g_path_get_basename(label));
    stem[strcspn(stem, ".")] = '\0';
    char *plain = g_strcanon(own(self, g_strjoinv(".", (char **)words->pdata)),
                             G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-.", '_');
    const char *hash = own(self, g_compute_checksum_for_string(G_CHECKSUM_SHA256, run->name, -1));
    run->id = tlu_arena_printf(self->arena, "%.*s.%.*s", MAX_ID_LENGTH, plain + strspn(plain, ".-"),
                               ID_HASH_DIGITS, hash);
    run->id += *run->id == '.';
}

// A check takes only --method and --max-error. The others shape tables, and it builds none.
static json_t *applicable(const Reader *self, json_t *options, bool is_check) {
    json_t *kept =
        is_check ? tlu_json_copy(json_object(), options, "method max-error") : json_copy(options);
    return tlu_json_adopt(self->arena, kept);
}

static void add_runs(Reader *self, const TluYamlNode *at, TluSweepRun run, const char *label,
                     json_t *own_options) {
    for (size_t i = 0; i < json_array_size(self->combinations) && !self->yaml.error; i++) {
        json_t *combination = applicable(self, json_array_get(self->combinations, i), run.is_check);
        run.options = applicable(self, self->options, run.is_check);
        json_object_update(run.options, own_options);
        json_object_update(run.options, combination);
        run.keeps_limits = run.is_check && (json_object_get(combination, "max-error") ||
                                            !json_object_get(own_options, "max-error"));
        name_run(self, &run, label, combination);
        GPtrArray *words = words_of(self, run.options, true);
        g_ptr_array_add(words, NULL);
        run.words = (const char **)words->pdata;
        const json_t *earlier = g_hash_table_lookup(self->by_name, run.name);
        if (earlier && !json_equal(earlier, run.options))
            tlu_yaml_fail(&self->yaml, at,
                          "'%s' is here twice, with other options; give one of them a name", label);
        if (self->runs->len == MAX_RUNS)
            tlu_yaml_fail(&self->yaml, at, "it makes more than %d runs; split the sweep", MAX_RUNS);
        g_array_append_vals(self->runs, &run, !earlier);
        g_hash_table_insert(self->by_name, (char *)run.name, run.options);
    }
}

// A pattern that matches no file is kept as a name, so that its run reports the missing file.
static GPtrArray *expand(const Reader *self, const char *pattern) {
    GPtrArray *names = tlu_arena_pointers(self->arena);
    g_autoptr(GString) escaped = g_string_new(NULL);
    size_t prefix = g_path_is_absolute(pattern) ? 0 : strlen(self->folder) + 1;
    for (size_t i = 0; i < prefix; i++)
        g_string_append_printf(escaped, i + 1 < prefix && self->folder[i] != '/' ? "\\%c" : "/",
                               self->folder[i]);
    glob_t found = {0};
    if (!g_file_test(absolute(self, pattern), G_FILE_TEST_EXISTS))
        glob(g_string_append(escaped, pattern)->str, 0, NULL, &found);
    for (size_t i = 0; i < MAX(found.gl_pathc, 1); i++)
        g_ptr_array_add(names,
                        own(self, g_strdup(found.gl_pathc ? found.gl_pathv[i] + prefix : pattern)));
    globfree(&found);
    return names;
}

static void read_entry(Reader *self, TluYamlNode *entry, bool is_check) {
    TluYaml *yaml = &self->yaml;
    TluYamlNode *map = tlu_yaml_is_map(entry) ? entry : NULL;
    tlu_yaml_allow(yaml, map, "path, name, options");
    const char *pattern = tlu_yaml_text(yaml, map ? tlu_yaml_need(yaml, map, "path") : entry, "");
    const char *name = tlu_yaml_text(yaml, tlu_yaml_get(yaml, map, "name"), NULL);
    json_t *options = read_map(self, tlu_yaml_get(yaml, map, "options"), read_value);
    while (g_str_has_prefix(pattern, "./"))
        pattern += 2;
    if (!*pattern)
        tlu_yaml_fail(yaml, entry, "here it needs the name of a file");
    const GPtrArray *models = expand(self, pattern);
    if (name && models->len > 1)
        tlu_yaml_fail(yaml, entry, "a name is for one file, and '%s' fits %u", pattern,
                      models->len);
    for (guint i = 0; i < models->len; i++) {
        TluSweepRun run = {.model = tlu_arena_text(self->arena, models->pdata[i]),
                           absolute(self, models->pdata[i]),
                           is_check};
        add_runs(self, entry, run, name ? name : run.model, options);
    }
}

static void read_sweep(Reader *self, TluYamlNode *root) {
    TluYaml *yaml = &self->yaml;
    tlu_yaml_allow(yaml, root, "models, checks, options, matrix");
    self->options = read_map(self, tlu_yaml_get(yaml, root, "options"), read_value);
    self->combinations = combine(self, tlu_yaml_get(yaml, root, "matrix"));
    for (int is_check = 0; is_check < 2; is_check++) {
        TluYamlNode *entries = tlu_yaml_get(yaml, root, is_check ? "checks" : "models");
        bool is_one = tlu_yaml_is_map(entries);
        for (size_t i = 0; i < (is_one ? 1 : tlu_yaml_count(entries)) && !yaml->error; i++)
            read_entry(self, is_one ? entries : tlu_yaml_item(yaml, entries, i), is_check);
    }
    if (!self->runs->len)
        tlu_yaml_fail(yaml, root, "it has nothing to run; list some models or checks");
}

GArray *tlu_sweep_read(const char *path, TluArena *arena, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    Reader self = {.arena = arena,
                   tlu_arena_adopt(arena, realpath(folder, NULL), free),
                   .runs = tlu_arena_array(arena, sizeof(TluSweepRun)),
                   tlu_arena_names(arena)};
    TluYamlNode *root = tlu_yaml_open(&self.yaml, arena, path);
    if (root)
        read_sweep(&self, root);
    return tlu_propagate(error, self.yaml.error) ? self.runs : NULL;
}
