// What `inspect` prints of one site or one cell.
#include <inttypes.h>

#include "cli/tables.h"
#include "cli/text.h"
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
    g_autofree char *worst = tlu_point_text(site, &tally->worst);
    if (tally->max_error)
        printf("worst: %s, expected %" PRId64 ", got %" PRId64 "\n", worst, tally->worst.expected,
               tally->worst.got);
    if (site->drift)
        printf("subnet: its input is off by up to %.3g, which moves its result by up to %s\n",
               site->slack, tlu_count_of(site->drift, "step").text);
    for (int fault = 0; fault < TLU_FAULTS; fault++) {
        g_autofree char *first = tlu_point_text(site, &tally->first[fault]);
        if (tally->faults[fault])
            printf("%s: %s, first at %s\n", FAULTS[fault],
                   tlu_count_of(tally->faults[fault], "point").text, first);
    }
}

static void print_distance(const TluSite *site, const TluDistance *distance) {
    g_autofree char *worst = tlu_point_text(site, &distance->worst);
    if (distance->max)
        printf(
            "distance from the real-valued function: up to %s, at %s; worst: %s, expected %" PRId64
            ", got %" PRId64 "\n",
            tlu_count_of(distance->max, "step").text, tlu_count_of(distance->points, "point").text,
            worst, distance->worst.expected, distance->worst.got);
    else if (site->ideal.length)
        puts("distance from the real-valued function: none");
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
    tlu_print(stdout, "site: %s", site->name);
    printf("cells: %s, of shape %s, with %s\n", tlu_count(site->cell_count).text,
           tlu_shape_text(&site->cell_shape).text,
           tlu_count_of(tlu_site_tables(site), tlu_site_has_forms(site) ? "form" : "table").text);
    print_forms(plan, site);
    for (const TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++) {
        g_autofree char *use = describe_use(site, it->rule);
        tlu_print(stdout, "input: %s, %s in %s, %s; %s", it->tensor, tlu_input_basis(it),
                  tlu_span(it->domain).text, BIASES[it->bias], use);
    }
    printf("output: %s\n", tlu_span(tlu_site_output(site)).text);
    print_errors(site, tally);
    print_distance(site, &tally->distance);
    print_formula(site);
    print_program(&site->program);
}

static void print_cell(const TluSite *site, uint32_t number, const json_t *document) {
    const TluCell *cell = &site->cells[number];
    tlu_print(stdout, "site: %s, cell %u", site->name, number);
    for (uint32_t k = 0; k < site->program.inputs; k++)
        tlu_print(stdout, "input: x in %s, where %s holds %.17g * x + %.17g",
                  tlu_span(tlu_cell_domain(cell, k)).text, site->inputs[k].tensor, cell->scale[k],
                  cell->offset[k]);
    for (uint32_t k = 0; site->inputs->rule.clamps && k < site->program.inputs; k++)
        printf("window: %s, with %s removed\n", tlu_span(cell->windows[k]).text,
               tlu_count_of(cell->shifts[k], "bit").text);
    for (uint32_t i = 0; i < site->program.params; i++)
        printf("param %u: %.17g\n", i, tlu_site_params(site, number)[i]);
    printf("output: %s\n", tlu_span(cell->output).text);
    const TluRebase *it = tlu_site_rebase(site, number);
    if (it)
        printf("rebase: %s(x * %" PRId64 " / 2^%d) + %" PRId64 ", clamped to %" PRId64 "..%" PRId64
               "\n",
               TLU_SCHEMES[it->scheme], it->multiplier, it->shift, it->zero, it->lo, it->hi);
    else if (tlu_site_is_lookup(site))
        tlu_print(stdout, "table: row %" PRId64 " of %s", tlu_json_number(document, "row"),
                  tlu_json_word(document, "dataset"));
}

static void print_unary(const char *label, const TluUnary *unary) {
    const TluAffine *it = &unary->affine;
    const TluThresholds *steps = &unary->steps;
    if (unary->kind == TLU_AFFINE)
        printf("%s: affine, (%" PRId64 " * x + %" PRId64 ") >> %" PRId64
               ", with x clamped to %s and the result to %s\n",
               label, it->multiplier, it->offset, it->shift, tlu_span(it->inputs).text,
               tlu_span(it->outputs).text);
    else if (steps->count)
        printf("%s: %s from %" PRId64 " to %" PRId64 ", with values in %s; --json lists them\n",
               label, tlu_count_of(steps->count, "threshold").text, steps->thresholds[0],
               steps->thresholds[steps->count - 1], tlu_span(unary->range).text);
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

static void print_net(const char *text) {
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        tlu_print(stdout, "%.*s", (int)(end - text), text);
}

void tlu_print_inspection(const TluDriver *driver) {
    const TluSite *site = driver->site;
    if (driver->options->shows_net)
        print_net(tlu_json_word(driver->document, "net"));
    else if (!site)
        tlu_print_sites(driver);
    else if (driver->options->cell >= 0)
        print_cell(site, (uint32_t)driver->options->cell, driver->document);
    else
        print_site(
            driver->plan, site,
            tlu_results_tally(driver->results, (size_t)(site - tlu_plan_site(driver->plan, 0))));
    if (driver->form.kind)
        print_form(&driver->form);
}
