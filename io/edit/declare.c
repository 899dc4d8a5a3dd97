// Declares the types and shapes of new outputs. Shape inference works only on numbers, so it runs
// twice, with different sizes for the symbolic dimensions. An extent that equals the size of a
// symbol both times is declared as that symbol.
#include "io/edit/edit.h"
#include "io/onnx/make.h"
#include "io/onnx/model.h"
#include "io/onnx/values.h"

typedef Onnx__TensorShapeProto__Dimension Dimension;

// Each row is a pair of bindings {first, stride}, which give symbol k the size first + k * stride.
// The rows are tried in turn, since images must often be multiples of 32, and a model may have a
// batch of 1 written into a Reshape.
static const int64_t BINDINGS[][2][2] = {
    {{224, 64}, {320, 128}}, {{2, 1}, {3, 2}}, {{1, 0}, {1, 0}}};

typedef struct {
    TluGraph *graphs[2];
    GArray *symbols[2]; // TluDimension
} Trials;

static void clear_trials(Trials *trials) {
    for (int k = 0; k < 2; k++)
        g_clear_pointer(&trials->graphs[k], tlu_graph_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trials, clear_trials)

static TluGraph *infer_under(const TluOnnx *onnx, GArray *symbols, const int64_t *binding,
                             GError **error) {
    TluSettings settings = tlu_edit_settings();
    for (guint k = 0; k < symbols->len; k++)
        g_array_index(symbols, TluDimension, k).extent = binding[0] + k * binding[1];
    settings.dimensions = (TluDimension *)symbols->data;
    settings.dimension_count = symbols->len;
    return tlu_onnx_graph(onnx, &settings, error);
}

static bool run_trials(const TluOnnx *onnx, Trials *trials, GError **error) {
    for (int k = 0; k < 2; k++)
        trials->symbols[k] = tlu_onnx_symbols(onnx->arena, onnx->model->graph);
    size_t last = G_N_ELEMENTS(BINDINGS) - 1;
    for (size_t i = trials->symbols[0]->len ? 0 : last; i <= last && !trials->graphs[1]; i++) {
        clear_trials(trials);
        for (int k = 0; k < 2 && (k == 0 || trials->graphs[0]); k++)
            trials->graphs[k] =
                infer_under(onnx, trials->symbols[k], BINDINGS[i][k], i == last ? error : NULL);
    }
    return trials->graphs[1] != NULL;
}

static void declare_extent(const Trials *trials, int64_t first, int64_t second,
                           Dimension *dimension) {
    if (first == second && first >= 0) {
        dimension->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dimension->dim_value = first;
        return;
    }
    for (guint k = 0; trials->symbols[0] && k < trials->symbols[0]->len; k++) {
        const TluDimension *symbol = &g_array_index(trials->symbols[0], TluDimension, k);
        if (symbol->extent == first &&
            g_array_index(trials->symbols[1], TluDimension, k).extent == second &&
            !g_str_has_suffix(symbol->name, "]")) { // INPUT[AXIS] is not a real name
            dimension->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dimension->dim_param = (char *)symbol->name;
        }
    }
}

static void declare_output(TluEditor *editor, const Trials *trials, Onnx__ValueInfoProto *output) {
    TluArena *arena = editor->onnx->arena;
    const TluValue *first = tlu_graph_find(trials->graphs[0], output->name),
                   *second = tlu_graph_find(trials->graphs[1], output->name);
    int rank = first->shape.rank == second->shape.rank ? first->shape.rank : TLU_UNKNOWN;
    output->type = tlu_make_info(arena, output->name, first->type, rank)->type;
    Dimension **dimensions = tlu_info_dims(output, &rank);
    for (int axis = 0; axis < rank; axis++)
        declare_extent(trials, first->shape.dims[axis], second->shape.dims[axis], dimensions[axis]);
    if (rank < 0)
        g_ptr_array_add(
            editor->warnings,
            (char *)tlu_arena_printf(
                arena,
                "the %s of the output '%s' is unknown; run ONNX's shape inference on the model first",
                output->type ? "shape" : "type", output->name));
}

bool tlu_edit_declare(TluEditor *editor, GError **error) {
    const Onnx__GraphProto *graph = editor->onnx->model->graph;
    g_auto(Trials) trials = {0};
    if (g_hash_table_size(editor->stale) && !run_trials(editor->onnx, &trials, error))
        return false;
    for (size_t i = 0; i < graph->n_output; i++)
        if (g_hash_table_contains(editor->stale, graph->output[i]->name))
            declare_output(editor, &trials, graph->output[i]);
    return true;
}
