// The exports, on plans and nets that are built by hand.
#include <glib/gstdio.h>

#include "backends/arrays.h"
#include "backends/export.h"
#include "backends/text.h"
#include "io/model_file.h"
#include "io/onnx/make.h"
#include "tests/shim/shim.h"
#include "tests/unit/small_net.h"

#define INTEGERS(...) (const int64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((int64_t[]){__VA_ARGS__}))
#define EXPECT_HAS(text, part)                                                                     \
    EXPECT_THAT((text) && strstr(text, part), "no\n%s\nin\n%s", part, (text) ? (text) : "NULL")

static bool holds(const TluTensor *tensor, const int64_t *expected, size_t count) {
    bool is_same = tensor && tensor->count == (int64_t)count;
    for (size_t i = 0; is_same && i < count; i++)
        is_same = tlu_tensor_get_int(tensor, (int64_t)i) == expected[i];
    return is_same;
}

enum { ENTRIES = 4 };
static const int8_t TABLES[][ENTRIES] = {{0, 0, 2, 6}, {6, 4, 4, 0}, {0, 6, 0, 6}};
enum { RISING, FALLING, ZIGZAG };

static bool fetch(G_GNUC_UNUSED TluTableStore *store, const TluStored *table, TluPacked *packed,
                  G_GNUC_UNUSED GError **error) {
    *packed = (TluPacked){TLU_INT8, ENTRIES, false, ENTRIES, TABLES[table->place]};
    return true;
}

static SmallNet with_tables(void) {
    SmallNet net = small_net();
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++) {
        g_autoptr(TluHasher) hasher = tlu_hasher_new();
        TluHash hash = tlu_table_hash(&(TluTable){TLU_INT8, ENTRIES, TABLES[i]}, hasher);
        g_array_append_vals(net.plan->tables, &(TluStored){hash, TLU_INT8, ENTRIES, .place = i}, 1);
    }
    return net;
}

// A lookup on a tensor of 1 by 2, whose two cells have those tables for the inputs -2 to 1.
static TluSite *add_lookup(SmallNet net, const char *name, uint32_t first, uint32_t second) {
    TluCell cells[] = {{{-2}, {1}, .output = {0, 6}, .table = first},
                       {{-2}, {1}, .output = {0, 6}, .table = second}};
    TluSite site = {name,
                    TLU_LOOKUP_SITE,
                    .program.inputs = 1,
                    .cell_shape = SHAPE(2),
                    .cell_count = 2,
                    .cells = tlu_arena_copy(net.arena, cells, 2, sizeof *cells)};
    site.inputs[0] = (TluSiteInput){"sums",  "sums",  SHAPE(1, 2),
                                    {-2, 1}, {-2, 1}, .rule = {.bits = 2, .is_signed = true}};
    g_array_append_val(net.plan->sites, site);
    return tlu_plan_site(net.plan, net.plan->sites->len - 1);
}

// One cell, which takes -2 to 9 to clamp(floor(3 x / 8) + 1, 0, 3).
static void add_rebase(SmallNet net) {
    static TluRebase rebase = {3, 1, 0, 3, 3, TLU_BY_FLOOR};
    TluSite *site = add_lookup(net, "scaled", 0, 0);
    site->kind = TLU_REBASE_SITE;
    site->rebases = &rebase;
    site->cell_count = 1;
    site->cell_shape = TLU_SCALAR_SHAPE;
    site->cells->hi[0] = site->inputs->domain.hi = 9;
}

// Removes the folder and its export, which is a file or a folder of files.
static void remove_all(void *folder) {
    g_autofree char *path = g_build_filename(folder, "out", NULL);
    g_autoptr(GDir) files = g_dir_open(path, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        g_remove(file);
    }
    g_remove(path);
    g_remove(folder);
    g_free(folder);
}

typedef struct {
    const char *path;    // it is removed with the net
    const char *refusal; // NULL if it was written
    const char *warning; // the first
} Export;

static Export export_as(SmallNet net, const char *format, bool has_probes) {
    static TluTableStore store = {fetch};
    const char *folder = tlu_arena_adopt(net.arena, g_dir_make_tmp(NULL, NULL), remove_all);
    g_autoptr(TluResults) results = tlu_results_new(net.plan->sites->len);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    g_autoptr(GHashTable) identifiers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(TluBatch) batch = tlu_batch_new();
    g_autoptr(GError) error = NULL;
    TluExportRequest request = {net.arena,
                                net.plan,
                                results,
                                &store,
                                net.net,
                                .end = net.plan->sites->len,
                                .path = tlu_arena_printf(net.arena, "%s/out", folder),
                                .has_probes = has_probes,
                                .warnings = warnings,
                                .identifiers = identifiers,
                                .batch = batch};
    bool is_written =
        tlu_format_find(format, NULL)->write(&request, &error) && tlu_batch_commit(batch, &error);
    EXPECT(is_written == !error && is_written == g_file_test(request.path, G_FILE_TEST_EXISTS));
    return (Export){request.path, error ? tlu_arena_text(net.arena, error->message) : NULL,
                    warnings->len ? warnings->pdata[0] : NULL};
}

static const char *text_at(SmallNet net, const char *path, const char *suffix) {
    char *text = NULL;
    g_file_get_contents(tlu_arena_printf(net.arena, "%s%s", path, suffix), &text, NULL, NULL);
    return text ? tlu_arena_adopt(net.arena, text, g_free) : NULL;
}

static const char *text_of(SmallNet net, const char *format) {
    Export done = export_as(net, format, false);
    return done.refusal ? done.refusal : text_at(net, done.path, "");
}

TEST(Text, IdentifiersArePlainAndDistinct) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    const char *const names[][2] = {{"/Relu//Q", "s_relu_q"},
                                    {"relu q 2", "s_relu_q_2"},
                                    {"relu.q", "s_relu_q_3"},
                                    {"\xc3\xa9", "s"}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *got = tlu_identifier(arena, taken, "s", names[i][0]);
        EXPECT_THAT(g_str_equal(got, names[i][1]), "%s became %s", names[i][0], got);
    }
    EXPECT(g_str_equal(tlu_quoted(arena, "a*/\"\n"), "\"a\\052/\\042\\012\""));
}

TEST(Text, ListsNestAsTheShapeDoes) {
    g_autoptr(GString) text = g_string_new(NULL);
    tlu_append_nested(
        text, &(TluTensor){TLU_INT8, SHAPE(2, 1, 2), 4, .data = (int8_t[]){1, -2, 3, 4}}, "{}");
    EXPECT_THAT(g_str_equal(text->str, "{{{1, -2}}, {{3, 4}}}"), "got %s", text->str);
}

TEST(Arrays, TakeTheNarrowestType) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    const int64_t cases[][3] = {{0, 5, TLU_UINT8},      {0, 256, TLU_UINT16},
                                {-1, 127, TLU_INT8},    {-1, 128, TLU_INT16},
                                {0, 65536, TLU_UINT32}, {0, INT64_C(1) << 32, TLU_INT64}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const TluTensor *narrow = tlu_narrowest(
            arena, &(TluTensor){TLU_INT64, SHAPE(2), 2, .data = (void *)cases[i]}, NULL);
        EXPECT_THAT(narrow->type == cases[i][2] && holds(narrow, cases[i], 2), "case %zu", i);
    }
}

// Both lists of thresholds lie 1, 0, 1 above a line of step 10. The values lie on lines.
TEST(Arrays, ListsAreLinesAndShareTheirHeights) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluForm forms[] = {
        {TLU_THRESHOLDS,
         .outer = {TLU_THRESHOLDS, .steps = {3, (int64_t[]){0, 9, 20}, (int64_t[]){0, 1, 2, 3}}}},
        {TLU_THRESHOLDS,
         .outer = {TLU_THRESHOLDS, .steps = {3, (int64_t[]){5, 14, 25}, (int64_t[]){7, 5, 3, 1}}}},
        {TLU_AFFINE, .outer = {TLU_AFFINE, .affine = {{-9, 9}, {0, 7}, 3, 4, 2}}},
    };
    TluFormArrays arrays = tlu_form_arrays(
        arena, &(TluLoaded){&(TluSite){.program.inputs = 1}, .forms = forms, .count = 3});
    EXPECT(holds(arrays.rules, INTEGERS(2, 3, -1, 10, 0, 0, 1, -1, //
                                        2, 3, 4, 10, 0, 7, -2, -1, //
                                        1, -9, 9, 3, 4, 2, 0, 7)));
    EXPECT(holds(arrays.heights, INTEGERS(1, 0, 1)));
    EXPECT(arrays.height_bits == 1 && arrays.most_thresholds == 3);
}

TEST(Header, HasTablesRulesAndAFunctionForEachSite) {
    g_auto(SmallNet) net = with_tables();
    add_lookup(net, "Relu/q", FALLING, RISING);
    add_lookup(net, "a", ZIGZAG, ZIGZAG);
    add_lookup(net, "b", ZIGZAG, ZIGZAG);
    add_rebase(net);
    const char *text = text_of(net, "header");
    EXPECT_HAS(text,
               "enum { tlu_out_relu_q_cells = 2 };\n"
               "static const int8_t tlu_out_relu_q_tables[2][4] = {{6, 4, 4, 0}, {0, 0, 2, 6}};\n"
               "static const uint32_t tlu_out_relu_q_map[2] = {0, 1};\n"
               "static const int64_t tlu_out_relu_q_rules[1][4] = {{-2, 1, 0, 0}};\n");
    EXPECT_HAS(text,
               "return tlu_out_relu_q_tables[tlu_out_relu_q_map[cell]][tluforge_place(rule, x)];");
    EXPECT_HAS(text, "tlu_out_b_rules[0];\n    (void)cell;\n    return tlu_out_a_table[");
    EXPECT_HAS(text, "tlu_out_scaled_rules[1][5] = {{3, 3, 1, 0, 3}};");
    EXPECT_HAS(text, "return tluforge_clamp(rule, tluforge_floor(x, rule[0], rule[1]));");
}

TEST(Header, ATableThatWasChangedIsRefused) {
    g_auto(SmallNet) net = with_tables();
    add_lookup(net, "q", RISING, RISING);
    tlu_plan_table(net.plan, RISING)->place = FALLING;
    const char *refusal = export_as(net, "header", false).refusal;
    EXPECT_HAS(refusal, "table 0 of the artifact was changed");
}

TEST(Mem, WordsAreInTwosComplementAndVectorsLieAtTheSteps) {
    g_auto(SmallNet) net = with_tables();
    add_lookup(net, "q", FALLING, RISING);
    const char *folder = export_as(net, "mem", false).path;
    const char *const expected[][2] = {
        {"/site_q.tables.mem", "6\n4\n4\n0\n0\n0\n2\n6\n"},
        {"/site_q.map.mem", "00000000\n00000001\n"},
        {"/site_q.rules.mem",
         "fffffffffffffffe 0000000000000001 0000000000000000 0000000000000000\n"},
        {"/site_q.vectors.mem", "\n1 ffffffffffffffff 0 0\n1 0 0 2\n"},
        {"/bench.v",
         ".CELLS(2), .TABLES(2), .ENTRIES(4),\n        .SECOND_BITS(0), .WIDTH(3), .SIGNED(0))"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        const char *text = text_at(net, folder, expected[i][0]);
        EXPECT_HAS(text, expected[i][1]);
    }
}

// Concrete lists a signed index in the order 0, 1, -2, -1.
TEST(Mlir, ASignedTableWrapsRoundAndCellsAreMapped) {
    g_auto(SmallNet) net = with_tables();
    add_lookup(net, "q", RISING, FALLING);
    const char *text = text_of(net, "mlir");
    EXPECT_HAS(text,
               "@site_q(%x: tensor<1x2x!FHE.esint<2>>) -> tensor<1x2x!FHE.eint<3>> {\n"
               "    %0 = arith.constant dense<[[2, 6, 0, 0], [4, 0, 6, 4]]> : tensor<2x4xi64>\n"
               "    %1 = arith.constant dense<[[0, 1]]> : tensor<1x2xindex>\n"
               "    %2 = \"FHELinalg.apply_mapped_lookup_table\"(%x, %0, %1)");
    add_rebase(net);
    text = text_of(net, "mlir");
    EXPECT_HAS(text, "--rebase table");
}

static const Onnx__GraphProto *graph_of(SmallNet net, Export done) {
    static const Onnx__GraphProto EMPTY = ONNX__GRAPH_PROTO__INIT;
    TluOnnx *onnx = done.refusal ? NULL : tlu_model_open(done.path, NULL);
    return EXPECT_THAT(onnx, "%s", done.refusal ? done.refusal : "it cannot be read")
               ? ((TluOnnx *)tlu_arena_own(net.arena, onnx, tlu_onnx_free))->model->graph
               : &EMPTY;
}

static const char *op_types(SmallNet net, const Onnx__GraphProto *graph) {
    const char *list = "";
    for (size_t i = 0; i < graph->n_node; i++)
        list = tlu_arena_printf(net.arena, "%s%s;", list, graph->node[i]->op_type);
    return list;
}

// The initializer that the first node of that type has as that input.
static const TluTensor *constant_of(SmallNet net, const Onnx__GraphProto *graph,
                                    const char *op_type, int input) {
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0;
             g_str_equal(graph->node[i]->op_type, op_type) && k < graph->n_initializer; k++) {
            const Onnx__TensorProto *it = graph->initializer[k];
            TluType type = (TluType)it->data_type;
            TluTensor tensor = {type, .count = (int64_t)(it->raw_data.len / tlu_type_size(type)),
                                it->raw_data.data};
            if (g_str_equal(it->name, graph->node[i]->input[input]))
                return tlu_arena_copy(net.arena, &tensor, 1, sizeof tensor);
        }
    return NULL;
}

// The levels are 2, 4 and 6. The falling cell gives 0, 4, 4, 6 where -x is -1, 0, 1, 2.
TEST(Thresholds, AFallingCellIsNegatedAndOneThatTurnsIsLeftOut) {
    g_auto(SmallNet) net = with_tables();
    add_lookup(net, "turns", RISING, ZIGZAG);
    const char *refusal = export_as(net, "thresholds", false).refusal;
    EXPECT_HAS(refusal, "no site has thresholds: for 'turns', its cell 1 both rises and falls");
    add_lookup(net, "q", RISING, FALLING);
    Export done = export_as(net, "thresholds", false);
    const Onnx__GraphProto *graph = graph_of(net, done);
    EXPECT_HAS(done.warning, "site 'turns' is left out");
    EXPECT(holds(constant_of(net, graph, "Mul", 1), INTEGERS(1, -1)));
    EXPECT(holds(constant_of(net, graph, "MultiThreshold", 1), INTEGERS(0, 1, 1, 0, 0, 2)));
}

TEST(Thresholds, OfARebaseAreWhereItsQuotientRises) {
    g_auto(SmallNet) net = with_tables();
    add_rebase(net);
    const Onnx__GraphProto *graph = graph_of(net, export_as(net, "thresholds", false));
    EXPECT(holds(constant_of(net, graph, "MultiThreshold", 1), INTEGERS(0, 3, 6)));
}

static TluNetNode *input_between(SmallNet net, double lo, double hi) {
    return small_input(net, SHAPE(1, 2), small_number(net, lo), small_number(net, hi));
}

static TluNetNode *looked_up(SmallNet net, TluNetNode *x) {
    return NODE(net, TLU_NET_SITE, .name = "q", .shape = SHAPE(1, 2), TLU_OPERANDS(x),
                TLU_ATTRIBUTES(0));
}

// (x - 1) @ (weights - 2) + 5
static TluNetNode *product(SmallNet net, TluNetNode *x, const double *weights) {
    TluNetNode *w = small_constant(net, SHAPE(2, 2), weights), *one = small_number(net, 1);
    TluNetNode *two = small_number(net, 2), *five = small_number(net, 5);
    return NODE(net, TLU_NET_MATMUL, .name = "sums", .layer = "dense", .op_type = "MatMul",
                .shape = SHAPE(1, 2), TLU_OPERANDS(x, w, one, two, five), TLU_ATTRIBUTES(0, 0));
}

static TluNetNode *assumed(SmallNet net, TluNetNode *x, double lo, double hi) {
    TluNetNode *ends[] = {small_number(net, lo), small_number(net, hi)};
    return NODE(net, TLU_NET_ASSUME, .shape = x->shape, TLU_OPERANDS(x, ends[0], ends[1]));
}

// A ModelProto with an ir_version of 8, an empty graph and that opset.
static void set_opset(SmallNet net, uint8_t opset) {
    uint8_t bytes[] = {0x08, 8, 0x3a, 0, 0x42, 2, 0x10, opset};
    TluTensor *envelope = tlu_tensor_new(net.arena, TLU_UINT8, &SHAPE(sizeof bytes));
    memcpy(envelope->data, bytes, sizeof bytes);
    net.net->envelope = envelope;
}

// The input is moved to 0..3 and clamped, and then to where its cell's table starts.
TEST(Onnx, ALookupIsAClampAndAGather) {
    g_auto(SmallNet) net = with_tables();
    add_lookup(net, "q", FALLING, RISING);
    TluNetNode *x = input_between(net, -2, 1);
    NODE(net, TLU_NET_ADD, .variant = TLU_ADD_MINUS, .shape = x->shape, TLU_OPERANDS(x, x)); // dead
    small_output(net, looked_up(net, x));
    set_opset(net, 13);
    const Onnx__GraphProto *graph = graph_of(net, export_as(net, "onnx", false));
    const char *ops = op_types(net, graph);
    EXPECT_THAT(g_str_equal(ops, "Cast;Add;Max;Min;Cast;Add;Gather;Cast;Cast;"), "got %s", ops);
    EXPECT(holds(constant_of(net, graph, "Add", 1), INTEGERS(2)));
    EXPECT(holds(constant_of(net, graph, "Min", 1), INTEGERS(3)));
    EXPECT(holds(constant_of(net, graph, "Gather", 0), INTEGERS(6, 4, 4, 0, 0, 0, 2, 6)));
    EXPECT(graph->n_input == 1 && g_str_equal(graph->input[0]->name, "x"));
    EXPECT(graph->n_output == 1 && g_str_equal(graph->output[0]->name, "y"));
    set_opset(net, 8);
    ops = export_as(net, "onnx", false).refusal;
    EXPECT_HAS(ops, "the model has opset 8; convert it to 9 or later");
}

TEST(Onnx, ProbesAddASwitchAndEachSitesInput) {
    static const TluInstruction INPUT = {.op = TLU_INPUT};
    g_auto(SmallNet) net = with_tables();
    add_lookup(net, "q", RISING, RISING)->program = (TluProgram){&INPUT, 1, 1, 0};
    small_output(net, looked_up(net, input_between(net, -2, 1)));
    set_opset(net, 13);
    const Onnx__GraphProto *graph = graph_of(net, export_as(net, "onnx", true));
    EXPECT(graph->n_input == 2 && g_str_equal(graph->input[1]->name, "tluforge/tabled"));
    EXPECT(graph->n_output == 2 && g_str_equal(graph->output[1]->name, "tluforge/site0/input0"));
    EXPECT(strstr(op_types(net, graph), "Where;"));
}

TEST(Onnx, AProductSubtractsItsZerosAndAddsItsBias) {
    g_auto(SmallNet) net = small_net();
    small_output(net, product(net, input_between(net, 0, 3), (double[]){3, 0, 4, 2}));
    set_opset(net, 13);
    const Onnx__GraphProto *graph = graph_of(net, export_as(net, "onnx", false));
    const char *ops = op_types(net, graph);
    EXPECT_THAT(g_str_equal(ops, "Cast;Sub;Sub;MatMul;Add;Cast;"), "got %s", ops);
    EXPECT(holds(constant_of(net, graph, "Sub", 0), INTEGERS(3, 0, 4, 2)));
    EXPECT(holds(constant_of(net, graph, "Sub", 1), INTEGERS(1)));
    EXPECT(holds(constant_of(net, graph, "Add", 1), INTEGERS(5)));
}

// x - 1 lies in -1..2, so the two sums lie in -3..6 and -4..2 before their bias.
TEST(Concrete, TheNetworkHasTheVerifiedBoundsAtBothEnds) {
    g_auto(SmallNet) net = small_net();
    small_output(net, product(net, input_between(net, 0, 3), (double[]){3, 0, 4, 2}));
    tlu_net_sort(net.net);
    const char *text = text_of(net, "concrete");
    EXPECT_HAS(text, "    t0 = given(t0, (1, 2), \"int8\")  # \"x\"\n"
                     "    x3 = checked(t0, np.float64(0.0), np.float64(3.0))");
    EXPECT_HAS(text, "    x3 = bounded(x3, 0, 3)\n"
                     "    x8 = (np.matmul((x3 - 1), np.array([[1, -2], [2, 0]])) + 5)  # \"sums\"\n"
                     "    x8 = bounded(x8 + 0, 1, 11)\n    return x8\n");
    EXPECT_HAS(text, "def dequantize(x8):");
    EXPECT_HAS(text, "sample[\"x3\"] = np.full((1, 2), 0)");
}

TEST(Concrete, OnlyARangeThatTheClientChecksIsBelieved) {
    g_auto(SmallNet) net = small_net();
    TluNetNode *x = assumed(net, input_between(net, -100, 100), 0, 3);
    small_output(net, assumed(net, product(net, x, (double[]){3, 0, 4, 2}), 4, 6));
    const char *text = text_of(net, "concrete");
    EXPECT_HAS(text, "np.float64(0.0), np.float64(3.0))");
    EXPECT_HAS(text, " + 0, 1, 11)\n");
    tlu_plan_remark(net.plan, net.plan->identities, "clip", "the export warns of this");
    text = text_of(net, "concrete");
    EXPECT_HAS(text, " + 0, 4, 6)\n");
}

// The cells share a window and a table, but the first is assumed to stay where that gives 0.
TEST(Concrete, AClampCanReachAllOfItsTable) {
    g_auto(SmallNet) net = with_tables();
    TluSite *site = add_lookup(net, "q", RISING, RISING);
    site->options.clamps = site->has_outside = site->inputs->is_assumed = true;
    site->inputs->rule = (TluIndexRule){.bits = 2, .clamps = true, .window = {-2, 1}};
    for (int i = 0; i < 2; i++)
        site->cells[i].windows[0] = site->cells[i].proved[0] = (TluRange){-2, 1};
    site->cells->hi[0] = -1;
    site->cells->output = (TluRange){0, 0};
    TluNetNode *x = looked_up(net, input_between(net, -2, 1));
    small_output(net, NODE(net, TLU_NET_REDUCE, .shape = SHAPE(1), TLU_OPERANDS(x),
                           TLU_ATTRIBUTES(TLU_AXIS(1))));
    const char *text = text_of(net, "concrete");
    EXPECT_HAS(text, " + 0, 0, 12)\n");
}

// A table of 2 bits leaves 3 bits of noise, and a weight of 2^15 adds 15. The sums span
// 5 - 2^15 to 5 + 5 * 2^15, which takes 19 bits.
TEST(Concrete, NoiseGrowsWithTheWeightsAndARefusalNamesTheNode) {
    for (int bits = 13; bits <= 15; bits += 2) {
        g_auto(SmallNet) net = with_tables();
        add_lookup(net, "q", RISING, RISING);
        TluNetNode *x = looked_up(net, input_between(net, -2, 1));
        small_output(net, product(net, x, (double[]){2 + (1 << bits), 2, 2, 2}));
        const char *refusal = export_as(net, "concrete", false).refusal;
        if (bits == 13)
            EXPECT(!refusal);
        else
            EXPECT_HAS(
                refusal,
                "node 'dense' (MatMul): Concrete cannot compute 'sums': 'sums' has 19 bits and 18.0 of noise");
    }
}

TEST(Concrete, AMaximumInFixedPointIsRefused) {
    static const TluInstruction CODE[] = {{.op = TLU_INPUT}, {.op = TLU_MAX}};
    static const TluProgram GREATER = {CODE, 2, 1, 0};
    g_auto(SmallNet) net = small_net();
    TluNetNode *x = input_between(net, 0, 3);
    small_output(net, NODE(net, TLU_NET_COMPUTE, .name = "greater", .shape = x->shape,
                           .program = &GREATER, TLU_OPERANDS(x)));
    const char *refusal = export_as(net, "concrete", false).refusal;
    EXPECT_HAS(refusal, "Concrete cannot compute 'greater': it needs 'max' on encrypted integers");
}

TEST(Ezkl, NeedsAnArtifactThatFollowsItsRules) {
    g_auto(SmallNet) net = small_net();
    const char *refusal = export_as(net, "ezkl", false).refusal;
    EXPECT_HAS(refusal, "compile with --ezkl-settings");
}
