// Checks that what an artifact states is safe to compute with. `verify` checks that it is right.
#pragma once

#include "src/tables/plan.h"

bool tlu_settings_are_sane(const TluSettings *settings);

// Checks a site. If it passes, also fills in what follows from its cells and the plan's settings.
bool tlu_site_admit(const TluPlan *plan, TluTuner *tuner, TluSite *site, GError **error);
