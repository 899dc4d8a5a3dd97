// The model again in standard ONNX ops, as the integer program that was verified.
#pragma once

#include "backends/sites/sites.h"
#include "io/onnx/file.h"
#include "src/net/net.h"

// The net must have its weights. If `original` is not NULL, the export may share its external data.
// Appends a TluRemark to `foreign` for each node that had to stay as it was and is not standard.
// Probes are described in docs/exporting.md.
bool tlu_export_onnx(const TluNet *net, TluOnnx *original, const TluShipment *shipment,
                     bool has_probes, GArray *foreign, GError **error);
