// The internal ops into which dialect ops are expanded. A model cannot name them.
#include "src/ops/lower.h"
#include "src/ops/operand.h"

// Rounds positive and negative numbers in opposite directions. It is written as a sum of two
// non-decreasing terms, so that interval analysis can see that it is monotone.
static TluRef round_symmetric(TluBuilder *builder, TluRef x, TluPrimitive if_positive,
                              TluPrimitive if_negative, double offset) {
    TluRef above = tlu_emit_with(builder, TLU_ADD, tlu_emit_with(builder, TLU_MAX, x, 0), offset);
    TluRef below = tlu_emit_with(builder, TLU_SUB, tlu_emit_with(builder, TLU_MIN, x, 0), offset);
    below = tlu_emit1(builder, if_negative, below);
    return tlu_emit2(builder, TLU_ADD, tlu_emit1(builder, if_positive, above), below);
}

static TluRef round_by(TluBuilder *builder, TluRef x, TluRoundingMode mode) {
    switch (mode) {
    case TLU_HALF_EVEN: return tlu_emit1(builder, TLU_RINT, x);
    case TLU_CEILING: return tlu_emit1(builder, TLU_CEIL, x);
    case TLU_FLOORED: return tlu_emit1(builder, TLU_FLOOR, x);
    case TLU_UP: return round_symmetric(builder, x, TLU_CEIL, TLU_FLOOR, 0);
    case TLU_DOWN: return tlu_emit1(builder, TLU_TRUNC, x);
    case TLU_HALF_UP: return round_symmetric(builder, x, TLU_FLOOR, TLU_CEIL, 0.5);
    case TLU_HALF_DOWN: return round_symmetric(builder, x, TLU_CEIL, TLU_FLOOR, -0.5);
    default: {
        TluRef is_up = tlu_emit2(builder, TLU_LESS_EQUAL, tlu_emit_literal(builder, 0), x);
        TluRef sign = tlu_emit_with(builder, TLU_SUB, tlu_emit_with(builder, TLU_MUL, is_up, 2), 1);
        return tlu_emit2(builder, TLU_GUARD, sign, x);
    }
    }
}

static TluRef to_integer(const TluLowering *at) {
    TluBuilder *builder = at->builder;
    TluRef x = tlu_emit2(builder, TLU_MIN, tlu_emit2(builder, TLU_MAX, at->args[0], at->args[1]),
                         at->args[2]);
    x = round_by(builder, x, (TluRoundingMode)tlu_node_int(at->node, "mode", 0));
    if (at->node->outputs[0]->type != TLU_INT64)
        return x;
    return tlu_emit_with(builder, TLU_AT_MOST,
                         tlu_emit_with(builder, TLU_AT_LEAST, x, -TLU_MAX_INTEGER),
                         TLU_MAX_INTEGER);
}

static TluRef from_integer(const TluLowering *at) {
    TluRef x = at->args[0];
    if (tlu_node_input(at->node, 2))
        x = tlu_emit2(at->builder, TLU_SUB, x, at->args[2]);
    return tlu_emit2(at->builder, TLU_MUL, x, at->args[1]);
}

static TluRef count_reached(const TluLowering *at) {
    TluRef count = tlu_emit_literal(at->builder, 0);
    for (uint32_t i = 1; i < at->node->input_count; i++) {
        count = tlu_emit2(at->builder, TLU_ADD, count,
                          tlu_emit2(at->builder, TLU_LESS_EQUAL, at->args[i], at->args[0]));
        count = tlu_emit_round(at->builder, count, TLU_F32);
    }
    return tlu_emit2(at->builder, TLU_GUARD, count, at->args[0]);
}

static TluRef run_program(const TluLowering *at) {
    return tlu_emit_program(at->builder, at->node->program, at->args, NULL);
}

static TluRef pass_on(const TluLowering *at) {
    return at->args[0];
}

static bool infer_typed(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    return tlu_infer_broadcast(node, (TluType)tlu_node_int(node, "to", TLU_FLOAT64), error);
}

// The splice has given the result its type.
static bool infer_stage(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    return tlu_infer_broadcast(node, node->outputs[0]->type, error);
}

static bool infer_from_integer(TluGraph *graph, TluNode *node, GError **error) {
    TluValue *integer = node->inputs[0];
    const TluTensor *scale, *zero;
    if (!tlu_operand_constant(graph, node, 1, &scale, error) ||
        !tlu_operand_constant(graph, node, 2, &zero, error))
        return false;
    if (integer->type == TLU_TYPE_UNKNOWN && zero)
        integer->type = zero->type;
    if (!tlu_type_is_integer(integer->type) ||
        !tlu_type_is_float((TluType)tlu_node_int(node, "to", 0)))
        return tlu_unsupported(error, "'%s' is not an integer, or its scale is not a float",
                               integer->name);
    return tlu_check_scale(scale, node->inputs[1]->name, error) && infer_typed(graph, node, error);
}

#define ROW(name, ...)                                                                             \
    { name, TLU_OP_ELEMENTWISE, __VA_ARGS__ }
#define QUANTIZER(name) ROW(name, .lower = run_program, .role = TLU_ROLE_QUANTIZE)

const TluOp TLU_TO_INTEGER =
    ROW("ToInteger", 3, 3, "mode:i to:i", infer_typed, to_integer, .role = TLU_ROLE_QUANTIZE);
const TluOp TLU_FROM_INTEGER =
    ROW("FromInteger", 2, 3, "to:i", infer_from_integer, from_integer, .role = TLU_ROLE_DEQUANTIZE);
const TluOp TLU_COUNT_REACHED =
    ROW("CountReached", 2, TLU_VARIADIC, "", infer_typed, .lower = count_reached);
const TluOp TLU_ENTER = QUANTIZER("Enter"), TLU_LOOK_UP = QUANTIZER("Lookup"),
            TLU_RESCALE = QUANTIZER("Rebase");
const TluOp TLU_COMPUTE = {.name = "Compute", .kind = TLU_OP_EXACT};

const TluOp TLU_SITE_STAGE =
    ROW("Kernel", 1, TLU_VARIADIC, "", infer_stage, run_program, .role = TLU_ROLE_QUANTIZE);
const TluOp TLU_EXACT_STAGE = {"Compute", TLU_OP_EXACT, 1, 3, "", .infer = infer_stage};
const TluOp TLU_WITHIN = {"Within", TLU_OP_EXACT, 2, 2, "", .infer = infer_stage};

const TluOp TLU_CACHED = {"Cached", TLU_OP_EXACT, 2, 2, "", infer_stage, .lower = pass_on};
const TluOp TLU_LENGTH = {"Length", TLU_OP_EXACT, 2, 2, "", infer_stage, .lower = pass_on};
