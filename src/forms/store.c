#include "src/forms/store.h"

#include "src/forms/words.h"

bool tlu_store_read(const TluPlan *plan, TluTableStore *store, uint32_t number, TluPacker *packer,
                    TluTable *table, GError **error) {
    const TluStored *stored = tlu_plan_table(plan, number);
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    TluPacked packed;
    if (!store->fetch(store, stored, &packed, error) || !tlu_unpack(packer, &packed, table, error))
        return false;
    TluHash hash = tlu_table_hash(table, hasher);
    return tlu_hash_equal(&hash, &stored->hash) ||
           tlu_bad_input(
               error, "table %u of the artifact was changed after it was written; compile it again",
               number);
}

bool tlu_store_read_form(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                         const TluSite *site, uint32_t cell, TluForm *form, GError **error) {
    TluTable words; // a form's words are never compressed, so they need no packer
    return (tlu_store_read(plan, store, site->cells[cell].table, NULL, &words, error) &&
            tlu_form_read(arena, &words, form, error) &&
            (tlu_site_takes_form(site, form->kind) ||
             tlu_bad_input(error, "its site cannot have a form of this kind"))) ||
           tlu_site_blame(site, cell, error);
}

bool tlu_store_check(const TluPlan *plan, TluTableStore *store, GError **error) {
    g_autoptr(TluPacker) packer = tlu_packer_new();
    TluTable table;
    for (uint32_t i = 0; i < plan->tables->len; i++)
        if (!tlu_store_read(plan, store, i, packer, &table, error))
            return false;
    return true;
}
