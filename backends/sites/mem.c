// Files for $readmemh, the Verilog that reads them, and a test bench with vectors at the places
// where a mistake in an index or a rounding would show.
#include <inttypes.h>

#include "backends/arrays.h"
#include "backends/export.h"
#include "io/batch.h"
#include "modules.v.h"

// The vectors try about MANY_STEPS steps of each site, and at least FEW_STEPS of each cell.
enum { FEW_STEPS = 4, MANY_STEPS = 1024 };

typedef struct {
    const TluLoaded *loaded;
    GString *text;
    uint64_t count;
    uint32_t cell;
    int64_t inputs[TLU_MAX_INPUTS];
} Vectors;

static int64_t result_at(Vectors *self, uint32_t axis, int64_t x) {
    self->inputs[axis] = x;
    return tlu_loaded_apply(self->loaded, self->cell, self->inputs);
}

static void add_vector(Vectors *self, uint32_t axis, int64_t x) {
    uint64_t result = (uint64_t)result_at(self, axis, x);
    g_string_append_printf(self->text, "%x %" PRIx64 " %" PRIx64 " %" PRIx64 "\n", self->cell,
                           (uint64_t)self->inputs[0], (uint64_t)self->inputs[1], result);
    self->count++;
}

// If the ends of `part` have different results, adds the inputs either side of a step between them,
// and returns those. The search keeps near the low end, or near the high one.
static TluRange add_step(Vectors *self, uint32_t axis, TluRange part, bool leans_high) {
    int64_t ends[] = {result_at(self, axis, part.lo), result_at(self, axis, part.hi)};
    if (ends[0] == ends[1])
        return part;
    while (part.hi - part.lo > 1) {
        int64_t middle = part.lo + (part.hi - part.lo) / 2;
        *((result_at(self, axis, middle) == ends[leans_high]) == leans_high ? &part.hi : &part.lo) =
            middle;
    }
    add_vector(self, axis, part.lo);
    add_vector(self, axis, part.hi);
    return part;
}

// Adds both ends of the line, its first and last steps, and others spread between those.
static void add_line(Vectors *self, uint32_t axis, TluRange line, int64_t steps) {
    add_vector(self, axis, line.lo);
    add_vector(self, axis, line.hi);
    int64_t first = add_step(self, axis, line, false).lo,
            last = add_step(self, axis, line, true).hi;
    int64_t stride = (last - first) / steps + 1;
    for (int64_t x = first; x < last; x += stride)
        add_step(self, axis, (TluRange){x, MIN(x + stride, last)}, false);
}

// A join may saturate all along the edges of its domain, so it has a line through the middle too.
static void add_cell(Vectors *self) {
    const TluSite *site = self->loaded->site;
    const TluCell *cell = &site->cells[self->cell];
    uint32_t inputs = site->program.inputs, lines = inputs + tlu_form_is_join(site->form);
    for (uint32_t axis = 0; axis < inputs; axis++) {
        TluRange other = tlu_cell_domain(cell, !axis);
        int64_t places[] = {other.lo, other.hi, other.lo + (other.hi - other.lo) / 2};
        for (uint32_t line = 0; line < lines; line++) {
            self->inputs[!axis] = places[line];
            add_line(self, axis, tlu_cell_verified(site, self->cell, axis),
                     MAX(MANY_STEPS / site->cell_count, FEW_STEPS));
        }
    }
}

static bool save(const TluSiteExport *self, TluOutputKind kind, const char *suffix,
                 const char *text, GError **error) {
    g_autofree char *name = g_strconcat(self->name, suffix, NULL);
    g_autofree char *path = g_build_filename(self->request->path, name, NULL);
    return tlu_output_check(path, kind, error) &&
           tlu_batch_add(self->request->batch, path, text, strlen(text), error);
}

// Each row of a matrix goes on one line.
static bool save_words(const TluSiteExport *self, const char *suffix, const TluTensor *words,
                       int bits, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t columns = words->shape.rank > 1 ? words->shape.dims[1] : 1;
    for (int64_t i = 0; i < words->count; i++) {
        char word[20];
        g_snprintf(word, sizeof word, "%0*" PRIx64 "%c", (bits + 3) / 4,
                   (uint64_t)tlu_tensor_get_int(words, i) & UINT64_MAX >> (64 - bits),
                   (i + 1) % columns ? ' ' : '\n');
        g_string_append(text, word);
    }
    return save(self, TLU_OUTPUT_MEMORY, suffix, text->str, error);
}

// This and the next save a site's words, and give the bench its module with the parameters.
static bool save_table_or_rebase(const TluSiteExport *self, GError **error) {
    const TluLoaded *loaded = self->loaded;
    const TluSite *site = loaded->site;
    const TluTensor *rules = tlu_cell_rules(self->arena, site);
    int width = tlu_range_width(loaded->range);
    g_string_append_printf(self->text, "    tluforge_%s #(.NAME(\"%s\"), .RULES(%" PRId64 "), ",
                           tlu_site_kind_name(site), self->name, rules->shape.dims[0]);
    if (site->rebases)
        g_string_append_printf(self->text, ".SCHEME(\"%s\"))", TLU_SCHEMES[site->rebases->scheme]);
    else
        g_string_append_printf(
            self->text,
            ".CELLS(%u), .TABLES(%u), .ENTRIES(%u),\n        .SECOND_BITS(%d), .WIDTH(%d), .SIGNED(%d))",
            site->cell_count, loaded->count, loaded->entries, site->inputs[1].rule.bits, width,
            loaded->range.lo < 0);
    return save_words(self, ".rules.mem", rules, 64, error) &&
           (site->rebases || save_words(self, ".tables.mem", loaded->values, width, error));
}

static bool save_forms(const TluSiteExport *self, GError **error) {
    const TluSite *site = self->loaded->site;
    TluFormArrays arrays = tlu_form_arrays(self->arena, self->loaded);
    g_string_append_printf(
        self->text,
        "    tluforge_form #(.NAME(\"%s\"), .CELLS(%u), .FORMS(%u), .JOIN(\"%s\"),\n"
        "        .HEIGHTS(%" PRId64 "), .WIDTH(%d), .DEPTH(%u))",
        self->name, site->cell_count, self->loaded->count,
        tlu_form_is_join(site->form) ? TLU_FORM_KINDS[site->form] : "none", arrays.heights->count,
        arrays.height_bits, g_bit_storage(arrays.most_thresholds));
    return save_words(self, ".rules.mem", arrays.rules, 64, error) &&
           save_words(self, ".heights.mem", arrays.heights, arrays.height_bits, error);
}

static bool save_site(const TluSiteExport *self, GError **error) {
    const TluLoaded *loaded = self->loaded;
    const char *name = self->name;
    TluTensor map = tlu_loaded_map(loaded);
    g_autoptr(GString) text = g_string_new("// cell, two inputs, result\n");
    Vectors vectors = {loaded, .text = text};
    for (; vectors.cell < loaded->site->cell_count; vectors.cell++)
        add_cell(&vectors);
    g_string_append_printf(
        self->text,
        "\n    // %s\n    wire [31:0] %s$cell;\n    wire signed [63:0] %s$x, %s$y, %s$result;\n",
        self->caption, name, name, name, name);
    if (!(loaded->forms ? save_forms : save_table_or_rebase)(self, error))
        return false;
    const char *ports =
        tlu_arena_printf(self->arena, "(%s$cell, %s$x, %s$y, %s$result)", name, name, name, name);
    g_string_append_printf(self->text,
                           "\n        %s %s;\n    tluforge_test #(.NAME(\"%s\"), .VECTORS(%" PRIu64
                           "))\n        %s$test %s;\n",
                           name, ports, name, vectors.count, name, ports);
    return (loaded->site->rebases || save_words(self, ".map.mem", &map, 32, error)) &&
           save(self, TLU_OUTPUT_MEMORY, ".vectors.mem", text->str, error);
}

static bool write_mem(TluExportRequest *request, GError **error) {
    g_autoptr(GString) bench = g_string_new(NULL);
    TluSiteExport all = {request, .name = "", .text = bench};
    g_string_printf(
        bench,
        "// %s\n// In this folder: iverilog -s bench -o bench bench.v tluforge.v && vvp bench\nmodule bench;",
        tlu_export_credit(request));
    return tlu_batch_make_folder(request->batch, request->path, error) &&
           tlu_export_sites(all, "site", save_site, error) &&
           save(&all, TLU_OUTPUT_MODULES, "tluforge.v", MODULES_V, error) &&
           save(&all, TLU_OUTPUT_BENCH, "bench.v", g_string_append(bench, "endmodule\n")->str,
                error);
}

const TluFormat TLU_MEM_FORMAT = {"mem", write_mem, .is_folder = true};
