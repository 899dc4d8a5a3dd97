#include "io/settings.h"

#include <inttypes.h>
#include <yaml.h>

#include "io/file.h"
#include "io/yaml.h"

// NULL if the value is just a number.
static const char *word_for(TluTunable tunable, int64_t value) {
    const char *const *words = TLU_TUNABLE[tunable].words;
    return words && value < g_strv_length((char **)words) ? words[value] : NULL;
}

static bool is_switch(TluTunable tunable) {
    return tunable == TLU_TUNE_PROTECTION || tunable == TLU_TUNE_CLAMP;
}

static json_t *tuning_of(const TluTuning *tuning) {
    json_t *object = json_object();
    for (TluTunable k = 0; k < TLU_TUNABLES; k++) {
        int64_t value = tuning->values[k];
        g_autofree char *key = g_strdelimit(g_strdup(TLU_TUNABLE[k].key), "-", '_');
        if (value >= 0)
            json_object_set_new(object, key,
                                is_switch(k)         ? json_boolean(value)
                                : word_for(k, value) ? json_string(word_for(k, value))
                                                     : json_integer(value));
    }
    return object;
}

json_t *tlu_json_site_settings(const TluSite *site, const TluPolicy *policy) {
    TluTuning tuning = tlu_tuning_of(site->name, &site->options, tlu_site_max_error(site, policy));
    return tuning_of(&tuning);
}

// A list, since their order matters.
static json_t *tunings_of(const TluSettings *settings) {
    json_t *list = settings->tuning_count ? json_array() : json_null();
    for (size_t i = 0; i < settings->tuning_count; i++) {
        json_t *object = json_pack("{ss}", "pattern", settings->tunings[i].pattern);
        json_object_update_new(object, tuning_of(&settings->tunings[i]));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *ezkl_of(const TluEzklOptions *ezkl) {
    return json_pack("{s[II] sI sI}", "lookup_range", (json_int_t)ezkl->lookup_range.lo,
                     (json_int_t)ezkl->lookup_range.hi, //
                     "decomp_base", (json_int_t)ezkl->base, "decomp_legs", (json_int_t)ezkl->legs);
}

// For a site that --sites does not single out. Under a share of the span it is the most that any
// has.
static json_t *max_error_of(const TluSettings *settings) {
    TluCell widest = {.output = tlu_range_of_bits(32)};
    TluSite site = {.cell_count = 1, .cells = &widest, .options = settings->index};
    int64_t most = tlu_site_max_error(&site, &settings->policy);
    return tlu_json_integer_if(most, most >= 0);
}

static json_t *index_options_of(const TluIndexOptions *index) {
    json_t *bits = index->is_auto ? json_string("auto")
                                  : tlu_json_integer_if(index->keep_bits,
                                                        index->keep_bits && !index->is_exact);
    return json_pack("{sb ss so si ss sb sb ss}", "exact", index->is_exact, //
                     "form",
                     index->is_exact ? index->needs_thresholds ? "thresholds" : "auto" : "table", //
                     "keep_bits", bits, "max_index_bits", index->max_index_bits,                  //
                     "rounding", TLU_ROUNDINGS[index->rounding],                                  //
                     "overflow_protection", index->protects, "clamp", index->clamps,              //
                     "entries", TLU_ENTRY_KINDS[index->entries]);
}

json_t *tlu_json_settings(const TluSettings *settings) {
    const TluPolicy *policy = &settings->policy;
    const TluFixedOptions *fixed = &settings->fixed;
    json_t *object = index_options_of(&settings->index);
    json_object_update_new(
        object,
        json_pack("{sb ss so so so so so so ss sb sb sb sb so}", "fuse", settings->fuses,        //
                  "rebase", TLU_SCHEMES[settings->scheme],                                       //
                  "limit_bits", tlu_json_integer_if(settings->limit_bits, settings->limit_bits), //
                  "scale", tlu_json_integer_if(fixed->scale, fixed->is_on),                      //
                  "param_scale", tlu_json_integer_if(fixed->param_scale, fixed->is_on),          //
                  "rebase_multiplier", tlu_json_integer_if(fixed->multiplier, fixed->is_on),     //
                  "ezkl", tlu_is_ezkl(settings) ? ezkl_of(&settings->ezkl) : json_null(),        //
                  "max_error", max_error_of(settings),                                           //
                  "tolerance",
                  TLU_TOLERANCES[policy->tolerance],              //
                  "allow_undefined", policy->allows_undefined,    //
                  "allow_skipped", !policy->fails_on_skipped,     //
                  "fail_on_skipped", policy->fails_on_skipped,    //
                  "integer_inputs", settings->has_integer_inputs, //
                  "sites", tunings_of(settings)));
    return object;
}

static int64_t read_value(TluYaml *yaml, TluTunable tunable, const TluYamlNode *node) {
    const TluTunableInfo *info = &TLU_TUNABLE[tunable];
    if (!node)
        return -1;
    if (is_switch(tunable))
        return tlu_yaml_truth(yaml, node);
    if (info->words && (word_for(tunable, info->most) || tlu_yaml_find(node, info->words) >= 0))
        return tlu_yaml_choice(yaml, node, info->words);
    return tlu_yaml_integer(yaml, node, info->words ? 1 : info->least, info->most, -1);
}

static TluTuning read_tuning(TluYaml *yaml, const char *pattern, const TluYamlNode *map) {
    TluTuning tuning = {.pattern = pattern};
    g_autoptr(GString) keys = g_string_new(NULL);
    for (TluTunable k = 0; k < TLU_TUNABLES; k++)
        g_string_append_printf(keys, "%s%s", k ? ", " : "", TLU_TUNABLE[k].key);
    tlu_yaml_allow(yaml, map, keys->str);
    for (TluTunable k = 0; k < TLU_TUNABLES; k++)
        tuning.values[k] = read_value(yaml, k, tlu_yaml_get(yaml, map, TLU_TUNABLE[k].key));
    return tuning;
}

bool tlu_tunings_read(const char *path, TluArena *arena, GArray *tunings, GError **error) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < tunings->len; i++) // of other files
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
    if (yaml.error)
        g_propagate_prefixed_error(error, yaml.error, "--sites: ");
    return !yaml.error;
}

static int add_text(yaml_document_t *document, const char *text, yaml_scalar_style_t style) {
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

// The bits, and whatever else is not the default.
static int add_tuning(yaml_document_t *document, const TluTuning *tuning) {
    TluIndexOptions rounded = TLU_DEFAULT_SETTINGS.index;
    rounded.is_exact = false;
    TluTuning usual = tlu_tuning_of("", &rounded, -1);
    int map = yaml_document_add_mapping(document, NULL, YAML_FLOW_MAPPING_STYLE);
    for (TluTunable k = 0; k < TLU_TUNABLES; k++) {
        int64_t value = tuning->values[k];
        if (value < 0 || (k != TLU_TUNE_KEEP_BITS && value == usual.values[k]))
            continue;
        g_autofree char *number = g_strdup_printf("%" PRId64, value);
        int key = add_text(document, TLU_TUNABLE[k].key, YAML_PLAIN_SCALAR_STYLE);
        yaml_document_append_mapping_pair(document, map, key,
                                          add_text(document,
                                                   word_for(k, value) ? word_for(k, value) : number,
                                                   YAML_PLAIN_SCALAR_STYLE));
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
        TluTuning tuning = tlu_tuning_of(site->name, &site->options,
                                         tlu_site_given_error(site, &plan->settings.policy));
        if (!tlu_site_is_stored(site))
            continue;
        int name = add_text(&document, site->name, YAML_DOUBLE_QUOTED_SCALAR_STYLE);
        yaml_document_append_mapping_pair(&document, root, name, add_tuning(&document, &tuning));
    }
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append, text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    bool is_whole = yaml_emitter_dump(&emitter, &document);
    yaml_emitter_delete(&emitter);
    return is_whole
               ? tlu_file_replace(path, text->str, NULL, error)
               : tlu_system_error(error, "cannot write the sites' names as YAML in '%s'", path);
}
