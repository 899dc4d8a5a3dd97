// Under every method, a few points of each cell also go through the reference evaluator. Otherwise
// a faulty kernel could build a table and then agree with it.
#pragma once

#include "src/forms/form.h"

// An entry that is not what the definition gives.
typedef struct {
    uint32_t entry;
    int64_t expected, got;
} TluWrongEntry;

// Appends the entry to `wrong`, unless it is as expected.
void tlu_compare_entry(const TluTable *table, uint32_t entry, int64_t expected, GArray *wrong);

// Both scanners must be bound to the cell's function.
typedef struct {
    TluScanner *kernel, *reference;
    const TluIndexing *indexing;
} TluSampler;

// Appends each sampled entry that is wrong.
void tlu_sample_table(const TluSampler *sampler, const TluTable *table, uint32_t samples,
                      GArray *wrong);

// These fail if the kernel and the reference evaluator disagree.
bool tlu_sample_form(const TluSampler *sampler, const TluForm *form, const TluRange *windows,
                     uint32_t samples, GError **error);
bool tlu_sample_range(const TluSampler *sampler, TluRange inputs, uint32_t samples, GError **error);
