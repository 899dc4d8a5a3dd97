// Unrolls a Scan of a known length: its body is copied into the graph once for each step.
#include <inttypes.h>

#include "src/lower/fixed/composites.h"
#include "src/ops/infer.h"

enum { MAX_COPIES = 1 << 20 }; // of nodes, in the whole graph

typedef struct {
    TluSplice *splice;
    const TluGraph *body;
    uint32_t states, scanned;
    int64_t length;
    TluValue **copies; // for each value of the body, in the current step
} Unroller;

// Entry k of one of the attributes that list an axis or a direction for each sequence.
static int64_t listed(const Unroller *self, const char *attribute, uint32_t k) {
    const TluTensor *list = tlu_node_tensor(self->splice->origin, attribute);
    return list && k < list->count ? tlu_tensor_get_int(list, k) : 0;
}

static int input_axis(const Unroller *self, uint32_t k) {
    TluAxes axes = tlu_splice_axes(self->splice, self->splice->origin->inputs[self->states + k],
                                   listed(self, "scan_input_axes", k), false);
    return axes ? __builtin_ctz(axes) : 0;
}

// A value that the body does not define is its own initializer, or a tensor of the outer graph.
static TluValue *copy_of(Unroller *self, const TluValue *value) {
    TluValue **copy = &self->copies[value->id];
    if (!*copy && !value->producer)
        *copy = value->tensor ? tlu_splice_tensor(self->splice, value->tensor)
                              : tlu_graph_find(self->splice->graph, value->name);
    if (!*copy || (*copy)->type == TLU_TYPE_UNKNOWN)
        tlu_splice_refuse(self->splice, "its body reads '%s' before anything has defined it",
                          value->name);
    return *copy;
}

static void copy_node(Unroller *self, const TluNode *like, int64_t step) {
    TluGraph *graph = self->splice->graph;
    const TluNode *origin = self->splice->origin;
    TluNode node = *like;
    node.name = origin->name;
    node.origin = origin->origin ? origin->origin : origin;
    node.message = NULL;
    node.inputs = tlu_new(graph->arena, TluValue *, like->input_count);
    node.outputs = tlu_new(graph->arena, TluValue *, like->output_count);
    TluNode *copy = tlu_arena_copy(graph->arena, &node, 1, sizeof node);
    for (uint32_t k = 0; k < like->input_count; k++)
        node.inputs[k] = like->inputs[k] ? copy_of(self, like->inputs[k]) : NULL;
    for (uint32_t k = 0; k < like->output_count; k++) {
        if (!like->outputs[k])
            continue;
        const char *name = tlu_arena_printf(graph->arena, "%s/%" PRId64 "/%s",
                                            origin->outputs[0]->name, step, like->outputs[k]->name);
        node.outputs[k] = self->copies[like->outputs[k]->id] = tlu_graph_inner_value(graph, name);
        node.outputs[k]->producer = copy;
        node.outputs[k]->is_used = like->outputs[k]->is_used;
    }
    if (!self->splice->error && !tlu_infer_appended(graph, copy, &self->splice->error))
        g_prefix_error(&self->splice->error, "%s in its body: ", like->op_type);
}

// Sets the body's inputs, and copies its nodes. `values` then has the body's outputs.
static void run_step(Unroller *self, int64_t step, TluValue **values) {
    TluSplice *splice = self->splice;
    const TluGraph *body = self->body;
    memset(self->copies, 0, body->values->len * sizeof(TluValue *));
    for (uint32_t k = 0; k < self->states; k++)
        self->copies[((TluValue *)body->inputs->pdata[k])->id] = values[k];
    for (uint32_t k = 0; k < self->scanned; k++) {
        int64_t at = listed(self, "scan_input_directions", k) ? self->length - 1 - step : step;
        TluValue *inputs[] = {splice->origin->inputs[self->states + k],
                              tlu_splice_number(splice, TLU_INT64, (double)at)};
        self->copies[((TluValue *)body->inputs->pdata[self->states + k])->id] =
            tlu_splice_along(splice, "Gather", inputs, 2, input_axis(self, k));
    }
    for (guint i = 0; i < body->nodes->len && !splice->error; i++)
        copy_node(self, body->nodes->pdata[i], step);
    for (guint k = 0; k < body->outputs->len && !splice->error; k++)
        values[k] = copy_of(self, body->outputs->pdata[k]);
}

// `steps` has each step's part of sequence k.
static TluValue *stack(const Unroller *self, uint32_t k, TluValue **steps) {
    TluSplice *splice = self->splice;
    TluValue **parts = tlu_new(splice->graph->arena, TluValue *, self->length);
    int axis = 0;
    if (!tlu_axis(listed(self, "scan_output_axes", k), (*steps)->shape.rank + 1, &axis,
                  &splice->error))
        return NULL;
    for (int64_t i = 0; i < self->length; i++) {
        TluValue *part =
            steps[listed(self, "scan_output_directions", k) ? self->length - 1 - i : i];
        parts[i] = tlu_splice_op(splice, "Unsqueeze", part, tlu_splice_count(splice, axis, 1));
    }
    return tlu_splice_along(splice, "Concat", parts, (uint32_t)self->length, axis);
}

static bool measure(Unroller *self) {
    TluSplice *splice = self->splice;
    const TluNode *node = splice->origin;
    int64_t scanned = tlu_node_int(node, "num_scan_inputs", 0), inputs = self->body->inputs->len;
    bool fits = scanned >= 1 && scanned <= inputs && inputs <= node->input_count &&
                self->body->outputs->len >= MAX(node->output_count, inputs - scanned);
    for (uint32_t k = 0; fits && k < inputs; k++)
        fits = node->inputs[k] != NULL;
    if (!fits)
        return tlu_splice_fail(splice, TLU_BAD_INPUT,
                               "its inputs and outputs are not those of its body");
    self->scanned = (uint32_t)scanned;
    self->states = (uint32_t)(inputs - scanned);
    for (uint32_t k = 0; k < self->scanned && !splice->error; k++) {
        int64_t length = node->inputs[self->states + k]->shape.dims[input_axis(self, k)];
        if (length < 1 || (k && length != self->length))
            tlu_splice_refuse(splice,
                              "its sequences are empty, or their lengths are unknown or differ");
        self->length = length;
    }
    if (self->length > (MAX_COPIES - (int64_t)splice->graph->nodes->len) /
                           (self->body->nodes->len + self->body->outputs->len + inputs))
        tlu_splice_refuse(splice, "unrolling its %" PRId64 " steps would make more than 2^20 nodes",
                          self->length);
    return !splice->error;
}

static TluValue *expand_scan(TluSplice *splice, const TluNode *node) {
    TluArena *arena = splice->graph->arena;
    const TluAttribute *body = tlu_node_attribute(node, "body");
    if (!body || !body->body || splice->graph->opset < 9)
        return tlu_splice_refuse(splice,
                                 "it has no body, lies in another Scan, or is older than opset 9");
    Unroller self = {splice, body->body,
                     .copies = tlu_new(arena, TluValue *, body->body->values->len)};
    if (!measure(&self))
        return NULL;
    guint count = self.body->outputs->len;
    TluValue **values = tlu_new(arena, TluValue *, count),
             **all = tlu_new(arena, TluValue *, count * self.length);
    memcpy(values, node->inputs, self.states * sizeof(TluValue *));
    for (int64_t step = 0; step < self.length && !splice->error; step++) {
        run_step(&self, step, values);
        for (guint k = 0; k < count; k++)
            all[k * self.length + step] = values[k];
    }
    for (uint32_t k = 0; k < node->output_count && !splice->error; k++)
        values[k] = k < self.states ? tlu_splice_op(splice, "Identity", values[k])
                                    : stack(&self, k - self.states, &all[k * self.length]);
    for (uint32_t k = 1; k < node->output_count && !splice->error; k++)
        if (node->outputs[k])
            tlu_splice_give(splice, k, values[k]);
    return values[0];
}

const TluOp TLU_SCAN =
    TLU_DIALECT("Scan", 1, TLU_VARIADIC,
                "body:? num_scan_inputs:i scan_input_axes:I scan_input_directions:I "
                "scan_output_axes:I scan_output_directions:I",
                expand_scan);
