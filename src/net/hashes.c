//     input    a Known without its hash, then the place of the tensor
//     output   the Known, unless the worker cannot see the file
#include "src/net/hashes.h"

#include "src/base/pages.h"
#include "src/task/tensors.h"

enum { SLICE_BYTES = 1 << 22 }; // at most this much of a mapped tensor is in memory at once

typedef struct {
    const void *data; // its address on rank 0
    size_t size;
    TluHash hash;
} Known;

static size_t size_of(const TluTensor *tensor) {
    return (size_t)tensor->count * tlu_type_size(tensor->type);
}

void tlu_tensor_feed(const TluTensor *tensor, bool is_mapped,
                     void (*take)(void *to, const void *bytes, size_t size), void *to) {
    size_t total = size_of(tensor), each = tlu_type_size(tensor->type);
    g_autofree char *unpacked = tensor->is_packed ? g_malloc(MIN(total, SLICE_BYTES)) : NULL;
    for (size_t done = 0; done < total; done += SLICE_BYTES) {
        size_t slice = MIN(total - done, SLICE_BYTES);
        const char *bytes = unpacked ? unpacked : (const char *)tensor->data + done;
        if (unpacked)
            tlu_tensor_copy(&(TluTensor){tensor->type, .data = unpacked}, 0, tensor,
                            (int64_t)(done / each), (int64_t)(slice / each));
        take(to, bytes, slice);
        tlu_pages_release(bytes, is_mapped && !unpacked ? slice : 0);
    }
}

static void add_to_hash(void *hasher, const void *bytes, size_t size) {
    tlu_hasher_add(hasher, bytes, size);
}

TluHash tlu_tensor_hash(const TluTensor *tensor, bool is_mapped) {
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    tlu_tensor_feed(tensor, is_mapped, add_to_hash, hasher);
    return tlu_hasher_finish(hasher);
}

// A tensor this large is sent only as its place in a file, so its pages are a file's.
bool tlu_hash_task_run(TluReader *input, G_GNUC_UNUSED const TluKernel *kernel, GByteArray *output,
                       G_GNUC_UNUSED GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Known known = *tlu_wire_get(input, Known, 1);
    const TluTensor *tensor = tlu_wire_get_tensor(input, arena);
    if (tensor) {
        known.hash = tlu_tensor_hash(tensor, true);
        tlu_wire_put(output, &known, sizeof known);
    }
    return true;
}

typedef struct {
    TluScheduler scheduler;
    TluNet *net;
    guint next; // node
} Hashing;

static bool next(TluScheduler *scheduler, GByteArray **task, G_GNUC_UNUSED GError **error) {
    Hashing *self = (Hashing *)scheduler;
    while (!*task && self->next < self->net->nodes->len) {
        const TluTensor *tensor = tlu_net_node(self->net, self->next++)->tensor;
        if (!tensor || size_of(tensor) < SLICE_BYTES ||
            g_hash_table_contains(self->net->hashes, tensor->data))
            continue;
        g_hash_table_insert(self->net->hashes, tensor->data, NULL);
        g_autoptr(GByteArray) made = tlu_task_new(TLU_HASH_TASK);
        tlu_wire_put(made, &(Known){tensor->data, .size = size_of(tensor)}, sizeof(Known));
        if (tlu_wire_refer_to_tensor(made, tensor, self->net->files))
            *task = g_steal_pointer(&made);
    }
    return true;
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, GError **error) {
    TluNet *net = ((Hashing *)scheduler)->net;
    TluReader output;
    const Known *known =
        tlu_reply_open(reply, &output, error) ? tlu_wire_get(&output, Known, 1) : NULL;
    if (known)
        g_hash_table_insert(net->hashes, (void *)known->data,
                            tlu_arena_copy(net->arena, known, 1, sizeof *known));
    return !*error;
}

// Whatever the workers leave undone, as after a signal, is done when it is asked for.
void tlu_net_hash_weights(TluNet *net, TluWorkers *workers) {
    net->hashes = tlu_arena_own(net->arena, g_hash_table_new(NULL, NULL), g_hash_table_unref);
    tlu_workers_run(workers, &(Hashing){{next, .take = take}, .net = net}.scheduler, NULL, NULL);
}

TluHash tlu_net_tensor_hash(const TluNet *net, const TluTensor *tensor, bool is_mapped) {
    const Known *known = net->hashes ? g_hash_table_lookup(net->hashes, tensor->data) : NULL;
    return known && known->size == size_of(tensor) ? known->hash
                                                   : tlu_tensor_hash(tensor, is_mapped);
}
