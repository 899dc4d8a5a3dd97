#include "io/hdf5/schema.h"

static const char *rounding_label(int value) {
    return value <= TLU_APPROXIMATE ? TLU_ROUNDINGS[value] : NULL;
}

static const char *entries_label(int value) {
    return value <= TLU_MINIMAX ? TLU_ENTRY_KINDS[value] : NULL;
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

static const char *tolerance_label(int value) {
    return value <= TLU_SHARE_OF_SPAN ? TLU_TOLERANCES[value] : NULL;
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

// Each list of columns speaks of the type that ROW then names.
#define ADDED(since, name, member, kind, count)                                                    \
    { name, offsetof(ROW, member), TLU_COLUMN_##kind, since, count, NULL }
#define ARRAY(name, member, kind, count) ADDED(1, name, member, kind, count)
#define COLUMN(name, member, kind) ARRAY(name, member, kind, 0)
#define ADDED_ENUM(since, name, member, label)                                                     \
    { name, offsetof(ROW, member), TLU_COLUMN_ENUM, since, 0, label }
#define ENUM(name, member, label) ADDED_ENUM(1, name, member, label)
#define ADDED_SCHEMA(since, path, columns)                                                         \
    { path, sizeof(ROW), columns, G_N_ELEMENTS(columns), since }
#define SCHEMA(path, columns) ADDED_SCHEMA(1, path, columns)

#define ROW TluSettings
static const TluColumn SETTINGS[] = {
    COLUMN("keep_bits", index.keep_bits, I32),
    COLUMN("max_index_bits", index.max_index_bits, I32),
    ENUM("rounding", index.rounding, rounding_label),
    COLUMN("overflow_protection", index.protects, BOOL),
    COLUMN("fuse", fuses, BOOL),
    COLUMN("max_error", policy.max_error, I64),
    COLUMN("allow_undefined", policy.allows_undefined, BOOL),
    COLUMN("fail_on_skipped", policy.fails_on_skipped, BOOL),
    ENUM("rebase", scheme, scheme_label),
    COLUMN("limit_bits", limit_bits, I32),
    COLUMN("fixed_point", fixed.is_on, BOOL),
    COLUMN("scale", fixed.scale, I32),
    COLUMN("param_scale", fixed.param_scale, I32),
    COLUMN("rebase_multiplier", fixed.multiplier, I32),
    COLUMN("target_scale", fixed.target, I32),
    COLUMN("ezkl_settings", ezkl.text, TEXT),
    ARRAY("lookup_range", ezkl.lookup_range, I64, 2),
    COLUMN("decomp_base", ezkl.base, I64),
    COLUMN("decomp_legs", ezkl.legs, I64),
    ADDED(2, "auto", index.is_auto, BOOL, 0),
    ADDED(2, "clamp", index.clamps, BOOL, 0),
    ADDED_ENUM(2, "entries", index.entries, entries_label),
    ADDED(3, "exact", index.is_exact, BOOL, 0),
    ADDED(3, "thresholds", index.needs_thresholds, BOOL, 0),
    ADDED_ENUM(3, "tolerance", policy.tolerance, tolerance_label),
    ADDED(3, "integer_inputs", has_integer_inputs, BOOL, 0),
};
const TluSchema TLU_SETTINGS_ROWS = SCHEMA("/settings", SETTINGS);
#undef ROW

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

#define ROW TluTuning
static const TluColumn TUNINGS[] = {
    COLUMN("pattern", pattern, TEXT),
    COLUMN("keep_bits", values[TLU_TUNE_KEEP_BITS], I64),
    COLUMN("rounding", values[TLU_TUNE_ROUNDING], I64),
    COLUMN("max_index_bits", values[TLU_TUNE_MAX_INDEX_BITS], I64),
    COLUMN("overflow_protection", values[TLU_TUNE_PROTECTION], I64),
    COLUMN("clamp", values[TLU_TUNE_CLAMP], I64),
    COLUMN("entries", values[TLU_TUNE_ENTRIES], I64),
    COLUMN("max_error", values[TLU_TUNE_MAX_ERROR], I64),
};
const TluSchema TLU_TUNING_ROWS = ADDED_SCHEMA(2, "/site_settings", TUNINGS);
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
