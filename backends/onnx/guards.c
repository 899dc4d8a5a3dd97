// Nodes that stop a runtime when what the analysis assumed of a tensor does not hold. ONNX has no
// assertion, so each is a Gather whose index then leaves its axis.
#include "backends/onnx/exporter.h"
#include "io/onnx/premises.h"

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

static void attach(TluExporter *self, const TluValue *value, const char *zero) {
    TluMaker *maker = self->maker;
    const char **tensors[] = {&self->tensors[value->id], &self->integers[value->id]};
    *tensors[0] = tlu_export_tensor(self, value);
    for (int k = 0; k < 2; k++)
        if (*tensors[k])
            *tensors[k] =
                TLU_MAKE(maker, "Reshape", *tensors[k],
                         TLU_MAKE(maker, "Add", TLU_MAKE(maker, "Shape", *tensors[k]), zero));
}

static const char *one_hot_fault(TluExporter *self, const TluValue *value) {
    TluMaker *maker = self->maker;
    const char *x = tlu_make_cast(maker, value->name, TLU_FLOAT64);
    const char *inputs[] = {x, self->opset >= 13 ? tlu_make_list(maker, (int64_t[]){-1}, 1) : NULL};
    Onnx__NodeProto *ones = tlu_make_node(maker, "ReduceSum", inputs, inputs[1] ? 2 : 1);
    if (!inputs[1])
        tlu_make_ints(maker, ones, "axes", (int64_t[]){value->shape.rank - 1}, 1);
    const char *fractions =
        total(self, TLU_MAKE(maker, "Mul", x, tlu_export_by(self, "Sub", x, 1)));
    return TLU_MAKE(maker, "Add", fractions,
                    total(self, tlu_export_by(self, "Sub", ones->output[0], 1)));
}

static const char *fraction_fault(TluExporter *self, const TluValue *value) {
    const char *x = tlu_make_cast(self->maker, value->name, TLU_FLOAT64);
    return total(self, TLU_MAKE(self->maker, "Sub", x, tlu_export_rint(self, x)));
}

// Formats 1 and 2 assumed this unasked, and even of an input that was never used so.
static bool must_be_integer(const TluExporter *self, const TluValue *value) {
    const TluSettings *settings = &self->plan->settings;
    return !value->producer && tlu_is_assumed_integer(value, settings) &&
           !settings->guesses_dimensions;
}

// The rank comes first, so that a shape of another rank differs or cannot be compared.
static const char *shape_fault(TluExporter *self, const TluValue *value) {
    TluMaker *maker = self->maker;
    int64_t wanted[TLU_MAX_RANK + 1] = {value->shape.rank}, is_known[TLU_MAX_RANK + 1] = {1};
    for (int axis = 0; axis < value->shape.rank; axis++) {
        wanted[axis + 1] = value->shape.dims[axis];
        is_known[axis + 1] = value->shape.dims[axis] >= 0;
    }
    const char *shape = TLU_MAKE(maker, "Shape", tlu_export_tensor(self, value));
    Onnx__NodeProto *found = TLU_MAKE_NODE(maker, "Concat", TLU_MAKE(maker, "Shape", shape), shape);
    const char *gaps = TLU_MAKE(maker, "Sub", tlu_make_int(maker, found, "axis", 0),
                                tlu_make_list(maker, wanted, value->shape.rank + 1));
    gaps = TLU_MAKE(maker, "Mul", gaps, tlu_make_list(maker, is_known, value->shape.rank + 1));
    return total(self, tlu_make_cast(maker, gaps, TLU_FLOAT64));
}

void tlu_export_guard(TluExporter *self, const TluValue *value) {
    if (value && value->is_one_hot)
        attach(self, value,
               zero_unless(self, one_hot_fault(self, value), value->name, "be one-hot"));
    else if (value && must_be_integer(self, value))
        attach(self, value,
               zero_unless(self, fraction_fault(self, value), value->name, "hold whole numbers"));
    else if (value && value->is_shape_believed)
        attach(self, value,
               zero_unless(self, shape_fault(self, value), value->name, "have its declared shape"));
}
