// Finds what planning must know about a site's function before any table is built.
#pragma once

#include "src/tables/plan.h"

// Sets each cell's output to an interval that holds every value that its function and its table can
// return on its domain. The interval is tight unless the function changes direction very often.
bool tlu_site_declare(TluSite *site, GError **error);

// Does the same for the function alone, before the site has index rules.
bool tlu_site_declare_function(TluSite *site, GError **error);

// Whether f(x) = x on every cell's domain. It answers no if the domains are too large to check.
bool tlu_site_is_identity(const TluSite *site);
