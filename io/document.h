// The JSON documents that commands print, as docs/commands.md describes them.
#pragma once

#include "io/json.h"
#include "src/forms/form.h"
#include "verify/results.h"

// The plan, with the findings of its verification unless `results` is NULL.
json_t *tlu_json_plan(const TluPlan *plan, const TluResults *results);

// One site as the plan's document lists it, with the formula of each of its nodes too.
json_t *tlu_json_site_in_full(const TluPlan *plan, const TluResults *results, uint32_t number);

// One cell, with its rebase or else the place of its table in the artifact.
json_t *tlu_json_cell(const TluSite *site, uint32_t number, const char *dataset, uint64_t row);

// The numbers of a cell's form.
json_t *tlu_json_form(const TluForm *form);
