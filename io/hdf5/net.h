// The net as rows of the artifact. Each array of TluRows here has an element for each TluDataset.
#pragma once

#include "io/hdf5/artifact.h"
#include "io/hdf5/schema.h"

// Waits until the net is packed. The datasets that are not the net's have no rows.
const TluRows *tlu_packed_net_rows(TluPackedNet *packed);

// Writes /weights, which is empty unless the net kept them. Returns false if HDF5 fails.
bool tlu_weights_write(hid_t file, TluPackedNet *packed);

// Points each row of /weight_index at its part of `data`.
bool tlu_weights_place(const TluRows *rows, const char *data, uint64_t size, bool is_mapped,
                       GError **error);

// Whether each of those parts has the hash in its row.
bool tlu_weights_have_hashes(const TluRows *rows);

// Trusts nothing in the rows, but points into them. The caller frees the net's arena.
TluNet *tlu_net_unpack(const TluRows *rows, const TluPlan *plan, GError **error);

// "weights" or "nodes" if those differ, or NULL. Names and the envelope count only if `is_strict`.
const char *tlu_net_rows_compare(const TluRows *a, const TluRows *b, bool is_strict);
