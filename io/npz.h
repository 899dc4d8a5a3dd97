// NumPy's .npz files, which are zip files with an array in each member.
#pragma once

#include "src/graph/tensor.h"

typedef struct {
    const char *name;
    const TluTensor *tensor;
} TluNamedArray;

// Returns a TluNamedArray for each member, in row-major order and this machine's byte order.
GArray *tlu_npz_read(TluArena *arena, const char *path, GError **error);

// Writes the file whole or not at all. The arrays must have types that NumPy has.
bool tlu_npz_write(const char *path, const GArray *arrays, GError **error);
