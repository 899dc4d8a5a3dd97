#include "verify/witness/undefined.h"

#include "src/program/builder.h"
#include "src/program/interval.h"

enum { MOST_CELLS = 1 << 12 }; // that are tried beside the known one

typedef struct {
    TluRange sides[TLU_MAX_INPUTS];
} Box;

static bool is_undefined(const TluSite *site, uint32_t cell, Box box) {
    g_autofree TluInterval *scratch = g_new(TluInterval, site->program.length);
    g_autofree double *values = g_new(double, site->program.length);
    TluInterval inputs[TLU_MAX_INPUTS];
    double corner[TLU_MAX_INPUTS];
    bool is_point = true;
    for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++) {
        inputs[k] = tlu_interval(corner[k] = (double)box.sides[k].lo, (double)box.sides[k].hi);
        is_point &= box.sides[k].lo == box.sides[k].hi;
    }
    const double *params = tlu_site_params(site, cell);
    return is_point
               ? !tlu_is_defined(tlu_program_run(&site->program, corner, params, values))
               : tlu_interval_is_empty(tlu_interval_run(&site->program, inputs, params, scratch));
}

// Moves each side out by bisection, for as long as the function stays undefined on all of the box.
static Box widen(const TluSite *site, uint32_t cell, Box box) {
    for (uint32_t side = 0; side < 2 * site->program.inputs; side++) {
        int64_t *end = side % 2 ? &box.sides[side / 2].hi : &box.sides[side / 2].lo, good = *end;
        int64_t bad =
            side % 2 ? site->cells[cell].hi[side / 2] + 1 : site->cells[cell].lo[side / 2] - 1;
        while (tlu_distance(good, bad) > 1) {
            *end = good + (bad - good) / 2;
            *(is_undefined(site, cell, box) ? &good : &bad) = *end;
        }
        *end = good;
    }
    return box;
}

// A cell is likely to be undefined where the known one is, or at an end of its domain.
static bool find_box(const TluSite *site, uint32_t cell, const TluPoint *known, Box *box) {
    const TluCell *own = &site->cells[cell];
    const int64_t *points[] = {known->input, own->lo, own->hi};
    for (size_t i = 0; i < G_N_ELEMENTS(points); i++) {
        *box = (Box){0};
        for (uint32_t k = 0; k < site->program.inputs; k++)
            box->sides[k].lo = box->sides[k].hi = CLAMP(points[i][k], own->lo[k], own->hi[k]);
        if (is_undefined(site, cell, *box)) {
            *box = widen(site, cell, *box);
            return true;
        }
    }
    return false;
}

// The operands are each input and the ends of its side. A signed distance has the better slope, and
// serves if only one input matters.
static TluProgram distance_program(TluArena *arena, const bool *matters, uint32_t inputs) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef total = tlu_emit_literal(builder, 0);
    for (uint32_t k = 0; k < inputs; k++) {
        TluRef x = tlu_emit_input(builder, 3 * k);
        TluRef raised = tlu_emit2(builder, TLU_MAX, x, tlu_emit_input(builder, 3 * k + 1));
        TluRef gap =
            tlu_emit2(builder, TLU_SUB, x,
                      tlu_emit2(builder, TLU_MIN, raised, tlu_emit_input(builder, 3 * k + 2)));
        if (matters[k] || (!k && !matters[1]))
            total = tlu_emit2(builder, TLU_ADD, total,
                              matters[0] && matters[1] ? tlu_emit1(builder, TLU_ABS, gap) : gap);
    }
    return tlu_builder_finish(builder, arena, total, 3 * inputs, 0);
}

static TluNetNode *new_ends(TluNet *net, const TluSite *site) {
    TluTensor *ends = tlu_tensor_new(net->arena, TLU_FLOAT64, &site->cell_shape);
    return tlu_net_add(net, (TluNetNode){TLU_NET_CONSTANT, .type = TLU_FLOAT64,
                                         .shape = site->cell_shape, .tensor = ends});
}

// A cell that has no box has NaN for its ends, and so no score.
const TluNetNode *tlu_watch_undefined(TluNet *net, const TluNetNode *node, const TluSite *site,
                                      const TluPoint *known) {
    TluNetNode *operands[3 * TLU_MAX_INPUTS];
    bool matters[TLU_MAX_INPUTS] = {false}, has_box = false;
    uint32_t inputs = node->operand_count;
    for (uint32_t k = 0; k < inputs; k++) {
        operands[3 * k] = node->operands[k];
        operands[3 * k + 1] = new_ends(net, site);
        operands[3 * k + 2] = new_ends(net, site);
    }
    for (uint32_t cell = 0; cell < site->cell_count && tlu_arena_check(net->arena, NULL); cell++) {
        Box box = {0};
        bool is_found =
            (cell < MOST_CELLS || cell == known->cell) && find_box(site, cell, known, &box);
        has_box |= is_found;
        for (uint32_t k = 0; k < inputs; k++) {
            matters[k] |=
                is_found && !tlu_range_covers(box.sides[k], tlu_cell_domain(&site->cells[cell], k));
            tlu_field_values(operands[3 * k + 1]->tensor)[cell] =
                is_found ? (double)box.sides[k].lo : NAN;
            tlu_field_values(operands[3 * k + 2]->tensor)[cell] =
                is_found ? (double)box.sides[k].hi : NAN;
        }
    }
    return has_box ? tlu_net_watch(net, distance_program(net->arena, matters, inputs), operands)
                   : NULL;
}
