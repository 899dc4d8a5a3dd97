#include "src/kernel/tape.h"

#include <math.h>

#define NONE UINT32_MAX

// The program first becomes a list of nodes, with every change of lane format explicit. A node's
// first operand is the accumulator. Values that cannot stay there are then given slots.
typedef struct {
    TluUop uop;           // without its slots, which are assigned later
    uint32_t operands[3]; // nodes
    uint32_t last_use;
    uint32_t slot;
    bool stored;
} Node;

typedef struct {
    uint32_t node[2]; // the nodes that hold it in wide and in narrow lanes, or NONE
    bool narrow;      // float32 holds it exactly
} Value;

typedef struct {
    const TluProgram *program;
    Value *values;
    GArray *nodes;
} Compiler;

static Node *node_at(const Compiler *compiler, uint32_t index) {
    return &g_array_index(compiler->nodes, Node, index);
}

static uint32_t add_node(Compiler *compiler, TluUop uop, uint32_t a, uint32_t b, uint32_t c) {
    Node node = {.uop = uop, .operands = {a, b, c}};
    for (int k = 0; k < 3; k++) {
        if (node.operands[k] == NONE)
            continue;
        Node *operand = node_at(compiler, node.operands[k]);
        operand->last_use = compiler->nodes->len;
        operand->stored |= k > 0 || node.operands[k] + 1 != compiler->nodes->len;
    }
    g_array_append_val(compiler->nodes, node);
    return compiler->nodes->len - 1;
}

// Adds a node that reads no other node, or only the one in the accumulator.
static uint32_t add_simple(Compiler *compiler, uint32_t op, uint32_t flags, uint32_t a,
                           uint32_t accumulator) {
    return add_node(compiler, (TluUop){TLU_UOP_CODE(op, flags), a, 0}, accumulator, NONE, NONE);
}

static bool is_constant(const Compiler *compiler, TluRef ref) {
    TluPrimitive op = compiler->program->code[ref].op;
    return op == TLU_LITERAL || op == TLU_PARAM;
}

static uint32_t value_in(Compiler *compiler, TluRef ref, uint32_t lanes) {
    const TluInstruction *it = &compiler->program->code[ref];
    Value *value = &compiler->values[ref];
    // A constant or an input is generated again for each use, which costs no more than a load.
    if (is_constant(compiler, ref))
        return add_simple(compiler, TLU_UOP_LOAD, lanes | TLU_CONSTANT, ref, NONE);
    if (it->op == TLU_INPUT && it->precision == TLU_F64)
        return add_simple(compiler, TLU_INPUT, lanes, it->operands[0], NONE);
    if (value->node[lanes] == NONE)
        value->node[lanes] = add_simple(compiler, TLU_UOP_CONVERT, lanes, 0, value->node[!lanes]);
    return value->node[lanes];
}

static bool is_out_of_line(TluPrimitive op) {
    return op >= TLU_FMOD && op <= TLU_POW;
}

// On float32 operands, + - * / and sqrt in float32 equal the float64 result rounded to float32,
// because 53 >= 2 * 24 + 2. The other inline primitives do not round at all.
static bool runs_narrow(const Compiler *compiler, const TluInstruction *it) {
    bool rounds = it->op == TLU_SQRT || (it->op >= TLU_ADD && it->op <= TLU_DIV);
    if (it->op == TLU_INPUT || it->op >= TLU_FMOD ||
        !(it->precision == TLU_F32 || (it->precision == TLU_F64 && !rounds)))
        return false;
    for (int k = 0; k < tlu_primitive_arity(it->op); k++)
        if (!compiler->values[it->operands[k]].narrow)
            return false;
    return true;
}

// Whether swapping the operands saves a load: the second is in the accumulator, or the first is
// a constant.
static bool should_swap(const Compiler *compiler, const TluInstruction *it, uint32_t lanes) {
    if (it->op != TLU_ADD && it->op != TLU_MUL && it->op != TLU_EQUAL)
        return false;
    return is_constant(compiler, it->operands[0]) ||
           (compiler->nodes->len &&
            compiler->values[it->operands[1]].node[lanes] == compiler->nodes->len - 1);
}

static uint32_t add_operation(Compiler *compiler, const TluInstruction *it, uint32_t lanes) {
    if (it->op == TLU_INPUT)
        return add_simple(compiler, TLU_INPUT, lanes, it->operands[0], NONE);
    if (it->op == TLU_COPY)
        return value_in(compiler, it->operands[0], lanes);
    int arity = tlu_primitive_arity(it->op);
    bool swap = should_swap(compiler, it, lanes);
    TluRef first = it->operands[swap], second = it->operands[!swap];
    TluUop uop = {TLU_UOP_CODE((uint32_t)it->op, lanes), 0, 0};
    uint32_t b = NONE, c = arity > 2 ? value_in(compiler, it->operands[2], lanes) : NONE;
    if (is_out_of_line(it->op))
        uop = (TluUop){TLU_UOP_CODE(TLU_UOP_CALL, lanes), 0, it->op};
    if (arity == 2 && !is_out_of_line(it->op) && is_constant(compiler, second))
        uop = (TluUop){uop.code | TLU_CONSTANT, second, 0};
    else if (arity > 1)
        b = value_in(compiler, second, lanes);
    return add_node(compiler, uop, value_in(compiler, first, lanes), b, c);
}

static Value add_instruction(Compiler *compiler, const TluInstruction *it, bool narrow_inputs) {
    Value value = {{NONE, NONE}, it->precision != TLU_F64};
    if (it->op == TLU_LITERAL) {
        value.narrow = isnan(it->value) || tlu_round(it->value, TLU_F32) == it->value;
    } else if (it->op == TLU_INPUT && it->precision == TLU_F64) {
        value.narrow = narrow_inputs;
    } else if (it->op != TLU_PARAM && runs_narrow(compiler, it)) {
        value = (Value){{NONE, add_operation(compiler, it, TLU_NARROW)}, true};
    } else if (it->op != TLU_PARAM) {
        uint32_t node = add_operation(compiler, it, TLU_WIDE);
        if (it->precision == TLU_F32)
            node = add_simple(compiler, TLU_UOP_CONVERT, TLU_NARROW, 0, node);
        else if (it->precision != TLU_F64)
            node = add_simple(compiler, TLU_UOP_ROUND, TLU_WIDE, it->precision, node);
        value.node[it->precision == TLU_F32] = node;
    }
    return value;
}

static void add_move(GArray *uops, uint32_t op, const Node *node) {
    TluUop move = {TLU_UOP_CODE(op, node->uop.code & TLU_NARROW), node->slot, 0};
    g_array_append_val(uops, move);
}

// Appends the node's micro-op, after a load if it needs one, and frees the slots that it used last.
static void add_uops(Compiler *compiler, uint32_t index, GArray *uops, GArray *free_slots) {
    const Node *node = node_at(compiler, index);
    TluUop uop = node->uop;
    for (int k = 0; k < 3; k++) {
        if (node->operands[k] == NONE)
            continue;
        Node *operand = node_at(compiler, node->operands[k]);
        if (k > 0)
            *(k == 1 ? &uop.a : &uop.b) = operand->slot;
        else if (node->operands[0] + 1 != index)
            add_move(uops, TLU_UOP_LOAD, operand);
        if (operand->stored && operand->last_use == index) {
            g_array_append_val(free_slots, operand->slot);
            operand->stored = false;
        }
    }
    g_array_append_val(uops, uop);
}

#define BY_CONSTANT(op, lanes) TLU_UOP_CODE(op, (lanes) | TLU_CONSTANT)

// `uops` has a spare micro-op in front, which becomes the estimate if a rescale follows it.
static TluTape with_estimate(TluUop *uops, uint32_t length, uint32_t slots) {
    static const uint32_t CODES[] = {
        TLU_UOP_CODE(TLU_INPUT, TLU_WIDE),         BY_CONSTANT(TLU_MUL, TLU_WIDE),
        TLU_UOP_CODE(TLU_UOP_CONVERT, TLU_NARROW), BY_CONSTANT(TLU_MAX, TLU_NARROW),
        BY_CONSTANT(TLU_DIV, TLU_NARROW),          TLU_UOP_CODE(TLU_RINT, TLU_NARROW),
        BY_CONSTANT(TLU_ADD, TLU_NARROW),          BY_CONSTANT(TLU_MAX, TLU_NARROW),
        BY_CONSTANT(TLU_MIN, TLU_NARROW)};
    TluTape tape = {uops, length, slots, .rescale = {0}};
    const TluUop *next = uops + 1; // it cannot pass the end, which is not among the codes
    for (size_t k = 0, constant = 0; k < G_N_ELEMENTS(CODES);
         constant += !!(CODES[k++] & TLU_CONSTANT)) {
        bool has_constant = CODES[k] & TLU_CONSTANT, is_there = next->code == CODES[k];
        if (!is_there && !(has_constant && constant == TLU_RESCALE_FLOOR))
            return (TluTape){uops + 1, length - 1, .slots = slots};
        if (is_there && has_constant)
            tape.rescale[constant] = next;
        next += is_there;
    }
    *uops = (TluUop){TLU_UOP_CODE(TLU_UOP_ESTIMATE, TLU_NARROW), uops[1].a,
                     (uint32_t)(next - uops) - 1};
    return tape;
}

static TluTape allocate_slots(TluArena *arena, Compiler *compiler) {
    g_autoptr(GArray) uops = g_array_set_size(g_array_new(false, true, sizeof(TluUop)), 1);
    g_autoptr(GArray) free_slots = g_array_new(false, false, sizeof(uint32_t));
    uint32_t slots = 0;
    for (uint32_t index = 0; index < compiler->nodes->len; index++) {
        add_uops(compiler, index, uops, free_slots);
        Node *node = node_at(compiler, index);
        if (!node->stored)
            continue;
        node->slot =
            free_slots->len ? g_array_index(free_slots, uint32_t, --free_slots->len) : slots++;
        add_move(uops, TLU_UOP_STORE, node);
    }
    return with_estimate(tlu_arena_copy(arena, uops->data, uops->len, sizeof(TluUop)), uops->len,
                         slots);
}

TluTape tlu_tape_compile(TluArena *arena, const TluProgram *program, bool narrow_inputs) {
    g_autofree Value *values = g_new0(Value, program->length);
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(Node));
    Compiler compiler = {program, values, nodes};
    for (TluRef at = 0; at < program->length; at++)
        values[at] = add_instruction(&compiler, &program->code[at], narrow_inputs);

    TluRef result = program->length - 1;
    uint32_t lanes = values[result].node[TLU_NARROW] != NONE;
    add_simple(&compiler, TLU_UOP_END, lanes, 0, value_in(&compiler, result, lanes));
    return allocate_slots(arena, &compiler);
}
