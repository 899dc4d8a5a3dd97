#include "src/ops/normalizer.h"

#include <math.h>
#include <stdlib.h>

#include "src/ops/footprint.h"
#include "src/ops/operand.h"

// The functions that match a pattern each take a tensor, and return the operand that the pattern
// leads back to. They return NULL if it does not match, or if they are given NULL.
typedef struct {
    TluGraph *graph;
    TluNormalizer found;
} Match;

static bool add_part(Match *self, const TluNode *node) {
    TluNormalizer *it = &self->found;
    for (int i = 0; i < it->part_count; i++)
        if (it->parts[i] == node)
            return true;
    if (it->part_count == TLU_MAX_PARTS)
        return false;
    it->parts[it->part_count++] = node;
    return true;
}

// Exporters cast to float32 around a norm, even where the tensor has that type already.
static bool is_copy(const TluNode *node) {
    return tlu_node_is_identity(node) ||
           (tlu_node_is(node, TLU_OP_ELEMENTWISE) && node->op->role == TLU_ROLE_CAST &&
            node->inputs[0]->type == node->outputs[0]->type);
}

static TluValue *original(Match *self, TluValue *value) {
    while (value && is_copy(value->producer) && add_part(self, value->producer))
        value = value->producer->inputs[0];
    return value;
}

// The node that makes the value, if it has this op and at most two inputs.
static const TluNode *made_by(Match *self, TluValue *value, const char *op) {
    const TluNode *node = value && !value->is_constant ? original(self, value)->producer : NULL;
    return node && node->op && !node->refusal && node->input_count <= 2 &&
                   tlu_type_is_float(node->outputs[0]->type) && g_str_equal(node->op->name, op) &&
                   add_part(self, node)
               ? node
               : NULL;
}

static TluValue *operand_of(Match *self, TluValue *value, const char *op) {
    const TluNode *node = made_by(self, value, op);
    return node ? original(self, node->inputs[0]) : NULL;
}

// Operand k of a binary node, if it is one number and leaves the other's shape alone. Else NaN.
static double number_at(const TluNode *node, uint32_t k) {
    return node && node->input_count == 2 &&
                   tlu_shape_equal(&node->inputs[!k]->shape, &node->outputs[0]->shape)
               ? tlu_constant_number(node->inputs[k])
               : NAN;
}

static TluValue *base_of(Match *self, TluValue *value, double power) {
    const TluNode *node = made_by(self, value, "Pow");
    return node && number_at(node, 1) == power ? original(self, node->inputs[0]) : NULL;
}

static TluValue *root_of(Match *self, TluValue *value) {
    TluValue *x = operand_of(self, value, "Sqrt");
    return x ? x : base_of(self, value, 0.5);
}

static TluValue *inverse_of(Match *self, TluValue *value) {
    const TluNode *quotient = made_by(self, value, "Div");
    return quotient && number_at(quotient, 0) == 1 ? original(self, quotient->inputs[1])
                                                   : operand_of(self, value, "Reciprocal");
}

// All the reductions of one normalizer have the same axes, and keep them.
static TluValue *reduction_of(Match *self, TluValue *value, const char *op) {
    const TluNode *node = made_by(self, value, op);
    TluFootprint window;
    if (!node || !tlu_footprint_of(self->graph, node, &window, NULL) || !window.whole ||
        window.taps < 1 || !window.axes || window.output.rank != node->inputs[0]->shape.rank ||
        (self->found.axes && self->found.axes != window.axes))
        return NULL;
    self->found.axes = window.axes;
    self->found.length = (double)window.taps;
    return original(self, node->inputs[0]);
}

// From x - op(x) to x.
static TluValue *less_its(Match *self, TluValue *value, const char *op) {
    const TluNode *node = made_by(self, value, "Sub");
    TluValue *x = node ? original(self, node->inputs[0]) : NULL;
    return x && reduction_of(self, node->inputs[1], op) == x ? x : NULL;
}

// From mean(c^2) + epsilon to c.
static TluValue *variance_of(Match *self, TluValue *value) {
    const TluNode *sum = made_by(self, value, "Add");
    if (!sum || sum->input_count != 2)
        return NULL;
    uint32_t k = sum->inputs[0]->is_constant;
    self->found.epsilon = number_at(sum, !k);
    TluValue *square =
        self->found.epsilon > 0 ? reduction_of(self, sum->inputs[k], "ReduceMean") : NULL;
    const TluNode *product = made_by(self, square, "Mul");
    if (!product)
        return base_of(self, square, 2);
    TluValue *c = original(self, product->inputs[0]);
    return c == original(self, product->inputs[1]) ? c : NULL;
}

// Some exporters write x - mean(x) twice: once for the variance, and once for the quotient.
static bool match_norm(Match *self, TluValue *above, TluValue *variance) {
    TluValue *c = variance_of(self, variance);
    if (!c)
        return false;
    Match centred = *self;
    TluValue *x = less_its(&centred, c, "ReduceMean");
    bool centres = x && less_its(&centred, above, "ReduceMean") == x;
    if (centres)
        *self = centred;
    self->found.kind = centres ? TLU_LAYER_NORM : TLU_RMS_NORM;
    self->found.x = centres ? x : c;
    return centres || above == c;
}

// Without the maximum, a model's exponentials could overflow where a Softmax's do not.
static bool match_exponentials(Match *self, TluValue *gaps, TluNormalizerKind kind) {
    self->found.kind = kind;
    return (self->found.x = less_its(self, gaps, "ReduceMax")) != NULL;
}

static bool match_quotient(Match *self, TluValue *above, TluValue *below) {
    if (below && reduction_of(self, below, "ReduceSum") == above)
        return match_exponentials(self, operand_of(self, above, "Exp"), TLU_SOFTMAX);
    return match_norm(self, above, root_of(self, below));
}

static bool match_product(Match *self, TluValue *x, TluValue *factor) {
    Match trial = *self;
    x = original(&trial, x);
    TluValue *variance = base_of(&trial, factor, -0.5);
    bool matches = variance ? match_norm(&trial, x, variance)
                            : match_quotient(&trial, x, inverse_of(&trial, factor));
    if (matches)
        *self = trial;
    return matches;
}

static bool match_core(Match *self, TluValue *result) {
    const TluNode *node = made_by(self, result, "Mul");
    if (node)
        return match_product(self, node->inputs[0], node->inputs[1]) ||
               match_product(self, node->inputs[1], node->inputs[0]);
    if ((node = made_by(self, result, "Div")))
        return match_quotient(self, original(self, node->inputs[0]), node->inputs[1]);
    if (!(node = made_by(self, result, "Sub")))
        return false;
    TluValue *gaps = original(self, node->inputs[0]);
    TluValue *terms = reduction_of(self, operand_of(self, node->inputs[1], "Log"), "ReduceSum");
    return operand_of(self, terms, "Exp") == gaps &&
           match_exponentials(self, gaps, TLU_LOG_SOFTMAX);
}

// Takes a constant that is added or multiplied off the value. It returns the value if it has none.
static TluValue *without(Match *self, TluValue *value, const char *op, const TluTensor **constant) {
    const TluNode *node = made_by(self, value, op);
    uint32_t k = node && node->inputs[0]->is_constant;
    if (!node || node->input_count != 2 || !node->inputs[!k]->is_constant ||
        !tlu_shape_equal(&node->inputs[k]->shape, &value->shape))
        return value;
    *constant = node->inputs[!k]->tensor;
    return node->inputs[k];
}

static int by_id(const void *a, const void *b) {
    uint32_t left = (*(const TluNode *const *)a)->id, right = (*(const TluNode *const *)b)->id;
    return (left > right) - (left < right);
}

static bool match_spelt(Match *self, const TluNode *last) {
    TluNormalizer *it = &self->found;
    TluValue *core = without(self, last->outputs[0], "Add", &it->bias);
    core = without(self, core, "Mul", &it->gain);
    if (!match_core(self, core) || (core != last->outputs[0] && !tlu_normalizer_is_norm(it)))
        return false;
    qsort(it->parts, (size_t)it->part_count--, sizeof *it->parts, by_id);
    return true;
}

#define NORM "axis:i epsilon:f stash_type:i"

static const struct {
    TluOp row;
    TluNormalizerKind kind;
} FUSED[] = {
    {{"InstanceNormalization", TLU_OP_ELEMENTWISE, 3, 3, .attributes = "epsilon:f"},
     TLU_LAYER_NORM},
    {{"LayerNormalization", TLU_OP_ELEMENTWISE, 2, 3, .attributes = NORM}, TLU_LAYER_NORM},
    {{"LogSoftmax", TLU_OP_ELEMENTWISE, 1, 1, .attributes = "axis:i"}, TLU_LOG_SOFTMAX},
    {{"RMSNormalization", TLU_OP_ELEMENTWISE, 2, 2, .attributes = NORM}, TLU_RMS_NORM},
    {{"Softmax", TLU_OP_ELEMENTWISE, 1, 1, .attributes = "axis:i"}, TLU_SOFTMAX},
};

static bool is_per_channel(const TluNode *node) {
    return g_str_equal(node->op_type, "InstanceNormalization");
}

static bool read_factor(TluGraph *graph, const TluNode *node, uint32_t input,
                        const TluTensor **constant, GError **error) {
    const TluShape *x = &node->inputs[0]->shape;
    if (!tlu_operand_constant(graph, node, input, constant, error))
        return false;
    if (*constant && is_per_channel(node)) {
        TluShape channels = tlu_shape_along(x->rank - 1, (*constant)->count);
        *constant = tlu_tensor_view(graph->arena, *constant, &channels);
    }
    return !*constant || tlu_shape_fits(&(*constant)->shape, x) ||
           tlu_unsupported(error, "'%s' does not fit its input", node->inputs[input]->name);
}

static bool read_fused(TluGraph *graph, const TluNode *node, TluNormalizer *it, GError **error) {
    const TluShape *shape = &(it->x = node->inputs[0])->shape;
    it->axes = is_per_channel(node) ? node->axes & ~TLU_AXIS(1) : node->axes;
    if (node->axes == TLU_ALL_AXES || !it->axes || tlu_shape_count(shape) < 1)
        return tlu_unsupported(error, "the shape of its input is empty or unknown");
    for (uint32_t i = 1; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->is_used)
            return tlu_unsupported(error, "its output '%s' is used", node->outputs[i]->name);
    TluShape row = tlu_shape_reduced(shape, ~it->axes, false);
    it->length = (double)tlu_shape_count(&row);
    it->epsilon = tlu_node_float(node, "epsilon", 1e-5F);
    if (!(it->epsilon > 0))
        return tlu_unsupported(error, "its epsilon is not above 0, so it can divide 0 by 0");
    int64_t stash = tlu_node_int(node, "stash_type", TLU_FLOAT32);
    if (stash != TLU_FLOAT32 && stash != TLU_FLOAT64)
        return tlu_unsupported(error, "its stash_type is neither float32 nor float64");
    return read_factor(graph, node, 1, &it->gain, error) &&
           read_factor(graph, node, 2, &it->bias, error);
}

bool tlu_normalizer_of(TluGraph *graph, const TluNode *node, TluNormalizer *normalizer,
                       GError **error) {
    Match match = {.graph = graph};
    for (size_t i = 0; tlu_node_is(node, TLU_OP_OPAQUE) && i < G_N_ELEMENTS(FUSED); i++)
        if (g_str_equal(node->op->name, FUSED[i].row.name)) {
            TluNode checked = *node;
            checked.op = &FUSED[i].row;
            *normalizer = (TluNormalizer){.kind = FUSED[i].kind};
            return tlu_op_check(&checked, error) && read_fused(graph, node, normalizer, error);
        }
    if (!tlu_node_is(node, TLU_OP_ELEMENTWISE) || node->input_count != 2 || is_copy(node) ||
        tlu_shape_count(&node->outputs[0]->shape) < 1 || !match_spelt(&match, node))
        return false;
    *normalizer = match.found;
    return true;
}
