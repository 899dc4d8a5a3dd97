#include "driver/inputs.h"

#include "io/npz.h"
#include "src/exec/samples.h"

// A file of samples for the Python companion has its classes under one of these names.
static const char *const LABELS[] = {"labels", "label", "y", NULL};

static void *refuse_names(const TluNet *net, const char *path, const char *fault, const char *name,
                          GError **error) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < net->inputs->len; i++) {
        const TluNetNode *it = net->inputs->pdata[i];
        g_string_append_printf(list, "%s'%s' (%s%s %s)", i ? ", " : "", it->name,
                               tlu_net_is_state(it) ? "optional state, " : "",
                               tlu_type_name(tlu_array_type(it)), tlu_shape_text(&it->shape).text);
    }
    return tlu_error_set(error, TLU_BAD_INPUT,
                         "%s has %s '%s'; it must have just the model's inputs: %s", path, fault,
                         name, list->str);
}

const TluTensor **tlu_inputs_from_file(TluArena *arena, const TluNet *net, const char *path,
                                       const TluTensor **switches, GError **error) {
    const GPtrArray *nodes = net->inputs;
    const GArray *arrays = tlu_npz_read(arena, path, error);
    const TluTensor **inputs = tlu_new(arena, const TluTensor *, nodes->len);
    for (guint i = 0; arrays && i < arrays->len; i++) {
        TluNamedArray array = g_array_index(arrays, TluNamedArray, i);
        guint k = 0;
        while (k < nodes->len && !g_str_equal(((TluNetNode *)nodes->pdata[k])->name, array.name))
            k++;
        if (k < nodes->len && !inputs[k])
            inputs[k] = array.tensor;
        else if (switches && g_str_equal(array.name, TLU_SWITCHES))
            *switches = array.tensor;
        else if (k < nodes->len || !g_strv_contains(LABELS, array.name))
            return refuse_names(net, path, k < nodes->len ? "a second array" : "an array",
                                array.name, error);
    }
    for (guint k = 0; arrays && k < nodes->len; k++) {
        const TluNetNode *input = nodes->pdata[k];
        if (!inputs[k] && !tlu_net_is_state(input))
            return refuse_names(net, path, "no array", input->name, error);
        if (!inputs[k])
            inputs[k] = tlu_initial_state(arena, input);
    }
    return arrays && tlu_arena_check(arena, error) ? inputs : NULL;
}
