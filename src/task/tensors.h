// Tensors in tasks and replies. A large one travels as its place in a file, if it lies in one.
#pragma once

#include "src/base/mapping.h"
#include "src/graph/tensor.h"
#include "src/task/wire.h"

// Puts the elements themselves.
void tlu_wire_put_tensor(GByteArray *message, const TluTensor *tensor);

// Puts where the elements are in the `files`, or how they follow from elements that are. Returns
// false, and leaves the message unusable, if a large part of the tensor is only in memory.
bool tlu_wire_refer_to_tensor(GByteArray *message, const TluTensor *tensor, const GArray *files);

// Reads what either put. The tensor needs the message and the arena. It is NULL if this process
// cannot see a file that it lies in.
const TluTensor *tlu_wire_get_tensor(TluReader *reader, TluArena *arena);
