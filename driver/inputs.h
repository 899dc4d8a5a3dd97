// Reads a net's inputs from an .npz file, for the commands that run it.
#pragma once

#include "src/net/net.h"

// Returns an array for each of the net's inputs. State that the file lacks has its initial value.
// If `switches` is not NULL, the file may have those too, and they go there.
const TluTensor **tlu_inputs_from_file(TluArena *arena, const TluNet *net, const char *path,
                                       const TluTensor **switches, GError **error);
