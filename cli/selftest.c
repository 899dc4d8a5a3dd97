// The `selftest` command.
#include "verify/selftest.h"

#include "cli/commands.h"
#include "cli/text.h"

enum { PROGRAMS = 1000 };

static void add_check(json_t *checks, const char *name, const char *fault) {
    json_array_append_new(checks, json_pack("{ssss?}", "name", name, "fault", fault));
}

// With no kernel, it is the intervals that are tried.
static void add_programs(json_t *checks, const TluKernel *kernel) {
    g_autofree char *name = kernel ? g_strdup_printf("%s kernel", kernel->name) : NULL;
    g_autofree char *first = NULL;
    for (uint32_t seed = 0; seed < PROGRAMS && !first; seed++) {
        const char *fault = kernel ? tlu_test_kernel(kernel, seed) : tlu_test_intervals(seed);
        first = fault ? g_strdup_printf("%s, in random program %u", fault, seed) : NULL;
    }
    add_check(checks, name ? name : "intervals", first);
}

bool tlu_command_selftest(TluRun *run, G_GNUC_UNUSED GError **error) {
    json_t *checks = json_array();
    add_check(checks, "floating point", tlu_test_floating_point());
    for (size_t k = 0; tlu_kernel_at(k); k++)
        add_programs(checks, tlu_kernel_at(k));
    add_programs(checks, NULL);

    FILE *stream = run->options->wants_json ? stderr : stdout;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *fault = json_string_value(json_object_get(check, "fault"));
        tlu_print(stream, "%-16s%s", tlu_json_word(check, "name"), fault ? fault : "ok");
        run->fails |= fault != NULL;
    }
    tlu_print(stream, "%s: %s on %s", run->fails ? "FAIL" : "PASS",
              run->fails ? "trust no verdict of this build" : "this build computes as it must",
              g_get_host_name());
    if (run->options->wants_json)
        tlu_print_json(json_pack("{ssssso}", "verdict", run->fails ? "fail" : "pass", "host",
                                 g_get_host_name(), "checks", checks));
    else
        json_decref(checks);
    return true;
}
