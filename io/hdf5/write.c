#include <errno.h>

#include "io/file.h"
#include "io/hdf5/artifact.h"
#include "io/hdf5/net.h"
#include "io/hdf5/stream.h"
#include "verify/verdict.h"

// The rows of each dataset are gathered as parts, which point into the plan and the results.
typedef struct {
    TluArena *arena;
    GArray *parts[TLU_DATASETS]; // TluRows
    uint64_t counts[TLU_DATASETS];
} Writer;

// Returns the number that the first of the rows will have in the dataset.
static uint64_t add(Writer *self, TluDataset dataset, const void *rows, size_t count) {
    g_array_append_vals(self->parts[dataset], &(TluRows){(void *)rows, .count = count}, count > 0);
    return (self->counts[dataset] += count) - count;
}

static void add_list(Writer *self, TluDataset dataset, const GArray *list) {
    add(self, dataset, list->data, list->len);
}

static void clear_spare_axes(TluShape *shape) {
    for (int axis = MAX(shape->rank, 0); axis < TLU_MAX_RANK; axis++)
        shape->dims[axis] = 0;
}

static void add_site(Writer *self, const TluSite *site, TluSiteRow *row) {
    const TluProgram *program = &site->program;
    row->site = *site;
    clear_spare_axes(&row->site.cell_shape);
    for (uint32_t k = 0; k < program->inputs; k++)
        clear_spare_axes(&row->site.inputs[k].shape);
    row->first_input = add(self, TLU_INPUT_ROWS, row->site.inputs, program->inputs);
    row->first_instruction = add(self, TLU_CODE_ROWS, program->code, program->length);
    add(self, TLU_CODE_ROWS, site->ideal.code, site->ideal.length);
    row->first_cell = add(self, TLU_CELL_ROWS, site->cells, site->cell_count);
    row->first_param =
        add(self, TLU_PARAM_ROWS, site->params, (size_t)site->cell_count * program->params);
    row->first_step = add(self, TLU_STEP_ROWS, site->steps, site->step_count);
    row->first_rebase =
        add(self, TLU_REBASE_ROWS, site->rebases, site->rebases ? site->cell_count : 0);
}

static void add_plan(Writer *self, const TluPlan *plan) {
    const TluSettings *settings = &plan->settings;
    TluSiteRow *sites = tlu_new(self->arena, TluSiteRow, plan->sites->len);
    add(self, TLU_SETTINGS_ROWS, settings, 1);
    add(self, TLU_DIMENSION_ROWS, settings->dimensions, settings->dimension_count);
    add(self, TLU_ASSUMPTION_ROWS, settings->assumptions, settings->assumption_count);
    add(self, TLU_TUNING_ROWS, settings->tunings, settings->tuning_count);
    add(self, TLU_SITE_ROWS, sites, plan->sites->len);
    for (guint i = 0; i < plan->sites->len; i++)
        add_site(self, tlu_plan_site(plan, i), &sites[i]);
    add_list(self, TLU_SKIPPED_ROWS, plan->skipped);
    add_list(self, TLU_EDGE_ROWS, plan->edges);
    add_list(self, TLU_RISK_ROWS, plan->risks);
    add_list(self, TLU_IDENTITY_ROWS, plan->identities);
    add_list(self, TLU_PREMISE_ROWS, plan->premises);
    add(self, TLU_COVERAGE_ROWS, &plan->coverage, 1);
}

static void add_tallies(Writer *self, const GArray *tallies, TluDataset dataset, TluDataset bins) {
    TluResultRow *rows = tlu_new(self->arena, TluResultRow, tallies->len);
    add(self, dataset, rows, tallies->len);
    for (guint i = 0; i < tallies->len; i++) {
        rows[i].tally = g_array_index(tallies, TluTally, i);
        rows[i].first_bin = add(self, bins, rows[i].tally.histogram, rows[i].tally.bins);
    }
}

static bool write_records(const Writer *self, const TluRecordFile *file, TluDataset first,
                          TluDataset end) {
    for (TluDataset it = first; it < end; it++) {
        TluSchema schema = tlu_schema(self->arena, it);
        if (!tlu_records_write(file, &schema, (TluRows *)self->parts[it]->data,
                               self->parts[it]->len))
            return false;
    }
    return true;
}

// Each row is a chunk, so that the bytes that the workers compressed go in as they are.
static hid_t create_pool(hid_t file, const char *name, const TluStored *like, size_t rows) {
    g_auto(TluHandle) space = H5Screate_simple(2, (hsize_t[]){rows, like->entries}, NULL);
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 2, (hsize_t[]){1, like->entries});
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, TLU_DEFLATE_LEVEL);
    return H5Dcreate2(file, name, tlu_hdf5_table_type(like->type), space, H5P_DEFAULT, creation,
                      H5P_DEFAULT);
}

// Writes table `first`, and all the later ones of its type and size, as one dataset.
static bool write_pool(hid_t file, const TluPlan *plan, TluTableStore *store, guint first,
                       TluTableRow *index, GError **error) {
    const TluStored *like = tlu_plan_table(plan, first);
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(guint));
    for (guint i = first; i < plan->tables->len; i++)
        if (tlu_plan_table(plan, i)->type == like->type &&
            tlu_plan_table(plan, i)->entries == like->entries)
            g_array_append_val(members, i);

    TluTableRow row = {.dataset = tlu_arena_printf(plan->arena, "/tables/%sx%u",
                                                   tlu_type_name(like->type), like->entries)};
    hid_t pool = create_pool(file, row.dataset, like, members->len);
    bool is_written = true;
    for (; is_written && row.row < members->len; row.row++) {
        guint table = g_array_index(members, guint, row.row);
        TluPacked packed;
        row.hash = tlu_plan_table(plan, table)->hash;
        index[table] = row;
        is_written = store->fetch(store, tlu_plan_table(plan, table), &packed, error) &&
                     H5Dwrite_chunk(pool, H5P_DEFAULT, 0, (hsize_t[]){row.row, 0}, packed.size,
                                    packed.bytes) >= 0;
    }
    return H5Dclose(pool) >= 0 && is_written;
}

static bool write_forms(hid_t file, const TluPlan *plan, TluTableStore *store, TluTableRow *index,
                        GError **error) {
    uint64_t words = 0;
    for (guint i = 0; i < plan->tables->len; i++) {
        const TluStored *it = tlu_plan_table(plan, i);
        if (it->form)
            index[i] =
                (TluTableRow){TLU_FORMS_PATH, words, it->hash, it->entries, it->form, it->is_exact};
        words += index[i].words;
    }
    TluStream stream = tlu_stream_open(file, TLU_FORMS_PATH, H5T_STD_I64LE, words);
    TluPacked packed;
    bool is_fetched = true;
    for (guint i = 0; is_fetched && i < plan->tables->len; i++)
        if (index[i].form &&
            (is_fetched = store->fetch(store, tlu_plan_table(plan, i), &packed, error)))
            tlu_stream_add(&stream, packed.bytes, packed.size);
    return tlu_stream_close(&stream) && is_fetched;
}

// Fills `index` too. If HDF5 fails, no error is set.
static bool write_tables(const TluRecordFile *file, const TluPlan *plan, TluTableStore *store,
                         TluTableRow *index, GError **error) {
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_GROUP_CREATE);
    if (H5Gclose(H5Gcreate2(file->id, "/tables", H5P_DEFAULT, creation, H5P_DEFAULT)) < 0 ||
        !write_forms(file->id, plan, store, index, error))
        return false;
    for (guint i = 0; i < plan->tables->len; i++)
        if (!index[i].dataset && !write_pool(file->id, plan, store, i, index, error))
            return false;
    return true;
}

// This comes last, since it seals all the rows.
static bool write_header(const TluRecordFile *file, const TluPlan *plan,
                         const TluResults *results) {
    TluHash model = tlu_plan_model_hash(plan);
    tlu_hasher_add(file->seal, &model, sizeof model);
    TluHash seal = tlu_hasher_finish(file->seal);
    return tlu_attribute_write_text(file->id, "format", TLU_FORMAT) &&
           tlu_attribute_write(file->id, "format_version", H5T_NATIVE_INT,
                               &(int){TLU_FORMAT_VERSION}) &&
           tlu_attribute_write_text(file->id, "verdict", tlu_verdict(plan, results)) &&
           tlu_attribute_write_text(file->id, "digest", tlu_hash_text(&results->digest).text) &&
           tlu_attribute_write_text(file->id, "model_sha256", tlu_hash_text(&model).text) &&
           tlu_attribute_write_text(file->id, "seal", tlu_hash_text(&seal).text);
}

// The settings come first, because the start of a file is what shows that it is an artifact.
static bool write_contents(const TluRecordFile *file, const TluPlan *plan, TluPackedNet *net,
                           const TluResults *results, TluTableStore *tables, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Writer self = {.arena = arena};
    const TluRows *of_net = tlu_packed_net_rows(net);
    for (TluDataset it = 0; it < TLU_DATASETS; it++) {
        self.parts[it] = tlu_arena_array(arena, sizeof(TluRows));
        add(&self, it, of_net[it].data, of_net[it].count);
    }
    TluTableRow *index = tlu_new(arena, TluTableRow, plan->tables->len);
    add(&self, TLU_TABLE_ROWS, index, plan->tables->len);
    add_plan(&self, plan);
    add_tallies(&self, results->tallies, TLU_RESULT_ROWS, TLU_HISTOGRAM_ROWS);
    add_tallies(&self, results->outside, TLU_OUTSIDE_ROWS, TLU_OUTSIDE_HISTOGRAM_ROWS);
    add_list(&self, TLU_DAMAGE_ROWS, results->damage);
    return write_records(&self, file, 0, TLU_TABLE_ROWS) &&
           write_tables(file, plan, tables, index, error) &&
           write_records(&self, file, TLU_TABLE_ROWS, TLU_DATASETS) &&
           tlu_weights_write(file->id, net) && write_header(file, plan, results);
}

bool tlu_artifact_draft(TluDraft *draft, const char *path, const TluPlan *plan, TluPackedNet *net,
                        const TluResults *results, TluTableStore *tables, GError **error) {
    tlu_hdf5_start();
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_FILE_CREATE), access = tlu_hdf5_access();
    g_autoptr(GError) failure = NULL;
    errno = 0;
    g_autoptr(TluHasher) seal = tlu_hasher_new();
    TluRecordFile file = {H5Fcreate(draft->path, H5F_ACC_TRUNC, creation, access), seal,
                          TLU_FORMAT_VERSION};
    bool is_written = write_contents(&file, plan, net, results, tables, &failure);
    if (H5Fclose(file.id) >= 0 && is_written)
        return tlu_plan_check_files(plan, error);
    if (!failure) // HDF5 has no error codes, but leaves the system's in errno
        return tlu_file_error(error, errno ? errno : EIO, "write", path);
    return tlu_propagate(error, g_steal_pointer(&failure));
}

bool tlu_artifact_write(const char *path, const char *tag, const TluPlan *plan, TluPackedNet *net,
                        const TluResults *results, TluTableStore *tables, GError **error) {
    g_autoptr(TluDraft) draft = tlu_draft_tagged(path, tag, error);
    return draft && tlu_artifact_draft(draft, path, plan, net, results, tables, error) &&
           tlu_draft_commit(draft, error);
}
