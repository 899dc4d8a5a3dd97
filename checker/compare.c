// Compares a function with what is stored for it, on every input of a box. The second range of a
// box is 0..0 if the site has one input.
#include "check.h"

static bool settles(const Claim *claim, const Range *box, bool is_point) {
    Range got = stored_over(claim->stored, box);
    double error = claim->max_error;
    if (!contains(claim->output, got) || (!claim->error_is_known && got.hi - got.lo > 2 * error))
        return false;
    if (claim->error_is_known && contains(claim->output, span(got.lo - error, got.hi + error)))
        return true;
    Range y = evaluate(claim->function, box, is_point);
    if (is_point && y.nan)
        return file.settings.at->allow_undefined;
    bool is_close = claim->error_is_known || (y.hi <= got.lo + error && got.hi - error <= y.lo);
    return is_close && contains(claim->output, y);
}

// Branch and bound: a box is cut until the two ranges settle each part, or one input breaks the
// claim. A loose range costs only time. Cutting where the stored function steps leaves one part for
// each of its runs, if the function is monotone. Two inputs are taken line by line.
bool holds(Claim *claim, const Range *box) { // NOLINT(misc-no-recursion): two cuts halve a box
    double widths[2] = {box[0].hi - box[0].lo, box[1].hi - box[1].lo};
    bool is_point = widths[0] == 0 && widths[1] == 0;
    if (settles(claim, box, is_point))
        return true;
    claim->witness[0] = box[0], claim->witness[1] = box[1];
    if (is_point)
        return false;
    int axis = widths[0] > widths[1];
    double cut = cut_at_step(&claim->stored->forms[axis], box[axis]);
    if (isnan(cut))
        axis = !axis, cut = cut_at_step(&claim->stored->forms[axis], box[axis]);
    Range low[2] = {box[0], box[1]}, high[2] = {box[0], box[1]};
    low[axis].hi = isnan(cut) ? box[axis].lo + floor(widths[axis] / 2) : cut;
    high[axis].lo = low[axis].hi + 1;
    return holds(claim, low) && holds(claim, high);
}

// The instruction where the inputs meet, if the result depends on them only through it, and else
// -1. `first` is set to the input behind its first operand.
static int64_t find_meeting(Program program, int *first) {
    enum { A = 1, B = 2, MET = 4 };
    int64_t at = -1, *sources = allocate(program.count, sizeof *sources);
    for (int64_t i = 0; i < program.count; i++) {
        const int64_t op = program.code[i].op, *k = program.code[i].operands;
        sources[i] = op == INPUT ? A << *k : 0;
        for (int j = 0; j < arity(op); j++)
            sources[i] |= sources[k[j]];
        if (at < 0 && arity(op) == 2 && sources[k[0]] * sources[k[1]] == A * B)
            at = i, sources[i] = MET, *first = sources[*k] == B;
    }
    return sources[program.count - 1] == MET ? at : -1;
}

// Whether instruction `last` gives the term of input k, in its units, on each value of that input.
static bool term_holds(const Claim *claim, const Range *box, int k, int64_t last, int sign) {
    Program part = {claim->function.code, last + 1, claim->function.params};
    int64_t exponent = claim->stored->exponents[k];
    bool is_same = exponent > -400 && exponent < 400 && box[k].hi - box[k].lo <= 0x1p20;
    for (int64_t x = box[k].lo; x <= box[k].hi && is_same; x++) {
        double term = sign * ldexp(form_over(&claim->stored->forms[k], point(x)).lo, -exponent);
        is_same = contains(point(term), evaluate(part, (Range[]){point(x), point(x)}, true));
    }
    return is_same;
}

// A function g(u(a) + v(b)), or with - or *, need not be taken pair by pair. If the terms are u and
// v exactly, it depends only on their sum or product t, and on the sign of a zero.
static bool join_holds(const Claim *claim, const Range *box) {
    const int64_t kind = claim->stored->kind, *exponents = claim->stored->exponents;
    const Form *forms = claim->stored->forms;
    int k = 0;
    int64_t at = kind == SUM || kind == PRODUCT ? find_meeting(claim->function, &k) : -1;
    if (at < 0)
        return false;
    const int64_t op = claim->function.code[at].op, *operands = claim->function.code[at].operands;
    bool fits = kind == SUM ? (op == ADD || op == SUB) && exponents[0] == exponents[1] : op == MUL;
    Range a = form_over(&forms[0], box[0]), b = form_over(&forms[1], box[1]);
    Range t = exactly(kind == SUM ? ADD : MUL, a, b);
    if (!fits || !is_exact(t) || !term_holds(claim, box, k, operands[0], 1) ||
        !term_holds(claim, box, !k, operands[1], op == SUB ? -1 : 1))
        return false;
    Instruction *code = allocate(claim->function.count, sizeof *code);
    Claim outer = *claim;
    outer.function.code = memcpy(code, claim->function.code, claim->function.count * sizeof *code);
    outer.stored = &(Stored){THRESHOLDS, .forms = {forms[2]}};
    double unit = ldexp(1, -exponents[0] - (kind == SUM ? 0 : exponents[1]));
    code[operands[0]] = (Instruction){.op = INPUT}, code[at].op = MUL;
    code[operands[1]] = (Instruction){.op = LITERAL, .value = unit};
    Range all[2] = {t}, minus_zero[2] = {point(-0.0)};
    return holds(&outer, all) && (!contains(t, ZERO) || holds(&outer, minus_zero));
}

// The whole number d if the program is x / d, rounded with ties away from zero, and else 0.
static double divisor_of(Program program) {
    static const int code[][3] = {{INPUT},     {LITERAL},   {LITERAL},   {DIV, 0, 2},
                                  {MAX, 3, 1}, {LITERAL},   {ADD, 4, 5}, {FLOOR, 6},
                                  {MIN, 3, 1}, {SUB, 8, 5}, {CEIL, 9},   {ADD, 7, 10}};
    const Instruction *it = program.code;
    bool is_same = program.count == COUNT(code) && it[1].value == 0 && it[5].value == 0.5 - 0x1p-54;
    for (int i = 0; i < COUNT(code) && is_same; i++)
        is_same = it[i].op == code[i][0] && !it[i].precision && it[i].operands[0] == code[i][1] &&
                  it[i].operands[1] == code[i][2];
    return is_same && it[2].value == floor(it[2].value) ? it[2].value : 0;
}

// Whether the function is defined and within the error, whatever the claim says of the output.
// A division can have too many steps to visit, but an unclamped line errs most among the first d or
// the last d inputs on either side of 0. docs/soundness.md says why.
bool error_holds(Claim *claim, const Range *box) { // NOLINT(misc-no-recursion): once for each side
    const Form *line = claim->stored->forms;
    double d = divisor_of(claim->function);
    Range x = box[0], got = form_over(line, x), size = hull(x, point(d));
    bool clamps = x.lo < line->first || x.hi > line->last;
    clamps |= got.lo <= line->lo || got.hi >= line->hi;
    if (d < 1 || claim->stored->kind != AFFINE || clamps || size.lo < -0x1p50 || size.hi > 0x1p50)
        return join_holds(claim, box) || holds(claim, box);
    Range below[2] = {span(x.lo, -1)}, first[2] = {span(x.lo, fmin(x.lo + d, x.hi))};
    Range above[2] = {span(0, x.hi)}, last[2] = {span(fmax(x.hi - d, x.lo), x.hi)};
    if (x.lo < 0 && x.hi >= 0)
        return error_holds(claim, below) && error_holds(claim, above);
    return holds(claim, first) && holds(claim, last);
}
