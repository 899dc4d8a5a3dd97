// Assembles a program. Equal instructions are shared, literals are folded and dead code is dropped,
// but only where no result changes by a single bit.
#pragma once

#include "src/base/arena.h"
#include "src/program/program.h"

typedef struct TluBuilder TluBuilder;

TluBuilder *tlu_builder_new(void);
void tlu_builder_free(TluBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluBuilder, tlu_builder_free)

TluRef tlu_emit(TluBuilder *builder, TluInstruction instruction);

TluRef tlu_emit_input(TluBuilder *builder, uint32_t number);
TluRef tlu_emit_param(TluBuilder *builder, uint32_t number, TluPrecision precision);
TluRef tlu_emit_literal(TluBuilder *builder, double value);

// These compute in float64, unrounded.
TluRef tlu_emit1(TluBuilder *builder, TluPrimitive op, TluRef a);
TluRef tlu_emit2(TluBuilder *builder, TluPrimitive op, TluRef a, TluRef b);
TluRef tlu_emit_select(TluBuilder *builder, TluRef condition, TluRef yes, TluRef no);

// op(a, literal).
TluRef tlu_emit_with(TluBuilder *builder, TluPrimitive op, TluRef a, double literal);

// `value`, rounded to `precision`.
TluRef tlu_emit_round(TluBuilder *builder, TluRef value, TluPrecision precision);

// Emits all of `program`, with the given values for its inputs and parameters.
TluRef tlu_emit_program(TluBuilder *builder, const TluProgram *program, const TluRef *inputs,
                        const TluRef *params);

// Valid until the next instruction is emitted.
const TluInstruction *tlu_builder_at(const TluBuilder *builder, TluRef ref);

// Whether `ref` is a literal, and if so its value.
bool tlu_builder_literal(const TluBuilder *builder, TluRef ref, double *value);

// The program that computes `result`, its code in `arena`.
TluProgram tlu_builder_finish(const TluBuilder *builder, TluArena *arena, TluRef result,
                              uint32_t inputs, uint32_t params);
