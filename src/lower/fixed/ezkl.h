// Where ezkl's treatment of an op departs from the general rules. docs/ezkl.md lists each case.
#pragma once

#include "src/lower/fixed/fixer.h"

extern const TluFixedRules TLU_EZKL_RULES;
