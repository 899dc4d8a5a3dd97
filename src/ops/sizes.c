// Follows the sizes that a Shape op reads through the arithmetic with which exporters build new
// shapes. Each element must remain a positive constant times some free factors. If it does not, its
// symbols are pinned.
#include <math.h>

#include "src/ops/fold.h"
#include "src/ops/tracer.h"

enum { MAX_ELEMENTS = 256 }; // no shape is longer

TluProduct tlu_trace_factor(TluTracer *self, TluSymbols symbols) {
    int place = 0;
    while (place < self->factor_count && self->factors[place] != symbols)
        place++;
    if (place == TLU_MAX_SYMBOLS) {
        tlu_trace_pin(self, symbols, "joins it with too many others");
        return 0;
    }
    self->factors[place] = symbols;
    self->factor_count = MAX(self->factor_count, place + 1);
    return TLU_SYMBOL(place);
}

TluProduct tlu_trace_product(TluTracer *self, const TluValue *value, TluAxes axes) {
    TluProduct product = 0;
    for (int i = 0; value->batching && i < value->batching->count; i++)
        if (axes & TLU_AXIS(value->batching->at[i].axis))
            product |= tlu_trace_factor(self, value->batching->at[i].symbols);
    return product;
}

TluSymbols tlu_product_symbols(const TluTracer *self, TluProduct product) {
    TluSymbols symbols = 0;
    for (; product; product &= product - 1)
        symbols |= self->factors[__builtin_ctzll(product)];
    return symbols;
}

static TluProduct product_at(const TluTensor *products, int64_t element) {
    return products && element < products->count ? ((TluProduct *)products->data)[element] : 0;
}

TluProduct tlu_trace_size(const TluTracer *self, const TluValue *value, int64_t element) {
    return value ? product_at(self->sizes[value->id], element) : 0;
}

TluProduct tlu_trace_sizes(const TluTracer *self, const TluValue *value) {
    const TluTensor *products = value ? self->sizes[value->id] : NULL;
    TluProduct all = 0;
    for (int64_t i = 0; products && i < products->count; i++)
        all |= product_at(products, i);
    return all;
}

static const TluTensor *products_of(TluTracer *self, const TluValue *value) {
    const TluTensor *known = self->sizes[value->id];
    return known ? known : tlu_tensor_new(self->arena, TLU_INT64, &value->shape);
}

static const TluTensor *read_shape(TluTracer *self) {
    const TluValue *input = self->node->inputs[0];
    TluTensor *result = tlu_tensor_new(self->arena, TLU_INT64, self->shape);
    int64_t start = tlu_node_int(self->node, "start", 0), rank = input->shape.rank;
    start = CLAMP(start < 0 ? start + rank : start, 0, rank);
    for (int64_t i = 0; i < result->count; i++)
        ((TluProduct *)result->data)[i] =
            tlu_trace_product(self, input, self->shape->rank ? TLU_AXIS(start + i) : TLU_ALL_AXES);
    self->accounted[0] = TLU_ALL_AXES;
    return result;
}

typedef struct {
    TluProduct product;
    double value;
} Size;

static double coefficient(const TluTracer *self, Size size) {
    for (TluProduct left = size.product; left; left &= left - 1)
        size.value /= (double)tlu_trace_extent(self, self->factors[__builtin_ctzll(left)]);
    return size.value;
}

static bool is_count(Size size) {
    return size.value >= 1 && size.value == rint(size.value);
}

// Whether `a` is a constant that is at most `b` at every batch size.
static bool is_below(const TluTracer *self, Size a, Size b) {
    return !a.product && a.value <= coefficient(self, b);
}

// The free factors in one element of an elementwise op's result. Equal and Where are followed
// because PyTorch exports `expand` as a comparison of a shape with -1, and a choice by the outcome.
static TluProduct combine(TluTracer *self, const Size *x) {
    const TluOp *op = self->node->op;
    TluType type = self->node->outputs[0]->type;
    bool is_wide =
        type == TLU_INT32 || type == TLU_INT64 || type == TLU_FLOAT32 || type == TLU_FLOAT64;
    bool are_counts = is_count(x[0]) && is_count(x[1]);
    if ((op->role == TLU_ROLE_IDENTITY || op->role == TLU_ROLE_CAST) && is_wide)
        return x[0].product;
    if (op->role == TLU_ROLE_WHERE)
        return x[x[0].value != 0 ? 1 : 2].product;
    if (g_str_equal(op->name, "Mul") && are_counts && !(x[0].product & x[1].product))
        return x[0].product | x[1].product;
    if (g_str_equal(op->name, "Div") && are_counts && !(x[1].product & ~x[0].product) &&
        fmod(coefficient(self, x[0]), coefficient(self, x[1])) == 0)
        return x[0].product & ~x[1].product;
    if (g_str_equal(op->name, "Min") && self->node->input_count == 2 &&
        (is_below(self, x[0], x[1]) || is_below(self, x[1], x[0])))
        return 0;
    if (!g_str_equal(op->name, "Equal") || (x[0].value >= 0 && x[1].value >= 0))
        tlu_trace_pin(self, tlu_product_symbols(self, x[0].product | x[1].product | x[2].product),
                      "computes with its size");
    return 0;
}

static const TluTensor *compute(TluTracer *self) {
    enum { MAX_OPERANDS = 3 };
    const TluTensor *products[MAX_OPERANDS] = {0}, *values[MAX_OPERANDS] = {0};
    uint32_t count = tlu_node_data_inputs(self->node);
    if (count > MAX_OPERANDS || self->node->op->align)
        return NULL;
    for (uint32_t k = 0; k < count; k++) {
        TluValue *input = self->node->inputs[k];
        const TluTensor *folded = input ? tlu_fold(self->graph, input, NULL) : NULL;
        if (!folded)
            return NULL;
        values[k] = tlu_tensor_expand(self->arena, folded, self->shape);
        products[k] = tlu_tensor_expand(self->arena, products_of(self, input), self->shape);
    }
    TluTensor *result = tlu_tensor_new(self->arena, TLU_INT64, self->shape);
    for (int64_t i = 0; i < result->count; i++) {
        Size operands[MAX_OPERANDS] = {0};
        for (uint32_t k = 0; k < count; k++)
            operands[k] = (Size){product_at(products[k], i), tlu_tensor_get(values[k], i)};
        ((TluProduct *)result->data)[i] = combine(self, operands);
    }
    return result;
}

static const TluTensor *multiply_all(TluTracer *self) {
    TluValue *input = self->node->inputs[0];
    const TluTensor *values = tlu_fold(self->graph, input, NULL);
    TluTensor *result = tlu_tensor_new(self->arena, TLU_INT64, self->shape);
    if (!values || result->count != 1)
        return NULL;
    TluProduct *all = result->data;
    for (int64_t i = 0; i < values->count; i++) {
        Size size = {tlu_trace_size(self, input, i), tlu_tensor_get(values, i)};
        if (!is_count(size) || (*all & size.product))
            return NULL;
        *all |= size.product;
    }
    return result;
}

static const TluTensor *join(TluTracer *self) {
    const TluNode *node = self->node;
    const TluTensor **parts = tlu_new(self->arena, const TluTensor *, node->input_count);
    for (uint32_t i = 0; i < node->input_count; i++)
        parts[i] = products_of(self, node->inputs[i]);
    return tlu_tensor_concat(self->arena, parts, node->input_count, tlu_concat_axis(node));
}

// The free factors in each element of the node's output. NULL if its data has none, or if they
// cannot be followed.
static const TluTensor *follow(TluTracer *self) {
    const TluNode *node = self->node;
    TluProduct any = 0;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        any |= tlu_trace_sizes(self, node->inputs[i]);
    if (!any)
        return NULL;
    if (node->op->kind == TLU_OP_ELEMENTWISE)
        return compute(self);
    if (node->op->kind == TLU_OP_CONCAT)
        return join(self);
    if (node->op->kind != TLU_OP_LAYOUT)
        return node->op->role == TLU_ROLE_PRODUCT ? multiply_all(self) : NULL;
    TluLayout layout = *node->outputs[self->number]->layout;
    layout.fill = 0;
    return tlu_layout_apply(self->arena, &layout, products_of(self, node->inputs[0]));
}

bool tlu_trace_shape_arithmetic(TluTracer *self) {
    const TluNode *node = self->node;
    const TluValue *output = node->outputs[self->number];
    if (!output->is_constant || tlu_shape_count(self->shape) > MAX_ELEMENTS)
        return false;
    const TluTensor *result =
        TLU_IS_ONE_OF(node->op_type, "Shape", "Size") ? read_shape(self) : follow(self);
    if (!result)
        return false;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        self->accounted[i] |= TLU_SIZES;
    self->sizes[output->id] = result;
    if (!tlu_trace_sizes(self, output))
        self->sizes[output->id] = NULL;
    return true;
}
