#include "io/onnx/premises.h"

#include <inttypes.h>

#include "io/onnx/make.h"
#include "src/lower/pass.h"
#include "src/ops/op.h"

enum { MAX_OF_A_KIND = 8 }; // the rest are summed up in one sentence

bool tlu_onnx_check_bound(const TluGraph *graph, GError **error) {
    g_autoptr(GString) reasons = g_string_new(NULL), options = g_string_new(NULL);
    for (guint k = 0; k < graph->symbols->len; k++) {
        const TluSymbol *symbol = tlu_graph_symbol(graph, k);
        if (!symbol->reason || symbol->is_given)
            continue;
        g_string_append_printf(reasons, "the size of the dimension '%s' matters, since %s; ",
                               symbol->name, symbol->reason);
        g_string_append_printf(options, " --dim '%s=N'", symbol->name);
    }
    return !options->len ||
           tlu_bad_input(error, "%sgive the size that the network will run at, with%s",
                         reasons->str, options->str);
}

// The premises of one kind.
typedef struct {
    TluPlan *plan;
    size_t count;
    const char *first_unlisted;
} List;

G_GNUC_PRINTF(3, 4) static void add(List *list, const char *name, const char *format, ...) {
    if (list->count++ >= MAX_OF_A_KIND) {
        list->first_unlisted = list->first_unlisted ? list->first_unlisted : name;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tlu_plan_remark(list->plan, list->plan->premises, name, sentence);
}

// Sums up the premises that were not listed. `kind` says what each of them assumes.
static void finish(const List *list, const char *kind) {
    if (!list->first_unlisted)
        return;
    size_t others = list->count - MAX_OF_A_KIND - 1;
    g_autofree char *more = g_strdup_printf(", and for %zu more", others);
    g_autofree char *sentence =
        g_strdup_printf("%s for '%s' too%s.", kind, list->first_unlisted, others ? more : "");
    tlu_plan_remark(list->plan, list->plan->premises, list->first_unlisted, sentence);
}

static void list_dimensions(const TluGraph *graph, List list) {
    for (guint k = 0; k < graph->symbols->len; k++) {
        const TluSymbol *symbol = tlu_graph_symbol(graph, k);
        if (symbol->reason)
            add(&list, symbol->name, "The dimension '%s' is %" PRId64 ", which matters since %s.",
                symbol->name, symbol->extent, symbol->reason);
    }
    finish(&list, "A size is fixed");
}

// The ranges of inputs come first, since the user must keep the inputs within them.
static void list_ranges(const TluGraph *graph, List list) {
    const TluSettings *settings = &list.plan->settings;
    g_autoptr(GHashTable) inputs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < graph->inputs->len; i++)
        g_hash_table_add(inputs, graph->inputs->pdata[i]);
    for (int wants_inputs = 1; wants_inputs >= 0; wants_inputs--)
        for (size_t i = 0; i < settings->assumption_count; i++) {
            const TluAssumption *it = &settings->assumptions[i];
            const TluValue *value =
                *it->tensor ? tlu_graph_find(graph, it->tensor) : graph->inputs->pdata[0];
            if (!value->is_constant && g_hash_table_contains(inputs, value) == wants_inputs)
                add(&list, value->name, "The %s '%s' stays between %.9g and %.9g.",
                    wants_inputs ? "input" : "tensor", value->name, it->lo, it->hi);
        }
    finish(&list, "A range is given");
}

static void list_frozen(const Onnx__ModelProto *model, const TluGraph *graph, List list) {
    for (size_t i = 0; model->ir_version >= TLU_FREE_INITIALIZERS && i < model->graph->n_input;
         i++) {
        const TluValue *input = tlu_graph_find(graph, model->graph->input[i]->name);
        if (input && input->is_constant)
            add(&list, input->name,
                "The input '%s' keeps its default value, and is no input of an export.",
                input->name);
    }
    finish(&list, "The default value is kept");
}

static void list_inputs(const TluGraph *graph, List whole, List one_hot) {
    for (guint i = 0; i < graph->inputs->len; i++) {
        const TluValue *input = graph->inputs->pdata[i];
        if (input->is_one_hot)
            add(&one_hot, input->name, "The input '%s' is one-hot along its last axis.",
                input->name);
        else if (tlu_is_assumed_integer(input, &whole.plan->settings))
            add(&whole, input->name, "The float input '%s' holds only whole numbers.", input->name);
    }
    finish(&whole, "Whole numbers are assumed");
    finish(&one_hot, "One-hot values are assumed");
}

static void list_skipped_sums(const TluGraph *graph, List list) {
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        if (node->refusal && node->op && node->op->role == TLU_ROLE_ADD &&
            node->outputs[0]->integrality == TLU_INTEGER_SOURCE)
            add(&list, node->name, "The skipped node '%s' gives only whole numbers.", node->name);
    }
    finish(&list, "Whole results are assumed");
}

// QuantLib can round instead, for CMSIS-NN, and its file does not say so.
static void list_requant_shift(const TluGraph *graph, List list) {
    for (guint i = 0; i < graph->nodes->len && !list.count; i++) {
        const TluNode *origin = ((TluNode *)graph->nodes->pdata[i])->origin;
        if (origin && origin->op == &TLU_REQUANT_SHIFT)
            add(&list, origin->name,
                "Each RequantShift rounds down, as QuantLib's does for PULP-NN.");
    }
}

static void list_kernels(const TluGraph *graph, List kernels, List shapes) {
    add(&kernels, "kernels",
        "The model runs on LiteRT's reference kernels, as tested in LiteRT 2.4.1. Other kernels, such as XNNPACK's, round differently.");
    for (guint i = 0; i < graph->values->len; i++) {
        const TluValue *value = graph->values->pdata[i];
        if (value->is_shape_believed)
            add(&shapes, value->name,
                "The tensor '%s', which a skipped node makes, has the shape %s that the file gives it.",
                value->name, tlu_shape_text(&value->shape).text);
    }
    finish(&shapes, "The file's shape is assumed");
}

// Marks each input of a site that depends on a one-hot input of the model.
static void mark_one_hot_domains(const TluGraph *graph, TluPlan *plan) {
    g_autofree bool *follows = g_new0(bool, graph->values->len);
    for (guint i = 0; i < graph->inputs->len; i++) {
        const TluValue *input = graph->inputs->pdata[i];
        follows[input->id] = input->is_one_hot;
    }
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        bool any = false;
        for (uint32_t k = 0; k < node->input_count; k++)
            any |= node->inputs[k] && follows[node->inputs[k]->id];
        for (uint32_t k = 0; k < node->output_count; k++)
            if (node->outputs[k])
                follows[node->outputs[k]->id] = any && !node->outputs[k]->is_constant;
    }
    for (guint i = 0; i < plan->sites->len; i++) {
        TluSite *site = tlu_plan_site(plan, i);
        for (TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++)
            it->follows_one_hot = follows[it->source_id];
    }
}

void tlu_onnx_list_premises(const Onnx__ModelProto *model, const TluGraph *graph, TluPlan *plan) {
    List empty = {.plan = plan};
    if (tlu_graph_is_tflite(graph))
        list_kernels(graph, empty, empty);
    list_dimensions(graph, empty);
    list_ranges(graph, empty);
    list_frozen(model, graph, empty);
    list_inputs(graph, empty, empty);
    mark_one_hot_domains(graph, plan);
    list_skipped_sums(graph, empty);
    list_requant_shift(graph, empty);
    if (graph->lowered_mask)
        add(&empty, graph->lowered_mask,
            "The constant '%s' is a mask: it and any other that falls below -2^29 can be held as "
            "-2^20 there.",
            graph->lowered_mask);
}
