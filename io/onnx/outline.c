// protobuf-c can only parse a message whole, so the two outer levels are walked here.
#include "io/onnx/outline.h"

#include <protobuf-c/protobuf-c.h>

enum { MAX_NODES = 1 << 22, MAX_ENTRIES = 4 * MAX_NODES }; // entries include tensors
enum { GRAPH_OF_MODEL = 7, NODE_OF_GRAPH = 1 };            // the fields' numbers

typedef struct {
    const uint8_t *next, *end;
} Bytes;

static uint64_t take_varint(Bytes *bytes) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && bytes->next < bytes->end; shift += 7) {
        value |= (uint64_t)(*bytes->next & 0x7f) << shift;
        if (*bytes->next++ < 0x80)
            break;
    }
    return value;
}

// Returns the next field's number. It returns 0 at the end, and at a field that is cut short or has
// a wire type that ONNX does not use at these levels.
static uint64_t take_field(Bytes *bytes, Bytes *contents) {
    uint64_t tag = take_varint(bytes), value = take_varint(bytes);
    uint64_t length = tag % 8 == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ? value : 0;
    if (length > (uint64_t)(bytes->end - bytes->next) ||
        (tag % 8 != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && tag % 8 != PROTOBUF_C_WIRE_TYPE_VARINT))
        return 0;
    *contents = (Bytes){bytes->next, bytes->next + length};
    bytes->next = contents->end;
    return tag / 8;
}

static bool check_graph(Bytes graph, GError **error) {
    Bytes entry;
    for (uint64_t field, nodes = 0, entries = 0; (field = take_field(&graph, &entry));) {
        nodes += field == NODE_OF_GRAPH;
        if (nodes > MAX_NODES || ++entries > MAX_ENTRIES)
            return tlu_bad_input(
                error,
                "it is above the limit of 2^22 nodes, or of 2^24 with its tensors; export it in parts");
    }
    return true;
}

bool tlu_onnx_check_outline(GBytes *file, GError **error) {
    gsize size;
    const uint8_t *data = g_bytes_get_data(file, &size);
    if (size > G_MAXINT32)
        return tlu_bad_input(
            error,
            "it is above the limit of 2 GiB for an ONNX file; save the model with external data");
    if (!data) // an empty file
        return true;
    Bytes model = {data, data + size}, contents;
    for (uint64_t field; (field = take_field(&model, &contents));)
        if (field == GRAPH_OF_MODEL && !check_graph(contents, error))
            return false;
    return true;
}
