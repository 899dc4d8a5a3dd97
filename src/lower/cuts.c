#include "src/lower/cuts.h"

#include "src/lower/source.h"

// A cut can turn a node downstream into a join, whose cuts lie further upstream, and so on. Real
// models settle in two or three passes. After this many, every node with two variable operands
// counts as a join, which ends the matter in one more.
enum { PATIENT_PASSES = 16 };

// A bool makes a poor source, so it is cut only where a node needs the bool itself.
typedef enum { UNNEEDED, NEEDED_BEHIND, NEEDED_ITSELF } Need;

typedef struct {
    const TluValue *value;
    Need need;
} Demand;

typedef struct {
    uint32_t root; // the id of the value from which it follows element by element
    uint8_t need;
    bool is_cut;
    bool is_costly; // it follows from a quotient or a positional constant, with no integer between
} Mark;

struct TluCuts {
    const TluGraph *graph;
    Mark *marks;
    GArray *demands;
    size_t count;
};

bool tlu_is_integer_result(const TluValue *value) {
    return tlu_node_is(value->producer, TLU_OP_ELEMENTWISE) && tlu_type_is_integer(value->type) &&
           value->type != TLU_BOOL && !tlu_node_keeps_integer(value->producer);
}

TluValue *tlu_positional_operand(const TluGraph *graph, const TluNode *node) {
    if (!graph->takes_subnets || !tlu_node_is(node, TLU_OP_ELEMENTWISE) || node->op->align ||
        node->program || tlu_node_is_quantizer(node) || node->outputs[0]->is_constant)
        return NULL;
    for (uint32_t k = 0; k < tlu_node_data_inputs(node); k++)
        if (node->inputs[k] && node->inputs[k]->tensor &&
            tlu_is_positional(node->inputs[k]->tensor))
            return node->inputs[k];
    return NULL;
}

bool tlu_cuts_has(const TluCuts *cuts, const TluValue *value) {
    return cuts->marks[value->id].is_cut;
}

bool tlu_cuts_add(TluCuts *cuts, const TluValue *value) {
    bool is_new = !tlu_cuts_has(cuts, value);
    cuts->marks[value->id].is_cut = true;
    cuts->count += is_new;
    return is_new;
}

static void demand_inputs(TluCuts *cuts, const TluNode *node, uint32_t count, Need need) {
    for (uint32_t i = 0; i < count; i++)
        if (node->inputs[i])
            g_array_append_vals(cuts->demands, &(Demand){node->inputs[i], need}, 1);
}

// Cuts the nearest integers behind all that has been demanded.
static void meet_demands(TluCuts *cuts) {
    while (cuts->demands->len) {
        Demand demand = g_array_index(cuts->demands, Demand, cuts->demands->len - 1);
        g_array_set_size(cuts->demands, cuts->demands->len - 1);
        const TluValue *value = demand.value;
        const TluNode *node = value->producer;
        Mark *mark = &cuts->marks[value->id];
        if (value->is_constant || mark->need >= demand.need || mark->is_cut ||
            !tlu_node_is(node, TLU_OP_ELEMENTWISE))
            continue;
        mark->need = demand.need;
        bool is_needed_bool =
            value->type == TLU_BOOL && demand.need == NEEDED_ITSELF && !tlu_node_is_identity(node);
        bool is_view = node->op->role == TLU_ROLE_IDENTITY || node->op->role == TLU_ROLE_CAST;
        if (is_needed_bool || tlu_is_integer_result(value))
            tlu_cuts_add(cuts, value);
        else
            demand_inputs(cuts, node, tlu_node_data_inputs(node),
                          is_view ? demand.need : NEEDED_BEHIND);
    }
}

// Returns the first variable operand, and counts those that differ from it, or all the others.
static const TluValue *compare_operands(const TluCuts *cuts, const TluNode *node, bool by_root,
                                        int *others) {
    const TluValue *first = NULL;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++) {
        const TluValue *input = node->inputs[i];
        if (!input || input->is_constant)
            continue;
        *others +=
            first && (!by_root || cuts->marks[input->id].root != cuts->marks[first->id].root);
        first = first ? first : input;
    }
    return first;
}

bool tlu_cuts_is_join(const TluCuts *cuts, const TluNode *node) {
    int others = 0;
    compare_operands(cuts, node, true, &others);
    return others > 0;
}

static void find_joins(TluCuts *cuts, bool is_patient) {
    for (guint i = 0; i < cuts->graph->nodes->len; i++) {
        const TluNode *node = cuts->graph->nodes->pdata[i];
        if (!tlu_node_is(node, TLU_OP_ELEMENTWISE))
            continue;
        int others = 0;
        const TluValue *first = compare_operands(cuts, node, is_patient, &others);
        if (others)
            demand_inputs(cuts, node, tlu_node_data_inputs(node), NEEDED_BEHIND);
        Mark *mark = &cuts->marks[node->outputs[0]->id];
        bool is_own_root = !first || mark->is_cut || tlu_cuts_is_join(cuts, node);
        mark->root = is_own_root ? node->outputs[0]->id : cuts->marks[first->id].root;
    }
    meet_demands(cuts);
}

bool tlu_cuts_settle(TluCuts *cuts) {
    size_t at_first = cuts->count, before;
    int pass = 0;
    do {
        before = cuts->count;
        find_joins(cuts, pass++ < PATIENT_PASSES);
    } while (cuts->count > before);
    return cuts->count > at_first;
}

// The site of such a join ends at the first integer after it. Any later constants would multiply
// its tables, and any later rounding would magnify its error.
static void isolate_costly_join(TluCuts *cuts, const TluNode *node) {
    int others = 0;
    compare_operands(cuts, node, false, &others);
    bool is_positional = tlu_positional_operand(cuts->graph, node) != NULL;
    bool is_costly =
        is_positional || (others && node->op->primitive == TLU_DIV && cuts->graph->takes_subnets);
    if (is_positional)
        demand_inputs(cuts, node, tlu_node_data_inputs(node), NEEDED_BEHIND);
    for (uint32_t k = 0; k < tlu_node_data_inputs(node); k++)
        is_costly |= node->inputs[k] && cuts->marks[node->inputs[k]->id].is_costly;
    if (is_costly && tlu_is_integer_result(node->outputs[0]))
        tlu_cuts_add(cuts, node->outputs[0]);
    else
        cuts->marks[node->outputs[0]->id].is_costly = is_costly;
}

TluCuts *tlu_cuts_new(TluArena *arena, const TluGraph *graph, bool fuses) {
    TluCuts *cuts = tlu_new(arena, TluCuts, 1);
    cuts->graph = graph;
    cuts->marks = tlu_new(arena, Mark, graph->values->len);
    cuts->demands = tlu_arena_array(arena, sizeof(Demand));
    for (guint i = 0; i < graph->values->len; i++)
        cuts->marks[i].root = i;
    for (guint i = 0; i < graph->outputs->len; i++)
        g_array_append_vals(cuts->demands, &(Demand){graph->outputs->pdata[i], NEEDED_ITSELF}, 1);
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        if (node->outputs[0]->is_constant)
            continue;
        if (!tlu_node_is(node, TLU_OP_ELEMENTWISE))
            demand_inputs(cuts, node, node->input_count, NEEDED_ITSELF);
        else if ((!fuses || node->stage) && tlu_node_is_quantizer(node))
            tlu_cuts_add(cuts, node->outputs[0]);
        if (tlu_node_is(node, TLU_OP_ELEMENTWISE))
            isolate_costly_join(cuts, node);
    }
    meet_demands(cuts);
    tlu_cuts_settle(cuts);
    return cuts;
}
