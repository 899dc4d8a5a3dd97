// The dataset /forms, in which the words of all forms follow each other. Most are a few dozen
// bytes, so a chunk for each, as tables have, would be mostly overhead.
#pragma once

#include "io/hdf5/schema.h"
#include "src/forms/store.h"

#define TLU_FORMS_PATH "/forms"

// Also fills the forms' rows of `index`. It may fail with no error set, if HDF5 does.
bool tlu_forms_write(hid_t file, const TluPlan *plan, TluTableStore *store, TluTableRow *index,
                     GError **error);

// Reads `count` words from `first` on. `space` is the dataset's.
bool tlu_forms_read(hid_t dataset, hid_t space, uint64_t first, uint32_t count, void *words);
