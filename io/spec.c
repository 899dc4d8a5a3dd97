#include "io/spec.h"

#include "io/yaml.h"
#include "src/ops/op.h"

enum { MAX_CHECKS = 2048, MAX_VALUES = (1 << 20) + 1, MAX_TABLE_SHIFT = 20 };
#define LARGEST_INPUT ((INT64_C(1) << (TLU_MAX_REBASE_BITS - 1)) - 1)
#define LARGEST_OUTPUT ((int64_t)TLU_MAX_INTEGER)

#define CHECK_KEYS "name, input, output, rebase, table, thresholds, against, limit-bits, max-error"

// The schemes that a check can name, and their numbers.
static const char *const SCHEME_NAMES[] = {"away", "up", "floor", "double", "reduced", NULL};
static const TluScheme SCHEMES[] = {TLU_BY_AWAY, TLU_BY_UP, TLU_BY_FLOOR, TLU_BY_DOUBLE,
                                    TLU_BY_REDUCED};

// The input or the output of a check. Its integer x stands for the number (x - zero) * scale.
typedef struct {
    TluRange range;
    bool has_range;
    double scale;
    int64_t zero;
} Side;

typedef struct {
    TluYaml *yaml;
    TluArena *arena;
    Side input, output;
    TluSite site;
} Check;

static int64_t integer_at(Check *self, const TluYamlNode *map, const char *key, int64_t least,
                          int64_t most, int64_t absent) {
    return tlu_yaml_integer(self->yaml, tlu_yaml_get(self->yaml, map, key), least, most, absent);
}

static TluRange read_type(TluYaml *yaml, const TluYamlNode *node) {
    g_autofree char *name = g_ascii_strdown(tlu_yaml_text(yaml, node, ""), -1);
    const char *rest = name + (*name == 'u');
    gint64 bits = 1;
    if (!g_str_has_prefix(rest, "int") ||
        !g_ascii_string_to_signed(rest + 3, 10, 1, TLU_MAX_REBASE_BITS - 2, &bits, NULL))
        tlu_yaml_fail(yaml, node, "'%s' is not a type; write intN or uintN, with N up to %d", name,
                      TLU_MAX_REBASE_BITS - 2);
    return *name == 'u' ? (TluRange){0, (INT64_C(1) << bits) - 1} : tlu_range_of_bits((int)bits);
}

static Side read_side(Check *self, TluYamlNode *map, int64_t most) {
    TluYaml *yaml = self->yaml;
    tlu_yaml_allow(yaml, map, "type, range, scale, zero");
    TluYamlNode *type = tlu_yaml_get(yaml, map, "type"), *range = tlu_yaml_get(yaml, map, "range"),
                *scale = tlu_yaml_get(yaml, map, "scale");
    TluRange all = type ? read_type(yaml, type) : (TluRange){-most, most};
    Side side = {all, type || range, tlu_yaml_number(yaml, scale, 1),
                 integer_at(self, map, "zero", -most, most, 0)};
    if (range && (!tlu_yaml_is_list(range) || tlu_yaml_count(range) != 2))
        tlu_yaml_fail(yaml, range, "a range is two whole numbers, as in [-128, 127]");
    side.range.lo = tlu_yaml_integer(yaml, tlu_yaml_item(yaml, range, 0), all.lo, all.hi, all.lo);
    side.range.hi =
        tlu_yaml_integer(yaml, tlu_yaml_item(yaml, range, 1), side.range.lo, all.hi, all.hi);
    if (!(side.scale > 0))
        tlu_yaml_fail(yaml, scale, "a scale must be above 0");
    return side;
}

// Anything that the map omits is taken from `like`. If neither has a multiplier, it is derived from
// the scales.
static TluRebase read_rebase(Check *self, const TluYamlNode *map, TluRebase like) {
    TluYaml *yaml = self->yaml;
    tlu_yaml_allow(yaml, map, "scheme, multiplier, shift, exponent");
    const TluYamlNode *shift = tlu_yaml_get(yaml, map, "shift"),
                      *exponent = tlu_yaml_get(yaml, map, "exponent");
    const TluYamlNode *multiplier = tlu_yaml_get(yaml, map, "multiplier");
    like.scheme = SCHEMES[tlu_yaml_choice(yaml, tlu_yaml_need(yaml, map, "scheme"), SCHEME_NAMES)];
    if ((shift && exponent) || !multiplier != !(shift || exponent))
        tlu_yaml_fail(yaml, map,
                      "give a multiplier with either its shift or its exponent, or none of them");
    if (tlu_yaml_number(yaml, shift, 0) < 0)
        tlu_yaml_fail(
            yaml, shift,
            "a shift is to the right, and not negative; give TFLite's shift as the exponent");
    if (!multiplier && !like.multiplier &&
        !tlu_rebase_approximate(&like, self->input.scale / self->output.scale))
        tlu_yaml_fail(yaml, map, "the ratio of the scales has no multiplier");
    like.multiplier = tlu_yaml_integer(yaml, multiplier, 1, UINT32_MAX, like.multiplier);
    int64_t from_exponent =
        TLU_MANTISSA_BITS - tlu_yaml_integer(yaml, exponent, TLU_MANTISSA_BITS - TLU_MAX_SHIFT,
                                             TLU_MANTISSA_BITS, TLU_MANTISSA_BITS - like.shift);
    like.shift = (int32_t)tlu_yaml_integer(yaml, shift, 0, TLU_MAX_SHIFT, from_exponent);
    if (self->input.zero)
        tlu_yaml_fail(
            yaml, map,
            "a rebase takes an accumulator, whose zero is 0; give the range of x - zero as the input");
    return like;
}

static int64_t *start_values(Check *self, const TluYamlNode *list) {
    size_t count = tlu_yaml_is_list(list) ? tlu_yaml_count(list) : 0;
    if (count < 1 || count > MAX_VALUES)
        tlu_yaml_fail(self->yaml, list, "the values are a list of 1 to %d numbers, as in [3, 5, 8]",
                      MAX_VALUES);
    self->site.kind = TLU_GIVEN_SITE;
    self->site.given.count = self->yaml->error ? 0 : (uint32_t)count;
    int64_t *values = tlu_new(self->arena, int64_t, self->site.given.count);
    self->site.given.values = values;
    return values;
}

static void read_table(Check *self, const TluYamlNode *map) {
    static const char *const INTERPOLATIONS[] = {"none", "tosa", "tflite", NULL},
                             *const ORDERS[] = {"ascending", "bits", NULL};
    TluYaml *yaml = self->yaml;
    TluGiven *given = &self->site.given;
    tlu_yaml_allow(yaml, map, "values, first, shift, interpolation, order");
    TluYamlNode *list = tlu_yaml_need(yaml, map, "values");
    int64_t *values = start_values(self, list);
    given->kind = (TluGivenKind)tlu_yaml_choice(yaml, tlu_yaml_get(yaml, map, "interpolation"),
                                                INTERPOLATIONS);
    given->shift = (int)integer_at(self, map, "shift", 0, MAX_TABLE_SHIFT,
                                   given->kind == TLU_GIVEN_STEPS ? 0 : 7);
    given->first =
        integer_at(self, map, "first", -LARGEST_INPUT, LARGEST_INPUT, self->input.range.lo);
    bool wraps = tlu_yaml_choice(yaml, tlu_yaml_get(yaml, map, "order"), ORDERS);
    if (wraps && (given->kind != TLU_GIVEN_STEPS || given->count & (given->count - 1)))
        tlu_yaml_fail(
            yaml, map,
            "a table in the order of its index's bits has a power of two entries, and is not interpolated");
    uint64_t start = wraps ? (uint64_t)(given->first >> given->shift) : 0;
    for (uint32_t i = 0; i < given->count; i++)
        values[i] = tlu_yaml_integer(yaml, tlu_yaml_item(yaml, list, (start + i) % given->count),
                                     INT32_MIN, UINT32_MAX, 0);
}

static int compare_integers(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

// A threshold with a fraction is rounded up, since the input that must reach it is an integer.
// The least x that reaches the threshold, once (x - zero) * scale and it are both rounded.
static int64_t least_reaching(Side input, double threshold, TluPrecision precision) {
    int64_t below = -(int64_t)TLU_MAX_INTEGER - 1, reaching = (int64_t)TLU_MAX_INTEGER;
    double scale = tlu_round(input.scale, precision), wanted = tlu_round(threshold, precision);
    while (reaching - below > 1) {
        int64_t x = below + (reaching - below) / 2;
        *(tlu_round((double)(x - input.zero) * scale, precision) >= wanted ? &reaching : &below) =
            x;
    }
    return reaching;
}

// `out-scale` or `out-bias`, in steps of that size. A file's decimals hold a float32 only nearly.
static int64_t steps_at(Check *self, const TluYamlNode *map, const char *key, double step,
                        double absent) {
    const TluYamlNode *node = tlu_yaml_get(self->yaml, map, key);
    double steps = tlu_yaml_number(self->yaml, node, absent) / step;
    if (fabs(steps) <= INT32_MAX &&
        fabs(steps - rint(steps)) <= fabs(steps) * (step == 1 ? 0 : 0x1p-20))
        return (int64_t)rint(steps);
    tlu_yaml_fail(
        self->yaml, node ? node : map,
        "%s is %g steps of the output, which is no whole number of 32 bits; for thresholds on real numbers, write `units: real` and give the output its scale",
        key, steps);
    return 0;
}

static void read_thresholds(Check *self, const TluYamlNode *map) {
    TluYaml *yaml = self->yaml;
    TluGiven *given = &self->site.given;
    tlu_yaml_allow(yaml, map, "values, out-scale, out-bias, type, units");
    TluYamlNode *list = tlu_yaml_need(yaml, map, "values");
    int64_t *values = start_values(self, list);
    bool is_narrow = tlu_yaml_choice(yaml, tlu_yaml_get(yaml, map, "type"),
                                     (const char *[]){"exact", "float32", NULL});
    bool is_real = tlu_yaml_choice(yaml, tlu_yaml_get(yaml, map, "units"),
                                   (const char *[]){"integer", "real", NULL});
    Side input = is_real ? self->input : (Side){.scale = 1},
         output = is_real ? self->output : input;
    given->kind = TLU_GIVEN_THRESHOLDS;
    given->gain = steps_at(self, map, "out-scale", output.scale, 1);
    given->start = steps_at(self, map, "out-bias", output.scale, 0) + output.zero;
    for (uint32_t i = 0; i < given->count; i++)
        values[i] = least_reaching(input, tlu_yaml_number(yaml, tlu_yaml_item(yaml, list, i), 0),
                                   is_narrow ? TLU_F32 : TLU_F64);
    qsort(values, given->count, sizeof *values, compare_integers);
}

static const char *lower_case(Check *self, const TluYamlNode *node) {
    return tlu_arena_take(self->arena, g_ascii_strdown(tlu_yaml_text(self->yaml, node, ""), -1));
}

static uint32_t read_attributes(Check *self, TluYamlNode *map, TluAttribute *attributes) {
    TluYaml *yaml = self->yaml;
    uint32_t count = 0;
    tlu_yaml_allow(yaml, map,
                   "function, rounding, alpha, approximate, beta, bias, gamma, lambd, max, min");
    for (size_t i = 0; i < tlu_yaml_count(map) && !yaml->error; i++) {
        const char *key = lower_case(self, tlu_yaml_key(yaml, map, i));
        const TluYamlNode *value = tlu_yaml_item(yaml, map, i);
        if (g_str_equal(key, "approximate"))
            attributes[count++] =
                (TluAttribute){key, TLU_ATTRIBUTE_STRING, .text = lower_case(self, value)};
        else if (!TLU_IS_ONE_OF(key, "function", "rounding"))
            attributes[count++] = (TluAttribute){
                key, TLU_ATTRIBUTE_FLOAT,
                .tensor = tlu_field_scalar(self->arena, tlu_yaml_number(yaml, value, 0))};
    }
    return count;
}

static TluRef emit_quantized(Check *self, TluBuilder *builder, TluRef y,
                             const TluYamlNode *rounding) {
    enum { AWAY, EVEN, FLOOR };
    int mode =
        tlu_yaml_choice(self->yaml, rounding, (const char *[]){"away", "even", "floor", NULL});
    y = tlu_emit_with(builder, TLU_DIV, y, self->output.scale);
    y = mode == AWAY ? tlu_emit_away(builder, y)
                     : tlu_emit1(builder, mode == EVEN ? TLU_RINT : TLU_FLOOR, y);
    y = tlu_emit_with(builder, TLU_ADD, y, (double)self->output.zero);
    y = tlu_emit_with(builder, TLU_MAX, y, (double)self->output.range.lo);
    return tlu_emit_with(builder, TLU_MIN, y, (double)self->output.range.hi);
}

static void read_function(Check *self, TluYamlNode *against) {
    TluYaml *yaml = self->yaml;
    TluYamlNode *map = tlu_yaml_is_map(against) ? against : NULL,
                *names = map ? tlu_yaml_need(yaml, map, "function") : against;
    TluAttribute *attributes = tlu_new(self->arena, TluAttribute, tlu_yaml_count(map));
    uint32_t count = read_attributes(self, map, attributes);
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autoptr(GString) ops = g_string_new(NULL);
    TluRef x =
        tlu_emit_with(builder, TLU_SUB, tlu_emit_input(builder, 0), (double)self->input.zero);
    x = tlu_emit_with(builder, TLU_MUL, x, self->input.scale);
    for (size_t i = 0; i < tlu_yaml_count(names) && !yaml->error; i++) {
        g_autoptr(GError) failure = NULL;
        const char *name = tlu_yaml_text(yaml, tlu_yaml_item(yaml, names, i), "");
        if (!tlu_emit_named(builder, name, attributes, count, &x, &failure))
            tlu_yaml_fail(yaml, names, "%s", failure->message);
        g_autofree char *plain = g_ascii_strdown(name, -1);
        g_string_append_printf(ops, "%s%s", i ? " " : "", plain);
    }
    if (!self->output.has_range)
        tlu_yaml_fail(yaml, against, "against a function, the output needs its type or its range");
    x = emit_quantized(self, builder, x, tlu_yaml_get(yaml, map, "rounding"));
    self->site.program = tlu_builder_finish(builder, self->arena, x, 1, 0);
    self->site.ops = tlu_arena_text(self->arena, ops->str);
}

static void read_against(Check *self, TluYamlNode *against, TluRebase like) {
    static const TluInstruction JUST_THE_INPUT = {.op = TLU_INPUT};
    int scheme = 1 + tlu_yaml_find(against, SCHEME_NAMES);
    if (!scheme && !tlu_yaml_get(self->yaml, against, "scheme")) {
        read_function(self, against);
        return;
    }
    if (scheme && !like.multiplier)
        tlu_yaml_fail(
            self->yaml, against,
            "only a rebase has a multiplier for that scheme to take; give one, as in {scheme: up, multiplier: 3, shift: 8}");
    like.scheme = scheme ? SCHEMES[scheme - 1] : TLU_BY_TABLE;
    self->site.reference = scheme ? like : read_rebase(self, against, like);
    self->site.program = (TluProgram){&JUST_THE_INPUT, 1, 1, 0};
    self->site.ops = TLU_SCHEMES[self->site.reference.scheme];
}

// If a check of two rebases gives no output range, the range is the span of what they produce.
static TluRange declared_output(const Check *self) {
    const TluRebase *own = self->site.rebases, *reference = &self->site.reference;
    TluRange x = self->input.range;
    if (self->output.has_range || !own)
        return self->output.range;
    return (TluRange){MIN(tlu_rebase_apply(own, x.lo), tlu_rebase_apply(reference, x.lo)),
                      MAX(tlu_rebase_apply(own, x.hi), tlu_rebase_apply(reference, x.hi))};
}

static void add_cell(Check *self, const TluYamlNode *map, const TluPolicy *policy) {
    TluSite *site = &self->site;
    TluRange x = self->input.range,
             limit = tlu_range_of_bits((int)integer_at(self, map, "limit-bits", 1, 64, 64));
    int64_t max_error = integer_at(self, map, "max-error", 0, LARGEST_OUTPUT, -1);
    TluCell cell = {{x.lo},
                    {x.hi},
                    {self->input.scale},
                    {-(double)self->input.zero * self->input.scale},
                    .output = declared_output(self)};
    site->cells = tlu_arena_copy(self->arena, &cell, 1, sizeof cell);
    site->cell_count = 1;
    site->params = tlu_new(self->arena, double, 1);
    site->inputs[0] = (TluSiteInput){"input", "input", TLU_UNKNOWN_SHAPE,
                                     x,       x,       .proved_width = (uint8_t)tlu_range_width(x)};
    site->limit = tlu_arena_copy(self->arena, &limit, 1, sizeof limit);
    if (max_error >= 0 && policy->max_error < 0)
        site->max_error = tlu_arena_copy(self->arena, &max_error, 1, sizeof max_error);
}

static void reduce(Check *self, const TluYamlNode *map, TluRebase *rebase) {
    if (rebase->scheme == TLU_BY_REDUCED &&
        (rebase->multiplier < 1 << 15 || rebase->multiplier > INT32_MAX))
        tlu_yaml_fail(
            self->yaml, map,
            "the scheme reduced keeps the top 16 bits of a 32-bit multiplier; for one that is cut already, use the scheme up");
    tlu_rebase_reduce(rebase);
}

static TluSite read_check(TluYaml *yaml, TluPlan *plan, const TluYamlNode *map,
                          const TluPolicy *policy) {
    Check self = {yaml, .arena = plan->arena};
    tlu_yaml_allow(yaml, map, CHECK_KEYS);
    self.site.name = tlu_arena_text(
        plan->arena, tlu_yaml_text(yaml, tlu_yaml_get(yaml, map, "name"),
                                   tlu_arena_printf(plan->arena, "check%u", plan->sites->len + 1)));
    self.input = read_side(&self, tlu_yaml_need(yaml, map, "input"), LARGEST_INPUT);
    self.output = read_side(&self, tlu_yaml_get(yaml, map, "output"), LARGEST_OUTPUT);
    if (!self.input.has_range)
        tlu_yaml_fail(yaml, map, "the input needs its type or its range");
    const TluYamlNode *rebase = tlu_yaml_get(yaml, map, "rebase"),
                      *table = tlu_yaml_get(yaml, map, "table");
    const TluYamlNode *thresholds = tlu_yaml_get(yaml, map, "thresholds");
    TluRebase own = {0, self.output.zero, self.output.range.lo, .hi = self.output.range.hi};
    if (!!rebase + !!table + !!thresholds != 1)
        tlu_yaml_fail(yaml, map, "a check has just one of rebase, table and thresholds");
    if (rebase) {
        own = read_rebase(&self, rebase, own);
        self.site.kind = TLU_REBASE_SITE;
        self.site.rebases = tlu_arena_copy(plan->arena, &own, 1, sizeof own);
    } else {
        (table ? read_table : read_thresholds)(&self, table ? table : thresholds);
    }
    read_against(&self, tlu_yaml_need(yaml, map, "against"), own);
    reduce(&self, map, &self.site.reference); // each side starts from the whole multiplier
    if (rebase)
        reduce(&self, map, self.site.rebases);
    if (!yaml->error)
        add_cell(&self, map, policy);
    return self.site;
}

static void read_checks(TluYaml *yaml, TluYamlNode *root, TluPlan *plan, const TluPolicy *policy) {
    TluYamlNode *checks = tlu_yaml_get(yaml, root, "checks");
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    tlu_yaml_allow(yaml, root, checks ? "checks, max-error" : "checks, " CHECK_KEYS);
    if (checks && (!tlu_yaml_is_list(checks) || !tlu_yaml_count(checks) ||
                   tlu_yaml_count(checks) > MAX_CHECKS))
        tlu_yaml_fail(yaml, checks, "the checks are a list of 1 to %d, each starting with '- '",
                      MAX_CHECKS);
    int64_t max_error =
        tlu_yaml_integer(yaml, tlu_yaml_get(yaml, root, "max-error"), 0, LARGEST_OUTPUT, -1);
    plan->settings.policy.max_error = policy->max_error < 0 ? max_error : policy->max_error;
    for (size_t i = 0; i < (checks ? tlu_yaml_count(checks) : 1) && !yaml->error; i++) {
        const TluYamlNode *map = checks ? tlu_yaml_item(yaml, checks, i) : root;
        TluSite site = read_check(yaml, plan, map, policy);
        if (!g_hash_table_add(names, (char *)site.name))
            tlu_yaml_fail(yaml, map, "another check has the name '%s'", site.name);
        g_array_append_val(plan->sites, site);
    }
}

TluPlan *tlu_spec_read(const char *path, const TluPolicy *policy, GError **error) {
    g_autoptr(TluPlan) plan = tlu_plan_new(&TLU_DEFAULT_SETTINGS);
    g_autoptr(TluArena) scratch = tlu_arena_new();
    TluYaml yaml;
    TluYamlNode *root = tlu_yaml_open(&yaml, scratch, path);
    plan->is_of_checks = true;
    plan->settings.policy = *policy;
    plan->settings.policy.tolerance = TLU_ONE_STEP;
    if (root)
        read_checks(&yaml, root, plan, policy);
    return tlu_propagate(error, yaml.error) ? g_steal_pointer(&plan) : NULL;
}
