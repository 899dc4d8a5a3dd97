// What every export is given, and what they all share. An export is a TluFormat, which its own file
// defines and export.c lists.
#pragma once

#include "io/onnx/file.h"
#include "io/output.h"
#include "src/forms/loaded.h"
#include "src/net/net.h"
#include "src/task/workers.h"
#include "verify/results.h"

typedef struct {
    TluArena *arena;
    const TluPlan *plan; // the artifact's, as are the results and the store
    const TluResults *results;
    TluTableStore *store;
    const TluNet *net;      // with its weights; it may be NULL for an export of sites
    TluOnnx *model;         // NULL unless the user gave it
    const TluPlan *derived; // the plan that the net belongs to: the model's, or else the artifact's
    TluWorkers *workers;
    guint first, end; // the sites to export
    const char *path;
    bool has_probes, allows_failed;
    // The export fills in the rest.
    GPtrArray *warnings, *notes; // sentences, which belong to the arena
    guint omitted;               // how many of the sites it could not express
    const char *summary;         // what it wrote, unless that is just the sites
    bool checks_ranges;          // no value can leave an assumed range unnoticed
    GHashTable *identifiers;     // those that it has used, for tlu_identifier
    TluBatch *batch;             // its files, which the caller commits
    TluPlan *repaired;           // by an export that repairs; the caller verifies and writes it
    const char *repaired_path;
} TluExportRequest;

typedef enum { TLU_FROM_SITES, TLU_FROM_NET } TluExportSource;

typedef struct {
    const char *name;
    bool (*write)(TluExportRequest *request, GError **error);
    TluExportSource source;
    TluOutputKind kind;
    bool is_folder;    // it has no kind, and checks each of its files itself
    bool is_encrypted; // no one can see that a value has left its range
    bool repairs;      // it mends some failures, so the verdict that counts is that of the repair
    bool takes_probes;
} TluFormat;

const TluFormat *tlu_format_find(const char *name, GError **error);

// Prints the plan's net for Concrete, and writes nothing. What is refused becomes a risk of the
// plan.
bool tlu_concrete_rehearse(TluPlan *plan, GError **error);

// Fails, naming the first failure, unless the verdict is pass.
bool tlu_export_check_verdict(const TluPlan *plan, const TluResults *results, GError **error);

// Fails if the sites have too many entries and thresholds to write as text.
bool tlu_export_check_size(const TluExportRequest *request, GError **error);

// One site on its way into an export of source code.
typedef struct {
    TluExportRequest *request;
    TluArena *arena; // lasts only while this site is printed
    const TluLoaded *loaded;
    const char *name, *caption;
    GString *text;
    void *shared; // by all the sites
} TluSiteExport;

// Checks the size, and then prints each site in turn. Its name starts with `prefix`. The caller
// sets `request`, `text` and `shared`.
bool tlu_export_sites(TluSiteExport site, const char *prefix,
                      bool (*print)(const TluSiteExport *site, GError **error), GError **error);

// Adds the one file of an export of text to the batch.
bool tlu_export_text(const TluExportRequest *request, const char *text, GError **error);

// Adds the warning "NOUN 'name' WHAT: reason" for each TluRemark.
void tlu_export_warn(TluExportRequest *request, const GArray *remarks, const char *noun,
                     const char *what);

void tlu_export_note(TluExportRequest *request, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Lines for comments: on a site's inputs and error, and on the artifact and its verdict.
const char *tlu_export_caption(const TluExportRequest *request, guint number);
const char *tlu_export_credit(const TluExportRequest *request);

// Whether any of the sites rounds, which limits the tables of them all under Concrete.
bool tlu_export_rounds(const TluExportRequest *request);
