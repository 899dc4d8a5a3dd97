// protobuf-c can only parse a message whole, so the outer levels are walked here.
#include "io/onnx/outline.h"

#include <protobuf-c/protobuf-c.h>

enum { MAX_NODES = 1 << 22, MAX_ENTRIES = 4 * MAX_NODES }; // entries include tensors
// The fields' numbers.
enum { GRAPH_OF_MODEL = 7, NODE_OF_GRAPH = 1, INITIALIZER_OF_GRAPH = 5, RAW_DATA_OF_TENSOR = 9 };
enum { LARGE_BYTES = 1 << 12 };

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

// Finds the one field of that number in a message: all its bytes, and its contents. Fails if there
// are more or fewer, or if the message cannot be walked to its end.
static bool find_only(Bytes message, uint64_t number, Bytes *whole, Bytes *contents) {
    int found = 0;
    for (Bytes own; message.next < message.end;) {
        const uint8_t *start = message.next;
        uint64_t field = take_field(&message, &own);
        if (!field)
            return false;
        if (field == number && found++ == 0) {
            *whole = (Bytes){start, message.next};
            *contents = own;
        }
    }
    return found == 1;
}

static void put_varint(GByteArray *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        g_byte_array_append(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    g_byte_array_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_head(GByteArray *out, uint64_t number, size_t length) {
    put_varint(out, number * 8 + PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(out, length);
}

static void put_between(GByteArray *out, const uint8_t *first, const uint8_t *end) {
    g_byte_array_append(out, first, (guint)(end - first));
}

// Appends nothing if no data is left out.
static void put_graph(GByteArray *out, Bytes graph, GArray *left) {
    const uint8_t *copied = graph.next, *start = graph.next;
    Bytes entry, whole = {0}, data = {0};
    for (uint64_t field, number = 0; (field = take_field(&graph, &entry)); start = graph.next) {
        number += field == INITIALIZER_OF_GRAPH;
        if (field != INITIALIZER_OF_GRAPH || !find_only(entry, RAW_DATA_OF_TENSOR, &whole, &data) ||
            data.end - data.next < LARGE_BYTES)
            continue;
        put_between(out, copied, start);
        put_head(out, field, (size_t)((entry.end - entry.next) - (whole.end - whole.next)));
        put_between(out, entry.next, whole.next);
        copied = whole.end;
        g_array_append_vals(
            left, &(TluRawData){number - 1, (size_t)(data.end - data.next), data.next}, 1);
    }
    if (left->len)
        put_between(out, copied, graph.end);
}

GBytes *tlu_onnx_leave_out_data(GBytes *file, GArray *left) {
    gsize size;
    const uint8_t *data = g_bytes_get_data(file, &size);
    g_autoptr(GByteArray) graph = g_byte_array_new();
    Bytes whole = {0}, contents;
    if (data && find_only((Bytes){data, data + size}, GRAPH_OF_MODEL, &whole, &contents))
        put_graph(graph, contents, left);
    if (!left->len)
        return g_bytes_ref(file);
    GByteArray *model = g_byte_array_sized_new(graph->len);
    put_between(model, data, whole.next);
    put_head(model, GRAPH_OF_MODEL, graph->len);
    g_byte_array_append(model, graph->data, graph->len);
    put_between(model, whole.end, data + size);
    return g_byte_array_free_to_bytes(model);
}
