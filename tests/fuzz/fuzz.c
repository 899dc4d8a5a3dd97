#include "tests/fuzz/fuzz.h"

#include <float.h>
#include <math.h>
#include <unistd.h>

#include "src/task/thread_pool.h"
#include "verify/kinds.h"

enum { SMALL_WORK = 1 << 19, SMALL_TABLES = 1 << 13, SMALL_CELLS = 256, FEW_LEVELS = 1 << 17 };

// Waiting for the disk would take most of the time.
int fsync(G_GNUC_UNUSED int fd) {
    return 0;
}

// Not G_FILE_SET_CONTENTS_NONE, under which GLib 2.74 leaves the tail of a longer file.
void fuzz_write(const char *path, const uint8_t *data, size_t size) {
    if (!g_file_set_contents(path, (const char *)data, (gssize)size, NULL))
        g_error("cannot write %s", path);
}

TluDriver *fuzz_start(TluArena *arena, const char *words) {
    static TluThreadPool *pool;
    pool = pool ? pool : tlu_thread_pool_new(TLU_TASK_KINDS, NULL);
    g_auto(GStrv) arguments = g_strsplit(words, " ", -1);
    g_autoptr(GError) error = NULL;
    TluOptions *options = tlu_options_new(arena);
    TluUsage usage = {"fuzz", "FILE", strstr(words, " -o ") ? ~0U : ~(unsigned)TLU_TAKES_OUTPUT};
    return tlu_options_read(options, &usage, (const char *const *)arguments, &error)
               ? tlu_driver_new(options, pool)
               : NULL;
}

bool fuzz_command(TluCommand *command, const char *words) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) error = NULL;
    TluDriver *driver = fuzz_start(arena, words);
    bool is_done = driver && command(driver, &error);
    if (driver && is_done == (error != NULL))
        g_error("a command's result disagrees with its error");
    if (is_done)
        (command == tlu_command_check   ? tlu_print_checks
         : command == tlu_command_sweep ? tlu_print_runs
         : command == tlu_command_diff  ? tlu_print_changes
                                        : tlu_print_inspection)(driver);
    return is_done;
}

bool fuzz_is_small(const TluPlan *plan) {
    uint64_t entries = 0, cells = 0;
    for (guint i = 0; plan && i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        entries += (uint64_t)site->cell_count * tlu_site_entries(site);
        cells += site->cell_count;
    }
    return plan && tlu_plan_work(plan) <= SMALL_WORK && entries <= SMALL_TABLES &&
           cells <= SMALL_CELLS;
}

// Thresholds take a row of the output's whole span for each cell, and at their limit some seconds.
static bool has_few_levels(const TluPlan *plan) {
    double levels = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        TluRange output = tlu_site_output(tlu_plan_site(plan, i));
        levels += ((double)output.hi - (double)output.lo) * tlu_plan_site(plan, i)->cell_count;
    }
    return levels <= FEW_LEVELS;
}

void fuzz_export(const TluPlan *plan, const char *files) {
    static const char *const FORMATS[] = {"onnx",   "ezkl", "concrete",   "mlir",
                                          "header", "mem",  "thresholds", NULL};
    for (const char *const *format = FORMATS; *format; format++) {
        g_autofree char *words =
            g_strdup_printf("%s --allow-failed --to %s -o out.%s", files, *format, *format);
        if (!g_str_equal(*format, "thresholds") || has_few_levels(plan))
            fuzz_command(tlu_command_export, words);
    }
}

int64_t fuzz_integer(GRand *random, int64_t old) {
    uint64_t power = UINT64_C(1) << fuzz_below(random, 64), near = fuzz_below(random, 5) - 2;
    uint64_t choices[] = {near,         fuzz_below(random, 12), (uint64_t)old + near,
                          power + near, near - power,           -(uint64_t)old,
                          INT64_MAX,    (uint64_t)INT64_MIN};
    return (int64_t)fuzz_pick(random, choices);
}

double fuzz_real(GRand *random, double old) {
    double power = ldexp(1, g_rand_int_range(random, -160, 140));
    double choices[] = {0,     -0.0,   1,           -1,  0.5,      -old,      old * 3,
                        power, -power, old * power, NAN, INFINITY, -INFINITY, FLT_MAX};
    return fuzz_pick(random, choices);
}
