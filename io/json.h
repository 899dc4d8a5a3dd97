// The JSON documents that commands print, as docs/commands.md describes them.
#pragma once

#include <jansson.h>

#include "verify/results.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// The plan, and what is known of it once `results` is not NULL.
json_t *tlu_json_plan(const TluPlan *plan, const TluResults *results);

// A site as the plan lists it, and with its formula.
json_t *tlu_json_site_in_full(const TluPlan *plan, const TluResults *results, uint32_t number);

// A cell with its rebase, or with where its table is.
json_t *tlu_json_cell(const TluSite *site, uint32_t number, const char *dataset, uint64_t row);

// JSON holds only UTF-8, and a path need not be.
json_t *tlu_json_text(const char *text);
