#include "io/settings.h"

#include <yaml.h>

#include "io/file.h"
#include "io/option_table.h"
#include "io/yaml.h"

static void add_value(json_t *object, const TluOption *option, int64_t value) {
    g_autofree char *key = tlu_option_identifier(option);
    bool is_word = option->choices && value >= 0 && value < g_strv_length((char **)option->choices);
    json_object_set_new(object, key,
                        is_word         ? json_string(option->choices[value])
                        : option->value ? tlu_json_integer_if(value, value >= option->least)
                                        : json_boolean(value));
}

// An exact site has only its bound on error, since the other keys are about rounded tables.
static json_t *site_settings(const TluIndexOptions *index, int64_t max_error) {
    TluSettings settings = {*index, .policy.max_error = max_error};
    json_t *object = json_object();
    const TluOption *it;
    for (int key = 1; (it = tlu_site_option(key)); key++)
        if (!(it->rounds && index->is_exact) && tlu_option_get(it, &settings) >= it->least)
            add_value(object, it, tlu_option_get(it, &settings));
    return object;
}

json_t *tlu_json_site_settings(const TluSite *site, const TluPolicy *policy) {
    return site_settings(&site->options, tlu_site_max_error(site, policy));
}

// They are a list, since their order matters.
static json_t *tunings_of(const TluSettings *settings) {
    json_t *list = settings->tuning_count ? json_array() : json_null();
    for (size_t i = 0; i < settings->tuning_count; i++) {
        json_t *object = json_pack("{ss}", "pattern", settings->tunings[i].pattern);
        for (int k = 0; tlu_site_option(k + 1); k++)
            if (settings->tunings[i].values[k] >= 0)
                add_value(object, tlu_site_option(k + 1), settings->tunings[i].values[k]);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *ezkl_of(const TluEzklOptions *ezkl) {
    return json_pack("{s[II] sI sI}", "lookup_range", (json_int_t)ezkl->lookup_range.lo,
                     (json_int_t)ezkl->lookup_range.hi, //
                     "decomp_base", (json_int_t)ezkl->base, "decomp_legs", (json_int_t)ezkl->legs);
}

// The bound for a site that --sites does not name. If it depends on the span, this is its largest.
static int64_t max_error_of(const TluSettings *settings) {
    TluCell widest = {.output = tlu_range_of_bits(32)};
    TluSite site = {.cell_count = 1, .cells = &widest, .options = settings->index};
    return tlu_site_max_error(&site, &settings->policy);
}

json_t *tlu_json_settings(const TluSettings *settings) {
    const TluIndexOptions *index = &settings->index;
    TluSettings shown = *settings; // with -1, which shows as null, for what has no effect
    shown.policy.max_error = max_error_of(settings);
    if (index->is_exact || !index->keep_bits)
        shown.index.keep_bits = -1;
    if (index->is_auto)
        shown.index.keep_bits = 0;
    if (!settings->fixed.is_on)
        shown.fixed = (TluFixedOptions){.scale = -1, .param_scale = -1};
    const char *form = !index->is_exact ? "table" : index->needs_thresholds ? "thresholds" : "auto";
    json_t *object = json_pack("{sb ss}", "exact", index->is_exact, "form", form);
    for (const TluOption *it = TLU_OPTIONS; it->name; it++)
        if (it->groups && it->since)
            add_value(object, it, tlu_option_get(it, &shown));
    tlu_json_add(object, "{sb so so}", "allow_skipped", !settings->policy.fails_on_skipped,    //
                 "ezkl", tlu_has_ezkl_file(settings) ? ezkl_of(&settings->ezkl) : json_null(), //
                 "sites", tunings_of(settings));
    return object;
}

static bool accepts(const TluOption *option, int64_t value) {
    if (option->choices && value >= 0 && value < g_strv_length((char **)option->choices))
        return true;
    return value >= option->least && value <= (option->value || option->most ? option->most : 1);
}

bool tlu_settings_are_in_range(const TluSettings *settings) {
    for (const TluOption *it = TLU_OPTIONS; it->name; it++)
        if (it->since && it->most && !accepts(it, tlu_option_get(it, settings)) &&
            tlu_option_get(it, settings) != tlu_option_get(it, &TLU_DEFAULT_SETTINGS))
            return false;
    return true;
}

// Applying the values to bytes of all zeros shows what they set, and to all ones what they keep.
bool tlu_tuning_resolve(TluTuning *tuning) {
    TluSettings zeros, ones;
    memset(&zeros, 0, sizeof zeros);
    memset(&ones, UINT8_MAX, sizeof ones);
    const TluOption *it;
    for (int k = 0; (it = tlu_site_option(k + 1)); k++) {
        if (tuning->values[k] < 0)
            continue;
        if (!accepts(it, tuning->values[k]))
            return false;
        tlu_option_put(it, &zeros, tuning->values[k]);
        tlu_option_put(it, &ones, tuning->values[k]);
    }
    memcpy(tuning->set, &zeros.index, sizeof tuning->set);
    memcpy(tuning->kept, &ones.index, sizeof tuning->kept);
    tuning->max_error = ones.policy.max_error;
    return true;
}

static int64_t read_value(TluYaml *yaml, const TluOption *option, const TluYamlNode *node) {
    if (!node)
        return -1;
    if (!option->value)
        return tlu_yaml_truth(yaml, node);
    if (option->choices && (!option->most || tlu_yaml_find(node, option->choices) >= 0))
        return tlu_yaml_choice(yaml, node, option->choices);
    return tlu_yaml_integer(yaml, node, option->least, MIN(option->most, INT64_C(1) << 53), -1);
}

static TluTuning read_tuning(TluYaml *yaml, const char *pattern, const TluYamlNode *map) {
    TluTuning tuning = {.pattern = pattern};
    g_autoptr(GString) keys = g_string_new(NULL);
    const TluOption *it;
    for (int k = 0; (it = tlu_site_option(k + 1)); k++) {
        g_string_append_printf(keys, "%s%s", k ? ", " : "", tlu_option_key(it));
        tuning.values[k] = read_value(yaml, it, tlu_yaml_get(yaml, map, tlu_option_key(it)));
    }
    tlu_yaml_allow(yaml, map, keys->str);
    tlu_tuning_resolve(&tuning);
    return tuning;
}

bool tlu_tunings_read(const char *path, TluArena *arena, GArray *tunings, GError **error) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < tunings->len; i++) // those of earlier files
        g_hash_table_add(seen, (char *)g_array_index(tunings, TluTuning, i).pattern);
    TluYaml yaml;
    TluYamlNode *root = tlu_yaml_open(&yaml, scratch, path);
    if (root && !tlu_yaml_is_map(root))
        tlu_yaml_fail(&yaml, root,
                      "it needs a line for each site or pattern, as in 'relu*': {keep-bits: 6}");
    for (size_t i = 0; i < tlu_yaml_count(root) && !yaml.error; i++) {
        const TluYamlNode *key = tlu_yaml_key(&yaml, root, i);
        const char *pattern = tlu_arena_text(arena, tlu_yaml_text(&yaml, key, ""));
        if (!g_hash_table_add(seen, (char *)pattern))
            tlu_yaml_fail(&yaml, key, "'%s' is given twice", pattern);
        TluTuning tuning = read_tuning(&yaml, pattern, tlu_yaml_item(&yaml, root, i));
        g_array_append_val(tunings, tuning);
    }
    return tlu_propagate(error, yaml.error) || tlu_blame(error, "--sites: ");
}

static int add_text(yaml_document_t *document, const char *text, yaml_scalar_style_t style) {
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

// Writes the bits, and whatever else is not the default.
static int add_site(yaml_document_t *document, const TluSite *site, const TluPolicy *policy) {
    TluIndexOptions rounded = TLU_DEFAULT_SETTINGS.index;
    rounded.is_exact = false;
    rounded.keep_bits = 0;
    g_autoptr(json_t) usual = site_settings(&rounded, -1),
                      own = site_settings(&site->options, tlu_site_given_error(site, policy));
    int map = yaml_document_add_mapping(document, NULL, YAML_FLOW_MAPPING_STYLE);
    const char *name;
    json_t *value;
    json_object_foreach(own, name, value) {
        if (json_equal(value, json_object_get(usual, name)))
            continue;
        g_autofree char *key = g_strdelimit(g_strdup(name), "_", '-'),
                        *text = json_is_string(value) ? g_strdup(json_string_value(value))
                                                      : tlu_json_dump(value, JSON_ENCODE_ANY);
        int first = add_text(document, key, YAML_PLAIN_SCALAR_STYLE);
        yaml_document_append_mapping_pair(document, map, first,
                                          add_text(document, text, YAML_PLAIN_SCALAR_STYLE));
    }
    return map;
}

static int append(void *text, unsigned char *bytes, size_t size) {
    return g_string_append_len(text, (char *)bytes, (gssize)size) != NULL;
}

bool tlu_tunings_write(const char *path, const TluPlan *plan, GError **error) {
    g_autoptr(GString) text =
        g_string_new("# The settings of each lookup, for tluforge's --sites.\n");
    yaml_document_t document;
    yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
    int root = yaml_document_add_mapping(&document, NULL, YAML_BLOCK_MAPPING_STYLE);
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        if (!tlu_site_is_stored(site) || site->is_inner)
            continue;
        int name = add_text(&document, site->name, YAML_DOUBLE_QUOTED_SCALAR_STYLE);
        yaml_document_append_mapping_pair(&document, root, name,
                                          add_site(&document, site, &plan->settings.policy));
    }
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append, text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    bool is_dumped = yaml_emitter_dump(&emitter, &document);
    yaml_emitter_delete(&emitter);
    return is_dumped
               ? tlu_file_replace(path, text->str, NULL, error)
               : tlu_system_error(error, "cannot write the sites' names as YAML in '%s'", path);
}
