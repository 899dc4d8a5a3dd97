#include "io/onnx/values.h"

#include <inttypes.h>

typedef Onnx__TensorShapeProto__Dimension Dimension;

// Sets the type and the rank, and returns the dimensions if there are any.
static Dimension *const *declare(TluValue *value, const Onnx__TypeProto *type) {
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return NULL;
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    value->type = tlu_type_numbered(type->tensor_type->elem_type);
    if (!shape || shape->n_dim > TLU_MAX_RANK)
        return NULL;
    value->shape = tlu_shape_filled((int)shape->n_dim, TLU_UNKNOWN);
    return shape->dim;
}

static const char *symbol_of(const Dimension *dimension) {
    bool is_named = dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    return is_named && *dimension->dim_param ? dimension->dim_param : NULL;
}

// Exporters write an unknown size as -1, and some as 0.
static int64_t extent_of(const Dimension *dimension) {
    bool is_fixed = dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    return is_fixed && dimension->dim_value > 0 ? dimension->dim_value : TLU_UNKNOWN;
}

typedef struct {
    TluGraph *graph;
    const TluSettings *settings;
    GHashTable *extents;
    bool *is_used; // for each of the settings' dimensions
    GString *names;
    GHashTable *numbers; // of the symbols, by name and binding
} Binder;

// Axes with the same name share a symbol, unless INPUT[AXIS] gives one of them another size.
static void add_use(Binder *binder, TluValue *input, TluSymbol symbol) {
    TluGraph *graph = binder->graph;
    const char *key = tlu_arena_printf(graph->arena, "%" PRId64 " %s",
                                       symbol.is_given ? symbol.extent : -1, symbol.name);
    uint32_t *number = g_hash_table_lookup(binder->numbers, key);
    if (!number) {
        number = tlu_arena_copy(graph->arena, &graph->symbols->len, 1, sizeof *number);
        g_hash_table_insert(binder->numbers, (char *)key, number);
        g_array_append_val(graph->symbols, symbol);
    }
    g_array_append_vals(graph->symbol_uses, &(TluSymbolUse){input, symbol.axis, *number}, 1);
}

static void bind(Binder *binder, TluValue *input, int axis, const char *symbol) {
    const char *place = tlu_arena_printf(binder->graph->arena, "%s[%d]", input->name, axis);
    const char *name = symbol ? tlu_arena_text(binder->graph->arena, symbol) : place;
    int64_t *extent = &input->shape.dims[axis];
    for (size_t i = 0; i < binder->settings->dimension_count; i++) {
        const TluDimension *given = &binder->settings->dimensions[i];
        if (g_str_equal(given->name, name) || g_str_equal(given->name, place)) {
            *extent = given->extent;
            binder->is_used[i] = true;
        }
    }
    bool is_given = *extent >= 0;
    *extent = is_given ? *extent : 1;
    add_use(binder, input, (TluSymbol){name, *extent, is_given, input, .axis = axis});
    if (g_hash_table_insert(binder->extents, (char *)name, extent))
        g_string_append_printf(binder->names, "%s'%s'", binder->names->len ? ", " : "", name);
}

// Marks the float inputs that hold integers, according to the options or the model's metadata.
static void mark_integers(TluGraph *graph, const Onnx__ModelProto *model,
                          const TluSettings *settings) {
    for (guint i = 0; i < graph->inputs->len; i++)
        ((TluValue *)graph->inputs->pdata[i])->integrality = TLU_FLOAT_INPUT;
    for (const TluAssumption *it = settings->assumptions;
         it && it < settings->assumptions + settings->assumption_count; it++) {
        TluValue *input = *it->tensor || tlu_graph_given_inputs(graph) != 1
                              ? tlu_graph_find(graph, it->tensor)
                              : graph->inputs->pdata[0];
        if (settings->has_integer_inputs && input && !input->is_constant &&
            it->lo == rint(it->lo) && it->hi == rint(it->hi))
            input->integrality = TLU_BOUNDED_INPUT;
    }
    for (size_t i = 0; i < model->n_metadata_props; i++) {
        const char *key = model->metadata_props[i]->key;
        TluValue *input = key && g_str_has_prefix(key, TLU_ONE_HOT_KEY)
                              ? tlu_graph_find(graph, key + strlen(TLU_ONE_HOT_KEY))
                              : NULL;
        if (input && !input->is_constant) {
            input->is_one_hot = true;
            input->integrality = TLU_INTEGER_SOURCE;
        }
    }
}

static bool mark_states(TluGraph *graph, const Onnx__ModelProto *model, GError **error) {
    for (size_t i = 0; i < model->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *it = model->metadata_props[i];
        TluValue *input = it->key && it->value && g_str_has_prefix(it->key, TLU_STATE_KEY)
                              ? tlu_graph_find(graph, it->key + strlen(TLU_STATE_KEY))
                              : NULL;
        if (!input || input->is_constant)
            continue;
        gint64 *initial = tlu_new(graph->arena, gint64, 1);
        if (!tlu_type_is_integer(input->type) || tlu_type_bits(input->type) < 8 ||
            tlu_shape_count(&input->shape) < 0 ||
            !g_ascii_string_to_signed(it->value, 10, (gint64)tlu_type_min(input->type),
                                      (gint64)tlu_type_max(input->type), initial, NULL))
            return tlu_bad_input(
                error,
                "the state '%s' has no fixed shape, or starts with a value that is not of its type",
                input->name);
        input->initial = initial;
    }
    return true;
}

bool tlu_onnx_inputs(TluGraph *graph, const Onnx__ModelProto *model, const TluSettings *settings,
                     GHashTable *extents, GError **error) {
    g_autofree bool *is_used = g_new0(bool, settings->dimension_count + 1);
    g_autoptr(GString) names = g_string_new(NULL);
    const Onnx__GraphProto *proto = model->graph;
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    Binder binder = {graph, settings, extents, is_used, names, numbers};
    for (size_t i = 0; i < proto->n_input; i++) {
        const char *name = proto->input[i]->name;
        const TluValue *known = tlu_graph_find(graph, name);
        if (known && !known->is_constant)
            return tlu_bad_input(error, "the input '%s' is declared twice", name);
        if (known)
            continue; // older exporters list each initializer as an input too
        TluValue *input = tlu_graph_value(graph, name);
        Dimension *const *dimensions = declare(input, proto->input[i]->type);
        for (int axis = 0; dimensions && axis < input->shape.rank; axis++) {
            input->shape.dims[axis] = extent_of(dimensions[axis]);
            if (input->shape.dims[axis] < 0)
                bind(&binder, input, axis, symbol_of(dimensions[axis]));
        }
        g_ptr_array_add(graph->inputs, input);
    }
    for (guint k = 0; k < graph->symbols->len; k++)
        if (tlu_graph_symbol(graph, k)->extent == 0 && tlu_graph_symbol(graph, k)->axis == 0)
            return tlu_bad_input(
                error,
                "--dim '%s=0' leaves an input no samples; only a later axis, such as the length of a cache, can be 0",
                tlu_graph_symbol(graph, k)->name);
    if (!mark_states(graph, model, error))
        return false;
    mark_integers(graph, model, settings);
    for (size_t i = 0; i < settings->dimension_count; i++)
        if (!is_used[i] && !tlu_is_ezkl(settings)) // ezkl always gives a batch size
            return tlu_bad_input(error,
                                 "--dim names '%s', but the symbolic dimensions of its inputs "
                                 "are: %s",
                                 settings->dimensions[i].name, names->len ? names->str : "none");
    return true;
}

void tlu_onnx_declare(TluGraph *graph, Onnx__ValueInfoProto *const *infos, size_t count,
                      GHashTable *extents) {
    for (size_t i = 0; i < count; i++) {
        TluValue *value = tlu_graph_find(graph, infos[i]->name);
        if (!value || !value->producer)
            continue;
        TluValue said = {.type = value->type, .shape = TLU_UNKNOWN_SHAPE};
        Dimension *const *dimensions = declare(&said, infos[i]->type);
        for (int axis = 0; dimensions && axis < said.shape.rank; axis++) {
            const char *symbol = symbol_of(dimensions[axis]);
            const int64_t *bound = symbol ? g_hash_table_lookup(extents, symbol) : NULL;
            said.shape.dims[axis] = bound ? *bound : extent_of(dimensions[axis]);
        }
        value->type = said.type;
        if (said.shape.rank >= 0)
            value->declared = tlu_arena_copy(graph->arena, &said.shape, 1, sizeof said.shape);
    }
}

const GArray *tlu_onnx_symbols(TluArena *arena, const Onnx__ModelProto *model) {
    TluGraph *graph = tlu_arena_own(arena, tlu_graph_new(), tlu_graph_free);
    for (size_t i = 0; i < model->graph->n_initializer; i++)
        tlu_graph_value(graph, model->graph->initializer[i]->name)->is_constant = true;
    // Any fault in the inputs is reported when the whole model is read.
    tlu_onnx_inputs(graph, model, &TLU_DEFAULT_SETTINGS, tlu_arena_names(arena), NULL);
    return graph->symbols;
}
