#include "io/compare.h"

#include <inttypes.h>

// The reasons found so far, by the kind of change that each shows.
typedef struct {
    json_t *worse, *better, *other;
} Findings;

static json_t *conclude(Findings findings, const json_t *after) {
    json_array_append(findings.other, json_object_get(after, "difference")); // if there is one
    const char *change = json_array_size(findings.worse)    ? "worse"
                         : json_array_size(findings.better) ? "better"
                         : json_array_size(findings.other)  ? "changed"
                                                            : "same";
    json_array_extend(findings.worse, findings.better);
    json_array_extend(findings.worse, findings.other);
    json_decref(findings.better);
    json_decref(findings.other);
    return json_pack("{ss so}", "change", change, "reasons", findings.worse);
}

// Compares a figure that is better when it is smaller.
static void weigh(Findings *findings, const char *what, int64_t before, int64_t after) {
    if (before != after)
        json_array_append_new(after > before ? findings->worse : findings->better,
                              json_sprintf("%s %s from %" PRId64 " to %" PRId64, what,
                                           after > before ? "rose" : "fell", before, after));
}

static void weigh_member(Findings *findings, const char *what, const json_t *before,
                         const json_t *after, const char *key) {
    weigh(findings, what, tlu_json_number(before, key), tlu_json_number(after, key));
}

static int64_t width_of(const json_t *site) {
    return MAX(tlu_json_number(tlu_json_item(site, "inputs", 0), "width"),
               tlu_json_number(tlu_json_item(site, "inputs", 1), "width"));
}

static int64_t largest_width(const json_t *sites) {
    int64_t most = 0;
    for (size_t i = 0; i < json_array_size(sites); i++)
        most = MAX(most, width_of(json_array_get(sites, i)));
    return most;
}

static json_t *compare_sites(const json_t *before, const json_t *after) {
    Findings findings = {json_array(), json_array(), json_array()};
    weigh_member(&findings, "the error", before, after, "max_error");
    weigh(&findings, "the width", width_of(before), width_of(after));
    weigh_member(&findings, "overflowing points", before, after, "overflows");
    weigh_member(&findings, "undefined points", before, after, "undefined");
    weigh_member(&findings, "escaping points", before, after, "escapes");
    return conclude(findings, after);
}

static void add_site(Findings *findings, json_t *sites, const char *name, json_t *found) {
    json_t *reasons = json_object_get(found, "reasons"), *row = json_pack("{ss}", "name", name);
    json_t *list = tlu_json_says(found, "change", "worse")    ? findings->worse
                   : tlu_json_says(found, "change", "better") ? findings->better
                                                              : findings->other;
    if (json_array_size(reasons))
        json_array_append_new(list, json_sprintf("site '%s': %s", name,
                                                 json_string_value(json_array_get(reasons, 0))));
    json_object_update_new(row, found);
    json_array_append_new(sites, row);
}

// Sites are matched by name.
static json_t *compare_all_sites(Findings *findings, const json_t *before, const json_t *after) {
    g_autoptr(json_t) unmatched = json_object();
    json_t *sites = json_array(), *site;
    const char *name;
    for (size_t i = 0; (site = json_array_get(before, i)); i++)
        json_object_set(unmatched, tlu_json_word(site, "name"), site);
    for (size_t i = 0; (site = json_array_get(after, i)); i++) {
        name = tlu_json_word(site, "name");
        const json_t *earlier = json_object_get(unmatched, name);
        add_site(findings, sites, name,
                 earlier ? compare_sites(earlier, site) : tlu_change("new", "it is new"));
        json_object_del(unmatched, name);
    }
    json_object_foreach(unmatched, name, site)
        add_site(findings, sites, name, tlu_change("missing", "it is gone"));
    return sites;
}

json_t *tlu_change(const char *change, const char *reason) {
    return json_pack("{ss s[s*]}", "change", change, "reasons", reason);
}

json_t *tlu_compare(const json_t *before, const json_t *after) {
    const json_t *old_sites = json_object_get(before, "sites"),
                 *new_sites = json_object_get(after, "sites");
    Findings findings = {json_array(), json_array(), json_array()};
    json_t *sites = compare_all_sites(&findings, old_sites, new_sites);
    weigh(&findings, "the number of failures", tlu_json_count(before, "failures"),
          tlu_json_count(after, "failures"));
    weigh(&findings, "the number of skipped nodes", tlu_json_count(before, "skipped"),
          tlu_json_count(after, "skipped"));
    // These also cover sites that were renamed.
    weigh_member(&findings, "the largest error", before, after, "max_error");
    weigh(&findings, "the largest width", largest_width(old_sites), largest_width(new_sites));
    if (!tlu_json_says(after, "digest", tlu_json_word(before, "digest")))
        json_array_append_new(findings.other, json_string("the digest differs"));
    json_t *comparison = conclude(findings, after);
    json_object_set_new(comparison, "sites", sites);
    return comparison;
}
