#include "src/tables/digest.h"

#include "src/base/numbering.h"

// Structures have padding, so they are hashed number by number.
#define ADD_NUMBERS(hasher, ...)                                                                   \
    tlu_hasher_add(hasher, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))

static void add_text(TluHasher *hasher, const char *text) {
    tlu_hasher_add(hasher, text, strlen(text) + 1);
}

static void add_rebase(TluHasher *hasher, const TluRebase *it) {
    ADD_NUMBERS(hasher, it->multiplier, it->shift, it->scheme, it->zero, it->lo, it->hi);
}

static void add_program(TluHasher *hasher, const TluProgram *program) {
    ADD_NUMBERS(hasher, program->inputs, program->params, program->length);
    for (const TluInstruction *it = program->code; it < program->code + program->length; it++) {
        ADD_NUMBERS(hasher, it->op, it->precision, it->operands[0], it->operands[1],
                    it->operands[2]);
        tlu_hasher_add(hasher, &it->value, sizeof it->value);
    }
}

static void add_function(TluHasher *hasher, const TluSite *site) {
    add_program(hasher, &site->program);
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        TluIndexRule rule = site->inputs[k].rule;
        ADD_NUMBERS(hasher, rule.rounding, rule.shift, rule.bits, rule.is_signed);
    }
    if (site->inputs->rule.clamps || tlu_site_is_minimax(site))
        ADD_NUMBERS(hasher, site->inputs->rule.clamps, tlu_site_is_minimax(site));
    if (tlu_site_has_forms(site))
        ADD_NUMBERS(hasher, site->form, site->options.needs_thresholds);
    const TluGiven *given = &site->given;
    if (site->kind == TLU_GIVEN_SITE) {
        ADD_NUMBERS(hasher, given->kind, given->count, given->shift, given->first, given->gain,
                    given->start);
        tlu_hasher_add(hasher, given->values, given->count * sizeof(int64_t));
    }
    if (site->reference.scheme)
        add_rebase(hasher, &site->reference);
}

// Adds every field of the cell that its table depends on.
static void add_params(TluHasher *hasher, const TluSite *site, uint32_t number) {
    const TluCell *cell = &site->cells[number];
    tlu_hasher_add(hasher, tlu_site_params(site, number), site->program.params * sizeof(double));
    if (site->rebases)
        add_rebase(hasher, &site->rebases[number]);
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        if (site->inputs[k].rule.clamps)
            ADD_NUMBERS(hasher, cell->shifts[k], cell->windows[k].lo, cell->windows[k].hi);
        if (tlu_site_has_forms(site))
            ADD_NUMBERS(hasher, cell->windows[k].lo, cell->windows[k].hi);
        if (tlu_site_is_minimax(site))
            ADD_NUMBERS(hasher, cell->lo[k], cell->hi[k]);
    }
}

TluRecipes tlu_recipes_of(const TluSite *sites, size_t count) {
    TluRecipes recipes = {g_array_new(false, false, sizeof(TluPlace)),
                          g_array_new(false, false, sizeof(uint32_t)),
                          g_array_new(false, false, sizeof(guint))};
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    TluNumbering known = tlu_numbering_new(arena);
    for (TluPlace at = {0}; at.site < count; at.site++) {
        const TluSite *site = &sites[at.site];
        g_array_append_val(recipes.starts, recipes.of_cell->len);
        add_function(hasher, site);
        TluHash function = tlu_hasher_finish(hasher);
        for (at.cell = 0; at.cell < site->cell_count; at.cell++) {
            tlu_hasher_add(hasher, &function, sizeof function);
            add_params(hasher, site, at.cell);
            TluHash key = tlu_hasher_finish(hasher);
            uint32_t recipe = tlu_number_of(known, &key, sizeof key, recipes.firsts->len);
            if (recipe == recipes.firsts->len)
                g_array_append_val(recipes.firsts, at);
            g_array_append_val(recipes.of_cell, recipe);
        }
    }
    return recipes;
}

TluRecipes tlu_recipes_find(const TluPlan *plan) {
    return tlu_recipes_of((const TluSite *)plan->sites->data, plan->sites->len);
}

void tlu_recipes_clear(TluRecipes *recipes) {
    g_clear_pointer(&recipes->firsts, g_array_unref);
    g_clear_pointer(&recipes->of_cell, g_array_unref);
    g_clear_pointer(&recipes->starts, g_array_unref);
}

static void add_site(TluHasher *hasher, const TluSite *site) {
    add_text(hasher, site->name);
    add_function(hasher, site);
    if (site->ideal.length)
        add_program(hasher, &site->ideal);
    if (site->is_inner || site->slack > 0) {
        ADD_NUMBERS(hasher, site->is_inner, (int64_t)site->drift);
        tlu_hasher_add(hasher, &site->slack, sizeof site->slack);
    }
    ADD_NUMBERS(hasher, site->cell_shape.rank);
    tlu_hasher_add(hasher, site->cell_shape.dims, (size_t)site->cell_shape.rank * sizeof(int64_t));
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        add_text(hasher, site->inputs[k].tensor);
        add_text(hasher, site->inputs[k].cells_of);
        ADD_NUMBERS(hasher, site->inputs[k].bias, site->inputs[k].is_assumed);
    }
    for (uint32_t i = 0; i < site->cell_count; i++) {
        const TluCell *cell = &site->cells[i];
        add_params(hasher, site, i);
        ADD_NUMBERS(hasher, cell->output.lo, cell->output.hi);
        for (uint32_t k = 0; k < site->program.inputs; k++) {
            ADD_NUMBERS(hasher, cell->lo[k], cell->hi[k]);
            tlu_hasher_add(hasher, (double[]){cell->scale[k], cell->offset[k]}, 2 * sizeof(double));
            if (tlu_site_checks_outside(site))
                ADD_NUMBERS(hasher, cell->proved[k].lo, cell->proved[k].hi);
        }
    }
}

TluHash tlu_site_hash(const TluSite *site, TluHasher *hasher) {
    add_site(hasher, site);
    return tlu_hasher_finish(hasher);
}

TluHash tlu_plan_digest(const TluPlan *plan) {
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        add_site(hasher, site);
        for (uint32_t cell = 0; tlu_site_is_stored(site) && cell < site->cell_count; cell++)
            tlu_hasher_add(hasher, &tlu_plan_table(plan, site->cells[cell].table)->hash,
                           sizeof(TluHash));
    }
    return tlu_hasher_finish(hasher);
}
