// What planning must know of a site's function before any table is built.
#pragma once

#include "src/tables/plan.h"

// Sets each cell's output to an interval that holds all that its function and its table can return
// on its domain. It is tight unless the function turns very often.
bool tlu_site_declare(TluSite *site, GError **error);

// The same for the function alone, before the site has its index rules.
bool tlu_site_declare_function(TluSite *site, GError **error);

// Whether f(x) = x on every cell's domain. Gives up, and says no, on domains too large to walk.
bool tlu_site_is_identity(const TluSite *site);
