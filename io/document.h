// The JSON documents that commands print, as docs/commands.md describes them.
#pragma once

#include "io/json.h"
#include "src/forms/form.h"
#include "verify/results.h"

// The plan, and what is known of it once `results` is not NULL.
json_t *tlu_json_plan(const TluPlan *plan, const TluResults *results);

// A site as the plan lists it, and with its formula.
json_t *tlu_json_site_in_full(const TluPlan *plan, const TluResults *results, uint32_t number);

// A cell with its rebase, or with where its table is.
json_t *tlu_json_cell(const TluSite *site, uint32_t number, const char *dataset, uint64_t row);

// The numbers of a cell's form.
json_t *tlu_json_form(const TluForm *form);
