#include "io/onnx/tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"
#include "src/base/mapping.h"
#include "src/graph/packed.h"

enum { MANY_ELEMENTS = 1 << 10 }; // so many narrow integers are left packed

// The elements as the file stores them. They are `width` bytes apart, and each is in the low bytes
// of its place. Elements narrower than a byte share a byte, with the first in the low bits.
typedef struct {
    const void *data;
    size_t count, width;
} Storage;

static const char *external_key(const Onnx__TensorProto *proto, const char *key) {
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (g_strcmp0(proto->external_data[i]->key, key) == 0)
            return proto->external_data[i]->value;
    return NULL;
}

char *tlu_onnx_data_path(const char *folder, const Onnx__TensorProto *proto) {
    const char *location = external_key(proto, "location");
    return !location || g_path_is_absolute(location) ? g_strdup(location)
                                                     : g_build_filename(folder, location, NULL);
}

bool tlu_onnx_is_beneath(const char *path, const char *folder) {
    g_autofree char *root = realpath(folder, NULL), *real = realpath(path, NULL);
    g_autofree char *prefix = root ? g_build_filename(root, "/", NULL) : NULL;
    return real && prefix && g_str_has_prefix(real, prefix);
}

// A model must not be able to make tluforge read, and hash, whatever file it likes. As in
// onnxruntime, a model that is a link may also have data beside its own file: in the Hugging Face
// cache, the model and its data are both links into one folder of blobs.
static bool check_beneath(const TluTensorReader *reader, const char *path, GError **error) {
    if (access(path, F_OK) != 0)
        return errno == ENOENT
                   ? tlu_bad_input(
                         error, "its external data '%s' is missing; copy it with the model", path)
                   : tlu_file_error(error, errno, "read its external data", path);
    return tlu_onnx_is_beneath(path, reader->folder.named) ||
           tlu_onnx_is_beneath(path, reader->folder.real) ||
           tlu_bad_input(error,
                         "its external data '%s' leads outside the model's folder; copy the "
                         "file there",
                         path);
}

static GBytes *external_file(TluTensorReader *reader, const Onnx__TensorProto *proto,
                             GError **error) {
    const char *location = external_key(proto, "location");
    GBytes *file = g_hash_table_lookup(reader->files, location);
    if (file)
        return file;
    g_autofree char *path = tlu_onnx_data_path(reader->folder.named, proto);
    TluMapping mapping = tlu_mapping_begin(reader->arena, path);
    mapping.bytes = file = check_beneath(reader, path, error) ? tlu_file_map(path, error) : NULL;
    if (!file)
        return NULL;
    if (reader->used)
        g_array_append_val(reader->used, mapping);
    g_hash_table_insert(reader->files, (char *)location, file);
    return tlu_arena_own(reader->arena, file, g_bytes_unref);
}

static bool external_number(const Onnx__TensorProto *proto, const char *key, guint64 *number) {
    const char *text = external_key(proto, key);
    return !text || g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, number, NULL);
}

static bool find_external(TluTensorReader *reader, const Onnx__TensorProto *proto, size_t needed,
                          ProtobufCBinaryData *bytes, GError **error) {
    const char *location = external_key(proto, "location");
    if (!location)
        return tlu_bad_input(error, "its data is external, but it names no file");
    GBytes *file = external_file(reader, proto, error);
    guint64 offset = 0, length = needed;
    if (!file)
        return false;
    if (!external_number(proto, "offset", &offset) || !external_number(proto, "length", &length))
        return tlu_bad_input(error, "the offset or length of its external data is not a number");
    if (offset + length > g_bytes_get_size(file))
        return tlu_bad_input(error,
                             "it ends at byte %" PRIu64 " of '%s', which has only %zu; the "
                             "file is cut short",
                             offset + length, location, g_bytes_get_size(file));
    *bytes = (ProtobufCBinaryData){length, length ? (uint8_t *)g_bytes_get_data(file, NULL) + offset
                                                  : NULL};
    return true;
}

static Storage typed_field(const Onnx__TensorProto *proto) {
    switch (proto->data_type) {
    case TLU_FLOAT32: return (Storage){proto->float_data, proto->n_float_data, 4};
    case TLU_FLOAT64: return (Storage){proto->double_data, proto->n_double_data, 8};
    case TLU_INT64: return (Storage){proto->int64_data, proto->n_int64_data, 8};
    case TLU_UINT32:
    case TLU_UINT64: return (Storage){proto->uint64_data, proto->n_uint64_data, 8};
    default: return (Storage){proto->int32_data, proto->n_int32_data, 4};
    }
}

static int64_t per_byte(TluType type) {
    return type != TLU_BOOL && tlu_type_bits(type) < 8 ? 8 / tlu_type_bits(type) : 1;
}

static void unpack(Storage from, TluTensor *tensor) {
    size_t size = tlu_type_size(tensor->type);
    int64_t packed = per_byte(tensor->type);
    int bits = tlu_type_bits(tensor->type), sign = tlu_type_is_signed(tensor->type)
                                                   << (bits - 1) % 8;
    uint8_t *out = tensor->data;
    for (int64_t i = 0; i < tensor->count; i++, out += size) {
        const uint8_t *in = (const uint8_t *)from.data + (size_t)(i / packed) * from.width;
        if (packed > 1)
            *out = (uint8_t)(((*in >> (i % packed * bits) & ((1 << bits) - 1)) ^ sign) - sign);
        else if (tensor->type == TLU_BOOL)
            *out = *in != 0;
        else
            memcpy(out, in, size);
    }
}

static bool read_elements(TluTensorReader *reader, const Onnx__TensorProto *proto,
                          TluTensor *tensor, GError **error) {
    size_t size = tlu_type_size(tensor->type), needed = 0;
    int64_t packed = per_byte(tensor->type);
    size_t places = (size_t)(tensor->count / packed + (tensor->count % packed != 0));
    ProtobufCBinaryData raw = proto->raw_data;
    if (!g_size_checked_mul(&needed, places, size))
        return tlu_bad_input(error, "its shape %s is enormous",
                             tlu_shape_text(&tensor->shape).text);
    if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL &&
        !find_external(reader, proto, needed, &raw, error))
        return false;
    Storage storage = raw.len ? (Storage){raw.data, raw.len / size, size} : typed_field(proto);
    if (storage.count != places || raw.len % size != 0)
        return tlu_bad_input(error, "its shape %s does not agree with its %zu bytes of data",
                             tlu_shape_text(&tensor->shape).text,
                             raw.len ? raw.len : storage.count * size);
    if (places && storage.width == size && packed == 1 && tensor->type != TLU_BOOL) {
        tensor->data = (void *)storage.data;
    } else if (packed > 1 && storage.width == 1 && tensor->count >= MANY_ELEMENTS) {
        *tensor = *tlu_packed_bits(reader->arena, storage.data, tlu_type_bits(tensor->type),
                                   tensor->type, &tensor->shape);
    } else {
        tensor->data = tlu_arena_alloc(reader->arena, (size_t)tensor->count, size);
        unpack(storage, tensor);
    }
    return true;
}

static bool read_type_and_shape(const Onnx__TensorProto *proto, TluTensor *tensor, GError **error) {
    tensor->type = tlu_type_numbered(proto->data_type);
    if (tensor->type == TLU_TYPE_UNKNOWN)
        return tlu_bad_input(error, "it has no element type");
    if (proto->n_dims > TLU_MAX_RANK)
        return tlu_bad_input(error, "it has %zu axes; the limit is %d", proto->n_dims,
                             TLU_MAX_RANK);
    for (size_t axis = 0; axis < proto->n_dims; axis++)
        tensor->shape.dims[tensor->shape.rank++] = proto->dims[axis];
    tensor->count = tlu_shape_count(&tensor->shape);
    return tensor->count >= 0 || tlu_bad_input(error, "its shape is negative or enormous");
}

TluTensor *tlu_onnx_tensor(TluTensorReader *reader, const Onnx__TensorProto *proto,
                           GError **error) {
    TluTensor *tensor = tlu_new(reader->arena, TluTensor, 1);
    if (read_type_and_shape(proto, tensor, error) &&
        (!tlu_type_bits(tensor->type) || read_elements(reader, proto, tensor, error)))
        return tensor;
    g_prefix_error(error, "tensor '%s': ", tlu_arena_text(reader->arena, proto->name));
    return NULL;
}

bool tlu_onnx_take_in(TluTensorReader *reader, Onnx__TensorProto *proto, GError **error) {
    if (proto->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return true;
    const TluTensor *tensor = tlu_onnx_tensor(reader, proto, error);
    if (!tensor)
        return false;
    size_t bits = (size_t)tensor->count *
                  (size_t)(tensor->type == TLU_BOOL ? 8 : tlu_type_bits(tensor->type));
    if (!find_external(reader, proto, (bits + 7) / 8, &proto->raw_data, error))
        return false;
    proto->has_raw_data = true;
    proto->n_external_data = 0;
    proto->has_data_location = false;
    proto->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
    return true;
}
