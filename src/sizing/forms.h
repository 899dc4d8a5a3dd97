// Whether a site that is to be exact takes tables or forms.
#pragma once

#include "src/tables/plan.h"

// Leaves the site a lookup, or makes it a form site and gives its cells their windows. An error of
// TLU_UNSUPPORTED is a reason to skip it.
bool tlu_site_choose_form(TluSite *site, bool is_fixed_point, GError **error);

// Once a form site has declared its function's outputs: adds the step by which a join whose terms
// are rounded can pass them.
void tlu_site_allow_for_error(TluSite *site);
