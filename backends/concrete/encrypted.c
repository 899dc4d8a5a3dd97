// Linear and layout ops on encrypted integers, with how much each amplifies their noise.
#include <inttypes.h>

#include "backends/concrete/script.h"
#include "src/ops/footprint.h"

static const TluSource *source_of(const TluScript *self, const TluValue *value) {
    return self->wiring->emitter.sources[value->id];
}

static TluTerm refused(const char *nothing) {
    return (TluTerm){nothing, 0};
}

static TluTerm plus(TluScript *self, TluTerm x, char op, const TluField *field) {
    if (field && !tlu_field_is(field, 0))
        x.code = TLU_CODE(self, "(%s %c %s)", x.code, op, tlu_script_integers(self, field));
    return x;
}

// A quantized constant's integers, perhaps less their zero point, in its whole shape.
static const TluField *integers_of(TluScript *self, TluValue *value, bool is_centred) {
    TluQuantized constant = {0};
    if (!tlu_quantized_constant(&self->wiring->emitter, value, &constant, tlu_script_error(self)) ||
        !constant.integers) {
        tlu_script_refuse(self, "'%s' is no quantized constant", value->name);
        return tlu_field_scalar(self->arena, 0);
    }
    const TluField *integers = tlu_field_from_tensor(self->arena, constant.integers);
    integers =
        is_centred ? tlu_field_combine(self->arena, tlu_minus, integers, constant.zero) : integers;
    return tlu_tensor_expand(self->arena, integers, &value->shape);
}

TluTerm tlu_script_integer(TluScript *self, TluValue *value) {
    TluScriptStep *step = self->integers[value->id];
    if (value->is_constant)
        return (TluTerm){TLU_CODE(self, "(fhe.zeros(%s) + %s)",
                                  tlu_script_shape(self, &value->shape),
                                  tlu_script_integers(self, integers_of(self, value, false))),
                         0};
    return (TluTerm){tlu_script_use(self, step), step ? step->noise : 0};
}

static TluTerm centred(TluScript *self, TluValue *value) {
    const TluSource *source = source_of(self, value);
    return plus(self, tlu_script_integer(self, value), '-', source ? source->zero : NULL);
}

// The largest sum of squares along those axes.
static double gain_of(TluScript *self, const TluField *weights, TluAxes axes) {
    const TluField *squares = tlu_tensor_expand(
        self->arena, tlu_field_combine(self->arena, tlu_times, weights, weights), &weights->shape);
    return tlu_field_fold(fmax, tlu_field_reduce(self->arena, tlu_plus, squares, axes));
}

static const char *window_code(TluScript *self, const TluFootprint *window) {
    enum { KERNEL, STRIDE, DILATION, BEFORE, AFTER, PLACES, FACTS };
    int64_t facts[FACTS][TLU_MAX_RANK];
    int count = window->output.rank - 2;
    for (int k = 0; k < count; k++) {
        const TluSlide *it = &window->slides[k];
        facts[KERNEL][k] = it->kernel;
        facts[STRIDE][k] = it->stride;
        facts[DILATION][k] = it->dilation;
        facts[BEFORE][k] = it->padding_before;
        facts[PLACES][k] = window->output.dims[k + 2];
        facts[AFTER][k] = MAX(tlu_slide_excess(it, facts[PLACES][k]) - it->padding_before, 0);
    }
    g_autoptr(GString) code = g_string_new(NULL);
    for (int fact = 0; fact < FACTS; fact++)
        g_string_append_printf(code, "%s%s", fact ? ", " : "",
                               tlu_script_tuple(self, facts[fact], count));
    return tlu_script_constant(self, TLU_CODE(self, "Window(%s)", code->str));
}

static TluTerm convolution(TluScript *self, const TluNode *node) {
    TluFootprint window;
    if (node->op->role == TLU_ROLE_CONV_TRANSPOSE || node->outputs[0]->shape.rank > 4)
        return refused(
            tlu_script_refuse(self, "Concrete convolves only forward, in one or two dimensions"));
    if (!tlu_footprint_sliding(node, &node->inputs[1]->shape, &window, tlu_script_error(self)))
        return refused("");
    TluTerm x = centred(self, node->inputs[0]);
    const TluField *weights = integers_of(self, node->inputs[1], true);
    return (TluTerm){TLU_CODE(self, "%s.convolve(%s, %s, %d)", window_code(self, &window), x.code,
                              tlu_script_integers(self, weights),
                              (int)tlu_node_int(node, "group", 1)),
                     x.noise * gain_of(self, weights, ~TLU_AXIS(0))};
}

static TluTerm matrix_product(TluScript *self, const TluNode *node) {
    uint32_t clear = node->inputs[1]->is_constant;
    const char *const FLIPS[] = {"transA", "transB"};
    TluTerm x = centred(self, node->inputs[!clear]);
    const TluField *weights = integers_of(self, node->inputs[clear], true);
    if (tlu_node_int(node, FLIPS[clear], 0) && weights->shape.rank == 2)
        weights = tlu_tensor_transpose(self->arena, weights, (const int[]){1, 0});
    const char *codes[2];
    codes[clear] = tlu_script_integers(self, weights);
    codes[!clear] =
        tlu_node_int(node, FLIPS[!clear], 0) ? TLU_CODE(self, "np.transpose(%s)", x.code) : x.code;
    int summed = MAX(weights->shape.rank - 1 - (int)clear, 0);
    return (TluTerm){TLU_CODE(self, "np.matmul(%s, %s)", codes[0], codes[1]),
                     x.noise * gain_of(self, weights, TLU_AXIS(summed))};
}

static TluTerm product(TluScript *self, const TluNode *node) {
    bool is_conv = node->op->role <= TLU_ROLE_CONV_TRANSPOSE;
    if (!node->inputs[1]->is_constant && (is_conv || !node->inputs[0]->is_constant))
        return refused(tlu_script_refuse(
            self,
            "it multiplies two encrypted tensors, for which Concrete would size tables of its own that are not verified"));
    return is_conv ? convolution(self, node) : matrix_product(self, node);
}

static const char *axes_code(TluScript *self, TluAxes axes) {
    int64_t list[TLU_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < TLU_MAX_RANK; axis++)
        if (axes & TLU_AXIS(axis))
            list[count++] = axis;
    return tlu_script_tuple(self, list, count);
}

static TluTerm pooled_sum(TluScript *self, const TluNode *node, const TluFootprint *window) {
    TluTerm x = centred(self, node->inputs[0]);
    const char *code =
        !window->whole ? TLU_CODE(self, "total(%s.taps(%s, 0))", window_code(self, window), x.code)
        : window->axes ? TLU_CODE(self, "np.sum(%s, axis=%s, keepdims=True)", x.code,
                                  axes_code(self, window->axes))
                       : x.code;
    return (TluTerm){code, x.noise * (double)window->taps};
}

// The least is the greatest of the negatives, negated.
static TluTerm pooled_extreme(TluScript *self, const TluNode *node, const TluFootprint *window) {
    TluRange bounds = tlu_script_bounds(self, node->inputs[0]);
    const char *sign = node->op->role == TLU_ROLE_MIN ? "-" : "";
    TluTerm x = tlu_script_integer(self, node->inputs[0]);
    x.code = window->whole
                 ? TLU_CODE(self, "elements(%s%s, %s)", sign, x.code, axes_code(self, window->axes))
                 : TLU_CODE(self, "%s.taps(%s, %" PRId64 ")", window_code(self, window), x.code,
                            bounds.lo);
    x = tlu_script_greatest(self, x, window->taps, bounds);
    return (TluTerm){TLU_CODE(self, "(%s%s)", sign, x.code), x.noise};
}

static TluTerm pool(TluScript *self, const TluNode *node) {
    TluFootprint window;
    if (!tlu_footprint_of(self->wiring->emitter.graph, node, &window, tlu_script_error(self)))
        return refused("");
    TluTerm x =
        (node->op->role <= TLU_ROLE_MEAN ? pooled_sum : pooled_extreme)(self, node, &window);
    return (TluTerm){TLU_CODE(self, "reshaped(%s, %s)", x.code,
                              tlu_script_shape(self, &node->outputs[0]->shape)),
                     x.noise};
}

// A constant among the terms is a bias.
static TluTerm sum(TluScript *self, const TluNode *node) {
    TluTerm total = {0};
    for (uint32_t k = 0; k < node->input_count; k++)
        if (!node->inputs[k]->is_constant) {
            TluTerm x = centred(self, node->inputs[k]);
            total.code = total.code ? TLU_CODE(self, "(%s %c %s)", total.code,
                                               node->op->role == TLU_ROLE_SUB ? '-' : '+', x.code)
                                    : x.code;
            total.noise += x.noise;
        }
    return total;
}

// In fixed point. The noise of a clear term is minus its largest square.
static TluTerm exact_instruction(TluScript *self, const TluNode *node, const TluInstruction *it,
                                 const TluTerm *terms) {
    TluValue *input = it->op == TLU_INPUT ? node->inputs[it->operands[0]] : NULL;
    if (input && !input->is_constant)
        return tlu_script_integer(self, input);
    if (input ||
        (it->op == TLU_LITERAL && tlu_is_defined(it->value) && it->value == rint(it->value))) {
        const TluField *field =
            input ? integers_of(self, input, false) : tlu_field_scalar(self->arena, it->value);
        return (TluTerm){tlu_script_integers(self, field), -1 - gain_of(self, field, 0)};
    }
    TluTerm a = terms[it->operands[0]], b = terms[it->operands[1]];
    if (it->op == TLU_NEG)
        return (TluTerm){TLU_CODE(self, "(-%s)", a.code), a.noise};
    if (it->op == TLU_ADD || it->op == TLU_SUB)
        return (TluTerm){
            TLU_CODE(self, "(%s %c %s)", a.code, it->op == TLU_ADD ? '+' : '-', b.code),
            a.noise < 0 && b.noise < 0 ? a.noise + b.noise : fmax(a.noise, 0) + fmax(b.noise, 0)};
    if (it->op == TLU_MUL && (a.noise < 0 || b.noise < 0))
        return (TluTerm){TLU_CODE(self, "(%s * %s)", a.code, b.code), -a.noise * b.noise + 0.0};
    return refused(tlu_script_refuse(
        self,
        "it needs '%s' on encrypted integers, for which Concrete would size tables of its own that are not verified; use a quantized model",
        tlu_primitive_name(it->op)));
}

static TluTerm exact(TluScript *self, const TluNode *node) {
    const TluProgram *program = node->program;
    g_autofree TluTerm *terms = g_new0(TluTerm, program->length);
    for (TluRef at = 0; at < program->length; at++)
        terms[at] = exact_instruction(self, node, &program->code[at], terms);
    return terms[program->length - 1];
}

TluTerm tlu_script_join(TluScript *self, const TluNode *concat, const TluTerm *parts) {
    g_autofree const char **codes = g_new0(const char *, concat->input_count);
    double noise = 0;
    for (uint32_t k = 0; k < concat->input_count; k++) {
        codes[k] = parts[k].code;
        noise = fmax(noise, parts[k].noise);
    }
    return (TluTerm){tlu_script_concat(self, concat, codes), noise};
}

static TluTerm concat(TluScript *self, const TluNode *node) {
    g_autofree TluTerm *parts = g_new0(TluTerm, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        parts[k] = tlu_script_integer(self, node->inputs[k]);
    return tlu_script_join(self, node, parts);
}

static TluTerm view(TluScript *self, const TluValue *value) {
    TluTerm x = tlu_script_integer(self, value->producer->inputs[0]);
    if (value->layout)
        x.code = tlu_script_move(self, value, x.code,
                                 tlu_script_fill(self, tlu_source_fill(self->arena, value->layout,
                                                                       source_of(self, value))));
    return x;
}

TluTerm tlu_script_source(TluScript *self, const TluValue *value) {
    const TluNode *node = value->producer;
    TluRole role = node->op->role;
    if (node->op->kind == TLU_OP_CONCAT)
        return concat(self, node);
    if (role >= TLU_ROLE_SUM)
        return pool(self, node);
    if (node->op->kind != TLU_OP_LINEAR && node->op->kind != TLU_OP_EXACT && role != TLU_ROLE_ADD &&
        role != TLU_ROLE_SUB)
        return view(self, value);
    TluTerm x = node->op->kind == TLU_OP_EXACT
                    ? exact(self, node)
                    : plus(self, (node->op->kind == TLU_OP_LINEAR ? product : sum)(self, node), '+',
                           source_of(self, value)->bias_steps);
    if (node->op->kind != TLU_OP_LINEAR)
        x.code = TLU_CODE(self, "spread(%s, %s)", x.code, tlu_script_shape(self, &value->shape));
    return x;
}
