// A function for each command. None prints anything: it leaves its result in the TluDriver, or else
// returns false with an error. A verdict of fail is a result, and no error.
#pragma once

#include "driver/arguments.h"
#include "driver/jobs/job.h"
#include "driver/words.h"
#include "io/document.h"
#include "io/hdf5/artifact.h"
#include "io/onnx/model.h"
#include "io/output.h"
#include "io/state.h"

// The most that a site may need. Equal tables are found only by building them.
typedef struct {
    uint64_t tables, bytes;
} TluNeeds;

// One call of a command. All that it points to belongs to the options' arena.
typedef struct {
    const TluOptions *options;
    TluArena *arena;
    TluWorkers *workers;
    TluProgress *progress;                             // may be NULL
    void (*notify)(bool is_warning, const char *text); // hears of each at once; may be NULL
    double started;
    TluState state;
    const TluPlan *derived; // from --model, or NULL
    uint64_t resumed;       // the points that earlier runs had checked
    // The result:
    bool fails;
    json_t *document;   // is there at least if the options ask for JSON
    json_t *warnings;   // a list of sentences
    GPtrArray *closing; // the sentences that sum it up, with the verdict last
    const TluPlan *plan;
    const TluResults *results;
    const TluNeeds *needs; // from `plan`, for each site
    const TluSite *site;   // from `inspect --site`
    TluForm form;          // from `inspect --cell`
} TluDriver;

TluDriver *tlu_driver_new(const TluOptions *options, TluWorkers *workers);

typedef bool TluCommand(TluDriver *driver, GError **error);
TluCommand tlu_command_plan, tlu_command_compile, tlu_command_cost, tlu_command_verify,
    tlu_command_check, tlu_command_inspect, tlu_command_edit, tlu_command_sweep, tlu_command_diff,
    tlu_command_report, tlu_command_export, tlu_command_run, tlu_command_witness,
    tlu_command_selftest;

// The rest is for the commands.

void tlu_driver_say(TluDriver *driver, int kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
enum { TLU_NOTE, TLU_WARNING, TLU_CLOSING }; // a note is news, such as that a file was written

// Makes `document` the result, and takes it over. Returns it.
json_t *tlu_driver_give(TluDriver *driver, json_t *document);

// Makes the plan's verdict the result.
void tlu_driver_conclude(TluDriver *driver, const TluPlan *plan, const TluResults *results);

// Adds to the document how this run went, which is not part of the artifact.
void tlu_driver_describe_run(TluDriver *driver, const TluResults *results);

// Fails if `path`, which may be NULL, is a file that the command reads or is of another kind.
bool tlu_driver_check_output(const TluDriver *driver, const char *path, TluOutputKind kind,
                             GError **error);

// Plans a model as tlu_onnx_plan_opened does, with any risks that an export adds. `onnx` is NULL if
// it could not be opened, and then so is the result.
TluPlan *tlu_driver_plan(TluOnnx *onnx, const TluSettings *settings, const TluPlan *earlier,
                         TluWorkers *workers, GError **error);

// Plans the input model under those settings, and passes its warnings on.
TluPlan *tlu_driver_read_model(TluDriver *driver, const TluSettings *settings, GError **error);

// The artifact may have been changed since it was written, which is then a warning.
TluArtifact *tlu_driver_read_artifact(TluDriver *driver, const char *path, GError **error);

// The number of the site that --site names, or -1.
int64_t tlu_driver_find_site(const TluDriver *driver, const TluPlan *plan, GError **error);

// Locks the folder of --state, if there is one.
bool tlu_driver_open_state(TluDriver *driver, GError **error);

// Runs the job on the workers. With --state, the spool in that folder replaces the job's own.
TluResults *tlu_driver_work(TluDriver *driver, TluJob *job, GError **error);
