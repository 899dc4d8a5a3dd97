// A plan's settings as JSON, and the file of settings for single sites.
#pragma once

#include "io/json.h"
#include "src/tables/plan.h"

json_t *tlu_json_settings(const TluSettings *settings);

// The settings that hold for one lookup.
json_t *tlu_json_site_settings(const TluSite *site, const TluPolicy *policy);

// Whether each number is its default, or is one that its option accepts.
bool tlu_settings_are_in_range(const TluSettings *settings);

// Works out what the tuning's values do. Returns false if one is out of range.
bool tlu_tuning_resolve(TluTuning *tuning);

// Appends a TluTuning for each name or pattern in the file. They belong to `arena`.
bool tlu_tunings_read(const char *path, TluArena *arena, GArray *tunings, GError **error);

// Writes a file that gives each lookup of the plan the options that it has.
bool tlu_tunings_write(const char *path, const TluPlan *plan, GError **error);
