// Monotone sites as QONNX's MultiThreshold: out_scale * count(x >= T[cell]) + out_bias. That can
// only rise, so the input of a cell that falls is negated first.
#include "backends/sites/sites.h"
#include "io/onnx/make.h"
#include "src/graph/field.h"
#include "src/tables/circuit.h"

#define QONNX_DOMAIN "qonnx.custom_op.general"

enum { MAX_THRESHOLDS = 1 << 26, FLOAT32_INTEGERS = 1 << 24, OPSET = 13 };

typedef struct {
    const TluLoaded *loaded;
    TluTensor *signs, *thresholds; // a row for each cell
    TluRange inputs, outputs;      // of all cells; the inputs after their signs
    int64_t step;                  // that divides all differences between outputs
} Ladder;

typedef struct {
    TluMaker *maker;
    GPtrArray *inputs, *outputs, *inner; // declarations
    TluType type;                        // of the site in hand
} Model;

static int64_t result_at(const Ladder *self, uint32_t cell, int64_t x) {
    return tlu_loaded_apply(self->loaded, cell, &x);
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return ABS(a);
}

static const TluUnary *form_of(const Ladder *self, uint32_t cell) {
    return &self->loaded->forms[self->loaded->rows[cell]].outer;
}

// This and the next note the cell's steps, and return whether all are in the direction of `sign`.
static bool survey_table(Ladder *self, uint32_t cell, TluRange domain, int64_t sign) {
    const TluSite *site = self->loaded->site;
    uint32_t row = self->loaded->rows[cell], end = tlu_site_entry(site, cell, &domain.hi);
    for (uint32_t entry = tlu_site_entry(site, cell, &domain.lo); entry < end; entry++) {
        int64_t rise =
            tlu_loaded_at(self->loaded, row, entry + 1) - tlu_loaded_at(self->loaded, row, entry);
        if (rise * sign < 0)
            return false;
        self->step = common_divisor(self->step, rise);
    }
    return true;
}

// A monotone form is left once nothing can refine the step, or it has too many levels to export.
static bool survey_form(Ladder *self, uint32_t cell, TluRange domain, int64_t sign) {
    const TluUnary *form = form_of(self, cell);
    uint32_t cursor = 0, most = MAX_THRESHOLDS / self->loaded->site->cell_count;
    TluLevel level = tlu_unary_level(form, domain.lo, &cursor);
    for (uint32_t steps = 0; level.inputs.hi < domain.hi;) {
        if (form->is_monotone && (self->step == 1 || steps > most))
            break;
        TluLevel next = tlu_unary_level(form, level.inputs.hi + 1, &cursor);
        int64_t rise = next.value - level.value;
        if (rise * sign < 0)
            return false;
        self->step = common_divisor(self->step, rise);
        steps += rise != 0;
        level = next;
    }
    return true;
}

// Notes the cell's direction and its outputs. Returns whether it is monotone.
static bool survey_cell(Ladder *self, uint32_t cell) {
    const TluSite *site = self->loaded->site;
    TluRange domain = tlu_cell_verified(site, cell, 0);
    int64_t first = result_at(self, cell, domain.lo), last = result_at(self, cell, domain.hi);
    int64_t sign = last < first ? -1 : 1;
    tlu_field_values(self->signs)[cell] = (double)sign;
    self->inputs =
        tlu_range_hull(self->inputs, sign > 0 ? domain : (TluRange){-domain.hi, -domain.lo});
    self->step =
        site->rebases ? 1 : common_divisor(self->step, cell ? first - self->outputs.lo : 0);
    self->step = common_divisor(self->step, last - first);
    self->outputs = tlu_range_hull(self->outputs, (TluRange){MIN(first, last), MAX(first, last)});
    if (site->rebases) // it never falls
        return true;
    return (self->loaded->forms ? survey_form : survey_table)(self, cell, domain, sign);
}

// The least sign * x of the range at which the cell gives `wanted` or more, or one past the range.
static int64_t first_reaching(const Ladder *self, uint32_t cell, int64_t sign, TluRange range,
                              int64_t wanted) {
    for (int64_t end = range.hi + 1; range.lo < end;) {
        int64_t middle = range.lo + (end - range.lo) / 2;
        if (result_at(self, cell, sign * middle) >= wanted)
            end = middle;
        else
            range.lo = middle + 1;
    }
    return range.lo;
}

// The same for a form, which says where each of its levels ends.
static int64_t form_first_reaching(const TluUnary *form, uint32_t *cursor, int64_t sign,
                                   TluRange range, int64_t wanted) {
    while (range.lo <= range.hi) {
        TluLevel level = tlu_unary_level(form, sign * range.lo, cursor);
        if (level.value >= wanted)
            break;
        range.lo =
            1 + (sign > 0 ? MIN(level.inputs.hi, range.hi) : -MAX(level.inputs.lo, -range.hi));
    }
    return range.lo;
}

// The least sign * x at which the cell reaches each level. One that it always or never reaches
// lies at or just past an end of all the inputs.
static void climb_cell(const Ladder *self, uint32_t cell) {
    int64_t sign = (int64_t)tlu_field_values(self->signs)[cell],
            levels = self->thresholds->shape.dims[1];
    TluRange domain = tlu_cell_verified(self->loaded->site, cell, 0);
    domain = sign > 0 ? domain : (TluRange){-domain.hi, -domain.lo};
    int64_t x = domain.lo, reached = INT64_MIN;
    uint32_t cursor = 0;
    for (int64_t level = 0; level < levels; level++) {
        int64_t wanted = self->outputs.lo + (level + 1) * self->step;
        // A steep cell passes many levels at one x.
        if (reached < wanted) {
            TluRange rest = {x, domain.hi};
            x = self->loaded->forms
                    ? form_first_reaching(form_of(self, cell), &cursor, sign, rest, wanted)
                    : first_reaching(self, cell, sign, rest, wanted);
            reached = x > domain.hi ? INT64_MAX : result_at(self, cell, sign * x);
        }
        double threshold = (double)(x == domain.lo  ? self->inputs.lo
                                    : x > domain.hi ? self->inputs.hi + 1
                                                    : x);
        tlu_tensor_write(self->thresholds, cell * levels + level, 1, &threshold);
    }
}

// Returns why the site has no thresholds, or NULL.
static const char *build_ladder(TluArena *arena, Ladder *self) {
    const TluSite *site = self->loaded->site;
    self->signs = tlu_tensor_new(arena, TLU_FLOAT64, &(TluShape){1, {site->cell_count}});
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (!survey_cell(self, i))
            return tlu_arena_printf(arena, "its cell %u both rises and falls", i);
    self->step = MAX(self->step, 1);
    int64_t levels = MAX((self->outputs.hi - self->outputs.lo) / self->step, 1);
    if (MAX(-self->outputs.lo, self->outputs.hi) > FLOAT32_INTEGERS / 2)
        return "its outputs pass 2^23, and MultiThreshold holds its scale and bias in float32";
    if ((double)levels * site->cell_count > MAX_THRESHOLDS)
        return "it would need more than 2^26 thresholds";
    bool is_narrow = MAX(-self->inputs.lo, self->inputs.hi) < FLOAT32_INTEGERS;
    self->thresholds = tlu_tensor_new(arena, is_narrow ? TLU_FLOAT32 : TLU_FLOAT64,
                                      &(TluShape){2, {site->cell_count, levels}});
    for (uint32_t i = 0; tlu_arena_check(arena, NULL) && i < site->cell_count; i++)
        climb_cell(self, i);
    return NULL;
}

// qonnx runs a graph only if every tensor has its shape declared.
static const char *declare(const Model *self, GPtrArray *list, const char *name,
                           const TluShape *shape) {
    Onnx__ValueInfoProto *info = tlu_make_info(self->maker->arena, name, self->type, shape->rank);
    int rank;
    Onnx__TensorShapeProto__Dimension **dims = tlu_info_dims(info, &rank);
    for (int axis = 0; axis < rank; axis++) {
        dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dims[axis]->dim_value = shape->dims[axis];
    }
    g_ptr_array_add(list, info);
    return name;
}

static const char *reshape(const Model *self, const char *x, const TluShape *shape) {
    x = TLU_MAKE(self->maker, "Reshape", x, tlu_make_list(self->maker, shape->dims, shape->rank));
    return declare(self, self->inner, x, shape);
}

static const char *transpose(const Model *self, const char *x, const int64_t *perm,
                             const TluShape *result) {
    x = tlu_make_ints(self->maker, TLU_MAKE_NODE(self->maker, "Transpose", x), "perm", perm,
                      result->rank);
    return declare(self, self->inner, x, result);
}

static const char *datatype_of(TluArena *arena, const Ladder *ladder) {
    TluRange all = {ladder->outputs.lo,
                    ladder->outputs.lo + ladder->thresholds->shape.dims[1] * ladder->step};
    if (all.lo == -1 && all.hi == 1 && ladder->step == 2)
        return "BIPOLAR";
    return tlu_arena_printf(arena, "%sINT%d", all.lo < 0 ? "" : "U", tlu_range_width(all));
}

// The cells of `x` lie along its second axis.
static const char *apply_ladder(const Model *self, const Ladder *ladder, const char *x,
                                const TluShape *shape) {
    TluMaker *maker = self->maker;
    TluArena *arena = maker->arena;
    if (!tlu_field_is(tlu_tensor_compact(arena, ladder->signs), 1)) {
        TluShape channels = tlu_shape_filled(shape->rank, 1);
        channels.dims[1] = ladder->signs->count;
        TluTensor *signs = tlu_tensor_new(arena, self->type, &channels);
        tlu_tensor_write(signs, 0, signs->count, ladder->signs->data);
        x = declare(self, self->inner, TLU_MAKE(maker, "Mul", x, tlu_make_tensor(maker, signs)),
                    shape);
    }
    Onnx__NodeProto *node =
        TLU_MAKE_NODE(maker, "MultiThreshold", x, tlu_make_tensor(maker, ladder->thresholds));
    TluAttribute attributes[] = {
        {"out_dtype", TLU_ATTRIBUTE_STRING, .text = datatype_of(arena, ladder)},
        {"out_scale", TLU_ATTRIBUTE_FLOAT, .tensor = tlu_field_scalar(arena, (double)ladder->step)},
        {"out_bias", TLU_ATTRIBUTE_FLOAT,
         .tensor = tlu_field_scalar(arena, (double)ladder->outputs.lo)},
        {"data_layout", TLU_ATTRIBUTE_STRING, .text = shape->rank == 2 ? "NC" : "NCHW"},
    };
    node->domain = QONNX_DOMAIN;
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        tlu_make_attribute(maker, node, &attributes[i]);
    return declare(self, self->inner, node->output[0], shape);
}

// Brings the axes along which there are cells to the front, as one, and takes them back afterwards.
static const char *apply_across(const Model *self, const Ladder *ladder, const char *x,
                                const TluShape *shape) {
    const TluSite *site = ladder->loaded->site;
    TluShape cells = tlu_shape_align(&site->cell_shape, shape->rank), sorted = {0};
    TluShape flat = {4, {1, site->cell_count, tlu_shape_count(shape) / site->cell_count, 1}};
    int64_t there[TLU_MAX_RANK], back[TLU_MAX_RANK];
    for (int has_cells = 1; has_cells >= 0; has_cells--)
        for (int axis = 0; axis < shape->rank; axis++)
            if ((cells.dims[axis] > 1) == has_cells) {
                there[back[axis] = sorted.rank] = axis;
                sorted.dims[sorted.rank++] = shape->dims[axis];
            }
    x = apply_ladder(self, ladder, reshape(self, transpose(self, x, there, &sorted), &flat), &flat);
    return transpose(self, reshape(self, x, &sorted), back, shape);
}

static void add_site(Model *self, const Ladder *ladder) {
    const TluSite *site = ladder->loaded->site;
    TluShape shape = tlu_site_shape(site);
    shape = tlu_shape_count(&shape) > 0 ? shape : site->cell_shape;
    shape = tlu_shape_align(&shape, MAX(shape.rank, 1));
    bool is_plain = (shape.rank == 2 || shape.rank == 4) &&
                    tlu_shape_align(&site->cell_shape, shape.rank).dims[1] == site->cell_count;
    self->type = ladder->thresholds->type;
    const char *x =
        tlu_make_name(self->maker, tlu_arena_printf(self->maker->arena, "%s/x", site->name));
    x = (is_plain ? apply_ladder : apply_across)(self, ladder,
                                                 declare(self, self->inputs, x, &shape), &shape);
    tlu_make_alias(self->maker, x, site->name);
    g_ptr_array_set_size(self->inner, (gint)self->inner->len - 1);
    declare(self, self->outputs, site->name, &shape);
}

static void omit(const TluShipment *shipment, TluRemark site) {
    site.reason = tlu_arena_printf(
        shipment->arena, "%s; --to header and --to mem take any site%s", site.reason,
        shipment->plan->settings.fuses
            ? ", and compiling with --no-fuse splits one that has several quantizers"
            : "");
    g_array_append_val(shipment->omitted, site);
}

static bool add_sites(Model *self, const TluShipment *shipment, GError **error) {
    TluArena *arena = shipment->arena;
    for (guint i = shipment->first; i < shipment->end; i++)
        tlu_make_name(self->maker, tlu_plan_site(shipment->plan, i)->name);
    for (guint i = shipment->first; i < shipment->end; i++) {
        const TluSite *site = tlu_plan_site(shipment->plan, i);
        g_autoptr(TluArena) scratch = tlu_arena_new();
        Ladder ladder = {.inputs = TLU_NO_RANGE, .outputs = TLU_NO_RANGE};
        if (site->program.inputs == 1 &&
            !(ladder.loaded = tlu_site_load(scratch, shipment->plan, shipment->store, site, error)))
            return false;
        TluRemark omitted = {site->name,
                             ladder.loaded ? build_ladder(arena, &ladder) : "it has two inputs"};
        if (!tlu_arena_check(arena, error))
            return false;
        if (omitted.reason)
            omit(shipment, omitted);
        else if (ladder.thresholds)
            add_site(self, &ladder);
    }
    return true;
}

bool tlu_export_thresholds(const TluShipment *shipment, GError **error) {
    TluArena *arena = shipment->arena;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new(), outputs = g_ptr_array_new(),
                         inner = g_ptr_array_new();
    Model self = {tlu_maker_new(arena, &(Onnx__GraphProto)ONNX__GRAPH_PROTO__INIT), inputs, outputs,
                  .inner = inner};
    if (shipment->first == shipment->end)
        return tlu_bad_input(error, "the artifact has no site, and so no thresholds to write");
    if (!add_sites(&self, shipment, error))
        return false;
    if (!outputs->len) {
        const TluRemark *first = &g_array_index(shipment->omitted, TluRemark, 0);
        return tlu_bad_input(error, "no site has thresholds: for '%s', %s", first->node,
                             first->reason);
    }
    Onnx__ModelProto *model =
        tlu_make_model(self.maker, "thresholds", inputs, outputs, OPSET, QONNX_DOMAIN);
    model->doc_string = (char *)tlu_shipment_credit(shipment);
    model->graph->value_info = tlu_make_field(arena, inner, &model->graph->n_value_info);
    return tlu_onnx_write(model, shipment->path, error);
}
