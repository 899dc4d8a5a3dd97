#include "src/kernel/blocks.h"

#include <math.h>

#include "src/base/clones.h"

void tlu_stream_start(TluStream *stream, const TluShape *shape, const TluShape *operand,
                      int64_t first) {
    TluWalk *walk = &stream->walk;
    *walk = (TluWalk){.shape = *shape};
    tlu_walk_add(walk, operand);
    tlu_walk_start(walk);
    stream->used = first ? first % walk->length : 0;
    first = first ? first / walk->length : 0;
    for (int axis = walk->shape.rank - 2; first; first /= walk->shape.dims[axis--]) {
        walk->position[axis] = first % walk->shape.dims[axis];
        walk->offset[0] += walk->position[axis] * walk->strides[0][axis];
    }
}

int64_t tlu_stream_take(TluStream *stream, int64_t most, int64_t *at) {
    if (stream->used == stream->walk.length) {
        stream->used = 0;
        tlu_walk_next(&stream->walk);
    }
    int64_t count = MIN(most, stream->walk.length - stream->used);
    *at = tlu_walk_at(&stream->walk, 0, stream->used);
    stream->used += count;
    return count;
}

TluBlocks *tlu_blocks_new(TluArena *arena, const TluTensor *const *operands, uint32_t count,
                          TluTensor *result, int64_t first, int64_t end) {
    TluBlocks blocks = {operands, count,      result,
                        first,    .end = end, .streams = tlu_new(arena, TluStream, count)};
    blocks.in = tlu_arena_alloc(arena, count + 1, sizeof *blocks.in);
    blocks.out = blocks.in[count];
    for (uint32_t k = 0; k < count; k++)
        if (operands[k])
            tlu_stream_start(&blocks.streams[k], &result->shape, &operands[k]->shape, first);
    return tlu_arena_copy(arena, &blocks, 1, sizeof blocks);
}

// The largest 64-bit integers round up as doubles, and must still pass.
TLU_VECTORISED static bool fit(TluType type, const double *values, int64_t count) {
    bool is_wide = tlu_type_bits(type) == 64;
    double least = is_wide && type == TLU_INT64 ? -0x1p63 : tlu_type_min(type);
    double most = is_wide ? 0x1p64 : tlu_type_max(type);
    int64_t misfits = 0;
    for (int64_t i = 0; i < count; i++)
        misfits |= ((values[i] >= least) & (values[i] <= most)) ? 0 : -1;
    return !misfits;
}

bool tlu_blocks_next(TluBlocks *blocks) {
    TluType type = blocks->result->type;
    blocks->has_misfit = tlu_type_is_integer(type) && !fit(type, blocks->out, blocks->count);
    if (blocks->has_misfit)
        return false;
    if (blocks->result->data)
        tlu_tensor_write(blocks->result, blocks->first, blocks->count, blocks->out);
    bool is_first = !blocks->count;
    blocks->first += blocks->count;
    blocks->count = MIN(TLU_BLOCK, blocks->end - blocks->first);
    for (uint32_t k = 0; k < blocks->operand_count; k++) {
        const TluTensor *operand = blocks->operands[k];
        bool moves = operand && (is_first || operand->count > 1);
        for (int64_t done = 0, part, at; moves && done < blocks->count; done += part) {
            part = tlu_stream_take(&blocks->streams[k], blocks->count - done, &at);
            tlu_tensor_read(operand, at, blocks->streams[k].walk.step[0], part,
                            blocks->in[k] + done);
        }
    }
    return blocks->count > 0;
}

bool tlu_blocks_compute(TluBlocks *blocks, const TluKernel *kernel, const TluProgram *program) {
    g_autofree TluFeed *feeds = g_new0(TluFeed, program->inputs + 1);
    g_autofree double *values = g_new(double, program->length + program->inputs);
    double *inputs = values + program->length;
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(kernel, program, false);
    tlu_evaluator_bind(evaluator, NULL);
    // A kernel does not promise the sign of a zero that depends on an elementary function.
    bool mends_zeros =
        tlu_program_has_elementary(program) && tlu_type_is_float(blocks->result->type);
    for (uint32_t k = 0; k < program->inputs; k++)
        feeds[k].values = blocks->in[k];
    while (tlu_blocks_next(blocks)) {
        tlu_evaluate(evaluator, feeds, (size_t)blocks->count, blocks->out);
        for (int64_t i = 0; mends_zeros && i < blocks->count; i++) {
            for (uint32_t k = 0; k < program->inputs; k++)
                inputs[k] = blocks->in[k][i];
            if (blocks->out[i] == 0)
                blocks->out[i] = tlu_program_run(program, inputs, NULL, values);
        }
    }
    return !blocks->has_misfit;
}
