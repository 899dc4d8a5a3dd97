// Each structure travels as it lies in memory, and is followed by what it points to. Only the
// pointers that a search follows are made good, and the others are cleared.
#include "verify/witness/parcel.h"

#define PUT(message, data, count) tlu_wire_put(message, data, (size_t)(count) * sizeof *(data))
#define GET(reader, member, count)                                                                 \
    ((member) = (void *)tlu_wire_skip(reader, (size_t)(count) * sizeof *(member)))

typedef struct {
    TluProblem problem;
    TluSettings settings;
    guint nodes, sites, tables;
} Head;

static bool has_room(const GByteArray *message, size_t size, GError **error) {
    enum { MOST_BYTES = INT32_MAX - (1 << 28) };
    return message->len + size < MOST_BYTES ||
           tlu_bad_input(
               error,
               "the weights and tables take over 1.8 GB, which is too much to send to other ranks; run it on one rank, with threads");
}

static bool write_node(GByteArray *message, const TluNetNode *node, GError **error) {
    PUT(message, node, 1);
    tlu_wire_put_text(message, node->name);
    tlu_wire_put_text(message, node->layer);
    tlu_wire_put_text(message, node->op_type);
    for (uint32_t k = 0; k < node->operand_count; k++)
        PUT(message, &(int64_t){node->operands[k] ? (int64_t)node->operands[k]->id : -1}, 1);
    PUT(message, node->attributes, node->attribute_count);
    if (node->program) {
        PUT(message, node->program, 1);
        PUT(message, node->program->code, node->program->length);
    }
    if (!node->tensor)
        return true;
    g_autoptr(TluArena) arena = tlu_arena_new();
    size_t size = (size_t)node->tensor->count * tlu_type_size(node->tensor->type);
    const TluTensor *plain =
        has_room(message, size, error) ? tlu_tensor_unpack(arena, node->tensor) : NULL;
    if (!plain || !tlu_arena_check(arena, error))
        return false;
    PUT(message, plain, 1);
    tlu_wire_put(message, plain->data, size);
    return true;
}

static void read_node(TluNet *net, TluReader *reader) {
    static TluSpelling unsent;
    TluNetNode node = *tlu_wire_get(reader, TluNetNode, 1);
    node.name = tlu_wire_get_text(reader);
    node.layer = tlu_wire_get_text(reader);
    node.op_type = tlu_wire_get_text(reader);
    const int64_t *ids = tlu_wire_get(reader, int64_t, node.operand_count);
    node.operands = tlu_new(net->arena, TluNetNode *, node.operand_count);
    for (uint32_t k = 0; k < node.operand_count; k++)
        node.operands[k] = ids[k] < 0 ? NULL : tlu_net_node(net, (size_t)ids[k]);
    GET(reader, node.attributes, node.attribute_count);
    if (node.program) {
        GET(reader, node.program, 1);
        GET(reader, ((TluProgram *)node.program)->code, node.program->length);
    }
    if (node.tensor) {
        GET(reader, node.tensor, 1);
        ((TluTensor *)node.tensor)->data = (void *)tlu_wire_skip(
            reader, (size_t)node.tensor->count * tlu_type_size(node.tensor->type));
    }
    node.spelling = node.spelling ? &unsent : NULL;
    node.is_mapped = false;
    node.batching = NULL;
    node.label = NULL;
    node.origin = NULL;
    TluNetNode *added = tlu_net_add(net, node);
    if (node.op == TLU_NET_INPUT)
        g_ptr_array_add(net->inputs, added);
}

static bool write_site(GByteArray *message, const TluSite *site, GError **error) {
    size_t each = sizeof(TluCell) + sizeof(TluRebase) + site->program.params * sizeof(double);
    if (!has_room(message, site->cell_count * each, error))
        return false;
    TluSite sent = {NULL,
                    site->kind,
                    site->form,
                    .program = site->program,
                    .cell_shape = site->cell_shape,
                    site->cell_count,
                    .rebases = site->rebases};
    for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++)
        sent.inputs[k].rule = site->inputs[k].rule;
    PUT(message, &sent, 1);
    tlu_wire_put_text(message, site->name);
    PUT(message, site->program.code, site->program.length);
    PUT(message, site->cells, site->cell_count);
    PUT(message, site->params, (size_t)site->cell_count * site->program.params);
    PUT(message, site->rebases, site->rebases ? site->cell_count : 0);
    return true;
}

static void read_site(TluPlan *plan, TluReader *reader) {
    TluSite site = *tlu_wire_get(reader, TluSite, 1);
    site.name = tlu_wire_get_text(reader);
    GET(reader, site.program.code, site.program.length);
    GET(reader, site.cells, site.cell_count);
    GET(reader, site.params, (size_t)site.cell_count * site.program.params);
    if (site.rebases)
        GET(reader, site.rebases, site.cell_count);
    g_array_append_val(plan->sites, site);
}

bool tlu_parcel_write(GByteArray *message, const TluProblem *problem, GError **error) {
    const TluNet *net = problem->execution.net;
    const TluPlan *plan = problem->execution.plan;
    TluTableStore *store = problem->execution.store;
    Head head = {*problem, plan->settings, net->nodes->len, plan->sites->len, plan->tables->len};
    PUT(message, &head, 1);
    PUT(message, problem->goals, problem->goal_count);
    for (size_t i = 0; i < plan->settings.assumption_count; i++) {
        PUT(message, &plan->settings.assumptions[i], 1);
        tlu_wire_put_text(message, plan->settings.assumptions[i].tensor);
    }
    bool is_done = true;
    for (guint i = 0; is_done && i < head.nodes; i++)
        is_done = write_node(message, tlu_net_node(net, i), error);
    for (guint i = 0; is_done && i < head.sites; i++)
        is_done = write_site(message, tlu_plan_site(plan, i), error);
    for (guint i = 0; is_done && i < head.tables; i++) {
        TluPacked packed;
        if (!store->fetch(store, tlu_plan_table(plan, i), &packed, error) ||
            !has_room(message, packed.size, error))
            return false;
        PUT(message, tlu_plan_table(plan, i), 1);
        PUT(message, &packed, 1);
        tlu_wire_put(message, packed.bytes, packed.size);
    }
    return is_done;
}

typedef struct {
    TluTableStore store;
    TluPacked *tables;
} Store;

static bool fetch(TluTableStore *store, const TluStored *table, TluPacked *packed,
                  G_GNUC_UNUSED GError **error) {
    *packed = ((Store *)store)->tables[table->place];
    return true;
}

static TluTableStore *read_tables(TluArena *arena, TluPlan *plan, TluReader *reader, guint count) {
    Store store = {{fetch}, tlu_new(arena, TluPacked, count)};
    for (guint i = 0; i < count; i++) {
        g_array_append_vals(plan->tables, tlu_wire_get(reader, TluStored, 1), 1);
        tlu_plan_table(plan, i)->place = i;
        store.tables[i] = *tlu_wire_get(reader, TluPacked, 1);
        store.tables[i].bytes = tlu_wire_skip(reader, store.tables[i].size);
    }
    return tlu_arena_copy(arena, &store, 1, sizeof store);
}

TluProblem tlu_parcel_read(TluArena *arena, TluReader *reader, const TluKernel *kernel) {
    Head head = *tlu_wire_get(reader, Head, 1);
    GET(reader, head.problem.goals, head.problem.goal_count);
    TluAssumption *ranges = tlu_new(arena, TluAssumption, head.settings.assumption_count);
    for (size_t i = 0; i < head.settings.assumption_count; i++) {
        ranges[i] = *tlu_wire_get(reader, TluAssumption, 1);
        ranges[i].tensor = tlu_wire_get_text(reader);
    }
    TluSettings settings = {head.settings.index, .ezkl.text = "", .assumptions = ranges,
                            .assumption_count = head.settings.assumption_count};
    TluPlan *plan = tlu_arena_own(arena, tlu_plan_new(&settings), tlu_plan_free);
    TluNet *net = tlu_net_new(arena);
    for (guint i = 0; i < head.nodes; i++)
        read_node(net, reader);
    for (guint i = 0; i < head.sites; i++)
        read_site(plan, reader);
    head.problem.execution =
        (TluExecution){net, plan, read_tables(arena, plan, reader, head.tables), kernel,
                       .has_escapes = head.problem.execution.has_escapes};
    return head.problem;
}
