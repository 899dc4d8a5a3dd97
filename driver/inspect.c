// The `inspect` command.
#include <inttypes.h>

#include "driver/driver.h"
#include "src/net/text.h"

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

static bool inspect_net(TluDriver *driver, TluArtifact *artifact, GError **error) {
    const TluNet *net = tlu_artifact_net(artifact, error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (net)
        tlu_net_print(net, text);
    return net && tlu_driver_give(driver, json_pack("{so}", "net", tlu_json_text(text->str)));
}

bool tlu_command_inspect(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (options->cell >= 0 && !options->site)
        return tlu_bad_input(error, "--cell needs --site NAME as well");
    if (options->shows_net && options->site)
        return tlu_bad_input(error, "--net prints the whole network, so it takes no --site");
    TluArtifact *artifact = tlu_driver_read_artifact(driver, options->input, error);
    if (!artifact)
        return false;
    driver->plan = tlu_artifact_plan(artifact);
    driver->results = tlu_artifact_results(artifact);
    if (options->shows_net)
        return inspect_net(driver, artifact, error);
    if (!options->site) {
        tlu_driver_say(driver, TLU_NOTE,
                       "This is as recorded in %s; `tluforge verify` checks it again.",
                       options->input);
        bool has_weights = tlu_artifact_has_weights(artifact);
        tlu_driver_say(
            driver, TLU_CLOSING,
            has_weights
                ? "It holds the model's weights, and so needs no model."
                : "It holds no weights, so running or exporting the network needs --model.");
        tlu_driver_conclude(driver, driver->plan, driver->results);
        json_object_set_new(driver->document, "has_weights", json_boolean(has_weights));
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
