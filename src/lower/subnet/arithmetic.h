// Integer arithmetic on sources, with a proved bound on what it rounds away: each result's slack.
// Each function takes the value whose name and shape its nodes are to have.
#pragma once

#include "src/lower/emit.h"
#include "src/program/interval.h"

// A `compute` node that is being written. It takes at most three operands, and is freed by the call
// that finishes it.
typedef struct {
    const TluEmitter *emitter;
    TluBuilder *builder;
    TluNetNode *operands[3];
    uint32_t count;
} TluComputation;

TluComputation tlu_compute_start(const TluEmitter *emitter);
TluRef tlu_compute_take(TluComputation *self, TluNetNode *x);

// Whole numbers, which are an operand only if they vary.
TluRef tlu_compute_constant(TluComputation *self, const TluField *integers);
TluNetNode *tlu_compute_finish(TluComputation *self, const TluValue *like, TluRef result);

// x between two fields of whole numbers.
TluNetNode *tlu_emit_clamped(const TluEmitter *emitter, const TluValue *like, TluNetNode *x,
                             TluBounds limits);

// Emits floor(x * factor + 1/2).
TluRef tlu_emit_nearest(TluBuilder *builder, TluRef x, double factor);

// The source whose tensor is x * step.
TluSource *tlu_source_in_steps(const TluEmitter *emitter, const TluValue *like, TluNetNode *x,
                               double step, double slack);

// The least and the greatest value that the source stands for, its slack aside.
TluInterval tlu_source_range(TluArena *arena, const TluSource *source);

// The greatest power of two that is at most x, and the least that is at least x.
double tlu_power_below(double x);
double tlu_power_above(double x);

// A step of which each source's scale is a whole multiple, and if `with_offsets` its offset too.
// Where there is none that keeps the integers narrow, it is a power of two well below the
// tolerance.
double tlu_common_step(TluArena *arena, const TluSource *const *sources, uint32_t count,
                       bool with_offsets, double tolerance);

// The same tensor in whole multiples of `step`, with no zero point and no offset.
const TluSource *tlu_source_regrid(const TluEmitter *emitter, const TluValue *like,
                                   const TluSource *source, double step);

// Drops the low bits that an inexact or a very wide source has no use for. A scale or an offset for
// each position is worked into the integers.
const TluSource *tlu_source_settle(const TluEmitter *emitter, const TluValue *like,
                                   const TluSource *source, double tolerance);

// The source times one constant, plus another. It emits nothing.
const TluSource *tlu_source_affine(const TluEmitter *emitter, const TluSource *source,
                                   const TluField *factor, const TluField *addend);

const TluSource *tlu_source_add(const TluEmitter *emitter, const TluValue *like, const TluSource *a,
                                const TluSource *b, double tolerance);
const TluSource *tlu_source_multiply(const TluEmitter *emitter, const TluValue *like,
                                     const TluSource *a, const TluSource *b, double tolerance);

// The source between two limits, which may be infinite.
const TluSource *tlu_source_clamp(const TluEmitter *emitter, const TluValue *like,
                                  const TluSource *source, TluInterval limits, double tolerance);
