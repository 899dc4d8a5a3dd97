#include "backends/ezkl/model.h"

#include "backends/ezkl/merge.h"
#include "backends/ezkl/printer.h"

enum {
    OPSET = 17,
    OWN_CONSTANTS = 256, // that ezkl's gadgets may use, such as the powers of the base
};

// An input is written in digits once. So is an output, and again the value that is claimed for it.
static const TluEzklCells INPUT_CELLS = {5, 1}, OUTPUT_CELLS = {10, 2};

static bool is_one_hot(const TluNet *net, const TluNetNode *input) {
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        if (node->op == TLU_NET_ASSUME && node->variant == TLU_ASSUME_ONE_HOT &&
            node->operands[0] == input)
            return true;
    }
    return false;
}

// Only an input of integers has scale 0.
static TluPrinted print_input(TluPrinter *self, const TluNetNode *node) {
    TluType type = is_one_hot(self->net, node) ? TLU_INT64 : node->type;
    tlu_print_count(self, INPUT_CELLS, (double)tlu_shape_count(&node->shape));
    return (TluPrinted){node->name, .type = type, node->shape,
                        tlu_type_is_float(type) ? self->fixed->scale : 0, .is_input = true};
}

// The ranges of inputs are for the user to keep. Any other is enforced.
static TluPrinted print_assumption(const TluPrinter *self) {
    TluPrinted x = tlu_print_operand(self, 0);
    TluRange range = self->printed[self->node->id].range;
    if (self->node->type == TLU_INTEGER && !x.is_input) {
        x.is_assumed[0] |= range.lo > x.range.lo;
        x.is_assumed[1] |= range.hi < x.range.hi;
    }
    return x;
}

static TluPrinted enforced(TluPrinter *self, TluPrinted x, TluRange range) {
    if (x.is_wide || !(x.is_assumed[0] || x.is_assumed[1]))
        return x;
    tlu_print_repair(self, "it is clamped to the range that was given for it");
    TluPrinted y = x.is_assumed[0] ? tlu_print_limit(self, "Max", x, (double)range.lo) : x;
    y = x.is_assumed[1] ? tlu_print_limit(self, "Min", y, (double)range.hi) : y;
    y.is_assumed[0] = y.is_assumed[1] = false;
    return y;
}

static TluPrinted print_op(TluPrinter *self) {
    const TluNetNode *node = self->node;
    switch ((TluNetOp)node->op) {
    case TLU_NET_INPUT: return self->printed[node->id];
    case TLU_NET_CONSTANT:
        return (TluPrinted){.constant = node->tensor, .shape = node->tensor->shape};
    case TLU_NET_ENTER:
    case TLU_NET_LEAVE:
    case TLU_NET_BROADCAST: return tlu_print_operand(self, 0);
    case TLU_NET_ASSUME: return print_assumption(self);
    case TLU_NET_CONVOLUTION: return tlu_print_convolution(self);
    case TLU_NET_MATMUL: return tlu_print_matmul(self);
    case TLU_NET_POOL: return tlu_print_pool(self);
    case TLU_NET_REDUCE: return tlu_print_reduction(self);
    case TLU_NET_COMPUTE: return tlu_print_compute(self);
    case TLU_NET_SITE: return tlu_print_site(self);
    case TLU_NET_RESHAPE:
    case TLU_NET_TRANSPOSE:
    case TLU_NET_TAKE: return tlu_print_layout(self);
    case TLU_NET_GATHER: return tlu_print_gather(self);
    case TLU_NET_CONCAT: return tlu_print_concat(self);
    default: return tlu_print_refuse(self);
    }
}

static void print_node(TluPrinter *self, const TluNetBounds *bounds, const TluNetNode *node) {
    TluPrinted *slot = &self->printed[node->id];
    bool is_integer = node->type == TLU_INTEGER;
    self->node = node;
    self->maker->prefix = *node->layer ? node->layer : "tluforge";
    if (is_integer)
        slot->range = tlu_bounds_hull(tlu_net_bounds_of(bounds, node, TLU_ALL_AXES));
    TluPrinted x = tlu_shape_count(&node->shape) > 0 ? print_op(self) : tlu_print_refuse(self);
    x.range = is_integer ? slot->range : x.range;
    if (!self->error && node->op != TLU_NET_CONSTANT)
        x = enforced(self, tlu_print_expanded(self, x, node->shape), x.range);
    x.range = is_integer ? slot->range : x.range;
    *slot = x;
}

static double cells_of(const TluPrinter *self) {
    enum { CELLS_OF_DIGITS = 6 }; // under ezkl's defaults
    return self->size.cells.plain + CELLS_OF_DIGITS * self->size.cells.decomposed;
}

static void print_nodes(TluPrinter *self, const TluNetBounds *bounds) {
    const TluNet *net = self->net;
    g_autofree bool *is_needed =
        tlu_net_needed(net, (TluNetNode **)net->outputs->pdata, net->outputs->len);
    double most = 0;
    for (guint i = 0; i < net->nodes->len && !self->error; i++) {
        double before = cells_of(self);
        if (is_needed[i])
            print_node(self, bounds, tlu_net_node(net, i));
        if (cells_of(self) - before > most) {
            most = cells_of(self) - before;
            self->size.largest = tlu_arena_text(self->maker->arena, self->maker->prefix);
        }
    }
}

static Onnx__ValueInfoProto *declare(TluArena *arena, const TluNetNode *node, TluType type) {
    Onnx__ValueInfoProto *info = tlu_make_info(arena, node->name, type, node->shape.rank);
    Onnx__TensorShapeProto__Dimension **dims = tlu_info_dims(info, &(int){0});
    for (int axis = 0; axis < node->shape.rank; axis++) {
        dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dims[axis]->dim_value = node->shape.dims[axis];
    }
    return info;
}

// A constant is rounded at the scale of parameters, and is hidden so that it stays a tensor.
static TluPrinted constant_output(TluPrinter *self, TluPrinted x) {
    TluTensor *integers = tlu_tensor_new(self->maker->arena, TLU_FLOAT64, &x.shape);
    x.scale = tlu_type_is_float(self->node->type) ? self->fixed->param_scale : 0;
    for (int64_t i = 0; i < integers->count; i++)
        if (!tlu_is_defined(tlu_field_values(integers)[i] =
                                round(ldexp(tlu_tensor_get(x.constant, i), x.scale))))
            return tlu_print_refuse(self);
    x.constant = integers;
    return tlu_print_hidden(self, x, x.shape.rank);
}

// If tract finds two outputs equal it puts an Identity between them, and ezkl does not know that
// op.
static Onnx__ValueInfoProto *print_output(TluPrinter *self, const TluNetNode *node) {
    TluPrinted x = self->printed[node->id];
    self->node = node;
    self->maker->prefix = node->name;
    x = x.constant ? constant_output(self, x) : x;
    x = self->error || node == self->net->outputs->pdata[0] ? x : tlu_print_distinct(self, x);
    x = (TluPrinted){tlu_print_floats(self, x, "", x.shape.rank), .type = TLU_FLOAT32, x.shape};
    if (node->type == TLU_BOOL)
        tlu_print_booleans(self, x);
    else
        tlu_print_cast(self, node->type == TLU_FLOAT32 ? tlu_print_cast(self, x, TLU_FLOAT64) : x,
                       node->type);
    Onnx__ValueInfoProto *info = declare(self->maker->arena, node, node->type);
    if (node->op == TLU_NET_INPUT) { // ezkl cannot read a name that is both
        tlu_print_repair(self, "it is an input, so as an output it is renamed, and rounded");
        info->name = self->last->output[0];
    }
    self->last->output[0] = info->name;
    return info;
}

static Onnx__ModelProto *make_model(TluPrinter *self, const TluNetBounds *bounds) {
    const TluNet *net = self->net;
    TluArena *arena = self->maker->arena;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new(), outputs = g_ptr_array_new();
    for (guint i = 0; i < net->inputs->len; i++) {
        const TluNetNode *input = net->inputs->pdata[i];
        self->printed[input->id] = print_input(self, input);
        g_ptr_array_add(inputs, declare(arena, input, self->printed[input->id].type));
        g_hash_table_add(self->maker->names, (char *)input->name);
    }
    for (guint i = 0; i < net->outputs->len; i++)
        g_hash_table_add(self->maker->names, (char *)((TluNetNode *)net->outputs->pdata[i])->name);
    print_nodes(self, bounds);
    for (guint i = 0, first; i < net->outputs->len && !self->error; i++) {
        const TluNetNode *output = net->outputs->pdata[i];
        g_ptr_array_find(net->outputs, output, &first);
        Onnx__ValueInfoProto *info = first < i ? outputs->pdata[first] : print_output(self, output);
        tlu_print_count(self, OUTPUT_CELLS, (double)tlu_shape_count(&output->shape));
        g_ptr_array_add(outputs, info);
    }
    if (!self->error && tlu_arena_check(arena, NULL))
        tlu_ezkl_merge(self->maker, outputs);
    return tlu_make_model(self->maker, "network", inputs, outputs, OPSET, NULL);
}

bool tlu_ezkl_print(TluArena *arena, const TluPlan *plan, const TluNet *net,
                    const TluSettings *settings, TluEzklModel *printed, GError **error) {
    g_autoptr(GHashTable) fences = g_hash_table_new(g_str_hash, g_str_equal);
    TluNetBounds bounds = tlu_net_bounds_start(arena, net, plan, true);
    TluPrinter self = {tlu_maker_new(arena, &(Onnx__GraphProto)ONNX__GRAPH_PROTO__INIT),
                       plan,
                       net,
                       &settings->fixed,
                       tlu_ezkl_columns(settings),
                       tlu_ezkl_free_range(settings),
                       .printed = tlu_new(arena, TluPrinted, net->nodes->len),
                       .fences = fences,
                       .size = {.constants = OWN_CONSTANTS, .largest = ""},
                       tlu_arena_array(arena, sizeof(TluRemark))};
    if (!tlu_net_bounds_extend(&bounds, error))
        return false;
    Onnx__ModelProto *model = make_model(&self, &bounds);
    *printed = (TluEzklModel){model, self.size, self.repairs};
    return tlu_propagate(error, self.error) && tlu_arena_check(arena, error);
}
