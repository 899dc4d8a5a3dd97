// The net as text, a line for each node.
#pragma once

#include "src/net/net.h"

// Appends the net. A constant shows its value if it is one number, and so no weights appear.
void tlu_net_print(const TluNet *net, GString *text);
