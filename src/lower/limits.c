#include "src/lower/limits.h"

#include <math.h>

#include "src/ops/operand.h"

static TluNetNode *limit(const TluPartition *partition, TluNetNode *x, const char *name, double lo,
                         double hi, const char *sentence) {
    TluBounds range = tlu_bounds_between(partition->emitter.arena, lo, hi);
    tlu_plan_premise(partition->plan, name, sentence);
    return tlu_emit_assume(&partition->emitter, x, TLU_ASSUME_LIMITS, name, &range);
}

TluNetNode *tlu_limit_mask(const TluPartition *partition, const TluValue *input, TluNetNode *x) {
    g_autofree char *sentence = g_strdup_printf(
        "The input '%s' is an attention mask, and holds only 0 and 1.", input->name);
    return limit(partition, x, input->name, 0, 1, sentence);
}

// A rotation by another position's angle takes a key to at most sqrt(2) times this one's bound.
const TluSource *tlu_limit_node(const TluPartition *partition, const TluNode *node,
                                GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    TluValue *input = node->inputs[0];
    const TluSource *own = emitter->sources[input->id],
                    *fresh = emitter->sources[node->inputs[1]->id];
    double lo = tlu_constant_number(node->inputs[1]), hi = lo;
    if (node->op == &TLU_CACHED) {
        hi = fresh ? ceil(1.5 * tlu_source_reach(fresh)) : INFINITY;
        lo = -hi;
    }
    if (!(hi < TLU_MAX_INTEGER))
        return tlu_error_set(error, TLU_UNSUPPORTED,
                             "nothing bounds '%s'; give its range with --input-range or --ranges",
                             input->name);
    TluNetNode *x =
        own ? own->x
            : tlu_emit_enter(emitter, tlu_emit_tensor(emitter, input),
                             tlu_bounds_between(emitter->arena, tlu_type_min(input->type),
                                                tlu_type_max(input->type)));
    const char *sentence =
        node->op == &TLU_CACHED
            ? "Each cache of keys or values that has no given range holds what this model has put there, or at most 1.5 times the bound on that."
            : "No sequence that a GroupQueryAttention reads is padded, so all have the length of the cache and the new tokens together.";
    return tlu_source_new(emitter, limit(partition, x, input->name, lo, hi, sentence),
                          node->outputs[0]);
}
