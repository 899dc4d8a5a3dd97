// A runtime's integer kernel is expanded into stages. Each is an elementwise node that carries its
// own program, and so computes just what the kernel does, rounding for rounding.
#pragma once

#include "src/ops/splice.h"
#include "src/tables/rebase.h"

enum { TLU_MAX_REGISTERS = 3, TLU_MAX_STAGE_OPERANDS = 6 };

// A value inside a stage that the kernel holds in a signed integer of so many bits.
typedef struct {
    const char *what; // as the subject of a sentence
    int bits;
    TluProgram program;
} TluRegister;

// All the programs of a stage take the node's inputs.
struct TluStage {
    const TluProgram *ideal; // the real-valued function that it stands for, rounded once; or NULL
    bool is_rescale;         // that function only scales, rounds and clamps
    TluScheme scheme;        // the rebase that equals it, or TLU_BY_TABLE if there is none
    TluRegister registers[TLU_MAX_REGISTERS];
    int register_count;
    bool only_wraps;     // it changes nothing unless one of those wraps, and is then left out
    const char *premise; // what a `Within` assumes, as a sentence
    const char *risk;    // why it fails instead, unless --allow-undefined is given; or NULL
};

// A stage that is being written. It is freed by the call that finishes it.
typedef struct {
    TluSplice *splice;
    TluBuilder *builder;
    const char *label; // as in a TluNodeSpec
    TluValue *operands[TLU_MAX_STAGE_OPERANDS];
    uint32_t operand_count;
    TluStage stage;
    TluRef ideal, held[TLU_MAX_REGISTERS];
    bool has_ideal;
} TluStaging;

TluStaging tlu_stage_start(TluSplice *splice, const char *label);

// Makes the value an operand, and returns its place in the program.
TluRef tlu_stage_take(TluStaging *self, TluValue *value);

// Says that the kernel holds `value` in that many bits. The verdict fails if it can leave them.
void tlu_stage_hold(TluStaging *self, TluRef value, int bits, const char *what);

void tlu_stage_set_ideal(TluStaging *self, TluRef ideal);

// Finishes a stage that becomes a site. Only its first operand may vary.
TluValue *tlu_stage_site(TluStaging *self, TluRef result, TluType type);

// Finishes a stage that stays arithmetic in the net. It has at most three operands, all integers.
TluValue *tlu_stage_compute(TluStaging *self, TluRef result, TluType type);

// x, which is assumed to lie between 0 and some value that `limit` can have. With a `risk`, the
// kernel is undefined elsewhere, and so that is assumed only if the user asks.
TluValue *tlu_stage_within(TluSplice *splice, TluValue *x, TluValue *limit, const char *premise,
                           const char *risk);

static inline TluRef tlu_emit_clamp(TluBuilder *builder, TluRef x, double lo, double hi) {
    return tlu_emit_with(builder, TLU_MIN, tlu_emit_with(builder, TLU_MAX, x, lo), hi);
}
