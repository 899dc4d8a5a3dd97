#include "src/net/text.h"

#include <inttypes.h>

#include "src/net/op.h"

static void print_name(GString *text, const char *name) {
    g_string_append_c(text, '"');
    for (const char *c = name; *c; c++)
        g_string_append_printf(text,
                               g_ascii_iscntrl(*c)       ? "\\x%02x"
                               : *c == '"' || *c == '\\' ? "\\%c"
                                                         : "%c",
                               *c);
    g_string_append_c(text, '"');
}

static bool is_number(const TluNetNode *node) {
    return node->tensor && node->tensor->count == 1 && node->tensor->data && !node->is_tensor &&
           !node->batching;
}

static void print_operand(GString *text, const TluNetNode *operand) {
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (!operand)
        g_string_append_c(text, '_');
    else if (is_number(operand))
        g_string_append(text,
                        g_ascii_dtostr(number, sizeof number, tlu_tensor_get(operand->tensor, 0)));
    else
        g_string_append_printf(text, "%%%u", operand->id);
}

// Those that repeat for each axis are shown as lists.
static void print_attributes(GString *text, const TluNetNode *node, const char *names) {
    g_auto(GStrv) groups = g_strsplit(names ? names : "", "|", 2);
    uint32_t first = 0;
    for (int group = 0; groups[group]; group++) {
        g_auto(GStrv) own = g_strsplit(groups[group], " ", -1);
        uint32_t count = g_strv_length(own), end = group ? node->attribute_count : count;
        for (uint32_t k = 0; k < count && first < end; k++) {
            g_string_append_printf(text, " %s=", own[k]);
            for (uint32_t i = first + k; i < end; i += count)
                g_string_append_printf(text, "%s%" PRId64, i >= first + count ? "," : "",
                                       node->attributes[i]);
        }
        first = count;
    }
}

static void print_program(GString *text, const TluProgram *program) {
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        g_string_append_printf(text, "%s%s", at ? "; " : " {", tlu_primitive_name(it->op));
        if (it->precision != TLU_F64)
            g_string_append_printf(text, ".%s", tlu_precision_name(it->precision));
        if (it->op == TLU_LITERAL)
            g_string_append_printf(text, " %s", g_ascii_dtostr(number, sizeof number, it->value));
        for (int k = 0; k < MAX(tlu_primitive_arity(it->op), it->op == TLU_INPUT); k++)
            g_string_append_printf(text, it->op == TLU_INPUT ? " %u" : " $%u", it->operands[k]);
    }
    g_string_append_c(text, '}');
}

static void print_node(GString *text, const TluNetNode *node) {
    const TluNetOpRow *row = tlu_net_op(node->op);
    g_auto(GStrv) variants = g_strsplit(row->variants ? row->variants : "", " ", -1);
    g_string_append_printf(text, "%%%u: %s%s", node->id,
                           node->type ? tlu_type_name(node->type) : "?",
                           tlu_shape_text(&node->shape).text);
    for (int i = 0; node->batching && i < node->batching->count; i++)
        g_string_append_printf(text, "%s%d", i ? "," : " batch=", node->batching->at[i].axis);
    g_string_append_printf(text, " = %s%s%s(", row->name, *variants ? "." : "",
                           *variants ? variants[node->variant] : "");
    for (uint32_t k = 0; k < node->operand_count; k++)
        print_operand(g_string_append(text, k ? ", " : ""), node->operands[k]);
    print_attributes(g_string_append_c(text, ')'), node, row->attributes);
    if (node->program)
        print_program(text, node->program);
    if (node->label) {
        print_name(g_string_append(text, " as "), node->label->op);
        g_string_append_printf(text, " scale=%d", node->label->scale);
    }
    if (node->spelling)
        print_name(g_string_append(text, " op="), node->op_type);
    if (node->is_tensor || node->op == TLU_NET_SITE || node->op == TLU_NET_ASSUME)
        print_name(g_string_append(text, node->is_tensor ? " is " : " for "), node->name);
    g_string_append_c(text, '\n');
}

void tlu_net_print(const TluNet *net, GString *text) {
    for (guint i = 0; i < net->nodes->len; i++)
        if (!is_number(tlu_net_node(net, i)))
            print_node(text, tlu_net_node(net, i));
    g_string_append(text, "return");
    for (guint i = 0; i < net->outputs->len; i++)
        print_operand(g_string_append(text, i ? ", " : " "), net->outputs->pdata[i]);
    g_string_append_c(text, '\n');
}
