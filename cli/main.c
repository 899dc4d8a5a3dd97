#include <errno.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/tables.h"
#include "cli/text.h"
#include "mpi/ranks.h"
#include "verify/kinds.h"

typedef struct {
    TluUsage usage;
    TluCommand *run;
    TluPrinter *print; // may be NULL
    const char *summary, *examples;
} Command;

static const Command COMMANDS[] = {
    {{"plan", "MODEL",
      TLU_TAKES_LISTING | TLU_TAKES_SITES_OUTPUT | TLU_TAKES_RUN_OPTIONS | TLU_TAKES_JSON},
     tlu_command_plan,
     tlu_print_sites,
     "List a model's sites and what compiling them will take, without building anything.",
     "  tluforge plan model.onnx\n"
     "  tluforge plan model.onnx --keep-bits 8 --dim batch=4 --json\n"
     "  tluforge plan model.onnx --clamp --keep-bits auto --max-error 1 --write-sites sites.yaml\n"
     "  tluforge plan float.onnx --scale 7 --input-range -1:1 --nodes\n"},
    {TLU_COMPILE_USAGE(TLU_TAKES_STATE | TLU_TAKES_OUTPUT | TLU_TAKES_JSON), tlu_command_compile,
     tlu_print_sites,
     "Build a model's tables, check them on every input, and write them to an artifact.",
     "  tluforge compile model.onnx -o model.h5\n"
     "  tluforge compile model.onnx -o model.h5 --keep-bits 12 --max-error 4\n"
     "  tluforge compile model.onnx -o model.h5 --keep-bits 8 --clamp\n"
     "  tluforge compile model.tflite -o model.h5\n"
     "  tluforge compile float.onnx -o model.h5 --scale 7 --input-range -1:1\n"
     "  mpirun -q -n 8 tluforge compile model.onnx -o model.h5 --json\n"},
    {{"cost", "MODEL", TLU_TAKES_SETTINGS | TLU_TAKES_METHOD | TLU_TAKES_SITE | TLU_TAKES_JSON},
     tlu_command_cost,
     tlu_print_costs,
     "Show each site's error, table size and bootstraps at each width.",
     "  tluforge cost model.onnx --clamp\n"
     "  tluforge cost model.onnx --keep-bits 10 --site relu_q --json\n"},
    {TLU_VERIFY_USAGE(TLU_TAKES_STATE | TLU_TAKES_JSON), tlu_command_verify, tlu_print_sites,
     "Check every entry of an artifact again, on every input.",
     "  tluforge verify model.h5\n"
     "  tluforge verify model.h5 --model model.onnx --method reference\n"},
    {{"inspect", "OUT.h5", TLU_TAKES_SITE | TLU_TAKES_CELL | TLU_TAKES_JSON},
     tlu_command_inspect,
     tlu_print_inspection,
     "Show what an artifact records.",
     "  tluforge inspect model.h5\n"
     "  tluforge inspect model.h5 --net\n"
     "  tluforge inspect model.h5 --site relu_q --cell 3 --json\n"},
    {{"edit", "MODEL -o OUT.onnx", TLU_TAKES_OUTPUT | TLU_TAKES_EDITS},
     tlu_command_edit,
     .summary = "Change a model's graph. The edits apply in the order given.",
     "  tluforge edit model.onnx -o trimmed.onnx --simplify --cut-at Softmax --if-present\n"
     "  tluforge edit model.onnx -o one_hot.onnx --gather-to-matmul encoder.onnx\n"},
    {{"run", "OUT.h5 --inputs IN.npz -o OUT.npz",
      TLU_TAKES_OUTPUT | TLU_TAKES_MODEL | TLU_TAKES_INPUTS | TLU_TAKES_JSON},
     tlu_command_run,
     .summary = "Run the integer network that was verified, exactly, on your inputs.",
     "  tluforge run model.h5 --model model.onnx --inputs images.npz -o scores.npz\n"
     "  tluforge run model.h5 --model model.onnx --inputs x.npz -o y.npz --tensor relu_q\n"},
    {{"witness", "OUT.h5 -o DIR",
      TLU_TAKES_OUTPUT | TLU_TAKES_MODEL | TLU_TAKES_SITE | TLU_TAKES_SEARCH | TLU_TAKES_JSON},
     tlu_command_witness,
     tlu_print_witnesses,
     "Search for inputs that break a range, or that make a failure come true.",
     "  tluforge witness model.h5 --model model.onnx -o found\n"
     "  tluforge witness model.h5 --model model.onnx -o found --ranges ranges.json\n"
     "  tluforge witness model.h5 --model model.onnx -o found --start images.npz --radius 0.03 --disagree\n"},
    {{"export", "OUT.h5 --to FORMAT -o PATH",
      TLU_TAKES_OUTPUT | TLU_TAKES_MODEL | TLU_TAKES_FORMAT | TLU_TAKES_SITE},
     tlu_command_export,
     .summary = "Write an artifact's tables for another compiler.",
     "  tluforge export model.h5 --to onnx --model model.onnx -o tabled.onnx\n"
     "  tluforge export model.h5 --to concrete --model model.onnx -o circuit.py\n"
     "  tluforge export model.h5 --to header -o tables.h\n"
     "  tluforge export model.h5 --to ezkl --model network.onnx -o safe\n"},
    {{"check", "SPEC.yaml", TLU_TAKES_POLICY | TLU_TAKES_METHOD | TLU_TAKES_STATE | TLU_TAKES_JSON},
     tlu_command_check,
     tlu_print_checks,
     "Check someone else's multiplier, table or thresholds on every input.",
     "  tluforge check examples/check/tosa.yaml\n"
     "  mpirun -q -n 2 tluforge check examples/check/tflite.yaml --max-error 1 --json\n"},
    {{"sweep", "SWEEP.yaml -o DIR", TLU_TAKES_OUTPUT | TLU_TAKES_SWEEP | TLU_TAKES_JSON},
     tlu_command_sweep,
     tlu_print_runs,
     "Compile models under many options, and say what has regressed.",
     "  tluforge sweep sweep.yaml -o monday\n"
     "  mpirun -q -n 8 tluforge sweep sweep.yaml -o tuesday --baseline monday\n"
     "  tluforge sweep sweep.yaml -o wednesday --shard 1/4\n"},
    {{"diff", "A.h5 B.h5", TLU_TAKES_TWO_FILES | TLU_TAKES_JSON},
     tlu_command_diff,
     tlu_print_changes,
     "Compare two artifacts, site by site.",
     "  tluforge diff earlier.h5 model.h5\n"
     "  tluforge diff earlier.h5 model.h5 --json\n"},
    {{"report", "OUT.h5|DIR -o REPORT.html", TLU_TAKES_OUTPUT | TLU_TAKES_WITNESSES},
     tlu_command_report,
     .summary = "Write one HTML page about an artifact or a sweep.",
     "  tluforge report model.h5 -o model.html\n"
     "  tluforge report model.h5 -o model.html --witnesses found\n"
     "  tluforge report monday -o monday.html\n"},
    {{"selftest", "", TLU_TAKES_JSON},
     tlu_command_selftest,
     .summary = "Check the floating point and every kernel on this machine.",
     "  tluforge selftest\n"
     "  tluforge selftest --json\n"},
};

static void print_overview(void) {
    puts("Usage: tluforge COMMAND FILE [options]\n\n"
         "Turns an ONNX or TFLite model into tables and rescales, checked on every input.\n\n"
         "Commands:");
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        printf("  %-10s%s\n", COMMANDS[i].usage.name, COMMANDS[i].summary);
    puts("\nExamples:\n"
         "  tluforge compile model.onnx -o model.h5\n"
         "  mpirun -q -n 2 tluforge compile model.onnx -o model.h5 --keep-bits 12\n"
         "  tluforge compile --help\n\n"
         "Environment:\n"
         "  OMP_NUM_THREADS  Sets the number of threads in each rank.\n"
         "  TLUFORGE_ISA     Forces scalar, avx2, avx512 or neon. The default is the fastest.\n\n"
         "Exit status: 0 pass, 1 fail, 2 bad usage or input, 3 the system failed,\n"
         "             75 interrupted, and the same command resumes.");
}

static void print_option(const TluOption *it) {
    enum { INDENT = 29, WIDTH = 68 };
    TluWords form = tlu_words("%s--%s %s", it->letter ? tlu_words("-%c, ", it->letter).text : "",
                              it->name, it->value ? it->value : "");
    for (const char *line = it->help, *end; *line; line = end + (*end == ' ')) {
        end = strlen(line) > WIDTH ? g_strrstr_len(line, WIDTH + 1, " ") : strchr(line, 0);
        printf("  %-*s%.*s\n", INDENT, line == it->help ? form.text : "", (int)(end - line), line);
    }
}

static void print_help(const Command *command) {
    const TluUsage *usage = &command->usage;
    printf("Usage: tluforge %s %s%s[options]\n\n%s\n\nOptions:\n", usage->name, usage->operands,
           *usage->operands ? " " : "", command->summary);
    for (const TluOption *it = TLU_OPTIONS; it->name; it++)
        if (it->groups & usage->groups)
            print_option(it);
    printf("\nExamples:\n%s", command->examples);
}

static void notify(bool is_warning, const char *text) {
    tlu_meter_clear();
    tlu_print(stderr, "%s%s", is_warning ? "tluforge: warning: " : "", text);
}

// JSON is all that goes to stdout. Under mpirun that is a terminal, which is written line by line.
static void print_result(const Command *command, const TluDriver *driver) {
    bool wants_json = driver->options->wants_json;
    if (wants_json) {
        setvbuf(stdout, NULL, _IOFBF, 0);
        json_dumpf(driver->document, stdout, JSON_INDENT(1));
        putchar('\n');
        if (isatty(STDOUT_FILENO)) // so that it comes before the verdict
            fflush(stdout);
    } else if (command->print) {
        command->print(driver);
    }
    for (guint i = 0; i < driver->closing->len; i++)
        tlu_print(wants_json ? stderr : stdout, "%s", (char *)driver->closing->pdata[i]);
}

static bool run(const Command *command, TluRanks *ranks, const char *const *words, bool *fails,
                GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluOptions *options = tlu_options_new(arena);
    TluWorkers *workers = tlu_options_read(options, &command->usage, words, error)
                              ? tlu_ranks_workers(ranks, options->output, error)
                              : NULL;
    if (!workers)
        return false;
    if (tlu_is_given(options, "target"))
        tlu_print(stderr, "--target %s stands for %s", TLU_TARGETS[options->target],
                  TLU_TARGET_OPTIONS[options->target]);
    if (!options->state && !(command->usage.groups & TLU_TAKES_SWEEP))
        tlu_signals_release();
    TluDriver *driver = tlu_driver_new(options, workers);
    driver->progress = options->is_quiet ? NULL : &tlu_meter;
    driver->notify = notify;
    bool is_done = command->run(driver, error);
    tlu_meter_clear();
    if (is_done)
        print_result(command, driver);
    *fails = driver->fails;
    return is_done;
}

static bool dispatch(TluRanks *ranks, const char *const *words, bool *fails, GError **error) {
    if (!words[0])
        return tlu_bad_input(error, "name a command, as in `tluforge compile model.onnx -o "
                                    "model.h5`; see `tluforge --help`");
    bool is_help = g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, words[0]);
    const char *name = words[is_help];
    const Command *command = NULL;
    for (size_t i = 0; name && i < G_N_ELEMENTS(COMMANDS); i++)
        command = g_str_equal(name, COMMANDS[i].usage.name) ? &COMMANDS[i] : command;
    if (!name)
        print_overview();
    else if (g_str_equal(name, "--version"))
        puts("tluforge " TLU_VERSION);
    else if (g_str_equal(name, "calibrate") || g_str_equal(name, "evaluate"))
        return tlu_bad_input(error, "'%s' is in the Python package; run `python -m tluforge %s`",
                             name, name);
    else if (!command)
        return tlu_bad_input(error, "'%s' is not a command; see `tluforge --help`", name);
    else if (is_help || g_strv_contains(words, "--help") || g_strv_contains(words, "-h"))
        print_help(command);
    else
        return run(command, ranks, words + 1, fails, error);
    return true;
}

static TluStatus lead(TluRanks *ranks, const char *const *words) {
    g_autoptr(GError) error = NULL;
    bool fails = false;
    if (dispatch(ranks, words, &fails, &error) && (fflush(stdout) != 0 || ferror(stdout)))
        tlu_file_error(&error, errno, "write", "to standard output");
    if (!error)
        return fails ? TLU_FAIL : TLU_PASS;
    if (tlu_claim_last_message())
        tlu_print(stderr, "tluforge: %s", error->message);
    return tlu_error_status(error);
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    TluRanks *ranks = tlu_ranks_start(argv, TLU_TASK_KINDS, tlu_signals_catch());
    int status = tlu_ranks_is_leader(ranks) ? (int)lead(ranks, (const char *const *)argv + 1)
                                            : tlu_ranks_serve(ranks);
    tlu_ranks_stop(ranks, status);
    tlu_is_ending = true;
    return status;
}
