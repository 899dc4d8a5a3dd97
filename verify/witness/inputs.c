// An input's range may be stated on the input, on the integers that it is quantized to, or nowhere.
// So its ends are found by experiment: the whole input is set to one value, and the front of the
// net, which is what comes before any layer, says whether that is allowed and what it changes.
#include "verify/witness/inputs.h"

#include "src/exec/breach.h"

typedef struct {
    const TluExecutor *executor;
    const TluNet *net;
    TluInputSpace *space;
    bool *is_front; // for each node
    GError *error;  // of the system
} Prober;

static bool is_layer(const TluNetNode *node) {
    return node->op == TLU_NET_SITE || (node->op >= TLU_NET_OPAQUE && node->op <= TLU_NET_REDUCE);
}

double tlu_input_round(const TluInputSpace *space, double x) {
    TluType type = space->node->type;
    x = space->kind == TLU_REAL_INPUT ? x : rint(x) + 0.0;
    return tlu_type_is_float(type) ? tlu_round(x, tlu_type_precision(type)) : x;
}

static void narrow(TluInputSpace *space, double lo, double hi) {
    space->lo = fmax(space->lo, lo);
    space->hi = fmin(space->hi, hi);
}

// How a node of the front holds the input's elements.
typedef enum { UNRELATED, CHANGED, IN_ORDER, AS_THEY_ARE } Kinship;

static void note_node(TluArena *arena, TluInputSpace *space, const TluNetNode *node,
                      const Kinship *kin) {
    if (node->op == TLU_NET_GATHER && kin[node->operands[1]->id] &&
        !tlu_type_is_float(space->node->type)) {
        space->kind = TLU_TOKEN_INPUT;
        narrow(space, MIN(0, space->hi), INFINITY);
        g_array_append_vals((GArray *)space->gathers, &node->id,
                            kin[node->operands[1]->id] >= IN_ORDER);
    }
    if (node->op != TLU_NET_ASSUME || kin[node->id] != AS_THEY_ARE)
        return;
    if (node->variant == TLU_ASSUME_ONE_HOT)
        space->kind = TLU_ONE_HOT_INPUT;
    else if (node->variant == TLU_ASSUME_INTEGERS)
        space->kind = MAX(space->kind, TLU_WHOLE_INPUT);
    else if (tlu_net_operand(node, 2))
        narrow(space, tlu_field_fold(fmax, tlu_operand_field(arena, node, 1)),
               tlu_field_fold(fmin, tlu_operand_field(arena, node, 2)));
}

static Kinship kinship_of(const TluNetNode *node, const Kinship *kin, const bool *varies) {
    Kinship found = UNRELATED;
    int sources = 0;
    for (uint32_t k = 0; k < node->operand_count; k++) {
        const TluNetNode *it = node->operands[k];
        if (it && varies[it->id] && !kin[it->id])
            return UNRELATED;
        found = it && kin[it->id]
                    ? (tlu_shape_count(&it->shape) == tlu_shape_count(&node->shape) ? kin[it->id]
                                                                                    : CHANGED)
                    : found;
        sources += it && kin[it->id];
    }
    bool is_same =
        node->op == TLU_NET_ASSUME || node->op == TLU_NET_ENTER || node->op == TLU_NET_RESHAPE;
    return is_layer(node) ? UNRELATED
           : is_same      ? found
                     : MIN(found, sources == 1 && node->op < TLU_NET_RESHAPE ? IN_ORDER : CHANGED);
}

// Finds the nodes that depend on this input alone, and what they say of it.
static void find_front(TluArena *arena, Prober *self) {
    g_autofree Kinship *kin = g_new0(Kinship, self->net->nodes->len);
    g_autofree bool *varies = g_new0(bool, self->net->nodes->len);
    g_autoptr(GPtrArray) front = g_ptr_array_new();
    for (guint i = 0; i < self->net->nodes->len; i++) {
        TluNetNode *node = tlu_net_node(self->net, i);
        varies[i] = node->op == TLU_NET_INPUT;
        for (uint32_t k = 0; k < node->operand_count; k++)
            varies[i] |= node->operands[k] && varies[node->operands[k]->id];
        kin[i] = node == self->space->node ? AS_THEY_ARE : kinship_of(node, kin, varies);
        if (!kin[i] || !tlu_executor_has(self->executor, node))
            continue;
        note_node(arena, self->space, node, kin);
        g_ptr_array_add(front, node);
    }
    self->is_front =
        tlu_arena_take(arena, tlu_net_needed(self->net, (TluNetNode **)front->pdata, front->len));
}

// Returns the bytes of the first integers, or NULL if the value is not allowed.
static GBytes *probe(Prober *self, double x) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) failure = NULL;
    const TluNetNode *input = self->space->node;
    const TluTensor **values = tlu_new(arena, const TluTensor *, self->net->nodes->len);
    GArray *outliers = tlu_arena_array(arena, sizeof(TluOutlier));
    TluTensor *number = tlu_tensor_new(arena, input->type, &TLU_SCALAR_SHAPE);
    tlu_tensor_write(number, 0, 1, &x);
    values[input->id] = tlu_tensor_expand(arena, number, &input->shape);
    if (!tlu_arena_check(arena, &failure) ||
        !tlu_executor_trace(self->executor, arena, self->is_front, values, outliers, &failure) ||
        outliers->len) {
        if (failure && failure->code == TLU_SYSTEM && !self->error)
            self->error = g_steal_pointer(&failure);
        return NULL;
    }
    GByteArray *bytes = g_byte_array_new();
    for (guint i = 0; i < self->net->nodes->len; i++)
        if (self->is_front[i] && values[i] && tlu_net_node(self->net, i)->op == TLU_NET_ENTER)
            g_byte_array_append(bytes, values[i]->data,
                                (guint)((size_t)values[i]->count * tlu_type_size(values[i]->type)));
    return g_byte_array_free_to_bytes(bytes);
}

// Floats are halved by their count and not their value, so that 32 halvings reach any of them.
static double halfway(const TluInputSpace *space, double a, double b) {
    if (space->kind != TLU_REAL_INPUT)
        return tlu_input_round(space, a + trunc((b - a) / 2));
    int64_t sum = 0;
    for (int end = 0; end < 2; end++) {
        float size = (float)fabs(end ? b : a);
        int32_t place;
        memcpy(&place, &size, sizeof place);
        sum += (end ? b : a) < 0 ? -place : place;
    }
    float middle;
    memcpy(&middle, &(int32_t){(int32_t)(llabs(sum) / 2)}, sizeof middle);
    return tlu_input_round(space, sum < 0 ? -middle : middle);
}

// The last value on the way from `from` to `to` that is allowed, and that gives the integers `same`
// unless that is NULL.
static double furthest(Prober *self, double from, double to, GBytes *same) {
    double x = to;
    while (from != to) {
        g_autoptr(GBytes) found = probe(self, x);
        *(found && (!same || g_bytes_equal(found, same)) ? &from : &to) = x;
        x = halfway(self->space, from, to);
        if (!(x > fmin(from, to) && x < fmax(from, to)))
            break;
    }
    return from;
}

static bool find_ends(Prober *self, GError **error) {
    TluInputSpace *it = self->space;
    double guesses[] = {CLAMP(0, it->lo, it->hi), CLAMP(1, it->lo, it->hi), it->lo, it->hi},
           *guess = guesses;
    g_autoptr(GBytes) allowed = NULL;
    while (guess < guesses + G_N_ELEMENTS(guesses) && !(allowed = probe(self, *guess)))
        guess++;
    if (!allowed)
        return self->error ||
               tlu_bad_input(
                   error,
                   "no one value for all of the input '%s' meets the artifact's assumptions; compile it with --input-range",
                   it->node->name);
    it->first = it->lo = furthest(self, *guess, it->lo, NULL);
    it->last = it->hi = furthest(self, *guess, it->hi, NULL);
    if (it->kind == TLU_TOKEN_INPUT)
        return true;
    g_autoptr(GBytes) lowest = probe(self, it->lo), highest = probe(self, it->hi);
    bool changes = lowest && highest && !g_bytes_equal(lowest, highest);
    double first = changes ? furthest(self, it->lo, it->hi, lowest) : *guess;
    double last = changes ? furthest(self, it->hi, it->lo, highest) : *guess;
    // A sign has a single step, and a function with equal ends may have any number.
    bool is_point =
        !changes || halfway(it, first, last) == first || halfway(it, first, last) == last;
    double margin = it->kind != TLU_REAL_INPUT && changes ? 0
                    : is_point                            ? fmax(1, fabs(first))
                                                          : (last - first) / 512;
    if (changes || it->hi - it->lo > 1 << 16) {
        it->first = fmax(it->lo, tlu_input_round(it, first - margin));
        it->last = fmin(it->hi, tlu_input_round(it, last + margin));
    }
    return true;
}

// What the type holds, and what the user gave.
static TluInputSpace start_space(TluArena *arena, const TluExecution *execution,
                                 const TluNetNode *node) {
    bool is_real = tlu_type_is_float(node->type);
    double most = node->type == TLU_FLOAT16 ? 0x1p15 : 0x1p52;
    TluInputSpace space = {node, is_real ? TLU_REAL_INPUT : TLU_WHOLE_INPUT, -most, most,
                           .gathers = tlu_arena_array(arena, sizeof(uint32_t))};
    double given[2];
    if (!is_real)
        narrow(&space, tlu_type_min(node->type), tlu_type_max(node->type));
    if (tlu_given_range(execution->net, execution->plan, node->name, given))
        narrow(&space, given[0], given[1]);
    return space;
}

const TluInputSpace *tlu_input_spaces(TluArena *arena, const TluExecutor *executor,
                                      GError **error) {
    const TluExecution *execution = tlu_executor_execution(executor);
    const GPtrArray *inputs = execution->net->inputs;
    TluInputSpace *spaces = tlu_new(arena, TluInputSpace, inputs->len);
    for (guint i = 0; i < inputs->len; i++) {
        g_autoptr(TluArena) scratch = tlu_arena_new();
        TluInputSpace *it = &spaces[i];
        if (!tlu_executor_has(executor, inputs->pdata[i]))
            return tlu_error_set(error, TLU_BAD_INPUT,
                                 "the input '%s' has no known shape, or a type with no arithmetic",
                                 ((TluNetNode *)inputs->pdata[i])->name);
        *it = start_space(arena, execution, inputs->pdata[i]);
        Prober prober = {executor, execution->net, .space = it};
        find_front(scratch, &prober);
        it->kind = tlu_net_is_state(it->node) ? TLU_STATE_INPUT : it->kind;
        it->lo = tlu_input_round(it, it->kind == TLU_REAL_INPUT ? it->lo : ceil(it->lo));
        it->hi = tlu_input_round(it, it->kind == TLU_REAL_INPUT ? it->hi : floor(it->hi));
        if (!(it->kind >= TLU_ONE_HOT_INPUT || find_ends(&prober, error)) ||
            !tlu_propagate(error, prober.error))
            return NULL;
    }
    return spaces;
}
