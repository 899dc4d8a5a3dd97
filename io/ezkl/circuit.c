#include "io/ezkl/circuit.h"

#include <float.h>

#include "io/ezkl/read.h"
#include "io/json.h"

enum {
    MIN_LOGROWS = 6,
    MAX_LOGROWS = 26,  // the largest reference string that ezkl can fetch
    RESERVED_ROWS = 8, // of each column, for blinding
    DEFAULT_BASE = 1 << 14,
    DEFAULT_LEGS = 2,
    DEFAULT_COLUMNS = 2,
    HASH_ROWS = 41, // that Poseidon takes for each element
};

static json_t *document_of(const TluSettings *settings) {
    return json_loads(tlu_has_ezkl_file(settings) ? settings->ezkl.text : "{\"run_args\": {}}", 0,
                      NULL);
}

static int columns_of(const json_t *arguments) {
    int64_t columns = tlu_json_number(arguments, "num_inner_cols");
    return columns >= 1 && columns <= 1024 ? (int)columns : DEFAULT_COLUMNS;
}

int tlu_ezkl_columns(const TluSettings *settings) {
    g_autoptr(json_t) document = document_of(settings);
    return columns_of(json_object_get(document, "run_args"));
}

static int logrows_for(double rows) {
    return (int)fmin(ceil(log2(rows + RESERVED_ROWS)), 64);
}

TluRange tlu_ezkl_free_range(const TluSettings *settings) {
    bool has_file = tlu_has_ezkl_file(settings);
    int64_t reach =
        (INT64_C(1) << (logrows_for(has_file ? (double)settings->ezkl.base : DEFAULT_BASE) - 1)) -
        RESERVED_ROWS;
    TluRange given = has_file ? settings->ezkl.lookup_range : (TluRange){-reach, reach};
    return (TluRange){MAX(-reach, given.lo), MIN(reach, given.hi)};
}

// The scale of one of the model's inputs or outputs.
static int scale_of(const TluPlan *plan, const TluNetNode *node) {
    if (!tlu_type_is_float(node->type))
        return 0;
    return node->op == TLU_NET_LEAVE ? -ilogb(tlu_tensor_get(node->operands[2]->tensor, 0))
                                     : plan->settings.fixed.scale;
}

static json_t *scales_of(const TluPlan *plan, const GPtrArray *nodes) {
    json_t *scales = json_array();
    for (guint i = 0; i < nodes->len; i++)
        tlu_json_append(scales, "i", scale_of(plan, nodes->pdata[i]));
    return scales;
}

static json_t *types_of(const GPtrArray *nodes) {
    json_t *types = json_array();
    for (guint i = 0; i < nodes->len; i++) {
        TluType type = ((const TluNetNode *)nodes->pdata[i])->type;
        json_array_append_new(types, tlu_type_is_float(type)
                                         ? json_sprintf("F%d", tlu_type_bits(type))
                                         : json_string(type == TLU_BOOL ? "Bool" : "Int"));
    }
    return types;
}

// NULL unless the node is a lookup. ezkl writes Asin as ASin, and Log as Ln.
static json_t *lookup_of(const TluNetNode *node) {
    const TluLabel *label = node->label;
    if (node->op != TLU_NET_SITE || !label || g_str_equal(label->op, TLU_LABEL_REBASE))
        return NULL;
    g_autofree char *name = g_strdup(g_str_equal(label->op, "Log") ? "Ln" : label->op);
    json_t *fields = json_pack("{sf}", "scale", ldexp(1, label->scale));
    if (*name == 'A')
        name[1] = g_ascii_toupper(name[1]);
    if (g_str_equal(name, "Exp") || g_str_equal(name, "Pow"))
        json_object_set_new(fields, *name == 'E' ? "base" : "a",
                            json_real(*name == 'E' ? (float)G_E : label->exponent));
    return json_pack("{so}", name, fields);
}

// Whether two lookups have one function and one scale. ezkl reads their numbers as float32.
static bool is_same_lookup(json_t *ours, const json_t *theirs) {
    const char *name = json_object_iter_key(json_object_iter(ours)), *key;
    const json_t *fields = json_object_get(theirs, name), *value;
    bool is_same = true;
    json_object_foreach(json_object_get(ours, name), key, value) is_same &=
        (float)json_number_value(value) == (float)json_number_value(json_object_get(fields, key));
    return is_same;
}

static bool lists_lookup(const json_t *lookups, json_t *lookup) {
    for (size_t i = 0; i < json_array_size(lookups); i++)
        if (is_same_lookup(lookup, json_array_get(lookups, i)))
            return true;
    return false;
}

static json_t *lookups_of(const TluNet *net) {
    json_t *lookups = json_array();
    for (guint i = 0; i < net->nodes->len; i++) {
        g_autoptr(json_t) lookup = lookup_of(tlu_net_node(net, i));
        if (lookup && !lists_lookup(lookups, lookup))
            json_array_append(lookups, lookup);
    }
    return lookups;
}

// What the visibility of the inputs, the parameters and the outputs adds to a circuit.
typedef struct {
    json_t *instances, *commitments;
    double instance_rows, hash_rows, longest_commitment, fixed;
    json_int_t hashes;
} Interface;

static void expose(Interface *self, const json_t *visibility, const TluShape *shape) {
    const json_t *hashed = json_object_get(visibility, "Hashed");
    const char *word = json_is_string(visibility) ? json_string_value(visibility) : "";
    double count = (double)tlu_shape_count(shape);
    if (hashed) {
        self->hash_rows += HASH_ROWS * count + 2;
        self->hashes += json_is_true(json_object_get(hashed, "hash_is_public"));
    } else if (g_str_equal(word, "KZGCommit")) {
        tlu_json_append(self->commitments, "I", (json_int_t)count);
        self->longest_commitment = fmax(self->longest_commitment, count);
    } else if (g_str_equal(word, "Public")) {
        TluShape dims = tlu_shape_align(shape, MAX(shape->rank, 1));
        json_array_append_new(self->instances, tlu_json_integers(dims.dims, (size_t)dims.rank));
        self->instance_rows += count;
    } else if (g_str_equal(word, "Fixed")) {
        self->fixed += count;
    }
}

static Interface interface_of(const json_t *arguments, const TluNet *net, double parameters) {
    Interface self = {json_array(), .commitments = json_array()};
    const json_t *of_parameters = json_object_get(arguments, "param_visibility");
    for (guint i = 0; i < net->inputs->len; i++)
        expose(&self, json_object_get(arguments, "input_visibility"),
               &((TluNetNode *)net->inputs->pdata[i])->shape);
    if (parameters && (json_is_object(of_parameters) ||
                       tlu_json_says(arguments, "param_visibility", "KZGCommit")))
        expose(&self, of_parameters, &(TluShape){1, {(int64_t)parameters}});
    for (guint i = 0; i < net->outputs->len; i++)
        expose(&self, json_object_get(arguments, "output_visibility"),
               &((TluNetNode *)net->outputs->pdata[i])->shape);
    return self;
}

// ezkl's defaults, but that the parameters are fixed, so that a proof speaks of this one network.
static void choose_arguments(json_t *arguments, const TluFixedOptions *fixed) {
    g_autoptr(json_t) defaults = json_pack("{si si sn si si ss ss ss ss si si sb}", "input_scale",
                                           fixed->scale, "param_scale", fixed->param_scale, //
                                           "rebase_scale", "scale_rebase_multiplier",
                                           fixed->multiplier, "num_inner_cols", DEFAULT_COLUMNS, //
                                           "input_visibility", "Private", "output_visibility",
                                           "Public", "param_visibility", "Fixed", //
                                           "check_mode", "UNSAFE", "decomp_base", DEFAULT_BASE,
                                           "decomp_legs", DEFAULT_LEGS, //
                                           "ignore_range_check_inputs_outputs", false);
    json_object_update_missing(arguments, defaults);
    json_object_del(arguments, "div_rebasing");
    tlu_json_add(arguments, "{s[[si]] sb sb sf sb si}", "variables", "batch_size", 1, //
                 "rebase_frac_zero_constants", false, "bounded_log_lookup", false,    //
                 "epsilon", DBL_EPSILON, "disable_freivalds", true, "num_inner_cols",
                 columns_of(arguments));
}

static bool need_rows(TluEzklFile *file, double rows, const char *cause) {
    bool is_more = logrows_for(rows) > file->logrows;
    if (is_more) {
        file->logrows = logrows_for(rows);
        file->cause = cause;
        file->is_table_the_cause = false;
    }
    return is_more;
}

// Cells can spill into more columns, as those of products and repairs are left to. Nothing else
// can.
static void choose_rows(TluArena *arena, TluEzklFile *file, const TluPlan *plan,
                        const TluEzklSize *size, const Interface *interface, double base,
                        double rows) {
    const TluEzklNeeds *needs = &plan->ezkl_needs;
    *file = (TluEzklFile){.lookup_range = needs->lookups, MIN_LOGROWS, "ezkl's own minimum"};
    need_rows(file, base, "decomp_base");
    need_rows(file, fmin(rows, 1 << (MAX_LOGROWS - 1)),
              tlu_arena_printf(arena, "the size of the circuit, of which node '%s' takes the most",
                               size->largest));
    need_rows(file, interface->instance_rows + (double)interface->hashes,
              "the public inputs and outputs");
    need_rows(file, fmax(interface->hash_rows, interface->longest_commitment),
              "the tensors that are hashed or committed to");
    need_rows(file, size->gathered, "the tensors that are indexed at run time");
    if (needs->widest &&
        need_rows(file, (double)(needs->lookups.hi - needs->lookups.lo + 1),
                  tlu_arena_printf(arena, "the lookup of node '%s'", needs->widest)))
        file->is_table_the_cause = true;
}

static void describe_size(json_t *document, const TluEzklSize *size, const Interface *interface,
                          double cells, int columns) {
    json_int_t rows = (json_int_t)fmax(ceil(cells / columns), interface->hash_rows),
               gathered = (json_int_t)size->gathered;
    tlu_json_add(document, "{sI sI sI sI sI sI si si s{s[] si} s{so s[I[I]]} so}", "num_rows",
                 rows,                                                                  //
                 "total_assignments", (json_int_t)cells,                                //
                 "total_const_size", (json_int_t)(size->constants + interface->fixed),  //
                 "total_dynamic_col_size", gathered, "max_dynamic_input_len", gathered, //
                 "num_dynamic_lookups", (json_int_t)size->gathers,                      //
                 "num_shuffles", 0, "total_shuffle_col_size", 0,                        //
                 "einsum_params", "equations", "total_einsum_col_size", 0,              //
                 "module_sizes", "polycommit", interface->commitments,                  //
                 "poseidon", (json_int_t)interface->hash_rows, interface->hashes,       //
                 "model_instance_shapes", interface->instances);
}

static void describe_net(json_t *document, const TluPlan *plan, json_int_t base) {
    const TluNet *net = plan->net;
    const char *mode = tlu_json_word(json_object_get(document, "run_args"), "check_mode");
    tlu_json_add(
        document, "{so so so so so s[[ii] [iI] [ii]] ss ss}",                                     //
        "model_input_scales", scales_of(plan, net->inputs), "input_types", types_of(net->inputs), //
        "model_output_scales", scales_of(plan, net->outputs), "output_types",
        types_of(net->outputs),                                                                 //
        "required_lookups", lookups_of(net), "required_range_checks", -1, 1, 0, base - 1, 0, 1, //
        "check_mode", mode, "version", TLU_EZKL_VERSION);
    if (base == 2)
        json_array_remove(json_object_get(document, "required_range_checks"), 2);
    json_object_del(document, "timestamp");
}

bool tlu_ezkl_write(TluArena *arena, const TluSettings *earlier, const TluPlan *plan,
                    const TluEzklSize *size, TluEzklFile *file, GError **error) {
    g_autoptr(json_t) document = document_of(earlier);
    json_t *arguments = json_object_get(document, "run_args");
    choose_arguments(arguments, &earlier->fixed);
    json_int_t base = tlu_json_number(arguments, "decomp_base"),
               legs = tlu_json_number(arguments, "decomp_legs");
    while (pow((double)base, (double)legs) <= fmin(plan->ezkl_needs.reach, TLU_MAX_INTEGER))
        legs++;
    int columns = columns_of(arguments);
    double cells =
        ceil(size->cells.plain +
             size->cells.decomposed * (2 * (double)legs + columns * ceil((double)legs / columns)));
    Interface interface = interface_of(arguments, plan->net, size->parameters);
    choose_rows(arena, file, plan, size, &interface, (double)base,
                (cells - size->product_cells) / columns / 2);
    describe_size(document, size, &interface, ceil(cells * (1 + ldexp(2, -file->logrows))),
                  columns);
    describe_net(document, plan, base);
    tlu_json_add(arguments, "{s[II] sI si}", "lookup_range", (json_int_t)file->lookup_range.lo,
                 (json_int_t)file->lookup_range.hi, "decomp_legs", legs, "logrows", file->logrows);
    g_autofree char *text = tlu_json_dump(document, JSON_COMPACT);
    file->text = tlu_arena_take(arena, g_strconcat(text, "\n", NULL));
    return file->logrows <= MAX_LOGROWS ||
           tlu_bad_input(
               error,
               "%s needs more than the 2^26 rows that ezkl allows; use a lower scale, or narrow it with --ranges",
               file->cause);
}

static bool has_lookups(const json_t *document, const TluNet *net) {
    const json_t *listed = json_object_get(document, "required_lookups");
    g_autoptr(json_t) needed = lookups_of(net);
    for (size_t i = 0; listed && i < json_array_size(needed); i++)
        if (!lists_lookup(listed, json_array_get(needed, i)))
            return false;
    return true;
}

static bool has_scales(const json_t *document, const char *key, const TluPlan *plan,
                       const GPtrArray *nodes) {
    g_autoptr(json_t) scales = scales_of(plan, nodes);
    return !json_object_get(document, key) || json_equal(json_object_get(document, key), scales);
}

// The most rows that any part takes which cannot spill into another column.
static double rows_needed(const json_t *document, const TluNet *net) {
    const json_t *arguments = json_object_get(document, "run_args");
    Interface interface = interface_of(arguments, net, 0);
    json_decref(interface.instances);
    json_decref(interface.commitments);
    double hashes =
        json_number_value(tlu_json_item(json_object_get(document, "module_sizes"), "poseidon", 0));
    double products = (double)tlu_json_number(json_object_get(document, "einsum_params"),
                                              "total_einsum_col_size");
    return fmax(fmax(interface.instance_rows, hashes),
                fmax(products / columns_of(arguments),
                     (double)tlu_json_number(document, "max_dynamic_input_len")));
}

static bool has_reciprocal(const TluNet *net) {
    for (guint i = 0; i < net->nodes->len; i++)
        if (tlu_net_node(net, i)->label &&
            g_str_equal(tlu_net_node(net, i)->label->op, "Reciprocal"))
            return true;
    return false;
}

static bool has_dimensions(const json_t *arguments, const TluSettings *settings) {
    const json_t *variables = json_object_get(arguments, "variables");
    for (size_t i = 0; i < json_array_size(variables); i++)
        for (size_t k = 0; k < settings->dimension_count; k++) {
            const json_t *pair = json_array_get(variables, i);
            if (g_strcmp0(json_string_value(json_array_get(pair, 0)),
                          settings->dimensions[k].name) == 0 &&
                json_integer_value(json_array_get(pair, 1)) != settings->dimensions[k].extent)
                return false;
        }
    return true;
}

static const char *find_misfit(const json_t *document, const TluPlan *plan) {
    const json_t *arguments = json_object_get(document, "run_args");
    if (json_is_true(json_object_get(arguments, "div_rebasing")))
        return "div_rebasing is on, which the tested ezkl does not have";
    if (json_number_value(json_object_get(arguments, "epsilon")) > 0x1p-50 &&
        has_reciprocal(plan->net))
        return "its epsilon changes the proof of a reciprocal in a way that has not been tested";
    if (!has_dimensions(arguments, &plan->settings))
        return "its variables give a dimension another size than --dim does";
    if (!has_scales(document, "model_input_scales", plan, plan->net->inputs) ||
        !has_scales(document, "model_output_scales", plan, plan->net->outputs) ||
        !has_lookups(document, plan->net))
        return "its scales or lookups are not those of this model; make it again with ezkl's gen_settings";
    if (json_object_get(document, "num_rows") &&
        logrows_for(rows_needed(document, plan->net)) > tlu_json_number(arguments, "logrows"))
        return "its logrows is too small for the circuit";
    return NULL;
}

void tlu_ezkl_check_file(TluPlan *plan) {
    g_autoptr(json_t) document = document_of(&plan->settings);
    const char *version = tlu_json_word(document, "version");
    const char *misfit =
        tlu_has_ezkl_file(&plan->settings) && !plan->risks->len && !plan->skipped->len
            ? find_misfit(document, plan)
            : NULL;
    tlu_plan_remark(plan, plan->premises, "ezkl",
                    "ezkl computes and checks each op as version " TLU_EZKL_VERSION " does.");
    if (*version && !g_str_equal(version, TLU_EZKL_VERSION))
        tlu_plan_remark(
            plan, plan->warnings, "",
            tlu_arena_printf(
                plan->arena,
                "the settings come from ezkl %s, and its rules were tested on " TLU_EZKL_VERSION
                " alone",
                version));
    if (misfit)
        tlu_plan_remark(plan, plan->risks, "settings.json", misfit);
}
