// Resource variables, in which streaming models keep their state. Ops read and assign them through
// handles, and another subgraph gives them their first values.
#pragma once

#include "io/tflite/importer.h"

// Whether it is one of the four ops that work on them.
bool tlu_is_resource_op(const TluFlatOperator *op);

bool tlu_import_resource_op(TluImporter *self, const TluFlatOperator *op, GError **error);

// The name of the output that gives a variable's value for the next call.
const char *tlu_import_next_name(TluImporter *self, const char *name);

// Adds that output for each resource that is state.
void tlu_import_resource_outputs(TluImporter *self);
