// The exports that need only the artifact, and make something of each site on its own.
#pragma once

#include "backends/text.h"
#include "src/forms/loaded.h"
#include "verify/results.h"

// Text takes several bytes an entry, and compilers far more to read it.
enum { TLU_MAX_WRITTEN_ENTRIES = 1 << 27 };

typedef struct {
    TluArena *arena;
    const TluPlan *plan;
    const TluResults *results;
    TluTableStore *store;
    guint first, end; // the sites to export
    const char *path;
    GArray *omitted; // gets a TluRemark for each site that the format cannot express
} TluShipment;

bool tlu_export_header(const TluShipment *shipment, GError **error);
bool tlu_export_mem(const TluShipment *shipment, GError **error); // into a folder
bool tlu_export_thresholds(const TluShipment *shipment, GError **error);
bool tlu_export_mlir(const TluShipment *shipment, GError **error);

// For those above.

// Fails if the sites have too many entries and thresholds to write as text.
bool tlu_shipment_check_size(const TluShipment *shipment, GError **error);

const char *tlu_shipment_caption(const TluShipment *shipment, guint site);

// Where the file came from, and the verdict, for a comment.
const char *tlu_shipment_credit(const TluShipment *shipment);

// Whether any of the sites rounds, which limits the tables of them all under Concrete.
bool tlu_shipment_rounds(const TluShipment *shipment);

// Where a cell was verified: under a clamp, that is also outside an assumed range.
TluRange tlu_cell_verified(const TluSite *site, uint32_t cell, uint32_t input);

// For each cell of a site with no forms, a row of int64: a rebase's multiplier, shift, zero, lo and
// hi, or else the TluPlacing of each input. If all rows are equal there is just one.
const TluTensor *tlu_cell_rules(TluArena *arena, const TluSite *site);
