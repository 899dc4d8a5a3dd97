// Bounds each node from its operands. A site gives what its cells declare once its operands lie in
// their domains, and site.c shows the rest. So by induction every tensor stays in its bounds.
#include "check.h"

enum { RANGE, INTEGERS, ONE_HOT, SHAPE, LIMITS };
enum { INT = 255, ANY = -1 };

// What each op may have. A sliding kernel has seven more attributes for each axis.
static const int variants[] = {1, 1, 1, 4, 5, 7, 2, 3, 2, 3, 2, 1, 1, 1, 2, 1, 1, 2, 1, 1};
static const int operands[] = {0, 0, 3, 4, 3, ANY, 5, 5, 1, 1, 2, ANY, 3, 2, 2, 1, 1, 3, 2, ANY};
static const int attributes[] = {1, 0, 0, 0, 0, 3, 3, 2, 3, 1, 0, 0, 0, 1, 10, 0, 10, 4, 1, 1};

static Node *nodes;
static bool *has_node; // for each site

const Node *operand(const Node *node, int64_t k) {
    sane(k < node->row.operands && node->operands[k] >= 0);
    return &nodes[node->operands[k]];
}

// The range of an enter must hold all that its operand can be, unless an opaque node hides that.
// The greatest exact integers stand for no limit. A NaN is an error, and so is no input.
static Range entered(Node *node, const Range *x) {
    double lo = x[1].lo > 1 - LIMIT ? x[1].lo : -INFINITY, hi = x[2].hi;
    Range y = span(lo, hi < LIMIT - 1 ? hi : INFINITY);
    node->is_stated |= !contains(y, span(x->lo, x->hi));
    require(!node->is_stated || operand(node, 0)->is_opaque,
            "its range %.17g..%.17g leaves out some of %.17g..%.17g", y.lo, y.hi, x->lo, x->hi);
    return y;
}

// An end of a range that misses the bounds altogether is not used.
static Range assumed(int64_t variant, const Range *x) {
    if (variant == RANGE || variant == LIMITS)
        return span(x[1].lo > x->hi ? x->lo : fmax(x->lo, x[1].lo),
                    x[2].hi < x->lo ? x->hi : fmin(x->hi, x[2].hi));
    if (variant == ONE_HOT)
        return span(0, 1);
    return variant == INTEGERS ? span(ceil(x->lo), floor(x->hi)) : *x;
}

static Range declared(const Site *site, int64_t number, const Range *x) {
    sane(number < site->cells);
    const Cell *cell = &file.cells.at[site->first_cell + number];
    for (int k = 0; k < site->inputs; k++)
        require(contains(span(cell->lo[k], cell->hi[k]), x[k]),
                "cell %ld: input %d has the domain %ld..%ld, but the net gives it %.17g..%.17g%s",
                number, k, cell->lo[k], cell->hi[k], x[k].lo, x[k].hi, x[k].nan ? " or NaN" : "");
    return span(cell->output_lo, cell->output_hi);
}

static const Site *site_of(const Node *node) {
    int64_t number = node->row.attributes == 1 ? *node->attributes : -1;
    within(number, 1, sites);
    const Site *site = &file.sites.at[number];
    locate("site", number, file.names.at[number]);
    sane(!has_node[number] && site->inputs == node->row.operands && site->inputs <= 2);
    within(site->first_cell, site->cells, cells);
    sane(site->cell_rank >= 0);
    has_node[number] = true;
    return site;
}

// A compute node lists all the inputs of the model's op, but may read them only in other shapes.
static bool reads(Program program, int64_t input) {
    for (int64_t i = 0; i < program.count; i++)
        if (program.code[i].op == INPUT && program.code[i].operands[0] == input)
            return true;
    return !program.count;
}

static Bounds bound_elementwise(Node *node, Program program) {
    int64_t op = node->row.op, variant = node->row.variant, n = node->row.operands;
    const Site *site = op == SITE ? site_of(node) : NULL;
    Bounds cells = site ? shaped(site->cell_shape, site->cell_rank, true) : node->shape, y = cells;
    if (op == COMPUTE)
        validate(program, n, 0);
    else if (op != SITE)
        sane(n == (op == ASSUME && variant != RANGE && variant != LIMITS ? 1 : 3));
    for (int64_t k = 0; k < n; k++)
        y = reads(program, k) ? broadcast(y, operand(node, k)->bounds) : y;
    y = filled(y, ZERO);
    Range *x = allocate(n, sizeof *x);
    EACH (i, y) {
        for (int64_t k = 0; k < n; k++)
            x[k] = reads(program, k) ? element(&operand(node, k)->bounds, &i) : ANYTHING;
        y.ranges[place(&y, &i)] = site            ? declared(site, place(&cells, &i), x)
                                  : op == ENTER   ? entered(node, x)
                                  : op == ASSUME  ? assumed(variant, x)
                                  : op == COMPUTE ? evaluate(program, x, false)
                                                  : range_of(SELECT, x[0], x[1], x[2]);
    }
    return y;
}

// Says what a node's bounds rest on, beyond those of its operands.
static void disclose(const Node *node) {
    static const char *const what[] = {"in range", "whole", "one-hot", "of its shape", "limited"};
    if (node->row.op == INPUT_NODE && node->row.batch_axes)
        trust("that the size of its batch axes changes no bound");
    if (node->row.op == ASSUME || node->is_stated) {
        require(node->is_stated || file.premises.count, "the verdict lists no assumption");
        const char *claim = node->is_stated ? "as the net states" : what[node->row.variant];
        Range x = *merged(node->bounds, -1).ranges;
        trust("that it is %s, and so in %.17g..%.17g", claim, x.lo, x.hi);
    }
}

// Bounds a node that is no constant, and gives those bounds the node's shape.
static Bounds derive(Node *node, Program program) {
    int64_t op = node->row.op, is_int = node->row.type == INT;
    Range any = is_int ? UNBOUNDED : range_of_type(node->row.type);
    bool is_sum = op >= CONVOLUTION && op <= PLUS, is_move = op >= BROADCAST;
    sane(is_int || !(is_sum || op == ENTER || op == SITE));
    Bounds y = op == INPUT_NODE || op == OPAQUE || op == LEAVE ? filled(node->shape, any)
               : is_sum || is_move                             ? bound_sum_or_move(node)
                                                               : bound_elementwise(node, program);
    for (int k = 0; k < AXES; k++) {
        int64_t extent = node->shape.extent[k];
        sane(y.extent[k] == extent || llabs(y.extent[k]) == 1 || extent < 0);
        y.extent[k] = y.varies[k] ? y.extent[k] : extent;
    }
    // However a value that is not whole were made so, it would stay within these bounds.
    for (Index i = {.is_past = !is_int}; !i.is_past; step(&i, &y)) {
        Range *x = &y.ranges[place(&y, &i)];
        x->lo = floor(x->lo), x->hi = ceil(x->hi);
    }
    node->is_one_hot = (op == ASSUME && node->row.variant == ONE_HOT) ||
                       ((op == ASSUME || op == ENTER) && operand(node, 0)->is_one_hot);
    node->is_opaque = op == OPAQUE || ((op == ASSUME || is_move) && operand(node, 0)->is_opaque);
    return compressed(y);
}

static void require_known(NodeRow it) {
    require(it.op >= 0 && it.op <= CONCAT, "the op %ld is unknown", it.op);
    require(it.variant >= 0 && it.variant < variants[it.op], "variant %ld is unknown", it.variant);
    sane(it.rank < AXES && it.rank >= -1 && (it.op == COMPUTE || !it.instructions));
    int64_t most = attributes[it.op] + (it.op == CONVOLUTION || it.op == POOL) * 7 * (it.rank - 2);
    require(it.attributes <= most, "its attribute %ld is unknown", most);
    sane(operands[it.op] == ANY || it.operands <= operands[it.op]);
}

void check_net(void) {
    nodes = allocate(file.net_nodes.count, sizeof *nodes);
    has_node = allocate(file.sites.count, sizeof *has_node);
    Words words = file.net_words;
    int64_t texts = 0, code = 0, *sizes = file.weight_index.at;
    int64_t *starts = allocate(file.weight_index.count, sizeof *starts);
    for (int64_t i = 0; i < file.weight_index.count; i++)
        within(starts[i], sizes[i], weights), starts[i + 1] = starts[i] + sizes[i];
    for (Node *node = nodes; node < nodes + file.net_nodes.count; node++) {
        NodeRow row = node->row = file.net_nodes.at[node - nodes];
        locate("node", node - nodes, &file.net_texts.at[texts]);
        for (int k = 0; k < (row.has_label ? 7 : 5); k++)
            texts += strlen(&file.net_texts.at[texts]) + 1, within(0, texts, net_texts);
        require_known(row);
        within(row.weights, 1, weight_index), within(code, row.instructions, net_code);
        const char *bytes = (const char *)take(&words, row.op == CONSTANT && !row.weights);
        node->shape = shaped(take(&words, row.rank < 0 ? 0 : row.rank), row.rank, false);
        node->operands = take(&words, row.operands);
        for (int64_t k = 0; k < row.operands; k++)
            sane(node->operands[k] >= -1 && node->operands[k] < node - nodes);
        node->attributes = take(&words, row.attributes);
        take(&words, row.batch_axes), take(&words, 2 * (row.batch_axes + !!row.has_label));
        int64_t size = row.weights ? sizes[row.weights] : -1;
        bytes = row.weights ? &file.weights.at[starts[row.weights]] : bytes;
        Program program = {&file.net_code.at[code], row.instructions, NULL};
        node->bounds = row.op == CONSTANT ? constant(node->shape, row.element_type, bytes, size)
                                          : derive(node, program);
        disclose(node), keep_only(&node->bounds);
        code += row.instructions;
    }
    sane(!words.count && texts == file.net_texts.count && code == file.net_code.count);
    sane(!memchr(has_node, false, file.sites.count));
}
