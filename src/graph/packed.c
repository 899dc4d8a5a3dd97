#include "src/graph/packed.h"

#include <math.h>

#include "src/base/clones.h"
#include "src/program/program.h"

enum { RUN = 256 };

static const TluTensor *tensor_of(TluArena *arena, const void *decoder, size_t size, TluType type,
                                  const TluShape *shape) {
    TluTensor tensor = {type, *shape, tlu_shape_count(shape),
                        tlu_arena_copy(arena, decoder, 1, size), .is_packed = true};
    const TluTensor *packed = tlu_arena_copy(arena, &tensor, 1, sizeof tensor);
    return tensor.count > 1 ? packed : tlu_tensor_unpack(arena, packed);
}

typedef struct {
    TluDecoder decoder;
    const uint8_t *bytes;
    int bits, sign; // the value of the sign bit, or 0
} Bits;

static void read_bits(const TluDecoder *decoder, int64_t first, int64_t stride, int64_t count,
                      double *out) {
    const Bits self = *(const Bits *)decoder;
    int mask = (1 << self.bits) - 1;
    for (int64_t i = 0, at = first * self.bits; i < count; i++, at += stride * self.bits)
        out[i] = ((self.bytes[at >> 3] >> (at & 7) & mask) ^ self.sign) - self.sign;
}

const TluTensor *tlu_packed_bits(TluArena *arena, const void *bytes, int bits, TluType type,
                                 const TluShape *shape) {
    Bits self = {{read_bits}, bytes, bits, tlu_type_is_signed(type) << (bits - 1)};
    return tensor_of(arena, &self, sizeof self, type, shape);
}

typedef struct {
    TluDecoder decoder;
    TluBlocked blocked;
    int64_t extent, inner; // of the axis, and of all those after it
    double factor;         // 0 unless the elements are rounded
} Blocks;

// A run of elements along which each of the three tensors has one stride.
typedef struct {
    int64_t outer, along, inner; // of the first
    int64_t count;
    int way; // the one of those three that changes
} Run;

static Run run_at(const Blocks *self, int64_t first, int64_t stride, int64_t most) {
    int64_t line = first / self->inner, block = self->blocked.block;
    Run run = {line / self->extent, line % self->extent, first % self->inner, 1, 0};
    if (stride == self->extent * self->inner)
        run.count = most;
    else if (stride == self->inner)
        run = (Run){run.outer, run.along, run.inner,
                    MIN(block - run.along % block, self->extent - run.along), 1};
    else if (stride == 1)
        run = (Run){run.outer, run.along, run.inner, self->inner - run.inner, 2};
    run.count = MIN(run.count, most);
    return run;
}

// `block` is 1 for the codes.
static void read_run(const TluStrided *from, Run run, int64_t block, double *out) {
    int64_t strides[] = {from->outer, block > 1 ? 0 : from->along, from->inner};
    tlu_tensor_read(from->tensor,
                    run.outer * from->outer + run.along / block * from->along +
                        run.inner * from->inner,
                    strides[run.way], run.count, out);
}

TLU_VECTORISED static void scale_run(const Blocks *self, int64_t count, const double *zeros,
                                     const double *scales, double *restrict out) {
    TluPrecision precision = tlu_type_precision(self->blocked.type);
    double factor = self->factor;
    for (int64_t i = 0; precision == TLU_F32 && i < count; i++)
        out[i] = (float)((out[i] - zeros[i]) * scales[i]);
    for (int64_t i = 0; precision != TLU_F32 && i < count; i++)
        out[i] = tlu_round((out[i] - zeros[i]) * scales[i], precision);
    for (int64_t i = 0; factor && i < count; i++) // the sum is exact, since a float has 24 bits
        out[i] = trunc(out[i] * factor + copysign(0.5, out[i])) + 0.0;
}

static void read_blocks(const TluDecoder *decoder, int64_t first, int64_t stride, int64_t count,
                        double *out) {
    const Blocks *self = (const Blocks *)decoder;
    double zeros[RUN], scales[RUN];
    for (int64_t done = 0; done < count;) {
        Run run = run_at(self, first + done * stride, stride, MIN(count - done, RUN));
        read_run(&self->blocked.codes, run, 1, out + done);
        read_run(&self->blocked.zeros, run, self->blocked.block, zeros);
        read_run(&self->blocked.scales, run, self->blocked.block, scales);
        scale_run(self, run.count, zeros, scales, out + done);
        done += run.count;
    }
}

TluStrided tlu_strided_along(const TluTensor *tensor, int axis) {
    const TluShape *shape = &tensor->shape;
    return tensor->count == 1 ? (TluStrided){.tensor = tensor}
                              : (TluStrided){tensor, tlu_shape_span(shape, axis, shape->rank),
                                             tlu_shape_span(shape, axis + 1, shape->rank), 1};
}

static Blocks blocks_of(const TluBlocked *blocked) {
    const TluShape *shape = &blocked->shape;
    return (Blocks){{read_blocks},
                    *blocked,
                    shape->dims[blocked->axis],
                    tlu_shape_span(shape, blocked->axis + 1, shape->rank),
                    0};
}

const TluTensor *tlu_packed_blocks(TluArena *arena, const TluBlocked *blocked) {
    Blocks self = blocks_of(blocked);
    return tensor_of(arena, &self, sizeof self, blocked->type, &blocked->shape);
}

bool tlu_tensor_has_blocks(const TluTensor *tensor) {
    return tensor->is_packed && ((const TluDecoder *)tensor->data)->read == read_blocks;
}

TluPacking tlu_packed_parts(const TluTensor *tensor) {
    const Blocks *blocks = tensor->data;
    const Bits *bits = tensor->data;
    return tlu_tensor_has_blocks(tensor) ? (TluPacking){.blocked = blocks->blocked, blocks->factor}
                                         : (TluPacking){bits->bytes, .bits = bits->bits};
}

const TluTensor *tlu_packed_of(TluArena *arena, const TluPacking *parts, TluType type,
                               const TluShape *shape) {
    if (parts->bytes)
        return tlu_packed_bits(arena, parts->bytes, parts->bits, type, shape);
    Blocks self = blocks_of(&parts->blocked);
    self.factor = parts->factor;
    return tensor_of(arena, &self, sizeof self, type, shape);
}

typedef struct {
    TluDecoder decoder;
    const TluTensor *whole;
    int64_t first;
} Part;

static void read_part(const TluDecoder *decoder, int64_t first, int64_t stride, int64_t count,
                      double *out) {
    const Part *self = (const Part *)decoder;
    tlu_tensor_read(self->whole, self->first + first, stride, count, out);
}

const TluTensor *tlu_tensor_part(TluArena *arena, const TluTensor *tensor, int64_t first,
                                 const TluShape *shape) {
    if (tensor->is_packed)
        return tensor_of(arena, &(Part){{read_part}, tensor, first}, sizeof(Part), tensor->type,
                         shape);
    TluTensor part = {tensor->type, *shape, tlu_shape_count(shape),
                      .data = (char *)tensor->data + (size_t)first * tlu_type_size(tensor->type)};
    return tlu_arena_copy(arena, &part, 1, sizeof part);
}

const TluTensor *tlu_packed_flipped(TluArena *arena, const TluTensor *tensor) {
    const Blocks *self = tensor->data;
    if (!tlu_tensor_has_blocks(tensor) || self->factor || tensor->shape.rank != 2 ||
        !tlu_shape_equal(&tensor->shape, &self->blocked.shape))
        return NULL;
    TluBlocked flipped = self->blocked;
    TluStrided *all[] = {&flipped.codes, &flipped.scales, &flipped.zeros};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        *all[i] = (TluStrided){all[i]->tensor, all[i]->inner, all[i]->along, all[i]->outer};
    flipped.shape = (TluShape){2, {tensor->shape.dims[1], tensor->shape.dims[0]}};
    flipped.axis = !flipped.axis;
    return tlu_packed_blocks(arena, &flipped);
}

// NaN if an element is.
static double reach_of(const TluTensor *tensor) {
    double reach = 0, values[RUN];
    for (int64_t first = 0; first < tensor->count; first += RUN) {
        tlu_tensor_read(tensor, first, 1, MIN(RUN, tensor->count - first), values);
        for (int64_t i = 0; i < MIN(RUN, tensor->count - first); i++)
            reach = fabs(values[i]) > reach || isnan(values[i]) ? fabs(values[i]) : reach;
    }
    return reach;
}

const TluTensor *tlu_packed_rounded(TluArena *arena, const TluTensor *tensor, double factor) {
    if (!tlu_tensor_has_blocks(tensor))
        return NULL;
    Blocks self = *(const Blocks *)tensor->data;
    TluType codes = self.blocked.codes.tensor->type;
    double steps =
        fmax(-tlu_type_min(codes), tlu_type_max(codes)) + reach_of(self.blocked.zeros.tensor);
    double largest = 1.01 * steps * reach_of(self.blocked.scales.tensor),
           reach = largest * factor + 1;
    if (!(reach < 0x1p51 && isfinite(tlu_round(largest, tlu_type_precision(self.blocked.type)))) ||
        self.blocked.type == TLU_FLOAT64 || self.factor)
        return NULL;
    self.factor = factor;
    return tensor_of(arena, &self, sizeof self,
                     reach <= INT16_MAX   ? TLU_INT16
                     : reach <= INT32_MAX ? TLU_INT32
                                          : TLU_INT64,
                     &tensor->shape);
}
