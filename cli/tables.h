// What a command prints on stdout above its closing lines, unless JSON is asked for.
#pragma once

#include "driver/driver.h"

typedef void TluPrinter(const TluDriver *driver);
TluPrinter tlu_print_sites, tlu_print_checks, tlu_print_costs, tlu_print_runs, tlu_print_changes,
    tlu_print_witnesses, tlu_print_inspection;
