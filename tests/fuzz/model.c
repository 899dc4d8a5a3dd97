// An input is an ONNX file, and then a byte that chooses the options. Changing bytes mostly breaks
// protobuf's lengths, so most mutations change one field of the parsed message.
#include "io/onnx/model.h"
#include "io/model_file.h"
#include "tests/fuzz/fuzz.h"

static const char *const OPTIONS[] = {
    "--keep-bits 6",
    "--keep-bits 4 --clamp --entries minimax",
    "--keep-bits 6 --rebase double --no-fuse",
    "--keep-bits 5 --input-range -1:1 --rounding approximate",
    "--keep-bits 6 --scale 4 --input-range -1:1",
    "--keep-bits 6 --scale 3 --input-range 0:2 --no-fuse --rebase table",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    fuzz_write("in.onnx", data, size - 1);
    g_autofree char *words =
        g_strconcat("in.onnx -o out.h5 ", OPTIONS[data[size - 1] % G_N_ELEMENTS(OPTIONS)], NULL);
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) error = NULL;
    TluSettings settings = fuzz_start(arena, words)->options->settings;
    settings.lists_nodes = true;
    g_autoptr(TluPlan) plan = tlu_onnx_plan("in.onnx", &settings, NULL, NULL, &error);
    if (fuzz_is_small(plan) && fuzz_command(tlu_command_compile, words))
        fuzz_export(plan, "out.h5 --model in.onnx");
    fuzz_command(tlu_command_edit, "in.onnx -o edited.onnx --simplify --cut-at Relu --if-present "
                                   "--gather-to-matmul encoder.onnx");
    return 0;
}

typedef struct {
    char *message;
    const ProtobufCFieldDescriptor *field;
    size_t *count; // NULL unless it is repeated
    char *values;
} Field;

static size_t width_of(const Field *it) {
    switch (it->field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_FLOAT: return 4;
    case PROTOBUF_C_TYPE_BYTES: return sizeof(ProtobufCBinaryData);
    default: return 8;
    }
}

static size_t values_in(const char *message, const ProtobufCFieldDescriptor *field) {
    const void *quantifier = message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)quantifier;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)quantifier == field->id;
    if (field->quantifier_offset)
        return *(const protobuf_c_boolean *)quantifier != 0;
    return *(void *const *)(message + field->offset) != NULL;
}

// Appends the message's fields that are there, and the messages in them.
static void list_fields(char *message, GArray *fields, GPtrArray *messages) {
    const ProtobufCMessageDescriptor *kind = ((ProtobufCMessage *)message)->descriptor;
    for (const ProtobufCFieldDescriptor *field = kind->fields;
         field < kind->fields + kind->n_fields; field++) {
        Field it = {message, field, NULL, message + field->offset};
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            it = (Field){message, field, (size_t *)(message + field->quantifier_offset),
                         *(char **)it.values};
        size_t count = values_in(message, field);
        g_array_append_vals(fields, &it, count > 0);
        for (size_t i = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && i < count; i++)
            g_ptr_array_add(messages, ((void **)it.values)[i]);
    }
}

static char *any_value(GRand *random, const Field *it) {
    return it->values + (it->count ? fuzz_below(random, *it->count) : 0) * width_of(it);
}

// Raw data is taken for numbers of four or eight bytes, or for plain bytes.
static void mutate_bytes(GRand *random, ProtobufCBinaryData *bytes) {
    size_t width = g_rand_boolean(random) ? 4 : 8;
    if (bytes->len < width || !fuzz_below(random, 4)) {
        bytes->len = bytes->len ? LLVMFuzzerMutate(bytes->data, bytes->len, bytes->len) : 0;
        return;
    }
    void *number = bytes->data + fuzz_below(random, bytes->len / width) * width;
    if (width == 4)
        *(float *)number = (float)fuzz_real(random, *(float *)number);
    else
        *(int64_t *)number = fuzz_integer(random, *(int64_t *)number);
}

// A name becomes one from a field of its kind, so that edges are rewired and ops replaced.
static char *other_text(GRand *random, const Field *it, const GArray *fields) {
    const Field *other;
    do
        other = &g_array_index(fields, Field, fuzz_below(random, fields->len));
    while (other->field->type != PROTOBUF_C_TYPE_STRING ||
           (other->field != it->field && fuzz_below(random, 8)));
    return fuzz_below(random, 16) ? *(char **)any_value(random, other) : "";
}

static void mutate_value(GRand *random, const Field *it, const GArray *fields) {
    void *value = any_value(random, it);
    switch (it->field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_ENUM:
        *(int32_t *)value = (int32_t)fuzz_integer(random, *(int32_t *)value);
        break;
    case PROTOBUF_C_TYPE_FLOAT: *(float *)value = (float)fuzz_real(random, *(float *)value); break;
    case PROTOBUF_C_TYPE_DOUBLE: *(double *)value = fuzz_real(random, *(double *)value); break;
    case PROTOBUF_C_TYPE_STRING: *(char **)value = other_text(random, it, fields); break;
    case PROTOBUF_C_TYPE_BYTES: mutate_bytes(random, value); break;
    case PROTOBUF_C_TYPE_MESSAGE: *(void **)value = it->count ? *(void **)value : NULL; break;
    default: *(int64_t *)value = fuzz_integer(random, *(int64_t *)value);
    }
}

// Drops a value of a repeated field, or repeats one.
static void resize(GRand *random, const Field *it, TluArena *arena) {
    size_t width = width_of(it);
    char *value = any_value(random, it);
    if (g_rand_boolean(random)) {
        memmove(value, value + width, (size_t)(it->values + --*it->count * width - value));
        return;
    }
    char *longer = tlu_arena_alloc(arena, *it->count + 1, width);
    memcpy(longer, it->values, *it->count * width);
    memcpy(longer + (*it->count)++ * width, value, width);
    *(char **)(it->message + it->field->offset) = longer;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GError) error = NULL;
    fuzz_write("parent.onnx", data, size - (size > 0));
    g_autoptr(TluOnnx) onnx = fuzz_below(random, 16) ? tlu_model_open("parent.onnx", &error) : NULL;
    if (!onnx)
        return LLVMFuzzerMutate(data, size, most);
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    GArray *fields = tlu_arena_array(onnx->arena, sizeof(Field));
    g_ptr_array_add(messages, onnx->model);
    for (guint i = 0; i < messages->len; i++)
        list_fields(messages->pdata[i], fields, messages);
    const Field *chosen = &g_array_index(fields, Field, fuzz_below(random, fields->len));
    if (chosen->count && !fuzz_below(random, 3))
        resize(random, chosen, onnx->arena);
    else
        mutate_value(random, chosen, fields);
    uint8_t options = fuzz_below(random, 16) ? data[size - 1] : (uint8_t)g_rand_int(random);
    if (onnx__model_proto__get_packed_size(onnx->model) >= most)
        return size;
    size = onnx__model_proto__pack(onnx->model, data);
    data[size] = options;
    return size + 1;
}
