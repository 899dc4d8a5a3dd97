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
    TluArena *arena;
    const GArray *symbols;
    TluDimension *sizes[2]; // of the symbols, in each trial
    const TluGraph *graphs[2];
} Trials;

static bool run_trial(const TluOnnx *onnx, Trials *trials, size_t row, int trial, GError **error) {
    const int64_t *binding = BINDINGS[row][trial];
    TluSettings settings = tlu_edit_settings();
    settings.dimension_count = trials->symbols->len;
    settings.dimensions = trials->sizes[trial] =
        tlu_new(trials->arena, TluDimension, settings.dimension_count);
    for (guint k = 0; k < trials->symbols->len; k++)
        trials->sizes[trial][k] = (TluDimension){g_array_index(trials->symbols, TluSymbol, k).name,
                                                 binding[0] + k * binding[1]};
    trials->graphs[trial] =
        tlu_arena_own(trials->arena, tlu_onnx_graph(onnx, &settings, error), tlu_graph_free);
    return trials->graphs[trial] != NULL;
}

static bool run_trials(const TluOnnx *onnx, Trials *trials, GError **error) {
    size_t last = G_N_ELEMENTS(BINDINGS) - 1;
    trials->symbols = tlu_onnx_symbols(onnx->arena, onnx->model);
    for (size_t row = 0; trials->symbols->len && row < last; row++)
        if (run_trial(onnx, trials, row, 0, NULL) && run_trial(onnx, trials, row, 1, NULL))
            return true;
    return run_trial(onnx, trials, last, 0, error) && run_trial(onnx, trials, last, 1, error);
}

static void declare_extent(const Trials *trials, int64_t first, int64_t second,
                           Dimension *dimension) {
    if (first == second && first >= 0) {
        dimension->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dimension->dim_value = first;
        return;
    }
    for (guint k = 0; k < trials->symbols->len; k++) {
        const char *name = trials->sizes[0][k].name;
        if (trials->sizes[0][k].extent == first && trials->sizes[1][k].extent == second &&
            !g_str_has_suffix(name, "]")) { // INPUT[AXIS] is not a real name
            dimension->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dimension->dim_param = (char *)name;
        }
    }
}

static void declare_output(TluEditor *editor, const Trials *trials, Onnx__ValueInfoProto *output) {
    const TluValue *first = tlu_graph_find(trials->graphs[0], output->name),
                   *second = tlu_graph_find(trials->graphs[1], output->name);
    int rank = first->shape.rank == second->shape.rank ? first->shape.rank : TLU_UNKNOWN;
    output->type = tlu_make_info(editor->arena, output->name, first->type, rank)->type;
    Dimension **dimensions = tlu_info_dims(output, &rank);
    for (int axis = 0; axis < rank; axis++)
        declare_extent(trials, first->shape.dims[axis], second->shape.dims[axis], dimensions[axis]);
    if (rank < 0)
        tlu_edit_warn(
            editor,
            "the %s of the output '%s' is unknown; run ONNX's shape inference on the model first",
            output->type ? "shape" : "type", output->name);
}

bool tlu_edit_declare(TluEditor *editor, GError **error) {
    const Onnx__GraphProto *graph = editor->graph;
    if (!g_hash_table_size(editor->stale))
        return true;
    g_autoptr(TluArena) scratch = tlu_arena_new();
    Trials trials = {.arena = scratch};
    if (!run_trials(editor->onnx, &trials, error))
        return false;
    for (size_t i = 0; i < graph->n_output; i++)
        if (g_hash_table_contains(editor->stale, graph->output[i]->name))
            declare_output(editor, &trials, graph->output[i]);
    return true;
}
