#include "verify/witness/questions.h"

#include "verify/witness/undefined.h"

static void add_view(TluQuestions *self, const char *name, TluView view) {
    if (!g_hash_table_contains(self->views, name))
        g_hash_table_insert(self->views, (char *)name,
                            tlu_arena_copy(self->arena, &view, 1, sizeof view));
}

// A site's cells say how its input's tensor holds the integer.
static TluView view_of_input(const TluQuestions *self, const TluNetNode *node, const TluSite *site,
                             uint32_t input) {
    TluField *scale = tlu_tensor_new(self->arena, TLU_FLOAT64, &site->cell_shape);
    TluField *offset = tlu_tensor_new(self->arena, TLU_FLOAT64, &site->cell_shape);
    for (int64_t i = 0; i < MIN(scale->count, offset->count); i++) {
        tlu_field_values(scale)[i] = site->cells[i].scale[input];
        tlu_field_values(offset)[i] = site->cells[i].offset[input];
    }
    TluView view = {node->operands[input], tlu_field_scalar(self->arena, 0),
                    tlu_tensor_compact(self->arena, scale), tlu_tensor_compact(self->arena, offset),
                    TLU_F32};
    bool is_integer = tlu_field_is(view.scale, 1) && tlu_field_is(view.offset, 0);
    view.precision = is_integer || self->plan->settings.fixed.is_on ? TLU_F64 : TLU_F32;
    return view;
}

static TluQuestion *ask(TluQuestions *self, TluQuestion question) {
    question.first = self->goals->len;
    g_array_append_val(self->questions, question);
    return &g_array_index(self->questions, TluQuestion, self->questions->len - 1);
}

static void add_goal(TluQuestions *self, const TluNetNode *node, double lo, double hi) {
    g_array_append_vals(self->goals, &(TluGoal){node->id, false, lo, hi}, 1);
    g_array_index(self->questions, TluQuestion, self->questions->len - 1).count++;
}

static const TluSite *site_of(const TluQuestions *self, const TluNetNode *node) {
    return node->op == TLU_NET_SITE ? tlu_plan_site(self->plan, (size_t)node->attributes[0]) : NULL;
}

TluQuestions tlu_questions_start(TluArena *arena, const TluNet *net, const TluPlan *plan) {
    TluQuestions self = {arena,
                         tlu_arena_copy(arena, net, 1, sizeof *net),
                         plan,
                         tlu_arena_array(arena, sizeof(TluQuestion)),
                         tlu_arena_array(arena, sizeof(TluGoal)),
                         net->views ? net->views : tlu_arena_names(arena)};
    self.net->arena = arena;
    self.net->nodes =
        tlu_arena_own(arena, g_ptr_array_copy(net->nodes, NULL, NULL), g_ptr_array_unref);
    for (guint i = 0; i < net->nodes->len; i++) {
        TluNetNode *node = tlu_net_node(net, i);
        const TluSite *site = site_of(&self, node);
        if (node->is_tensor)
            add_view(&self, node->name, (TluView){.x = node});
        for (uint32_t k = 0; site && k < node->operand_count; k++) {
            add_view(&self, site->inputs[k].tensor, view_of_input(&self, node, site, k));
            ask(&self, (TluQuestion){TLU_ASK_EXTREMES, site->name, site, .input = k});
            add_goal(&self, node->operands[k], -INFINITY, -INFINITY);
            add_goal(&self, node->operands[k], INFINITY, INFINITY);
        }
    }
    return self;
}

const TluNetNode *tlu_input_named(const TluNet *net, const char *name) {
    for (guint i = 0; i < net->inputs->len; i++)
        if (!*name || g_str_equal(((TluNetNode *)net->inputs->pdata[i])->name, name))
            return net->inputs->pdata[i];
    return NULL;
}

// The tensor's own values.
static const TluNetNode *emit_view(const TluQuestions *self, const TluView *view) {
    const TluField *fields[] = {view->zero, view->scale, view->offset};
    TluNetNode node = *view->x, *operands[4] = {view->x};
    for (size_t k = 0; k < G_N_ELEMENTS(fields); k++) {
        if (!tlu_shape_fits(&fields[k]->shape, &node.shape))
            return NULL;
        operands[k + 1] =
            tlu_net_add(self->net, (TluNetNode){TLU_NET_CONSTANT, .type = TLU_FLOAT64,
                                                .shape = fields[k]->shape, .tensor = fields[k]});
    }
    return tlu_net_add(self->net, (TluNetNode){TLU_NET_LEAVE, view->precision, .type = TLU_FLOAT64,
                                               .operand_count = 4, .name = node.name, node.layer,
                                               node.op_type, node.shape, .operands = operands});
}

// An end of a range is rounded as `compile` would round it, and a value on that end is inside.
static double first_beyond(const TluQuestions *self, const TluView *view, double end,
                           double direction) {
    TluPrecision precision = view->scale                        ? view->precision
                             : tlu_type_is_float(view->x->type) ? tlu_type_precision(view->x->type)
                                                                : TLU_F64;
    double step =
        view->scale && self->plan->settings.fixed.is_on ? tlu_field_fold(fmax, view->scale) : 0;
    double rounded =
        step > 0 && isfinite(end / step) ? round(end / step) * step : tlu_round(end, precision);
    return nextafter(direction > 0 ? fmax(end, rounded) : fmin(end, rounded), direction * INFINITY);
}

void tlu_ask_range(TluQuestions *self, const TluAssumption *range) {
    const TluView *view = g_hash_table_lookup(self->views, range->tensor);
    const TluNetNode *node = !view ? NULL : view->scale ? emit_view(self, view) : view->x;
    ask(self, (TluQuestion){TLU_ASK_RANGE, range->tensor, .lo = range->lo, range->hi});
    if (!node)
        return;
    add_goal(self, node, -INFINITY, first_beyond(self, view, range->lo, -1));
    add_goal(self, node, first_beyond(self, view, range->hi, 1), INFINITY);
}

static void ask_overflow(TluQuestions *self, const TluNetNode *node, const TluSite *site) {
    ask(self, (TluQuestion){TLU_ASK_FAILURE, site->name, site,
                            .reason = "an input overflows its table or its limit"});
    for (uint32_t k = 0; k < node->operand_count; k++) {
        TluIndexRule rule = site->inputs[k].rule;
        TluRange allowed = site->limit ? *site->limit : tlu_range_of_bits(64),
                 domain = tlu_site_domain(site, k);
        if (tlu_site_is_lookup(site) && !rule.clamps)
            allowed = tlu_range_meet(allowed, tlu_index_inputs(rule));
        if (domain.lo < allowed.lo)
            add_goal(self, node->operands[k], -INFINITY, (double)allowed.lo - 1);
        if (domain.hi > allowed.hi)
            add_goal(self, node->operands[k], (double)allowed.hi + 1, INFINITY);
    }
}

// A recurrent op has a hazard at each of its steps. The last have had the most time to grow.
static void ask_risks(TluQuestions *self) {
    enum { MOST_HAZARDS = 8 };
    const TluHazard *it = (const TluHazard *)self->net->hazards->data;
    for (guint risk = 0, first = 0, end = 0; risk < self->plan->risks->len; risk++, first = end) {
        const TluRemark *remark = &g_array_index(self->plan->risks, TluRemark, risk);
        ask(self, (TluQuestion){TLU_ASK_FAILURE, remark->node, .reason = remark->reason});
        while (end < self->net->hazards->len && it[end].risk == risk)
            end++;
        for (guint i = first; i < end; i++)
            if (i < first + MOST_HAZARDS / 2 || i + MOST_HAZARDS / 2 >= end)
                add_goal(self, it[i].x, it[i].lo, it[i].hi);
    }
}

void tlu_ask_failures(TluQuestions *self, const TluResults *results) {
    // Under ezkl's settings a site's limit is lookup_range, which is among the risks already.
    bool has_own_limits =
        !tlu_has_ezkl_file(&self->plan->settings) || self->plan->settings.limit_bits;
    ask_risks(self);
    for (guint i = 0; i < self->net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(self->net, i);
        const TluSite *site = site_of(self, node);
        const TluTally *tally =
            site ? tlu_results_tally(results, (size_t)node->attributes[0]) : NULL;
        if (tally && tally->faults[TLU_OVERFLOW] && has_own_limits)
            ask_overflow(self, node, site);
        if (!tally || !tally->faults[TLU_UNDEFINED] || self->plan->settings.policy.allows_undefined)
            continue;
        ask(self, (TluQuestion){TLU_ASK_FAILURE, site->name, site,
                                .reason = "its function is undefined"});
        const TluNetNode *distance =
            tlu_watch_undefined(self->net, node, site, &tally->first[TLU_UNDEFINED]);
        if (distance)
            add_goal(self, distance, 0, 0);
    }
}

// A Softmax or an ArgMax at the end only hides the margin between the scores.
bool tlu_ask_disagreement(TluQuestions *self, GError **error) {
    const TluNetNode *output = self->net->outputs->len ? self->net->outputs->pdata[0] : NULL,
                     *node = output;
    int64_t inner = 1;
    for (const TluNetNode *it = output; it && it->type != TLU_INTEGER; it = tlu_net_operand(it, 0))
        if (it->op == TLU_NET_OPAQUE && it->variant >= TLU_OPAQUE_SOFTMAX &&
            it->variant <= TLU_OPAQUE_ARG_MAX) {
            node = it->operands[0];
            inner = tlu_shape_span(&node->shape, 64 - __builtin_clzll((uint64_t)it->opaque->axes),
                                   node->shape.rank);
        }
    bool is_index =
        node && (g_str_equal(node->op_type, "ArgMax") || g_str_equal(node->op_type, "ARG_MAX"));
    if (!node || tlu_shape_count(&node->shape) < 2 || inner != 1 || is_index)
        return tlu_bad_input(
            error,
            "--disagree needs two or more scores along the last axis of the model's first output; `tluforge edit` can cut the model at them");
    ask(self, (TluQuestion){TLU_ASK_DISAGREEMENT, .name = node->name});
    add_goal(self, node, 0, 0);
    g_array_index(self->goals, TluGoal, self->goals->len - 1).compares = true;
    return true;
}
