// The commands. Each runs on the leader, and returns false on an error or else sets the verdict.
#pragma once

#include "cli/options.h"
#include "driver/jobs/job.h"
#include "io/document.h"
#include "io/state.h"

typedef struct {
    TluWorkers *workers;
    const TluOptions *options;
    double started;
    TluState state;   // it has a lock if --state is given
    uint64_t resumed; // points that earlier runs had checked
    bool fails;
    json_t *report; // if not NULL, it takes the document and the warnings, and nothing is printed
} TluRun;

bool tlu_command_plan(TluRun *run, GError **error);
bool tlu_command_compile(TluRun *run, GError **error);
bool tlu_command_cost(TluRun *run, GError **error);
bool tlu_command_verify(TluRun *run, GError **error);
bool tlu_command_check(TluRun *run, GError **error);
bool tlu_command_inspect(TluRun *run, GError **error);
bool tlu_command_edit(TluRun *run, GError **error);
bool tlu_command_sweep(TluRun *run, GError **error);
bool tlu_command_diff(TluRun *run, GError **error);
bool tlu_command_report(TluRun *run, GError **error);
bool tlu_command_export(TluRun *run, GError **error);
bool tlu_command_selftest(TluRun *run, GError **error);

// The plan that the options give. Its warnings are passed on.
TluPlan *tlu_read_model(const TluRun *run, const TluOptions *options, GError **error);

// Deals the job to the ranks, by the options' method. The caller frees the results.
TluResults *tlu_do_work(TluRun *run, TluJob job, GError **error);

// The number of the site that --site names, or -1.
int64_t tlu_find_site(const TluOptions *options, const TluPlan *plan, GError **error);

// Prints the document on stdout, and frees it.
void tlu_print_json(json_t *document);

// Prints the sites and the verdict as the options ask. `extra` joins the JSON; it is freed.
void tlu_conclude(TluRun *run, const TluPlan *plan, const TluResults *results, json_t *extra);
