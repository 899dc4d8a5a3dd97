#include "io/document.h"

#include "io/settings.h"
#include "src/tables/circuit.h"
#include "verify/verdict.h"

#define INTEGER(value) ((json_int_t)(value))

static json_t *real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *ends_of(TluRange range) {
    return tlu_json_integers((int64_t[]){range.lo, range.hi}, 2);
}

static json_t *shape_of(const TluShape *shape) {
    return shape->rank < 0 ? json_null() : tlu_json_integers(shape->dims, (size_t)shape->rank);
}

static json_t *remarks(const GArray *given) {
    json_t *list = json_array();
    for (guint i = 0; i < given->len; i++) {
        const TluRemark *remark = &g_array_index(given, TluRemark, i);
        json_array_append_new(list,
                              json_pack("{ss ss}", "node", remark->node, "reason", remark->reason));
    }
    return list;
}

static json_t *sentences(const GArray *given) {
    json_t *list = json_array();
    for (guint i = 0; i < given->len; i++)
        json_array_append_new(list, json_string(g_array_index(given, TluRemark, i).reason));
    return list;
}

static json_t *rule_of(TluIndexRule rule) {
    return json_pack("{si si sb so}", "lsbs_removed", rule.shift, //
                     "index_bits", rule.bits,                     //
                     "index_signed", rule.is_signed,              //
                     "window", rule.clamps ? ends_of(rule.window) : json_null());
}

static json_t *input_of(const TluSite *site, const TluSiteInput *input) {
    json_t *object =
        json_pack("{ss ss sI sI ss si so ss}", "tensor", input->tensor,                          //
                  "cells_of", input->cells_of,                                                   //
                  "lo", INTEGER(input->domain.lo), "hi", INTEGER(input->domain.hi),              //
                  "basis", tlu_input_basis(input),                                               //
                  "width", tlu_range_width(input->domain),                                       //
                  "proved_width", tlu_json_integer_if(input->proved_width, input->proved_width), //
                  "bias", TLU_BIASES[input->bias]);
    if (tlu_site_is_lookup(site))
        json_object_update_new(object, rule_of(input->rule));
    if (tlu_site_has_forms(site)) // which take the whole input, as an unrounded table would
        json_object_update_new(
            object, rule_of((TluIndexRule){.bits = (uint8_t)tlu_range_width(input->domain),
                                           input->domain.lo < 0}));
    return object;
}

static json_t *witness_of(const TluSite *site, const TluWitness *witness, uint64_t count,
                          bool has_values) {
    if (!count)
        return json_null();
    json_t *object = json_pack("{sI so}", "cell", INTEGER(witness->cell), //
                               "input", tlu_json_integers(witness->input, site->program.inputs));
    if (has_values) {
        json_object_set_new(object, "expected", json_integer(witness->expected));
        json_object_set_new(object, "got", json_integer(witness->got));
    }
    return object;
}

static json_t *counts_of(const TluTally *tally) {
    return json_pack("{sI sI sI sI sI so}", "inexact", INTEGER(tlu_tally_inexact(tally)), //
                     "max_error", INTEGER(MIN(tally->max_error, INT64_MAX)),              //
                     "overflows", INTEGER(tally->faults[TLU_OVERFLOW]),                   //
                     "undefined", INTEGER(tally->faults[TLU_UNDEFINED]),                  //
                     "escapes", INTEGER(tally->faults[TLU_ESCAPE]),                       //
                     "histogram",
                     tlu_json_integers((const int64_t *)tally->histogram, tally->bins));
}

static json_t *witnesses_of(const TluSite *site, const TluTally *tally) {
    static const char *const KEYS[] = {"first_overflow", "first_undefined", "first_escape"};
    json_t *object =
        json_pack("{so}", "worst", witness_of(site, &tally->worst, tally->max_error, true));
    for (int fault = 0; fault < TLU_FAULTS; fault++)
        json_object_set_new(
            object, KEYS[fault],
            witness_of(site, &tally->first[fault], tally->faults[fault], fault == TLU_ESCAPE));
    return object;
}

static json_t *outside_of(const TluSite *site, const TluTally *tally) {
    if (!tlu_site_is_assumed(site))
        return json_null();
    uint64_t points = tlu_site_outside(site);
    json_t *object = json_pack(
        "{so so so sb}", "points", tlu_json_integer_if(INTEGER(points), site->has_outside), //
        "proved_points",
        tlu_json_integer_if(INTEGER(tlu_site_proved_points(site)), site->has_outside),       //
        "overflows", tlu_json_integer_if(INTEGER(tlu_site_beyond(site)), site->has_outside), //
        "clamped", site->inputs->rule.clamps);
    if (tally && tlu_site_checks_outside(site)) {
        json_object_update_new(object, counts_of(tally));
        json_object_update_new(object, witnesses_of(site, tally));
    }
    return object;
}

static json_t *cost_of(const TluSite *site) {
    TluCost cost = tlu_site_cost(site);
    return json_pack(
        "{so si si si si so}", "lookups", tlu_json_integer_if(cost.lookups, cost.lookups >= 0), //
        "rounding", cost.rounding, "clamping", cost.clamping, "lookup", cost.looking_up,        //
        "widest_bits", cost.widest,                                                             //
        "bootstraps", tlu_json_integer_if(cost.bootstraps, cost.lookups >= 0));
}

// How many cells have each.
static json_t *forms_of(const TluPlan *plan, const TluSite *site) {
    json_t *object = json_object();
    for (TluFormKind form = 0; TLU_FORM_KINDS[form]; form++) {
        uint32_t cells =
            tlu_site_takes_form(site, form) ? tlu_site_cells_of_form(plan, site, form) : 0;
        if (cells)
            json_object_set_new(object, TLU_FORM_KINDS[form], json_integer(cells));
    }
    return object;
}

static json_t *site_of(const TluPlan *plan, const TluResults *results, uint32_t number) {
    const TluSite *site = tlu_plan_site(plan, number);
    TluRange output = tlu_site_output(site);
    json_t *inputs = json_array();
    for (uint32_t k = 0; k < site->program.inputs; k++)
        json_array_append_new(inputs, input_of(site, &site->inputs[k]));
    json_t *object = json_pack("{ss ss ss sI so so s{sI sI} sI sI}", "name", site->name, "kind",
                               tlu_site_kind_name(site), "ops",
                               site->ops,                                                      //
                               "cells", INTEGER(site->cell_count),                             //
                               "cell_shape", shape_of(&site->cell_shape),                      //
                               "inputs", inputs,                                               //
                               "output", "lo", INTEGER(output.lo), "hi", INTEGER(output.hi),   //
                               "entries", INTEGER(tlu_site_entries(site) + site->given.count), //
                               "points", INTEGER(tlu_site_points(site)));
    if (site->rebases)
        json_object_set_new(object, "scheme", json_string(TLU_SCHEMES[site->rebases->scheme]));
    json_object_set_new(object, "form", json_string(tlu_site_form_name(plan, site)));
    if (tlu_site_is_stored(site))
        json_object_update_new(
            object,
            json_pack("{so so}", "settings", tlu_json_site_settings(site, &plan->settings.policy),
                      "cost", tlu_site_is_lookup(site) ? cost_of(site) : json_null()));
    json_object_set_new(object, "ties", real(site->ties));
    json_object_set_new(object, "outside",
                        outside_of(site, results ? tlu_results_outside(results, number) : NULL));
    if (results) {
        json_object_set_new(object, "exact",
                            json_boolean(tlu_is_exact(tlu_results_tally(results, number))));
        json_object_set_new(object, "forms", forms_of(plan, site));
        json_object_set_new(object, "tables", json_integer(tlu_site_tables(site)));
        json_object_set_new(object, "table_bytes",
                            json_integer(INTEGER(tlu_site_table_bytes(plan, site))));
        json_object_update_new(object, counts_of(tlu_results_tally(results, number)));
        json_object_update_new(object, witnesses_of(site, tlu_results_tally(results, number)));
    }
    return object;
}

json_t *tlu_json_site_in_full(const TluPlan *plan, const TluResults *results, uint32_t number) {
    const TluSite *site = tlu_plan_site(plan, number);
    json_t *object = site_of(plan, results, number), *steps = json_array();
    for (const TluRemark *step = site->steps; step < site->steps + site->step_count; step++)
        json_array_append_new(steps,
                              json_pack("{ss ss}", "node", step->node, "formula", step->reason));
    json_object_set_new(object, "steps", steps);
    return object;
}

static json_t *damage_of(const TluPlan *plan, const GArray *damage) {
    json_t *list = json_array();
    for (guint i = 0; i < damage->len; i++) {
        const TluDamage *it = &g_array_index(damage, TluDamage, i);
        json_array_append_new(list, json_pack("{ss sI sI sI sI sI sI}",                          //
                                              "site", tlu_plan_site(plan, it->place.site)->name, //
                                              "cell", INTEGER(it->place.cell),                   //
                                              "table", INTEGER(it->table),                       //
                                              "entry", INTEGER(it->first.entry),                 //
                                              "expected", INTEGER(it->first.expected),           //
                                              "got", INTEGER(it->first.got),                     //
                                              "count", INTEGER(it->count)));
    }
    return list;
}

static json_t *findings_of(const TluPlan *plan, const TluResults *results, bool passes) {
    TluTally total = tlu_results_total(results);
    json_t *object = json_pack("{ss ss sI sI sI so}", "verdict", passes ? "pass" : "fail",   //
                               "digest", tlu_hash_text(&results->digest).text,               //
                               "tables", INTEGER(plan->tables->len),                         //
                               "table_bytes", INTEGER(tlu_plan_table_bytes(plan)),           //
                               "wrong_entries", INTEGER(tlu_results_wrong_entries(results)), //
                               "wrong", damage_of(plan, results->damage));
    json_object_set_new(object, "exact", json_boolean(tlu_results_are_exact(results)));
    json_object_update_new(object, counts_of(&total));
    tlu_tally_clear(&total);
    return object;
}

static json_t *node_of(const TluListed *node) {
    json_t *inputs = json_array();
    for (uint32_t i = 0; i < node->input_count; i++)
        json_array_append_new(inputs, json_string(node->inputs[i]));
    json_t *rebase = node->divisor ? json_pack("{si sI}", "from_scale", node->wide_scale, //
                                               "divisor", INTEGER(node->divisor))
                                   : json_null();
    json_t *range = node->has_range ? ends_of(node->range) : json_null();
    return json_pack("{ss ss ss? so ss so so so so}", "name", node->name,        //
                     "op", node->op, "part", node->part,                         //
                     "inputs", inputs, "output", node->output,                   //
                     "shape", shape_of(&node->shape),                            //
                     "scale", tlu_json_integer_if(node->scale, node->has_scale), //
                     "range", range, "rebase", rebase);
}

static json_t *nodes_of(const GArray *nodes) {
    json_t *list = json_array();
    for (guint i = 0; i < nodes->len; i++)
        json_array_append_new(list, node_of(&g_array_index(nodes, TluListed, i)));
    return list;
}

json_t *tlu_json_plan(const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    json_t *reasons = json_array(), *sites = json_array();
    for (guint i = 0; i < failures->len; i++)
        json_array_append_new(reasons, json_string(failures->pdata[i]));
    for (guint i = 0; i < plan->sites->len; i++)
        json_array_append_new(sites, site_of(plan, results, i));
    TluHash model = tlu_plan_model_hash(plan);
    json_t *document = results ? findings_of(plan, results, !failures->len) : json_object();
    json_object_update_new(document,
                           json_pack("{so ss sI ss so so so so so so}", "failures", reasons, //
                                     "basis", tlu_plan_basis(plan),                          //
                                     "points", INTEGER(tlu_plan_points(plan)),               //
                                     "model_sha256", tlu_hash_text(&model).text,             //
                                     "settings", tlu_json_settings(&plan->settings),         //
                                     "risks", remarks(plan->risks),                          //
                                     "skipped", remarks(plan->skipped),                      //
                                     "edges", remarks(plan->edges),                          //
                                     "identities", remarks(plan->identities),                //
                                     "sites", sites));
    json_object_update_new(document,
                           json_pack("{so s{sI sI}}", "assumptions", sentences(plan->premises), //
                                     "coverage", "verified", INTEGER(plan->coverage.verified),  //
                                     "total", INTEGER(plan->coverage.total)));
    if (plan->settings.lists_nodes)
        json_object_set_new(document, "nodes", nodes_of(plan->nodes));
    return document;
}

static json_t *rebase_of(const TluRebase *it) {
    return json_pack("{ss sI si sI sI sI}", "scheme", TLU_SCHEMES[it->scheme],  //
                     "multiplier", INTEGER(it->multiplier), "shift", it->shift, //
                     "zero", INTEGER(it->zero), "lo", INTEGER(it->lo), "hi", INTEGER(it->hi));
}

json_t *tlu_json_cell(const TluSite *site, uint32_t number, const char *dataset, uint64_t row) {
    const TluCell *cell = &site->cells[number];
    json_t *inputs = json_array(), *params = json_array();
    for (uint32_t k = 0; k < site->program.inputs; k++)
        json_array_append_new(inputs,
                              json_pack("{ss sI sI so so}", "tensor", site->inputs[k].tensor,   //
                                        "lo", INTEGER(cell->lo[k]), "hi", INTEGER(cell->hi[k]), //
                                        "scale", real(cell->scale[k]),                          //
                                        "offset", real(cell->offset[k])));
    for (uint32_t k = 0; tlu_site_is_lookup(site) && k < site->program.inputs; k++)
        json_object_update_new(json_array_get(inputs, k),
                               rule_of(tlu_cell_rule(cell, k, site->inputs[k].rule)));
    for (uint32_t i = 0; i < site->program.params; i++)
        json_array_append_new(params, real(tlu_site_params(site, number)[i]));
    json_t *object =
        json_pack("{ss sI so s{sI sI} so}", "site", site->name,                             //
                  "cell", INTEGER(number),                                                  //
                  "inputs", inputs,                                                         //
                  "output", "lo", INTEGER(cell->output.lo), "hi", INTEGER(cell->output.hi), //
                  "params", params);
    json_object_update_new(
        object, site->rebases ? rebase_of(&site->rebases[number])
                              : json_pack("{sI so sI}", "table", INTEGER(cell->table), //
                                          "dataset", tlu_json_text(dataset), "row", INTEGER(row)));
    return object;
}

static json_t *unary_of(const TluUnary *unary) {
    const TluAffine *it = &unary->affine;
    if (unary->kind == TLU_AFFINE)
        return json_pack("{ss so sI sI sI sI sI}", "form", TLU_FORM_KINDS[unary->kind],       //
                         "clamp", ends_of(it->inputs), "multiplier", INTEGER(it->multiplier), //
                         "offset", INTEGER(it->offset), "shift", INTEGER(it->shift),          //
                         "lo", INTEGER(it->outputs.lo), "hi", INTEGER(it->outputs.hi));
    return json_pack("{ss so so}", "form", TLU_FORM_KINDS[unary->kind], //
                     "thresholds",
                     tlu_json_integers(unary->steps.thresholds, unary->steps.count), //
                     "values", tlu_json_integers(unary->steps.values, unary->steps.count + 1));
}

json_t *tlu_json_form(const TluForm *form) {
    if (!tlu_form_is_join(form->kind))
        return unary_of(&form->outer);
    return json_pack("{ss s[oo] so}", "form", TLU_FORM_KINDS[form->kind],           //
                     "terms", unary_of(&form->terms[0]), unary_of(&form->terms[1]), //
                     "outer", unary_of(&form->outer));
}
