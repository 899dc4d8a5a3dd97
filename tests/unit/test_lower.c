// Graphs that are built by hand, and the nets that they lower to.
#include "src/lower/partition.h"
#include "src/net/text.h"
#include "src/ops/infer.h"
#include "tests/shim/shim.h"
#include "tests/unit/small_net.h"

static void add_input(TluGraph *graph, const char *name, TluType type, TluShape shape) {
    TluValue *value = tlu_graph_value(graph, name);
    value->type = type;
    value->shape = shape;
    g_ptr_array_add(graph->inputs, value);
}

static void add_constant(TluGraph *graph, const char *name, TluType type, TluShape shape,
                         const double *values) {
    TluValue *value = tlu_graph_value(graph, name);
    TluTensor *tensor = tlu_tensor_new(graph->arena, type, &shape);
    tlu_tensor_write(tensor, 0, tensor->count, values);
    value->type = type;
    value->shape = shape;
    value->tensor = tensor;
    value->is_constant = true;
}

// Each line is an output, an op and its inputs. The last output is the graph's.
static void add_nodes(TluGraph *graph, const char *lines) {
    g_auto(GStrv) each = g_strsplit(lines, ";", -1);
    TluValue *output = NULL;
    for (char **line = each; *line; line++) {
        char **words = tlu_arena_adopt(graph->arena, g_strsplit(g_strstrip(*line), " ", -1),
                                       (GDestroyNotify)g_strfreev);
        TluNode *node = tlu_graph_add_node(graph, g_strv_length(words) - 2, 1, 0);
        for (uint32_t k = 0; k < node->input_count; k++)
            node->inputs[k] = tlu_graph_value(graph, words[k + 2]);
        node->outputs[0] = output = tlu_graph_value(graph, words[0]);
        output->producer = node;
        node->name = words[0];
        node->op_type = words[1];
        node->domain = "";
    }
    g_ptr_array_add(graph->outputs, output);
}

// It has the int8 input q, the scale s, the zero point z and the weights w.
static TluGraph *start_graph(void) {
    TluGraph *graph = tlu_graph_new();
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    graph->opset = 13;
    graph->sha256 = tlu_hash_begin(graph->arena, hasher, files);
    add_input(graph, "q", TLU_INT8, SHAPE(1, 2));
    add_constant(graph, "s", TLU_FLOAT32, TLU_SCALAR_SHAPE, (double[]){0.5});
    add_constant(graph, "z", TLU_INT8, TLU_SCALAR_SHAPE, (double[]){3});
    add_constant(graph, "w", TLU_INT8, SHAPE(2, 2), (double[]){4, 5, 1, 3});
    return graph;
}

static TluPlan *lower(TluGraph *graph, const TluSettings *settings, const char *lines) {
    g_autoptr(GError) error = NULL;
    add_nodes(graph, lines);
    TluPlan *plan =
        tlu_infer(graph, &error) ? tlu_partition(graph, settings, (TluAutoBits){0}, &error) : NULL;
    if (!plan)
        g_error("%s", error->message);
    return plan;
}

// The text of the net must have these parts, in this order.
static void expect_text(const TluPlan *plan, const char *const *parts) {
    g_autoptr(GString) text = g_string_new(NULL);
    tlu_net_print(plan->net, text);
    for (const char *rest = text->str; rest && *parts; parts++) {
        rest = strstr(rest, *parts);
        EXPECT_THAT(rest, "no '%s' in\n%s", *parts, text->str);
    }
}

#define EXPECT_TEXT(plan, ...) expect_text(plan, (const char *[]){__VA_ARGS__, NULL})

static const char LAYER[] =
    "x DequantizeLinear q s z; v DequantizeLinear w s z; a MatMul x v; r Relu a; y QuantizeLinear r s z";

TEST(Lower, ALayerIsAProductOfIntegersAndASite) {
    g_autoptr(TluGraph) graph = start_graph();
    g_autoptr(TluPlan) plan = lower(graph, &TLU_DEFAULT_SETTINGS, LAYER);
    EXPECT_TEXT(plan, "enter(%0, -128, 127)", "leave.f32(%3, 3, 0.5, 0) is \"x\"",
                "int[2,2] = constant()", "matmul.stacked(%3, ", ", 3, 3, 0)",
                ", 0, 0.25, 0) is \"a\"", "number=0 for \"y\"", "int8[1,2] = leave");
    // Less their zero points, the inputs lie in -131..124, and the columns are (1, -2) and (2, 0).
    const TluCell *cells = tlu_plan_site(plan, 0)->cells;
    EXPECT_EQ(cells[0].lo[0], -131 - 2 * 124);
    EXPECT_EQ(cells[0].hi[0], 124 + 2 * 131);
    EXPECT_EQ(cells[1].lo[0], -2 * 131);
    EXPECT_EQ(cells[1].hi[0], 2 * 124);
}

TEST(Lower, ARangeIsAnAssumptionInTheStepsOfItsInteger) {
    g_autoptr(TluGraph) graph = start_graph();
    TluSettings settings = TLU_DEFAULT_SETTINGS;
    settings.assumptions = &(TluAssumption){"x", -1, 2.2};
    settings.assumption_count = 1;
    g_autoptr(TluPlan) plan = lower(graph, &settings, LAYER);
    EXPECT_TEXT(plan, "enter(%0, -128, 127)", "assume.range(%3, 1, 7) for \"x\"");
    EXPECT_EQ(tlu_plan_site(plan, 0)->cells[1].hi[0], 2 * (7 - 3));
    EXPECT(tlu_plan_site(plan, 0)->inputs->is_assumed);
}

TEST(Lower, AFunctionThatChangesNothingIsNoSite) {
    g_autoptr(TluGraph) graph = start_graph();
    g_autoptr(TluPlan) plan =
        lower(graph, &TLU_DEFAULT_SETTINGS,
              "x DequantizeLinear q s z; t Transpose x; y QuantizeLinear t s z");
    EXPECT_EQ(plan->sites->len, 0);
    EXPECT_TEXT(plan, "int[2,1] = transpose(%3) perm=1,0", "int8[2,1] = leave");
}

TEST(Lower, AnUnknownOpIsOpaqueAndTheIntegersAfterItEnterAgain) {
    g_autoptr(TluGraph) graph = start_graph();
    g_autoptr(TluPlan) plan = lower(
        graph, &TLU_DEFAULT_SETTINGS,
        "x DequantizeLinear q s z; m Mystery x; p QuantizeLinear m s z; d DequantizeLinear p s z; t Tanh d; y QuantizeLinear t s z");
    EXPECT_EQ(plan->skipped->len, 1);
    EXPECT_TEXT(plan, "opaque.foreign(", "op=\"Mystery\"", "int8[...] = compute(", "is \"p\"",
                "enter(", "site(");
}

TEST(Lower, AFloatInputThatIsJoinedToIntegersIsSelectedFromItsOwnQuantizer) {
    g_autoptr(TluGraph) graph = start_graph();
    add_input(graph, "f", TLU_FLOAT32, SHAPE(1, 3));
    g_autoptr(TluPlan) plan =
        lower(graph, &TLU_DEFAULT_SETTINGS,
              "x DequantizeLinear q s z; t Tanh x; c Concat t f; y QuantizeLinear c s z");
    EXPECT_EQ(plan->skipped->len, 0);
    EXPECT_TEXT(plan, "int[1,2] = site(", "float32[1,5] = concat(", "int8[1,5] = compute(",
                "int[1,5] = select(");
}

TEST(Lower, ATailStaysInFloats) {
    g_autoptr(TluGraph) graph = start_graph();
    g_autoptr(TluPlan) plan =
        lower(graph, &TLU_DEFAULT_SETTINGS,
              "x DequantizeLinear q s z; v DequantizeLinear w s z; a MatMul x v; y Softmax a");
    EXPECT_EQ(plan->skipped->len, 0);
    EXPECT_TEXT(plan, "matmul", "float32[1,2] = opaque.softmax(", "axes=2");
}
