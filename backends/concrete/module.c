// The module has three functions: the client's before, the encrypted one, and the client's after.
// Each takes the steps that the next needs, back as far as those that the last provides.
#include "backends/concrete/module.h"

#include "backends/concrete/script.h"
#include "backends/origin.h"
#include "io/file.h"
#include "runtime.py.h"
#include "src/tables/circuit.h"

enum { BEFORE = 1, NETWORK = 2, AFTER = 4 };

// An integer that no table makes is the client's to compute.
static void add_sent(TluScript *self, const TluValue *value) {
    const TluSource *source = self->wiring->emitter.sources[value->id];
    if (!source)
        return;
    tlu_script_begin(self, TLU_STEP_SENT, value);
    tlu_script_check_noise(self, value->name, tlu_range_width(tlu_bounds_hull(source->bounds)), 0);
    tlu_script_end(self, TLU_CODE(self, "checked(%s, %s, %s)",
                                  tlu_script_use(self, self->tensors[value->id]),
                                  tlu_script_integers(self, source->bounds.lo),
                                  tlu_script_integers(self, source->bounds.hi)));
}

static void add_argument(TluScript *self, const TluValue *value) {
    const char *name = tlu_script_begin(self, TLU_STEP_ARGUMENT, value)->name;
    tlu_script_end(self,
                   TLU_CODE(self, "given(%s, %s, %s)", name, tlu_script_shape(self, &value->shape),
                            tlu_script_dtype(self, value->type)));
    add_sent(self, value);
}

static void add_value(TluScript *self, const TluValue *value) {
    const TluRoute *route = &self->wiring->routes[value->id];
    bool is_untabled = route->legs ? route->legs->kind == TLU_LEG_LOST : route->is_untabled;
    if (is_untabled || !self->wiring->emitter.sources[value->id]) {
        tlu_script_begin(self, TLU_STEP_CLEAR, value);
        tlu_script_end(self, self->step->refusal ? "" : tlu_script_node(self, value));
        add_sent(self, value);
        return;
    }
    TluScriptStep *step = tlu_script_begin(self, TLU_STEP_ENCRYPTED, value);
    TluTerm x = step->refusal ? (TluTerm){"", 0}
                              : (route->legs ? tlu_script_route : tlu_script_source)(self, value);
    step->noise = x.noise;
    tlu_script_end(self, x.code);
    tlu_script_begin(self, TLU_STEP_CLEAR, value);
    tlu_script_end(self, tlu_script_held(self, value));
}

static void add_graph(TluScript *self, const TluGraph *graph) {
    for (guint i = 0; i < graph->inputs->len; i++)
        add_argument(self, graph->inputs->pdata[i]);
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        for (uint32_t k = 0; k < node->output_count; k++)
            if (node->outputs[k] && !node->outputs[k]->is_constant)
                add_value(self, node->outputs[k]);
    }
}

static bool is_output(const TluScriptStep *step) {
    return step->kind >= TLU_STEP_SENT && step->parts & AFTER;
}

static bool is_input(const TluScriptStep *step) {
    return step->kind == TLU_STEP_SENT && step->parts;
}

// The client checks what it sends, so an assumed range holds there.
static TluRange bounds_of(TluScript *self, const TluScriptStep *step) {
    return step->kind == TLU_STEP_SENT
               ? tlu_bounds_hull(self->wiring->emitter.sources[step->value->id]->bounds)
               : tlu_script_bounds(self, step->value);
}

// The part of the module that computes a step which those `parts` need.
static unsigned home_of(const TluScriptStep *step) {
    return !step->parts                       ? 0
           : step->kind == TLU_STEP_SENT      ? BEFORE
           : step->kind == TLU_STEP_ENCRYPTED ? NETWORK
                                              : step->parts;
}

// Returns why the step cannot be where it is needed, if that is so.
static GError *pass_on_needs(TluScript *self, TluScriptStep *step) {
    self->step = step;
    if (is_output(step))
        tlu_script_check_noise(self, step->value->name, tlu_range_width(bounds_of(self, step)),
                               step->noise);
    if (step->kind == TLU_STEP_ARGUMENT && step->parts & AFTER)
        tlu_script_refuse(
            self,
            "an output depends on it in floats; leave that output out with `tluforge edit --keep-outputs`");
    if (step->kind == TLU_STEP_ENCRYPTED && step->parts & BEFORE)
        tlu_script_refuse(
            self,
            "what follows it has no table, and so would need it decrypted; `tluforge plan` says why");
    for (guint i = 0; i < step->needs->len; i++)
        ((TluScriptStep *)step->needs->pdata[i])->parts |= home_of(step);
    return step->parts ? step->refusal : NULL;
}

// The earliest refusal is the likeliest cause of the others.
static bool choose_steps(TluScript *self, const TluGraph *graph, GError **error) {
    for (guint i = 0; i < graph->outputs->len; i++) {
        const TluValue *output = graph->outputs->pdata[i];
        if (!self->tensors[output->id])
            return tlu_bad_input(
                error,
                "the output '%s' is a constant; leave it out with `tluforge edit --keep-outputs`",
                output->name);
        self->tensors[output->id]->parts = AFTER;
    }
    const TluScriptStep *refused = NULL;
    for (guint i = self->steps->len; i-- > 0;)
        refused = pass_on_needs(self, self->steps->pdata[i]) ? self->steps->pdata[i] : refused;
    if (refused)
        return tlu_bad_input(error, "Concrete cannot compute '%s': %s", refused->value->name,
                             refused->refusal->message);
    return tlu_arena_check(self->arena, error);
}

static const char *names_of(TluScript *self, bool (*is_wanted)(const TluScriptStep *)) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < self->steps->len; i++)
        if (is_wanted(self->steps->pdata[i]))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   ((TluScriptStep *)self->steps->pdata[i])->name);
    return TLU_CODE(self, "%s", names->str);
}

static bool is_argument(const TluScriptStep *step) {
    return step->kind == TLU_STEP_ARGUMENT;
}

static void put_steps(TluScript *self, GString *text, unsigned part) {
    for (guint i = 0; i < self->steps->len; i++) {
        const TluScriptStep *step = self->steps->pdata[i];
        if (step->kind != TLU_STEP_CONSTANT && home_of(step) & part)
            g_string_append_printf(text, "    %s = %s  # %s\n", step->name, step->code,
                                   tlu_quoted(self->arena, step->value->name));
    }
}

// An output gets a node of its own, since one that only moves elements has its operand's bounds.
static void put_bounds(TluScript *self, GString *text, bool (*is_wanted)(const TluScriptStep *)) {
    for (guint i = 0; i < self->steps->len; i++) {
        const TluScriptStep *step = self->steps->pdata[i];
        TluRange bounds = is_wanted(step) ? bounds_of(self, step) : TLU_NO_RANGE;
        if (is_wanted(step))
            g_string_append_printf(
                text, "    %s = bounded(%s%s, %s)\n", step->name, step->name,
                is_wanted == is_output ? " + 0" : "",
                tlu_numbers_text(self->arena, (int64_t[]){bounds.lo, bounds.hi}, 2, ", "));
    }
}

static void put_functions(TluScript *self, const TluGraph *graph, GString *text) {
    const char *inputs = names_of(self, is_input), *outputs = names_of(self, is_output);
    g_string_append_printf(
        text,
        "\n\n@np.errstate(all=\"ignore\")\ndef quantize(%s):\n    \"\"\"From the model's inputs, the integers to encrypt, as a tuple.\"\"\"\n",
        names_of(self, is_argument));
    put_steps(self, text, BEFORE);
    g_string_append_printf(
        text,
        "    return (%s,)\n\n\ndef network(%s):\n    \"\"\"What runs encrypted. It takes plain arrays too.\"\"\"\n",
        inputs, inputs);
    put_bounds(self, text, is_input);
    put_steps(self, text, NETWORK);
    put_bounds(self, text, is_output);
    g_string_append_printf(
        text,
        "    return %s\n\n\n@np.errstate(all=\"ignore\")\ndef dequantize(%s):\n    \"\"\"From the decrypted integers, the model's outputs, as a tuple.\"\"\"\n",
        outputs, outputs);
    put_steps(self, text, AFTER);
    g_string_append(text, "    return (");
    for (guint i = 0; i < graph->outputs->len; i++) {
        const TluValue *output = graph->outputs->pdata[i];
        g_string_append_printf(text, "%st%u.astype(%s),", i ? " " : "", output->id,
                               tlu_script_dtype(self, output->type));
    }
    g_string_append(text, ")\n");
}

static const char INTRODUCTION[] =
    "\"\"\"%s\n\n"
    "    circuit = compile()               # takes the options of fhe.Configuration\n"
    "    outputs = run(circuit, *inputs)   # quantize, encrypt, run, decrypt and dequantize\n\n"
    "The network itself is at the end.\n\"\"\"\n\n%s";

static const char CONCLUSION[] =
    "    return compile_network(network, sample, **options)\n\n\n"
    "def run(circuit, *inputs, simulate=False):\n"
    "    results = (circuit.simulate if simulate else circuit.encrypt_run_decrypt)(*quantize(*inputs))\n"
    "    return dequantize(*results) if isinstance(results, tuple) else dequantize(results)\n";

static void put_module(TluScript *self, const TluGraph *graph, GString *text) {
    g_string_printf(text, INTRODUCTION, tlu_shipment_credit(self->shipment), RUNTIME_PY);
    if (self->widest > TLU_CONCRETE_ROUNDED_TABLE_BITS)
        g_string_append(text, "MAY_ROUND = False\n");
    for (guint i = 0; i < self->steps->len; i++) {
        const TluScriptStep *step = self->steps->pdata[i];
        if (step->kind == TLU_STEP_CONSTANT && step->parts)
            g_string_append_printf(text, "\n%s = %s", step->name, step->code);
    }
    put_functions(self, graph, g_string_append_c(text, '\n'));
    g_string_append(
        text,
        "\n\ndef compile(**options):\n    \"\"\"The sample gives only shapes: every width is a verified one.\"\"\"\n    sample = {}\n");
    for (guint i = 0; i < self->steps->len; i++) {
        const TluScriptStep *step = self->steps->pdata[i];
        TluRange bounds = is_input(step) ? bounds_of(self, step) : TLU_NO_RANGE;
        if (is_input(step))
            g_string_append_printf(text, "    sample[\"%s\"] = np.full(%s, %d)\n", step->name,
                                   tlu_script_shape(self, &step->value->shape),
                                   (int)CLAMP(0, bounds.lo, bounds.hi));
    }
    g_string_append(text, CONCLUSION);
}

bool tlu_export_concrete(const char *model, const TluShipment *shipment, GError **error) {
    g_auto(TluOrigin) origin = {0};
    if (!tlu_shipment_check_size(shipment, error) ||
        !tlu_origin_open(&origin, model, shipment->plan, error))
        return false;
    const TluGraph *graph = origin.graph;
    TluArena *arena = origin.wiring.emitter.arena;
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autoptr(GString) text = g_string_new(NULL);
    TluScript script = {arena,
                        shipment,
                        &origin.wiring,
                        steps,
                        tlu_new(arena, TluScriptStep *, graph->values->len),
                        .tensors = tlu_new(arena, TluScriptStep *, graph->values->len),
                        .rounds = tlu_shipment_rounds(shipment)};
    add_graph(&script, graph);
    if (!choose_steps(&script, graph, error))
        return false;
    put_module(&script, graph, text);
    return tlu_file_replace(shipment->path, text->str, NULL, error);
}
