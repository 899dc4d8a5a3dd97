// The net's verifier.
#pragma once

#include "src/net/net.h"
#include "src/tables/plan.h"

// Fails, naming the node, unless the net is well formed: each node follows its operands, and has
// the operands, types, attributes and shape that its op calls for. Every pass may rely on that. The
// weights may be absent.
bool tlu_net_check(const TluNet *net, const TluPlan *plan, GError **error);
