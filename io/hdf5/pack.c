// Turns a net into rows, and hashes and writes its weights.
#include "io/hdf5/net.h"
#include "io/hdf5/stream.h"
#include "src/net/hashes.h"

struct TluPackedNet {
    TluNet *net;
    bool keeps_weights;
    GThread *thread; // NULL once it has been joined
    GArray *lists[TLU_DATASETS];
    TluRows rows[TLU_DATASETS];
    GHashTable *numbers; // the row of /weight_index for each address of weights
};

static TluTensor tensor_of(const TluWeightRow *it) {
    return it->packed ? *it->packed
                      : (TluTensor){TLU_UINT8, .count = (int64_t)it->size, (void *)it->data};
}

static void add_to_stream(void *stream, const void *bytes, size_t size) {
    tlu_stream_add(stream, bytes, size);
}

// Returns their row. Weights that several nodes share are hashed and stored once.
static uint32_t add_weights(TluPackedNet *self, const TluTensor *tensor, bool is_mapped) {
    GArray *index = self->lists[TLU_WEIGHT_ROWS];
    TluWeightRow row = {(uint64_t)tensor->count * tlu_type_size(tensor->type), .data = tensor->data,
                        is_mapped, tensor->is_packed ? tensor : NULL};
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(self->numbers, row.data));
    if (known && g_array_index(index, TluWeightRow, known).size == row.size)
        return known;
    row.hash = tlu_net_tensor_hash(self->net, tensor, is_mapped);
    g_hash_table_insert(self->numbers, tensor->data, GUINT_TO_POINTER(index->len));
    return g_array_append_val(index, row)->len - 1;
}

static void add_words(TluPackedNet *self, const TluNetNode *node, const TluShape *shape) {
    GArray *words = self->lists[TLU_WORD_ROWS];
    int64_t word = 0;
    if (node->tensor && node->tensor->count == 1)
        memcpy(&word, node->tensor->data, tlu_type_size(node->tensor->type));
    g_array_append_vals(words, &word, node->tensor && node->tensor->count <= 1);
    g_array_append_vals(words, shape->dims, MAX(shape->rank, 0));
    for (uint32_t k = 0; k < node->operand_count; k++)
        g_array_append_vals(words,
                            &(int64_t){node->operands[k] ? (int64_t)node->operands[k]->id : -1}, 1);
    g_array_append_vals(words, node->attributes, node->attribute_count);
    for (int i = 0; node->batching && i < node->batching->count; i++) {
        const TluFreeFactor *it = &node->batching->at[i];
        g_array_append_vals(words, (int64_t[]){(int64_t)it->symbols, it->axis, it->inner}, 3);
    }
}

static void add_text(TluPackedNet *self, const char *text) {
    text = text ? text : "";
    g_array_append_vals(self->lists[TLU_TEXT_ROWS], text, (guint)strlen(text) + 1);
}

static void add_label(TluPackedNet *self, const TluLabel *label) {
    int64_t words[] = {label->scale, 0};
    memcpy(&words[1], &label->exponent, sizeof label->exponent);
    g_array_append_vals(self->lists[TLU_WORD_ROWS], words, G_N_ELEMENTS(words));
    add_text(self, label->op);
    add_text(self, label->repair);
}

static void add_node(TluPackedNet *self, const TluNetNode *node) {
    const TluTensor *tensor = node->tensor;
    const TluShape *shape = tensor ? &tensor->shape : &node->shape;
    TluSpelling spelling = node->spelling ? *node->spelling : (TluSpelling){0};
    TluProgram program = node->program ? *node->program : (TluProgram){0};
    const TluTensor *weights = tensor && tensor->count > 1 ? tensor : spelling.bytes;
    TluNodeRow row = {node->op,
                      node->variant,
                      node->is_tensor,
                      node->label != NULL,
                      (int32_t)node->type,
                      tensor ? (int32_t)tensor->type : 0,
                      shape->rank,
                      node->operand_count,
                      node->attribute_count,
                      node->batching ? (uint32_t)node->batching->count : 0,
                      program.length,
                      spelling.inputs,
                      .weights = weights ? add_weights(self, weights, node->is_mapped) : 0};
    g_array_append_val(self->lists[TLU_NODE_ROWS], row);
    g_array_append_vals(self->lists[TLU_NET_CODE_ROWS], program.code, program.length);
    add_words(self, node, shape);
    const char *texts[] = {node->name, node->layer, node->op_type, spelling.warning,
                           spelling.refusal};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        add_text(self, texts[i]);
    if (node->label)
        add_label(self, node->label);
}

static void *pack(void *data) {
    TluPackedNet *self = data;
    const TluNet *net = self->net;
    add_weights(self, net->envelope, false);
    for (guint i = 0; i < net->nodes->len; i++)
        add_node(self, tlu_net_node(net, i));
    for (guint i = 0; i < net->outputs->len; i++)
        g_array_append_val(self->lists[TLU_OUTPUT_ROWS],
                           ((TluNetNode *)net->outputs->pdata[i])->id);
    g_array_append_vals(self->lists[TLU_SYMBOL_ROWS], net->symbols->data, net->symbols->len);
    for (guint i = 0; i < net->hazards->len; i++) {
        TluHazard it = g_array_index(net->hazards, TluHazard, i);
        g_array_append_vals(self->lists[TLU_HAZARD_ROWS],
                            &(TluHazardRow){it.risk, it.x->id, it.lo, it.hi}, 1);
    }
    for (TluDataset it = TLU_NODE_ROWS; it < TLU_DATASETS; it++)
        self->rows[it] = (TluRows){self->lists[it]->data, .count = self->lists[it]->len};
    if (!self->keeps_weights)
        tlu_arena_free(net->arena);
    return NULL;
}

const TluRows *tlu_packed_net_rows(TluPackedNet *packed) {
    g_clear_pointer(&packed->thread, g_thread_join);
    return packed->rows;
}

static void finish(void *packed) {
    tlu_packed_net_rows(packed);
    g_hash_table_unref(((TluPackedNet *)packed)->numbers);
}

TluPackedNet *tlu_net_pack(TluPlan *plan, bool keeps_weights) {
    TluPackedNet *self = tlu_new(plan->arena, TluPackedNet, 1);
    *self = (TluPackedNet){keeps_weights ? plan->net : g_steal_pointer(&plan->net), keeps_weights,
                           .numbers = g_hash_table_new(NULL, NULL)};
    plan->net_arena = plan->net ? plan->net_arena : NULL; // or else the thread frees it
    for (TluDataset it = TLU_NODE_ROWS; it < TLU_DATASETS; it++)
        self->lists[it] = tlu_arena_array(plan->arena, tlu_schema(plan->arena, it).row_size);
    self->thread = g_thread_new("pack", pack, self);
    return tlu_arena_adopt(plan->arena, self, finish);
}

bool tlu_weights_write(hid_t file, TluPackedNet *packed) {
    const TluRows *index = &tlu_packed_net_rows(packed)[TLU_WEIGHT_ROWS];
    const TluWeightRow *first = index->data,
                       *end = packed->keeps_weights ? first + index->count : first;
    hsize_t total = 0;
    for (const TluWeightRow *it = first; it < end; it++)
        total += it->size;
    TluStream stream = tlu_stream_open(file, TLU_WEIGHTS_PATH, H5T_STD_U8LE, total);
    for (const TluWeightRow *it = first; it < end && !stream.has_failed; it++) {
        TluTensor tensor = tensor_of(it);
        tlu_tensor_feed(&tensor, it->is_mapped, add_to_stream, &stream);
    }
    return tlu_stream_close(&stream);
}

bool tlu_weights_have_hashes(const TluRows *rows) {
    const TluWeightRow *index = rows[TLU_WEIGHT_ROWS].data;
    for (size_t i = 0; i < rows[TLU_WEIGHT_ROWS].count && index[i].data; i++) {
        TluTensor tensor = tensor_of(&index[i]);
        TluHash found = tlu_tensor_hash(&tensor, index[i].is_mapped);
        if (!tlu_hash_equal(&found, &index[i].hash))
            return false;
    }
    return true;
}

const char *tlu_net_rows_compare(const TluRows *a, const TluRows *b, bool is_strict) {
    for (TluDataset it = TLU_NODE_ROWS; it < TLU_DATASETS; it++) {
        TluSchema schema = tlu_schema(NULL, it);
        if ((is_strict || it != TLU_TEXT_ROWS) &&
            !tlu_records_equal(&schema, a[it], b[it], !is_strict && it == TLU_WEIGHT_ROWS))
            return it == TLU_WEIGHT_ROWS ? "weights" : "nodes";
    }
    return NULL;
}
