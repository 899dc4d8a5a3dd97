// Finds where a site's function is undefined, so that a search can aim there.
#pragma once

#include "src/net/op.h"
#include "verify/tally.h"

// Appends a node that is 0 only where the function is undefined, and is otherwise the distance from
// some inputs at which it is. `known` is one such point. Returns NULL if it is not.
const TluNetNode *tlu_watch_undefined(TluNet *net, const TluNetNode *node, const TluSite *site,
                                      const TluPoint *known);
