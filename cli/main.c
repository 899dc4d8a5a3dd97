#include <errno.h>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/text.h"
#include "mpi/ranks.h"
#include "verify/kinds.h"

static const struct {
    TluUsage usage;
    bool (*run)(TluRun *run, GError **error);
} COMMANDS[] = {
    {{"plan", "MODEL", "List a model's sites, widths, table bytes and points; build nothing",
      "  tluforge plan model.onnx\n"
      "  tluforge plan model.onnx --keep-bits 8 --dim batch=4 --json\n"
      "  tluforge plan model.onnx --clamp --keep-bits auto --max-error 1 --write-sites sites.yaml\n"
      "  tluforge plan float.onnx --scale 7 --input-range -1:1 --nodes\n",
      TLU_TAKES_LISTING | TLU_TAKES_SITES_OUTPUT | TLU_TAKES_RUN_OPTIONS | TLU_TAKES_JSON},
     tlu_command_plan},
    {{"compile", "MODEL -o OUT.h5",
      "Build a model's tables, check them on every input, and write them",
      "  tluforge compile model.onnx -o model.h5\n"
      "  tluforge compile model.onnx -o model.h5 --keep-bits 12 --max-error 4\n"
      "  tluforge compile model.onnx -o model.h5 --keep-bits 8 --clamp\n"
      "  tluforge compile model.onnx -o model.h5 --target tflite\n"
      "  tluforge compile float.onnx -o model.h5 --scale 7 --input-range -1:1\n"
      "  mpirun -q -n 8 tluforge compile model.onnx -o model.h5 --json\n",
      TLU_TAKES_RUN_OPTIONS | TLU_TAKES_SITES_OUTPUT | TLU_TAKES_STATE | TLU_TAKES_OUTPUT |
          TLU_TAKES_JSON},
     tlu_command_compile},
    {{"cost", "MODEL", "Show each site's error at each width, beside its tables and bootstraps",
      "  tluforge cost model.onnx --clamp\n"
      "  tluforge cost model.onnx --keep-bits 10 --site relu_q --json\n",
      TLU_TAKES_SETTINGS | TLU_TAKES_METHOD | TLU_TAKES_SITE | TLU_TAKES_JSON},
     tlu_command_cost},
    {{"verify", "OUT.h5", "Check an artifact again, every entry and every input",
      "  tluforge verify model.h5\n"
      "  tluforge verify model.h5 --model model.onnx --method reference\n",
      TLU_TAKES_POLICY | TLU_TAKES_METHOD | TLU_TAKES_STATE | TLU_TAKES_MODEL | TLU_TAKES_JSON},
     tlu_command_verify},
    {{"inspect", "OUT.h5", "Show what an artifact records",
      "  tluforge inspect model.h5\n"
      "  tluforge inspect model.h5 --site relu_q --cell 3 --json\n",
      TLU_TAKES_SITE | TLU_TAKES_CELL | TLU_TAKES_JSON},
     tlu_command_inspect},
    {{"edit", "MODEL -o OUT.onnx", "Change a model's graph, by edits in the order given",
      "  tluforge edit model.onnx -o trimmed.onnx --simplify --cut-at Softmax --if-present\n"
      "  tluforge edit model.onnx -o one_hot.onnx --gather-to-matmul encoder.onnx\n",
      TLU_TAKES_OUTPUT | TLU_TAKES_EDITS},
     tlu_command_edit},
    {{"export", "OUT.h5 --to FORMAT -o PATH", "Write an artifact's tables for another compiler",
      "  tluforge export model.h5 --to onnx --model model.onnx -o tabled.onnx\n"
      "  tluforge export model.h5 --to concrete --model model.onnx -o circuit.py\n"
      "  tluforge export model.h5 --to header -o tables.h\n"
      "  tluforge export model.h5 --to ezkl --model network.onnx -o safe\n",
      TLU_TAKES_OUTPUT | TLU_TAKES_MODEL | TLU_TAKES_FORMAT | TLU_TAKES_SITE},
     tlu_command_export},
    {{"check", "SPEC.yaml", "Check someone else's multiplier, table or thresholds on every input",
      "  tluforge check examples/check/tosa.yaml\n"
      "  mpirun -q -n 2 tluforge check examples/check/tflite.yaml --max-error 1 --json\n",
      TLU_TAKES_POLICY | TLU_TAKES_METHOD | TLU_TAKES_STATE | TLU_TAKES_JSON},
     tlu_command_check},
    {{"sweep", "SWEEP.yaml -o DIR", "Compile models under many options, and say what regressed",
      "  tluforge sweep sweep.yaml -o monday\n"
      "  mpirun -q -n 8 tluforge sweep sweep.yaml -o tuesday --baseline monday\n"
      "  tluforge sweep sweep.yaml -o wednesday --shard 1/4\n",
      TLU_TAKES_OUTPUT | TLU_TAKES_SWEEP | TLU_TAKES_JSON},
     tlu_command_sweep},
    {{"diff", "A.h5 B.h5", "Compare two artifacts, site by site",
      "  tluforge diff earlier.h5 model.h5\n"
      "  tluforge diff earlier.h5 model.h5 --json\n",
      TLU_TAKES_TWO_FILES | TLU_TAKES_JSON},
     tlu_command_diff},
    {{"report", "OUT.h5|DIR -o REPORT.html", "Write one HTML page for an artifact or a sweep",
      "  tluforge report model.h5 -o model.html\n"
      "  tluforge report monday -o monday.html\n",
      TLU_TAKES_OUTPUT},
     tlu_command_report},
    {{"selftest", "", "Check the floating point and every kernel on this machine",
      "  tluforge selftest\n"
      "  tluforge selftest --json\n",
      TLU_TAKES_JSON},
     tlu_command_selftest},
};

static void print_overview(void) {
    puts("Usage: tluforge COMMAND FILE [options]\n\n"
         "Turns an ONNX model into lookup tables and rescales that are checked on every input.\n\n"
         "Commands:");
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        printf("  %-10s%s\n", COMMANDS[i].usage.name, COMMANDS[i].usage.summary);
    puts("\nExamples:\n"
         "  tluforge compile model.onnx -o model.h5\n"
         "  mpirun -q -n 2 tluforge compile model.onnx -o model.h5 --keep-bits 12\n"
         "  tluforge compile --help\n\n"
         "Environment:\n"
         "  OMP_NUM_THREADS  Threads in each rank\n"
         "  TLUFORGE_ISA     scalar, avx2 or avx512 (default: the fastest)\n\n"
         "Exit status: 0 pass, 1 fail, 2 bad usage or input, 3 the system failed,\n"
         "             75 interrupted, and the same command resumes.");
}

static bool run_command(TluRun *run, TluRanks *ranks, char **arguments, GError **error) {
    size_t i = 0;
    while (i < G_N_ELEMENTS(COMMANDS) && !g_str_equal(arguments[0], COMMANDS[i].usage.name))
        i++;
    if (i == G_N_ELEMENTS(COMMANDS))
        return tlu_bad_input(error, "'%s' is no command; see `tluforge --help`", arguments[0]);
    g_autoptr(TluArena) arena = tlu_arena_new();
    run->options = tlu_options_parse(arena, &COMMANDS[i].usage, arguments, error);
    if (run->options && run->options->help) {
        fputs(run->options->help, stdout);
        return true;
    }
    if (!run->options || !(run->workers = tlu_ranks_workers(ranks, error)))
        return false;
    if (run->options->target)
        tlu_print(stderr, "--target %s stands for %s", run->options->target->name,
                  run->options->target->options);
    if (!run->options->state && !(COMMANDS[i].usage.groups & TLU_TAKES_SWEEP))
        tlu_signals_release();
    bool has_state = run->options->state && COMMANDS[i].usage.groups & TLU_TAKES_STATE;
    bool is_done = (!has_state || tlu_state_open(&run->state, run->options->state, error)) &&
                   COMMANDS[i].run(run, error);
    tlu_state_clear(&run->state);
    return is_done;
}

static bool dispatch(TluRun *run, TluRanks *ranks, char **arguments, GError **error) {
    static const char *const HELP[] = {"help", "--help", "-h", NULL};
    if (!arguments[0])
        return tlu_bad_input(error, "name a command, as in `tluforge compile model.onnx -o "
                                    "model.h5`; see `tluforge --help`");
    bool wants_help = g_strv_contains(HELP, arguments[0]);
    if (wants_help && arguments[1])
        return run_command(run, ranks, (char *[]){arguments[1], "--help", NULL}, error);
    if (wants_help)
        print_overview();
    else if (g_str_equal(arguments[0], "--version"))
        puts("tluforge " TLU_VERSION);
    else
        return run_command(run, ranks, arguments, error);
    return true;
}

static TluStatus lead(TluRanks *ranks, char **arguments) {
    TluRun run = {.started = tlu_now()};
    g_autoptr(GError) error = NULL;
    if (dispatch(&run, ranks, arguments, &error) && (fflush(stdout) != 0 || ferror(stdout)))
        tlu_file_error(&error, errno, "write", "to standard output");
    if (!error)
        return run.fails ? TLU_FAIL : TLU_PASS;
    tlu_print(stderr, "tluforge: %s", error->message);
    return tlu_error_status(error);
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    TluRanks *ranks = tlu_ranks_start(argv, TLU_TASK_KINDS, tlu_signals_catch());
    int status = tlu_ranks_is_leader(ranks) ? (int)lead(ranks, argv + 1) : tlu_ranks_serve(ranks);
    tlu_ranks_stop(ranks, status);
    return status;
}
