// Where the kernel of a convolution or a pool goes.
#pragma once

#include "src/net/net.h"

#define TLU_SLIDING_ATTRIBUTES                                                                     \
    "groups padding rounds_up|input kernel stride dilation before after extra"

// How many attributes a node has that slides along this many axes.
static inline uint32_t tlu_sliding_size(int axes) {
    return (uint32_t)((offsetof(TluSliding, slides) + (size_t)axes * sizeof(TluSlide)) /
                      sizeof(int64_t));
}

// How many elements lie from the kernel's first tap to its last.
static inline int64_t tlu_slide_span(const TluSlide *slide) {
    return (slide->kernel - 1) * slide->dilation + 1;
}

// How much longer than the input this many places of the kernel reach.
int64_t tlu_slide_excess(const TluSlide *slide, int64_t places);

// The result's extent along an axis whose padding is given. It is 0 if the kernel does not fit.
int64_t tlu_slide_places(const TluSlide *slide, bool rounds_up);
int64_t tlu_slide_places_transposed(const TluSlide *slide);

// The rest is for a node of the net that slides.

// Checks the attributes, and sets all of the result's shape but its channels.
bool tlu_sliding_shape(const TluNetNode *node, TluShape *shape, GError **error);

// The positions in the kernel.
double tlu_sliding_taps(const TluNetNode *node);

// Whether some tap may fall on padding, and so add 0 to a sum.
bool tlu_sliding_pads(const TluNetNode *node);
