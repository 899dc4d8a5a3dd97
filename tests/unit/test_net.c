// The net's order, verifier and text form.
#include "src/net/check.h"
#include "src/net/text.h"
#include "tests/shim/shim.h"
#include "tests/unit/small_net.h"

typedef struct {
    TluNetNode *x, *weights, *product, *turned, *padded;
} Layer;

// y = pad(transpose(x @ weights)), where x is 2 by 3.
static Layer add_layer(SmallNet net) {
    Layer it = {.x = small_input(net, SHAPE(2, 3), small_number(net, -8), small_number(net, 7))};
    TluNetNode *zero = small_number(net, 0);
    it.weights = small_constant(net, SHAPE(3, 4), (double[12]){1, 2, 3});
    it.product = NODE(net, TLU_NET_MATMUL, .name = "sums", .shape = SHAPE(2, 4),
                      TLU_OPERANDS(it.x, it.weights, zero, zero, zero), TLU_ATTRIBUTES(0, 0));
    it.turned = NODE(net, TLU_NET_TRANSPOSE, .shape = SHAPE(4, 2), TLU_OPERANDS(it.product),
                     TLU_ATTRIBUTES(1, 0));
    it.padded = NODE(net, TLU_NET_TAKE, .shape = SHAPE(4, 5), TLU_OPERANDS(it.turned, zero),
                     TLU_ATTRIBUTES(1, -1, 1, TLU_BORDER_FILL));
    small_output(net, it.padded);
    return it;
}

TEST(Net, IsPrintedALineForEachNode) {
    g_auto(SmallNet) net = small_net();
    g_autoptr(GString) text = g_string_new(NULL);
    add_layer(net);
    ((TluNetNode *)net.net->outputs->pdata[0])->name = "a \"b\"\n";
    tlu_net_sort(net.net);
    tlu_net_print(net.net, text);
    EXPECT_THAT(
        g_str_equal(text->str,
                    "%0: int8[2,3] = input() is \"x\"\n"
                    "%3: int[2,3] = enter(%0, -8, 7)\n"
                    "%4: int[3,4] = constant()\n"
                    "%6: int[2,4] = matmul.stacked(%3, %4, 0, 0, 0) transpose_a=0 transpose_b=0\n"
                    "%7: int[4,2] = transpose(%6) perm=1,0\n"
                    "%8: int[4,5] = take.slice(%7, 0) axis=1 start=-1 step=1 border=0\n"
                    "%11: float32[4,5] = leave.f32(%8, 0, 1, 0) is \"a \\\"b\\\"\\x0a\"\n"
                    "return %11\n"),
        "got\n%s", text->str);
}

TEST(Net, SortingPutsOperandsFirstAndDropsWhatIsDead) {
    g_auto(SmallNet) net = small_net();
    Layer layer = add_layer(net);
    NODE(net, TLU_NET_ADD, .shape = SHAPE(2, 3), TLU_OPERANDS(layer.x, layer.x));
    guint count = net.net->nodes->len;
    layer.product->operands[0] =
        NODE(net, TLU_NET_BROADCAST, .shape = SHAPE(2, 3), TLU_OPERANDS(layer.x));
    EXPECT(!tlu_net_check(net.net, net.plan, NULL));
    tlu_net_sort(net.net);
    EXPECT(tlu_net_check(net.net, net.plan, NULL));
    EXPECT_EQ(net.net->nodes->len, count);
    g_autofree bool *is_needed = tlu_net_needed(net.net, &layer.product, 1);
    EXPECT(is_needed[layer.x->id] && is_needed[layer.weights->id] && !is_needed[layer.turned->id]);
}

TEST(Net, ALongChainIsSortedWithoutRecursion) {
    g_auto(SmallNet) net = small_net();
    TluNetNode *x = small_input(net, SHAPE(1), small_number(net, 0), small_number(net, 1));
    for (int i = 0; i < 200000; i++)
        x = NODE(net, TLU_NET_RESHAPE, .shape = SHAPE(1), TLU_OPERANDS(x));
    small_output(net, x);
    tlu_net_sort(net.net);
    EXPECT(tlu_net_check(net.net, net.plan, NULL));
}

// Returns part of the message that the verifier should give, or NULL after the last fault.
static const char *plant(int fault, SmallNet net, Layer it) {
    static const TluBatching ON_NO_SYMBOL = {1, {{1, 0, 1}}, false};
    switch (fault) {
    case 0: it.product->op = TLU_NET_OPS; return "unknown op";
    case 1: it.product->variant = 3; return "(matmul, for 'sums'): its op has no variant 3";
    case 2: it.product->operand_count = 4; return "operand 4 is missing";
    case 3:
        it.product->operands[0] = net.net->inputs->pdata[0];
        return "operand 0 is missing, or of the wrong kind";
    case 4: it.product->operands[2] = it.x; return "operand 2 is missing, or of the wrong kind";
    case 5: it.product->operands[0] = it.padded; return "does not come before it";
    case 6: it.product->attribute_count = 1; return "cannot have 1 attributes";
    case 7: it.product->type = TLU_FLOAT32; return "its type";
    case 8: it.product->shape.dims[1] = 5; return "its shape is [2,5], but its op gives [2,4]";
    case 9: it.product->batching = &ON_NO_SYMBOL; return "batch axes";
    case 10: it.weights->shape.dims[0] = 4; return "its op gives [3,4]";
    case 11:
        it.turned->attributes = (const int64_t *)memset(tlu_new(net.arena, int64_t, 2), 0, 16);
        return "(transpose";
    case 12: it.padded->operand_count = 1; return "(take";
    case 13: it.turned->op = TLU_NET_SITE, it.turned->attribute_count = 1; return "(site";
    case 14:
        g_array_set_size(net.plan->sites, 1), tlu_plan_site(net.plan, 0)->name = "s";
        return "uses site 's' 0 times";
    case 15: net.net->outputs->pdata[0] = it.padded; return "outputs";
    default: return NULL;
    }
}

TEST(Net, TheVerifierNamesEachFault) {
    for (int fault = 0;; fault++) {
        g_auto(SmallNet) net = small_net();
        g_autoptr(GError) error = NULL;
        Layer layer = add_layer(net);
        EXPECT(tlu_net_check(net.net, net.plan, NULL));
        const char *wanted = plant(fault, net, layer);
        if (!wanted)
            break;
        EXPECT_THAT(!tlu_net_check(net.net, net.plan, &error) && strstr(error->message, wanted),
                    "fault %d gave: %s", fault, error ? error->message : "no error");
    }
}
