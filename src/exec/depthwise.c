// A padded channel is treated as one long row, so that the loops are long however small the image
// is. The sums that start in the padding, or between two strides, are made too and then dropped.
#include "src/exec/depthwise.h"

#include "src/base/clones.h"
#include "src/exec/parallel.h"
#include "src/net/product.h"

enum {
    LANES = 8,
    VECTORS = 4,   // of sums at a time
    MAX_WASTE = 8, // sums that are made for each that is kept
    TILE_SUMS = 1 << 14,
};

typedef uint32_t Vector
    __attribute__((vector_size(LANES * sizeof(uint32_t)), aligned(4), may_alias));

struct TluDepthwise {
    TluGrid grid;
    int64_t channels, span; // the places lie within the first `span` elements of a padded channel
    int zero;
    uint32_t *weights; // less their zero point
    uint32_t *biases;
};

static bool read_weights(TluArena *arena, const TluNetNode *node, TluDepthwise *self) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluTensor *given = node->operands[TLU_RIGHT]->tensor;
    const TluField *centred =
        tlu_field_combine(scratch, tlu_minus, tlu_field_from_tensor(scratch, given),
                          tlu_operand_field(scratch, node, TLU_RIGHT_ZERO));
    centred = tlu_tensor_expand(scratch, centred, &given->shape);
    if (!tlu_arena_check(scratch, NULL) ||
        !(tlu_bounds_reach((TluBounds){centred, centred}) <= INT32_MAX))
        return false;
    TluTensor *weights = tlu_tensor_new(arena, TLU_INT32, &given->shape);
    tlu_tensor_write(weights, 0, weights->count, centred->data);
    self->weights = weights->data;
    return true;
}

const TluDepthwise *tlu_depthwise_new(TluArena *arena, const TluNetNode *node,
                                      const TluGrid *grid) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluField *zero = tlu_operand_field(scratch, node, TLU_LEFT_ZERO);
    const TluTensor *bias = tlu_tensor_compact(scratch, node->operands[TLU_BIAS]->tensor);
    TluRows places = grid->places;
    int64_t channels = node->shape.dims[1];
    if (node->variant != TLU_CONVOLVE_FORWARD || !node->operands[TLU_RIGHT]->tensor ||
        node->sliding->groups != channels || node->operands[TLU_LEFT]->shape.dims[1] != channels ||
        zero->count != 1 || !(fabs(*tlu_field_values(zero)) <= UINT8_MAX) ||
        tlu_field_axes(bias, node->shape.rank) & ~TLU_AXIS(1) || !tlu_rows_size(places))
        return NULL;
    TluDepthwise self = {
        *grid, channels, places.starts[places.count - 1] + (places.length - 1) * places.stride + 1,
        (int)*tlu_field_values(zero), .biases = tlu_new(arena, uint32_t, channels)};
    for (int64_t c = 0; c < channels; c++)
        self.biases[c] = (uint32_t)tlu_tensor_get_int(bias, c % bias->count);
    return self.span <= MAX_WASTE * tlu_rows_size(places) && read_weights(arena, node, &self)
               ? tlu_arena_copy(arena, &self, 1, sizeof self)
               : NULL;
}

bool tlu_depthwise_takes(const TluEvaluating *at) {
    const TluTensor *x = at->operands[TLU_LEFT];
    return tlu_type_bits(x->type) == 8 && !x->is_packed && at->result->type == TLU_INT32;
}

// A short row is copied as one vector, which writes past its end. A call would cost far more.
TLU_INLINE void copy_row(const uint32_t *from, int64_t count, uint32_t *to) {
    if (count <= LANES)
        *(Vector *)to = *(const Vector *)from;
    else
        memcpy(to, from, (size_t)count * sizeof *to);
}

TLU_INLINE void pad(TluRows rows, const uint32_t *from, uint32_t *restrict padded) {
    for (int64_t row = 0; row < rows.count; row++, from += rows.length) {
        uint32_t *to = padded + rows.starts[row];
        copy_row(from, rows.length, to);
        *(Vector *)(to + rows.length) = (Vector){0}; // whatever the copy spilt
    }
}

TLU_INLINE void keep(TluRows places, const uint32_t *sums, uint32_t *restrict to) {
    for (int64_t row = 0; row < places.count; row++, to += places.length) {
        const uint32_t *from = sums + places.starts[row];
        if (places.stride == 1)
            copy_row(from, places.length, to);
        for (int64_t i = 0; places.stride != 1 && i < places.length; i++)
            to[i] = from[i * places.stride];
    }
}

// Unsigned sums wrap, so the result is exact whenever int32 holds it.
TLU_INLINE void correlate(const TluDepthwise *self, int64_t channel, const uint32_t *padded,
                          uint32_t *restrict sums) {
    const uint32_t *weights = self->weights + channel * self->grid.tap_count;
    for (int64_t first = 0; first < self->span; first += VECTORS * LANES) {
        Vector own[VECTORS] = {{0}};
        for (int64_t tap = 0; tap < self->grid.tap_count; tap++)
            for (int k = 0; k < VECTORS; k++)
                own[k] +=
                    weights[tap] * ((const Vector *)(padded + first + self->grid.taps[tap]))[k];
        for (int k = 0; k < VECTORS; k++)
            ((Vector *)(sums + first))[k] = own[k] + self->biases[channel];
    }
}

typedef struct {
    const TluDepthwise *depthwise;
    const TluEvaluating *at;
    int64_t planes, tile; // the channels of all samples, and of one tile
} Work;

// `room` has four parts of `size` numbers each, of which the first is 0.
TLU_VECTORISED static void convolve(const Work *work, int64_t first, uint32_t *room, int64_t size) {
    const TluDepthwise self = *work->depthwise;
    const TluTensor *x = work->at->operands[TLU_LEFT];
    uint32_t *padded = room, *centred = room + size, *sums = room + 2 * size,
             *kept = room + 3 * size;
    int64_t inputs = tlu_rows_size(self.grid.channel), outputs = tlu_rows_size(self.grid.places);
    int sign = tlu_type_is_signed(x->type) ? 0x80 : 0;
    for (int64_t plane = first; plane < MIN(first + work->tile, work->planes); plane++) {
        const uint8_t *bytes = (const uint8_t *)x->data + plane * inputs;
        for (int64_t i = 0; i < inputs; i++)
            centred[i] = (uint32_t)((bytes[i] ^ sign) - sign - self.zero);
        pad(self.grid.channel, centred, padded);
        correlate(&self, plane % self.channels, padded, sums);
        keep(self.grid.places, sums, kept);
        memcpy((uint32_t *)work->at->result->data + plane * outputs, kept,
               (size_t)outputs * sizeof *kept);
    }
}

static bool convolve_tile(void *data, int64_t tile, GError **error) {
    const Work *work = data;
    int64_t size = work->depthwise->grid.size + (VECTORS + 1) * LANES;
    g_autofree uint32_t *room = tlu_scratch_new(4 * size, sizeof *room, error);
    if (room)
        convolve(work, tile * work->tile, memset(room, 0, (size_t)size * sizeof *room), size);
    return room != NULL;
}

bool tlu_depthwise_evaluate(const TluDepthwise *depthwise, TluEvaluating *at, GError **error) {
    Work work = {depthwise, at, tlu_shape_span(&at->result->shape, 0, 2),
                 TILE_SUMS / depthwise->span + 1};
    return tlu_parallel_for((work.planes + work.tile - 1) / work.tile, convolve_tile, &work, error);
}
