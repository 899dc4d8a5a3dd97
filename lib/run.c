// The commands, run for a host program whose output, MPI and floating point are its own.
#include <fenv.h>
#include <mpfr.h>

#include "driver/driver.h"
#include "lib/status.h"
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

static void run(Call *call, TluOptions *options, GError **error) {
    options->input = call->input;
    options->output = call->output;
    options->wants_json = true;
    if (!tlu_options_read(options, &call->usage, call->words ? call->words : (const char *[]){NULL},
                          error))
        return;
    if (options->wants_help) {
        tlu_error_set(error, TLU_BAD_INPUT, "the library has no --help");
        return;
    }
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(TLU_TASK_KINDS, error);
    TluDriver *driver = tlu_driver_new(options, pool);
    if (!pool || !call->command(driver, error))
        return;
    json_object_set(driver->document, "warnings", driver->warnings);
    call->report = json_dumps(driver->document, JSON_INDENT(1));
    if (driver->fails)
        tlu_error_set(
            error, TLU_FAIL, "%s",
            json_string_value(json_array_get(json_object_get(driver->document, "failures"), 0)));
}

static void *run_call(void *data) {
    Call *call = data;
    fesetenv(FE_DFL_ENV);
    g_autoptr(TluArena) arena = tlu_arena_new();
    run(call, tlu_options_new(arena), &call->error);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    return NULL;
}

static TluforgeStatus make_call(Call call, char **report) {
    g_thread_join(g_thread_new("tluforge", run_call, &call));
    if (report)
        *report = call.report;
    else
        free(call.report);
    return tlu_public_status(call.error);
}

TluforgeStatus tluforge_compile(const char *model, const char *artifact, const char *const *options,
                                char **report) {
    TluUsage usage = {"compile", "MODEL -o OUT.h5", TLU_TAKES_RUN_OPTIONS | TLU_TAKES_SITES_OUTPUT};
    return make_call((Call){usage, tlu_command_compile, model, artifact, .words = options}, report);
}

TluforgeStatus tluforge_verify(const char *artifact, const char *const *options, char **report) {
    TluUsage usage = {"verify", "OUT.h5", TLU_TAKES_POLICY | TLU_TAKES_METHOD | TLU_TAKES_MODEL};
    return make_call((Call){usage, tlu_command_verify, artifact, .words = options}, report);
}
