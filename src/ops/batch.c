#include "src/ops/batch.h"

#include "src/ops/tracer.h"

static const char WORKS[] = "works along it", MIXES[] = "mixes it with another axis",
                  BORROWS[] = "has it only from a constant";

void tlu_trace_pin(TluTracer *self, TluSymbols symbols, const char *reason) {
    if (symbols && !self->pinned) { // the next pass finds any others
        self->pinned = symbols;
        self->reason = reason;
    }
}

int64_t tlu_trace_extent(const TluTracer *self, TluSymbols symbols) {
    return tlu_graph_symbol(self->graph, (guint)__builtin_ctzll(symbols))->extent;
}

static TluSymbols symbols_in(const TluBatching *batching, TluAxes axes) {
    TluSymbols symbols = 0;
    for (int i = 0; batching && i < batching->count; i++)
        symbols |= axes & TLU_AXIS(batching->at[i].axis) ? batching->at[i].symbols : 0;
    return symbols;
}

TluSymbols tlu_trace_symbols(const TluValue *value, TluAxes axes) {
    return value ? symbols_in(value->batching, axes) : 0;
}

static TluBatching along(const TluBatching *batching, int axis) {
    TluBatching part = {0};
    for (int i = 0; batching && i < batching->count; i++)
        if (batching->at[i].axis == axis)
            part.at[part.count++] = batching->at[i];
    return part;
}

static TluSymbols differing(const TluBatching *a, const TluBatching *b) {
    TluSymbols all = symbols_in(a, TLU_ALL_AXES), others = symbols_in(b, TLU_ALL_AXES);
    if (all != others || a->count != b->count)
        return all != others ? all ^ others : all;
    for (int i = 0; i < a->count; i++)
        if (a->at[i].symbols != b->at[i].symbols || a->at[i].inner != b->at[i].inner)
            return a->at[i].symbols;
    return 0;
}

// Whether the value is sure to have its batch axes in an export, where constants are folded.
static bool has_own_axes(const TluValue *value) {
    return !value->is_constant && !(value->batching && value->batching->is_borrowed);
}

// Whether one free factor makes up the entire extent of the axis.
static bool is_alone(const TluTracer *self, const TluBatching *axis, int64_t extent) {
    return axis->count == 1 && extent == tlu_trace_extent(self, axis->at->symbols);
}

void tlu_trace_add(TluTracer *self, TluFreeFactor factor, bool is_certain) {
    TluBatching *result = &self->result;
    if (result->count == TLU_MAX_RANK || symbols_in(result, TLU_ALL_AXES) & factor.symbols) {
        tlu_trace_pin(self, factor.symbols, "pairs each place along it with every other");
        return;
    }
    int place = result->count++;
    for (; place > 0 && result->at[place - 1].axis > factor.axis; place--)
        result->at[place] = result->at[place - 1];
    result->at[place] = factor;
    self->certain |= is_certain ? factor.symbols : 0;
}

// Treats two symbols as one batch. Two inputs often name the same batch differently, or not at all.
static void unite(TluTracer *self, int axis, TluSymbols more) {
    if (symbols_in(&self->result, ~TLU_AXIS(axis)) & more)
        tlu_trace_pin(self, more, MIXES);
    for (int i = 0; i < self->result.count; i++)
        self->result.at[i].symbols |= self->result.at[i].axis == axis ? more : 0;
}

void tlu_trace_meet(TluTracer *self, const TluValue *value, int from, int to) {
    TluBatching mine = along(value->batching, from), theirs = along(&self->result, to);
    int64_t extent = self->shape->dims[to];
    TluSymbols symbols = symbols_in(&mine, TLU_ALL_AXES);
    if (!mine.count)
        return;
    self->certain |= has_own_axes(value) ? symbols : 0;
    if (!theirs.count)
        for (int i = 0; i < mine.count; i++)
            tlu_trace_add(self, (TluFreeFactor){mine.at[i].symbols, to, mine.at[i].inner}, false);
    else if (value->shape.dims[from] != extent)
        tlu_trace_pin(self, symbols, MIXES);
    else if (is_alone(self, &mine, extent) && is_alone(self, &theirs, extent))
        unite(self, to, symbols);
    else
        tlu_trace_pin(self, differing(&mine, &theirs), MIXES);
}

void tlu_trace_carry(TluTracer *self, uint32_t input, int from, int to) {
    if (to < 0 || to >= self->shape->rank || self->shape->dims[to] < 0) {
        tlu_trace_release(self, input, TLU_AXIS(from));
        return;
    }
    self->accounted[input] |= TLU_AXIS(from);
    tlu_trace_meet(self, self->node->inputs[input], from, to);
}

void tlu_trace_carry_except(TluTracer *self, TluAxes held) {
    int rank = self->node->inputs[0]->shape.rank;
    for (int axis = 0, kept = 0; axis < rank; axis++)
        if (!(held & TLU_AXIS(axis)))
            tlu_trace_carry(self, 0, axis, self->shape->rank < rank ? kept++ : axis);
}

// A factor that is borrowed, or merged with others, is pinned instead: an export would have to
// repeat a constant along it, and could not tell how many times.
void tlu_trace_release(TluTracer *self, uint32_t input, TluAxes axes) {
    const TluValue *value = self->node->inputs[input];
    self->accounted[input] |= axes;
    if (!value || !value->batching || self->node->refusal || tlu_node_is(self->node, TLU_OP_OPAQUE))
        return;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        TluBatching part = along(value->batching, axis);
        if ((axes & TLU_AXIS(axis)) &&
            (!has_own_axes(value) || !is_alone(self, &part, value->shape.dims[axis])))
            tlu_trace_pin(self, symbols_in(&part, TLU_ALL_AXES), "leaves its place unknown");
    }
}

static void run_rule(TluTracer *self, const TluNode *node, uint32_t number) {
    self->node = node;
    self->number = number;
    self->shape = &node->outputs[number]->shape;
    self->result = (TluBatching){0};
    self->certain = 0;
    self->accounted = tlu_new(self->arena, TluAxes, node->input_count);
    // A shape that was taken from a declaration holds for one size only, so no rule applies to it.
    if (!node->outputs[number]->is_shape_believed && !tlu_trace_shape_arithmetic(self))
        tlu_trace_rule(self);
    for (uint32_t i = 0; i < node->input_count; i++) {
        tlu_trace_pin(self, tlu_trace_symbols(node->inputs[i], ~self->accounted[i]), WORKS);
        if (!(self->accounted[i] & TLU_SIZES))
            tlu_trace_pin(self, tlu_product_symbols(self, tlu_trace_sizes(self, node->inputs[i])),
                          "computes with its size");
    }
}

// These ops give the same result whether or not an operand has been repeated for each sample.
static bool takes_borrowed(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) || tlu_node_is(node, TLU_OP_EXACT) ||
           tlu_node_is(node, TLU_OP_LINEAR) ||
           (node->op && !node->refusal &&
            TLU_IS_ONE_OF(node->op_type, "Concat", "Gather", "Slice", "Split", "Transpose"));
}

static bool is_product_of_constants(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_LINEAR) && tlu_node_is_constant_from(node, 0);
}

static void record(TluTracer *self, TluValue *output) {
    TluBatching *result = &self->result;
    TluSymbols borrowed = 0;
    for (int i = 0; i < result->count && !output->is_constant; i++)
        borrowed |= result->at[i].symbols & ~self->certain;
    result->is_borrowed = borrowed && !is_product_of_constants(self->node);
    tlu_trace_pin(self, self->certain ? borrowed : 0, BORROWS);
    output->batching =
        result->count ? tlu_arena_copy(self->arena, result, 1, sizeof *result) : NULL;
}

static bool is_touched(const TluTracer *self, const TluNode *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && (node->inputs[i]->batching || self->sizes[node->inputs[i]->id]))
            return true;
    return false;
}

// An expansion may have the sizes of its origin written into it as constants. So the batch axes
// that come out of it must be those that the rule of the origin gives.
static void check_origin(TluTracer *self, const TluNode *last) {
    TluNode origin = *last->origin;
    origin.op = tlu_op_find(origin.domain, origin.op_type);
    if (!tlu_node_is(&origin, TLU_OP_OPAQUE) || origin.outputs[0]->producer != last ||
        !is_touched(self, &origin))
        return;
    run_rule(self, tlu_arena_copy(self->arena, &origin, 1, sizeof origin), 0);
    const TluBatching *found = origin.outputs[0]->batching;
    for (int axis = 0; axis < self->shape->rank; axis++) {
        TluBatching wanted = along(&self->result, axis), got = along(found, axis);
        tlu_trace_pin(self, differing(&wanted, &got), "is spelt out for one size of it");
    }
}

static void trace_node(TluTracer *self, const TluNode *node) {
    bool is_followed = is_touched(self, node);
    for (uint32_t i = 0; is_followed && i < node->input_count; i++) {
        const TluValue *input = node->inputs[i];
        if (input && input->batching && input->batching->is_borrowed && !takes_borrowed(node))
            tlu_trace_pin(self, tlu_trace_symbols(input, TLU_ALL_AXES), BORROWS);
    }
    for (uint32_t i = 0; is_followed && i < node->output_count; i++)
        if (node->outputs[i] && (i == 0 || node->outputs[i]->is_used)) {
            run_rule(self, node, i);
            record(self, node->outputs[i]);
        }
    if (node->origin)
        check_origin(self, node);
}

static void start(TluTracer *self) {
    const TluGraph *graph = self->graph;
    for (guint i = 0; i < graph->values->len; i++)
        ((TluValue *)graph->values->pdata[i])->batching = NULL;
    self->sizes = tlu_new(self->arena, const TluTensor *, graph->values->len);
    for (guint i = 0; i < graph->symbol_uses->len; i++) {
        TluSymbolUse use = g_array_index(graph->symbol_uses, TluSymbolUse, i);
        if (use.symbol >= TLU_MAX_SYMBOLS || tlu_graph_symbol(graph, use.symbol)->reason)
            continue;
        self->result = use.input->batching ? *use.input->batching : (TluBatching){0};
        tlu_trace_add(self, (TluFreeFactor){TLU_SYMBOL(use.symbol), use.axis, 1}, true);
        use.input->batching = tlu_arena_copy(self->arena, &self->result, 1, sizeof self->result);
    }
}

// Traces until some symbols are pinned, and returns the reason. Returns NULL if none is pinned.
static const char *find_reason(TluTracer *self) {
    TluGraph *graph = self->graph;
    start(self);
    if (self->pinned)
        return "an input has it twice";
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i], *origin = node->origin ? node->origin : node;
        trace_node(self, node);
        if (self->pinned)
            return tlu_arena_printf(graph->arena, "node '%s' (%s) %s", origin->name,
                                    origin->op_type, self->reason);
    }
    for (guint i = 0; i < graph->outputs->len; i++) {
        const TluValue *output = graph->outputs->pdata[i];
        if (output->batching && output->batching->is_borrowed)
            tlu_trace_pin(self, tlu_trace_symbols(output, TLU_ALL_AXES), BORROWS);
        tlu_trace_pin(self, tlu_product_symbols(self, tlu_trace_sizes(self, output)),
                      "holds its size");
        if (self->pinned)
            return tlu_arena_printf(graph->arena, "the output '%s' %s", output->name, self->reason);
    }
    return NULL;
}

// A pinned symbol is a fixed number from then on, which can make other symbols pure batch axes. So
// the pass starts again after each finding, which happens at most once for each symbol.
void tlu_batch_find(TluGraph *graph) {
    for (guint k = 0; k < graph->symbols->len; k++)
        if (k >= TLU_MAX_SYMBOLS || tlu_graph_symbol(graph, k)->extent == 0)
            tlu_graph_symbol(graph, k)->reason =
                k < TLU_MAX_SYMBOLS ? "it leaves a tensor empty"
                                    : "only 64 symbolic dimensions can be followed";
    while (graph->symbols->len) {
        TluTracer self = {graph, .arena = tlu_arena_new()};
        const char *reason = find_reason(&self);
        if (!reason) {
            tlu_arena_adopt(graph->arena, self.arena, (GDestroyNotify)tlu_arena_free);
            return;
        }
        for (guint k = 0; k < TLU_MAX_SYMBOLS; k++)
            if (self.pinned & TLU_SYMBOL(k))
                tlu_graph_symbol(graph, k)->reason = reason;
        tlu_arena_free(self.arena);
    }
}
