// This reads the tables themselves, since the hashes that an artifact records do not show damage.
#include "io/diff.h"

#include <inttypes.h>

#include "io/compare.h"
#include "io/document.h"

typedef struct {
    TluArtifact *artifact;
    const TluPlan *plan;
    TluPacker *packer;
    const TluSite *site; // the one being compared
    TluPacked packed;
    TluTable table;
} Side;

typedef struct {
    Side sides[2];
    uint32_t *equal_to; // for each table of the first: 1 + an equal table of the second, or 0
    TluHasher *hasher;
} Differ;

static bool fetch(Side *side, uint32_t cell, GError **error) {
    TluTableStore *store = tlu_artifact_store(side->artifact);
    return store->fetch(store, tlu_plan_table(side->plan, side->site->cells[cell].table),
                        &side->packed, error);
}

// Finds the first entry that differs, or that only one table has. Gives -1 if there is none.
static bool find_entry(Side *a, Side *b, uint32_t cell, int64_t *entry, GError **error) {
    const TluPacked *x = &a->packed, *y = &b->packed;
    *entry = -1;
    if (!fetch(a, cell, error) || !fetch(b, cell, error))
        return false;
    if (x->type == y->type && x->entries == y->entries && x->is_compressed == y->is_compressed &&
        x->size == y->size && memcmp(x->bytes, y->bytes, x->size) == 0)
        return true;
    if (!tlu_unpack(a->packer, x, &a->table, error) || !tlu_unpack(b->packer, y, &b->table, error))
        return false;
    uint32_t at = 0;
    while (at < MIN(x->entries, y->entries) &&
           tlu_table_at(&a->table, at) == tlu_table_at(&b->table, at))
        at++;
    *entry = at < MAX(x->entries, y->entries) ? (int64_t)at : -1;
    return true;
}

static json_t *entry_of(const TluTable *table, int64_t entry) {
    return entry < table->entries ? json_integer(tlu_table_at(table, (uint32_t)entry))
                                  : json_null();
}

static void note_entry(const Differ *self, json_t *row, uint32_t cell, int64_t entry) {
    json_t *a = entry_of(&self->sides[0].table, entry), *b = entry_of(&self->sides[1].table, entry);
    g_autofree char *was = tlu_json_dump(a, JSON_ENCODE_ANY),
                    *is = tlu_json_dump(b, JSON_ENCODE_ANY);
    json_object_set_new(
        row, "difference",
        tlu_site_has_forms(self->sides[0].site)
            ? json_sprintf("the form of cell %u differs, first in word %" PRId64, cell, entry)
            : json_sprintf("entry %" PRId64 " of cell %u was %s and is %s", entry, cell, was, is));
    tlu_json_add(row, "{s{sI sI so so}}", "first_difference", "cell", (json_int_t)cell, //
                 "entry", (json_int_t)entry, "before", a, "after", b);
}

static bool diff_sites(Differ *self, json_t *row, GError **error) {
    const TluSite *a = self->sides[0].site, *b = self->sides[1].site;
    TluHash hashes[] = {tlu_site_hash(a, self->hasher), tlu_site_hash(b, self->hasher)};
    if (!tlu_hash_equal(&hashes[0], &hashes[1]))
        json_object_set_new(row, "difference",
                            json_string("its function, domains or rounding differ"));
    if (a->kind != b->kind || a->form != b->form)
        json_object_set_new(row, "difference",
                            json_sprintf("its form was %s and is %s",
                                         tlu_site_form_name(self->sides[0].plan, a),
                                         tlu_site_form_name(self->sides[1].plan, b)));
    bool have_tables = tlu_site_is_stored(a) && a->kind == b->kind;
    for (uint32_t cell = 0; have_tables && cell < MIN(a->cell_count, b->cell_count); cell++) {
        uint32_t *known = &self->equal_to[a->cells[cell].table];
        if (*known == b->cells[cell].table + 1)
            continue;
        int64_t entry;
        if (!find_entry(&self->sides[0], &self->sides[1], cell, &entry, error))
            return tlu_site_blame(b, cell, error);
        if (entry >= 0) {
            note_entry(self, row, cell, entry);
            break;
        }
        *known = b->cells[cell].table + 1;
    }
    return true;
}

static bool diff_nets(TluArtifact *const *both, json_t *document, GError **error) {
    const char *part = tlu_artifact_compare_nets(both[0], both[1]);
    for (int k = 0; k < 2; k++) {
        if (tlu_artifact_has_weights(both[k]) && !tlu_artifact_net(both[k], error))
            return false;
        part = tlu_artifact_weights_are_intact(both[k]) ? part : "weights";
    }
    if (part)
        json_object_set_new(document, "difference", json_sprintf("the net's %s differ", part));
    return true;
}

json_t *tlu_diff(TluArtifact *before, TluArtifact *after, GError **error) {
    const TluPlan *a = tlu_artifact_plan(before), *b = tlu_artifact_plan(after);
    g_autoptr(TluPacker) first = tlu_packer_new(), second = tlu_packer_new();
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    g_autofree uint32_t *equal_to = g_new0(uint32_t, a->tables->len + 1);
    Differ self = {{{before, a, .packer = first}, {after, b, .packer = second}}, equal_to, hasher};
    g_autoptr(GHashTable) by_name = tlu_plan_names(a);
    g_autoptr(json_t) was = tlu_json_plan(a, tlu_artifact_results(before));
    g_autoptr(json_t) is = tlu_json_plan(b, tlu_artifact_results(after));
    const json_t *rows = json_object_get(is, "sites");
    for (guint i = 0; i < b->sites->len; i++) {
        self.sides[1].site = tlu_plan_site(b, i);
        self.sides[0].site = g_hash_table_lookup(by_name, self.sides[1].site->name);
        if (self.sides[0].site && !diff_sites(&self, json_array_get(rows, i), error))
            return NULL;
    }
    if (!diff_nets((TluArtifact *[]){before, after}, is, error))
        return NULL;
    json_t *comparison = tlu_compare(was, is), *site;
    for (size_t i = 0; (site = tlu_json_item(comparison, "sites", i)); i++) {
        json_t *found = json_object_get(json_array_get(rows, i), "first_difference");
        json_object_set(site, "first_difference", found ? found : json_null());
    }
    return comparison;
}
