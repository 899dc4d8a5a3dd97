#include "backends/onnx/interface.h"

#include "io/onnx/make.h"

typedef Onnx__TensorShapeProto__Dimension Dimension;

static bool is_free(const TluValue *value, int axis) {
    for (int i = 0; value->batching && i < value->batching->count; i++)
        if (value->batching->at[i].axis == axis)
            return true;
    return false;
}

// Exporters write "any" as -1 or 0, and some declare what their nodes do not compute. Runtimes
// check.
static void correct(TluArena *arena, const TluValue *value, Onnx__ValueInfoProto *info) {
    int rank;
    tlu_info_dims(info, &rank);
    if (value->type != TLU_TYPE_UNKNOWN && value->shape.rank >= 0 && value->shape.rank != rank)
        info->type = tlu_make_info(arena, value->name, value->type, value->shape.rank)->type;
    else if (value->type != TLU_TYPE_UNKNOWN && rank >= 0)
        info->type->tensor_type->elem_type = (int32_t)value->type;
    Dimension **dims = tlu_info_dims(info, &rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t extent = value->shape.rank == rank ? value->shape.dims[axis] : TLU_UNKNOWN;
        if (extent >= 0 && !is_free(value, axis)) {
            dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dims[axis]->dim_value = extent;
        } else if (dims[axis]->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE) {
            dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE__NOT_SET;
        }
    }
}

void tlu_export_interface(TluArena *arena, const TluGraph *graph, Onnx__ModelProto *model) {
    Onnx__GraphProto *proto = model->graph;
    size_t kept = 0;
    for (size_t i = 0; i < proto->n_input; i++) {
        const TluValue *input = tlu_graph_find(graph, proto->input[i]->name);
        if (input->is_constant) {
            model->ir_version = MAX(model->ir_version, TLU_FREE_INITIALIZERS);
            continue;
        }
        correct(arena, input, proto->input[i]);
        proto->input[kept++] = proto->input[i];
    }
    proto->n_input = kept;
    for (size_t i = 0; i < proto->n_output; i++)
        correct(arena, tlu_graph_find(graph, proto->output[i]->name), proto->output[i]);
    proto->n_value_info = 0;
}
