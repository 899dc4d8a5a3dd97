// Lowers a float graph to the ops of ezkl's circuits. docs/specification.md has the rules.
#pragma once

#include "src/lower/fixed/fixer.h"

const TluFixedRules *tlu_ezkl_rules(const TluSettings *settings);
