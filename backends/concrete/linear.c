// Sums, products and pools of encrypted integers, with how much each amplifies their noise.
#include <inttypes.h>

#include "backends/concrete/script.h"
#include "src/net/product.h"
#include "src/net/sliding.h"

// `op` is +, - or *. At most one factor of a product is encrypted.
static TluTerm combine(TluScript *self, TluTerm a, char op, TluTerm b) {
    TluTerm result = {TLU_CODE(self, "(%s %c %s)", a.code, op, b.code), a.noise * b.noise,
                      a.is_integer_constant && b.is_integer_constant};
    if (op != '*' && result.is_integer_constant)
        result.noise = pow(sqrt(a.noise) + sqrt(b.noise), 2);
    else if (op != '*')
        result.noise =
            (a.is_integer_constant ? 0 : a.noise) + (b.is_integer_constant ? 0 : b.noise);
    return result;
}

TluTerm tlu_script_add(TluScript *self) {
    const TluNetNode *node = self->node;
    TluTerm a = tlu_script_term(self, node->operands[0]),
            b = tlu_script_term(self, node->operands[1]);
    return tlu_script_spread(self, combine(self, a, node->variant == TLU_ADD_PLUS ? '+' : '-', b),
                             &node->shape);
}

// The operand that an instruction of the node's program reads, or NULL if it computes.
static const TluNetNode *operand_at(const TluNetNode *node, TluRef at) {
    const TluInstruction *it = &node->program->code[at];
    return it->op == TLU_INPUT ? node->operands[it->operands[0]] : NULL;
}

// Fixed point has programs on integers. Concrete needs no table for a linear one.
TluTerm tlu_script_on_integers(TluScript *self, const TluInstruction *it, const TluTerm *terms) {
    if (it->op == TLU_LITERAL && tlu_is_defined(it->value) && it->value == rint(it->value))
        return tlu_script_integers(self, tlu_field_scalar(self->arena, it->value));
    TluTerm a = terms[it->operands[0]], b = terms[it->operands[1]];
    if (it->op == TLU_NEG)
        return (TluTerm){TLU_CODE(self, "(-%s)", a.code), a.noise, a.is_integer_constant};
    if (it->op == TLU_ADD || it->op == TLU_SUB ||
        (it->op == TLU_MUL && (a.is_integer_constant || b.is_integer_constant)))
        return combine(self, a, "+-*"[it->op - TLU_ADD], b);
    const TluNetNode *left = operand_at(self->node, it->operands[0]),
                     *right = operand_at(self->node, it->operands[1]);
    if (it->op == TLU_MUL && left && right)
        return tlu_script_multiply(self, a, b, tlu_script_range(self, left),
                                   tlu_script_range(self, right));

    return TLU_REFUSE(
        self,
        "it needs '%s' on encrypted integers, for which Concrete would size tables of its own that are not verified; use a quantized model",
        tlu_primitive_name(it->op));
}

static const char *window_code(TluScript *self) {
    const char *axes = "";
    for (int axis = 2; axis < self->node->shape.rank; axis++) {
        const TluSlide *it = &self->node->sliding->slides[axis - 2];
        int64_t places = self->node->shape.dims[axis];
        int64_t after = MAX(tlu_slide_excess(it, places) - it->padding_before, 0);
        int64_t facts[] = {it->kernel, it->stride, it->dilation, it->padding_before, after, places};
        axes = TLU_CODE(self, "%s%s, ", axes, tlu_script_tuple(self, facts, G_N_ELEMENTS(facts)));
    }
    return tlu_script_constant(self, TLU_CODE(self, "Window(*zip(%sstrict=True))", axes));
}

// Adds or subtracts a constant operand, unless it is 0.
static TluTerm offset(TluScript *self, TluTerm x, char op, uint32_t constant) {
    return tlu_field_is(tlu_operand_field(self->arena, self->node, constant), 0)
               ? x
               : combine(self, x, op, tlu_script_term(self, self->node->operands[constant]));
}

// The weights less their zero. The term's noise is the largest sum of squares along `summed`.
static TluTerm weights_term(TluScript *self, uint32_t side, bool is_transposed, TluAxes summed) {
    TluArena *arena = self->arena;
    const TluField *w =
        tlu_field_combine(arena, tlu_minus, tlu_operand_field(arena, self->node, side),
                          tlu_operand_field(arena, self->node, TLU_LEFT_ZERO + side));
    w = tlu_tensor_expand(arena, w, &self->node->operands[side]->shape);
    w = is_transposed && w->shape.rank == 2 ? tlu_tensor_transpose(arena, w, (const int[]){1, 0})
                                            : w;
    const TluField *squares =
        tlu_tensor_expand(arena, tlu_field_combine(arena, tlu_times, w, w), &w->shape);
    return (TluTerm){tlu_script_integers(self, w).code,
                     tlu_field_fold(fmax, tlu_field_reduce(arena, tlu_plus, squares, summed)),
                     true};
}

// Every term of the product is one of two encrypted numbers.
static TluTerm encrypted_matmul(TluScript *self) {
    const TluNetNode *node = self->node;
    TluTerm sides[2];
    TluRange ranges[2];
    for (uint32_t k = TLU_LEFT; k <= TLU_RIGHT; k++) {
        TluRange x = tlu_script_range(self, node->operands[k]),
                 zero = tlu_script_range(self, node->operands[TLU_LEFT_ZERO + k]);
        ranges[k] = (TluRange){x.lo - zero.hi, x.hi - zero.lo};
        sides[k] = offset(self, tlu_script_tensor(self, k), '-', TLU_LEFT_ZERO + k);
        sides[k].code = TLU_CODE(self, node->attributes[k] ? "%s(np.transpose(%s))" : "%s(%s)",
                                 k ? "as_right" : "as_left", sides[k].code);
    }
    TluTerm y = tlu_script_multiply(self, sides[TLU_LEFT], sides[TLU_RIGHT], ranges[TLU_LEFT],
                                    ranges[TLU_RIGHT]);
    y.code = TLU_CODE(self, "reshaped(np.sum(%s, axis=-2), %s)", y.code,
                      tlu_script_shape(self, &node->shape));
    y.noise *= (double)tlu_product_terms(node);
    return offset(self, y, '+', TLU_BIAS);
}

TluTerm tlu_script_product(TluScript *self) {
    const TluNetNode *node = self->node;
    bool convolves = node->op == TLU_NET_CONVOLUTION;
    uint32_t side = convolves || node->operands[TLU_RIGHT]->tensor ? TLU_RIGHT : TLU_LEFT;
    if (!node->operands[side]->tensor && !convolves)
        return encrypted_matmul(self);
    if (convolves && (!node->operands[side]->tensor || node->shape.rank > 4))
        return TLU_REFUSE(self,
                          "Concrete convolves only by constant weights, in one or two dimensions");
    bool transposes = convolves && node->variant == TLU_CONVOLVE_TRANSPOSED;
    TluTerm x = offset(self, tlu_script_tensor(self, !side), '-', TLU_LEFT_ZERO + !side);
    int summed = MAX(node->operands[side]->shape.rank - 1 - (int)side, 0);
    TluTerm w = convolves ? weights_term(self, side, false, ~TLU_AXIS(transposes))
                          : weights_term(self, side, node->attributes[side], TLU_AXIS(summed));
    if (!convolves && node->attributes[!side])
        x.code = TLU_CODE(self, "np.transpose(%s)", x.code);
    x.code = convolves ? TLU_CODE(self, "%s.%s(%s, %s, %" PRId64 ")", window_code(self),
                                  transposes ? "convolve_transposed" : "convolve", x.code, w.code,
                                  node->sliding->groups)
                       : TLU_CODE(self, "np.matmul(%s, %s)", side ? x.code : w.code,
                                  side ? w.code : x.code);
    x.noise *= w.noise;
    return offset(self, x, '+', TLU_BIAS);
}

// Prints a `pool` or a `reduce`. The least is the greatest of the negatives, negated.
TluTerm tlu_script_pool(TluScript *self) {
    const TluNetNode *node = self->node, *input = node->operands[0];
    bool slides = node->op == TLU_NET_POOL;
    double count =
        slides ? tlu_sliding_taps(node)
               : (double)tlu_shape_count(&input->shape) / (double)tlu_shape_count(&node->shape);
    TluTerm x = tlu_script_tensor(self, 0);
    if (node->variant != TLU_REDUCE_SUM) {
        TluRange range = tlu_script_range(self, input);
        const char *sign = node->variant == TLU_REDUCE_MIN ? "-" : "";
        x.code =
            slides ? TLU_CODE(self, "%s.taps(%s, %" PRId64 ")", window_code(self), x.code, range.lo)
                   : TLU_CODE(self, "elements(%s%s, %s)", sign, x.code,
                              tlu_script_axes(self, (TluAxes)node->attributes[0]));
        x = tlu_script_greatest(self, x, count, range);
        x.code = TLU_CODE(self, "%s%s", sign, x.code);
    } else if (slides || node->attributes[0]) {
        x.code = slides ? TLU_CODE(self, "total(%s.taps(%s, 0))", window_code(self), x.code)
                        : TLU_CODE(self, "np.sum(%s, axis=%s, keepdims=True)", x.code,
                                   tlu_script_axes(self, (TluAxes)node->attributes[0]));
        x.noise *= count;
    }
    x.code = TLU_CODE(self, "reshaped(%s, %s)", x.code, tlu_script_shape(self, &node->shape));
    return x;
}
