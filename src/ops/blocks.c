#include "src/ops/blocks.h"

#include "src/graph/packed.h"
#include "src/ops/splice.h"

static int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static const TluTensor *constant_at(TluSplice *splice, uint32_t input) {
    const TluValue *value = tlu_splice_constant(splice, input);
    return value ? value->tensor : NULL;
}

static const TluTensor *number(TluSplice *splice, double value) {
    return tlu_field_scalar(splice->graph->arena, value);
}

// The integers that a tensor of bytes packs, with its last axis longer to match.
static const TluTensor *unpacking(TluSplice *splice, const TluTensor *bytes, int bits) {
    TluShape shape = bytes->shape;
    if (bytes->type != TLU_UINT8 || bits == 8 || shape.rank < 1)
        return bytes;
    shape.dims[shape.rank - 1] *= 8 / bits;
    return tlu_packed_bits(splice->graph->arena, bytes->data, bits,
                           bits == 4 ? TLU_UINT4 : TLU_UINT2, &shape);
}

static int read_bits(TluSplice *splice) {
    int64_t bits = tlu_node_int(splice->origin, "bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        tlu_splice_refuse(splice, "its weights have %" G_GINT64_FORMAT " bits, and not 2, 4 or 8",
                          bits);
    return splice->error ? 8 : (int)bits;
}

static TluValue *misfit(TluSplice *splice) {
    return tlu_splice_fail(
        splice, TLU_BAD_INPUT,
        "its weights, scales and zero points do not fit each other and its attributes");
}

static TluValue *weights_of(TluSplice *splice, TluBlocked blocked) {
    if (!tlu_type_is_float(blocked.type) || !tlu_type_is_integer(blocked.codes.tensor->type))
        return misfit(splice);
    return tlu_splice_tensor(splice, tlu_packed_blocks(splice->graph->arena, &blocked));
}

// Whether the tensor is `columns` lines of `length` elements.
static bool has_lines(const TluTensor *tensor, int64_t columns, int64_t length) {
    return tensor->count == tlu_shape_count(&(TluShape){2, {columns, length}});
}

// Each column of the weights is a line of whole blocks, and its zero points fill whole bytes.
static TluValue *expand_matmul(TluSplice *splice, const TluNode *node) {
    enum { A, CODES, SCALES, ZEROS, GROUPS, BIAS };
    int64_t rows = tlu_node_int(node, "K", 0), columns = tlu_node_int(node, "N", 0),
            block = tlu_node_int(node, "block_size", 0);
    int bits = read_bits(splice);
    const TluTensor *codes = constant_at(splice, CODES), *scales = constant_at(splice, SCALES),
                    *zeros = constant_at(splice, ZEROS);
    if (tlu_node_input(node, GROUPS))
        tlu_splice_refuse(splice, "it reorders its blocks by g_idx; quantize it without that");
    if (tlu_node_int(node, "accuracy_level", 0) > 1 && !splice->graph->find_composite)
        tlu_splice_refuse(
            splice,
            "its accuracy_level lets a runtime quantize its input at run time; set that to 0, or give --scale");
    if (splice->error || rows < 1 || columns < 1 || block < 1 || MAX(rows, block) > INT32_MAX ||
        codes->type != TLU_UINT8)
        return misfit(splice);
    int64_t blocks = divide_up(rows, block);
    int64_t zero_line =
        zeros && zeros->type == TLU_UINT8 ? divide_up(blocks, 8 / bits) * (8 / bits) : blocks;
    codes = unpacking(splice, codes, bits);
    zeros = zeros ? unpacking(splice, zeros, bits) : NULL;
    if (!has_lines(codes, columns, blocks * block) || !has_lines(scales, columns, blocks) ||
        (zeros && !has_lines(zeros, columns, zero_line)))
        return misfit(splice);
    TluBlocked blocked = {{2, {rows, columns}},
                          0,
                          block,
                          {codes, 0, 1, blocks * block},
                          {scales, 0, 1, blocks},
                          zeros ? (TluStrided){zeros, 0, 1, zero_line}
                                : (TluStrided){.tensor = number(splice, 1 << (bits - 1))},
                          scales->type};
    TluValue *y = tlu_splice_op(splice, "MatMul", node->inputs[A], weights_of(splice, blocked));
    return tlu_node_input(node, BIAS) ? tlu_splice_op(splice, "Add", y, node->inputs[BIAS]) : y;
}

// Zero points that are packed in bytes may have one too many along the last axis.
static bool has_blocks(const TluTensor *tensor, TluShape codes, int axis, int64_t block,
                       int64_t multiple) {
    codes.dims[axis] = divide_up(divide_up(codes.dims[axis], block), multiple) * multiple;
    return tlu_shape_equal(&tensor->shape, &codes);
}

static TluValue *blocked_along(TluSplice *splice, const TluTensor *codes, int axis, int64_t block,
                               const TluTensor *scales, const TluTensor *zeros, TluType type) {
    return weights_of(splice,
                      (TluBlocked){codes->shape, axis, block, tlu_strided_along(codes, axis),
                                   tlu_strided_along(scales, axis), tlu_strided_along(zeros, axis),
                                   type});
}

static TluValue *expand_gather(TluSplice *splice, const TluNode *node) {
    enum { CODES, INDICES, SCALES, ZEROS };
    int64_t block = tlu_node_int(node, "block_size", 128);
    int bits = read_bits(splice), axis;
    const TluTensor *codes = constant_at(splice, CODES), *scales = constant_at(splice, SCALES),
                    *zeros = constant_at(splice, ZEROS);
    if (splice->error ||
        !tlu_axis(tlu_node_int(node, "quantize_axis", 1), codes->shape.rank, &axis, &splice->error))
        return NULL;
    bool has_bytes = codes->type == TLU_UINT8;
    if (block < 1 || (zeros && zeros->type != codes->type) ||
        (has_bytes && axis != codes->shape.rank - 1))
        return misfit(splice);
    codes = unpacking(splice, codes, bits);
    zeros = zeros ? unpacking(splice, zeros, bits) : NULL;
    if (!has_blocks(scales, codes->shape, axis, block, 1) ||
        (zeros && !has_blocks(zeros, codes->shape, axis, block, has_bytes ? 8 / bits : 1)))
        return misfit(splice);
    zeros = zeros ? zeros : number(splice, has_bytes ? 1 << (bits - 1) : 0);
    return tlu_splice(
        splice, "Gather",
        TLU_INPUTS(blocked_along(splice, codes, axis, block, scales, zeros, scales->type),
                   node->inputs[INDICES]),
        TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", tlu_node_int(node, "gather_axis", 0))));
}

static TluValue *expand_dequantizer(TluSplice *splice, const TluNode *node) {
    TluNode plain = *node;
    int axis;
    plain.op = tlu_op_find("", "DequantizeLinear");
    if (!plain.op->infer(splice->graph, &plain, &splice->error) ||
        !tlu_axis(tlu_node_int(node, "axis", 1), node->inputs[0]->shape.rank, &axis,
                  &splice->error))
        return NULL;
    const TluTensor *codes = constant_at(splice, 0), *scales = constant_at(splice, 1),
                    *zeros = constant_at(splice, 2);
    if (splice->error)
        return NULL;
    return tlu_splice_op(splice, "Identity",
                         blocked_along(splice, codes, axis, tlu_node_int(node, "block_size", 0),
                                       scales, zeros ? zeros : number(splice, 0),
                                       node->outputs[0]->type));
}

const TluOp TLU_BLOCK_OPS[] = {
    TLU_DIALECT("com.microsoft.GatherBlockQuantized", 3, 4,
                "bits:i block_size:i gather_axis:i quantize_axis:i", expand_gather),
    TLU_DIALECT("com.microsoft.MatMulNBits", 3, 6, "K:i N:i accuracy_level:i bits:i block_size:i",
                expand_matmul),
    {0},
};

const TluOp *tlu_blocked_dequantizer(const TluNode *node) {
    static const TluOp ROW = TLU_DIALECT("DequantizeLinear", 2, 3,
                                         "axis:i block_size:i output_dtype:i", expand_dequantizer);
    const TluValue *codes = tlu_node_input(node, 0), *scales = tlu_node_input(node, 1);
    int64_t block = tlu_node_int(node, "block_size", 0);
    int axis;
    return g_str_equal(node->op_type, "DequantizeLinear") && block > 0 && codes && scales &&
                   codes->is_constant && tlu_type_bits(codes->type) <= 16 &&
                   tlu_shape_count(&scales->shape) > 1 &&
                   tlu_axis(tlu_node_int(node, "axis", 1), codes->shape.rank, &axis, NULL) &&
                   codes->shape.dims[axis] > block
               ? &ROW
               : NULL;
}
