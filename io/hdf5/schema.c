#include "io/hdf5/schema.h"

#include "io/option_table.h"

static const char *rounding_label(int value) {
    return value <= TLU_APPROXIMATE ? TLU_ROUNDINGS[value] : NULL;
}

static const char *bias_label(int value) {
    return value <= TLU_BIAS_OFFSET ? TLU_BIASES[value] : NULL;
}

static const char *scheme_label(int value) {
    return value <= TLU_BY_TFLITE ? TLU_SCHEMES[value] : NULL;
}

static const char *kind_label(int value) {
    static const char *const KINDS[] = {"lookup", "rebase", "form"};
    return value <= TLU_FORM_SITE ? KINDS[value] : NULL;
}

static const char *form_label(int value) {
    return value <= TLU_PRODUCT ? TLU_FORM_KINDS[value] : NULL;
}

static const char *op_label(int value) {
    return value < TLU_PRIMITIVES ? tlu_primitive_name(value) : NULL;
}

static const char *precision_label(int value) {
    return value < TLU_PRECISIONS ? tlu_precision_name(value) : NULL;
}

hid_t tlu_hdf5_table_type(TluType type) {
    switch (type) {
    case TLU_INT8: return H5T_STD_I8LE;
    case TLU_UINT8: return H5T_STD_U8LE;
    case TLU_INT16: return H5T_STD_I16LE;
    case TLU_UINT16: return H5T_STD_U16LE;
    case TLU_INT32: return H5T_STD_I32LE;
    case TLU_UINT32: return H5T_STD_U32LE;
    default: return H5T_STD_I64LE;
    }
}

static TluSchema schema_of(const char *path, size_t row_size, const GArray *columns, int since) {
    return (TluSchema){path, row_size, (TluColumn *)columns->data, columns->len, since};
}

// An option can be added without a new format, so one that format 3 has added may be absent.
TluSchema tlu_settings_schema(TluArena *arena) {
    static const TluColumnKind KINDS[] = {
        [TLU_MEMBER_BOOL] = TLU_COLUMN_BOOL, [TLU_MEMBER_CHOICE] = TLU_COLUMN_ENUM,
        [TLU_MEMBER_INT32] = TLU_COLUMN_I32, [TLU_MEMBER_INT64] = TLU_COLUMN_I64,
        [TLU_MEMBER_RANGE] = TLU_COLUMN_I64, [TLU_MEMBER_TEXT] = TLU_COLUMN_TEXT};
    GArray *columns = tlu_arena_array(arena, sizeof(TluColumn));
    for (int since = 1; since <= TLU_FORMAT_VERSION; since++)
        for (const TluOption *it = TLU_OPTIONS; it->name; it++) {
            TluColumn column = {tlu_arena_own(arena, tlu_option_identifier(it), g_free),
                                it->offset,
                                KINDS[it->type],
                                since,
                                it->type == TLU_MEMBER_RANGE ? 2 : 0,
                                .labels = it->choices,
                                .is_optional = since >= 3};
            g_array_append_vals(columns, &column, it->since == since);
        }
    return schema_of("/settings", sizeof(TluSettings), columns, 1);
}

TluSchema tlu_tuning_schema(TluArena *arena) {
    GArray *columns = tlu_arena_array(arena, sizeof(TluColumn));
    TluColumn column = {"pattern", offsetof(TluTuning, pattern), TLU_COLUMN_TEXT, .since = 2};
    g_array_append_val(columns, column);
    for (int k = 0; tlu_site_option(k + 1); k++) {
        column = (TluColumn){
            tlu_arena_own(arena, tlu_option_identifier(tlu_site_option(k + 1)), g_free),
            offsetof(TluTuning, values) + (size_t)k * sizeof(int64_t), TLU_COLUMN_I64, .since = 2};
        g_array_append_val(columns, column);
    }
    return schema_of("/site_settings", sizeof(TluTuning), columns, 2);
}

// Each list of columns speaks of the type that ROW then names.
#define ADDED(since, name, member, kind, count)                                                    \
    { name, offsetof(ROW, member), TLU_COLUMN_##kind, since, count, .label = NULL }
#define ARRAY(name, member, kind, count) ADDED(1, name, member, kind, count)
#define COLUMN(name, member, kind) ARRAY(name, member, kind, 0)
#define ADDED_ENUM(since, name, member, names)                                                     \
    { name, offsetof(ROW, member), TLU_COLUMN_ENUM, since, 0, .label = (names) }
#define ENUM(name, member, label) ADDED_ENUM(1, name, member, label)
#define ADDED_SCHEMA(since, path, columns)                                                         \
    { path, sizeof(ROW), columns, G_N_ELEMENTS(columns), since }
#define SCHEMA(path, columns) ADDED_SCHEMA(1, path, columns)

#define ROW TluDimension
static const TluColumn DIMENSIONS[] = {COLUMN("name", name, TEXT), COLUMN("extent", extent, I64)};
const TluSchema TLU_DIMENSION_ROWS = SCHEMA("/dimensions", DIMENSIONS);
#undef ROW

#define ROW TluAssumption
static const TluColumn ASSUMPTIONS[] = {
    COLUMN("tensor", tensor, TEXT),
    COLUMN("lo", lo, F64),
    COLUMN("hi", hi, F64),
};
const TluSchema TLU_ASSUMPTION_ROWS = SCHEMA("/assumptions", ASSUMPTIONS);
#undef ROW

#define ROW TluSiteRow
static const TluColumn SITES[] = {
    COLUMN("name", site.name, TEXT),
    ENUM("kind", site.kind, kind_label),
    COLUMN("ops", site.ops, TEXT),
    COLUMN("instructions", site.program.length, U32),
    COLUMN("inputs", site.program.inputs, U32),
    COLUMN("params", site.program.params, U32),
    COLUMN("cell_rank", site.cell_shape.rank, I32),
    ARRAY("cell_shape", site.cell_shape.dims, I64, TLU_MAX_RANK),
    COLUMN("cells", site.cell_count, U32),
    COLUMN("steps", site.step_count, U32),
    COLUMN("first_step", first_step, U64),
    COLUMN("first_input", first_input, U64),
    COLUMN("first_instruction", first_instruction, U64),
    COLUMN("first_cell", first_cell, U64),
    COLUMN("first_param", first_param, U64),
    COLUMN("first_rebase", first_rebase, U64),
    ADDED(2, "keep_bits", site.options.keep_bits, I32, 0),
    ADDED(2, "has_outside", site.has_outside, BOOL, 0),
    ADDED_ENUM(3, "form", site.form, form_label),
    ADDED(3, "ties", site.ties, F64, 0),
};
const TluSchema TLU_SITE_ROWS = SCHEMA("/sites", SITES);
#undef ROW

#define ROW TluSiteInput
static const TluColumn INPUTS[] = {
    COLUMN("tensor", tensor, TEXT),
    COLUMN("cells_of", cells_of, TEXT),
    ENUM("rounding", rule.rounding, rounding_label),
    COLUMN("lsbs_removed", rule.shift, U8),
    COLUMN("index_bits", rule.bits, U8),
    COLUMN("index_signed", rule.is_signed, BOOL),
    ENUM("bias", bias, bias_label),
    COLUMN("assumed", is_assumed, BOOL),
    COLUMN("proved_width", proved_width, U8),
    ADDED(2, "clamped", rule.clamps, BOOL, 0),
    ADDED(3, "follows_one_hot", follows_one_hot, BOOL, 0),
    ADDED(2, "rank", shape.rank, I32, 0),
    ADDED(2, "shape", shape.dims, I64, TLU_MAX_RANK),
};
const TluSchema TLU_INPUT_ROWS = SCHEMA("/inputs", INPUTS);
#undef ROW

#define ROW TluInstruction
static const TluColumn CODE[] = {
    ENUM("op", op, op_label),
    ENUM("precision", precision, precision_label),
    ARRAY("operands", operands, U32, 3),
    COLUMN("value", value, F64),
};
const TluSchema TLU_CODE_ROWS = SCHEMA("/code", CODE);
#undef ROW

#define ROW TluCell
enum { RANGE_ENDS = 2 * TLU_MAX_INPUTS };
static const TluColumn CELLS[] = {
    ARRAY("lo", lo, I64, TLU_MAX_INPUTS),
    ARRAY("hi", hi, I64, TLU_MAX_INPUTS),
    ARRAY("scale", scale, F64, TLU_MAX_INPUTS),
    ARRAY("offset", offset, F64, TLU_MAX_INPUTS),
    COLUMN("output_lo", output.lo, I64),
    COLUMN("output_hi", output.hi, I64),
    COLUMN("table", table, U32),
    ADDED(2, "lsbs_removed", shifts, U8, TLU_MAX_INPUTS),
    ADDED(2, "window", windows, I64, RANGE_ENDS),
    ADDED(2, "proved", proved, I64, RANGE_ENDS),
};
const TluSchema TLU_CELL_ROWS = SCHEMA("/cells", CELLS);
#undef ROW

#define ROW TluRebase
static const TluColumn REBASES[] = {
    COLUMN("multiplier", multiplier, I64),
    COLUMN("shift", shift, I32),
    ENUM("scheme", scheme, scheme_label),
    COLUMN("zero", zero, I64),
    COLUMN("lo", lo, I64),
    COLUMN("hi", hi, I64),
};
const TluSchema TLU_REBASE_ROWS = SCHEMA("/rebases", REBASES);
#undef ROW

#define ROW TluTableRow
static const TluColumn TABLES[] = {
    COLUMN("dataset", dataset, TEXT),           COLUMN("row", row, U64),
    ARRAY("sha256", hash, U8, sizeof(TluHash)), ADDED_ENUM(3, "form", form, form_label),
    ADDED(3, "words", words, U32, 0),           ADDED(3, "exact", is_exact, BOOL, 0),
};
const TluSchema TLU_TABLE_ROWS = SCHEMA("/table_index", TABLES);
#undef ROW

#define ROW TluResultRow
// NOLINTBEGIN(bugprone-macro-parentheses): offsetof takes no parentheses round a member
#define WITNESS(name, member)                                                                      \
    COLUMN(name "_cell", member.cell, U32),                                                        \
        ARRAY(name "_input", member.input, I64, TLU_MAX_INPUTS),                                   \
        COLUMN(name "_expected", member.expected, I64), COLUMN(name "_got", member.got, I64)
// NOLINTEND(bugprone-macro-parentheses)
static const TluColumn RESULTS[] = {
    COLUMN("points", tally.points, U64),
    COLUMN("max_error", tally.max_error, U64),
    COLUMN("overflows", tally.faults[TLU_OVERFLOW], U64),
    COLUMN("undefined", tally.faults[TLU_UNDEFINED], U64),
    COLUMN("escapes", tally.faults[TLU_ESCAPE], U64),
    WITNESS("worst", tally.worst),
    WITNESS("overflow", tally.first[TLU_OVERFLOW]),
    WITNESS("undefined", tally.first[TLU_UNDEFINED]),
    WITNESS("escape", tally.first[TLU_ESCAPE]),
    COLUMN("bins", tally.bins, U32),
    COLUMN("first_bin", first_bin, U64),
};
const TluSchema TLU_RESULT_ROWS = SCHEMA("/results", RESULTS);
const TluSchema TLU_OUTSIDE_ROWS = ADDED_SCHEMA(2, "/outside", RESULTS);
#undef ROW

#define ROW TluDamage
static const TluColumn DAMAGE[] = {
    COLUMN("table", table, U32),       COLUMN("count", count, U32),
    COLUMN("site", place.site, U32),   COLUMN("cell", place.cell, U32),
    COLUMN("entry", first.entry, U32), COLUMN("expected", first.expected, I64),
    COLUMN("got", first.got, I64),
};
const TluSchema TLU_DAMAGE_ROWS = SCHEMA("/wrong_entries", DAMAGE);
#undef ROW

#define ROW TluRemark
static const TluColumn REMARKS[] = {COLUMN("node", node, TEXT), COLUMN("reason", reason, TEXT)};
const TluSchema TLU_SKIPPED_ROWS = SCHEMA("/skipped", REMARKS);
const TluSchema TLU_EDGE_ROWS = SCHEMA("/edges", REMARKS);
const TluSchema TLU_RISK_ROWS = SCHEMA("/risks", REMARKS);
const TluSchema TLU_IDENTITY_ROWS = ADDED_SCHEMA(2, "/identities", REMARKS);
static const TluColumn PREMISES[] = {COLUMN("name", node, TEXT), COLUMN("text", reason, TEXT)};
const TluSchema TLU_PREMISE_ROWS = ADDED_SCHEMA(3, "/premises", PREMISES);
static const TluColumn STEPS[] = {COLUMN("node", node, TEXT), COLUMN("formula", reason, TEXT)};
const TluSchema TLU_STEP_ROWS = SCHEMA("/steps", STEPS);
#undef ROW

#define ROW TluCoverage
static const TluColumn COVERAGE[] = {COLUMN("verified", verified, U32),
                                     COLUMN("total", total, U32)};
const TluSchema TLU_COVERAGE_ROWS = ADDED_SCHEMA(3, "/coverage", COVERAGE);
#undef ROW

static const TluColumn REAL = {.kind = TLU_COLUMN_F64}, COUNT = {.kind = TLU_COLUMN_U64};
const TluSchema TLU_PARAM_ROWS = {"/params", sizeof(double), &REAL, 1, 1};
const TluSchema TLU_HISTOGRAM_ROWS = {"/histograms", sizeof(uint64_t), &COUNT, 1, 1};
const TluSchema TLU_OUTSIDE_HISTOGRAM_ROWS = {"/outside_histograms", sizeof(uint64_t), &COUNT, 1,
                                              2};
