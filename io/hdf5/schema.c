#include "io/hdf5/schema.h"

#include "io/option_table.h"
#include "src/net/op.h"

static const char *const SITE_KINDS[] = {"lookup", "rebase", "form", NULL};

static const char *op_label(int value) {
    return value < TLU_PRIMITIVES ? tlu_primitive_name(value) : NULL;
}

static const char *precision_label(int value) {
    return value < TLU_PRECISIONS ? tlu_precision_name(value) : NULL;
}

static const char *net_op_label(int value) {
    return value < TLU_NET_OPS ? tlu_net_op(value)->name : NULL;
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

// An option can be added without a new format, so a file may lack one that format 3 added.
static void add_settings(TluArena *arena, GArray *columns) {
    static const TluColumnKind KINDS[] = {
        [TLU_MEMBER_BOOL] = TLU_COLUMN_BOOL, [TLU_MEMBER_CHOICE] = TLU_COLUMN_U8,
        [TLU_MEMBER_INT32] = TLU_COLUMN_I32, [TLU_MEMBER_INT64] = TLU_COLUMN_I64,
        [TLU_MEMBER_RANGE] = TLU_COLUMN_I64, [TLU_MEMBER_TEXT] = TLU_COLUMN_TEXT};
    for (int since = 1; since <= TLU_FORMAT_VERSION; since++)
        for (const TluOption *it = TLU_OPTIONS; it->name; it++) {
            if (it->since != since)
                continue;
            TluColumn column = {tlu_arena_own(arena, tlu_option_identifier(it), g_free),
                                it->offset,
                                KINDS[it->type],
                                it->type == TLU_MEMBER_RANGE ? sizeof(TluRange) : 0,
                                since,
                                it->type == TLU_MEMBER_CHOICE ? it->choices : NULL,
                                .is_optional = since >= 3};
            g_array_append_val(columns, column);
        }
}

static void add_site_settings(TluArena *arena, GArray *columns) {
    for (int k = 0; tlu_site_option(k + 1); k++) {
        TluColumn column = {
            tlu_arena_own(arena, tlu_option_identifier(tlu_site_option(k + 1)), g_free),
            offsetof(TluTuning, values) + (size_t)k * sizeof(int64_t), .kind = TLU_COLUMN_I64};
        g_array_append_val(columns, column);
    }
}

// A member's C type decides the kind of its column. Each column is a member of the type that ROW
// names at that point.
// clang-format off
#define KIND(value) _Generic(value, bool: TLU_COLUMN_BOOL, const char *: TLU_COLUMN_TEXT,          \
    uint8_t: TLU_COLUMN_U8, uint8_t *: TLU_COLUMN_U8, int32_t: TLU_COLUMN_I32,                     \
    uint32_t: TLU_COLUMN_U32, uint32_t *: TLU_COLUMN_U32, uint64_t: TLU_COLUMN_U64,                \
    int64_t: TLU_COLUMN_I64, int64_t *: TLU_COLUMN_I64, TluRange *: TLU_COLUMN_I64,                \
    double: TLU_COLUMN_F64, double *: TLU_COLUMN_F64)
// NOLINTBEGIN(bugprone-macro-parentheses): a member cannot stand in parentheses
#define COLUMN(name, member, ...) \
    {name, offsetof(ROW, member), KIND(((ROW *)0)->member), .size = sizeof((ROW *)0)->member, __VA_ARGS__}
#define FIELD(member, ...) COLUMN(#member, member, __VA_ARGS__)
#define POINT(name, member, ...)                                                                 \
    COLUMN(name "_cell", member.cell, __VA_ARGS__), COLUMN(name "_input", member.input, __VA_ARGS__), \
    COLUMN(name "_expected", member.expected, __VA_ARGS__), COLUMN(name "_got", member.got, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
#define RECORDS(path, since, ...) \
    {path, sizeof(ROW), (TluColumn[]){__VA_ARGS__}, sizeof((TluColumn[]){__VA_ARGS__}) / sizeof(TluColumn), since}
#define NUMBERS(path, since, Type) \
    {path, sizeof(Type), &(TluColumn){.kind = KIND((Type)0), sizeof(Type)}, 1, since}
// clang-format on

#define INSTRUCTION                                                                                \
    FIELD(op, .label = op_label), FIELD(precision, .label = precision_label), FIELD(operands),     \
        FIELD(value)
#define TALLY                                                                                      \
    COLUMN("points", tally.points), COLUMN("max_error", tally.max_error),                          \
        COLUMN("overflows", tally.faults[TLU_OVERFLOW]),                                           \
        COLUMN("undefined", tally.faults[TLU_UNDEFINED]),                                          \
        COLUMN("escapes", tally.faults[TLU_ESCAPE]), POINT("worst", tally.worst),                  \
        POINT("overflow", tally.first[TLU_OVERFLOW]),                                              \
        POINT("undefined", tally.first[TLU_UNDEFINED]), POINT("escape", tally.first[TLU_ESCAPE]),  \
        COLUMN("bins", tally.bins), FIELD(first_bin)

static const TluSchema SCHEMAS[TLU_DATASETS] = {
    [TLU_SETTINGS_ROWS] = {"/settings", sizeof(TluSettings), .since = 1},
#define ROW TluTuning
    [TLU_TUNING_ROWS] = RECORDS("/site_settings", 2, FIELD(pattern)),
#undef ROW
#define ROW TluDimension
    [TLU_DIMENSION_ROWS] = RECORDS("/dimensions", 1, FIELD(name), FIELD(extent)),
#undef ROW
#define ROW TluAssumption
    [TLU_ASSUMPTION_ROWS] = RECORDS("/assumptions", 1, FIELD(tensor), FIELD(lo), FIELD(hi)),
#undef ROW
#define ROW TluTableRow
    [TLU_TABLE_ROWS] =
        RECORDS("/table_index", 1, FIELD(dataset), FIELD(row), COLUMN("sha256", hash.bytes),
                FIELD(form, 3, TLU_FORM_KINDS), FIELD(words, 3), COLUMN("exact", is_exact, 3)),
#undef ROW
#define ROW TluSiteRow
    [TLU_SITE_ROWS] = RECORDS(
        "/sites", 1, COLUMN("name", site.name), COLUMN("kind", site.kind, 1, SITE_KINDS),
        COLUMN("ops", site.ops), COLUMN("instructions", site.program.length),
        COLUMN("inputs", site.program.inputs), COLUMN("params", site.program.params),
        COLUMN("cell_rank", site.cell_shape.rank), COLUMN("cell_shape", site.cell_shape.dims),
        COLUMN("cells", site.cell_count), COLUMN("steps", site.step_count), FIELD(first_step),
        FIELD(first_input), FIELD(first_instruction), FIELD(first_cell), FIELD(first_param),
        FIELD(first_rebase), COLUMN("keep_bits", site.options.keep_bits, 2),
        COLUMN("has_outside", site.has_outside, 2), COLUMN("form", site.form, 3, TLU_FORM_KINDS),
        COLUMN("ties", site.ties, 3), COLUMN("ideal_instructions", site.ideal.length, 3),
        COLUMN("inner", site.is_inner, 3), COLUMN("slack", site.slack, 3),
        COLUMN("drift", site.drift, 3)),
#undef ROW
#define ROW TluSiteInput
    [TLU_INPUT_ROWS] = RECORDS("/inputs", 1, FIELD(tensor), FIELD(cells_of),
                               COLUMN("rounding", rule.rounding, 1, TLU_ROUNDINGS),
                               COLUMN("lsbs_removed", rule.shift), COLUMN("index_bits", rule.bits),
                               COLUMN("index_signed", rule.is_signed), FIELD(bias, 1, TLU_BIASES),
                               COLUMN("assumed", is_assumed), FIELD(proved_width),
                               COLUMN("clamped", rule.clamps, 2), FIELD(follows_one_hot, 3),
                               COLUMN("rank", shape.rank, 2), COLUMN("shape", shape.dims, 2)),
#undef ROW
#define ROW TluInstruction
    [TLU_CODE_ROWS] = RECORDS("/code", 1, INSTRUCTION),
    [TLU_NET_CODE_ROWS] = RECORDS("/net_code", 3, INSTRUCTION),
#undef ROW
#define ROW TluCell
    [TLU_CELL_ROWS] =
        RECORDS("/cells", 1, FIELD(lo), FIELD(hi), FIELD(scale), FIELD(offset),
                COLUMN("output_lo", output.lo), COLUMN("output_hi", output.hi), FIELD(table),
                COLUMN("lsbs_removed", shifts, 2), COLUMN("window", windows, 2), FIELD(proved, 2)),
#undef ROW
#define ROW TluRebase
    [TLU_REBASE_ROWS] = RECORDS("/rebases", 1, FIELD(multiplier), FIELD(shift),
                                FIELD(scheme, 1, TLU_SCHEMES), FIELD(zero), FIELD(lo), FIELD(hi)),
#undef ROW
#define ROW TluRemark
    [TLU_STEP_ROWS] = RECORDS("/steps", 1, FIELD(node), COLUMN("formula", reason)),
    [TLU_SKIPPED_ROWS] = RECORDS("/skipped", 1, FIELD(node), FIELD(reason)),
    [TLU_EDGE_ROWS] = RECORDS("/edges", 1, FIELD(node), FIELD(reason)),
    [TLU_RISK_ROWS] = RECORDS("/risks", 1, FIELD(node), FIELD(reason)),
    [TLU_IDENTITY_ROWS] = RECORDS("/identities", 2, FIELD(node), FIELD(reason)),
    [TLU_PREMISE_ROWS] = RECORDS("/premises", 3, COLUMN("name", node), COLUMN("text", reason)),
#undef ROW
#define ROW TluCoverage
    [TLU_COVERAGE_ROWS] = RECORDS("/coverage", 3, FIELD(verified), FIELD(total)),
#undef ROW
#define ROW TluResultRow
    [TLU_RESULT_ROWS] = RECORDS("/results", 1, TALLY, COLUMN("max_distance", tally.distance.max, 3),
                                COLUMN("distant", tally.distance.points, 3),
                                POINT("distance", tally.distance.worst, 3)),
    [TLU_OUTSIDE_ROWS] = RECORDS("/outside", 2, TALLY),
#undef ROW
#define ROW TluDamage
    [TLU_DAMAGE_ROWS] =
        RECORDS("/wrong_entries", 1, FIELD(table), FIELD(count), COLUMN("site", place.site),
                COLUMN("cell", place.cell), COLUMN("entry", first.entry),
                COLUMN("expected", first.expected), COLUMN("got", first.got)),
#undef ROW
#define ROW TluNodeRow
    [TLU_NODE_ROWS] = RECORDS("/net_nodes", 3, FIELD(op, .label = net_op_label), FIELD(variant),
                              FIELD(is_tensor), FIELD(has_label), FIELD(type), FIELD(element_type),
                              FIELD(rank), FIELD(operands), FIELD(attributes), FIELD(batch_axes),
                              FIELD(instructions), FIELD(spelt_inputs), FIELD(weights)),
#undef ROW
#define ROW TluNetSymbol
    [TLU_SYMBOL_ROWS] = RECORDS("/net_symbols", 3, FIELD(input), FIELD(axis), FIELD(extent)),
#undef ROW
#define ROW TluHazardRow
    [TLU_HAZARD_ROWS] = RECORDS("/net_hazards", 3, FIELD(risk), FIELD(node), FIELD(lo), FIELD(hi)),
#undef ROW
#define ROW TluWeightRow
    [TLU_WEIGHT_ROWS] = RECORDS("/weight_index", 3, FIELD(size), COLUMN("sha256", hash.bytes)),
#undef ROW
    [TLU_PARAM_ROWS] = NUMBERS("/params", 1, double),
    [TLU_HISTOGRAM_ROWS] = NUMBERS("/histograms", 1, uint64_t),
    [TLU_OUTSIDE_HISTOGRAM_ROWS] = NUMBERS("/outside_histograms", 2, uint64_t),
    [TLU_WORD_ROWS] = NUMBERS("/net_words", 3, int64_t),
    [TLU_TEXT_ROWS] = NUMBERS("/net_texts", 3, uint8_t),
    [TLU_OUTPUT_ROWS] = NUMBERS("/net_outputs", 3, uint32_t),
};

TluSchema tlu_schema(TluArena *arena, TluDataset dataset) {
    TluSchema schema = SCHEMAS[dataset];
    if (dataset != TLU_SETTINGS_ROWS && dataset != TLU_TUNING_ROWS)
        return schema;
    GArray *columns = tlu_arena_array(arena, sizeof(TluColumn));
    g_array_append_vals(columns, schema.columns, (guint)schema.column_count);
    (dataset == TLU_SETTINGS_ROWS ? add_settings : add_site_settings)(arena, columns);
    schema.columns = (TluColumn *)columns->data;
    schema.column_count = columns->len;
    return schema;
}
