// Some cells of a site are declared as if they were a site of their own.
//
//     input    the first cell's number, that site, its code, its cells, their parameters and
//     rebases output   the first cell's number, then the range of each cell
#include "src/sizing/outputs.h"

#include "src/tables/declare.h"

enum { FEWEST_CELLS = 256, MOST_CELLS = 4096, MANY_CELLS = 4 * FEWEST_CELLS };

typedef struct {
    TluScheduler scheduler;
    TluSite *site;
    uint32_t sent, share;
} Declarer;

bool tlu_declare_task_run(TluReader *input, G_GNUC_UNUSED const TluKernel *kernel,
                          GByteArray *output, GError **error) {
    tlu_wire_put(output, tlu_wire_get(input, uint32_t, 1), sizeof(uint32_t));
    TluSite site = *tlu_wire_get(input, TluSite, 1);
    size_t count = site.cell_count;
    site.name = "";
    site.program.code = tlu_wire_get(input, TluInstruction, site.program.length);
    g_autofree TluCell *cells = site.cells =
        g_memdup2(tlu_wire_get(input, TluCell, count), count * sizeof *cells);
    site.params = (double *)tlu_wire_get(input, double, count *site.program.params);
    site.rebases = site.rebases ? (TluRebase *)tlu_wire_get(input, TluRebase, count) : NULL;
    if (!tlu_site_declare(&site, error))
        return false;
    for (size_t i = 0; i < count; i++)
        tlu_wire_put(output, &cells[i].output, sizeof cells[i].output);
    return true;
}

static bool next(TluScheduler *scheduler, GByteArray **task, G_GNUC_UNUSED GError **error) {
    Declarer *self = (Declarer *)scheduler;
    TluSite part = *self->site;
    uint32_t first = self->sent;
    size_t count = part.cell_count = MIN(self->share, part.cell_count - first);
    if (!count)
        return true;
    *task = tlu_task_new(TLU_DECLARE_TASK);
    tlu_wire_put(*task, &first, sizeof first);
    tlu_wire_put(*task, &part, sizeof part);
    tlu_wire_put(*task, part.program.code, part.program.length * sizeof(TluInstruction));
    tlu_wire_put(*task, part.cells + first, count * sizeof(TluCell));
    tlu_wire_put(*task, tlu_site_params(&part, first),
                 count * part.program.params * sizeof(double));
    tlu_wire_put(*task, tlu_site_rebase(&part, first),
                 part.rebases ? count * sizeof(TluRebase) : 0);
    self->sent += part.cell_count;
    return true;
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, GError **error) {
    TluReader output;
    if (!tlu_reply_open(reply, &output, error))
        return false;
    TluCell *cell = ((Declarer *)scheduler)->site->cells + *tlu_wire_get(&output, uint32_t, 1);
    for (; tlu_wire_has_more(&output); cell++, scheduler->done++)
        cell->output = *tlu_wire_get(&output, TluRange, 1);
    return true;
}

// The threads of one process need no copies. After a failure, all is done again here, so that the
// error is that of the site's lowest cell.
bool tlu_site_declare_on(TluWorkers *workers, TluSite *site, GError **error) {
    if (!workers || workers->census.ranks == 1 || site->cell_count < MANY_CELLS)
        return tlu_site_declare(site, error);
    uint32_t share =
        site->cell_count / (uint32_t)(TLU_TASKS_A_THREAD * workers->census.threads) + 1;
    Declarer self = {
        {next, take, .total = site->cell_count}, site, 0, CLAMP(share, FEWEST_CELLS, MOST_CELLS)};
    return tlu_workers_run(workers, &self.scheduler, NULL, NULL) || tlu_site_declare(site, error);
}
