// The whole network as a Python module for concrete-python.
#pragma once

#include "backends/sites/sites.h"

// Fails unless the shipment's plan is the model's, and Concrete can run all of it between the
// model's float edges.
bool tlu_export_concrete(const char *model, const TluShipment *shipment, GError **error);
