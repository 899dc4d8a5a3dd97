#include "src/lower/emit.h"
#include "src/base/mapping.h"

// Numbers are compared by their bits, which keeps the two zeros apart.
static guint hash_number(const void *number) {
    uint64_t bits;
    memcpy(&bits, number, sizeof bits);
    return (guint)(bits ^ bits >> 32);
}

static gboolean is_same_number(const void *a, const void *b) {
    return memcmp(a, b, sizeof(double)) == 0;
}

TluEmitter tlu_emitter_start(TluArena *arena, TluGraph *graph, const TluPlan *plan,
                             TluWorkers *workers) {
    TluNet *net = tlu_net_new(arena);
    net->files = graph->mapped;
    TluEmitter emitter = {graph,
                          arena,
                          net,
                          tlu_net_bounds_start(arena, net, plan, true),
                          tlu_new(arena, const TluSource *, graph->values->len),
                          tlu_new(arena, TluNetNode *, graph->values->len),
                          tlu_new(arena, TluNetNode *, graph->values->len),
                          .wanted = tlu_arena_array(arena, sizeof(TluWanted))};
    emitter.bounds.readers = (TluReaders){workers, graph->mapped};
    for (size_t i = 0; i < G_N_ELEMENTS(emitter.numbers); i++)
        emitter.numbers[i] =
            tlu_arena_own(arena, g_hash_table_new(hash_number, is_same_number), g_hash_table_unref);
    emitter.zero = tlu_emit_constant(&emitter, TLU_INTEGER, tlu_field_scalar(arena, 0));
    emitter.unit = tlu_emit_constant(&emitter, TLU_FLOAT64, tlu_field_scalar(arena, 1));
    return emitter;
}

// An integer that fixed point has made has the batch axes of the float that it stands for.
static const TluBatching *batching_of(const TluValue *value) {
    const TluValue *holder = value->holder;
    return !value->batching && holder && tlu_shape_equal(&holder->shape, &value->shape)
               ? holder->batching
               : value->batching;
}

TluNetNode tlu_node_like(const TluValue *value, TluNetOp op) {
    const TluNode *node = value->producer;
    return (TluNetNode){op,
                        .type = TLU_INTEGER,
                        .name = value->name,
                        .layer = node ? node->name : "",
                        .op_type = node ? (node->origin ? node->origin : node)->op_type : "",
                        .shape = value->shape,
                        .batching = batching_of(value),
                        .label = value->label};
}

// A node that has the type, the names and the shape of `x`.
static TluNetNode node_after(const TluNetNode *x, TluNetOp op) {
    return (TluNetNode){op,
                        .type = x->type,
                        .name = x->name,
                        .layer = x->layer,
                        .op_type = x->op_type,
                        .shape = x->shape,
                        .batching = x->batching};
}

TluNetNode *tlu_emit_node(const TluEmitter *emitter, TluNetNode node, TluNetNode parts) {
    node.variant = parts.variant;
    node.operands = parts.operands;
    node.operand_count = parts.operand_count;
    node.attributes = parts.attributes;
    node.attribute_count = parts.attribute_count;
    return tlu_net_add(emitter->net, node);
}

TluNetNode *tlu_emit_constant(const TluEmitter *emitter, TluType type, const TluTensor *tensor) {
    bool is_number = tensor->shape.rank == 0 && tensor->type == TLU_FLOAT64;
    GHashTable *numbers = emitter->numbers[type == TLU_INTEGER];
    double value = is_number ? tlu_tensor_get(tensor, 0) : 0;
    TluNetNode *node = is_number ? g_hash_table_lookup(numbers, &value) : NULL;
    if (node)
        return node;
    node = tlu_net_add(emitter->net, (TluNetNode){TLU_NET_CONSTANT, .type = type,
                                                  .shape = tensor->shape, .tensor = tensor});
    if (is_number)
        g_hash_table_insert(numbers, tlu_arena_copy(emitter->arena, &value, 1, sizeof value), node);
    return node;
}

TluNetNode *tlu_emit_folded(const TluEmitter *emitter, const TluValue *value, TluType type,
                            const TluTensor *tensor) {
    TluNetNode node = tlu_node_like(value, TLU_NET_CONSTANT);
    node.type = type;
    node.tensor = tensor;
    node.is_mapped = tlu_mapping_find(emitter->graph->mapped, tensor->data) != NULL;
    return tlu_net_add(emitter->net, node);
}

TluNetNode *tlu_emit_fit(const TluEmitter *emitter, TluNetNode *x, const TluValue *like) {
    TluNetNode node = tlu_node_like(like, TLU_NET_BROADCAST);
    node.type = x->type;
    return tlu_shape_equal(&x->shape, &node.shape) && (x->batching || !node.batching)
               ? x
               : TLU_EMIT(emitter, node, TLU_OPERANDS(x));
}

TluNetNode *tlu_emit_hull(const TluEmitter *emitter, TluNetNode *x) {
    TluBounds bounds = tlu_emitted_bounds(emitter, x, TLU_ALL_AXES);
    if (!x->tensor && bounds.lo->count == 1 && bounds.hi->count == 1)
        return x;
    TluNetNode node = node_after(x, TLU_NET_BROADCAST);
    return TLU_EMIT(emitter, node, .variant = TLU_BROADCAST_HULL, TLU_OPERANDS(x));
}

bool tlu_is_positional(const TluTensor *tensor) {
    enum { FEW_ELEMENTS = 256 };
    if (tensor->count < FEW_ELEMENTS)
        return false;
    g_autoptr(TluArena) scratch = tlu_arena_new();
    tensor = tlu_tensor_compact(scratch, tensor);
    TluAxes axes = tlu_field_axes(tensor, tensor->shape.rank);
    return tensor->count >= FEW_ELEMENTS && (axes & (axes - 1));
}

TluNetNode *tlu_emit_merged(const TluEmitter *emitter, TluNetNode *x) {
    if (!emitter->graph->takes_subnets || x->type != TLU_INTEGER)
        return x;
    TluBounds bounds =
        x->tensor ? (TluBounds){x->tensor, x->tensor} : tlu_emitted_bounds(emitter, x, 0);
    return tlu_is_positional(bounds.lo) || tlu_is_positional(bounds.hi) ? tlu_emit_hull(emitter, x)
                                                                        : x;
}

TluNetNode *tlu_emit_offset(const TluEmitter *emitter, TluNetNode *x, TluAddVariant variant,
                            const TluField *constant) {
    return tlu_field_is(constant, 0)
               ? x
               : TLU_EMIT(emitter, node_after(x, TLU_NET_ADD), .variant = variant,
                          TLU_OPERANDS(x, tlu_emit_constant(emitter, TLU_INTEGER, constant)));
}

TluNetNode *tlu_emit_enter(const TluEmitter *emitter, TluNetNode *tensor, TluBounds bounds) {
    TluNetNode node = node_after(tensor, TLU_NET_ENTER);
    node.type = TLU_INTEGER;
    return TLU_EMIT(emitter, node,
                    TLU_OPERANDS(tensor, tlu_emit_constant(emitter, TLU_INTEGER, bounds.lo),
                                 tlu_emit_constant(emitter, TLU_INTEGER, bounds.hi)));
}

TluNetNode *tlu_emit_assume(const TluEmitter *emitter, TluNetNode *x, TluAssumeVariant variant,
                            const char *name, const TluBounds *range) {
    TluNetNode node = node_after(x, TLU_NET_ASSUME);
    TluNetNode *operands[] = {x, range ? tlu_emit_constant(emitter, TLU_FLOAT64, range->lo) : NULL,
                              range ? tlu_emit_constant(emitter, TLU_FLOAT64, range->hi) : NULL};
    node.name = name;
    return TLU_EMIT(emitter, node, .variant = variant, .operands = operands,
                    .operand_count = range ? 3 : 1);
}

TluNetNode *tlu_emit_wanted(const TluEmitter *emitter, TluValue *value, bool is_named) {
    TluNetNode node = tlu_node_like(value, TLU_NET_OPAQUE);
    node.type = value->type;
    TluWanted wanted = {tlu_net_add(emitter->net, node), value, is_named};
    g_array_append_val(emitter->wanted, wanted);
    return wanted.stand_in;
}

// If a node cannot be bounded, the pass meets the same error when it has lowered the model's node.
TluBounds tlu_emitted_bounds(const TluEmitter *emitter, const TluNetNode *x, TluAxes axes) {
    return tlu_net_bounds_extend(&emitter->bounds, NULL)
               ? tlu_net_bounds_of(&emitter->bounds, x, axes)
               : tlu_bounds_between(emitter->arena, -INFINITY, INFINITY);
}

// Float64 would drop the low bits of an int64 that nothing bounds, so the model's own node makes
// it.
TluNetNode *tlu_emit_tensor(const TluEmitter *emitter, TluValue *value) {
    TluNetNode **tensor = &emitter->tensors[value->id];
    const TluSource *source = emitter->sources[value->id];
    if (*tensor)
        return *tensor;
    if (!source || tlu_bounds_reach(source->bounds) >= TLU_MAX_INTEGER)
        return *tensor = tlu_emit_wanted(emitter, value, !value->is_inner);
    TluNetNode node = tlu_node_like(value, TLU_NET_LEAVE);
    node.type = value->type;
    node.is_tensor = !value->is_inner;
    return *tensor = TLU_EMIT(
               emitter, node, .variant = source->precision,
               TLU_OPERANDS(source->x, tlu_emit_constant(emitter, TLU_INTEGER, source->zero),
                            tlu_emit_constant(emitter, TLU_FLOAT64, source->scale),
                            tlu_field_is(source->offset, 0)
                                ? emitter->zero
                                : tlu_emit_constant(emitter, TLU_FLOAT64, source->offset)));
}
