#include "src/lower/unranked.h"

static TluShape known_axes(const TluPartition *partition, const TluValue *value) {
    if (value->shape.rank >= 0)
        return value->shape;
    const TluShape *noted = partition->facts[value->id].last_axes;
    const TluSource *source = partition->emitter.sources[value->id];
    TluShape shape = noted ? *noted : TLU_SCALAR_SHAPE;
    const TluField *fields[] = {source ? source->bounds.lo : NULL,
                                source ? source->bounds.hi : NULL, source ? source->scale : NULL,
                                source ? source->offset : NULL};
    for (size_t i = 0; source && i < G_N_ELEMENTS(fields); i++) {
        TluShape own = fields[i]->shape;
        while (own.rank > 0 && own.dims[0] == 1) // a product's fields are of the greatest rank
            own = tlu_shape_align(&own, own.rank - 1);
        tlu_shape_broadcast(&shape, &own);
    }
    return shape;
}

bool tlu_unranked_check(TluPartition *partition, const TluNode *node, GError **error) {
    bool is_elementwise = tlu_node_is(node, TLU_OP_ELEMENTWISE) || tlu_node_is(node, TLU_OP_EXACT);
    if (!is_elementwise || node->outputs[0]->shape.rank >= 0)
        return true;
    TluShape shape = TLU_SCALAR_SHAPE;
    for (uint32_t i = 0; i < (node->op->align ? 1 : tlu_node_data_inputs(node)); i++) {
        TluShape axes = node->inputs[i] ? known_axes(partition, node->inputs[i]) : TLU_SCALAR_SHAPE;
        if (!tlu_shape_broadcast(&shape, &axes))
            return tlu_bad_input(error, "shapes that end in %s and %s do not broadcast",
                                 tlu_shape_text(&shape).text, tlu_shape_text(&axes).text);
    }
    partition->facts[node->outputs[0]->id].last_axes =
        tlu_arena_copy(partition->emitter.arena, &shape, 1, sizeof shape);
    return true;
}
