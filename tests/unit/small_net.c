#include "tests/unit/small_net.h"

SmallNet small_net(void) {
    TluPlan *plan = tlu_plan_new(&TLU_DEFAULT_SETTINGS);
    return (SmallNet){plan, plan->arena, tlu_net_new(plan->arena)};
}

void small_net_clear(SmallNet *self) {
    tlu_plan_free(self->plan);
}

TluNetNode *small_constant(SmallNet self, TluShape shape, const double *values) {
    TluTensor *tensor = tlu_tensor_new(self.arena, TLU_FLOAT64, &shape);
    tlu_tensor_write(tensor, 0, tensor->count, values);
    return NODE(self, TLU_NET_CONSTANT, .shape = shape, .tensor = tensor);
}

TluNetNode *small_number(SmallNet self, double value) {
    return small_constant(self, TLU_SCALAR_SHAPE, &value);
}

TluNetNode *small_input(SmallNet self, TluShape shape, TluNetNode *lo, TluNetNode *hi) {
    TluNetNode *input =
        tlu_net_add(self.net, (TluNetNode){TLU_NET_INPUT, .is_tensor = true, .type = TLU_INT8,
                                           .name = "x", .shape = shape});
    g_ptr_array_add(self.net->inputs, input);
    return NODE(self, TLU_NET_ENTER, .shape = shape, TLU_OPERANDS(input, lo, hi));
}

void small_output(SmallNet self, TluNetNode *x) {
    TluNetNode *zero = small_number(self, 0), *one = small_number(self, 1);
    g_ptr_array_add(
        self.net->outputs,
        tlu_net_add(self.net, (TluNetNode){TLU_NET_LEAVE, TLU_F32, .is_tensor = true,
                                           .type = TLU_FLOAT32, .name = "y", .shape = x->shape,
                                           TLU_OPERANDS(x, zero, one, zero)}));
}

double field_at(SmallNet self, const TluField *field, const TluShape *shape, int64_t element) {
    return tlu_tensor_get(tlu_tensor_expand(self.arena, field, shape), element);
}
