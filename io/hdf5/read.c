#include <inttypes.h>

#include "io/file.h"
#include "io/hdf5/artifact.h"
#include "io/hdf5/net.h"
#include "io/hdf5/sanity.h"
#include "io/hdf5/stream.h"
#include "io/settings.h"
#include "verify/verdict.h"

// A dataset of tables, or that of the forms.
typedef struct {
    hid_t dataset, space;
    TluType type;
    hsize_t dims[2];
} Pool;

struct TluArtifact {
    TluTableStore store;
    const char *path;
    TluRecordFile file;
    bool is_intact;
    TluPlan *plan;
    TluResults *results;
    TluRows rows[TLU_DATASETS];
    uint64_t weight_bytes; // in the file
    const TluTableRow *index;
    GHashTable *pools; // by name
    GByteArray *table;
};

static bool read_records(TluArtifact *self, GError **error) {
    for (TluDataset it = 0; it < TLU_DATASETS; it++) {
        TluSchema schema = tlu_schema(self->plan->arena, it);
        if (!tlu_records_read(&self->file, &schema, self->plan->arena, &self->rows[it], error))
            return false;
    }
    g_auto(TluHandle) weights = H5Dopen2(self->file.id, TLU_WEIGHTS_PATH, H5P_DEFAULT),
                      space = H5Dget_space(weights);
    self->weight_bytes = (uint64_t)MAX(H5Sget_simple_extent_npoints(space), 0);
    return weights >= 0 || H5Lexists(self->file.id, TLU_WEIGHTS_PATH, H5P_DEFAULT) == 0 ||
           tlu_bad_input(error, "its dataset %s cannot be read", TLU_WEIGHTS_PATH);
}

static void copy_list(const TluArtifact *self, TluDataset dataset, GArray *list) {
    g_array_append_vals(list, self->rows[dataset].data, (guint)self->rows[dataset].count);
}

static bool read_hash(const TluArtifact *self, const char *name, TluHash *hash, GError **error) {
    return tlu_hash_parse(tlu_attribute_read_text(self->file.id, name).text, hash) ||
           tlu_bad_input(error, "its attribute '%s' is missing or is not a SHA-256", name);
}

static bool read_settings(TluArtifact *self, GError **error) {
    TluRows rows = self->rows[TLU_SETTINGS_ROWS], tunings = self->rows[TLU_TUNING_ROWS];
    TluSettings *settings = &self->plan->settings;
    if (rows.count)
        *settings = *(TluSettings *)rows.data;
    settings->dimensions = self->rows[TLU_DIMENSION_ROWS].data;
    settings->dimension_count = self->rows[TLU_DIMENSION_ROWS].count;
    settings->assumptions = self->rows[TLU_ASSUMPTION_ROWS].data;
    settings->assumption_count = self->rows[TLU_ASSUMPTION_ROWS].count;
    settings->tunings = tunings.data;
    settings->tuning_count = tunings.count;
    settings->guesses_dimensions = self->file.version < 3;
    settings->has_integer_inputs |= self->file.version < 3;
    bool is_sane = rows.count && tlu_settings_are_sane(settings);
    for (size_t i = 0; i < tunings.count; i++)
        is_sane &= tlu_tuning_resolve((TluTuning *)tunings.data + i);
    if (!is_sane)
        return tlu_bad_input(error, "its settings are out of range");
    return read_hash(self, "model_sha256", &self->plan->recorded_hash, error);
}

static void close_pool(void *data) {
    Pool *pool = data;
    H5Sclose(pool->space);
    H5Dclose(pool->dataset);
    g_free(pool);
}

// The type of the result is unknown if the dataset holds neither tables nor forms.
static const Pool *open_pool(TluArtifact *self, const char *name) {
    Pool *pool = g_hash_table_lookup(self->pools, name);
    if (pool)
        return pool;
    pool = g_new0(Pool, 1);
    g_hash_table_insert(self->pools, (char *)name, pool);
    pool->dataset = H5Dopen2(self->file.id, name, H5P_DEFAULT);
    pool->space = H5Dget_space(pool->dataset);
    g_auto(TluHandle) type = H5Dget_type(pool->dataset);
    bool has_forms = g_str_equal(name, TLU_FORMS_PATH);
    if (H5Sget_simple_extent_ndims(pool->space) != (has_forms ? 1 : 2))
        return pool;
    H5Sget_simple_extent_dims(pool->space, pool->dims, NULL);
    if (has_forms && H5Tequal(type, H5T_STD_I64LE) > 0)
        pool->type = TLU_FORM_WORDS;
    for (const TluType *candidate = TLU_TABLE_TYPES; !has_forms && *candidate; candidate++)
        if (H5Tequal(type, tlu_hdf5_table_type(*candidate)) > 0 &&
            pool->dims[1] <= 1 << TLU_MAX_INDEX_BITS)
            pool->type = *candidate;
    return pool;
}

static bool is_in_pool(const TluTableRow *it, const Pool *pool) {
    enum { MAX_WORDS = 1 << 27 }; // more than a join of the largest parts has
    if (!pool->type || it->row >= pool->dims[0] ||
        (pool->type == TLU_FORM_WORDS) != (it->form != TLU_TABLE))
        return false;
    return !it->form || (it->words && it->words <= MIN(pool->dims[0] - it->row, MAX_WORDS));
}

static bool read_table_index(TluArtifact *self, GError **error) {
    self->index = self->rows[TLU_TABLE_ROWS].data;
    for (size_t i = 0; i < self->rows[TLU_TABLE_ROWS].count; i++) {
        const TluTableRow *it = &self->index[i];
        const Pool *pool = open_pool(self, it->dataset);
        if (!is_in_pool(it, pool))
            return tlu_bad_input(error, "table %zu is not where its index says", i);
        TluStored table = {it->hash, pool->type, it->form ? it->words : (uint32_t)pool->dims[1],
                           i,        it->form,   it->is_exact};
        g_array_append_val(self->plan->tables, table);
    }
    return true;
}

static bool read_sites(TluArtifact *self, GError **error) {
    const TluRows *rows = self->rows;
    const TluSettings *settings = &self->plan->settings;
    TluTuner *tuner = tlu_tuner_new(self->plan->arena, settings->tunings, settings->tuning_count);
    for (size_t i = 0; i < rows[TLU_SITE_ROWS].count; i++) {
        const TluSiteRow *row = tlu_rows_at(&rows[TLU_SITE_ROWS], i, 1);
        TluSite site = row->site;
        const TluSiteInput *own =
            tlu_rows_at(&rows[TLU_INPUT_ROWS], row->first_input, site.program.inputs);
        if (!own || site.program.inputs > TLU_MAX_INPUTS)
            site.program.inputs = 0;
        for (uint32_t k = 0; k < site.program.inputs; k++) {
            site.inputs[k] = own[k];
            site.inputs[k].shape.rank = self->file.version > 1 ? own[k].shape.rank : TLU_UNKNOWN;
        }
        site.program.code =
            tlu_rows_at(&rows[TLU_CODE_ROWS], row->first_instruction, site.program.length);
        site.ideal = (TluProgram){tlu_rows_at(&rows[TLU_CODE_ROWS],
                                              row->first_instruction + site.program.length,
                                              site.ideal.length),
                                  site.ideal.length, site.program.inputs, site.program.params};
        site.steps = tlu_rows_at(&rows[TLU_STEP_ROWS], row->first_step, site.step_count);
        site.cells = tlu_rows_at(&rows[TLU_CELL_ROWS], row->first_cell, site.cell_count);
        site.params = tlu_rows_at(&rows[TLU_PARAM_ROWS], row->first_param,
                                  (uint64_t)site.cell_count * site.program.params);
        if (site.kind == TLU_REBASE_SITE)
            site.rebases = tlu_rows_at(&rows[TLU_REBASE_ROWS], row->first_rebase, site.cell_count);
        if (!tlu_site_admit(self->plan, tuner, &site, error))
            return false;
        g_array_append_val(self->plan->sites, site);
    }
    return tlu_plan_work(self->plan) <= TLU_MAX_POINTS ||
           tlu_bad_input(error, "it has more than 2^62 points");
}

// Before format 3, each site and each skipped node counts as a layer.
static void read_remarks(const TluArtifact *self) {
    TluPlan *plan = self->plan;
    const TluCoverage *coverage = tlu_rows_at(&self->rows[TLU_COVERAGE_ROWS], 0, 1);
    copy_list(self, TLU_SKIPPED_ROWS, plan->skipped);
    copy_list(self, TLU_EDGE_ROWS, plan->edges);
    copy_list(self, TLU_RISK_ROWS, plan->risks);
    copy_list(self, TLU_IDENTITY_ROWS, plan->identities);
    copy_list(self, TLU_PREMISE_ROWS, plan->premises);
    plan->coverage = coverage
                         ? *coverage
                         : (TluCoverage){plan->sites->len, plan->sites->len + plan->skipped->len};
}

static bool read_tallies(TluArtifact *self, TluDataset dataset, TluDataset bins, GArray *tallies,
                         GError **error) {
    for (guint i = 0; i < tallies->len; i++) {
        TluResultRow *row = tlu_rows_at(&self->rows[dataset], i, 1);
        if (row)
            row->tally.histogram = tlu_rows_at(&self->rows[bins], row->first_bin, row->tally.bins);
        if (!row || !row->tally.histogram)
            return tlu_bad_input(error, "site '%s' has no results",
                                 tlu_plan_site(self->plan, i)->name);
        tlu_tally_merge(&g_array_index(tallies, TluTally, i), &row->tally);
    }
    return true;
}

static bool read_results(TluArtifact *self, GError **error) {
    guint sites = self->plan->sites->len;
    TluResults *results = self->results = tlu_results_new(sites);
    if (!read_tallies(self, TLU_RESULT_ROWS, TLU_HISTOGRAM_ROWS, results->tallies, error) ||
        (self->file.version > 1 && !read_tallies(self, TLU_OUTSIDE_ROWS, TLU_OUTSIDE_HISTOGRAM_ROWS,
                                                 results->outside, error)))
        return false;
    read_remarks(self);
    copy_list(self, TLU_DAMAGE_ROWS, results->damage);
    for (guint i = 0; i < self->results->damage->len; i++) {
        const TluDamage *damage = &g_array_index(self->results->damage, TluDamage, i);
        if (damage->place.site >= sites || damage->table >= self->plan->tables->len)
            return tlu_bad_input(error,
                                 "it records a wrong entry in a site or table that it lacks");
    }
    return read_hash(self, "digest", &self->results->digest, error);
}

static bool read_seal(TluArtifact *self, GError **error) {
    tlu_hasher_add(self->file.seal, &self->plan->recorded_hash, sizeof(TluHash));
    TluHash found = tlu_hasher_finish(self->file.seal), recorded;
    if (!read_hash(self, "seal", &recorded, error))
        return false;
    self->is_intact = tlu_hash_equal(&found, &recorded) &&
                      strcmp(tlu_attribute_read_text(self->file.id, "verdict").text,
                             tlu_verdict(self->plan, self->results)) == 0;
    return true;
}

static bool read_row(const Pool *pool, uint64_t row, void *entries) {
    hsize_t extent[] = {1, pool->dims[1]};
    g_auto(TluHandle) memory = H5Screate_simple(2, extent, NULL);
    H5Sselect_hyperslab(pool->space, H5S_SELECT_SET, (hsize_t[]){row, 0}, NULL, extent, NULL);
    return H5Dread(pool->dataset, tlu_hdf5_table_type(pool->type), memory, pool->space, H5P_DEFAULT,
                   entries) >= 0;
}

static bool fetch(TluTableStore *store, const TluStored *table, TluPacked *packed, GError **error) {
    TluArtifact *self = (TluArtifact *)store;
    const TluTableRow *place = &self->index[table->place];
    const Pool *pool = open_pool(self, place->dataset);
    size_t size = table->entries * tlu_type_size(table->type);
    uint8_t *data = g_byte_array_set_size(self->table, (guint)size)->data;
    *packed = (TluPacked){table->type, table->entries, false, size, data};
    return (place->form
                ? tlu_stream_read(pool->dataset, H5T_STD_I64LE, place->row, place->words, data)
                : read_row(pool, place->row, data)) ||
           tlu_bad_input(error, "row %" PRIu64 " of %s is unreadable", place->row, place->dataset);
}

static bool open_file(TluArtifact *self, GError **error) {
    g_autoptr(GBytes) contents = tlu_file_map(self->path, error);
    if (!contents)
        return false;
    tlu_hdf5_start();
    if (H5Fis_hdf5(self->path) <= 0)
        return tlu_bad_input(error, "%s is %s; `tluforge compile` makes an artifact from a model",
                             self->path, g_bytes_get_size(contents) ? "not an HDF5 file" : "empty");
    g_auto(TluHandle) access = tlu_hdf5_access();
    H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST);
    self->file.id = H5Fopen(self->path, H5F_ACC_RDONLY, access);
    if (self->file.id < 0)
        return tlu_bad_input(error, "%s is cut short or damaged; compile it again", self->path);
    int version = 0;
    if (strcmp(tlu_attribute_read_text(self->file.id, "format").text, TLU_FORMAT) != 0 ||
        !tlu_attribute_read(self->file.id, "format_version", H5T_NATIVE_INT, &version) ||
        version < 1)
        return tlu_bad_input(error, "%s is an HDF5 file, but not an artifact of tluforge",
                             self->path);
    self->file.version = version;
    return version <= TLU_FORMAT_VERSION ||
           tlu_bad_input(error,
                         "%s has format version %d, and this tluforge reads up to %d; upgrade it",
                         self->path, version, TLU_FORMAT_VERSION);
}

bool tlu_artifact_blame(const char *path, GError **error) {
    if (error && tlu_error_status(*error) == TLU_BAD_INPUT)
        g_prefix_error(error, "%s is damaged, and must be compiled again: ", path);
    return false;
}

TluArtifact *tlu_artifact_open(const char *path, GError **error) {
    g_autoptr(TluArtifact) self = g_new(TluArtifact, 1);
    *self = (TluArtifact){
        .store = {fetch},
        .file = {H5I_INVALID_HID, .seal = tlu_hasher_new()},
        .plan = tlu_plan_new(&TLU_DEFAULT_SETTINGS),
        .pools = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, close_pool),
        .table = g_byte_array_new(),
    };
    self->path = tlu_arena_printf(self->plan->arena, "%s", path);
    if (!open_file(self, error))
        return NULL;
    if (read_records(self, error) && read_settings(self, error) && read_table_index(self, error) &&
        read_sites(self, error) && read_results(self, error) && read_seal(self, error))
        return g_steal_pointer(&self);
    tlu_artifact_blame(path, error);
    return NULL;
}

void tlu_artifact_free(TluArtifact *artifact) {
    if (!artifact)
        return;
    g_hash_table_unref(artifact->pools);
    if (artifact->file.id >= 0)
        H5Fclose(artifact->file.id);
    tlu_hasher_free(artifact->file.seal);
    g_byte_array_unref(artifact->table);
    tlu_results_free(artifact->results);
    tlu_plan_free(artifact->plan);
    g_free(artifact);
}

TluPlan *tlu_artifact_plan(const TluArtifact *artifact) {
    return artifact->plan;
}

const TluResults *tlu_artifact_results(const TluArtifact *artifact) {
    return artifact->results;
}

bool tlu_artifact_is_intact(const TluArtifact *artifact) {
    return artifact->is_intact;
}

TluTableStore *tlu_artifact_store(TluArtifact *artifact) {
    return &artifact->store;
}

const char *tlu_artifact_place(const TluArtifact *artifact, uint32_t table, uint64_t *row) {
    *row = artifact->index[table].row;
    return artifact->index[table].dataset;
}

TluArtifact *tlu_artifact_open_intact(const char *path, GError **error) {
    g_autoptr(TluArtifact) artifact = tlu_artifact_open(path, error);
    if (!artifact || tlu_artifact_is_intact(artifact))
        return g_steal_pointer(&artifact);
    return tlu_error_set(error, TLU_BAD_INPUT,
                         "%s was changed after it was written; compile it again", path);
}

bool tlu_artifact_has_net(const TluArtifact *artifact) {
    return artifact->file.version >= 3;
}

bool tlu_artifact_has_weights(const TluArtifact *artifact) {
    return tlu_artifact_has_net(artifact) && artifact->weight_bytes > 0;
}

// Weights are read in place, unless another tool has compressed them.
static bool read_weights(const TluArtifact *self, GError **error) {
    TluArena *arena = self->plan->arena;
    GBytes *file = tlu_arena_own(arena, tlu_file_map(self->path, error), g_bytes_unref);
    if (!file)
        return false;
    g_auto(TluHandle) dataset = H5Dopen2(self->file.id, TLU_WEIGHTS_PATH, H5P_DEFAULT);
    uint64_t size = self->weight_bytes;
    TluRows bytes = {(void *)g_bytes_get_data(file, NULL), g_bytes_get_size(file), 1};
    const char *mapped = tlu_rows_at(&bytes, H5Dget_offset(dataset), size);
    char *copy = mapped ? NULL : tlu_arena_try_alloc(arena, size, 1);
    if (!mapped &&
        (!copy || H5Dread(dataset, H5T_STD_U8LE, H5S_ALL, H5S_ALL, H5P_DEFAULT, copy) < 0))
        return tlu_arena_check(arena, error) && tlu_bad_input(error, "its weights are unreadable");
    return tlu_weights_place(self->rows, mapped ? mapped : copy, size, mapped, error);
}

const TluNet *tlu_artifact_net(TluArtifact *artifact, GError **error) {
    TluPlan *plan = artifact->plan;
    if (!tlu_artifact_has_net(artifact))
        tlu_error_set(error, TLU_BAD_INPUT,
                      "%s has format %d, which stores no net; compile it again", artifact->path,
                      artifact->file.version);
    else if (!plan->net && ((artifact->weight_bytes && !read_weights(artifact, error)) ||
                            !(plan->net = tlu_net_unpack(artifact->rows, plan, error))))
        tlu_artifact_blame(artifact->path, error);
    plan->net_arena = plan->net ? plan->net->arena : NULL;
    return plan->net;
}

bool tlu_artifact_weights_are_intact(const TluArtifact *artifact) {
    return tlu_weights_have_hashes(artifact->rows);
}

const char *tlu_artifact_compare_nets(const TluArtifact *a, const TluArtifact *b) {
    return tlu_artifact_has_net(a) && tlu_artifact_has_net(b)
               ? tlu_net_rows_compare(a->rows, b->rows, false)
               : NULL;
}

void tlu_artifact_check_model(const TluArtifact *artifact, TluPlan *derived, TluResults *results) {
    guint before = results->discrepancies->len;
    tlu_check_model(artifact->plan, derived, results);
    if (results->discrepancies->len > before || !tlu_artifact_has_net(artifact))
        return;
    const char *part = tlu_net_rows_compare(artifact->rows,
                                            tlu_packed_net_rows(tlu_net_pack(derived, true)), true);
    if (part)
        g_ptr_array_add(results->discrepancies,
                        g_strdup_printf("the %s of its net are not the model's", part));
}
