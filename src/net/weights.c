// A slice is some indices of the weights' first long axis, so its bytes are neighbours in the file.
//
//     input    a head, the slice's fields, then the place of all the weights, or the slice's own
//     output   a head, then the slice's results, unless the worker cannot see the file
#include "src/net/weights.h"

#include "src/base/mapping.h"
#include "src/base/pages.h"
#include "src/graph/packed.h"
#include "src/task/tensors.h"

enum {
    SLICE_WEIGHTS = 1 << 22,
    // A slice of a reduced axis gives a part of every result, so it is long enough to make those
    // few.
    SUMMED_ROWS = 1 << 10,
    MAX_SLICE_WEIGHTS = 1 << 26,
    MANY_WEIGHTS = 1 << 18, // the pages of fewer are not worth giving back
};

typedef struct {
    TluReduction reduction; // its pointers tell only which fields follow
    TluShape shape;         // of the slice
    int64_t number, first;  // the slice's first element among the weights that follow
    double largest;
} Head;

typedef struct {
    TluScheduler scheduler;
    const TluReduction *whole;
    bool is_mapped;
    int axis;
    int64_t rows, sent; // the indices of a slice, and the slices that were sent
    TluReduced reduced;
    GByteArray *place;    // of the weights, as a task gives it
    GArray *unseen;       // the numbers of slices that must be sent again, with their weights
    GByteArray **replies; // they wait for those before them, since the order of a sum can matter
} Slicer;

static int64_t result_count(const TluShape *shape, TluAxes axes) {
    TluShape reduced = tlu_shape_reduced(shape, axes, true);
    return tlu_shape_count(&reduced);
}

static Slicer slicer_of(const TluReduction *whole) {
    const TluShape *shape = &whole->weights->shape;
    Slicer self = {.scheduler.total = 1, .whole = whole, .rows = INT64_MAX};
    if (whole->weights->count <= SLICE_WEIGHTS)
        return self;
    while (shape->dims[self.axis] == 1)
        self.axis++;
    int64_t extent = shape->dims[self.axis], row = whole->weights->count / extent;
    if (row > MAX_SLICE_WEIGHTS) // its results might not fit in a message
        return self;
    self.rows = MAX(SLICE_WEIGHTS / row, 1);
    if (whole->axes & TLU_AXIS(self.axis))
        self.rows = MAX(self.rows, MIN(SUMMED_ROWS, MAX_SLICE_WEIGHTS / row));
    self.scheduler.total = (uint64_t)((extent + self.rows - 1) / self.rows);
    return self;
}

static const TluTensor *slice_of(TluArena *arena, const Slicer *self, const TluTensor *tensor,
                                 int64_t number) {
    if (!tensor || self->scheduler.total == 1 || tensor->shape.dims[self->axis] == 1)
        return tensor;
    TluShape shape = tensor->shape;
    int64_t first = number * self->rows;
    shape.dims[self->axis] = MIN(self->rows, shape.dims[self->axis] - first);
    return tlu_tensor_part(arena, tensor,
                           first * tlu_shape_span(&shape, self->axis + 1, shape.rank), &shape);
}

static TluReduction slice(TluArena *arena, const Slicer *self, int64_t number) {
    TluReduction part = *self->whole;
    part.weights = slice_of(arena, self, part.weights, number);
    part.zero = slice_of(arena, self, part.zero, number);
    for (int k = 0; k < TLU_MAX_TERMS; k++)
        part.terms[k] = slice_of(arena, self, part.terms[k], number);
    return part;
}

static void release(const Slicer *self, const TluTensor *weights) {
    if (self->is_mapped && weights->count >= MANY_WEIGHTS)
        tlu_pages_release(weights->data, (size_t)weights->count * tlu_type_size(weights->type));
}

static TluReduced results_in(double *values, TluReductionKind kind, int64_t count) {
    return (TluReduced){{values, values + count, kind == TLU_MOMENTS ? values + 2 * count : NULL},
                        0};
}

// Appends the head and the results.
static void reduce(Head head, GByteArray *output) {
    TluReductionKind kind = head.reduction.kind;
    int64_t count = result_count(&head.shape, head.reduction.axes);
    guint start = output->len, size = (guint)(tlu_reduction_results(kind) * count) * sizeof(double);
    g_byte_array_set_size(output, start + sizeof head + size);
    TluReduced reduced = results_in((double *)(output->data + start + sizeof head), kind, count);
    tlu_reduced_clear(kind, &reduced, count);
    tlu_reduced_add(&head.reduction, &reduced);
    head.largest = reduced.largest;
    memcpy(output->data + start, &head, sizeof head);
}

bool tlu_weights_task_run(TluReader *input, G_GNUC_UNUSED const TluKernel *kernel,
                          GByteArray *output, G_GNUC_UNUSED GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Head head = *tlu_wire_get(input, Head, 1);
    TluReduction *it = &head.reduction;
    it->zero = it->zero ? tlu_wire_get_tensor(input, arena) : NULL;
    for (int k = 0; k < TLU_MAX_TERMS; k++)
        it->terms[k] = it->terms[k] ? tlu_wire_get_tensor(input, arena) : NULL;
    const TluTensor *all = tlu_wire_get_tensor(input, arena);
    it->weights = all ? tlu_tensor_part(arena, all, head.first, &head.shape) : NULL;
    if (all)
        reduce(head, output);
    else
        tlu_wire_put(output, &head, sizeof head);
    return true;
}

static GByteArray *make_task(const Slicer *self, int64_t number, bool has_weights) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluReduction part = slice(arena, self, number);
    g_assert(part.weights);
    const TluShape *shape = &part.weights->shape;
    int64_t first = number * self->rows * tlu_shape_span(shape, self->axis + 1, shape->rank);
    GByteArray *task = tlu_task_new(TLU_WEIGHTS_TASK);
    tlu_wire_put(task, &(Head){part, *shape, number, .first = has_weights ? 0 : first},
                 sizeof(Head));
    const TluField *fields[] = {part.zero, part.terms[0], part.terms[1], part.terms[2]};
    for (size_t k = 0; k < G_N_ELEMENTS(fields); k++)
        if (fields[k])
            tlu_wire_put_tensor(task, fields[k]);
    if (!has_weights)
        return g_byte_array_append(task, self->place->data, self->place->len);
    tlu_wire_put_tensor(task, part.weights);
    release(self, part.weights);
    return task;
}

static bool next(TluScheduler *scheduler, GByteArray **task, G_GNUC_UNUSED GError **error) {
    Slicer *self = (Slicer *)scheduler;
    if (self->unseen->len) {
        *task = make_task(self, g_array_index(self->unseen, int64_t, 0), true);
        g_array_remove_index(self->unseen, 0);
    } else if ((uint64_t)self->sent < scheduler->total) {
        *task = make_task(self, self->sent++, false);
    }
    return true;
}

static void merge_next(Slicer *self, TluReader output) {
    const Head *head = tlu_wire_get(&output, Head, 1);
    const TluReduction *whole = self->whole;
    int64_t count = result_count(&head->shape, whole->axes);
    TluReduced part = results_in((double *)output.next, whole->kind, count);
    part.largest = head->largest;
    int64_t first = whole->axes & TLU_AXIS(self->axis)
                        ? 0
                        : head->number * self->rows * (count / head->shape.dims[self->axis]);
    tlu_reduced_merge(whole->kind, &self->reduced, first, &part, count);
    self->scheduler.done++;
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, GError **error) {
    Slicer *self = (Slicer *)scheduler;
    TluReader output;
    if (!tlu_reply_open(reply, &output, error))
        return false;
    int64_t number = tlu_wire_get(&output, Head, 1)->number;
    if (tlu_wire_has_more(&output))
        self->replies[number] = g_byte_array_ref((GByteArray *)reply);
    else
        g_array_append_val(self->unseen, number);
    while (self->replies[scheduler->done] &&
           tlu_reply_open(self->replies[scheduler->done], &output, error))
        merge_next(self, output);
    return true;
}

// Whatever the workers leave undone, as after a signal, is done here afterwards.
static void share(Slicer *self, TluReaders readers) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    uint64_t slices = self->scheduler.total;
    self->scheduler = (TluScheduler){next, take, .total = slices};
    self->place = tlu_arena_own(arena, g_byte_array_new(), g_byte_array_unref);
    self->unseen = tlu_arena_array(arena, sizeof(int64_t));
    self->replies = tlu_new(arena, GByteArray *, slices + 1);
    if (tlu_wire_refer_to_tensor(self->place, self->whole->weights, readers.files))
        tlu_workers_run(readers.workers, &self->scheduler, NULL, NULL);
    for (uint64_t i = 0; i < slices; i++)
        g_clear_pointer(&self->replies[i], g_byte_array_unref);
}

static void reduce_next_here(Slicer *self) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    int64_t number = (int64_t)self->scheduler.done;
    TluReduction part = slice(arena, self, number);
    if (self->scheduler.total == 1) {
        tlu_reduced_add(&part, &self->reduced);
        self->scheduler.done++;
    } else {
        g_autoptr(GByteArray) output = g_byte_array_new();
        reduce((Head){part, part.weights->shape, .number = number}, output);
        merge_next(self, tlu_wire_open(output));
    }
    release(self, part.weights);
}

double tlu_weights_reduce(TluArena *arena, TluReaders readers, const TluReduction *reduction,
                          bool is_mapped, TluField **results) {
    TluShape shape = tlu_shape_reduced(&reduction->weights->shape, reduction->axes, true);
    Slicer self = slicer_of(reduction);
    self.is_mapped = is_mapped;
    for (int k = 0; k < tlu_reduction_results(reduction->kind); k++)
        self.reduced.results[k] = (results[k] = tlu_tensor_new(arena, TLU_FLOAT64, &shape))->data;
    if (!tlu_arena_check(arena, NULL))
        return 0;
    tlu_reduced_clear(reduction->kind, &self.reduced, tlu_shape_count(&shape));
    if (readers.workers && self.scheduler.total > 1)
        share(&self, readers);
    while (self.scheduler.done < self.scheduler.total)
        reduce_next_here(&self);
    return self.reduced.largest;
}
