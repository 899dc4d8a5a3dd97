#include "src/lower/formula.h"

#include <inttypes.h>
#include <string.h>

// Every row of an artifact's dataset is as wide as its longest text.
enum { MAX_STEPS = 64, MAX_OPS_TEXT = 200, MAX_NAME = 40, MAX_OPERANDS = 6 };

// Exporters put what tells names apart at their ends.
static void append_name(GString *text, const char *name) {
    glong length = g_utf8_strlen(name, -1);
    g_string_append(text, length > MAX_NAME ? "..." : "");
    g_string_append(text, g_utf8_offset_to_pointer(name, MAX(length - MAX_NAME, 0)));
}

static void append_value(GString *text, const TluValue *value) {
    if (value && value->tensor && value->tensor->count == 1) {
        g_string_append_printf(text, "%.7g", tlu_tensor_get(value->tensor, 0));
    } else if (value && value->holder) {
        append_name(text, value->name);
        g_string_append(text, "/integer");
    } else {
        append_name(text, value ? value->name : "_");
        g_string_append(text,
                        value && value->is_constant ? tlu_shape_text(&value->shape).text : "");
    }
}

static void append_attribute(GString *text, const TluAttribute *attribute) {
    g_string_append_printf(text, ", %s=", attribute->name);
    if (attribute->text)
        append_name(text, attribute->text);
    else if (attribute->tensor && attribute->tensor->count == 1)
        g_string_append_printf(text, "%.7g", tlu_tensor_get(attribute->tensor, 0));
}

static const char *statement(TluArena *arena, const TluNode *node) {
    static const char *const MODES[] = {"HALF_EVEN", "CEIL",    "FLOOR",     "UP",
                                        "DOWN",      "HALF_UP", "HALF_DOWN", "SIGN"};
    g_autoptr(GString) text = g_string_new(NULL);
    append_value(text, node->outputs[0]);
    g_string_append_printf(text, " = %s(", node->op_type);
    for (uint32_t i = 0; i < MIN(tlu_node_data_inputs(node), MAX_OPERANDS); i++) {
        g_string_append(text, i ? ", " : "");
        append_value(text, node->inputs[i]);
    }
    g_string_append(text, tlu_node_data_inputs(node) > MAX_OPERANDS ? ", ..." : "");
    if (node->op == &TLU_RESCALE)
        g_string_append_printf(text, ", %" PRId64, tlu_program_divisor(node->program));
    if (node->op == &TLU_TO_INTEGER)
        g_string_append_printf(text, ", %s", MODES[tlu_node_int(node, "mode", 0)]);
    for (uint32_t i = 0;
         i < node->attribute_count && node->op != &TLU_TO_INTEGER && node->op != &TLU_FROM_INTEGER;
         i++)
        append_attribute(text, &node->attributes[i]);
    return tlu_arena_text(arena, g_string_append_c(text, ')')->str);
}

static const TluNode *as_in_model(const TluNode *node) {
    return node->origin ? node->origin : node;
}

void tlu_site_describe(TluArena *arena, TluSite *site, const TluChain *chain,
                       const TluBranch *branches) {
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_autoptr(GString) ops = g_string_new(NULL);
    for (uint32_t k = 0; k < site->program.inputs; k++)
        tlu_chain_nodes(&branches[k].chain, nodes, MAX_STEPS + 1);
    tlu_chain_nodes(chain, nodes, MAX_STEPS + 1);
    const GPtrArray *fused = nodes->len == 1 ? ((TluNode *)nodes->pdata[0])->fused : NULL;
    if (fused) {
        g_ptr_array_set_size(nodes, 0);
        g_ptr_array_extend(nodes, (GPtrArray *)fused, NULL, NULL);
        g_ptr_array_set_size(nodes, MIN((gint)nodes->len, MAX_STEPS + 1));
    }
    TluRemark *steps = tlu_new(arena, TluRemark, nodes->len);
    for (guint i = 0; i < nodes->len; i++) {
        const TluNode *node = nodes->pdata[i];
        steps[i] = i < MAX_STEPS
                       ? (TluRemark){tlu_arena_text(arena, node->name), statement(arena, node)}
                       : (TluRemark){"", "..."};
        if (!g_str_has_suffix(ops->str, "...") &&
            (i == 0 || as_in_model(node) != as_in_model(nodes->pdata[i - 1])))
            g_string_append_printf(
                ops, "%s%s", i ? " " : "",
                ops->len < MAX_OPS_TEXT && i < MAX_STEPS ? as_in_model(node)->op_type : "...");
    }
    site->ops = tlu_arena_text(arena, ops->str);
    site->steps = steps;
    site->step_count = nodes->len;
}

void tlu_site_describe_last(TluArena *arena, TluSite *site, const TluNode *node,
                            const char *formula) {
    TluRemark *steps = tlu_new(arena, TluRemark, site->step_count + 1);
    for (uint32_t i = 0; i < site->step_count; i++)
        steps[i] = site->steps[i];
    steps[site->step_count++] =
        (TluRemark){tlu_arena_text(arena, node->name), tlu_arena_text(arena, formula)};
    site->steps = steps;
    site->ops = *site->ops ? site->ops : tlu_arena_text(arena, as_in_model(node)->op_type);
}
