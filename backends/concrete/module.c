// Finds which of the module's three functions computes each node, and prints it there.
#include <inttypes.h>

#include "backends/concrete/script.h"
#include "io/file.h"
#include "runtime.py.h"
#include "src/net/layout.h"
#include "src/tables/circuit.h"

static TluTerm print_move(TluScript *self) {
    const TluNetNode *node = self->node;
    TluTerm x = tlu_script_tensor(self, 0);
    x.code = node->op == TLU_NET_RESHAPE
                 ? TLU_CODE(self, "reshaped(%s, %s)", x.code, tlu_script_shape(self, &node->shape))
                 : TLU_CODE(self, "np.transpose(%s, axes=%s)", x.code,
                            tlu_script_tuple(self, node->attributes, node->shape.rank));
    return x;
}

static TluTerm print_take(TluScript *self) {
    const TluNetNode *node = self->node, *fill = tlu_net_operand(node, 1);
    const TluMove *move = tlu_net_layout(self->arena, node)->moves;
    TluTensor *positions =
        tlu_tensor_new(self->arena, TLU_INT64, &(TluShape){1, {node->shape.dims[move->axis]}});
    for (int64_t i = 0; i < positions->count; i++)
        ((int64_t *)positions->data)[i] =
            tlu_move_origin(move, i, node->operands[0]->shape.dims[move->axis]);
    TluTerm x = tlu_script_tensor(self, 0);
    const char *list = tlu_script_integers(self, positions).code;
    x.code = TLU_CODE(self, "take(%s, %d, %s, %s)", x.code, move->axis, list,
                      fill ? tlu_script_term(self, fill).code : "0");
    return x;
}

static TluTerm print_concat(TluScript *self) {
    g_autoptr(GString) list = g_string_new(NULL);
    double noise = 0;
    for (uint32_t k = 0; k < self->node->operand_count; k++) {
        TluTerm part = tlu_script_tensor(self, k);
        g_string_append_printf(list, "%s%s,", k ? " " : "", part.code);
        noise = fmax(noise, part.noise);
    }
    return (TluTerm){TLU_CODE(self, "np.concatenate((%s), axis=%" PRId64 ")", list->str,
                              self->node->attributes[0]),
                     .noise = noise};
}

// Each instruction that computes is a statement of its own.
static TluTerm print_program(TluScript *self) {
    const TluNetNode *node = self->node;
    g_autofree TluTerm *terms = g_new0(TluTerm, node->program->length);
    for (TluRef at = 0; at < node->program->length; at++) {
        const TluInstruction *it = &node->program->code[at];
        terms[at] = it->op == TLU_INPUT ? tlu_script_term(self, node->operands[it->operands[0]])
                    : node->type == TLU_INTEGER ? tlu_script_on_integers(self, it, terms)
                                                : tlu_script_on_floats(self, it, terms);
        if (tlu_primitive_arity(it->op))
            terms[at].code = tlu_script_assign(self, NULL, terms[at].code);
    }
    return tlu_script_spread(self, terms[node->program->length - 1], &node->shape);
}

static TluTerm print_op(TluScript *self) {
    const TluNetNode *node = self->node;
    if (node->op != TLU_NET_OPAQUE && tlu_shape_count(&node->shape) < 1)
        return TLU_REFUSE(self, "its shape is empty or not known");
    switch ((TluNetOp)node->op) {
    case TLU_NET_INPUT: return tlu_script_input(self);
    case TLU_NET_ENTER:
    case TLU_NET_ASSUME: return tlu_script_checked(self);
    case TLU_NET_LEAVE: return tlu_script_leave(self);
    case TLU_NET_CONVOLUTION:
    case TLU_NET_MATMUL: return tlu_script_product(self);
    case TLU_NET_POOL:
    case TLU_NET_REDUCE: return tlu_script_pool(self);
    case TLU_NET_ADD: return tlu_script_add(self);
    case TLU_NET_COMPUTE: return print_program(self);
    case TLU_NET_SITE: return tlu_script_site(self);
    case TLU_NET_BROADCAST:
        return tlu_script_spread(self, tlu_script_term(self, node->operands[0]), &node->shape);
    case TLU_NET_RESHAPE:
    case TLU_NET_TRANSPOSE: return print_move(self);
    case TLU_NET_TAKE: return print_take(self);
    case TLU_NET_CONCAT: return print_concat(self);
    case TLU_NET_SELECT:
        return TLU_REFUSE(self, "part of what it quantizes has no table; `tluforge plan` says why");
    case TLU_NET_GATHER:
        return TLU_REFUSE(
            self, "its indices are known only at run time; see `tluforge edit --gather-to-matmul`");
    default:
        if (node->variant >= TLU_OPAQUE_SOFTMAX && node->variant <= TLU_OPAQUE_ARG_MIN &&
            node->opaque->outputs == 1 && self->parts == 1 << TLU_PART_DEQUANTIZE)
            return tlu_script_head(self);
        return TLU_REFUSE(
            self,
            "%s has no table, and no form in the clear either; `tluforge plan` says why. If it starts the model, quantize its input; if it ends it, take it off with `tluforge edit --cut-at %s`",
            node->op_type, node->op_type);
    }
}

// Whether the node is an integer that the client computes, checks and encrypts.
static bool is_sent(const TluNetNode *node) {
    while (node->op == TLU_NET_ASSUME)
        node = node->operands[0];
    return node->op == TLU_NET_ENTER;
}

// Whether some site may rest on a range that is neither checked by the client nor made safe by a
// clamp.
static bool rests_on_ranges(const TluExportRequest *request) {
    bool has_inner = false;
    for (guint i = 0; i < request->net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(request->net, i);
        has_inner |= node->op == TLU_NET_ASSUME && node->type == TLU_INTEGER &&
                     node->variant != TLU_ASSUME_SHAPE && !is_sent(node);
    }
    return has_inner && tlu_unchecked_outsides(request->plan);
}

// The functions that compute a node, given those that read it.
static unsigned parts_of(const TluNetNode *node, unsigned readers) {
    if (!readers || node->op == TLU_NET_CONSTANT)
        return 0;
    return node->type != TLU_INTEGER ? readers
                                     : 1U << (is_sent(node) ? TLU_PART_QUANTIZE : TLU_PART_NETWORK);
}

// For each node, the functions that read it. A program need not read all its node's operands.
static const unsigned *find_readers(TluArena *arena, const TluNet *net) {
    unsigned *readers = tlu_new(arena, unsigned, net->nodes->len);
    for (guint i = 0; i < net->outputs->len; i++)
        readers[((TluNetNode *)net->outputs->pdata[i])->id] = 1 << TLU_PART_DEQUANTIZE;
    for (guint i = net->nodes->len; i-- > 0;) {
        const TluNetNode *node = tlu_net_node(net, i);
        unsigned parts = parts_of(node, readers[i]);
        for (uint32_t k = 0; !node->program && k < node->operand_count; k++)
            if (node->operands[k])
                readers[node->operands[k]->id] |= parts;
        for (TluRef at = 0; node->program && at < node->program->length; at++)
            if (node->program->code[at].op == TLU_INPUT)
                readers[node->operands[node->program->code[at].operands[0]]->id] |= parts;
    }
    return readers;
}

static void add_to_list(GString *list, const char *item) {
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

// Makes the node an input or an output of `network`. An output gets a node of its own in Concrete,
// since one that only moves elements has its operand's bounds.
static void add_port(TluScript *self, bool is_output) {
    TluTerm x = self->terms[self->node->id];
    TluRange range = tlu_script_range(self, self->node);
    tlu_script_check_noise(self, self->node->name, tlu_range_width(range), x.noise);
    add_to_list(self->texts[is_output ? TLU_PART_OUTPUTS : TLU_PART_INPUTS], x.code);
    g_string_append_printf(self->texts[is_output ? TLU_PART_BOUNDS : TLU_PART_NETWORK],
                           "    %s = bounded(%s%s, %" PRId64 ", %" PRId64 ")\n", x.code, x.code,
                           is_output ? " + 0" : "", range.lo, range.hi);
    if (!is_output)
        g_string_append_printf(
            self->texts[TLU_PART_SAMPLE], "    sample[\"%s\"] = np.full(%s, %" PRId64 ")\n", x.code,
            tlu_script_shape(self, &self->node->shape), CLAMP(0, range.lo, range.hi));
}

static void print_node(TluScript *self, unsigned readers) {
    const TluNetNode *node = self->node;
    const char *name = TLU_CODE(self, "%c%u", node->type == TLU_INTEGER ? 'x' : 't', node->id);
    if (node->op == TLU_NET_INPUT)
        add_to_list(self->texts[TLU_PART_ARGUMENTS], name);
    if (!(self->parts = parts_of(node, readers)))
        return;
    TluTerm x = print_op(self);
    self->terms[node->id] = (TluTerm){tlu_script_assign(self, name, x.code), .noise = x.noise};
    if (is_sent(node) && readers != 1 << TLU_PART_QUANTIZE)
        add_port(self, false);
    if (node->type == TLU_INTEGER && readers >> TLU_PART_DEQUANTIZE & 1)
        add_port(self, true);
}

// Nodes are bounded as they are printed, since only some ranges are believed: those that the client
// checks on what it sends, and the others only if the export warns that it rests on them.
static bool print_net(TluScript *self, GError **error) {
    const TluNet *net = self->request->net;
    const unsigned *readers = find_readers(self->arena, net);
    bool believes_all = rests_on_ranges(self->request);
    TluNet *printed = tlu_net_new(self->arena);
    self->bounds = tlu_net_bounds_start(self->arena, printed, self->request->plan, false);
    for (guint i = 0; i < net->nodes->len && !self->error; i++) {
        self->node = tlu_net_node(net, i);
        self->bounds.believes_ranges = believes_all || is_sent(self->node);
        g_ptr_array_add(printed->nodes, net->nodes->pdata[i]);
        if (tlu_net_bounds_extend(&self->bounds, &self->error))
            print_node(self, readers[i]);
    }
    for (guint i = 0; i < net->outputs->len && !self->error; i++) {
        self->node = net->outputs->pdata[i];
        add_to_list(self->texts[TLU_PART_RESULTS],
                    TLU_CODE(self, "%s.astype(%s)", tlu_script_term(self, self->node).code,
                             tlu_script_dtype(self, self->node->type)));
    }
    if (self->error) {
        g_propagate_prefixed_error(error, self->error,
                                   "Concrete cannot compute '%s': ", self->node->name);
        return *self->node->layer && self->request->store && tlu_net_blame(self->node, error);
    }
    return self->texts[TLU_PART_INPUTS]->len
               ? tlu_arena_check(self->arena, error)
               : tlu_bad_input(error,
                               "no output depends on an input, so there is nothing to encrypt");
}

static const char MODULE[] =
    "\"\"\"%s\n\n"
    "    circuit = compile()               # takes the options of fhe.Configuration\n"
    "    outputs = run(circuit, *inputs)   # quantize, encrypt, run, decrypt and dequantize\n\n"
    "The network itself is at the end.\n\"\"\"\n\n"
    "%s%s%s\n\n\n"
    "@np.errstate(all=\"ignore\")\n"
    "def quantize(%s):\n"
    "    \"\"\"From the model's inputs, the integers to encrypt, as a tuple.\"\"\"\n"
    "%s    return (%s,)\n\n\n"
    "def network(%s):\n"
    "    \"\"\"What runs encrypted. It takes plain arrays too.\"\"\"\n"
    "%s%s    return %s\n\n\n"
    "@np.errstate(all=\"ignore\")\n"
    "def dequantize(%s):\n"
    "    \"\"\"From the decrypted integers, the model's outputs, as a tuple.\"\"\"\n"
    "%s    return (%s,)\n\n\n"
    "def compile(**options):\n"
    "    \"\"\"The sample gives only shapes: every width is a verified one.\"\"\"\n"
    "    sample = {}\n"
    "%s    return compile_network(network, sample, **options)\n\n\n"
    "def run(circuit, *inputs, simulate=False):\n"
    "    results = (circuit.simulate if simulate else circuit.encrypt_run_decrypt)(*quantize(*inputs))\n"
    "    return dequantize(*results) if isinstance(results, tuple) else dequantize(results)\n";

static bool save_module(const TluScript *self, GError **error) {
    GString *const *texts = self->texts;
    const char *inputs = texts[TLU_PART_INPUTS]->str, *outputs = texts[TLU_PART_OUTPUTS]->str;
    g_autofree char *text = g_strdup_printf(
        MODULE, tlu_export_credit(self->request), RUNTIME_PY,
        self->widest > TLU_CONCRETE_ROUNDED_TABLE_BITS ? "MAY_ROUND = False\n" : "",
        texts[TLU_PART_CONSTANTS]->str, texts[TLU_PART_ARGUMENTS]->str,
        texts[TLU_PART_QUANTIZE]->str, inputs, inputs, texts[TLU_PART_NETWORK]->str,
        texts[TLU_PART_BOUNDS]->str, outputs, outputs, texts[TLU_PART_DEQUANTIZE]->str,
        texts[TLU_PART_RESULTS]->str, texts[TLU_PART_SAMPLE]->str);
    return tlu_export_text(self->request, text, error);
}

static void script_clear(TluScript *self) {
    for (int part = 0; part < TLU_PARTS; part++)
        g_string_free(self->texts[part], true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TluScript, script_clear)

static TluScript script_start(const TluExportRequest *request) {
    TluScript self = {request->arena, request,
                      .terms = tlu_new(request->arena, TluTerm, request->net->nodes->len),
                      .rounds = tlu_export_rounds(request)};
    for (int part = 0; part < TLU_PARTS; part++)
        self.texts[part] = g_string_new(NULL);
    return self;
}

static bool write_concrete(TluExportRequest *request, GError **error) {
    g_auto(TluScript) self = script_start(request);
    request->checks_ranges = !rests_on_ranges(request);
    return tlu_export_check_size(request, error) && print_net(&self, error) &&
           save_module(&self, error);
}

// With no store, the printer leaves out the tables and does all else.
bool tlu_concrete_rehearse(TluPlan *plan, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluExportRequest request = {arena, plan, .net = plan->net, .end = plan->sites->len};
    g_auto(TluScript) self = script_start(&request);
    g_autoptr(GError) refusal = NULL;
    if (print_net(&self, &refusal) && tlu_export_check_size(&request, &refusal))
        return true;
    if (refusal->code == TLU_SYSTEM)
        return tlu_propagate(error, g_steal_pointer(&refusal));
    tlu_plan_remark(plan, plan->risks, *self.node->layer ? self.node->layer : self.node->name,
                    refusal->message);
    return true;
}

const TluFormat TLU_CONCRETE_FORMAT = {"concrete", write_concrete, TLU_FROM_NET, TLU_OUTPUT_PYTHON,
                                       .is_encrypted = true};
