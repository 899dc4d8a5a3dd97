// A constant that has a number for each position, such as a positional embedding, would give a site
// a cell for each element. So it is read as a second source instead, whose elements share bounds.
#pragma once

#include "src/lower/state.h"

// For an elementwise node that is about to be part of a region: makes an anchor of its positional
// constant, if it has one. Where integers cannot hold that exactly, the node becomes a subnet.
bool tlu_positional_adopt(TluPartition *partition, const TluNode *node, GError **error);
