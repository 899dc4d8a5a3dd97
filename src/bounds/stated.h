// What a net states rather than derives. A net from a file may state anything.
#pragma once

#include "src/bounds/bounds.h"

// Looks at each `enter`, one-hot product and assumption of a net whose bounds are complete. Appends
// a sentence to `faults` for each that is false, and the name of its tensor to `stated` for each
// that does not follow from the nodes before it. Both arrays then own what was appended.
void tlu_net_check_statements(const TluNetBounds *bounds, GPtrArray *faults, GPtrArray *stated);
