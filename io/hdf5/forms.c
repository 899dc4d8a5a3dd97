#include "io/hdf5/forms.h"

enum { BUFFER_BYTES = 1 << 20 };

static TluHandle select_words(hid_t space, hsize_t first, hsize_t count) {
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &count, NULL);
    return H5Screate_simple(1, &count, NULL);
}

// Writes the buffer, which ends at the word `end`, and empties it.
static bool flush(hid_t dataset, hid_t space, uint64_t end, GByteArray *buffer) {
    hsize_t count = buffer->len / sizeof(int64_t);
    if (!count)
        return true;
    g_auto(TluHandle) memory = select_words(space, end - count, count);
    bool is_written =
        H5Dwrite(dataset, H5T_STD_I64LE, memory, space, H5P_DEFAULT, buffer->data) >= 0;
    g_byte_array_set_size(buffer, 0);
    return is_written;
}

bool tlu_forms_write(hid_t file, const TluPlan *plan, TluTableStore *store, TluTableRow *index,
                     GError **error) {
    hsize_t total = 0, end = 0;
    for (guint i = 0; i < plan->tables->len; i++)
        total += tlu_plan_table(plan, i)->form ? tlu_plan_table(plan, i)->entries : 0;
    g_auto(TluHandle) space = H5Screate_simple(1, &total, NULL);
    g_auto(TluHandle) creation = tlu_hdf5_timeless(H5P_DATASET_CREATE);
    hid_t dataset =
        H5Dcreate2(file, TLU_FORMS_PATH, H5T_STD_I64LE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    bool is_written = true;
    for (guint i = 0; is_written && i < plan->tables->len; i++) {
        const TluStored *it = tlu_plan_table(plan, i);
        TluPacked packed;
        if (!it->form || !(is_written = store->fetch(store, it, &packed, error)))
            continue;
        index[i] =
            (TluTableRow){TLU_FORMS_PATH, end, it->hash, it->entries, it->form, it->is_exact};
        g_byte_array_append(buffer, packed.bytes, (guint)packed.size);
        end += it->entries;
        is_written = buffer->len < BUFFER_BYTES || flush(dataset, space, end, buffer);
    }
    is_written = is_written && flush(dataset, space, end, buffer);
    return H5Dclose(dataset) >= 0 && is_written;
}

bool tlu_forms_read(hid_t dataset, hid_t space, uint64_t first, uint32_t count, void *words) {
    g_auto(TluHandle) memory = select_words(space, first, count);
    return H5Dread(dataset, H5T_STD_I64LE, memory, space, H5P_DEFAULT, words) >= 0;
}
