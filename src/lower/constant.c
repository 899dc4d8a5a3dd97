#include "src/lower/constant.h"

#include <math.h>

#include "src/ops/fold.h"

static bool is_transparent(const TluValue *value) {
    const TluNode *node = value->producer;
    if (tlu_node_is(node, TLU_OP_LAYOUT))
        return !value->layout->fills;
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) &&
           (node->op->role == TLU_ROLE_DEQUANTIZE || node->op->role == TLU_ROLE_CAST ||
            node->op->role == TLU_ROLE_IDENTITY);
}

bool tlu_quantized_constant(const TluEmitter *emitter, TluValue *value, TluQuantized *constant,
                            GError **error) {
    TluArena *arena = emitter->arena;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    *constant = (TluQuantized){0};
    for (; !tlu_type_is_integer(value->type); value = value->producer->inputs[0]) {
        if (!is_transparent(value))
            return true;
        g_ptr_array_add(path, value);
    }
    const TluTensor *integers = tlu_fold(emitter->graph, value, error);
    if (!integers)
        return false;
    const TluSource *source = tlu_source_new(emitter, NULL, value);
    for (guint i = path->len; source && i-- > 0;) {
        const TluValue *next = path->pdata[i];
        source = next->layout ? tlu_source_move(emitter, next, source)
                              : tlu_source_view(emitter, next->producer, source);
        if (next->layout)
            integers = tlu_layout_apply(arena, next->layout, integers);
    }
    if (source)
        *constant = (TluQuantized){integers, source->zero, source->scale, source->precision};
    return tlu_arena_check(arena, error);
}

TluNetNode *tlu_emit_quantized(const TluEmitter *emitter, const TluValue *value,
                               const TluQuantized *constant) {
    TluNetNode **x = &emitter->integers[value->id];
    if (!*x) // a FromInteger's constants may have made the value larger than its integers
        *x = tlu_emit_folded(
            emitter, value, TLU_INTEGER,
            tlu_shape_equal(&constant->integers->shape, &value->shape)
                ? constant->integers
                : tlu_tensor_expand(emitter->arena, constant->integers, &value->shape));
    return *x;
}

bool tlu_source_of(const TluEmitter *emitter, TluValue *value, TluAxes axes,
                   const TluSource **source, GError **error) {
    TluQuantized constant = {0};
    *source = emitter->sources[value->id];
    if (value->is_constant && !tlu_quantized_constant(emitter, value, &constant, error))
        return false;
    if (!constant.integers)
        return true;
    TluSource *made = tlu_source_new(emitter, NULL, NULL);
    made->x = tlu_emit_quantized(emitter, value, &constant);
    made->bounds = tlu_net_bounds_of(&emitter->bounds, made->x, axes);
    made->zero = constant.zero;
    made->scale = constant.scale;
    made->precision = constant.precision;
    *source = made;
    return true;
}
