// The `inspect` command.
#include <inttypes.h>

#include "driver/driver.h"

static bool inspect_cell(TluDriver *driver, TluArtifact *artifact, GError **error) {
    const TluSite *site = driver->site;
    const TluPlan *plan = driver->plan;
    if (driver->options->cell >= site->cell_count)
        return tlu_bad_input(error, "--cell is %" PRId64 ", but the cells of '%s' are 0 to %u",
                             driver->options->cell, site->name, site->cell_count - 1);
    uint32_t cell = (uint32_t)driver->options->cell;
    uint64_t row = 0;
    const char *dataset =
        site->rebases ? NULL : tlu_artifact_place(artifact, site->cells[cell].table, &row);
    if (tlu_site_has_forms(site) &&
        !tlu_store_read_form(plan->arena, plan, tlu_artifact_store(artifact), site, cell,
                             &driver->form, error))
        return false;
    json_object_update_new(tlu_driver_give(driver, tlu_json_cell(site, cell, dataset, row)),
                           driver->form.kind
                               ? tlu_json_form(&driver->form)
                               : json_pack("{ss}", "form", tlu_site_form_name(plan, site)));
    return true;
}

bool tlu_command_inspect(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (options->cell >= 0 && !options->site)
        return tlu_bad_input(error, "--cell needs --site NAME as well");
    TluArtifact *artifact = tlu_driver_read_artifact(driver, options->input, error);
    if (!artifact)
        return false;
    driver->plan = tlu_artifact_plan(artifact);
    driver->results = tlu_artifact_results(artifact);
    if (!options->site) {
        tlu_driver_say(driver, TLU_NOTE,
                       "This is as recorded in %s; `tluforge verify` checks it again.",
                       options->input);
        tlu_driver_conclude(driver, driver->plan, driver->results);
        driver->fails = false; // it has judged nothing
        return true;
    }
    int64_t site = tlu_driver_find_site(driver, driver->plan, error);
    if (site < 0)
        return false;
    driver->site = tlu_plan_site(driver->plan, (size_t)site);
    if (options->cell >= 0)
        return inspect_cell(driver, artifact, error);
    tlu_driver_give(driver, tlu_json_site_in_full(driver->plan, driver->results, (uint32_t)site));
    return true;
}
