#include "verify/composition.h"

#include "src/base/clones.h"
#include "src/program/builder.h"
#include "src/program/interval.h"
#include "verify/prove.h"

enum { MAX_LEVELS = 1 << 12 }; // of the inner part; with more, the whole may have far fewer steps

typedef struct {
    TluScanner scanner;
    TluScanner *whole, *inner, *outer;
    TluRef rounding, waist; // the inner part's last rounding to an integer, and its result
    bool *is_outer_param;
    TluInterval *scratch;
    // These describe the function that was scanned last.
    double *params;
    bool has_params;
    TluRange levels; // the values of the inner part, at which `table` has the outer part
    bool is_split;   // false if there are none, or the outer part is undefined at one or tells -0
                     // from 0
    int64_t table[MAX_LEVELS];
} Composition;

// Passes on the outer part's values for those of the inner part.
typedef struct {
    TluSink sink, *next;
    const int64_t *table;
    int64_t first; // the level of the table's first entry
} Mapper;

static void map_run(TluSink *sink, double value, uint64_t count) {
    Mapper *self = (Mapper *)sink;
    self->next->run(self->next, (double)self->table[(int64_t)value - self->first], count);
}

TLU_VECTORISED static void map_list(TluSink *sink, TluRunList *list) {
    const Mapper self = *(Mapper *)sink;
    _Alignas(64) int64_t ends[TLU_BLOCK + 1], values[TLU_BLOCK + 1];
    size_t count = MIN(list->count, G_N_ELEMENTS(ends));
    for (size_t k = 0; k < count; k++) {
        ends[k] = list->ends[k];
        values[k] = self.table[list->values[k] - self.first];
    }
    tlu_sink_runs(self.next, tlu_runs_merge(list->first, count, ends, values));
    *list = (TluRunList){list->ends[count - 1] + 1, list->count - count, list->ends + count,
                         list->values + count, list->range};
}

static bool tabulate(Composition *self) {
    _Alignas(64) double values[TLU_BLOCK], zeros[TLU_BLOCK] = {0.0, -0.0};
    tlu_scanner_bind(self->outer, self->params);
    for (int64_t first = self->levels.lo; first <= self->levels.hi; first += TLU_BLOCK) {
        int64_t count = MIN(self->levels.hi - first + 1, TLU_BLOCK);
        tlu_evaluate(self->outer->evaluator, &(TluFeed){NULL, (double)first, 1}, (size_t)count,
                     values);
        for (int64_t k = 0; k < count; k++) {
            if (!tlu_is_defined(values[k]))
                return false;
            self->table[first - self->levels.lo + k] = (int64_t)values[k];
        }
    }
    tlu_evaluate(self->outer->evaluator, &(TluFeed){.values = zeros}, 2, values);
    return !tlu_range_has(self->levels, 0) || values[0] == values[1];
}

// Returns the values that the inner part can take, or none unless they are a few integers. After
// the rounding it only meets constants, so it stays an integer if they are.
static TluRange find_levels(const Composition *self) {
    TluProgram inner = *self->scanner.program;
    inner.length = self->waist + 1;
    TluInterval all = tlu_interval(-TLU_MAX_INTEGER, TLU_MAX_INTEGER);
    all = tlu_interval_run(&inner, &all, self->params, self->scratch);
    for (TluRef at = self->waist; at != self->rounding; at = inner.code[at].operands[0]) {
        TluInterval constant = self->scratch[inner.code[at].operands[1]];
        if (tlu_primitive_arity(inner.code[at].op) > 1 &&
            (constant.lo != constant.hi || constant.lo != floor(constant.lo)))
            return TLU_NO_RANGE;
    }
    bool are_few = tlu_is_defined(all.lo) && tlu_is_defined(all.hi) && all.hi - all.lo < MAX_LEVELS;
    return are_few && !all.maybe_nan ? (TluRange){(int64_t)all.lo, (int64_t)all.hi} : TLU_NO_RANGE;
}

// The cells of a layer mostly differ only in the inner part, and so share the table.
static void bind(Composition *self, const double *params) {
    bool is_new = !self->has_params, has_new_outer = is_new;
    for (uint32_t k = 0; k < self->scanner.program->params; k++) {
        bool differs =
            memcmp((char *)&self->params[k], (const char *)&params[k], sizeof *params) != 0;
        is_new |= differs;
        has_new_outer |= differs && self->is_outer_param[k];
        self->params[k] = params[k];
    }
    if (!is_new)
        return;
    TluRange levels = find_levels(self), before = self->levels;
    self->has_params = true;
    self->levels = levels;
    if (has_new_outer || levels.lo != before.lo || levels.hi != before.hi)
        self->is_split = levels.lo <= levels.hi && tabulate(self);
    tlu_scanner_bind(self->inner, self->params);
}

static uint64_t scan(TluScanner *scanner, const TluLine *line, TluSink *sink) {
    Composition *self = (Composition *)scanner;
    bind(self, scanner->params);
    Mapper mapper = {{map_run, .list = map_list}, sink, self->table, self->levels.lo};
    TluScanner *prover = self->is_split ? self->inner : self->whole;
    self->whole->params = scanner->params; // it shares this scanner's evaluator, which is bound
    prover->effort = scanner->effort;
    prover->allowance = scanner->allowance;
    prover->evaluated = scanner->evaluated;
    uint64_t done = prover->scan(prover, line, self->is_split ? &mapper.sink : sink);
    scanner->effort = prover->effort;
    scanner->evaluated = prover->evaluated;
    return done;
}

// Sets last_use[at] to the last instruction that reads `at`, if `at` depends on the input.
static void find_uses(const TluProgram *program, TluRef *last_use) {
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        last_use[at] = it->op == TLU_INPUT ? at + 1 : 0;
        for (int k = 0; k < tlu_primitive_arity(it->op); k++)
            if (last_use[it->operands[k]]) {
                last_use[it->operands[k]] = at;
                last_use[at] = at + 1;
            }
    }
}

// Whether the instruction adds a constant to `integer`, or clamps or copies it.
static bool carries_on(const TluInstruction *it, TluRef integer, const TluRef *last_use) {
    bool takes_constant =
        it->op == TLU_ADD || it->op == TLU_SUB || it->op == TLU_MIN || it->op == TLU_MAX;
    return it->operands[0] == integer &&
           (it->op == TLU_COPY || (takes_constant && !last_use[it->operands[1]]));
}

// Finds the first clamped integer that is all that the rest of the program knows of the input.
static bool find_waist(const TluProgram *program, TluRef *rounding, TluRef *waist) {
    g_autofree TluRef *last_use = g_new0(TluRef, program->length);
    find_uses(program, last_use);
    TluRef needed_until =
        0; // the last reader of the input, or of an earlier value that depends on it
    for (TluRef at = 0; at < program->length; at++)
        needed_until = program->code[at].op == TLU_INPUT ? at + 1 : needed_until;
    bool is_integer = false, is_clamped = false;
    for (TluRef at = 0; at < program->length;
         needed_until = MAX(needed_until, last_use[at]), at++) {
        const TluInstruction *it = &program->code[at];
        if (!last_use[at])
            continue;
        bool is_alone = needed_until <= at;
        bool goes_on = is_integer && is_alone && carries_on(it, *waist, last_use);
        if (is_integer && is_clamped && !goes_on)
            return true;
        is_integer = goes_on || (is_alone && it->op >= TLU_FLOOR && it->op <= TLU_RINT);
        is_clamped |= it->op == TLU_MIN || it->op == TLU_MAX;
        *rounding = goes_on ? *rounding : at;
        *waist = at;
    }
    return false;
}

static const TluProgram *copy_of(TluArena *arena, TluProgram program) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef x = tlu_emit_input(builder, 0), result = tlu_emit_program(builder, &program, &x, NULL);
    program = tlu_builder_finish(builder, arena, result, 1, program.params);
    return tlu_arena_copy(arena, &program, 1, sizeof program);
}

// The waist becomes the outer part's input. The code before it is then dead, and the builder drops
// it.
static void split(TluArena *arena, const TluKernel *kernel, int64_t reach, Composition *self) {
    const TluProgram *whole = self->scanner.program;
    TluInstruction *code = tlu_arena_copy(arena, whole->code, whole->length, sizeof *code);
    const TluProgram *inner = copy_of(arena, (TluProgram){code, self->waist + 1, 1, whole->params});
    code[self->waist] = (TluInstruction){.op = TLU_INPUT};
    const TluProgram *outer = copy_of(arena, (TluProgram){code, whole->length, 1, whole->params});
    self->inner = tlu_prover_new(arena, tlu_enumerator_new(arena, kernel, inner, reach));
    self->outer = tlu_enumerator_new(arena, kernel, outer, INT64_MAX);
    for (const TluInstruction *it = outer->code; it < outer->code + outer->length; it++)
        if (it->op == TLU_PARAM)
            self->is_outer_param[it->operands[0]] = true;
}

TluScanner *tlu_composition_new(TluArena *arena, const TluKernel *kernel,
                                const TluScanner *enumerator, int64_t reach) {
    const TluProgram *program = enumerator->program;
    TluScanner *whole = tlu_prover_new(arena, enumerator);
    TluRef rounding = 0, waist = 0;
    if (program->inputs > 1 || reach < MAX_LEVELS || !find_waist(program, &rounding, &waist))
        return whole;
    Composition *self = tlu_new(arena, Composition, 1);
    self->scanner = *enumerator;
    self->scanner.scan = scan;
    self->whole = whole;
    self->rounding = rounding;
    self->waist = waist;
    self->is_outer_param = tlu_new(arena, bool, program->params);
    self->scratch = tlu_new(arena, TluInterval, program->length);
    self->params = tlu_new(arena, double, program->params);
    split(arena, kernel, reach, self);
    return &self->scanner;
}
