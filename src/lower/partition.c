#include "src/lower/partition.h"

#include "src/base/mapping.h"
#include "src/lower/assume.h"
#include "src/lower/edges.h"
#include "src/lower/ezkl/limits.h"
#include "src/lower/layers.h"
#include "src/lower/pass.h"
#include "src/lower/proved.h"
#include "src/lower/registers.h"
#include "src/lower/subnet/tolerance.h"
#include "src/lower/survey.h"
#include "src/net/check.h"

// Skipping a site adds cuts, which call for another pass. The result of any pass is sound; a later
// one may only verify more.
enum { MAX_PASSES = 8 };

static void conclude(const TluPartition *partition) {
    TluPlan *plan = partition->plan;
    const char *mask = partition->emitter.graph->lowered_mask;
    plan->coverage = tlu_count_layers(partition);
    for (guint i = 0; i < plan->net->nodes->len; i++)
        if (tlu_net_node(plan->net, i)->op == TLU_NET_SITE)
            tlu_check_rebase_register(partition, tlu_net_node(plan->net, i));
    tlu_assumed_warn(partition->assumed, plan);
    if (mask)
        tlu_plan_remark(
            plan, plan->warnings, mask,
            "it is taken for a mask, so its values below -2^29 are held as -2^20, as are any others");
    if (plan->settings.lists_nodes)
        tlu_list_nodes(partition);
    if (tlu_is_ezkl(&plan->settings))
        tlu_ezkl_check(partition);
}

// What the passes are asked to do.
typedef struct {
    const TluSettings *settings;
    bool believes; // the ranges in those settings
    TluSizer *sizer;
    TluWorkers *workers;
    GHashTable *clamped, *kept;
} Request;

static TluCuts *first_cuts(TluArena *arena, TluGraph *graph, const TluSettings *settings) {
    return tlu_cuts_new(arena, graph, settings->fuses && !settings->fixed.is_on);
}

static TluPlan *find_sites(TluGraph *graph, Request request, GError **error) {
    const TluSettings *settings = request.settings;
    g_autoptr(TluArena) lasting = tlu_arena_new();
    TluCuts *cuts = first_cuts(lasting, graph, settings);
    const bool *is_tail = tlu_find_tail(lasting, graph);
    TluDemand *demands = tlu_find_tolerances(lasting, graph, settings);
    bool counts_first = true;
    for (int passes = 1;; passes++) {
        g_autoptr(TluPlan) plan = tlu_plan_new(settings);
        TluArena *arena = plan->net_arena = tlu_arena_new();
        TluPartition pass = {tlu_emitter_start(arena, graph, plan, request.workers),
                             plan,
                             cuts,
                             request.sizer,
                             tlu_assumed_new(arena, graph, settings, request.believes, error),
                             tlu_new(arena, TluFacts, graph->values->len),
                             is_tail,
                             demands,
                             tlu_arena_own(arena, g_hash_table_new(NULL, NULL), g_hash_table_unref),
                             request.clamped,
                             request.kept,
                             .only_counts_large_sites = counts_first};
        plan->net = pass.emitter.net;
        if (!pass.assumed || !tlu_pass_run(&pass, error))
            return NULL;
        if (pass.has_large_site) {
            counts_first = false;
            cuts = first_cuts(lasting, graph, settings); // forget the cuts that counting added
            passes = 0;
            continue;
        }
        if ((tlu_cuts_settle(cuts) || pass.is_stale) && passes < MAX_PASSES)
            continue;
        conclude(&pass);
        if (request.believes && !tlu_lower_edges(&pass.emitter, error))
            return NULL;
        if (request.believes && settings->lists_views)
            tlu_list_views(&pass.emitter);
        return g_steal_pointer(&plan);
    }
}

// Whether it computes on floats, and no activation is ever quantized or dequantized.
static bool is_float_model(const TluGraph *graph) {
    bool has_floats = false;
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        const TluValue *input = tlu_node_input(node, 0);
        if (node->outputs[0]->is_constant)
            continue;
        if (tlu_node_is_quantizer(node) || (node->op && node->op->role == TLU_ROLE_DEQUANTIZE))
            return false;
        has_floats |=
            tlu_type_is_float(node->outputs[0]->type) || (input && tlu_type_is_float(input->type));
    }
    return has_floats;
}

// A model may need no site. But if no layer of it can be verified, it is the wrong kind of model.
static bool check_has_work(const TluPlan *plan, const TluGraph *graph, GError **error) {
    if (plan->sites->len || plan->coverage.verified || plan->risks->len ||
        tlu_is_ezkl(&plan->settings))
        return true;
    for (guint i = 0; i < graph->nodes->len; i++)
        if (tlu_node_is_dynamic(graph->nodes->pdata[i]))
            return tlu_bad_input(error, "%s", ((TluNode *)graph->nodes->pdata[i])->refusal);
    bool is_float = !plan->settings.fixed.is_on && is_float_model(graph);
    if (plan->skipped->len) {
        const TluRemark *first = &g_array_index(plan->skipped, TluRemark, 0);
        return tlu_bad_input(
            error,
            "it has no site, since %u of its nodes had to be skipped; the "
            "first is '%s': %s%s",
            plan->skipped->len, first->node, first->reason,
            is_float
                ? ". A float model needs --scale, or static quantization of its activations in QDQ format, as onnxruntime's quantize_static does"
                : "");
    }
    return !is_float ||
           tlu_bad_input(
               error,
               "it has no site, since it has no quantizer; give --scale for fixed point, or quantize it statically "
               "in QDQ format, as onnxruntime's quantize_static does, and for Concrete tluforge.concrete.compile");
}

// Lowers the graph again without the user's ranges. Whatever then differs rests on them.
static bool compare_with_proved(TluGraph *graph, TluPlan *plan, TluWorkers *workers,
                                GHashTable *kept, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    bool clamps = false;
    for (guint i = 0; i < plan->sites->len; i++)
        clamps |= tlu_plan_site(plan, i)->options.clamps;
    g_autoptr(GHashTable) clamped = clamps ? tlu_plan_names(plan) : NULL;
    Request request = {&plan->settings, false,
                       tlu_sizer_new(arena, &plan->settings, (TluAutoBits){plan, NULL}), workers,
                       .clamped = clamped};
    g_autoptr(GError) failure = NULL;
    g_autoptr(TluPlan) proved = find_sites(graph, request, &failure);
    // The model may have no plan without its ranges, but a want of memory must not pass for that.
    if (failure && failure->code == TLU_SYSTEM)
        return tlu_system_error(error, "%s", failure->message);
    proved = proved ? proved : tlu_plan_new(&plan->settings);
    tlu_find_lost_clamps(plan, proved, kept);
    tlu_mark_assumed(plan, proved);
    return true;
}

// A range can make a site the identity. If that site is to clamp it must still have its table,
// which takes another round.
static TluPlan *find_and_compare(TluGraph *graph, Request request, GError **error) {
    g_autoptr(GHashTable) kept = request.kept =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int round = 1;; round++) {
        g_autoptr(TluPlan) plan = find_sites(graph, request, error);
        guint before = g_hash_table_size(kept);
        if (plan && !request.settings->assumption_count)
            g_array_set_size(plan->identities, 0);
        else if (plan && !compare_with_proved(graph, plan, request.workers, kept, error))
            return NULL;
        if (g_hash_table_size(kept) == before || round == MAX_PASSES)
            return g_steal_pointer(&plan);
    }
}

// Without this warning, a file from --write-sites would silently override a stricter --max-error.
static void warn_of_looser_bounds(TluPlan *plan) {
    const TluPolicy *policy = &plan->settings.policy;
    for (guint i = 0; policy->max_error >= 0 && i < plan->sites->len; i++)
        if (tlu_site_max_error(tlu_plan_site(plan, i), policy) > policy->max_error)
            tlu_plan_remark(
                plan, plan->warnings, tlu_plan_site(plan, i)->name,
                "--sites gives it a looser max-error, which holds in place of --max-error");
}

// Whether the model itself has this quantizer, and it is not one that was added to expose integers.
static bool is_models_quantizer(const TluNode *node) {
    return node->op && node->op->role == TLU_ROLE_QUANTIZE &&
           (!node->origin || tlu_node_is(node->origin, TLU_OP_DIALECT));
}

// The masks and indices of a float model can make a few sites, and so a pass that covers little.
static void warn_of_floats(TluPlan *plan, const TluGraph *graph) {
    if (!plan->skipped->len || plan->settings.fixed.is_on)
        return;
    g_autoptr(GHashTable) skipped = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plan->skipped->len; i++)
        g_hash_table_add(skipped, (char *)g_array_index(plan->skipped, TluRemark, i).node);
    const TluNode *first = NULL;
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        if (is_models_quantizer(node))
            return;
        if (!first && tlu_node_is(node, TLU_OP_LINEAR) &&
            tlu_type_is_float(node->outputs[0]->type) && g_hash_table_contains(skipped, node->name))
            first = node;
    }
    if (first)
        tlu_plan_remark(
            plan, plan->warnings, first->name,
            "it is skipped, and nothing here is quantized; a float model needs --scale");
}

TluPlan *tlu_partition(TluGraph *graph, const TluSettings *settings, TluAutoBits bits,
                       GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Request request = {settings, true, .sizer = tlu_sizer_new(arena, settings, bits), bits.workers};
    g_autoptr(TluPlan) plan = find_and_compare(graph, request, error);
    if (!plan || !check_has_work(plan, graph, error) ||
        !tlu_sizer_check(request.sizer, plan, error))
        return NULL;
    if (!tlu_net_check(plan->net, plan, error)) {
        g_prefix_error(error, "tluforge has a fault, which made this malformed: ");
        return NULL;
    }
    warn_of_looser_bounds(plan);
    warn_of_floats(plan, graph);
    plan->hashing = tlu_hash_share(plan->arena, graph->sha256);
    for (guint i = 0; graph->mapped && i < graph->mapped->len; i++) {
        const TluMapping *it = &g_array_index(graph->mapped, TluMapping, i);
        TluMapping file = {NULL, tlu_arena_text(plan->arena, it->path), it->stamp};
        g_array_append_val(plan->files, file);
    }
    return g_steal_pointer(&plan);
}
