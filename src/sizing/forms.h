// Chooses between tables and forms for a site that is to be exact.
#pragma once

#include "src/tables/plan.h"

// Leaves the site a lookup, or makes it a form site and gives its cells their windows. An error of
// TLU_UNSUPPORTED is a reason to skip it.
bool tlu_site_choose_form(TluSite *site, bool is_fixed_point, GError **error);

// A join whose terms are rounded can be off by one step. This widens its declared outputs by that
// step, so call it after they are declared.
void tlu_site_allow_for_error(TluSite *site);
