// Assembles a program. The builder shares equal instructions, folds literals and drops dead code,
// but only where that changes no bit of any result.
//
// The order in which instructions are emitted affects digests. GCC evaluates a call's arguments
// from the right on x86-64 and from the left on Arm, so at most one of them may emit anything new.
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

// These compute in float64, and do not round to a narrower format.
TluRef tlu_emit1(TluBuilder *builder, TluPrimitive op, TluRef a);
TluRef tlu_emit2(TluBuilder *builder, TluPrimitive op, TluRef a, TluRef b);
TluRef tlu_emit_select(TluBuilder *builder, TluRef condition, TluRef yes, TluRef no);

// Emits op(a, literal).
TluRef tlu_emit_with(TluBuilder *builder, TluPrimitive op, TluRef a, double literal);

// Emits `value` rounded to `precision`.
TluRef tlu_emit_round(TluBuilder *builder, TluRef value, TluPrecision precision);

// Emits `program` with the given inputs and parameters. NULL `params` keeps them as parameters.
TluRef tlu_emit_program(TluBuilder *builder, const TluProgram *program, const TluRef *inputs,
                        const TluRef *params);

// The pointer is valid until the next instruction is emitted.
const TluInstruction *tlu_builder_at(const TluBuilder *builder, TluRef ref);

// Returns whether `ref` is a literal, and if so sets `value`.
bool tlu_builder_literal(const TluBuilder *builder, TluRef ref, double *value);

// Returns the program that computes `result`. Its code belongs to `arena`.
TluProgram tlu_builder_finish(const TluBuilder *builder, TluArena *arena, TluRef result,
                              uint32_t inputs, uint32_t params);
