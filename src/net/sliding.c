#include "src/net/sliding.h"

#include "src/net/op.h"

int64_t tlu_slide_excess(const TluSlide *slide, int64_t places) {
    return MAX((places - 1) * slide->stride + tlu_slide_span(slide) - slide->input, 0);
}

int64_t tlu_slide_places(const TluSlide *slide, bool rounds_up) {
    int64_t room =
        slide->input + slide->padding_before + slide->padding_after - tlu_slide_span(slide);
    if (room < 0 && !(rounds_up && room > -slide->stride))
        return 0;
    int64_t last = (room + (rounds_up ? slide->stride - 1 : 0)) / slide->stride;
    // The kernel may not start in the padding.
    return last + !(rounds_up && last * slide->stride >= slide->input + slide->padding_before);
}

int64_t tlu_slide_places_transposed(const TluSlide *slide) {
    int64_t padding = slide->padding_before + slide->padding_after;
    return MAX(slide->stride * (slide->input - 1) + slide->extra + tlu_slide_span(slide) - padding,
               0);
}

static int axes_of(const TluNetNode *node) {
    return (int)((node->attribute_count - tlu_sliding_size(0)) * sizeof(int64_t) /
                 sizeof(TluSlide));
}

static bool is_transposed(const TluNetNode *node) {
    return node->op == TLU_NET_CONVOLUTION && node->variant == TLU_CONVOLVE_TRANSPOSED;
}

static bool is_sound(const TluSlide *it) {
    return MIN(it->kernel, MIN(it->stride, it->dilation)) >= 1 &&
           MAX(it->kernel, MAX(it->stride, it->dilation)) <= INT32_MAX &&
           MIN(it->extra, MIN(it->padding_before, it->padding_after)) >= 0 &&
           MAX(it->extra, MAX(it->padding_before, it->padding_after)) <= INT64_MAX / 8;
}

// A transposed convolution may be longer than its taps reach, and ends in zeros if it is.
bool tlu_sliding_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluSliding *sliding = node->sliding;
    const TluShape *input = &node->operands[0]->shape;
    int axes = axes_of(node);
    bool fits = axes > 0 && shape->rank == axes + 2 &&
                (input->rank < 0 || input->rank == axes + 2) && sliding->groups > 0 &&
                (uint64_t)sliding->padding <= TLU_PADS_SAME_LOWER;
    for (int k = 0; fits && k < axes; k++) {
        const TluSlide *slide = &sliding->slides[k];
        int64_t from = input->rank < 0 ? TLU_UNKNOWN : input->dims[k + 2],
                *to = &shape->dims[k + 2];
        fits = is_sound(slide) && slide->input == from && from <= INT32_MAX;
        if (fits && from >= 0)
            *to = is_transposed(node) ? MAX(*to, tlu_slide_places_transposed(slide))
                                      : tlu_slide_places(slide, sliding->rounds_up);
    }
    shape->dims[0] = input->rank > 0 ? input->dims[0] : TLU_UNKNOWN;
    return tlu_attributes_check(fits, error);
}

double tlu_sliding_taps(const TluNetNode *node) {
    double taps = 1;
    for (int k = 0; k < axes_of(node); k++)
        taps *= (double)node->sliding->slides[k].kernel;
    return taps;
}

bool tlu_sliding_pads(const TluNetNode *node) {
    bool pads = false;
    for (int k = 0; k < axes_of(node); k++) {
        const TluSlide *it = &node->sliding->slides[k];
        if (is_transposed(node))
            pads |= it->kernel > 1 || it->stride > 1 || it->padding_before > 0 ||
                    node->shape.dims[k + 2] != it->input;
        else if (node->sliding->padding != TLU_PADS_GIVEN && it->input < 0)
            pads |= it->kernel > 1;
        else
            pads |= it->padding_before + it->padding_after > 0;
    }
    return pads;
}
