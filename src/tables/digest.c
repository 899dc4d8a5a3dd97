#include "src/tables/digest.h"

#include "src/base/numbering.h"

// Structures have padding, so they are hashed number by number.
#define ADD_NUMBERS(hasher, ...)                                                                   \
    tlu_hasher_add(hasher, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))

static void add_text(TluHasher *hasher, const char *text) {
    tlu_hasher_add(hasher, text, strlen(text) + 1);
}

#define REBASE_NUMBERS(it)                                                                         \
    (it)->multiplier, (it)->shift, (it)->scheme, (it)->zero, (it)->lo, (it)->hi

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
        ADD_NUMBERS(hasher, REBASE_NUMBERS(&site->reference));
}

// A cell is a few dozen numbers. They are gathered, since a call to the hasher costs as much as
// that.
#define PUT_NUMBERS(end, ...)                                                                      \
    put_bytes(end, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))

static inline int64_t *put_bytes(int64_t *end, const void *data, size_t size) {
    return (int64_t *)(size ? memcpy(end, data, size) : end) + size / sizeof *end;
}

static int64_t *room_for_a_cell(const TluSite *site) {
    enum { OTHER_NUMBERS = 64 };
    return g_new(int64_t, site->program.params + OTHER_NUMBERS);
}

// Puts every field of the cell that its table depends on, and returns where they end.
static int64_t *put_params(int64_t *end, const TluSite *site, uint32_t number) {
    const TluCell *cell = &site->cells[number];
    const TluRebase *it = tlu_site_rebase(site, number);
    end = put_bytes(end, tlu_site_params(site, number), site->program.params * sizeof(double));
    if (it)
        end = PUT_NUMBERS(end, REBASE_NUMBERS(it));
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        if (site->inputs[k].rule.clamps)
            end = PUT_NUMBERS(end, cell->shifts[k], cell->windows[k].lo, cell->windows[k].hi);
        if (tlu_site_has_forms(site))
            end = PUT_NUMBERS(end, cell->windows[k].lo, cell->windows[k].hi);
        if (tlu_site_is_minimax(site))
            end = PUT_NUMBERS(end, cell->lo[k], cell->hi[k]);
    }
    return end;
}

TluRecipes tlu_recipes_of(const TluSite *sites, size_t count) {
    TluRecipes recipes = {g_array_new(false, false, sizeof(TluPlace)),
                          g_array_new(false, false, sizeof(uint32_t)),
                          g_array_new(false, false, sizeof(guint))};
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    TluNumbering *functions = tlu_numbering_new(arena), *known = tlu_numbering_new(arena);
    for (TluPlace at = {0}; at.site < count; at.site++) {
        const TluSite *site = &sites[at.site];
        g_array_append_val(recipes.starts, recipes.of_cell->len);
        g_array_set_size(recipes.of_cell, recipes.of_cell->len + site->cell_count);
        add_function(hasher, site);
        TluHash function = tlu_hasher_finish(hasher);
        g_autofree int64_t *key = room_for_a_cell(site);
        uint32_t *own = (uint32_t *)tlu_site_recipes(&recipes, at.site);
        key[0] = tlu_number_of(functions, &function, sizeof function, at.site);
        for (at.cell = 0; at.cell < site->cell_count; at.cell++) {
            size_t size = (size_t)(put_params(key + 1, site, at.cell) - key) * sizeof *key;
            own[at.cell] = tlu_number_of(known, key, size, recipes.firsts->len);
            if (own[at.cell] == recipes.firsts->len)
                g_array_append_val(recipes.firsts, at);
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
    g_autofree int64_t *numbers = room_for_a_cell(site);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        const TluCell *cell = &site->cells[i];
        int64_t *end = PUT_NUMBERS(put_params(numbers, site, i), cell->output.lo, cell->output.hi);
        for (uint32_t k = 0; k < site->program.inputs; k++) {
            end = PUT_NUMBERS(end, cell->lo[k], cell->hi[k]);
            end = put_bytes(end, (double[]){cell->scale[k], cell->offset[k]}, 2 * sizeof(double));
            if (tlu_site_checks_outside(site))
                end = PUT_NUMBERS(end, cell->proved[k].lo, cell->proved[k].hi);
        }
        tlu_hasher_add(hasher, numbers, (size_t)(end - numbers) * sizeof *end);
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
