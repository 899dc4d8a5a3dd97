// The `run` command.
#include <inttypes.h>

#include "driver/driver.h"
#include "driver/inputs.h"
#include "driver/net.h"
#include "io/npz.h"
#include "src/base/clock.h"
#include "src/base/nearest.h"
#include "src/exec/samples.h"
#include "src/net/op.h"
#include "verify/verdict.h"

typedef struct {
    TluDriver *driver;
    TluExecution execution;
    GPtrArray *wanted;
    GArray *outputs; // a TluNamedArray for each of those
    const TluTensor **inputs;
} Run;

static void want(Run *self, const TluNetNode *node, const char *name) {
    g_ptr_array_add(self->wanted, (TluNetNode *)node);
    g_array_append_vals(self->outputs, &(TluNamedArray){.name = name}, 1);
}

// A tensor may be an output twice, or be named by --tensor too, but a file holds it once.
static void want_once(Run *self, const TluNetNode *tensor) {
    if (!g_ptr_array_find(self->wanted, tensor, NULL))
        want(self, tensor, tensor->name);
}

static const char *nearest_tensor(const TluNet *net, const char *name) {
    TluNearest nearest = {.typed = name, "", SIZE_MAX};
    for (guint i = 0; i < net->nodes->len; i++)
        if (tlu_net_node(net, i)->is_tensor)
            tlu_nearest_consider(&nearest, tlu_net_node(net, i)->name);
    return nearest.name;
}

static bool want_tensor(Run *self, const char *name, GError **error) {
    const TluNet *net = self->execution.net;
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        if (node->is_tensor && g_str_equal(node->name, name)) {
            want_once(self, node);
            return true;
        }
    }
    return tlu_bad_input(
        error, "the net has no tensor '%s', and none that lies inside a site; the nearest is '%s'",
        name, nearest_tensor(net, name));
}

static bool choose_outputs(Run *self, GError **error) {
    const TluOptions *options = self->driver->options;
    const TluNet *net = self->execution.net;
    for (guint i = 0; i < net->outputs->len; i++)
        want_once(self, net->outputs->pdata[i]);
    for (guint i = 0; i < options->tensors->len; i++)
        if (!want_tensor(self, g_array_index(options->tensors, char *, i), error))
            return false;
    for (guint i = 0; options->has_probes && i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        for (uint32_t k = 0; node->op == TLU_NET_SITE && k < node->operand_count; k++)
            want(self, node->operands[k],
                 tlu_arena_printf(self->driver->arena, TLU_PROBE, node->attributes[0], k));
    }
    return true;
}

static bool take_switches(Run *self, const TluTensor *switches, GError **error) {
    guint sites = self->execution.plan->sites->len;
    bool *is_tabled = tlu_new(self->driver->arena, bool, sites);
    if (switches->type != TLU_BOOL || !tlu_shape_equal(&switches->shape, &(TluShape){1, {sites}}))
        return tlu_bad_input(error, "'" TLU_SWITCHES "' must have a bool for each of the %u sites",
                             sites);
    for (guint i = 0; i < sites; i++)
        is_tabled[i] = tlu_tensor_get(switches, i) != 0;
    self->execution.is_tabled = is_tabled;
    return true;
}

static bool read_inputs(Run *self, GError **error) {
    const TluTensor *switches = NULL;
    self->inputs = tlu_inputs_from_file(self->driver->arena, self->execution.net,
                                        self->driver->options->inputs, &switches, error);
    return self->inputs && (!switches || take_switches(self, switches, error));
}

static void conclude(const Run *self, const TluOutcome *outcome, double seconds) {
    TluDriver *driver = self->driver;
    json_t *outputs = json_array(), *outside = json_array();
    for (guint i = 0; i < self->outputs->len; i++) {
        TluNamedArray it = g_array_index(self->outputs, TluNamedArray, i);
        json_array_append_new(outputs, json_pack("{so ss so}", "tensor", tlu_json_text(it.name),
                                                 "type", tlu_type_name(it.tensor->type), "shape",
                                                 tlu_json_integers(it.tensor->shape.dims,
                                                                   (size_t)it.tensor->shape.rank)));
    }
    for (guint i = 0; i < outcome->breaches->len; i++) {
        const TluBreach *it = &g_array_index(outcome->breaches, TluBreach, i);
        tlu_driver_say(driver, TLU_WARNING, "%s", it->sentence);
        json_array_append_new(outside, json_pack("{so sI sI}", "tensor", tlu_json_text(it->tensor),
                                                 "samples", (json_int_t)it->samples, "first_sample",
                                                 (json_int_t)it->first_sample));
    }
    tlu_driver_give(driver, json_pack("{sI so so sf}", "samples", (json_int_t)outcome->samples,
                                      "outputs", outputs, "outside", outside, "seconds", seconds));
    driver->fails = outcome->breaches->len > 0;
    tlu_driver_say(driver, TLU_CLOSING, "%sran %s, and wrote %s to %s",
                   driver->fails ? "FAIL: the verdict does not cover every input; " : "",
                   tlu_count_of((uint64_t)outcome->samples, "sample").text,
                   tlu_count_of(self->outputs->len, "tensor").text, driver->options->output);
}

static bool open_net(Run *self, GError **error) {
    TluDriver *driver = self->driver;
    TluArtifact *artifact = tlu_arena_own(
        driver->arena, tlu_artifact_open_intact(driver->options->input, error), tlu_artifact_free);
    const TluNet *net = artifact && tlu_executor_check(tlu_artifact_plan(artifact), error)
                            ? tlu_driver_net(driver, artifact, NULL, error)
                            : NULL;
    if (!net)
        return false;
    const TluPlan *plan = tlu_artifact_plan(artifact);
    self->execution = tlu_driver_execution(driver, artifact, net);
    self->execution.wanted = self->wanted;
    if (g_str_equal(tlu_verdict(plan, tlu_artifact_results(artifact)), "fail"))
        tlu_driver_say(driver, TLU_WARNING,
                       "the verdict in %s is fail; `tluforge inspect` says why",
                       driver->options->input);
    return true;
}

bool tlu_command_run(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    Run self = {driver, .wanted = tlu_arena_pointers(driver->arena),
                tlu_arena_array(driver->arena, sizeof(TluNamedArray))};
    if (!options->inputs)
        return tlu_bad_input(error,
                             "give --inputs too: tluforge run OUT.h5 --inputs IN.npz -o OUT.npz");
    if (!tlu_output_spares(options->output, options->model, error) ||
        !tlu_driver_check_output(driver, options->output, TLU_OUTPUT_ARRAYS, error) ||
        !open_net(&self, error) || !choose_outputs(&self, error) || !read_inputs(&self, error))
        return false;
    const TluExecutor *executor = tlu_executor_new(driver->arena, &self.execution, error);
    TluOutcome outcome;
    double started = tlu_now();
    if (!executor ||
        !tlu_samples_run(driver->arena, executor, self.inputs, driver->progress, &outcome, error))
        return false;
    double seconds = tlu_now() - started;
    for (guint i = 0; i < self.outputs->len; i++)
        g_array_index(self.outputs, TluNamedArray, i).tensor = outcome.arrays->pdata[i];
    if (!tlu_driver_check_model(driver, error) ||
        !tlu_npz_write(options->output, self.outputs, error))
        return false;
    conclude(&self, &outcome, seconds);
    return true;
}
