#include "src/exec/breach.h"

#include <inttypes.h>

bool tlu_given_range(const TluNet *net, const TluPlan *plan, const char *tensor, double *ends) {
    const TluNetNode *only = tlu_takes_one_input(net) ? net->inputs->pdata[0] : NULL;
    bool is_given = false;
    for (size_t i = 0; i < plan->settings.assumption_count; i++) {
        TluAssumption it = plan->settings.assumptions[i];
        if (!g_str_equal(*it.tensor || !only ? it.tensor : only->name, tensor))
            continue;
        ends[0] = is_given ? fmax(ends[0], it.lo) : it.lo;
        ends[1] = is_given ? fmin(ends[1], it.hi) : it.hi;
        is_given = true;
    }
    return is_given;
}

bool tlu_outlier_breaks_given(const TluNet *net, const TluPlan *plan, const TluOutlier *outlier) {
    double ends[2];
    return outlier->node->op == TLU_NET_ASSUME &&
           tlu_given_range(net, plan, outlier->node->name, ends);
}

static double constant_at(const TluNetNode *node, uint32_t operand, int64_t element) {
    const TluTensor *constant = node->operands[operand]->tensor;
    TluStream stream;
    int64_t at;
    tlu_stream_start(&stream, &node->shape, &constant->shape, element);
    tlu_stream_take(&stream, 1, &at);
    return tlu_tensor_get(constant, at);
}

// A later node may say how the named tensor holds its integer. NaN if this one does not.
static double as_read_by(const TluPlan *plan, const TluNetNode *node, const TluOutlier *outlier) {
    const TluNetNode *assume = outlier->node;
    if (node->op == TLU_NET_LEAVE && g_str_equal(node->name, assume->name) &&
        tlu_shape_equal(&node->shape, &assume->shape)) {
        double x = outlier->value - constant_at(node, 1, outlier->element);
        return x * constant_at(node, 2, outlier->element) + constant_at(node, 3, outlier->element);
    }
    for (uint32_t k = 0; node->op == TLU_NET_SITE && k < node->operand_count; k++) {
        const TluSite *site = tlu_plan_site(plan, (size_t)node->attributes[0]);
        if (node->operands[k] == assume && plan->settings.fixed.is_on &&
            g_str_equal(site->inputs[k].tensor, assume->name))
            return outlier->value * site->cells->scale[k] + site->cells->offset[k];
    }
    return NAN;
}

// The value that the named tensor has at an outlier. It is NaN if the net has only its integer.
static double in_own_units(const TluNet *net, const TluPlan *plan, const TluOutlier *outlier) {
    const TluNetNode *assume = outlier->node, *source = assume;
    while (source->op == TLU_NET_ASSUME || source->op == TLU_NET_ENTER)
        source = source->operands[0];
    if (assume->type != TLU_INTEGER ||
        (source->is_tensor && g_str_equal(source->name, assume->name)))
        return outlier->value;
    double value = NAN;
    for (guint i = 0; isnan(value) && i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        bool is_input = node->op == TLU_NET_INPUT && g_str_equal(node->name, assume->name);
        value = is_input && plan->settings.fixed.is_on
                    ? ldexp(outlier->value, -plan->settings.fixed.scale)
                    : as_read_by(plan, node, outlier);
    }
    return value;
}

void tlu_breach_describe(TluArena *arena, const TluNet *net, const TluPlan *plan, int64_t samples,
                         TluBreach *breach) {
    const TluOutlier *it = &breach->first;
    const TluNetNode *node = it->node;
    const TluSite *site =
        node->op == TLU_NET_SITE ? tlu_plan_site(plan, (size_t)node->attributes[0]) : NULL;
    double ends[2] = {0}, value = NAN;
    breach->tensor = site ? site->inputs[it->operand].tensor : node->name;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "'%s' leaves ", breach->tensor);
    if (site) {
        g_string_append_printf(text, "the domain that site '%s' was verified on", site->name);
    } else if (node->op == TLU_NET_ASSUME && tlu_given_range(net, plan, node->name, ends)) {
        g_string_append_printf(text, "its assumed range [%.9g, %.9g]", ends[0], ends[1]);
        value = in_own_units(net, plan, it);
    } else {
        g_string_append(text, "the range that follows from the assumptions");
    }
    if (samples > 1)
        g_string_append_printf(text,
                               " in %" PRId64 " of %" PRId64 " samples, first in sample %" PRId64,
                               breach->samples, samples, breach->first_sample);
    if (isnan(value) && !isnan(it->value))
        g_string_append_printf(text, ": its integer is %.0f, and not from %.0f to %.0f", it->value,
                               it->lo, it->hi);
    else
        g_string_append_printf(text, ": it holds %.9g", value);
    breach->sentence = tlu_arena_text(arena, text->str);
}
