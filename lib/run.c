// Runs the commands for a host program, leaving its output, MPI and floating point alone.
#include <fenv.h>
#include <mpfr.h>

#include "driver/driver.h"
#include "lib/child.h"
#include "src/task/thread_pool.h"
#include "verify/kinds.h"

typedef struct {
    TluUsage usage;
    TluCommand *command;
    const char *input, *output;
    const char *const *words;
    char *report;
    GError *error; // a verdict of fail is one too
} Call;

static bool run(Call *call, TluOptions *options, GError **error) {
    if (!call->input)
        return tlu_bad_input(error, "the path that %s is to read is NULL", call->usage.name);
    options->input = call->input;
    options->output = call->output;
    options->wants_json = true;
    if (!tlu_options_read(options, &call->usage, call->words, error))
        return false;
    if (options->wants_help)
        return tlu_bad_input(error, "the library has no --help");
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(TLU_TASK_KINDS, error);
    TluDriver *driver = tlu_driver_new(options, pool);
    if (!pool || !call->command(driver, error))
        return false;
    json_object_set(driver->document, "warnings", driver->warnings);
    call->report = json_dumps(driver->document, JSON_INDENT(1));
    const json_t *failure = tlu_json_item(driver->document, "failures", 0);
    if (driver->fails)
        tlu_error_set(error, TLU_FAIL, "%s", json_string_value(failure));
    return !driver->fails;
}

static void *start(void *data) {
    Call *call = data;
    fesetenv(FE_DFL_ENV);
    g_autoptr(TluArena) arena = tlu_arena_new();
    run(call, tlu_options_new(arena), &call->error);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    return NULL;
}

// The host may round differently, or flush subnormals as -ffast-math makes it do. So the work has a
// thread of its own, from which all the others inherit the default floating-point environment.
static TluforgeStatus run_on_thread(const void *data, char **report) {
    Call call = *(const Call *)data;
    GThread *thread = g_thread_try_new("tluforge", start, &call, NULL);
    if (!thread)
        return tlu_out_of_memory();
    g_thread_join(thread);
    *report = call.report;
    return tlu_public_status(call.error);
}

static TluforgeStatus make_call(Call call, char **report) {
    g_autofree char *text = NULL;
    TluforgeStatus status = tlu_memory_is_capped() ? tlu_in_child(run_on_thread, &call, &text)
                                                   : run_on_thread(&call, &text);
    if (report)
        *report = g_steal_pointer(&text);
    return status;
}

TluforgeStatus tluforge_compile(const char *model, const char *artifact, const char *const *options,
                                char **report) {
    TluUsage usage = TLU_COMPILE_USAGE(0);
    return make_call((Call){usage, tlu_command_compile, model, artifact, .words = options}, report);
}

TluforgeStatus tluforge_verify(const char *artifact, const char *const *options, char **report) {
    TluUsage usage = TLU_VERIFY_USAGE(0);
    return make_call((Call){usage, tlu_command_verify, artifact, .words = options}, report);
}
