#include "verify/tally.h"

static bool precedes(const TluPoint *a, const TluPoint *b) {
    if (a->cell != b->cell)
        return a->cell < b->cell;
    return a->input[0] != b->input[0] ? a->input[0] < b->input[0] : a->input[1] < b->input[1];
}

bool tlu_tally_is_worse(const TluTally *a, const TluTally *b) {
    return a->max_error > b->max_error ||
           (a->max_error && a->max_error == b->max_error && precedes(&a->worst, &b->worst));
}

void tlu_distance_merge(TluDistance *into, TluDistance from) {
    bool is_worse = from.max > into->max ||
                    (from.max && from.max == into->max && precedes(&from.worst, &into->worst));
    *into = (TluDistance){MAX(into->max, from.max), into->points + from.points,
                          is_worse ? from.worst : into->worst};
}

void tlu_tally_merge(TluTally *into, const TluTally *from) {
    tlu_distance_merge(&into->distance, from->distance);
    if (tlu_tally_is_worse(from, into)) {
        into->max_error = from->max_error;
        into->worst = from->worst;
    }
    for (int fault = 0; fault < TLU_FAULTS; fault++) {
        if (from->faults[fault] &&
            (!into->faults[fault] || precedes(&from->first[fault], &into->first[fault])))
            into->first[fault] = from->first[fault];
        into->faults[fault] += from->faults[fault];
    }
    into->points += from->points;
    into->evaluated += from->evaluated;
    if (from->bins > into->bins)
        into->histogram = g_renew(uint64_t, into->histogram, from->bins);
    for (uint32_t bin = 0; bin < from->bins; bin++)
        into->histogram[bin] = (bin < into->bins ? into->histogram[bin] : 0) + from->histogram[bin];
    into->bins = MAX(into->bins, from->bins);
}

void tlu_tally_clear(TluTally *tally) {
    g_free(tally->histogram);
    *tally = (TluTally){0};
}

static bool same_point(const TluPoint *a, const TluPoint *b) {
    return !precedes(a, b) && !precedes(b, a) && a->expected == b->expected && a->got == b->got;
}

bool tlu_tally_equal(const TluTally *a, const TluTally *b) {
    bool is_equal = a->points == b->points && a->max_error == b->max_error && a->bins == b->bins &&
                    same_point(&a->worst, &b->worst) && a->distance.max == b->distance.max &&
                    a->distance.points == b->distance.points &&
                    same_point(&a->distance.worst, &b->distance.worst);
    for (int fault = 0; fault < TLU_FAULTS; fault++)
        is_equal &=
            a->faults[fault] == b->faults[fault] && same_point(&a->first[fault], &b->first[fault]);
    for (uint32_t bin = 0; is_equal && bin < a->bins; bin++)
        is_equal = a->histogram[bin] == b->histogram[bin];
    return is_equal;
}

uint64_t tlu_tally_inexact(const TluTally *tally) {
    uint64_t inexact = 0;
    for (uint32_t bin = 1; bin < tally->bins; bin++)
        inexact += tally->histogram[bin];
    return inexact;
}
