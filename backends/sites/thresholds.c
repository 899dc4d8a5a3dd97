// Monotone sites as QONNX's MultiThreshold: count(x >= T[cell]) + out_bias. That can only rise, so
// the input of a cell that falls is negated first. FINN builds hardware from it only if its
// out_scale is 1 and its tensors are annotated, so a larger step is a Mul after it.
#include <math.h>

#include "backends/arrays.h"
#include "backends/export.h"
#include "io/onnx/make.h"
#include "io/onnx/spell.h"
#include "src/graph/field.h"

#define QONNX_DOMAIN "qonnx.custom_op.general"

enum { MAX_THRESHOLDS = 1 << 26, FLOAT32_INTEGERS = 1 << 24, OPSET = 13 };

// One site as thresholds.
typedef struct {
    const TluLoaded *loaded;
    TluTensor *signs, *thresholds; // a row for each cell
    TluRange inputs, outputs;      // of all cells; the inputs after their signs
    TluRange given;                // the inputs before their signs
    int64_t step;                  // that divides all differences between outputs
} Steps;

typedef struct {
    TluMaker *maker;
    GPtrArray *inputs, *outputs, *inner; // declarations
    GPtrArray *annotations;
    TluType type; // of the site in hand
} Model;

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return ABS(a);
}

// A walk along one cell, in the direction in which its result rises: y is sign * x.
typedef struct {
    const TluLoaded *loaded;
    uint32_t cell, cursor;
    TluPlacing placing; // of a lookup
    int64_t sign;
    TluRange rest; // the y that it has not passed
} Walk;

static int64_t result_at(const Walk *walk, int64_t y) {
    return tlu_loaded_apply(walk->loaded, walk->cell, &(int64_t){walk->sign * y});
}

static Walk start_walk(const TluLoaded *loaded, uint32_t cell) {
    const TluSite *site = loaded->site;
    TluRange x = tlu_cell_verified(site, cell, 0);
    Walk walk = {loaded, cell, .sign = 1, .rest = x};
    if (result_at(&walk, x.hi) < result_at(&walk, x.lo))
        walk = (Walk){loaded, cell, .sign = -1, .rest = {-x.hi, -x.lo}};
    walk.placing = loaded->values ? tlu_site_placing(site, cell, 0) : walk.placing;
    return walk;
}

// The result at the walk's next y, and some inputs around it that have the same.
static TluLevel next_level(Walk *walk) {
    const TluLoaded *loaded = walk->loaded;
    const TluPlacing *it = &walk->placing;
    int64_t x = walk->sign * walk->rest.lo;
    if (loaded->forms)
        return tlu_unary_level(&loaded->forms[loaded->rows[walk->cell]].outer, x, &walk->cursor);
    if (loaded->values) {
        int64_t place = tlu_place_of(*it, x), lo = it->lo - it->bias + (place << it->shift),
                hi = lo + (INT64_C(1) << it->shift) - 1;
        return (TluLevel){{lo > it->lo ? lo : INT64_MIN, hi < it->hi ? hi : INT64_MAX},
                          tlu_loaded_at(loaded, loaded->rows[walk->cell], (uint32_t)place)};
    }
    TluLevel level = {{x, x}, result_at(walk, x)}; // a rebase never falls, so bisection serves
    for (int64_t end = walk->rest.hi + 1; end - level.inputs.hi > 1;) {
        int64_t middle = level.inputs.hi + (end - level.inputs.hi) / 2;
        *(result_at(walk, middle) == level.value ? &level.inputs.hi : &end) = middle;
    }
    return level;
}

// Passes that level, and returns its result.
static int64_t advance(Walk *walk) {
    TluLevel level = next_level(walk);
    walk->rest.lo = 1 + (walk->sign > 0 ? MIN(level.inputs.hi, walk->rest.hi)
                                        : -MAX(level.inputs.lo, -walk->rest.hi));
    return level.value;
}

// Notes the cell's direction, outputs and steps. Returns whether it is monotone. If it is known to
// be, the walk stops once the step is 1, or once there are too many levels to export.
static bool survey_cell(Steps *self, uint32_t cell) {
    const TluLoaded *loaded = self->loaded;
    Walk walk = start_walk(loaded, cell);
    int64_t value = result_at(&walk, walk.rest.lo), last = result_at(&walk, walk.rest.hi);
    bool is_monotone =
        loaded->forms ? loaded->forms[loaded->rows[cell]].outer.is_monotone : !loaded->values;
    tlu_field_values(self->signs)[cell] = (double)walk.sign;
    self->inputs = tlu_range_hull(self->inputs, walk.rest);
    self->given = tlu_range_hull(self->given, tlu_cell_verified(loaded->site, cell, 0));
    self->step =
        loaded->site->rebases ? 1 : common_divisor(self->step, cell ? value - self->outputs.lo : 0);
    self->step = common_divisor(self->step, last - value);
    self->outputs = tlu_range_hull(self->outputs, (TluRange){value, last});
    for (uint32_t rises = 0, most = MAX_THRESHOLDS / loaded->site->cell_count;
         walk.rest.lo <= walk.rest.hi && !(is_monotone && (self->step == 1 || rises > most));) {
        int64_t rise = advance(&walk) - value;
        if (rise < 0)
            return false;
        self->step = common_divisor(self->step, rise);
        rises += rise != 0;
        value += rise;
    }
    return true;
}

// Finds the least y at which the cell reaches each level. One that it always or never reaches lies
// at an end of all the inputs, or just past it.
static void fill_cell(const Steps *self, uint32_t cell) {
    Walk walk = start_walk(self->loaded, cell);
    int64_t levels = self->thresholds->shape.dims[1], y = self->inputs.lo, reached = advance(&walk);
    for (int64_t level = 0; level < levels; level++) {
        while (reached < self->outputs.lo + (level + 1) * self->step) {
            bool has_ended = walk.rest.lo > walk.rest.hi;
            y = has_ended ? self->inputs.hi + 1 : walk.rest.lo;
            reached = has_ended ? INT64_MAX : advance(&walk);
        }
        tlu_tensor_write(self->thresholds, cell * levels + level, 1, &(double){(double)y});
    }
}

// Returns why the site has no thresholds, or NULL.
static const char *find_thresholds(TluArena *arena, Steps *self) {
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
        fill_cell(self, i);
    return NULL;
}

// qonnx runs a graph only if every tensor has its shape declared.
static const char *declare(const Model *self, GPtrArray *list, const char *name,
                           const TluShape *shape) {
    Onnx__ValueInfoProto *info = tlu_make_info(self->maker->arena, name, self->type, shape->rank);
    tlu_onnx_declare_as(self->maker->arena, info, self->type, shape, NULL);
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

static const char *datatype_of(TluArena *arena, TluRange range) {
    int bits = tlu_range_width(range);
    return tlu_arena_printf(arena, "%sINT%d", range.lo < 0 ? "" : "U",
                            range.lo < 0 ? MAX(bits, 2) : bits);
}

// QONNX keeps a tensor's integer type and its layout here. `layout` may be NULL. It rounds
// an annotated tensor to float32, so the wider ones are left bare.
static const char *annotate(const Model *self, const char *name, const char *datatype,
                            const char *layout) {
    TluArena *arena = self->maker->arena;
    Onnx__TensorAnnotation *annotation = tlu_new(arena, Onnx__TensorAnnotation, 1);
    Onnx__StringStringEntryProto **entries = tlu_new(arena, Onnx__StringStringEntryProto *, 2);
    onnx__tensor_annotation__init(annotation);
    for (int k = 0; k < 2; k++) {
        onnx__string_string_entry_proto__init(entries[k] =
                                                  tlu_new(arena, Onnx__StringStringEntryProto, 1));
        entries[k]->key = k ? "tensor_layout" : "finn_datatype";
        entries[k]->value = (char *)(k ? layout : datatype);
    }
    annotation->tensor_name = (char *)name;
    annotation->quant_parameter_tensor_names = entries;
    annotation->n_quant_parameter_tensor_names = 1 + (layout != NULL);
    if (self->type == TLU_FLOAT32)
        g_ptr_array_add(self->annotations, annotation);
    return name;
}

static const char *with_constant(const Model *self, const char *op_type, const char *x,
                                 const TluTensor *values, const TluShape *shape) {
    TluShape channels = tlu_shape_filled(shape->rank, 1);
    channels.dims[1] = values->count;
    TluTensor *typed = tlu_tensor_new(self->maker->arena, self->type, &channels);
    tlu_tensor_write(typed, 0, typed->count, values->data);
    TluRange range = {(int64_t)tlu_field_fold(fmin, values), (int64_t)tlu_field_fold(fmax, values)};
    const char *constant = annotate(self, tlu_make_tensor(self->maker, typed),
                                    datatype_of(self->maker->arena, range), NULL);
    return declare(self, self->inner, TLU_MAKE(self->maker, op_type, x, constant), shape);
}

static bool negates(TluArena *arena, const Steps *steps) {
    return !tlu_field_is(tlu_tensor_compact(arena, steps->signs), 1);
}

// The cells of `x` lie along its second axis.
static const char *apply_steps(const Model *self, const Steps *steps, const char *x,
                               const TluShape *shape) {
    TluMaker *maker = self->maker;
    TluArena *arena = maker->arena;
    const char *layout = shape->rank == 2 ? "['N', 'C']" : "['N', 'C', 'H', 'W']";
    int64_t bias = steps->step == 1 ? steps->outputs.lo : 0;
    const char *datatype =
        datatype_of(arena, (TluRange){bias, bias + steps->thresholds->shape.dims[1]});
    if (negates(arena, steps))
        x = with_constant(self, "Mul", x, steps->signs, shape);
    const char *thresholds =
        annotate(self, tlu_make_tensor(maker, steps->thresholds),
                 datatype_of(arena, (TluRange){steps->inputs.lo, steps->inputs.hi + 1}), NULL);
    Onnx__NodeProto *node =
        TLU_MAKE_NODE(maker, "MultiThreshold",
                      annotate(self, x, datatype_of(arena, steps->inputs), layout), thresholds);
    TluAttribute attributes[] = {
        {"out_dtype", TLU_ATTRIBUTE_STRING, .text = datatype},
        {"out_scale", TLU_ATTRIBUTE_FLOAT, .tensor = tlu_field_scalar(arena, 1)},
        {"out_bias", TLU_ATTRIBUTE_FLOAT, .tensor = tlu_field_scalar(arena, (double)bias)},
        {"data_layout", TLU_ATTRIBUTE_STRING, .text = shape->rank == 2 ? "NC" : "NCHW"},
    };
    node->domain = QONNX_DOMAIN;
    node->name = (char *)tlu_make_name(maker, "MultiThreshold");
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        tlu_make_attribute(maker, node, &attributes[i]);
    x = annotate(self, declare(self, self->inner, node->output[0], shape), datatype, layout);
    if (steps->step == 1)
        return x;
    x = with_constant(self, "Mul", x, tlu_field_scalar(arena, (double)steps->step), shape);
    return with_constant(self, "Add", x, tlu_field_scalar(arena, (double)steps->outputs.lo), shape);
}

// Brings the axes along which there are cells to the front, as one, and takes them back afterwards.
static const char *apply_across(const Model *self, const Steps *steps, const char *x,
                                const TluShape *shape) {
    const TluSite *site = steps->loaded->site;
    TluShape cells = tlu_shape_align(&site->cell_shape, shape->rank), sorted = {0};
    TluShape flat = {4, {1, site->cell_count, tlu_shape_count(shape) / site->cell_count, 1}};
    int64_t there[TLU_MAX_RANK], back[TLU_MAX_RANK];
    for (int has_cells = 1; has_cells >= 0; has_cells--)
        for (int axis = 0; axis < shape->rank; axis++)
            if ((cells.dims[axis] > 1) == has_cells) {
                there[back[axis] = sorted.rank] = axis;
                sorted.dims[sorted.rank++] = shape->dims[axis];
            }
    x = apply_steps(self, steps, reshape(self, transpose(self, x, there, &sorted), &flat), &flat);
    return transpose(self, reshape(self, x, &sorted), back, shape);
}

static void add_site(Model *self, const Steps *steps) {
    const TluSite *site = steps->loaded->site;
    TluShape shape = tlu_site_shape(site);
    shape = tlu_shape_count(&shape) > 0 ? shape : site->cell_shape;
    shape = tlu_shape_align(&shape, MAX(shape.rank, 1));
    bool is_plain = (shape.rank == 2 || shape.rank == 4) &&
                    tlu_shape_align(&site->cell_shape, shape.rank).dims[1] == site->cell_count;
    self->type = steps->thresholds->type;
    const char *x =
        tlu_make_name(self->maker, tlu_arena_printf(self->maker->arena, "%s/x", site->name));
    if (!is_plain ||
        negates(self->maker->arena, steps)) // or else the MultiThreshold reads it itself
        annotate(self, x, datatype_of(self->maker->arena, steps->given), NULL);
    x = (is_plain ? apply_steps : apply_across)(self, steps, declare(self, self->inputs, x, &shape),
                                                &shape);
    Onnx__TensorAnnotation *last =
        self->annotations->len ? self->annotations->pdata[self->annotations->len - 1] : NULL;
    if (last && g_str_equal(last->tensor_name, x))
        last->tensor_name = (char *)site->name;
    tlu_make_alias(self->maker, x, site->name);
    g_ptr_array_set_size(self->inner, (gint)self->inner->len - 1);
    declare(self, self->outputs, site->name, &shape);
}

// Appends a TluRemark to `omitted` for each site that has no thresholds.
static bool add_sites(Model *self, const TluExportRequest *request, GArray *omitted,
                      GError **error) {
    TluArena *arena = request->arena;
    const char *advice =
        request->plan->settings.fuses
            ? ", and compiling with --no-fuse splits one that has several quantizers"
            : "";
    for (guint i = request->first; i < request->end; i++)
        tlu_make_name(self->maker, tlu_plan_site(request->plan, i)->name);
    for (guint i = request->first; i < request->end; i++) {
        const TluSite *site = tlu_plan_site(request->plan, i);
        g_autoptr(TluArena) scratch = tlu_arena_new();
        Steps steps = {.inputs = TLU_NO_RANGE, .outputs = TLU_NO_RANGE, .given = TLU_NO_RANGE};
        if (site->program.inputs == 1 &&
            !(steps.loaded = tlu_site_load(scratch, request->plan, request->store, site, error)))
            return false;
        const char *reason = steps.loaded ? find_thresholds(arena, &steps) : "it has two inputs";
        if (!tlu_arena_check(arena, error))
            return false;
        if (reason) {
            reason = tlu_arena_printf(arena, "%s; --to header and --to mem take any site%s", reason,
                                      advice);
            g_array_append_vals(omitted, &(TluRemark){site->name, reason}, 1);
        } else if (steps.thresholds) {
            add_site(self, &steps);
        }
    }
    return true;
}

static bool write_thresholds(TluExportRequest *request, GError **error) {
    TluArena *arena = request->arena;
    GArray *omitted = tlu_arena_array(arena, sizeof(TluRemark));
    g_autoptr(GPtrArray) inputs = g_ptr_array_new(), outputs = g_ptr_array_new(),
                         inner = g_ptr_array_new();
    Model self = {tlu_maker_new(arena, &(Onnx__GraphProto)ONNX__GRAPH_PROTO__INIT), inputs, outputs,
                  inner, .annotations = tlu_arena_pointers(arena)};
    if (request->first == request->end)
        return tlu_bad_input(error, "the artifact has no site, and so no thresholds to write");
    if (!add_sites(&self, request, omitted, error))
        return false;
    const TluRemark *first = (TluRemark *)omitted->data;
    if (!outputs->len)
        return tlu_bad_input(error, "no site has thresholds: for '%s', %s", first->node,
                             first->reason);
    tlu_export_warn(request, omitted, "site", "is left out");
    request->omitted = omitted->len;
    Onnx__ModelProto *model =
        tlu_make_model(self.maker, "thresholds", inputs, outputs, OPSET, QONNX_DOMAIN);
    model->doc_string = (char *)tlu_export_credit(request);
    model->graph->value_info = tlu_make_field(arena, inner, &model->graph->n_value_info);
    model->graph->quantization_annotation =
        tlu_make_field(arena, self.annotations, &model->graph->n_quantization_annotation);
    return tlu_onnx_add(request->batch, model, request->path, error);
}

const TluFormat TLU_THRESHOLDS_FORMAT = {"thresholds", write_thresholds,
                                         .kind = TLU_OUTPUT_THRESHOLDS};
