// The `selftest` command.
#include "verify/selftest.h"

#include "driver/driver.h"

enum { PROGRAMS = 1000 };

static void add_check(TluDriver *driver, const char *name, const char *fault) {
    tlu_json_append(json_object_get(driver->document, "checks"), "{ss ss?}", //
                    "name", name, "fault", fault);
    tlu_driver_say(driver, TLU_CLOSING, "%-16s%s", name, fault ? fault : "ok");
    driver->fails |= fault != NULL;
}

// Tests the kernel, or the interval arithmetic if `kernel` is NULL.
static void add_programs(TluDriver *driver, const TluKernel *kernel) {
    g_autofree char *first = NULL;
    for (uint32_t seed = 0; seed < PROGRAMS && !first; seed++) {
        const char *fault = kernel ? tlu_test_kernel(kernel, seed) : tlu_test_intervals(seed);
        first = fault ? g_strdup_printf("%s, in random program %u", fault, seed) : NULL;
    }
    add_check(driver, kernel ? tlu_words("%s kernel", kernel->name).text : "intervals", first);
}

bool tlu_command_selftest(TluDriver *driver, G_GNUC_UNUSED GError **error) {
    tlu_driver_give(driver,
                    json_pack("{sn ss s[]}", "verdict", "host", g_get_host_name(), "checks"));
    add_check(driver, "floating point", tlu_test_floating_point());
    for (size_t k = 0; tlu_kernel_at(k); k++)
        add_programs(driver, tlu_kernel_at(k));
    add_programs(driver, NULL);
    json_object_set_new(driver->document, "verdict", json_string(driver->fails ? "fail" : "pass"));
    tlu_driver_say(driver, TLU_CLOSING, "%s on %s",
                   driver->fails ? "FAIL: trust no verdict of this build"
                                 : "PASS: this build computes as it must",
                   g_get_host_name());
    return true;
}
