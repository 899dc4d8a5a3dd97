// Nodes that stop a runtime when what the analysis assumed of a tensor does not hold. ONNX has no
// assertion, so each is a Gather whose index then leaves its axis.
#include "backends/onnx/exporter.h"

static const char *total(TluExporter *self, const char *x) {
    Onnx__NodeProto *sum = TLU_MAKE_NODE(self->maker, "ReduceSum", TLU_MAKE(self->maker, "Abs", x));
    return tlu_make_int(self->maker, sum, "keepdims", 0);
}

// An int64 0, which can be had only if `fault` is 0. A runtime's error gives the node's name.
static const char *zero_unless(TluExporter *self, const char *fault, const char *name,
                               const char *demand) {
    TluMaker *maker = self->maker;
    const char *is_faulty = TLU_MAKE(maker, "Not", tlu_export_by(self, "Less", fault, 0x1p-1022));
    Onnx__NodeProto *gather =
        TLU_MAKE_NODE(maker, "Gather", tlu_make_list(maker, (int64_t[]){0}, 1),
                      tlu_make_cast(maker, is_faulty, TLU_INT64));
    gather->name =
        (char *)tlu_make_name(maker, tlu_arena_printf(maker->arena, "%s must %s", name, demand));
    return gather->output[0];
}

static const char *one_hot_fault(TluExporter *self, const char *x) {
    TluMaker *maker = self->maker;
    x = tlu_make_cast(maker, x, TLU_FLOAT64);
    const char *inputs[] = {x, self->opset >= 13 ? tlu_make_list(maker, (int64_t[]){-1}, 1) : NULL};
    Onnx__NodeProto *ones = tlu_make_node(maker, "ReduceSum", inputs, inputs[1] ? 2 : 1);
    if (!inputs[1])
        tlu_make_ints(maker, ones, "axes", (int64_t[]){self->node->shape.rank - 1}, 1);
    const char *fractions =
        total(self, TLU_MAKE(maker, "Mul", x, tlu_export_by(self, "Sub", x, 1)));
    return TLU_MAKE(maker, "Add", fractions,
                    total(self, tlu_export_by(self, "Sub", ones->output[0], 1)));
}

static const char *fraction_fault(TluExporter *self, const char *x) {
    x = tlu_make_cast(self->maker, x, TLU_FLOAT64);
    return total(self, TLU_MAKE(self->maker, "Sub", x, tlu_export_rint(self, x)));
}

static const char *limits_fault(TluExporter *self, const char *x) {
    TluMaker *maker = self->maker;
    const char *near = TLU_MAKE(maker, "Max", x, tlu_export_operand(self, 1));
    return total(
        self, TLU_MAKE(maker, "Sub", x, TLU_MAKE(maker, "Min", near, tlu_export_operand(self, 2))));
}

// The rank comes first, so that a shape of another rank differs or cannot be compared.
static const char *shape_fault(TluExporter *self, const char *x) {
    TluMaker *maker = self->maker;
    int64_t wanted[TLU_MAX_RANK + 1] = {self->node->shape.rank}, is_known[TLU_MAX_RANK + 1] = {1};
    for (int axis = 0; axis < self->node->shape.rank; axis++) {
        wanted[axis + 1] = self->node->shape.dims[axis];
        is_known[axis + 1] = self->node->shape.dims[axis] >= 0;
    }
    const char *shape = TLU_MAKE(maker, "Shape", x);
    Onnx__NodeProto *found = TLU_MAKE_NODE(maker, "Concat", TLU_MAKE(maker, "Shape", shape), shape);
    const char *gaps = TLU_MAKE(maker, "Sub", tlu_make_int(maker, found, "axis", 0),
                                tlu_make_list(maker, wanted, self->node->shape.rank + 1));
    gaps = TLU_MAKE(maker, "Mul", gaps, tlu_make_list(maker, is_known, self->node->shape.rank + 1));
    return total(self, tlu_make_cast(maker, gaps, TLU_FLOAT64));
}

// A range has no guard: a site takes a value outside its domain to the nearest end.
const char *tlu_export_assume(TluExporter *self) {
    static const struct {
        const char *(*fault)(TluExporter *self, const char *x);
        const char *demand;
    } GUARDS[] = {
        [TLU_ASSUME_INTEGERS] = {fraction_fault, "hold whole numbers"},
        [TLU_ASSUME_ONE_HOT] = {one_hot_fault, "be one-hot"},
        [TLU_ASSUME_SHAPE] = {shape_fault, "have its declared shape"},
        [TLU_ASSUME_LIMITS] = {limits_fault, "stay within its assumed limits"},
    };
    TluMaker *maker = self->maker;
    const char *x = tlu_export_name(self, 0);
    int variant = self->node->variant;
    if (!GUARDS[variant].fault)
        return x;
    const char *zero =
        zero_unless(self, GUARDS[variant].fault(self, x), self->node->name, GUARDS[variant].demand);
    return TLU_MAKE(maker, "Reshape", x, TLU_MAKE(maker, "Add", TLU_MAKE(maker, "Shape", x), zero));
}
