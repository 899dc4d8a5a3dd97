// Whether what an artifact states is safe to compute with. Whether it is right is for `verify`.
#pragma once

#include "src/tables/plan.h"

bool tlu_settings_are_sane(const TluSettings *settings);

// Also completes a site that passes with what follows from its cells and the plan's settings.
bool tlu_site_admit(const TluPlan *plan, TluTuner *tuner, TluSite *site, GError **error);
