#include "backends/concrete/script.h"

#include "backends/arrays.h"

enum { MOST_SPELT_OUT = 12, BASE64_LINE = 96 };

const char *tlu_script_assign(TluScript *self, const char *name, const char *code) {
    name = name ? name : TLU_CODE(self, "r%u", self->names++);
    for (int part = 0; part <= TLU_PART_DEQUANTIZE; part++)
        if (self->parts >> part & 1)
            g_string_append_printf(self->texts[part], "    %s = %s  # %s\n", name, code,
                                   tlu_quoted(self->arena, self->node->name));
    return name;
}

const char *tlu_script_constant(TluScript *self, const char *code) {
    g_string_append_printf(self->texts[TLU_PART_CONSTANTS], "\nC%u = %s", self->names, code);
    return TLU_CODE(self, "C%u", self->names++);
}

const char *tlu_script_tuple(TluScript *self, const int64_t *numbers, int count) {
    return TLU_CODE(self, "(%s%s)", tlu_numbers_text(self->arena, numbers, count, ", "),
                    count == 1 ? "," : "");
}

const char *tlu_script_shape(TluScript *self, const TluShape *shape) {
    return tlu_script_tuple(self, shape->dims, MAX(shape->rank, 0));
}

const char *tlu_script_axes(TluScript *self, TluAxes axes) {
    int64_t list[TLU_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < TLU_MAX_RANK; axis++)
        if (axes & TLU_AXIS(axis))
            list[count++] = axis;
    return tlu_script_tuple(self, list, count);
}

static const char *packed(TluScript *self, const TluTensor *tensor) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    tensor = tlu_tensor_unpack(scratch, tensor);
    g_autofree char *digits =
        g_base64_encode(tensor->data, (size_t)tensor->count * tlu_type_size(tensor->type));
    g_autoptr(GString) lines = g_string_new(NULL);
    for (size_t at = 0, length = strlen(digits); at < length; at += BASE64_LINE)
        g_string_append_len(g_string_append_c(lines, '\n'), digits + at,
                            (gssize)MIN(length - at, BASE64_LINE));
    return tlu_script_constant(self, TLU_CODE(self, "unpack(\"%s\", %s, \"\"\"%s\"\"\")",
                                              tlu_type_name(tensor->type),
                                              tlu_script_shape(self, &tensor->shape), lines->str));
}

const char *tlu_script_reals(TluScript *self, const TluTensor *tensor) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (tensor->shape.rank > 0)
        return packed(self,
                      tlu_tensor_expand(self->arena, tlu_field_from_tensor(self->arena, tensor),
                                        &tensor->shape));
    g_ascii_dtostr(digits, sizeof digits, tlu_tensor_get(tensor, 0));
    return TLU_CODE(self, "np.float64(%s%s)", digits, strpbrk(digits, ".en") ? "" : ".0");
}

TluTerm tlu_script_integers(TluScript *self, const TluTensor *tensor) {
    double square = pow(tlu_bounds_reach(tlu_tensor_bounds(self->arena, tensor, TLU_ALL_AXES)), 2);
    if (tensor->count > MOST_SPELT_OUT || !tensor->count)
        return (TluTerm){packed(self, tlu_narrowest(self->arena, tensor, NULL)), square, true};
    g_autoptr(GString) text = g_string_new(NULL);
    tlu_append_nested(text, tensor, "[]");
    return (TluTerm){TLU_CODE(self, tensor->shape.rank ? "np.array(%s)" : "%s", text->str), square,
                     true};
}

TluTerm tlu_script_spread(TluScript *self, TluTerm x, const TluShape *shape) {
    const char *dims = tlu_script_shape(self, shape);
    return x.is_integer_constant
               ? (TluTerm){.code = TLU_CODE(self, "(fhe.zeros(%s) + %s)", dims, x.code)}
               : (TluTerm){TLU_CODE(self, "spread(%s, %s)", x.code, dims), .noise = x.noise};
}

// A constant is printed when it is first asked for, since weights are printed in another form.
TluTerm tlu_script_term(TluScript *self, const TluNetNode *node) {
    TluTerm *term = &self->terms[node->id];
    if (!term->code && node->type == TLU_INTEGER)
        *term = tlu_script_integers(self, node->tensor);
    else if (!term->code)
        term->code = tlu_script_reals(self, node->tensor);
    return *term;
}

TluTerm tlu_script_tensor(TluScript *self, uint32_t operand) {
    const TluNetNode *node = self->node->operands[operand];
    TluTerm x = tlu_script_term(self, node);
    return x.is_integer_constant ? tlu_script_spread(self, x, &node->shape) : x;
}
