#include "src/exec/batches.h"

#include <inttypes.h>

// Symbols that are broadcast together are one batch, and have the same `peers`. The pieces are
// counted by nested loops. Batches that no tensor has together share a loop, so that the pieces do
// not multiply.
typedef struct {
    int64_t size, extent;      // in the arrays, and in the net
    const TluNetNode *input;   // that gave the size
    TluSymbols peers, crossed; // the second are those that some tensor has beside it
    int loop;
} Symbol;

struct TluBatches {
    int64_t samples; // along the leading axis; negative if there is none
    Symbol symbols[TLU_MAX_SYMBOLS];
    TluSymbols varying; // those whose size is not 1
    int loops;
    int64_t counts[TLU_MAX_SYMBOLS], periods[TLU_MAX_SYMBOLS + 1]; // of each loop, innermost first
};

// The first symbol of the set from `k` on, or -1.
static int next_symbol(TluSymbols set, int k) {
    return k < TLU_MAX_SYMBOLS && set >> k ? k + __builtin_ctzll(set >> k) : -1;
}

static int factor_count(const TluNetNode *node) {
    return node->batching ? node->batching->count : 0;
}

// The symbol that gives a factor its size.
static const Symbol *symbol_of(const TluBatches *self, const TluFreeFactor *factor) {
    TluSymbols varying = factor->symbols & self->varying;
    return &self->symbols[__builtin_ctzll(varying ? varying : factor->symbols)];
}

static int64_t pieces_of(const Symbol *symbol) {
    return (symbol->size + symbol->extent - 1) / symbol->extent;
}

static TluAxes batch_axes(const TluNetNode *node) {
    TluAxes axes = 0;
    for (int i = 0; i < factor_count(node); i++)
        axes |= TLU_AXIS(node->batching->at[i].axis);
    return axes;
}

static bool refuse_shape(const TluNetNode *input, const TluShape *given, GError **error) {
    g_autoptr(GString) dims = g_string_new(NULL);
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (batch_axes(input) & TLU_AXIS(axis))
            g_string_append_printf(dims, "%sany", axis ? "," : "");
        else
            g_string_append_printf(dims, "%s%" PRId64, axis ? "," : "", input->shape.dims[axis]);
    return tlu_bad_input(error, "'%s' has the shape %s, but the model takes [%s], or [samples%s%s]",
                         input->name, tlu_shape_text(given).text, dims->str, dims->len ? "," : "",
                         dims->str);
}

// In an input, each batch is a whole axis. A net from an artifact might say otherwise.
static bool check_input_axes(const TluBatches *self, const TluNetNode *input, GError **error) {
    bool is_sound = __builtin_popcount(batch_axes(input)) == factor_count(input);
    for (int i = 0; i < factor_count(input); i++) {
        const TluFreeFactor *it = &input->batching->at[i];
        is_sound &= it->inner == 1 && __builtin_popcountll(it->symbols) == 1 &&
                    input->shape.dims[it->axis] == symbol_of(self, it)->extent;
    }
    return is_sound || tlu_bad_input(error, "the batch axes of '%s' make no sense", input->name);
}

static bool read_sizes(TluBatches *self, const TluNetNode *input, const TluShape *given,
                       const TluNetNode **sampled, GError **error) {
    int extra = given->rank - input->shape.rank;
    bool fits = extra == 0 || extra == 1;
    for (int axis = 0; fits && axis < input->shape.rank; axis++)
        fits = batch_axes(input) & TLU_AXIS(axis) ||
               given->dims[extra + axis] == input->shape.dims[axis];
    if (!fits)
        return refuse_shape(input, given, error);
    if (extra && *sampled && given->dims[0] != self->samples)
        return tlu_bad_input(error, "'%s' has %" PRId64 " samples, but '%s' has %" PRId64,
                             input->name, given->dims[0], (*sampled)->name, self->samples);
    self->samples = extra ? given->dims[0] : self->samples;
    *sampled = extra ? input : *sampled;
    for (int i = 0; i < factor_count(input); i++) {
        const TluFreeFactor *factor = &input->batching->at[i];
        Symbol *symbol = &self->symbols[__builtin_ctzll(factor->symbols)];
        int64_t size = given->dims[extra + factor->axis];
        if (symbol->input && size != symbol->size)
            return tlu_bad_input(error,
                                 "'%s' has a batch of %" PRId64 ", but '%s' has one of %" PRId64,
                                 input->name, size, symbol->input->name, symbol->size);
        symbol->input = input;
        symbol->size = size;
        self->varying |= size != 1 ? factor->symbols : 0;
    }
    return true;
}

static bool unite(TluBatches *self, TluSymbols symbols, GError **error) {
    const Symbol *first = &self->symbols[symbols ? __builtin_ctzll(symbols) : 0];
    TluSymbols peers = 0;
    for (int k = 0; (k = next_symbol(symbols, k)) >= 0; k++) {
        const Symbol *it = &self->symbols[k];
        if (it->size != first->size)
            return tlu_bad_input(error,
                                 "'%s' has a batch of %" PRId64 " and '%s' one of %" PRId64
                                 ", but the model broadcasts them together",
                                 first->input->name, first->size, it->input->name, it->size);
        peers |= it->peers;
    }
    for (int k = 0; (k = next_symbol(peers, k)) >= 0; k++)
        self->symbols[k].peers = peers;
    return true;
}

static bool cross(TluBatches *self, const TluNetNode *node, GError **error) {
    for (int i = 0; i < factor_count(node); i++)
        for (int j = 0; j < factor_count(node); j++) {
            TluSymbols own = symbol_of(self, &node->batching->at[i])->peers & self->varying;
            TluSymbols other = symbol_of(self, &node->batching->at[j])->peers & self->varying;
            if (i != j && own & other)
                return tlu_bad_input(error,
                                     "'%s' pairs each sample of a batch with every other; "
                                     "give one sample at a time",
                                     node->name);
            for (int k = 0; i != j && (k = next_symbol(own, k)) >= 0; k++)
                self->symbols[k].crossed |= other;
        }
    return true;
}

static bool nest_loops(TluBatches *self, GError **error) {
    TluSymbols members[TLU_MAX_SYMBOLS] = {0};
    for (int k = 0; (k = next_symbol(self->varying, k)) >= 0; k++) {
        Symbol *it = &self->symbols[k];
        while (!(members[it->loop] & it->peers) && members[it->loop] & it->crossed)
            it->loop++;
        members[it->loop] |= it->peers;
        self->counts[it->loop] = MAX(self->counts[it->loop], MAX(pieces_of(it), 1));
        self->loops = MAX(self->loops, it->loop + 1);
    }
    int64_t all;
    self->periods[0] = 1;
    for (int i = 0; i < self->loops; i++)
        if (__builtin_mul_overflow(self->periods[i], self->counts[i], &self->periods[i + 1]) ||
            __builtin_mul_overflow(self->periods[i + 1], self->samples, &all))
            return tlu_bad_input(error, "the batches are too large together");
    return true;
}

// Whether the factors of each axis divide it. An input's factor must be its whole axis.
static bool has_sound_factors(const TluBatches *self, const TluNetNode *node) {
    int64_t done[TLU_MAX_RANK] = {0};
    for (int i = tlu_shape_count(&node->shape) > 0 ? factor_count(node) : 0; i-- > 0;) {
        const TluFreeFactor *it = &node->batching->at[i];
        int64_t before = done[it->axis], *own = &done[it->axis],
                extent = node->shape.dims[it->axis];
        if (!it->inner || it->inner % MAX(before, 1) ||
            __builtin_mul_overflow(it->inner, symbol_of(self, it)->extent, own) || extent % *own ||
            (node->op == TLU_NET_INPUT &&
             (before || it->inner > 1 || *own != extent || it->symbols & (it->symbols - 1))))
            return false;
    }
    return true;
}

static bool check_factors(const TluBatches *self, const GPtrArray *nodes, GError **error) {
    for (guint i = 0; i < nodes->len; i++)
        if (!has_sound_factors(self, nodes->pdata[i]))
            return tlu_bad_input(error, "the batch axes of '%s' do not fit its shape",
                                 ((TluNetNode *)nodes->pdata[i])->name);
    return true;
}

const TluBatches *tlu_batches_new(TluArena *arena, const TluNet *net, const TluShape *const *shapes,
                                  const bool *is_used, const GPtrArray *wanted, GError **error) {
    TluBatches *self = tlu_new(arena, TluBatches, 1);
    const TluNetNode *sampled = NULL;
    bool is_sound = true;
    self->samples = -1;
    for (guint k = 0; k < MIN(net->symbols->len, TLU_MAX_SYMBOLS); k++)
        self->symbols[k] = (Symbol){1, MAX(g_array_index(net->symbols, TluNetSymbol, k).extent, 1),
                                    .peers = TLU_SYMBOL(k)};
    for (guint i = 0; is_sound && i < net->inputs->len; i++)
        is_sound = check_input_axes(self, net->inputs->pdata[i], error) &&
                   read_sizes(self, net->inputs->pdata[i], shapes[i], &sampled, error);
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        for (int k = 0; is_sound && is_used[i] && k < factor_count(node); k++)
            is_sound = unite(self, node->batching->at[k].symbols & self->varying, error);
    }
    for (guint i = 0; is_sound && i < net->nodes->len; i++)
        is_sound = !is_used[i] || cross(self, tlu_net_node(net, i), error);
    return is_sound && check_factors(self, net->inputs, error) &&
                   check_factors(self, wanted, error) && nest_loops(self, error)
               ? self
               : NULL;
}

int64_t tlu_batches_pieces(const TluBatches *batches) {
    for (int k = 0; (k = next_symbol(batches->varying, k)) >= 0; k++)
        if (!batches->symbols[k].size)
            return 0;
    return batches->periods[batches->loops] * (batches->samples < 0 ? 1 : batches->samples);
}

// The factors of a net from an artifact may be wrong, and must then not lead outside an array.
bool tlu_batches_shape(const TluBatches *batches, const TluNetNode *node, TluShape *shape,
                       GError **error) {
    int extra = batches->samples >= 0;
    if (node->shape.rank + extra > TLU_MAX_RANK)
        return tlu_bad_input(error, "with an axis of samples, '%s' would have more than %d axes",
                             node->name, TLU_MAX_RANK);
    *shape = tlu_shape_align(&node->shape, node->shape.rank + extra);
    shape->dims[0] = extra ? batches->samples : shape->dims[0];
    int64_t done[TLU_MAX_RANK] = {0};
    for (int i = factor_count(node); i-- > 0;) {
        const TluFreeFactor *it = &node->batching->at[i];
        const Symbol *symbol = symbol_of(batches, it);
        int64_t *extent = &shape->dims[extra + it->axis], own = node->shape.dims[it->axis];
        if (own && (!it->inner || it->inner % MAX(done[it->axis], 1) ||
                    __builtin_mul_overflow(it->inner, symbol->extent, &done[it->axis]) ||
                    own % done[it->axis] ||
                    __builtin_mul_overflow(*extent / symbol->extent, symbol->size, extent)))
            return tlu_bad_input(error, "the batch does not fit the shape of '%s'", node->name);
    }
    return true;
}

static int64_t turn_of(const TluBatches *self, int loop, int64_t piece) {
    return self->loops ? piece / self->periods[loop] % self->counts[loop] : 0;
}

// Where an index along an axis of the piece lies along that axis of the array.
static int64_t locate(const TluBatches *self, const TluNetNode *node, int64_t piece, int axis,
                      int64_t index) {
    int64_t found = 0, scale = 1, done = 1;
    for (int i = factor_count(node); i-- > 0;) {
        const TluFreeFactor *it = &node->batching->at[i];
        const Symbol *symbol = symbol_of(self, it);
        if (it->axis != axis)
            continue;
        int64_t sample = turn_of(self, symbol->loop, piece) * symbol->extent +
                         index / it->inner % symbol->extent;
        found += index % it->inner / done * scale;
        scale *= it->inner / done;
        found += MIN(sample, symbol->size - 1) * scale;
        scale *= symbol->size;
        done = it->inner * symbol->extent;
    }
    return found + index / done * scale;
}

// Copies a run of elements at a time, since all after the last batch axis are neighbours in both.
static void copy_piece(const TluBatches *self, const TluNetNode *node, int64_t piece,
                       const TluTensor *from, TluTensor *to, bool is_to_array) {
    const TluShape *own = &node->shape, *whole = is_to_array ? &to->shape : &from->shape;
    int extra = whole->rank - own->rank;
    int axes = batch_axes(node) ? (int)g_bit_storage(batch_axes(node)) : 0;
    int64_t run = tlu_shape_span(own, axes, own->rank), count = tlu_shape_count(own);
    for (int64_t first = 0; first < count; first += run) {
        int64_t place = 0, stride = run, rest = first / run;
        for (int axis = axes; axis-- > 0; rest /= own->dims[axis]) {
            place += locate(self, node, piece, axis, rest % own->dims[axis]) * stride;
            stride *= whole->dims[extra + axis];
        }
        place += extra ? piece / self->periods[self->loops] * stride : 0;
        tlu_tensor_copy(to, is_to_array ? place : first, from, is_to_array ? first : place, run);
    }
}

void tlu_batches_cut(const TluBatches *batches, const TluNetNode *node, int64_t piece,
                     const TluTensor *array, TluTensor *tensor) {
    copy_piece(batches, node, piece, array, tensor, false);
}

void tlu_batches_paste(const TluBatches *batches, const TluNetNode *node, int64_t piece,
                       const TluTensor *tensor, TluTensor *array) {
    int64_t turns[TLU_MAX_SYMBOLS] = {0}; // of each loop, in which the node has new elements
    for (int i = 0; i < factor_count(node); i++) {
        const Symbol *symbol = symbol_of(batches, &node->batching->at[i]);
        turns[symbol->loop] = MAX(turns[symbol->loop], pieces_of(symbol));
    }
    for (int loop = 0; loop < batches->loops; loop++)
        if (turn_of(batches, loop, piece) >= MAX(turns[loop], 1))
            return;
    copy_piece(batches, node, piece, tensor, array, true);
}
