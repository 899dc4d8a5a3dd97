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

// Converts each element of an array.
static json_t *list_of(const GArray *array, json_t *(*convert)(const void *element)) {
    json_t *list = json_array();
    for (size_t i = 0; i < array->len; i++)
        json_array_append_new(list,
                              convert(array->data + i * g_array_get_element_size((GArray *)array)));
    return list;
}

static json_t *remark_of(const void *element) {
    const TluRemark *remark = element;
    return json_pack("{ss ss}", "node", remark->node, "reason", remark->reason);
}

static json_t *sentence_of(const void *element) {
    return json_string(((const TluRemark *)element)->reason);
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
    // A form takes every bit of its input, as a table with no rounding would.
    TluIndexRule exact = {.bits = (uint8_t)tlu_range_width(input->domain), input->domain.lo < 0};
    if (tlu_site_is_stored(site))
        json_object_update_new(object, rule_of(tlu_site_is_lookup(site) ? input->rule : exact));
    return object;
}

static json_t *point_of(const TluSite *site, const TluPoint *point, uint64_t count,
                        bool has_values) {
    if (!count)
        return json_null();
    return json_pack("{sI so so* so*}", "cell", INTEGER(point->cell),                //
                     "input", tlu_json_integers(point->input, site->program.inputs), //
                     "expected", has_values ? json_integer(point->expected) : NULL,  //
                     "got", has_values ? json_integer(point->got) : NULL);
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

// Adds the counts of a tally, and the point of each kind of fault.
static void add_tally(json_t *object, const TluSite *site, const TluTally *tally) {
    static const char *const KEYS[] = {"first_overflow", "first_undefined", "first_escape"};
    json_object_update_new(object, counts_of(tally));
    json_object_set_new(object, "worst", point_of(site, &tally->worst, tally->max_error, true));
    for (int fault = 0; fault < TLU_FAULTS; fault++)
        json_object_set_new(
            object, KEYS[fault],
            point_of(site, &tally->first[fault], tally->faults[fault], fault == TLU_ESCAPE));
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
    if (tally && tlu_site_checks_outside(site))
        add_tally(object, site, tally);
    return object;
}

static json_t *cost_of(const TluSite *site) {
    if (!tlu_site_is_lookup(site))
        return json_null();
    TluCost cost = tlu_site_cost(site);
    return json_pack("{so si si si si so so}", "lookups",
                     tlu_json_integer_if(cost.lookups, cost.lookups >= 0), //
                     "rounding", cost.rounding, "clamping", cost.clamping, "lookup",
                     cost.looking_up,                                                       //
                     "widest_bits", cost.widest,                                            //
                     "bootstraps", tlu_json_integer_if(cost.bootstraps, cost.lookups >= 0), //
                     "complexity", cost.lookups >= 0 ? json_real(cost.complexity) : json_null());
}

static json_t *distance_of(const TluSite *site, const TluDistance *distance) {
    if (!site->ideal.length)
        return json_null();
    return json_pack("{sI sI so}", "max", INTEGER(distance->max), "points",
                     INTEGER(distance->points), "worst",
                     point_of(site, &distance->worst, distance->max, true));
}

static json_t *subnet_of(const TluSite *site) {
    if (!site->is_inner && !(site->slack > 0))
        return json_null();
    return json_pack("{sb so sI}", "inner", site->is_inner, "slack", real(site->slack), "drift",
                     INTEGER(site->drift));
}

// How many cells have each form.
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
    bool is_stored = tlu_site_is_stored(site);
    json_t *object = json_pack(
        "{ss ss ss sI so so s{sI sI} sI sI ss* ss so* so* so so}",                           //
        "name", site->name, "kind", tlu_site_kind_name(site), "ops", site->ops,              //
        "cells", INTEGER(site->cell_count), "cell_shape", shape_of(&site->cell_shape),       //
        "inputs", inputs, "output", "lo", INTEGER(output.lo), "hi", INTEGER(output.hi),      //
        "entries", INTEGER(tlu_site_entries(site) + site->given.count),                      //
        "points", INTEGER(tlu_site_points(site)),                                            //
        "scheme", site->rebases ? TLU_SCHEMES[site->rebases->scheme] : NULL,                 //
        "form", tlu_site_form_name(plan, site),                                              //
        "settings", is_stored ? tlu_json_site_settings(site, &plan->settings.policy) : NULL, //
        "cost", is_stored ? cost_of(site) : NULL, "ties", real(site->ties),                  //
        "outside", outside_of(site, results ? tlu_results_outside(results, number) : NULL));
    json_object_set_new(object, "subnet", subnet_of(site));
    if (!results)
        return object;
    const TluTally *tally = tlu_results_tally(results, number);
    tlu_json_add(object, "{sb so so sI sI}", "exact", tlu_is_exact(site, tally), //
                 "distance", distance_of(site, &tally->distance),                //
                 "forms", forms_of(plan, site),                                  //
                 "tables", INTEGER(tlu_site_tables(site)),                       //
                 "table_bytes", INTEGER(tlu_site_table_bytes(plan, site)));
    add_tally(object, site, tally);
    json_object_set_new(object, "max_error",
                        json_integer(INTEGER(MIN(tlu_site_error(site, tally), INT64_MAX))));
    return object;
}

json_t *tlu_json_site_in_full(const TluPlan *plan, const TluResults *results, uint32_t number) {
    const TluSite *site = tlu_plan_site(plan, number);
    json_t *object = site_of(plan, results, number), *steps = json_array();
    for (const TluRemark *step = site->steps; step < site->steps + site->step_count; step++)
        tlu_json_append(steps, "{ss ss}", "node", step->node, "formula", step->reason);
    json_object_set_new(object, "steps", steps);
    return object;
}

static json_t *damage_of(const TluPlan *plan, const GArray *damage) {
    json_t *list = json_array();
    for (guint i = 0; i < damage->len; i++) {
        const TluDamage *it = &g_array_index(damage, TluDamage, i);
        tlu_json_append(list, "{ss sI sI sI sI sI sI}",                    //
                        "site", tlu_plan_site(plan, it->place.site)->name, //
                        "cell", INTEGER(it->place.cell),                   //
                        "table", INTEGER(it->table),                       //
                        "entry", INTEGER(it->first.entry),                 //
                        "expected", INTEGER(it->first.expected),           //
                        "got", INTEGER(it->first.got),                     //
                        "count", INTEGER(it->count));
    }
    return list;
}

static json_t *findings_of(const TluPlan *plan, const TluResults *results, bool passes) {
    g_auto(TluTally) total = tlu_results_total(plan, results);
    json_t *object = json_pack("{ss ss sI sI sI so sb}", "verdict", passes ? "pass" : "fail", //
                               "digest", tlu_hash_text(&results->digest).text,                //
                               "tables", INTEGER(plan->tables->len),                          //
                               "table_bytes", INTEGER(tlu_plan_table_bytes(plan)),            //
                               "wrong_entries", INTEGER(tlu_results_wrong_entries(results)),  //
                               "wrong", damage_of(plan, results->damage),                     //
                               "exact", tlu_results_are_exact(plan, results));
    json_object_update_new(object, counts_of(&total));
    json_object_set_new(object, "max_distance", json_integer(INTEGER(total.distance.max)));
    return object;
}

static json_t *node_of(const void *element) {
    const TluListed *node = element;
    json_t *inputs = tlu_json_texts(node->inputs, node->input_count);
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

json_t *tlu_json_plan(const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    json_t *reasons = tlu_json_texts((const char **)failures->pdata, failures->len),
           *sites = json_array();
    for (guint i = 0; i < plan->sites->len; i++)
        json_array_append_new(sites, site_of(plan, results, i));
    TluHash model = tlu_plan_model_hash(plan);
    json_t *document = results ? findings_of(plan, results, !failures->len) : json_object();
    tlu_json_add(document, "{so ss sI ss so so so so so so so s{sI sI} so*}",        //
                 "failures", reasons, "basis", tlu_plan_basis(plan),                 //
                 "points", INTEGER(tlu_plan_points(plan)),                           //
                 "model_sha256", tlu_hash_text(&model).text,                         //
                 "settings", tlu_json_settings(&plan->settings),                     //
                 "risks", list_of(plan->risks, remark_of),                           //
                 "skipped", list_of(plan->skipped, remark_of),                       //
                 "edges", list_of(plan->edges, remark_of),                           //
                 "identities", list_of(plan->identities, remark_of), "sites", sites, //
                 "assumptions", list_of(plan->premises, sentence_of),                //
                 "coverage", "verified", INTEGER(plan->coverage.verified),           //
                 "total", INTEGER(plan->coverage.total),                             //
                 "nodes", plan->settings.lists_nodes ? list_of(plan->nodes, node_of) : NULL);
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
        tlu_json_append(inputs, "{ss sI sI so so}", "tensor", site->inputs[k].tensor, //
                        "lo", INTEGER(cell->lo[k]), "hi", INTEGER(cell->hi[k]),       //
                        "scale", real(cell->scale[k]),                                //
                        "offset", real(cell->offset[k]));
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
