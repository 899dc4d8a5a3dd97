#include "src/lower/unranked.h"

static TluShape known_axes(const TluPartition *partition, const TluValue *value) {
    if (value->shape.rank >= 0)
        return value->shape;
    const TluShape *noted = partition->facts[value->id].last_axes;
    const TluSource *source = partition->ranges.sources[value->id];
    TluShape shape = noted ? *noted : TLU_SCALAR_SHAPE;
    if (source) {
        const TluField *fields[] = {source->lo, source->hi, source->scale, source->offset};
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            tlu_shape_broadcast(&shape, &fields[i]->shape);
    }
    while (shape.rank > 0 && shape.dims[0] == 1) // a product's fields are of the greatest rank
        shape = tlu_shape_align(&shape, shape.rank - 1);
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
        tlu_arena_copy(partition->ranges.arena, &shape, 1, sizeof shape);
    return true;
}
