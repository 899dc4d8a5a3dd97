#include "src/ops/stage.h"

TluStaging tlu_stage_start(TluSplice *splice, const char *label) {
    return (TluStaging){splice, tlu_builder_new(), .label = label};
}

TluRef tlu_stage_take(TluStaging *self, TluValue *value) {
    self->operands[self->operand_count] = value;
    return tlu_emit_input(self->builder, self->operand_count++);
}

void tlu_stage_hold(TluStaging *self, TluRef value, int bits, const char *what) {
    self->held[self->stage.register_count] = value;
    self->stage.registers[self->stage.register_count++] = (TluRegister){what, .bits = bits};
}

void tlu_stage_set_ideal(TluStaging *self, TluRef ideal) {
    self->ideal = ideal;
    self->has_ideal = true;
}

static const TluProgram *program_of(const TluStaging *self, TluRef result) {
    TluArena *arena = self->splice->graph->arena;
    TluProgram program = tlu_builder_finish(self->builder, arena, result, self->operand_count, 0);
    return tlu_arena_copy(arena, &program, 1, sizeof program);
}

static TluValue *finish(TluStaging *self, const TluOp *op, TluRef result, TluType type) {
    const TluProgram *program = program_of(self, result);
    TluStage *stage = tlu_arena_copy(self->splice->graph->arena, &self->stage, 1, sizeof *stage);
    stage->ideal = self->has_ideal ? program_of(self, self->ideal) : NULL;
    for (int i = 0; i < stage->register_count; i++)
        stage->registers[i].program = *program_of(self, self->held[i]);
    g_clear_pointer(&self->builder, tlu_builder_free);
    return tlu_splice(self->splice, .op = op, self->operands, self->operand_count, .type = type,
                      program, stage, self->label);
}

TluValue *tlu_stage_site(TluStaging *self, TluRef result, TluType type) {
    return finish(self, &TLU_SITE_STAGE, result, type);
}

// Only the op of a site can be folded.
TluValue *tlu_stage_compute(TluStaging *self, TluRef result, TluType type) {
    bool is_constant = true;
    for (uint32_t k = 0; k < self->operand_count; k++)
        is_constant &= self->operands[k]->is_constant;
    return finish(self, is_constant ? &TLU_SITE_STAGE : &TLU_EXACT_STAGE, result, type);
}

TluValue *tlu_stage_within(TluSplice *splice, TluValue *x, TluValue *limit, const char *premise,
                           const char *risk) {
    TluStaging self = tlu_stage_start(splice, NULL);
    TluRef result = tlu_stage_take(&self, x);
    tlu_stage_take(&self, limit);
    self.stage.premise = premise;
    self.stage.risk = risk;
    return finish(&self, &TLU_WITHIN, result, x->type);
}
