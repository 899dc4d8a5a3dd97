#include <errno.h>

#include "io/file.h"
#include "io/hdf5/artifact.h"
#include "io/hdf5/forms.h"
#include "verify/verdict.h"

static bool write_settings(const TluRecordFile *file, const TluSettings *settings) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluSchema of_settings = tlu_settings_schema(arena), of_tunings = tlu_tuning_schema(arena);
    return tlu_records_write(file, &of_settings, settings, 1) &&
           tlu_records_write(file, &TLU_DIMENSION_ROWS, settings->dimensions,
                             settings->dimension_count) &&
           tlu_records_write(file, &TLU_ASSUMPTION_ROWS, settings->assumptions,
                             settings->assumption_count) &&
           tlu_records_write(file, &of_tunings, settings->tunings, settings->tuning_count);
}

static GArray *new_rows(const TluSchema *schema) {
    return g_array_new(false, false, (guint)schema->row_size);
}

static bool write_rows(const TluRecordFile *file, const TluSchema *schema, const GArray *rows) {
    return tlu_records_write(file, schema, rows->data, rows->len);
}

static void clear_spare_axes(TluShape *shape) {
    for (int axis = MAX(shape->rank, 0); axis < TLU_MAX_RANK; axis++)
        shape->dims[axis] = 0;
}

// What sites hold in arrays of their own, each of which is one dataset for all of them.
enum { CODE, CELLS, PARAMS, STEPS, REBASES, SITE_ARRAYS };

static TluRows array_of(const TluSite *site, int array) {
    switch (array) {
    case CODE: return (TluRows){site->program.code, site->program.length};
    case CELLS: return (TluRows){site->cells, site->cell_count};
    case PARAMS: return (TluRows){site->params, (size_t)site->cell_count * site->program.params};
    case STEPS: return (TluRows){site->steps, site->step_count};
    default: return (TluRows){site->rebases, site->rebases ? site->cell_count : 0};
    }
}

static bool write_arrays(const TluRecordFile *file, const TluPlan *plan) {
    const TluSchema *schemas[SITE_ARRAYS] = {&TLU_CODE_ROWS, &TLU_CELL_ROWS, &TLU_PARAM_ROWS,
                                             &TLU_STEP_ROWS, &TLU_REBASE_ROWS};
    g_autofree TluRows *parts = g_new(TluRows, plan->sites->len);
    for (int array = 0; array < SITE_ARRAYS; array++) {
        for (guint i = 0; i < plan->sites->len; i++)
            parts[i] = array_of(tlu_plan_site(plan, i), array);
        if (!tlu_records_write_parts(file, schemas[array], parts, plan->sites->len))
            return false;
    }
    return true;
}

static bool write_sites(const TluRecordFile *file, const TluPlan *plan) {
    g_autoptr(GArray) sites = new_rows(&TLU_SITE_ROWS), inputs = new_rows(&TLU_INPUT_ROWS);
    uint64_t first[SITE_ARRAYS] = {0};
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        TluSiteRow row = {*site,         inputs->len,  first[CODE],   first[CELLS],
                          first[PARAMS], first[STEPS], first[REBASES]};
        clear_spare_axes(&row.site.cell_shape);
        for (uint32_t k = 0; k < site->program.inputs; k++)
            clear_spare_axes(&row.site.inputs[k].shape);
        g_array_append_val(sites, row);
        g_array_append_vals(inputs, row.site.inputs, site->program.inputs);
        for (int array = 0; array < SITE_ARRAYS; array++)
            first[array] += array_of(site, array).count;
    }
    return write_rows(file, &TLU_SITE_ROWS, sites) && write_rows(file, &TLU_INPUT_ROWS, inputs) &&
           write_arrays(file, plan) && write_rows(file, &TLU_SKIPPED_ROWS, plan->skipped) &&
           write_rows(file, &TLU_EDGE_ROWS, plan->edges) &&
           write_rows(file, &TLU_RISK_ROWS, plan->risks) &&
           write_rows(file, &TLU_IDENTITY_ROWS, plan->identities) &&
           write_rows(file, &TLU_PREMISE_ROWS, plan->premises) &&
           tlu_records_write(file, &TLU_COVERAGE_ROWS, &plan->coverage, 1);
}

static bool write_tallies(const TluRecordFile *file, const GArray *tallies, const TluSchema *schema,
                          const TluSchema *of_bins) {
    g_autoptr(GArray) rows = new_rows(schema), bins = new_rows(of_bins);
    for (guint i = 0; i < tallies->len; i++) {
        TluResultRow row = {g_array_index(tallies, TluTally, i), bins->len};
        g_array_append_val(rows, row);
        g_array_append_vals(bins, row.tally.histogram, row.tally.bins);
    }
    return write_rows(file, schema, rows) && write_rows(file, of_bins, bins);
}

static bool write_results(const TluRecordFile *file, const TluResults *results) {
    return write_tallies(file, results->tallies, &TLU_RESULT_ROWS, &TLU_HISTOGRAM_ROWS) &&
           write_tallies(file, results->outside, &TLU_OUTSIDE_ROWS, &TLU_OUTSIDE_HISTOGRAM_ROWS) &&
           write_rows(file, &TLU_DAMAGE_ROWS, results->damage);
}

// A chunk a row, so that the workers' compressed bytes go in as they are.
static hid_t create_pool(hid_t file, const char *name, const TluStored *like, size_t rows) {
    g_auto(TluHandle) space = H5Screate_simple(2, (hsize_t[]){rows, like->entries}, NULL);
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 2, (hsize_t[]){1, like->entries});
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, TLU_DEFLATE_LEVEL);
    return H5Dcreate2(file, name, tlu_hdf5_table_type(like->type), space, H5P_DEFAULT, creation,
                      H5P_DEFAULT);
}

// Pools table `first` with all the later ones of its type and size.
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

static bool write_tables(const TluRecordFile *file, const TluPlan *plan, TluTableStore *store,
                         GError **error) {
    g_autofree TluTableRow *index = g_new0(TluTableRow, plan->tables->len);
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_GROUP_CREATE);
    if (H5Gclose(H5Gcreate2(file->id, "/tables", H5P_DEFAULT, creation, H5P_DEFAULT)) < 0 ||
        !tlu_forms_write(file->id, plan, store, index, error))
        return false;
    for (guint i = 0; i < plan->tables->len; i++)
        if (!index[i].dataset && !write_pool(file->id, plan, store, i, index, error))
            return false;
    return tlu_records_write(file, &TLU_TABLE_ROWS, index, plan->tables->len);
}

// Last, since it seals all the rows.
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

bool tlu_artifact_write(const char *path, const char *tag, const TluPlan *plan,
                        const TluResults *results, TluTableStore *tables, GError **error) {
    g_autoptr(TluDraft) draft = tlu_draft_tagged(path, tag, error);
    if (!draft)
        return false;
    tlu_hdf5_start();
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_FILE_CREATE), access = tlu_hdf5_access();
    g_autoptr(GError) failure = NULL;
    errno = 0;
    g_autoptr(TluHasher) seal = tlu_hasher_new();
    TluRecordFile file = {H5Fcreate(draft->path, H5F_ACC_TRUNC, creation, access), seal,
                          TLU_FORMAT_VERSION};
    bool is_written = write_settings(&file, &plan->settings) &&
                      write_tables(&file, plan, tables, &failure) && write_sites(&file, plan) &&
                      write_results(&file, results) && write_header(&file, plan, results);
    if (H5Fclose(file.id) >= 0 && is_written)
        return tlu_draft_commit(draft, error);
    if (!failure) // HDF5 has no error codes, but leaves the system's in errno
        return tlu_file_error(error, errno ? errno : EIO, "write", path);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
