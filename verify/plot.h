// Samples one cell's function and what the artifact computes for it, for the plots in a report.
#pragma once

#include "src/forms/form.h"
#include "src/tables/plan.h"
#include "verify/tally.h"

enum { TLU_MAX_SAMPLES = 256 };

typedef enum { TLU_WHOLE_DOMAIN, TLU_WHERE_IT_CHANGES, TLU_NEAR_THE_WORST, TLU_VIEWS } TluViewKind;

// A view that would show nothing new has no points. NaN marks an undefined value or an overflow.
typedef struct {
    TluLine line;
    double expected[TLU_MAX_SAMPLES], got[TLU_MAX_SAMPLES];
} TluView;

typedef struct {
    uint32_t cell;
    TluView views[TLU_VIEWS];
} TluPlot;

// Returns the cell with the largest error, or else the cell with the first fault.
uint32_t tlu_plot_cell(const TluTally *tally);

// Plots that cell. A lookup needs the cell's `table`, and a form site its `form`. With two inputs,
// the first is held at the value where the error is worst.
void tlu_plot(TluPlot *plot, const TluSite *site, const TluTally *tally, const TluTable *table,
              const TluForm *form, uint32_t samples);
