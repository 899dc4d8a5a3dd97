// Convolutions and matrix products, as stacks of products of matrices that are cut into tiles.
//
// In a convolution the weights are on the left, and each group is one matrix. The right operand has
// a column for each place of the kernel, and is gathered for one tile at a time. A transposed
// convolution multiplies first, with a row for each tap, and then scatters the rows.
#include "src/net/product.h"

#include "src/base/clones.h"
#include "src/exec/depthwise.h"
#include "src/exec/grid.h"
#include "src/exec/kernels.h"
#include "src/exec/matrix.h"
#include "src/exec/parallel.h"

enum {
    TILE_ROWS = 1024,
    TILE_COLUMNS = 448,    // oneDNN packs the left operand again for each tile
    TILE_BYTES = 1 << 17,  // a tile with few rows and terms may be this large instead
    SHARED_WORK = 1 << 22, // a tile of fewer multiplications is not split among threads
    SCATTERED_ROWS = 64,   // in a tile of a transposed convolution
    CHUNK = 16,            // bytes that are gathered at once, even past the end of a row
    SLACK = 4 * CHUNK,
};

typedef struct {
    TluMatrix sides[2]; // left and right; the bytes are there only if the operand is a constant
    int operands[2];    // which of the node's operands each is
    TluShape stacks[2], stack; // the axes along which each has several matrices, and the result
    const int64_t *bias;
    int64_t bias_steps[3]; // between the result's matrices, rows and columns
    TluGrid grid;
    const TluDepthwise *depthwise; // a faster way, or NULL
} Product;

// One evaluation.
typedef struct {
    const Product *product;
    const TluEvaluating *at;
    TluMatrix sides[2];
    const uint8_t *padded;       // each digit of each channel of a convolution's input
    int64_t channels;            // in each digit of those
    int64_t sizes[2], counts[2]; // of the tiles: their rows and columns, and how many lie each way
} Work;

static bool is_scattered(const TluNetNode *node) {
    return node->op == TLU_NET_CONVOLUTION && node->variant == TLU_CONVOLVE_TRANSPOSED;
}

static bool split(TluArena *arena, const TluNetNode *node, int operand, const TluTensor *tensor,
                  TluMatrix *side, GError **error) {
    return tlu_matrix_split(arena, tensor, node->operands[TLU_LEFT_ZERO + operand]->tensor, side,
                            error);
}

// The result is a stack of matrices, whose rows are the axes from `rows` on and whose columns are
// those from `columns` on. The bias is written out along each of the three if it varies there.
static bool prepare_bias(TluArena *arena, const TluNetNode *node, int rows, int columns,
                         Product *self, GError **error) {
    const TluTensor *bias = tlu_tensor_compact(arena, node->operands[TLU_BIAS]->tensor);
    TluShape shape = tlu_shape_align(&bias->shape, node->shape.rank);
    int ends[] = {0, rows, columns, shape.rank};
    for (int64_t part = 2, step = 1; part >= 0; part--) {
        if (tlu_shape_span(&shape, ends[part], ends[part + 1]) == 1)
            continue;
        for (int axis = ends[part]; axis < ends[part + 1]; axis++)
            shape.dims[axis] = node->shape.dims[axis];
        self->bias_steps[part] = step;
        step *= tlu_shape_span(&shape, ends[part], ends[part + 1]);
    }
    bias = tlu_tensor_expand(arena, bias, &shape);
    int64_t *values = tlu_arena_try_alloc(arena, (size_t)bias->count, sizeof *values);
    for (int64_t i = 0; values && i < bias->count; i++)
        values[i] = tlu_tensor_get_int(bias, i);
    self->bias = values;
    return tlu_arena_check(arena, error);
}

static const void *prepare_constants(TluPreparing *at, Product *self, GError **error) {
    for (int k = 0; k < 2; k++) {
        const TluTensor *tensor = at->node->operands[self->operands[k]]->tensor;
        self->sides[k].is_right = k;
        if (tensor &&
            !(split(at->arena, at->node, self->operands[k], tensor, &self->sides[k], error) &&
              tlu_matrix_sum(at->arena, &self->sides[k], tlu_shape_count(&self->stacks[k]), error)))
            return NULL;
    }
    return tlu_arena_check(at->arena, error) && tlu_gemm_load(error)
               ? tlu_arena_copy(at->arena, self, 1, sizeof *self)
               : NULL;
}

static const void *prepare_matmul(TluPreparing *at, GError **error) {
    const TluNetNode *node = at->node;
    Product self = {.operands = {TLU_LEFT, TLU_RIGHT}, .stack = node->shape};
    int64_t terms = (int64_t)tlu_product_terms(node);
    for (int k = 0; k < 2; k++) {
        TluShape shape = node->operands[k]->shape;
        bool is_along = shape.rank == 1 || (k == TLU_RIGHT) == (node->attributes[k] != 0);
        int64_t lines = shape.rank == 1 ? 1 : shape.dims[shape.rank - 1 - is_along];
        self.sides[k].lowest = (TluBytes){NULL, lines, terms, .is_along = is_along};
        self.stack.rank -= shape.rank > 1;
        self.stacks[k] = shape;
        self.stacks[k].rank = MAX(shape.rank - 2, 0);
    }
    int columns = self.stack.rank + (node->operands[TLU_LEFT]->shape.rank > 1);
    return prepare_bias(at->arena, node, self.stack.rank, columns, &self, error)
               ? prepare_constants(at, &self, error)
               : NULL;
}

static const void *prepare_convolution(TluPreparing *at, GError **error) {
    const TluNetNode *node = at->node;
    const TluShape *x = &node->operands[TLU_LEFT]->shape, *y = &node->shape;
    int64_t groups = node->sliding->groups, inputs = x->dims[1] / groups;
    int64_t outputs = y->dims[1] / groups;
    bool scatters = is_scattered(node);
    TluShape stack = {2, {y->dims[0], groups}};
    Product self = {.operands = {TLU_RIGHT, TLU_LEFT}, {{1, {groups}}, stack}, stack};
    if (!tlu_grid_find(at->arena, node, scatters ? y : x, scatters ? x : y, &self.grid, error) ||
        !prepare_bias(at->arena, node, 1, 2, &self, error))
        return NULL;
    self.depthwise = tlu_depthwise_new(at->arena, node, &self.grid);
    int64_t taps = self.grid.tap_count;
    self.sides[0].lowest = scatters ? (TluBytes){NULL, outputs * taps, .terms = inputs}
                                    : (TluBytes){NULL, outputs, inputs * taps, .is_along = true};
    self.sides[1].lowest = (TluBytes){NULL, tlu_shape_span(x, 2, x->rank), .terms = inputs};
    return prepare_constants(at, &self, error);
}

// Which of a side's matrices goes into matrix `number` of the result.
static int64_t matrix_of(const Product *product, int side, int64_t number) {
    TluShape own = tlu_shape_align(&product->stacks[side], product->stack.rank);
    int64_t found = 0;
    for (int64_t axis = own.rank, step = 1; axis-- > 0; step *= own.dims[axis]) {
        found += number % product->stack.dims[axis] % own.dims[axis] * step;
        number /= product->stack.dims[axis];
    }
    return found;
}

// Copies `count` bytes that lie `stride` apart, and may read and write up to SLACK bytes more.
TLU_INLINE void gather_row(const uint8_t *from, int64_t stride, int64_t count, uint8_t *to) {
    typedef uint8_t Bytes __attribute__((vector_size(CHUNK)));
    typedef uint16_t Pairs __attribute__((vector_size(2 * CHUNK)));
    for (int64_t i = 0; stride == 1 && i < count; i += CHUNK)
        memcpy(to + i, from + i, CHUNK);
    for (int64_t i = 0; stride == 2 && i < count; i += CHUNK) {
        Pairs pairs;
        memcpy(&pairs, from + 2 * i, sizeof pairs);
        Bytes firsts = __builtin_convertvector(pairs, Bytes);
        memcpy(to + i, &firsts, CHUNK);
    }
    for (int64_t i = 0; stride != 1 && stride != 2 && i < count; i++)
        to[i] = from[i * stride];
}

// Writes `count` places, from `first` on, for each tap of each of the channels.
TLU_INLINE void gather_taps(const TluGrid *grid, int64_t stride, const uint8_t *padded,
                            int64_t channels, int64_t first, int64_t count, uint8_t *to) {
    const TluGrid own = *grid; // which no store of a byte can change
    int64_t length = own.places.length, first_row = first / length, skipped = first % length;
    for (int64_t c = 0; c < channels; c++, padded += own.size)
        for (int64_t tap = 0; tap < own.tap_count; tap++) {
            const uint8_t *from = padded + own.taps[tap];
            const int64_t *start = own.places.starts + first_row;
            for (int64_t left = count, skip = skipped, part; left; left -= part, skip = 0) {
                part = MIN(left, length - skip);
                gather_row(from + *start++ + skip * stride, stride, part, to);
                to += part;
            }
        }
}

static uint8_t *gather_columns(const Work *self, int64_t matrix, int64_t first, TluMatrix *right,
                               GError **error) {
    const TluGrid *grid = &self->product->grid;
    int64_t channels = self->sides[1].lowest.terms, terms = channels * grid->tap_count;
    int64_t count = MIN(self->sizes[1], tlu_rows_size(grid->places) - first);
    *right = self->sides[1];
    right->sums = NULL;
    right->plane = terms * count + SLACK;
    uint8_t *bytes = tlu_scratch_new(right->plane, (size_t)right->digits, error);
    right->lowest = (TluBytes){bytes, count, terms, false, count};
    for (int d = 0; bytes && d < right->digits; d++) {
        const uint8_t *from = self->padded + (d * self->channels + matrix * channels) * grid->size;
        uint8_t *to = bytes + d * right->plane;
        if (grid->places.stride == 1)
            gather_taps(grid, 1, from, channels, first, count, to);
        else if (grid->places.stride == 2)
            gather_taps(grid, 2, from, channels, first, count, to);
        else
            gather_taps(grid, grid->places.stride, from, channels, first, count, to);
    }
    return bytes;
}

static bool pad_channels(Work *self, GError **error) {
    const TluGrid *grid = &self->product->grid;
    const TluMatrix *x = &self->sides[1];
    TluRows rows = grid->channel;
    self->channels = tlu_shape_span(&self->at->operands[TLU_LEFT]->shape, 0, 2);
    int64_t plane = tlu_shape_count(&(TluShape){2, {self->channels, grid->size}});
    uint8_t *padded = tlu_scratch_new(plane < 0 ? -1 : plane + SLACK, (size_t)x->digits, error);
    const uint8_t *from = x->lowest.bytes;
    self->padded = tlu_arena_own(self->at->arena, padded, g_free);
    for (int d = 0; padded && d < x->digits; d++) {
        memset(padded, tlu_matrix_zero(x, d), (size_t)plane + SLACK);
        for (int64_t c = 0; c < self->channels; c++, padded += grid->size)
            for (int64_t row = 0; row < rows.count; row++, from += rows.length)
                memcpy(padded + rows.starts[row], from, (size_t)rows.length);
    }
    return padded != NULL;
}

// Where a row of one of the result's matrices has its bias. A convolution's rows are its channels.
static const int64_t *bias_at(const Work *self, int64_t matrix, int64_t row) {
    const TluNetNode *node = self->at->node;
    const int64_t *steps = self->product->bias_steps;
    if (node->op == TLU_NET_CONVOLUTION) {
        int64_t groups = node->sliding->groups;
        row += matrix % groups * (node->shape.dims[1] / groups);
        matrix /= groups;
    }
    return self->product->bias + matrix * steps[0] + row * steps[1];
}

static bool multiply_tile(void *data, int64_t tile, GError **error) {
    const Work *self = data;
    const Product *product = self->product;
    TluTensor *result = self->at->result;
    int64_t matrix = tile / (self->counts[0] * self->counts[1]);
    int64_t row = tile % self->counts[0] * self->sizes[0];
    int64_t column = tile / self->counts[0] % self->counts[1] * self->sizes[1];
    int64_t rows = self->sides[0].lowest.lines;
    int64_t columns =
        self->padded ? tlu_rows_size(product->grid.places) : self->sides[1].lowest.lines;
    TluMatrix left = tlu_matrix_part(&self->sides[0], matrix_of(product, 0, matrix), row,
                                     self->sizes[0]),
              right;
    g_autofree uint8_t *gathered = NULL;
    if (!self->padded)
        right =
            tlu_matrix_part(&self->sides[1], matrix_of(product, 1, matrix), column, self->sizes[1]);
    else if (!(gathered = gather_columns(self, matrix, column, &right, error)))
        return false;
    size_t first = (size_t)((matrix * rows + row) * columns + column);
    TluSums to = {(char *)result->data + first * tlu_type_size(result->type),
                  result->type == TLU_INT64,
                  columns,
                  bias_at(self, matrix, row) + column * product->bias_steps[2],
                  {product->bias_steps[1], product->bias_steps[2]}};
    return tlu_matrix_multiply(&left, &right, to, error);
}

// Adds up a row of products for each tap, and stores the channel that they make.
static void scatter(const Work *self, const int64_t *products, int64_t matrix, int64_t channel,
                    int64_t *padded) {
    const TluGrid *grid = &self->product->grid;
    TluRows places = grid->places, rows = grid->channel;
    memset(padded, 0, (size_t)grid->size * sizeof *padded);
    for (int64_t tap = 0; tap < grid->tap_count; tap++)
        for (int64_t row = 0; row < places.count; row++)
            for (int64_t i = 0; i < places.length; i++)
                padded[grid->taps[tap] + places.starts[row] + i * places.stride] += *products++;
    const int64_t *bias = bias_at(self, matrix, channel);
    int64_t channels = self->sides[0].lowest.lines / grid->tap_count;
    for (int64_t row = 0; row < rows.count; row++) {
        TluTensor sums = {TLU_INT64, .data = padded + rows.starts[row]};
        for (int64_t i = 0; i < rows.length; i++)
            padded[rows.starts[row] + i] +=
                bias[(row * rows.length + i) * self->product->bias_steps[2]];
        tlu_tensor_copy(self->at->result,
                        ((matrix * channels + channel) * rows.count + row) * rows.length, &sums, 0,
                        rows.length);
    }
}

static bool scatter_tile(void *data, int64_t tile, GError **error) {
    const Work *self = data;
    const TluGrid *grid = &self->product->grid;
    int64_t matrix = tile / self->counts[0], row = tile % self->counts[0] * self->sizes[0];
    int64_t columns = self->sides[1].lowest.lines, taps = grid->tap_count;
    TluMatrix left =
        tlu_matrix_part(&self->sides[0], matrix_of(self->product, 0, matrix), row, self->sizes[0]);
    int64_t count = left.lowest.lines * columns;
    g_autofree int64_t *products = tlu_scratch_new(count + grid->size, sizeof(int64_t), error);
    for (int64_t column = 0; products && column < columns; column += TILE_COLUMNS) {
        TluMatrix right = tlu_matrix_part(&self->sides[1], matrix, column, TILE_COLUMNS);
        if (!tlu_matrix_multiply(&left, &right,
                                 (TluSums){products + column, true, .stride = columns}, error))
            return false;
    }
    for (int64_t i = 0; products && i < left.lowest.lines; i += taps)
        scatter(self, products + i * columns, matrix, (row + i) / taps, products + count);
    return products != NULL;
}

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

// Cuts `extent` into about `count` parts, each a multiple of `unit`.
static void cut(Work *self, int way, int64_t extent, int64_t count, int64_t unit) {
    self->sizes[way] = divide_up(divide_up(extent, count), unit) * unit;
    self->counts[way] = divide_up(extent, self->sizes[way]);
}

// If the tiles are too few to share evenly among the threads, the rows are cut finer.
static bool multiply_tiles(Work *self, int64_t columns, GError **error) {
    int64_t rows = self->sides[0].lowest.lines, terms = self->sides[0].lowest.terms;
    int64_t matrices = tlu_shape_count(&self->product->stack), threads = tlu_parallel_threads();
    int64_t widest = MAX(TILE_COLUMNS, TILE_BYTES / (terms + rows * (int64_t)sizeof(int32_t)));
    cut(self, 1, columns, divide_up(columns, widest), CHUNK);
    int64_t tiles = matrices * self->counts[1], parts = divide_up(rows, TILE_ROWS);
    double work = (double)rows * (double)terms * (double)self->sizes[1];
    if (tiles * parts < threads)
        parts =
            (int64_t)CLAMP(work / SHARED_WORK, (double)parts, (double)divide_up(threads, tiles));
    cut(self, 0, rows, parts, 1);
    return tlu_parallel_for(tiles * self->counts[0], multiply_tile, self, error);
}

static bool evaluate(const void *prepared, TluEvaluating *at, GError **error) {
    const Product *product = prepared;
    const TluGrid *grid = &product->grid;
    if (product->depthwise && tlu_depthwise_takes(at))
        return tlu_depthwise_evaluate(product->depthwise, at, error);
    Work self = {product, at, .sides = {product->sides[0], product->sides[1]}};
    for (int k = 0; k < 2; k++) {
        int operand = product->operands[k];
        if (!at->node->operands[operand]->tensor &&
            !split(at->arena, at->node, operand, at->operands[operand], &self.sides[k], error))
            return false;
    }
    // The bounds rule this out, unless an input has broken what they assume.
    if (self.sides[0].reach * self.sides[1].reach * tlu_product_terms(at->node) > 0x1p62)
        return tlu_bad_input(error, "its sums may pass 2^53");
    if (is_scattered(at->node)) {
        int64_t rows = self.sides[0].lowest.lines;
        cut(&self, 0, rows, divide_up(rows, SCATTERED_ROWS), grid->tap_count);
        return tlu_parallel_for(tlu_shape_count(&product->stack) * self.counts[0], scatter_tile,
                                &self, error);
    }
    if (at->node->op == TLU_NET_MATMUL || grid->is_pointwise)
        return multiply_tiles(&self, self.sides[1].lowest.lines, error);
    return pad_channels(&self, error) && multiply_tiles(&self, tlu_rows_size(grid->places), error);
}

const TluOpKernel TLU_CONVOLUTION_KERNEL = {prepare_convolution, evaluate};
const TluOpKernel TLU_MATMUL_KERNEL = {prepare_matmul, evaluate};
