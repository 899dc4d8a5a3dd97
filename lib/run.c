// The commands, run for a host program whose output, MPI and floating point are its own.
#include <fenv.h>
#include <mpfr.h>

#include "cli/commands.h"
#include "lib/status.h"
#include "src/base/clock.h"
#include "src/task/thread_pool.h"
#include "verify/kinds.h"

typedef struct {
    const TluUsage *usage;
    bool (*command)(TluRun *run, GError **error);
    const char *input, *output;
    const char *const *words;
    json_t *report;
    bool fails;
    GError *error;
} Call;

static TluOptions *parse(const Call *call, TluArena *arena, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, call->usage->name);
    g_strv_builder_add(builder, "FILE"); // the real one may look like an option
    if (call->words)
        g_strv_builder_addv(builder, (const char **)call->words);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    TluOptions *options = tlu_options_parse(arena, call->usage, words, error);
    if (!options || (options->help && !tlu_bad_input(error, "the library has no --help")))
        return NULL;
    options->input = call->input;
    options->output = call->output;
    options->is_quiet = true;
    return options;
}

// The host may round otherwise, or flush subnormals as -ffast-math makes it. So the work has a
// thread of its own, from which all the others inherit the default environment.
static void *run_call(void *data) {
    Call *call = data;
    fesetenv(FE_DFL_ENV);
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(TLU_TASK_KINDS, &call->error);
    TluRun run = {pool, pool ? parse(call, arena, &call->error) : NULL, tlu_now(),
                  .report = call->report};
    if (run.options)
        call->command(&run, &call->error);
    call->fails = run.fails;
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    return NULL;
}

static TluforgeStatus make_call(Call call, char **report) {
    g_autoptr(json_t) document = call.report = json_pack("{s[]}", "warnings");
    if (call.input)
        g_thread_join(g_thread_new("tluforge", run_call, &call));
    else
        tlu_error_set(&call.error, TLU_BAD_INPUT, "the path of the %s is NULL",
                      call.usage->operand);
    if (report)
        *report = call.error ? NULL : json_dumps(document, JSON_INDENT(1));
    if (call.error || !call.fails)
        return tlu_public_status(call.error);
    return tlu_public_failure(
        json_string_value(json_array_get(json_object_get(document, "failures"), 0)));
}

TluforgeStatus tluforge_compile(const char *model, const char *artifact, const char *const *options,
                                char **report) {
    static const TluUsage USAGE = {"compile", "model",
                                   .groups = TLU_TAKES_RUN_OPTIONS | TLU_TAKES_SITES_OUTPUT};
    return make_call((Call){&USAGE, tlu_command_compile, model, artifact, .words = options},
                     report);
}

TluforgeStatus tluforge_verify(const char *artifact, const char *const *options, char **report) {
    static const TluUsage USAGE = {"verify", "artifact",
                                   .groups = TLU_TAKES_POLICY | TLU_TAKES_METHOD | TLU_TAKES_MODEL};
    return make_call((Call){&USAGE, tlu_command_verify, artifact, .words = options}, report);
}
