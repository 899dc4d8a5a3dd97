// Every float node is lowered in turn, whether anything needs its integer or not, and each float
// tensor is then made anew from its integer. Sorting the graph drops all that no output reads.
#include "src/lower/fixed/lower.h"

#include "src/lower/fixed/ezkl.h"
#include "src/lower/fixed/fixer.h"
#include "src/ops/footprint.h"

// The node in hand again, with no outputs yet, and with its own copy of the list of inputs.
static TluNode *append_copy(TluFixer *self) {
    const TluNode *like = self->node;
    TluNode *node = tlu_graph_add_node(self->graph, like->input_count, like->output_count, 0),
            fresh = *node;
    *node = *like;
    node->id = fresh.id;
    node->inputs = memcpy(fresh.inputs, like->inputs, like->input_count * sizeof(TluValue *));
    node->outputs = fresh.outputs;
    return node;
}

static TluHeld give_output(TluFixer *self, TluNode *node, uint32_t number, int scale) {
    TluHeld y = tlu_fixer_integer(self, self->node->outputs[number], scale);
    y.integer->producer = node;
    node->outputs[number] = y.integer;
    return y;
}

static void lower_layout(TluFixer *self) {
    TluHeld x = tlu_fixer_held(self, self->node->inputs[0]);
    TluNode *node = append_copy(self);
    node->inputs[0] = x.integer;
    for (uint32_t i = 0; i < node->output_count; i++) {
        TluValue *output = self->node->outputs[i];
        if (!output || !output->layout)
            continue;
        TluLayout *layout = tlu_arena_copy(self->graph->arena, output->layout, 1, sizeof *layout);
        layout->fill =
            layout->fills
                ? tlu_tensor_get(tlu_fixer_number(self, layout->fill, x.scale).integer->tensor, 0)
                : 0;
        TluHeld y = give_output(self, node, i, x.scale);
        y.integer->layout = layout;
        tlu_fixer_finish(self, output, y, 1);
    }
}

static void lower_concat(TluFixer *self) {
    uint32_t count = self->node->input_count;
    g_autofree TluValue **parts = g_new(TluValue *, count);
    int scale = 0;
    for (uint32_t k = 0; k < count; k++)
        scale = MAX(scale, tlu_fixer_scale(self, self->node->inputs[k]));
    for (uint32_t k = 0; k < count; k++)
        parts[k] = tlu_fixer_raised(self, self->node->inputs[k], scale);
    TluNode *node = append_copy(self);
    memcpy(node->inputs, parts, count * sizeof *parts);
    tlu_fixer_finish(self, self->node->outputs[0], give_output(self, node, 0, scale), 1);
}

static void lower_product(TluFixer *self) {
    TluValue *bias = tlu_node_input(self->node, 2);
    TluHeld a = tlu_fixer_held(self, self->node->inputs[0]),
            b = tlu_fixer_held(self, self->node->inputs[1]);
    TluNode *node = append_copy(self);
    node->inputs[0] = a.integer;
    node->inputs[1] = b.integer;
    if (bias && bias->is_constant)
        node->inputs[2] = tlu_fixer_constant(self, bias, a.scale + b.scale, false).integer;
    else if (bias)
        tlu_fixer_refuse(self, "its bias '%s' is known only at run time", bias->name);
    tlu_fixer_finish(self, self->node->outputs[0], give_output(self, node, 0, a.scale + b.scale),
                     1);
}

// A mean is a sum and a division. The rebase of a product or a mean just before merges with that.
static void lower_mean(TluFixer *self) {
    TluValue *input = self->node->inputs[0];
    const TluNode *before = self->makers[input->id];
    TluFootprint window;
    if (!tlu_footprint_of(self->graph, self->node, &window, &self->error) ||
        !tlu_footprint_check_divisor(self->node, &window, &self->error))
        return;
    bool is_variance = self->facts[input->id].trait == TLU_TRAIT_SQUARE;
    bool multiplies = self->is_ezkl && window.whole && !is_variance;
    bool merges = self->is_ezkl ? is_variance
                                : tlu_node_is(before, TLU_OP_ELEMENTWISE) ||
                                      (before && before->op && before->op->role == TLU_ROLE_MEAN);
    int64_t divisor = window.taps;
    TluHeld x = merges ? tlu_fixer_unrebased(self, input, &divisor) : tlu_fixer_held(self, input);
    TluNode *node = append_copy(self);
    node->op = tlu_op_find("", "ReduceSum"); // over the same window
    node->inputs[0] = x.integer;
    if (multiplies)
        tlu_fixer_scale_by(self, give_output(self, node, 0, x.scale), 1 / (double)divisor);
    else
        tlu_fixer_finish(self, self->node->outputs[0], give_output(self, node, 0, x.scale),
                         divisor);
}

static void lower_pool(TluFixer *self) {
    TluHeld x = tlu_fixer_held(self, self->node->inputs[0]);
    TluNode *node = append_copy(self);
    node->inputs[0] = x.integer;
    node->demand = node->op->role == TLU_ROLE_SUM ? TLU_NO_DEMAND : TLU_COMPARES;
    tlu_fixer_finish(self, self->node->outputs[0], give_output(self, node, 0, x.scale), 1);
}

// Those that are kept are constants, integer ops that are exact already, and what has no table.
static bool is_kept(const TluNode *node) {
    const TluValue *output = node->outputs[0];
    if (output->is_constant || node->refusal || node->op->kind > TLU_OP_LINEAR ||
        node->op->role == TLU_ROLE_PRODUCT)
        return true;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !tlu_type_bits(node->inputs[i]->type))
            return true;
    return node->op->kind != TLU_OP_ELEMENTWISE && !tlu_type_is_float(output->type);
}

static void dispatch(TluFixer *self) {
    const TluNode *node = self->node;
    const TluGroup *group = &self->groups[node->outputs[0]->id];
    if (group->start && group->is_needed)
        tlu_fixer_nonlinear(self, node->outputs[0]);
    else if (node->op->kind == TLU_OP_ELEMENTWISE && !group->start)
        tlu_fixer_arithmetic(self);
    else if (node->op->kind == TLU_OP_LAYOUT)
        lower_layout(self);
    else if (node->op->kind == TLU_OP_CONCAT)
        lower_concat(self);
    else if (node->op->kind == TLU_OP_LINEAR)
        (node->op->role < TLU_ROLE_SUM     ? lower_product
         : node->op->role == TLU_ROLE_MEAN ? lower_mean
                                           : lower_pool)(self);
}

static void keep(TluGraph *graph, TluNode *node) {
    node->id = graph->nodes->len;
    g_ptr_array_add(graph->nodes, node);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]) {
            node->outputs[i]->producer = node;
            node->outputs[i]->fixed = NULL;
        }
}

// Makes the float again from its integer, for a node that was kept or for the model's user.
static void reveal(TluGraph *graph, const TluNode *maker, TluValue *value) {
    TluValue *scale = tlu_graph_inner_value(graph, value->name);
    scale->type = TLU_FLOAT64;
    scale->shape = TLU_SCALAR_SHAPE;
    scale->is_constant = true;
    scale->tensor = tlu_field_scalar(graph->arena, ldexp(1, -value->fixed->last.scale));
    TluNode *node = tlu_graph_add_node(graph, 2, 1, 0);
    node->name = maker->name;
    node->op_type = TLU_FROM_INTEGER.name;
    node->domain = "";
    node->op = &TLU_FROM_INTEGER;
    node->inputs[0] = value->fixed->last.integer;
    node->inputs[1] = scale;
    node->outputs[0] = value;
    value->producer = node;
    value->layout = NULL;
}

static bool lower_node(TluFixer *self, TluNode *node, GError **error) {
    self->node = node;
    bool stays = is_kept(node);
    if (!stays && (node->op->role == TLU_ROLE_QUANTIZE || node->op->role == TLU_ROLE_DEQUANTIZE))
        return tlu_bad_input(
            error,
            "the model is quantized already, as node '%s' shows, so it takes no scale; leave that option out, and --target ezkl, which stands for one",
            node->name);
    if (!stays)
        dispatch(self);
    g_autoptr(GError) failure = g_steal_pointer(&self->error);
    if (failure && failure->code != TLU_UNSUPPORTED) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return tlu_node_blame(node, error);
    }
    node->refusal = failure ? tlu_arena_text(self->graph->arena, failure->message) : node->refusal;
    if (stays || failure)
        keep(self->graph, node);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->fixed)
            reveal(self->graph, node, node->outputs[i]);
    return tlu_arena_check(self->graph->arena, error);
}

static bool has_range(const TluGraph *graph, const TluSettings *settings, const TluValue *input) {
    for (size_t i = 0; i < settings->assumption_count; i++) {
        const char *name = settings->assumptions[i].tensor;
        // A name that fits nothing gets a better message later.
        if (!*name || !tlu_graph_find(graph, name) || g_str_equal(name, input->name))
            return true;
    }
    return false;
}

static bool check_ranges(const TluGraph *graph, const TluSettings *settings, GError **error) {
    for (guint i = 0; i < graph->inputs->len; i++) {
        const TluValue *input = graph->inputs->pdata[i];
        if (input->fixed && !has_range(graph, settings, input))
            return tlu_bad_input(
                error,
                "in fixed point each float input needs a range, and '%s' has none; give one with --input-range '%s=LO:HI' or --ranges",
                input->name, input->name);
    }
    return true;
}

static bool is_ezkl_table(const TluNode *node) {
    return tlu_node_is_nonlinear(node) && tlu_ezkl_looks_up(node);
}

bool tlu_lower_to_fixed(TluGraph *graph, const TluSettings *settings, GError **error) {
    bool is_ezkl = tlu_is_ezkl(settings);
    if (!tlu_graph_sort(graph, error)) // a composite may have left parts that nothing reads
        return false;
    g_autofree TluGroup *groups =
        tlu_groups_find(graph, is_ezkl ? is_ezkl_table : tlu_node_is_nonlinear, settings->fuses);
    g_autofree TluFact *facts = tlu_facts_find(graph);
    g_autofree const TluNode **makers = g_new(const TluNode *, graph->values->len);
    g_autofree TluValue **quantized = g_new0(TluValue *, graph->values->len);
    g_autofree TluHeld *inverses = g_new0(TluHeld, graph->values->len);
    for (guint i = 0; i < graph->values->len; i++)
        makers[i] = ((TluValue *)graph->values->pdata[i])->producer;
    TluFixer self = {graph,  settings, is_ezkl,   settings->fixed.target, makers,
                     groups, facts,    quantized, .inverses = inverses};
    graph->float_nodes =
        tlu_arena_adopt(graph->arena, graph->nodes, (GDestroyNotify)g_ptr_array_unref);
    graph->nodes = g_ptr_array_new();
    for (guint i = 0; i < graph->float_nodes->len; i++)
        if (!lower_node(&self, graph->float_nodes->pdata[i], error))
            return false;
    return check_ranges(graph, settings, error) && tlu_graph_sort(graph, error);
}
