#include "src/lower/cells.h"

#include <math.h>

#include "src/graph/walk.h"
#include "src/lower/formula.h"
#include "src/lower/proved.h"
#include "src/lower/rescale.h"
#include "src/lower/stages.h"
#include "src/lower/subnet/drift.h"
#include "src/lower/ties.h"
#include "src/ops/stage.h"
#include "src/sizing/forms.h"
#include "src/sizing/outputs.h"
#include "src/tables/declare.h"
#include "src/tables/digest.h"

#define MAX_PAIRED_POINTS (UINT64_C(1) << 32) // in a cell of a two-source site
#define MAX_NARROW_BITS 12
#define FEW_CELLS (1 << 18)
#define FEW_ENTRIES (UINT64_C(1) << 24)

// The facts of one input of a site, as its cells report them.
enum { LO, HI, SCALE, OFFSET, ZERO, FACTS };

static TluRef emit_source(TluBuilder *builder, GPtrArray *fields, const TluSource *source,
                          uint32_t number) {
    TluRef value = tlu_emit_input(builder, number);
    value = tlu_emit2(builder, TLU_SUB, value, tlu_emit_field(builder, fields, source->zero));
    value = tlu_emit2(builder, TLU_MUL, value, tlu_emit_field(builder, fields, source->scale));
    // Adding an offset of zero matters only in that it turns -0 into +0.
    if (!tlu_field_is(source->offset, 0) ||
        (!source->integer && tlu_field_fold(fmin, source->scale) < 0))
        value = tlu_emit2(builder, TLU_ADD, value, tlu_emit_field(builder, fields, source->offset));
    return tlu_emit_round(builder, value, source->precision);
}

static TluProgram emit_site(TluArena *arena, const TluChain *chain, const TluBranch *branches,
                            uint32_t count, const TluProgram *last, GPtrArray *fields) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef inputs[TLU_MAX_INPUTS] = {0};
    for (uint32_t k = 0; k < count; k++) {
        TluRef tensor = emit_source(builder, fields, branches[k].source, k);
        inputs[k] = tlu_chain_emit(&branches[k].chain, builder, fields, &tensor);
    }
    TluRef result = tlu_chain_emit(chain, builder, fields, inputs);
    result = last ? tlu_emit_program(builder, last, &result, NULL) : result;
    return tlu_builder_finish(builder, arena, result, count, fields->len);
}

static TluShape broadcast_all(const GPtrArray *fields) {
    TluShape shape = TLU_SCALAR_SHAPE;
    for (guint i = 0; i < fields->len; i++)
        tlu_shape_broadcast(&shape, &((const TluField *)fields->pdata[i])->shape);
    return shape;
}

static bool shape_cells(TluSite *site, const TluBranch *branches, uint32_t inputs,
                        const GPtrArray *fields, GError **error) {
    TluShape shape = broadcast_all(fields);
    int rank = 0;
    for (uint32_t k = 0; k < inputs; k++) {
        const TluSource *source = branches[k].source;
        if (!(tlu_source_reach(source) < TLU_MAX_INTEGER))
            return tlu_unsupported(error,
                                   "nothing bounds '%s'; give its range with --input-range "
                                   "or --ranges",
                                   (source->integer ? source->integer : branches[k].start)->name);
        tlu_shape_broadcast(&shape, &source->bounds.lo->shape);
        tlu_shape_broadcast(&shape, &source->bounds.hi->shape);
        rank = MAX(rank, branches[k].frame->shape.rank);
    }
    int64_t count = tlu_shape_count(&shape);
    if (count < 1 || count > TLU_MAX_CELLS)
        return tlu_unsupported(error,
                               "its constants make cells of shape %s, and a site may have "
                               "at most %d",
                               tlu_shape_text(&shape).text, TLU_MAX_CELLS);
    for (int axis = 0; axis < shape.rank; axis++)
        rank = shape.dims[axis] > 1 ? MAX(rank, shape.rank - axis) : rank;
    site->cell_shape = tlu_shape_align(&shape, count > 1 ? rank : 0);
    site->cell_count = (uint32_t)count;
    return true;
}

// The field's value for each cell of `shape`, `stride` apart.
static void spread(const TluField *field, const TluShape *shape, double *out, size_t stride) {
    TluWalk walk = {.shape = *shape};
    tlu_walk_add(&walk, &field->shape);
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++, out += stride) {
            double value = tlu_field_values(field)[tlu_walk_at(&walk, 0, i)];
            *out = isnan(value) ? NAN : value; // NaNs differ between machines
        }
}

static bool is_at_most(TluArena *arena, const TluField *a, const TluField *b) {
    return tlu_field_fold(fmax, tlu_field_combine(arena, tlu_minus, a, b)) <= 0;
}

// Whether the cells describe the whole integer tensor behind a float source. A layout op or a pool
// in between may have changed its shape, or left out the elements that reach furthest.
static bool lines_up(const TluPartition *partition, const TluSite *site, const TluSource *source) {
    const TluSource *whole =
        source->integer ? partition->emitter.sources[source->integer->id] : NULL;
    TluShape shape = site->cell_shape;
    return whole && (!source->is_moved || site->cell_count == 1) &&
           tlu_shape_broadcast(&shape, &source->integer->shape) &&
           is_at_most(partition->emitter.arena, source->bounds.lo, whole->bounds.lo) &&
           is_at_most(partition->emitter.arena, whole->bounds.hi, source->bounds.hi);
}

// The tensor that a site names for an input, and how that holds x. It is the integer behind the
// source where that lines up with the cells, or the model's tensor for it if the model has none.
static const TluValue *named_tensor(const TluPartition *partition, const TluSite *site,
                                    const TluBranch *branch, const TluSource **holding) {
    const TluValue *tensor = branch->start;
    *holding = branch->source;
    if (!tlu_type_is_integer(tensor->type) && lines_up(partition, site, branch->source)) {
        tensor = branch->source->integer;
        *holding = tensor->holder ? *holding : partition->emitter.sources[tensor->id];
    } else if (tensor->held_scale) {
        TluSource *held = tlu_source_new(&partition->emitter, NULL, tensor);
        held->scale = tensor->held_scale;
        held->offset = tensor->held_offset;
        *holding = held;
        for (uint32_t k = 0; k < branch->move_count; k++)
            *holding = tlu_source_move(&partition->emitter, branch->moves[k], *holding);
        *holding = *holding ? *holding : branch->source;
    }
    return tensor;
}

static void fill_input(TluPartition *partition, TluSite *site, const TluBranch *branch,
                       uint32_t k) {
    const TluSource *source = branch->source, *holding;
    const TluValue *named = named_tensor(partition, site, branch, &holding);
    const TluField *facts[FACTS] = {source->bounds.lo, source->bounds.hi, holding->scale,
                                    holding->offset, holding->zero};
    g_autofree double *values = g_new0(double, (size_t)site->cell_count *FACTS);
    for (int fact = 0; fact < FACTS; fact++)
        spread(facts[fact], &site->cell_shape, values + fact, FACTS);
    for (size_t i = 0; i < site->cell_count; i++) {
        const double *fact = values + i * FACTS;
        site->cells[i].lo[k] = (int64_t)fact[LO];
        site->cells[i].hi[k] = (int64_t)fact[HI];
        site->cells[i].scale[k] = fact[SCALE];
        double offset = fact[OFFSET] - fact[ZERO] * fact[SCALE];
        site->cells[i].offset[k] = isnan(offset) ? NAN : offset + 0.0;
    }
    TluRange domain = tlu_site_domain(site, k);
    const char *tensor = tlu_arena_text(partition->plan->arena, named->name);
    bool is_moved = branch->frame != branch->start && site->cell_count > 1;
    site->inputs[k] = (TluSiteInput){
        .tensor = tensor,
        .cells_of = is_moved ? tlu_arena_text(partition->plan->arena, branch->frame->name) : tensor,
        .shape = branch->frame->shape,
        .domain = domain,
        .proved = domain,
        .bias = source->bias,
        .proved_width = (uint8_t)tlu_range_width(domain),
        .source_id = branch->start->id,
        .frame_id = branch->frame->id,
    };
}

static bool check_cells(const TluPartition *partition, const TluSite *site, GError **error) {
    return partition->cells + site->cell_count <= TLU_MAX_PLAN_CELLS ||
           tlu_bad_input(
               error,
               "site '%s' brings it past the limit of 2^25 cells; split it with `tluforge edit --cut-at`",
               site->name);
}

static bool fill_cells(TluPartition *partition, TluSite *site, const TluBranch *branches,
                       const GPtrArray *fields, GError **error) {
    TluArena *arena = partition->plan->arena;
    site->cells = tlu_arena_try_alloc(arena, site->cell_count, sizeof(TluCell));
    site->params =
        tlu_arena_try_alloc(arena, (size_t)site->cell_count * fields->len, sizeof(double));
    if (!tlu_arena_check(arena, error))
        return false;
    for (guint i = 0; i < fields->len; i++)
        spread(fields->pdata[i], &site->cell_shape, site->params + i, fields->len);
    for (uint32_t k = 0; k < site->program.inputs; k++)
        fill_input(partition, site, &branches[k], k);
    return true;
}

// A join that has a form is scanned along its wider input, so its cost follows the narrower one.
static bool check_pairs(const TluSite *site, bool has_form, GError **error) {
    int narrower = MIN(site->inputs[0].proved_width, site->inputs[1].proved_width);
    if (site->program.inputs == 1 || (has_form && narrower <= MAX_NARROW_BITS))
        return true;
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (tlu_cell_points(&site->cells[i], site->program.inputs) > MAX_PAIRED_POINTS)
            return tlu_unsupported(error,
                                   "it joins '%s' (%d bits) and '%s' (%d bits), which is "
                                   "more than 2^32 points a cell; quantize them before the "
                                   "join, or narrow them with --ranges",
                                   site->inputs[0].tensor, site->inputs[0].proved_width,
                                   site->inputs[1].tensor, site->inputs[1].proved_width);
    return true;
}

static bool check_points(const TluPartition *partition, const TluSite *site, GError **error) {
    return partition->points + tlu_site_points(site) <= TLU_MAX_POINTS ||
           tlu_unsupported(error, "it brings the model past 2^62 points; narrow '%s' with --ranges",
                           site->inputs[0].tensor);
}

// Cells that share a table count once. That is worked out only where it could matter.
static bool count_entries(TluPartition *partition, const TluSite *site, GError **error) {
    uint64_t each = tlu_site_entries(site), tables = site->cell_count;
    if (each * tables > FEW_ENTRIES) {
        g_auto(TluRecipes) recipes = tlu_recipes_of(site, 1);
        tables = recipes.firsts->len;
    }
    partition->entries += each * tables;
    return partition->entries <= TLU_MAX_ENTRIES ||
           tlu_bad_input(
               error,
               "site '%s' brings its tables past the limit of 2^40 entries, a TiB or more; lower --keep-bits",
               site->name);
}

// The limits are checked before the work that they bound, and again once the site's form is known.
static bool size_site(TluPartition *partition, TluSite *site, GError **error) {
    return check_pairs(site, partition->plan->settings.index.is_exact, error) &&
           check_points(partition, site, error) && tlu_sizer_fit(partition->sizer, site, error) &&
           (tlu_site_has_forms(site) ? check_points(partition, site, error)
                                     : check_pairs(site, false, error)) &&
           count_entries(partition, site, error);
}

static TluNetNode *emit_site_node(const TluPartition *partition, const TluSite *site,
                                  const TluValue *frame, const TluBranch *branches,
                                  uint32_t count) {
    TluNetNode node = tlu_node_like(frame, TLU_NET_SITE), *operands[TLU_MAX_INPUTS];
    for (uint32_t k = 0; k < count; k++)
        operands[k] = branches[k].source->x;
    node.name = site->name;
    return TLU_EMIT(&partition->emitter, node, .operands = operands, .operand_count = count,
                    TLU_ATTRIBUTES(partition->plan->sites->len - 1));
}

// Gives a site that has its cells its form and its bits, and adds it to the plan.
static bool complete_site(TluPartition *partition, TluSite *site, const TluNode *last,
                          const TluChain *chain, const TluBranch *branches, GError **error) {
    TluPlan *plan = partition->plan;
    const TluStage *stage = last ? last->stage : NULL;
    if (stage && stage->ideal)
        site->ideal = tlu_stage_ideal(plan->arena, last);
    if (!tlu_site_find_drift(site, branches, error) ||
        !tlu_rescale_site(partition, site, stage, chain, branches, error) ||
        !size_site(partition, site, error) ||
        !tlu_site_declare_on(partition->emitter.bounds.readers.workers, site, error))
        return false;
    if (tlu_site_is_lookup(site) && !site->options.is_exact)
        site->ideal = (TluProgram){0}; // the table's own error would hide the kernel's
    if (tlu_site_has_forms(site))
        tlu_site_allow_for_error(site);
    const TluSite *assumed =
        partition->clamped ? g_hash_table_lookup(partition->clamped, site->name) : NULL;
    if (assumed)
        tlu_declare_also(site, assumed);
    tlu_site_set_limit(site, plan);
    tlu_site_describe(plan->arena, site, chain, branches);
    site->ties = tlu_site_ties(site, branches);
    partition->points += tlu_site_points(site);
    partition->cells += site->cell_count;
    g_array_append_val(plan->sites, *site);
    return true;
}

// `last` is NULL unless the site is an inner one.
static bool add_site(TluPartition *partition, const char *name, const TluValue *frame,
                     const TluChain *chain, const TluBranch *branches, uint32_t count,
                     const TluProgram *last, TluNetNode **x, GError **error) {
    TluPlan *plan = partition->plan;
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    TluSite site = {
        .name = tlu_arena_text(plan->arena, name),
        .program = emit_site(plan->arena, chain, branches, count, last, fields),
        .is_inner = last != NULL,
    };
    if (!tlu_arena_check(partition->emitter.arena, error) ||
        !shape_cells(&site, branches, count, fields, error) ||
        !check_cells(partition, &site, error))
        return false;
    if (partition->only_counts_large_sites && site.cell_count > FEW_CELLS) {
        partition->cells += site.cell_count;
        partition->has_large_site = true;
        return true;
    }
    if (!fill_cells(partition, &site, branches, fields, error))
        return false;
    bool is_kept = last || branches->source->slack > 0 || tlu_is_ezkl(&plan->settings) ||
                   (partition->kept && g_hash_table_contains(partition->kept, name));
    if (!is_kept && tlu_site_is_identity(&site)) {
        tlu_plan_remark(
            plan, plan->identities, name,
            "it changes nothing inside the assumed ranges, and so has no table; outside them, an export may differ from the model");
        *x = branches->source->x;
        return true;
    }
    if (!complete_site(partition, &site, frame->producer, chain, branches, error))
        return false;
    *x = emit_site_node(partition, &site, frame, branches, count);
    return true;
}

bool tlu_site_add(TluPartition *partition, const char *name, const TluValue *frame,
                  const TluChain *chain, const TluBranch *branches, uint32_t count, TluNetNode **x,
                  GError **error) {
    return add_site(partition, name, frame, chain, branches, count, NULL, x, error);
}

TluNetNode *tlu_inner_site_add(TluPartition *partition, const TluInnerSite *inner, uint64_t *drift,
                               GError **error) {
    TluPlan *plan = partition->plan;
    TluNetNode *x = NULL;
    TluBranch branch = {inner->input, .frame = inner->input, .source = inner->source};
    if (!add_site(partition, inner->output->name, inner->output, &inner->chain, &branch, 1,
                  &inner->last, &x, error))
        return NULL;
    if (!x)
        return tlu_error_set(error, TLU_UNSUPPORTED, "it has too many cells");
    TluSite *site = tlu_plan_site(plan, plan->sites->len - 1);
    tlu_site_describe_last(plan->arena, site, inner->output->producer, inner->formula);
    *drift = site->drift;
    site->drift = 0; // the subnet counts it, in its last site's
    return x;
}

const TluField *tlu_chain_apply(TluArena *arena, const TluChain *chain, const TluField *constant,
                                GError **error) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    TluRef value = tlu_emit_field(builder, fields, constant);
    value = tlu_chain_emit(chain, builder, fields, &value);
    TluProgram program = tlu_builder_finish(builder, arena, value, 0, fields->len);
    TluShape shape = broadcast_all(fields);
    TluField *result = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    double *params =
        tlu_arena_try_alloc(arena, (size_t)result->count * fields->len, sizeof(double));
    double *values = tlu_new(arena, double, program.length);
    if (!tlu_arena_check(arena, error))
        return NULL;
    for (guint i = 0; i < fields->len; i++)
        spread(fields->pdata[i], &shape, params + i, fields->len);
    for (int64_t i = 0; i < result->count; i++) {
        tlu_field_values(result)[i] =
            tlu_program_run(&program, NULL, params + i * fields->len, values);
        if (!tlu_is_defined(tlu_field_values(result)[i]))
            return tlu_error_set(
                error, TLU_UNSUPPORTED,
                "it is undefined on a constant that a Pad or a Concat puts among its inputs");
    }
    return tlu_tensor_compact(arena, result);
}
