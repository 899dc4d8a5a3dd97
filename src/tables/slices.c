// A layer with one scale has one table, but a different domain for each channel. The ends of those
// domains cut the axis into pieces, each of which lies wholly inside or outside each domain.
#include "src/tables/slices.h"

#include <stdlib.h>

#include "src/base/numbering.h"

typedef struct {
    int64_t rank;   // decides the order within a group; it is first, so members sort as numbers
    int64_t key[4]; // equal within a group, which is the cells that can share slices
    const TluCell *cell;
    uint32_t weight;     // how many cells are equal to `cell`, which is the first of them
    uint32_t first, end; // the range of pieces that it covers
} Member;

// Which member comes first: the lowest cell, the highest output floor or the lowest ceiling.
typedef enum { BY_NUMBER, BY_FLOOR, BY_CEILING } Ranking;

typedef struct {
    const TluSite *site;
    int axis;
    Member *members;
    uint32_t count;
    int64_t *cuts; // piece i is from cuts[i] to cuts[i + 1] - 1
    uint32_t pieces;
} Group;

static int order(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int compare_numbers(const void *a, const void *b) {
    return order(*(const int64_t *)a, *(const int64_t *)b);
}

static int compare_keys(const void *a, const void *b) {
    return memcmp(((const Member *)a)->key, ((const Member *)b)->key, sizeof(int64_t[4]));
}

static int compare_slices(const void *left, const void *right) {
    const TluSlice *a = left, *b = right;
    return a->cell != b->cell ? order(a->cell, b->cell)
                              : order(a->lo[0] + a->lo[1], b->lo[0] + b->lo[1]);
}

static uint32_t place_of(const Group *group, int64_t cut) {
    const int64_t *found =
        bsearch(&cut, group->cuts, group->pieces + 1, sizeof cut, compare_numbers);
    return (uint32_t)(found - group->cuts);
}

static void cut_axis(Group *group) {
    int64_t *cuts = group->cuts;
    for (size_t i = 0; i < group->count; i++) {
        cuts[2 * i] = group->members[i].cell->lo[group->axis];
        cuts[2 * i + 1] = group->members[i].cell->hi[group->axis] + 1;
    }
    qsort(cuts, 2 * (size_t)group->count, sizeof *cuts, compare_numbers);
    group->pieces = 0;
    for (size_t i = 1; i < 2 * (size_t)group->count; i++)
        if (cuts[i] != cuts[group->pieces])
            cuts[++group->pieces] = cuts[i];
    for (Member *it = group->members; it < group->members + group->count; it++) {
        it->first = place_of(group, it->cell->lo[group->axis]);
        it->end = place_of(group, it->cell->hi[group->axis] + 1);
    }
}

// Returns, for each piece, the least rank among the members that cover it. Members claim pieces in
// order of rank, and `next` skips the pieces already claimed, so the work is nearly linear.
static int64_t *least_ranks(const Group *group, Ranking ranking) {
    int64_t *least = g_new0(int64_t, group->pieces);
    g_autofree uint32_t *next = g_new(uint32_t, group->pieces + 1);
    for (uint32_t piece = 0; piece <= group->pieces; piece++)
        next[piece] = piece;
    for (Member *it = group->members; it < group->members + group->count; it++)
        it->rank = ranking == BY_NUMBER  ? it->cell - group->site->cells
                   : ranking == BY_FLOOR ? -it->cell->output.lo
                                         : it->cell->output.hi;
    qsort(group->members, group->count, sizeof(Member), compare_numbers);
    for (const Member *it = group->members; it < group->members + group->count; it++)
        for (uint32_t piece = it->first, after; piece < it->end; piece = after) {
            if (next[piece] == piece)
                least[piece] = it->rank;
            after = MAX(next[piece], piece + 1);
            next[piece] = MAX(after, it->end);
        }
    return least;
}

static void slice_group(Group *group, GArray *slices) {
    cut_axis(group);
    g_autofree int64_t *lowest = least_ranks(group, BY_NUMBER);
    g_autofree int64_t *floors = least_ranks(group, BY_FLOOR);
    g_autofree int64_t *ceilings = least_ranks(group, BY_CEILING);
    g_autofree uint32_t *changes = g_new0(uint32_t, group->pieces + 1);
    for (const Member *it = group->members; it < group->members + group->count; it++) {
        changes[it->first] += it->weight;
        changes[it->end] -= it->weight;
    }
    const TluCell *any = group->members->cell;
    TluSlice slice = {.lo = {any->lo[0], any->lo[1]}, .hi = {any->hi[0], any->hi[1]}};
    for (uint32_t piece = 0; piece < group->pieces; piece++) {
        slice.cell = (uint32_t)lowest[piece];
        slice.weight += changes[piece];
        slice.lo[group->axis] = group->cuts[piece];
        slice.hi[group->axis] = group->cuts[piece + 1] - 1;
        slice.output = (TluRange){-floors[piece], ceilings[piece]};
        if (slice.weight)
            g_array_append_val(slices, slice);
    }
}

// Only one axis is cut, since cutting both could make quadratically many pieces.
static int axis_to_cut(const TluSite *site) {
    for (const TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++)
        if (cell->lo[0] != site->cells->lo[0] || cell->hi[0] != site->cells->hi[0])
            return 0;
    return (int)site->program.inputs - 1;
}

// Marks the cells whose recipe no other cell has. Recipes are numbered as they first appear, so
// those of one site are mostly neighbours. The few that are not are left unmarked.
static bool *find_lone_cells(const TluSite *site, const uint32_t *recipes) {
    uint32_t count = site->cell_count, highest = 0;
    for (uint32_t i = 0; i < count; i++)
        highest = MAX(highest, recipes[i]);
    g_autofree uint32_t *users = g_new0(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        if (highest - recipes[i] < count)
            users[highest - recipes[i]]++;
    bool *is_lone = g_new(bool, count);
    for (uint32_t i = 0; i < count; i++)
        is_lone[i] = highest - recipes[i] < count && users[highest - recipes[i]] == 1;
    return is_lone;
}

// Merges equal cells before sorting. A positional embedding has many cells, but few that differ.
static uint32_t find_members(const Group *group, const uint32_t *recipes, const bool *is_lone) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluNumbering *known = tlu_numbering_new(arena);
    uint32_t count = 0, axis = (uint32_t)group->axis;
    for (uint32_t i = 0; i < group->site->cell_count; i++) {
        if (is_lone[i])
            continue;
        const TluCell *cell = &group->site->cells[i];
        int64_t key[] = {recipes[i],     cell->table,    cell->lo[!axis], cell->hi[!axis],
                         cell->lo[axis], cell->hi[axis], cell->output.lo, cell->output.hi};
        uint32_t number = tlu_number_of(known, key, sizeof key, count);
        if (number == count)
            group->members[count++] = (Member){0, {key[0], key[1], key[2], key[3]}, .cell = cell};
        group->members[number].weight++;
    }
    return count;
}

// Returns the slices of the cells that are not alone, in order.
static GArray *share_slices(const TluSite *site, const uint32_t *recipes, const bool *is_lone) {
    GArray *slices = g_array_new(false, false, sizeof(TluSlice));
    g_autofree Member *members = g_new0(Member, site->cell_count);
    g_autofree int64_t *cuts = g_new(int64_t, 2 * (size_t)site->cell_count);
    Group group = {site, axis_to_cut(site), members, .cuts = cuts};
    uint32_t count = find_members(&group, recipes, is_lone);
    qsort(members, count, sizeof *members, compare_keys);
    for (const Member *end = members + count; group.members < end; group.members += group.count) {
        group.count = 1;
        while (group.members + group.count < end &&
               !compare_keys(group.members, group.members + group.count))
            group.count++;
        slice_group(&group, slices);
    }
    g_array_sort(slices, compare_slices);
    return slices;
}

static GArray *numbered(GArray *slices) {
    for (guint i = 0; i < slices->len; i++)
        g_array_index(slices, TluSlice, i).origin = i;
    return slices;
}

TluSlice tlu_cell_slice(const TluSite *site, uint32_t number) {
    const TluCell *cell = &site->cells[number];
    return (TluSlice){
        number, 1, {cell->lo[0], cell->lo[1]}, {cell->hi[0], cell->hi[1]}, .output = cell->output};
}

GArray *tlu_site_slices(const TluSite *site, const uint32_t *recipes) {
    GArray *slices = g_array_sized_new(false, false, sizeof(TluSlice), site->cell_count);
    g_autofree bool *is_lone = find_lone_cells(site, recipes);
    g_autoptr(GArray) shared = share_slices(site, recipes, is_lone);
    for (guint i = 0, k = 0; i < site->cell_count; i++) {
        TluSlice whole = tlu_cell_slice(site, i);
        g_array_append_vals(slices, &whole, is_lone[i]);
        for (; k < shared->len && g_array_index(shared, TluSlice, k).cell == i; k++)
            g_array_append_val(slices, g_array_index(shared, TluSlice, k));
    }
    return numbered(slices);
}

// Cuts off the parts of the slice below and above `kept` along one axis, and appends them.
static void peel(TluSlice *slice, uint32_t axis, TluRange kept, GArray *slices) {
    TluSlice below = *slice, above = *slice;
    below.hi[axis] = (slice->lo[axis] = kept.lo) - 1;
    above.lo[axis] = (slice->hi[axis] = kept.hi) + 1;
    g_array_append_vals(slices, &below, below.lo[axis] <= below.hi[axis]);
    g_array_append_vals(slices, &above, above.lo[axis] <= above.hi[axis]);
}

GArray *tlu_outside_slices(const TluSite *site) {
    GArray *slices = g_array_new(false, false, sizeof(TluSlice));
    for (uint32_t i = 0; i < site->cell_count; i++) {
        const TluRange *proved = site->cells[i].proved;
        TluSlice slice = {i,
                          1,
                          {proved[0].lo, proved[1].lo},
                          {proved[0].hi, proved[1].hi},
                          .output = tlu_range_of_bits(64)};
        for (uint32_t k = 0; k < site->program.inputs; k++)
            peel(&slice, k, tlu_cell_domain(&site->cells[i], k), slices);
    }
    return numbered(slices);
}

bool tlu_slice_split(TluSlice *slice, uint64_t points, TluSlice *front) {
    int axis = slice->lo[0] == slice->hi[0];
    uint64_t extent = (uint64_t)(slice->hi[axis] - slice->lo[axis]) + 1;
    uint64_t taken = MAX(points / (tlu_slice_points(slice) / extent), 1);
    *front = *slice;
    if (taken >= extent)
        return false;
    slice->lo[axis] += (int64_t)taken;
    front->hi[axis] = slice->lo[axis] - 1;
    return true;
}

static int compare_spans(const void *left, const void *right) {
    const TluSpan *a = left, *b = right;
    if (a->origin != b->origin)
        return order(a->origin, b->origin);
    return a->start[0] != b->start[0] ? order(a->start[0], b->start[0])
                                      : order(a->start[1], b->start[1]);
}

static int64_t width_of(const TluSlice *slice) {
    return slice->hi[1] - slice->lo[1] + 1;
}

// Appends the slice's points in [from, to) as the end of a row, whole rows, and a row's start.
static void add_stretch(GArray *slices, const TluSlice *whole, int64_t from, int64_t to) {
    for (int64_t width = width_of(whole); from < to;) {
        int64_t column = from % width, rows = column ? 0 : (to - from) / width;
        TluSlice part = *whole;
        part.lo[0] += from / width;
        part.lo[1] += column;
        part.hi[0] = part.lo[0] + MAX(rows, 1) - 1;
        part.hi[1] = part.lo[1] + MIN(width - column, to - from) - 1;
        g_array_append_val(slices, part);
        from += (int64_t)tlu_slice_points(&part);
    }
}

// Returns where the span starts among the slice's points, or -1 if it is not wholly inside.
static int64_t start_of(const TluSpan *span, const TluSlice *whole) {
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        if (span->start[k] < whole->lo[k] || span->start[k] > whole->hi[k])
            return -1;
    int64_t start =
        (span->start[0] - whole->lo[0]) * width_of(whole) + (span->start[1] - whole->lo[1]);
    return span->count <= tlu_slice_points(whole) - (uint64_t)start ? start : -1;
}

GArray *tlu_slices_without(const GArray *slices, GArray *spans) {
    GArray *left = g_array_new(false, false, sizeof(TluSlice));
    g_array_sort(spans, compare_spans);
    for (guint i = 0, k = 0; i < slices->len; i++) {
        const TluSlice *whole = &g_array_index(slices, TluSlice, i);
        int64_t from = 0;
        for (; k < spans->len && g_array_index(spans, TluSpan, k).origin == i; k++) {
            const TluSpan *span = &g_array_index(spans, TluSpan, k);
            int64_t start = start_of(span, whole);
            if (start < 0)
                continue;
            add_stretch(left, whole, from, start);
            from = MAX(from, start + (int64_t)span->count);
        }
        add_stretch(left, whole, from, (int64_t)tlu_slice_points(whole));
    }
    return left;
}
