// A tensor is a head, and then its bytes, or their place, or the three tensors of its blocks.
#include "src/task/tensors.h"

#include "src/graph/packed.h"

enum { FEW_BYTES = 1 << 16 };

typedef struct {
    TluTensor tensor;
    TluPacking packing;
    bool has_blocks, is_in_file;
    uint64_t size, offset;
    TluStamp stamp;
} Head;

void tlu_wire_put_tensor(GByteArray *message, const TluTensor *tensor) {
    TluTensor plain = {tensor->type, tensor->shape, tensor->count, .data = NULL};
    Head head = {plain, .size = (size_t)tensor->count * tlu_type_size(tensor->type)};
    tlu_wire_put(message, &head, sizeof head);
    guint start = message->len;
    g_byte_array_set_size(message, start + (guint)tlu_wire_room(head.size));
    plain.data = message->data + start;
    tlu_tensor_copy(&plain, 0, tensor, 0, tensor->count);
}

static bool refer_to_bytes(GByteArray *message, const TluTensor *tensor, const GArray *files) {
    Head head = {*tensor, .size = (size_t)tensor->count * tlu_type_size(tensor->type)};
    const char *bytes = tensor->data;
    if (tensor->is_packed) {
        head.packing = tlu_packed_parts(tensor);
        head.size = ((size_t)tensor->count * (size_t)head.packing.bits + 7) / 8;
        bytes = head.packing.bytes;
    }
    const TluMapping *file = tlu_mapping_find(files, bytes);
    if (!file && head.size > FEW_BYTES)
        return false;
    if ((head.is_in_file = file)) {
        head.offset = (uint64_t)(bytes - (const char *)g_bytes_get_data(file->bytes, NULL));
        head.stamp = file->stamp;
    }
    tlu_wire_put(message, &head, sizeof head);
    if (file)
        tlu_wire_put_text(message, file->path);
    else
        tlu_wire_put(message, bytes, head.size);
    return true;
}

bool tlu_wire_refer_to_tensor(GByteArray *message, const TluTensor *tensor, const GArray *files) {
    if (!tlu_tensor_has_blocks(tensor))
        return refer_to_bytes(message, tensor, files);
    Head head = {*tensor, tlu_packed_parts(tensor), .has_blocks = true};
    const TluBlocked *it = &head.packing.blocked;
    const TluTensor *parts[] = {it->codes.tensor, it->scales.tensor, it->zeros.tensor};
    tlu_wire_put(message, &head, sizeof head);
    for (size_t k = 0; k < G_N_ELEMENTS(parts); k++)
        if (tlu_tensor_has_blocks(parts[k]) || !refer_to_bytes(message, parts[k], files))
            return false;
    return true;
}

static const TluTensor *get_bytes(TluReader *reader, TluArena *arena, Head head) {
    const char *bytes = head.is_in_file
                            ? tlu_mapping_reopen(arena, tlu_wire_get_text(reader), &head.stamp)
                            : tlu_wire_skip(reader, head.size);
    if (!bytes)
        return NULL;
    head.packing.bytes = head.tensor.data = (void *)(bytes + head.offset);
    return head.tensor.is_packed
               ? tlu_packed_of(arena, &head.packing, head.tensor.type, &head.tensor.shape)
               : tlu_arena_copy(arena, &head.tensor, 1, sizeof head.tensor);
}

const TluTensor *tlu_wire_get_tensor(TluReader *reader, TluArena *arena) {
    Head head = *tlu_wire_get(reader, Head, 1);
    if (!head.has_blocks)
        return get_bytes(reader, arena, head);
    TluBlocked *it = &head.packing.blocked;
    TluStrided *parts[] = {&it->codes, &it->scales, &it->zeros};
    for (size_t k = 0; k < G_N_ELEMENTS(parts); k++)
        if (!(parts[k]->tensor = get_bytes(reader, arena, *tlu_wire_get(reader, Head, 1))))
            return NULL;
    return tlu_packed_of(arena, &head.packing, head.tensor.type, &head.tensor.shape);
}
