// Makes a net from its rows.
#include <math.h>

#include "io/hdf5/net.h"
#include "src/net/check.h"

// Each node takes the next rows of the other datasets, so no two can share any.
typedef struct {
    TluNet *net;
    const TluRows *rows;
    uint64_t taken[TLU_DATASETS];
} Unpacker;

// NULL if the dataset has run out, as it is for every later call.
static void *take(Unpacker *self, TluDataset dataset, uint64_t count) {
    return tlu_rows_at(&self->rows[dataset], (self->taken[dataset] += count) - count, count);
}

// NULL if it is empty or missing.
static const char *take_text(Unpacker *self) {
    const char *text = tlu_rows_at(&self->rows[TLU_TEXT_ROWS], self->taken[TLU_TEXT_ROWS], 1);
    size_t length =
        text ? strnlen(text, self->rows[TLU_TEXT_ROWS].count - self->taken[TLU_TEXT_ROWS]) : 0;
    return take(self, TLU_TEXT_ROWS, length + 1) && length ? tlu_arena_text(self->net->arena, text)
                                                           : NULL;
}

static void *keep(const Unpacker *self, const void *object, size_t size) {
    return tlu_arena_copy(self->net->arena, object, 1, size);
}

static const TluTensor *bytes_of(const Unpacker *self, const TluWeightRow *row) {
    int64_t size = (int64_t)MIN(row->size, INT64_MAX);
    return keep(self, &(TluTensor){TLU_UINT8, {1, {size}}, size, .data = (void *)row->data},
                sizeof(TluTensor));
}

// Bounds would overlook a NaN, and would be wrong for a fraction or for a narrow type's other bits.
static bool has_sound_elements(const TluTensor *tensor, bool is_integer) {
    bool is_narrow = tlu_type_bits(tensor->type) < 8;
    double lo = is_narrow ? tlu_type_min(tensor->type) : -INFINITY,
           hi = is_narrow ? tlu_type_max(tensor->type) : INFINITY;
    if (!tensor->data || !(is_narrow || (is_integer && tlu_type_is_float(tensor->type))))
        return true;
    for (int64_t i = 0; i < tensor->count; i++) {
        double x = is_narrow ? ((const int8_t *)tensor->data)[i] : tlu_tensor_get(tensor, i);
        if (x != rint(x) || x < lo || x > hi)
            return false;
    }
    return true;
}

// Its elements are either a row of weights, or else `number`.
static bool set_elements(const Unpacker *self, TluNetNode *node, TluType type,
                         const TluWeightRow *weights, void *number) {
    TluTensor tensor = {type, node->shape, tlu_shape_count(&node->shape),
                        .data = weights ? (void *)weights->data : number};
    node->tensor = keep(self, &tensor, sizeof tensor);
    node->is_mapped = weights && weights->is_mapped;
    return tensor.count >= 0 && tlu_type_size(type) && (tensor.count > 1) == (weights != NULL) &&
           (!weights || (unsigned __int128)tensor.count * tlu_type_size(type) == weights->size) &&
           has_sound_elements(&tensor, node->type == TLU_INTEGER);
}

static bool take_words(Unpacker *self, const TluNodeRow *row, TluNetNode *node) {
    const int64_t *dims = take(self, TLU_WORD_ROWS, (uint64_t)MAX(row->rank, 0)),
                  *operands = take(self, TLU_WORD_ROWS, row->operands),
                  *attributes = take(self, TLU_WORD_ROWS, row->attributes),
                  *factors = take(self, TLU_WORD_ROWS, 3 * (uint64_t)row->batch_axes);
    if (!factors || row->rank > TLU_MAX_RANK || row->batch_axes > TLU_MAX_RANK)
        return false;
    memcpy(node->shape.dims, dims, (size_t)MAX(row->rank, 0) * sizeof *dims);
    node->attributes = attributes;
    node->operands = tlu_new(self->net->arena, TluNetNode *, row->operands);
    for (uint32_t k = 0; k < row->operands; k++) {
        if (operands[k] < -1 || operands[k] >= self->net->nodes->len)
            return false;
        node->operands[k] = operands[k] < 0 ? NULL : tlu_net_node(self->net, (size_t)operands[k]);
    }
    TluBatching batching = {.count = (int)row->batch_axes};
    for (int i = 0; i < batching.count; i++, factors += 3)
        batching.at[i] = (TluFreeFactor){(TluSymbols)factors[0],
                                         (int)CLAMP(factors[1], -1, TLU_MAX_RANK), factors[2]};
    node->batching = batching.count ? keep(self, &batching, sizeof batching) : NULL;
    return true;
}

static bool take_label(Unpacker *self, TluNetNode *node) {
    const int64_t *words = take(self, TLU_WORD_ROWS, 2);
    if (!words)
        return false;
    TluLabel label = {take_text(self), .scale = (int32_t)CLAMP(words[0], -1, INT32_MAX)};
    label.repair = take_text(self);
    memcpy(&label.exponent, &words[1], sizeof label.exponent);
    node->label = keep(self, &label, sizeof label);
    return true;
}

static bool add_node(Unpacker *self, const TluNodeRow *row) {
    bool is_constant = row->op == TLU_NET_CONSTANT;
    TluNetNode node = {
        row->op,       row->variant,    row->is_tensor,         .type = (TluType)row->type,
        row->operands, row->attributes, .shape.rank = row->rank};
    const TluWeightRow *weights =
        row->weights ? tlu_rows_at(&self->rows[TLU_WEIGHT_ROWS], row->weights, 1) : NULL;
    TluProgram program = {take(self, TLU_NET_CODE_ROWS, row->instructions), row->instructions,
                          row->operands, 0};
    void *number = take(self, TLU_WORD_ROWS, is_constant && !weights);
    if (!program.code || (row->weights && !weights) || !take_words(self, row, &node) ||
        (is_constant && !set_elements(self, &node, (TluType)row->element_type, weights, number)))
        return false;
    TluSpelling spelling = {.inputs = row->spelt_inputs};
    const char **texts[] = {&node.name, &node.layer, &node.op_type, &spelling.warning,
                            &spelling.refusal};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = take_text(self);
    if (row->has_label && !take_label(self, &node))
        return false;
    spelling.bytes = weights && !is_constant ? bytes_of(self, weights) : NULL;
    node.spelling = spelling.bytes ? keep(self, &spelling, sizeof spelling) : NULL;
    node.program = program.length ? keep(self, &program, sizeof program) : NULL;
    TluNetNode *added = tlu_net_add(self->net, node);
    if (node.op == TLU_NET_INPUT)
        g_ptr_array_add(self->net->inputs, added);
    return true;
}

static bool add_rows(Unpacker *self, GError **error) {
    TluNet *net = self->net;
    for (const TluNodeRow *row; (row = take(self, TLU_NODE_ROWS, 1));)
        if (!add_node(self, row))
            return tlu_bad_input(error, "node %%%u of the net is malformed", net->nodes->len);
    for (const uint32_t *id; (id = take(self, TLU_OUTPUT_ROWS, 1));) {
        if (*id >= net->nodes->len)
            return tlu_bad_input(error, "an output of the net is not one of its nodes");
        g_ptr_array_add(net->outputs, tlu_net_node(net, *id));
    }
    for (const TluHazardRow *it; (it = take(self, TLU_HAZARD_ROWS, 1));) {
        if (it->node >= net->nodes->len)
            return tlu_bad_input(error, "a hazard of the net is not at one of its nodes");
        g_array_append_vals(net->hazards,
                            &(TluHazard){it->risk, tlu_net_node(net, it->node), it->lo, it->hi}, 1);
    }
    g_array_append_vals(net->symbols, self->rows[TLU_SYMBOL_ROWS].data,
                        (guint)self->rows[TLU_SYMBOL_ROWS].count);
    const TluWeightRow *envelope = take(self, TLU_WEIGHT_ROWS, 1);
    net->envelope = envelope ? bytes_of(self, envelope) : NULL;
    for (TluDataset it = TLU_WORD_ROWS; it <= TLU_NET_CODE_ROWS; it++)
        if (!envelope || self->taken[it] != self->rows[it].count)
            return tlu_bad_input(error, "the datasets of the net do not fit its nodes");
    return true;
}

TluNet *tlu_net_unpack(const TluRows *rows, const TluPlan *plan, GError **error) {
    Unpacker self = {tlu_net_new(tlu_arena_new()), .rows = rows};
    if (add_rows(&self, error) && tlu_net_check(self.net, plan, error))
        return self.net;
    tlu_arena_free(self.net->arena);
    return NULL;
}

bool tlu_weights_place(const TluRows *rows, const char *data, uint64_t size, bool is_mapped,
                       GError **error) {
    TluWeightRow *it = rows[TLU_WEIGHT_ROWS].data, *end = it + rows[TLU_WEIGHT_ROWS].count;
    for (; it < end && it->size <= size; data += it->size, size -= it->size, it++)
        *it = (TluWeightRow){it->size, it->hash, data, .is_mapped = is_mapped};
    return (it == end && !size) ||
           tlu_bad_input(error, "its weights are not as long as their index says");
}
