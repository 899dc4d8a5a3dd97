// The SHA-256 of a tensor of weights, which is that of its elements as plain bytes.
#pragma once

#include "src/base/sha256.h"
#include "src/net/net.h"
#include "src/task/workers.h"

// Gives those bytes to `take`, a slice at a time. With `is_mapped`, the tensor lies in a mapped
// file, whose pages are given back once read.
void tlu_tensor_feed(const TluTensor *tensor, bool is_mapped,
                     void (*take)(void *to, const void *bytes, size_t size), void *to);

TluHash tlu_tensor_hash(const TluTensor *tensor, bool is_mapped);

// Has the workers hash the net's large tensors, as far as they can read them from the model's
// files.
void tlu_net_hash_weights(TluNet *net, TluWorkers *workers);

// The hash that they found for the tensor, or else the one that is found now.
TluHash tlu_net_tensor_hash(const TluNet *net, const TluTensor *tensor, bool is_mapped);

#define TLU_HASH_TASK "hash weights"
bool tlu_hash_task_run(TluReader *input, const TluKernel *kernel, GByteArray *output,
                       GError **error);
