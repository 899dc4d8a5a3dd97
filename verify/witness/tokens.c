#include "verify/witness/tokens.h"

enum { MOST_PLACES = 8, MOST_TRIED = 1024 };

typedef struct {
    const TluTokens *tokens;
    const TluTensor *const *values;
    TluField *const *gradients;
} Judge;

TluRange tlu_token_ids(const TluInputSpace *space) {
    const TluShape *shape = &space->node->shape;
    return space->kind == TLU_ONE_HOT_INPUT
               ? (TluRange){0, (shape->rank ? shape->dims[shape->rank - 1] : 1) - 1}
               : (TluRange){(int64_t)space->lo, (int64_t)space->hi};
}

int64_t tlu_token_pick(TluRange ids, GRand *random) {
    return ids.lo + (int64_t)(g_rand_double(random) * (double)tlu_range_size(ids));
}

// The gradient at one place of a gather's result, times the row of its table that `id` would pick.
// With no id, it is the size of that gradient.
static double along_row(const Judge *self, const TluNetNode *gather, int64_t place,
                        const int64_t *id) {
    const TluTensor *table = self->values[gather->operands[0]->id];
    int axis = (int)gather->attributes[0];
    int64_t extent = table->shape.dims[axis],
            inner = tlu_shape_span(&table->shape, axis + 1, table->shape.rank);
    int64_t shift = tlu_tensor_get_int(self->values[gather->operands[1]->id], place) -
                    (int64_t)self->tokens->ids[place];
    int64_t row = id ? CLAMP(*id + shift, 0, extent - 1) : 0;
    double total = 0, block[TLU_BLOCK];
    for (int64_t outer = 0; outer < tlu_shape_span(&table->shape, 0, axis); outer++)
        for (int64_t first = 0; first < inner; first += TLU_BLOCK) {
            const double *gradient = tlu_field_values(self->gradients[gather->id]) +
                                     (outer * self->tokens->count + place) * inner + first;
            int64_t count = MIN(TLU_BLOCK, inner - first);
            tlu_tensor_read(table, (outer * extent + row) * inner + first, 1, count, block);
            for (int64_t i = 0; i < count; i++)
                total += id ? gradient[i] * block[i] : fabs(gradient[i]);
        }
    return total;
}

// What `id` is worth at that place. With no id, it is how much the place matters.
static double worth(const Judge *self, int64_t place, const int64_t *id) {
    const TluInputSpace *space = self->tokens->space;
    const TluField *own = self->gradients[space->node->id];
    double total = 0;
    if (space->kind == TLU_ONE_HOT_INPUT && own) {
        int64_t width = own->count / self->tokens->count;
        for (int64_t i = id ? *id : 0; i < (id ? *id + 1 : width); i++)
            total += id ? tlu_field_values(own)[place * width + i]
                        : fabs(tlu_field_values(own)[place * width + i]);
    }
    for (guint i = 0; i < space->gathers->len; i++) {
        const TluNetNode *gather =
            tlu_net_node(self->tokens->searcher->net, g_array_index(space->gathers, uint32_t, i));
        total += self->gradients[gather->id] ? along_row(self, gather, place, id) : 0;
    }
    return total;
}

// Where there is no gradient, any token is as good as another.
static int64_t best_token(const Judge *self, int64_t place, GRand *random) {
    TluRange ids = tlu_token_ids(self->tokens->space);
    bool tries_all = tlu_range_size(ids) <= MOST_TRIED;
    int64_t best = worth(self, place, NULL) > 0 ? (int64_t)self->tokens->ids[place]
                                                : tlu_token_pick(ids, random);
    double most = worth(self, place, &best);
    for (int64_t i = 0; i < (int64_t)MIN(tlu_range_size(ids), MOST_TRIED); i++) {
        int64_t id = tries_all ? ids.lo + i : tlu_token_pick(ids, random);
        double value = worth(self, place, &id);
        best = value > most ? id : best;
        most = MAX(most, value);
    }
    return best;
}

// Places are drawn in proportion to how much they matter, and none is drawn twice.
static int64_t draw_place(double *weights, int64_t count, GRand *random) {
    double total = 0;
    int64_t drawn = -1;
    for (int64_t i = 0; i < count; i++)
        if (weights[i] > 0 && g_rand_double(random) * (total += weights[i]) <= weights[i])
            drawn = i;
    if (drawn >= 0)
        weights[drawn] = 0;
    return drawn;
}

void tlu_tokens_substitute(const TluTokens *tokens, const TluTensor *const *values,
                           TluField *const *gradients, double share, GRand *random) {
    Judge judge = {tokens, values, gradients};
    g_autofree double *weights = g_new0(double, (size_t)tokens->count + 1);
    double total = 0, changed = 0;
    for (int64_t i = 0; i < tokens->count; i++) {
        total += weights[i] = worth(&judge, i, NULL);
        changed += tokens->ids[i] != tokens->start[i];
    }
    for (int64_t i = 0; !(total > 0) && i < tokens->count; i++)
        weights[i] = 1;
    int64_t places = CLAMP((int64_t)(share * (double)tokens->count), 1, MOST_PLACES), place;
    while (places && (place = draw_place(weights, tokens->count, random)) >= 0) {
        bool was_changed = tokens->ids[place] != tokens->start[place];
        if (!was_changed && changed + 1 > tokens->searcher->problem.radius)
            continue;
        double id = (double)best_token(&judge, place, random);
        changed += (id != tokens->start[place]) - was_changed;
        tokens->ids[place] = id;
        places--;
    }
}
