// Carries sources through the ops that leave x as it is. Each function returns NULL where the
// result has no source.
#pragma once

#include "src/graph/layout.h"
#include "src/lower/emit.h"

// A source whose tensor is x itself. Either pointer may be NULL.
TluSource *tlu_source_new(const TluEmitter *emitter, TluNetNode *x, const TluValue *integer);

// A copy that has another x.
TluSource *tlu_source_with(const TluEmitter *emitter, const TluSource *source, TluNetNode *x);

static inline double tlu_source_reach(const TluSource *source) {
    return tlu_bounds_reach(source->bounds);
}

// Whether no fact varies from element to element.
bool tlu_source_is_uniform(const TluSource *source);

// Whether a tensor of `type` can be this source: any float, or an integer that holds x itself.
bool tlu_source_fits(const TluSource *source, TluType type);

// Whether the node passes every value of an integer tensor on unchanged.
bool tlu_node_keeps_integer(const TluNode *node);

// Through an Identity, a DequantizeLinear, or a Cast that loses nothing.
const TluSource *tlu_source_view(const TluEmitter *emitter, const TluNode *node,
                                 const TluSource *input);

// Through the layout op that makes `moved`.
const TluSource *tlu_source_move(const TluEmitter *emitter, const TluValue *moved,
                                 const TluSource *input);

const TluSource *tlu_source_concat(const TluEmitter *emitter, const TluNode *node,
                                   const TluSource *const *inputs);

// Narrows `*bounds` to the x at which the source's tensor lies in [lo, hi]. Returns false, and
// leaves them alone, if some element would be left with none.
bool tlu_source_restrict(TluArena *arena, const TluSource *source, double lo, double hi,
                         TluBounds *bounds);
