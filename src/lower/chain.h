// A chain is some regions with layout ops between them. A layout op moves elements and changes
// none, so the regions run one after another as one function, once their constants are restated in
// one shape. The tensor that has that shape is called the frame.
#pragma once

#include "src/lower/bundle.h"
#include "src/lower/region.h"

typedef struct TluLink TluLink;

// Chains share their links, so copying one is cheap.
typedef struct {
    const TluLink *first; // the region that runs first; NULL if there is none
    TluBundle fields;     // of all the regions, in the chain's present frame
    uint32_t node_count;
} TluChain;

// What feeds one input of a site: a source, and a chain from its tensor onward.
typedef struct {
    const TluValue *start;        // the tensor that has the source
    const TluValue *const *moves; // the outputs of the layout ops after it, in order
    uint32_t move_count;
    const TluValue *frame; // where the chain ends, and in whose shape all the fields stand
    const TluSource *source;
    TluChain chain;
} TluBranch;

// The chain with `region` running first.
TluChain tlu_chain_prepend(TluArena *arena, TluChain chain, const TluRegion *region);

// Restates the chain in the frame before a layout op. Returns false, and changes nothing, if it
// cannot.
bool tlu_chain_pull(TluArena *arena, TluChain *chain, const TluLayout *layout);

// Whether tlu_chain_part can restate the chain in the frame of each of a Concat's operands.
bool tlu_chain_splits(const TluChain *chain, const TluNode *concat);
TluChain tlu_chain_part(TluArena *arena, TluChain chain, const TluNode *concat, uint32_t operand,
                        int64_t start);

// Finds what feeds `anchor`, restated in the anchor's own frame.
bool tlu_branch_find(const TluPartition *partition, TluValue *anchor, TluBranch *branch,
                     GError **error);

// Emits the chain on the given inputs of its first region. Its bundle must be unpacked. See
// tlu_emit_field for `fields`.
TluRef tlu_chain_emit(const TluChain *chain, TluBuilder *builder, GPtrArray *fields,
                      const TluRef *inputs);

// Appends the chain's nodes, until there are `most`.
void tlu_chain_nodes(const TluChain *chain, GPtrArray *nodes, guint most);
