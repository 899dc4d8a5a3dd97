// The ops that a subnet can stand for.
#pragma once

#include "src/lower/subnet/rows.h"

// It aims at a slack of a few times the tolerance. If that is 0, it adds no site, since its result
// is of use only if it is exact. It returns NULL with no error if it has nothing to add to the
// plain lowering's reason for skipping the node.
typedef const TluSource *TluSubnetKind(TluPartition *partition, const TluNode *node,
                                       double tolerance, GError **error);

TluSubnetKind tlu_subnet_pool, tlu_subnet_product, tlu_subnet_resize;

// Each gives a normalizer's result, in as many steps as it likes.
const TluSource *tlu_subnet_softmax(const TluRowNet *rows, GError **error);
const TluSource *tlu_subnet_norm(const TluRowNet *rows, GError **error);
