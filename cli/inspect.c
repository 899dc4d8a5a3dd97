#include <inttypes.h>

#include "cli/commands.h"
#include "cli/text.h"
#include "io/hdf5/artifact.h"
#include "verify/verdict.h"

static void print_formula(const TluSite *site) {
    puts("formula, and the node of each step:");
    for (const TluRemark *step = site->steps; step < site->steps + site->step_count; step++)
        tlu_print(stdout, "  %s%s%s", step->reason, *step->node ? "    # " : "", step->node);
}

static void print_program(const TluProgram *program) {
    puts("program:");
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        printf("  %%%u = %s", at, tlu_primitive_name(it->op));
        if (it->op == TLU_LITERAL)
            printf(" %.17g", it->value);
        else if (it->op == TLU_INPUT || it->op == TLU_PARAM)
            printf(" %u", it->operands[0]);
        for (int k = 0; k < tlu_primitive_arity(it->op); k++)
            printf("%s%%%u", k ? ", " : " ", it->operands[k]);
        printf("%s%s\n", it->precision ? " as " : "",
               it->precision ? tlu_precision_name(it->precision) : "");
    }
}

static void print_errors(const TluSite *site, const TluTally *tally) {
    static const char *const FAULTS[] = {"overflows", "undefined", "outside the declared output"};
    for (uint32_t bin = 0; bin < tally->bins; bin++)
        if (tally->histogram[bin])
            printf("error %s%u%s: %s\n", bin < TLU_FINE_BINS ? "" : "2^",
                   bin < TLU_FINE_BINS ? bin : bin - TLU_FINE_BINS + 8,
                   bin < TLU_FINE_BINS ? "" : " and up",
                   tlu_count_of(tally->histogram[bin], "point").text);
    g_autofree char *worst = tlu_witness_text(site, &tally->worst);
    if (tally->max_error)
        printf("worst: %s, expected %" PRId64 ", got %" PRId64 "\n", worst, tally->worst.expected,
               tally->worst.got);
    for (int fault = 0; fault < TLU_FAULTS; fault++) {
        g_autofree char *first = tlu_witness_text(site, &tally->first[fault]);
        if (tally->faults[fault])
            printf("%s: %s, first at %s\n", FAULTS[fault],
                   tlu_count_of(tally->faults[fault], "point").text, first);
    }
}

static char *describe_use(const TluSite *site, TluIndexRule rule) {
    if (tlu_site_has_forms(site))
        return g_strdup("it is not rounded");
    if (site->rebases)
        return g_strdup_printf("it is rebased by the scheme '%s'",
                               TLU_SCHEMES[site->rebases->scheme]);
    return g_strdup_printf("%s%s rounding removes %s%s; the index is %c%d",
                           rule.clamps ? "each cell clamps it; " : "", TLU_ROUNDINGS[rule.rounding],
                           rule.clamps ? "up to " : "", tlu_count_of(rule.shift, "bit").text,
                           rule.is_signed ? 'i' : 'u', rule.bits);
}

static void print_forms(const TluPlan *plan, const TluSite *site) {
    for (TluFormKind form = TLU_AFFINE; TLU_FORM_KINDS[form]; form++) {
        uint32_t cells = tlu_site_cells_of_form(plan, site, form);
        if (cells)
            printf("form: %s, in %s\n", TLU_FORM_KINDS[form], tlu_count_of(cells, "cell").text);
    }
}

static void print_site(const TluPlan *plan, const TluSite *site, const TluTally *tally) {
    static const char *const BIASES[] = {"with no bias", "bias included", "bias in the offset"};
    TluRange output = tlu_site_output(site);
    tlu_print(stdout, "site: %s", site->name);
    printf("cells: %s, of shape %s, with %s\n", tlu_count(site->cell_count).text,
           tlu_shape_text(&site->cell_shape).text,
           tlu_count_of(tlu_site_tables(site), tlu_site_has_forms(site) ? "form" : "table").text);
    print_forms(plan, site);
    for (const TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++) {
        g_autofree char *use = describe_use(site, it->rule);
        tlu_print(stdout, "input: %s, %s in %" PRId64 "..%" PRId64 ", %s; %s", it->tensor,
                  tlu_input_basis(it), it->domain.lo, it->domain.hi, BIASES[it->bias], use);
    }
    printf("output: %" PRId64 "..%" PRId64 "\n", output.lo, output.hi);
    print_errors(site, tally);
    print_formula(site);
    print_program(&site->program);
}

static void print_cell(const TluSite *site, uint32_t number, const char *dataset, uint64_t row) {
    const TluCell *cell = &site->cells[number];
    tlu_print(stdout, "site: %s, cell %u", site->name, number);
    for (uint32_t k = 0; k < site->program.inputs; k++)
        tlu_print(stdout, "input: x in %" PRId64 "..%" PRId64 ", where %s holds %.17g * x + %.17g",
                  cell->lo[k], cell->hi[k], site->inputs[k].tensor, cell->scale[k],
                  cell->offset[k]);
    for (uint32_t k = 0; site->inputs->rule.clamps && k < site->program.inputs; k++)
        printf("window: %" PRId64 "..%" PRId64 ", with %s removed\n", cell->windows[k].lo,
               cell->windows[k].hi, tlu_count_of(cell->shifts[k], "bit").text);
    for (uint32_t i = 0; i < site->program.params; i++)
        printf("param %u: %.17g\n", i, tlu_site_params(site, number)[i]);
    printf("output: %" PRId64 "..%" PRId64 "\n", cell->output.lo, cell->output.hi);
    const TluRebase *it = tlu_site_rebase(site, number);
    if (it)
        printf("rebase: %s(x * %" PRId64 " / 2^%d) + %" PRId64 ", clamped to %" PRId64 "..%" PRId64
               "\n",
               TLU_SCHEMES[it->scheme], it->multiplier, it->shift, it->zero, it->lo, it->hi);
    else if (tlu_site_is_lookup(site))
        tlu_print(stdout, "table: row %" PRIu64 " of %s", row, dataset);
}

static void print_unary(const char *label, const TluUnary *unary) {
    const TluAffine *it = &unary->affine;
    const TluThresholds *steps = &unary->steps;
    if (unary->kind == TLU_AFFINE)
        printf("%s: affine, (%" PRId64 " * x + %" PRId64 ") >> %" PRId64
               ", with x clamped to %" PRId64 "..%" PRId64 " and the result to %" PRId64
               "..%" PRId64 "\n",
               label, it->multiplier, it->offset, it->shift, it->inputs.lo, it->inputs.hi,
               it->outputs.lo, it->outputs.hi);
    else if (steps->count)
        printf("%s: %s from %" PRId64 " to %" PRId64 ", with values in %" PRId64 "..%" PRId64
               "; --json lists them\n",
               label, tlu_count_of(steps->count, "threshold").text, steps->thresholds[0],
               steps->thresholds[steps->count - 1], unary->range.lo, unary->range.hi);
    else
        printf("%s: no threshold, and the value %" PRId64 "\n", label, steps->values[0]);
}

static void print_form(const TluForm *form) {
    if (!tlu_form_is_join(form->kind)) {
        print_unary("form", &form->outer);
        return;
    }
    printf("form: %s, G(Ta(a) %c Tb(b))\n", TLU_FORM_KINDS[form->kind],
           form->kind == TLU_SUM ? '+' : '*');
    print_unary("Ta", &form->terms[0]);
    print_unary("Tb", &form->terms[1]);
    print_unary("G", &form->outer);
}

static bool inspect_cell(const TluOptions *options, TluArtifact *artifact, const TluSite *site,
                         GError **error) {
    if (options->cell >= site->cell_count)
        return tlu_bad_input(error, "--cell is %" PRId64 ", but the cells of '%s' are 0 to %u",
                             options->cell, site->name, site->cell_count - 1);
    uint32_t cell = (uint32_t)options->cell;
    uint64_t row = 0;
    const char *dataset =
        site->rebases ? NULL : tlu_artifact_place(artifact, site->cells[cell].table, &row);
    const TluPlan *plan = tlu_artifact_plan(artifact);
    TluForm form = {0};
    if (tlu_site_has_forms(site) &&
        !tlu_store_read_form(plan->arena, plan, tlu_artifact_store(artifact), site, cell, &form,
                             error))
        return false;
    if (!options->wants_json) {
        print_cell(site, cell, dataset, row);
        if (form.kind)
            print_form(&form);
        return true;
    }
    json_t *object = tlu_json_cell(site, cell, dataset, row);
    json_object_update_new(object, form.kind
                                       ? tlu_json_form(&form)
                                       : json_pack("{ss}", "form", tlu_site_form_name(plan, site)));
    tlu_print_json(object);
    return true;
}

int64_t tlu_find_site(const TluOptions *options, const TluPlan *plan, GError **error) {
    for (guint i = 0; i < plan->sites->len; i++)
        if (g_str_equal(tlu_plan_site(plan, i)->name, options->site))
            return i;
    if (!plan->sites->len) {
        tlu_error_set(error, TLU_BAD_INPUT, "%s has no site '%s', nor any other", options->input,
                      options->site);
        return -1;
    }
    tlu_error_set(
        error, TLU_BAD_INPUT,
        "%s has no site '%s'; the nearest is '%s', and `tluforge inspect` or `plan` lists them all",
        options->input, options->site, tlu_plan_nearest(plan, options->site));
    return -1;
}

static bool inspect_site(const TluOptions *options, TluArtifact *artifact, GError **error) {
    const TluPlan *plan = tlu_artifact_plan(artifact);
    const TluResults *results = tlu_artifact_results(artifact);
    int64_t found = tlu_find_site(options, plan, error);
    if (found < 0)
        return false;
    guint site = (guint)found;
    if (options->cell >= 0)
        return inspect_cell(options, artifact, tlu_plan_site(plan, site), error);
    if (options->wants_json)
        tlu_print_json(tlu_json_site_in_full(plan, results, site));
    else
        print_site(plan, tlu_plan_site(plan, site), tlu_results_tally(results, site));
    return true;
}

bool tlu_command_inspect(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    if (options->cell >= 0 && !options->site)
        return tlu_bad_input(error, "--cell needs --site NAME as well");
    g_autoptr(TluArtifact) artifact = tlu_artifact_open(options->input, error);
    if (!artifact)
        return false;
    if (!tlu_artifact_is_intact(artifact))
        tlu_print(stderr, "tluforge: warning: %s was changed after it was written", options->input);
    if (options->site)
        return inspect_site(options, artifact, error);
    tlu_print(stderr, "as recorded in %s; `tluforge verify` checks it again", options->input);
    tlu_conclude(run, tlu_artifact_plan(artifact), tlu_artifact_results(artifact), json_object());
    run->fails = false; // it has judged nothing
    return true;
}
