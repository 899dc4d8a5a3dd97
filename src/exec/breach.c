#include "src/exec/breach.h"

#include <inttypes.h>

// All that the user gave for the tensor. A range with no name is for the only input.
static bool find_given(const TluNet *net, const TluPlan *plan, const char *tensor, double *ends) {
    const TluNetNode *only = net->inputs->len == 1 ? net->inputs->pdata[0] : NULL;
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

static double constant_at(const TluNetNode *node, uint32_t operand, int64_t element) {
    const TluTensor *constant = node->operands[operand]->tensor;
    TluStream stream;
    int64_t at;
    tlu_stream_start(&stream, &node->shape, &constant->shape, element);
    tlu_stream_take(&stream, 1, &at);
    return tlu_tensor_get(constant, at);
}

// The value that the named tensor has at an outlier. It is NaN if the net has only its integer.
static double in_own_units(const TluNet *net, const TluOutlier *outlier) {
    const TluNetNode *assume = outlier->node;
    if (assume->type != TLU_INTEGER)
        return outlier->value;
    for (guint i = assume->id; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        if (node->op != TLU_NET_LEAVE || !g_str_equal(node->name, assume->name) ||
            !tlu_shape_equal(&node->shape, &assume->shape))
            continue;
        double x = outlier->value - constant_at(node, 1, outlier->element);
        return x * constant_at(node, 2, outlier->element) + constant_at(node, 3, outlier->element);
    }
    const TluNetNode *enter = assume->operands[0];
    while (enter->op == TLU_NET_ASSUME)
        enter = enter->operands[0];
    return enter->op == TLU_NET_ENTER && g_str_equal(enter->name, assume->name) ? outlier->value
                                                                                : NAN;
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
    } else if (node->op == TLU_NET_ASSUME && find_given(net, plan, node->name, ends)) {
        g_string_append_printf(text, "its assumed range [%.9g, %.9g]", ends[0], ends[1]);
        value = in_own_units(net, it);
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
