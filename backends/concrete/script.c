#include "backends/concrete/script.h"

#include "src/ops/fold.h"

enum { MOST_SPELT_OUT = 12, BASE64_LINE = 96 };

static void clear_step(void *step) {
    g_ptr_array_unref(((TluScriptStep *)step)->needs);
    g_clear_error(&((TluScriptStep *)step)->refusal);
}

static TluScriptStep *new_step(TluScript *self, TluStepKind kind, const char *name) {
    TluScriptStep step = {kind, .name = name, .needs = g_ptr_array_new()};
    return tlu_arena_adopt(self->arena, tlu_arena_copy(self->arena, &step, 1, sizeof step),
                           clear_step);
}

TluScriptStep *tlu_script_begin(TluScript *self, TluStepKind kind, const TluValue *value) {
    bool is_integer = kind >= TLU_STEP_SENT;
    self->step = new_step(self, kind, TLU_CODE(self, "%c%u", is_integer ? 'x' : 't', value->id));
    self->step->value = value;
    if (tlu_shape_count(&value->shape) < 1)
        tlu_script_refuse(self, "the shape of '%s' is empty or not known", value->name);
    return (is_integer ? self->integers : self->tensors)[value->id] = self->step;
}

void tlu_script_end(TluScript *self, const char *code) {
    self->step->code = code;
    g_ptr_array_add(self->steps, self->step);
}

const char *tlu_script_use(TluScript *self, TluScriptStep *step) {
    if (!step)
        return tlu_script_refuse(self, "one of its operands is no integer");
    g_ptr_array_add(self->step->needs, step);
    return step->name;
}

GError **tlu_script_error(TluScript *self) {
    return self->step->refusal ? NULL : &self->step->refusal;
}

const char *tlu_script_refuse(TluScript *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tlu_error_set(tlu_script_error(self), TLU_BAD_INPUT, "%s", reason);
    return "";
}

const char *tlu_script_constant(TluScript *self, const char *code) {
    TluScriptStep *step =
        new_step(self, TLU_STEP_CONSTANT, TLU_CODE(self, "C%u", self->steps->len));
    step->code = code;
    g_ptr_array_add(self->steps, step);
    return tlu_script_use(self, step);
}

const char *tlu_script_tuple(TluScript *self, const int64_t *numbers, int count) {
    return TLU_CODE(self, "(%s%s)", tlu_numbers_text(self->arena, numbers, count, ", "),
                    count == 1 ? "," : "");
}

const char *tlu_script_shape(TluScript *self, const TluShape *shape) {
    return tlu_script_tuple(self, shape->dims, MAX(shape->rank, 0));
}

static const char *packed(TluScript *self, const TluTensor *tensor) {
    g_autofree char *digits =
        g_base64_encode(tensor->data, (size_t)tensor->count * tlu_type_size(tensor->type));
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "unpack(\"%s\", %s, \"\"\"", tlu_type_name(tensor->type),
                    tlu_script_shape(self, &tensor->shape));
    for (size_t at = 0, length = strlen(digits); at < length; at += BASE64_LINE)
        g_string_append_len(g_string_append_c(text, '\n'), digits + at,
                            (gssize)MIN(length - at, BASE64_LINE));
    return tlu_script_constant(self, TLU_CODE(self, "%s\"\"\")", text->str));
}

static const TluTensor *converted(TluScript *self, const TluTensor *tensor, TluType type) {
    TluTensor *result = tlu_tensor_new(self->arena, type, &tensor->shape);
    for (int64_t i = 0; i < result->count; i++)
        tlu_tensor_write(result, i, 1, &(double){tlu_tensor_get(tensor, i)});
    return result;
}

const char *tlu_script_reals(TluScript *self, const TluTensor *tensor) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (tensor->shape.rank > 0)
        return packed(self, converted(self, tensor, TLU_FLOAT64));
    g_ascii_dtostr(digits, sizeof digits, tlu_tensor_get(tensor, 0));
    return TLU_CODE(self, "np.float64(%s%s)", digits, strpbrk(digits, ".en") ? "" : ".0");
}

const char *tlu_script_integers(TluScript *self, const TluTensor *tensor) {
    TluRange range = TLU_NO_RANGE;
    for (int64_t i = 0; i < tensor->count; i++)
        range = tlu_range_hull(
            range, (TluRange){tlu_tensor_get_int(tensor, i), tlu_tensor_get_int(tensor, i)});
    if (tensor->count > MOST_SPELT_OUT)
        return packed(self, converted(self, tensor, tlu_table_type(range)));
    g_autoptr(GString) text = g_string_new(NULL);
    tlu_append_nested(text, converted(self, tensor, TLU_INT64), "[]");
    return TLU_CODE(self, tensor->shape.rank ? "np.array(%s)" : "%s", text->str);
}

static const char *take(TluScript *self, const TluMove *move, int64_t extent, const char *x,
                        const char *fill) {
    TluTensor *positions =
        tlu_tensor_new(self->arena, TLU_INT64, &(TluShape){1, {move->shape.dims[move->axis]}});
    for (int64_t i = 0; i < positions->count; i++)
        ((int64_t *)positions->data)[i] = tlu_move_origin(move, i, extent);
    return TLU_CODE(self, "take(%s, %d, %s, %s)", x, move->axis,
                    tlu_script_integers(self, positions), fill);
}

const char *tlu_script_move(TluScript *self, const TluValue *moved, const char *x,
                            const char *fill) {
    const TluLayout *layout = moved->layout;
    const TluShape *shape = &layout->from;
    x = TLU_CODE(self, "spread(%s, %s)", x, tlu_script_shape(self, shape));
    for (const TluMove *it = layout->moves; it < layout->moves + layout->count;
         shape = &it++->shape) {
        int64_t perm[TLU_MAX_RANK];
        for (int axis = 0; axis < it->shape.rank; axis++)
            perm[axis] = it->perm[axis];
        if (it->kind > TLU_MOVE_TAKE || tlu_shape_count(&it->shape) < 1 ||
            tlu_shape_count(shape) < 1)
            return tlu_script_refuse(
                self,
                "the %s that gives '%s' has no form in Concrete; end the model before it with `tluforge edit --cut-at`, or for a Gather see --gather-to-matmul",
                moved->producer->op_type, moved->name);
        x = it->kind == TLU_MOVE_RESHAPE
                ? TLU_CODE(self, "reshaped(%s, %s)", x, tlu_script_shape(self, &it->shape))
            : it->kind == TLU_MOVE_TRANSPOSE
                ? TLU_CODE(self, "np.transpose(%s, axes=%s)", x,
                           tlu_script_tuple(self, perm, it->shape.rank))
                : take(self, it, shape->dims[it->axis], x, fill);
    }
    return x;
}

const char *tlu_script_fill(TluScript *self, const TluField *fill) {
    if (fill && fill->count > 1)
        return tlu_script_refuse(self, "what it pads with is a different integer in each channel");
    return fill ? tlu_script_integers(self, tlu_field_align(self->arena, fill, 0)) : "0";
}

const char *tlu_script_concat(TluScript *self, const TluNode *node, const char *const *parts) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (uint32_t k = 0; k < node->input_count; k++)
        g_string_append_printf(list, "%s%s,", k ? " " : "", parts[k]);
    return TLU_CODE(self, "np.concatenate((%s), axis=%d)", list->str, tlu_concat_axis(node));
}
