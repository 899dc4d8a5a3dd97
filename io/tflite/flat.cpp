#include "io/tflite/flat.h"

#include <flatbuffers/minireflect.h>

#include "schema_generated.h"

namespace {

using flatbuffers::Table;
using flatbuffers::TypeTable;
using flatbuffers::Vector;

template <typename T> size_t count_of(const Vector<T> *vector) {
    return vector ? vector->size() : 0;
}

template <typename T> TluFlatList list_of(const Vector<T> *vector) {
    return {vector ? vector->Data() : nullptr, count_of(vector)};
}

const tlu_flat::Model *model_of(const TluFlatFile *file) {
    return tlu_flat::GetModel(file->bytes.data);
}

const tlu_flat::Subgraph *subgraph_of(const TluFlatFile *file, size_t graph) {
    return model_of(file)->subgraphs()->Get(graph);
}

flatbuffers::Verifier verifier_of(TluFlatList bytes) {
    const flatbuffers::uoffset_t MAX_DEPTH = 64, MAX_TABLES = 1 << 24;
    return {static_cast<const uint8_t *>(bytes.data),
            std::min<size_t>(bytes.count, FLATBUFFERS_MAX_BUFFER_SIZE - 1), MAX_DEPTH, MAX_TABLES};
}

// An offset of 0 or 1 says that the bytes are in the FlatBuffer itself.
bool find_bytes(const TluFlatFile *file, const tlu_flat::Buffer *buffer, TluFlatList *bytes) {
    uint64_t offset = buffer->offset(), size = buffer->size(), all = file->bytes.count;
    if (offset > 1 && (offset > all || size > all - offset))
        return false;
    *bytes = offset > 1 ? TluFlatList{static_cast<const uint8_t *>(file->bytes.data) + offset, size}
                        : list_of(buffer->bytes());
    return true;
}

void add_option(TluFlatOperator *op, TluFlatOption option) {
    if (op->option_count < TLU_FLAT_MAX_OPTIONS)
        op->options[op->option_count++] = option;
}

TluFlatOption read_field(const Table *table, const TypeTable *type, size_t field) {
    flatbuffers::voffset_t place = flatbuffers::FieldIndexToOffset(field);
    const char *name = type->names[field];
    flatbuffers::TypeCode code = type->type_codes[field];
    if (code.is_repeating)
        return {name, 'I', 0, list_of(table->GetPointer<const Vector<int32_t> *>(place))};
    switch (code.base_type) {
    case flatbuffers::ET_STRING:
        return {name, 's', 0, list_of(table->GetPointer<const Vector<char> *>(place))};
    case flatbuffers::ET_FLOAT: return {name, 'f', table->GetField<float>(place, 0), {}};
    case flatbuffers::ET_INT:
        return {name, 'i', static_cast<double>(table->GetField<int32_t>(place, 0)), {}};
    default: return {name, 'i', static_cast<double>(table->GetField<int8_t>(place, 0)), {}};
    }
}

// The verifier has passed over a table that the schema lacks. Most of those have no fields.
bool read_options(const TluFlatFile *file, const tlu_flat::Operator *source, TluFlatOperator *op) {
    const auto *table = static_cast<const Table *>(source->options());
    if (!table || source->options_type() == tlu_flat::Options_NONE)
        return true;
    flatbuffers::Verifier verifier = verifier_of(file->bytes);
    if (!table->VerifyTableStart(verifier))
        return false;
    const TypeTable *all = tlu_flat::OptionsTypeTable();
    int64_t place = flatbuffers::LookupEnum(source->options_type(), all->values, all->num_elems);
    const TypeTable *type =
        place > 0 ? all->type_refs[all->type_codes[place].sequence_ref]() : nullptr;
    if (type)
        add_option(op, {all->names[place], 'i', 1, {}});
    size_t end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table->GetVTable());
    for (size_t field = 0;
         field < TLU_FLAT_MAX_OPTIONS && flatbuffers::FieldIndexToOffset(field) + 1U < end; field++)
        if (table->CheckField(flatbuffers::FieldIndexToOffset(field)))
            add_option(op,
                       type && field < type->num_elems
                           ? read_field(table, type, field)
                           : TluFlatOption{"unknown_option", 'i', static_cast<double>(field), {}});
    return true;
}

} // namespace

bool tlu_flat_is_tflite(TluFlatList bytes) {
    return bytes.count >= 8 && tlu_flat::ModelBufferHasIdentifier(bytes.data);
}

bool tlu_flat_open(TluFlatList bytes, TluFlatFile *file) {
    flatbuffers::Verifier verifier = verifier_of(bytes);
    if (!tlu_flat::VerifyModelBuffer(verifier))
        return false;
    const tlu_flat::Model *model = tlu_flat::GetModel(bytes.data);
    *file = {bytes, model->version(), count_of(model->subgraphs()), count_of(model->signatures())};
    bool is_whole = true;
    for (size_t i = 0; i < count_of(model->buffers()); i++)
        is_whole &= find_bytes(file, model->buffers()->Get(i), &bytes);
    return is_whole;
}

TluFlatGraph tlu_flat_graph(const TluFlatFile *file, size_t graph) {
    const tlu_flat::Subgraph *it = subgraph_of(file, graph);
    return {count_of(it->tensors()), count_of(it->operators()), list_of(it->inputs()),
            list_of(it->outputs())};
}

bool tlu_flat_tensor(const TluFlatFile *file, size_t graph, size_t number, TluFlatTensor *tensor) {
    const tlu_flat::Tensor *it = subgraph_of(file, graph)->tensors()->Get(number);
    const tlu_flat::Quantization *quantization = it->quantization();
    *tensor = {};
    tensor->name = list_of<char>(it->name());
    tensor->shape = list_of(it->shape());
    tensor->signature = list_of(it->signature());
    tensor->type = static_cast<uint8_t>(it->type());
    tensor->is_variable = it->is_variable();
    if (quantization) {
        tensor->scales = list_of(quantization->scales());
        tensor->zeros = list_of(quantization->zeros());
        tensor->axis = quantization->axis();
    }
    tensor->oddity = it->sparsity()          ? "is sparse"
                     : it->external_buffer() ? "lies in another file"
                     : quantization && quantization->custom_kind()
                         ? "is quantized in blocks, or in a custom way"
                         : nullptr;
    const auto *buffers = model_of(file)->buffers();
    return !it->buffer() || (it->buffer() < count_of(buffers) &&
                             find_bytes(file, buffers->Get(it->buffer()), &tensor->bytes));
}

bool tlu_flat_operator(const TluFlatFile *file, size_t graph, size_t number, TluFlatOperator *op) {
    const tlu_flat::Operator *it = subgraph_of(file, graph)->operators()->Get(number);
    if (it->code() >= count_of(model_of(file)->codes()))
        return false;
    const tlu_flat::OperatorCode *code = model_of(file)->codes()->Get(it->code());
    *op = {};
    op->code = std::max<int32_t>(code->builtin(), code->short_builtin());
    if (op->code >= 0 && op->code <= tlu_flat::Builtin_MAX && op->code != tlu_flat::Builtin_CUSTOM)
        op->name = tlu_flat::EnumNamesBuiltin()[op->code];
    op->custom = list_of<char>(code->custom());
    op->inputs = list_of(it->inputs());
    op->outputs = list_of(it->outputs());
    op->intermediates = list_of(it->intermediates());
    return read_options(file, it, op);
}
