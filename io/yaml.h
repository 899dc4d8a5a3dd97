// Reads YAML files. Keys and choices match in any letter case, and with '_' in place of '-'. The
// first failure is kept, with its line number, and every call after it returns its default.
#pragma once

#include "src/base/arena.h"

typedef struct yaml_node_s TluYamlNode;

typedef struct {
    const char *path;
    struct yaml_document_s *document;
    GError *error; // the first
} TluYaml;

// The document belongs to `arena`. Returns its root.
TluYamlNode *tlu_yaml_open(TluYaml *yaml, TluArena *arena, const char *path);

void tlu_yaml_fail(TluYaml *yaml, const TluYamlNode *at, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

// In the functions below, NULL stands for a node that is absent.

bool tlu_yaml_is_map(const TluYamlNode *node);
bool tlu_yaml_is_list(const TluYamlNode *node);

// Fails unless the node is a map with no repeated key, and no key outside the list "a, b, c".
void tlu_yaml_allow(TluYaml *yaml, const TluYamlNode *map, const char *keys);

TluYamlNode *tlu_yaml_get(const TluYaml *yaml, const TluYamlNode *map, const char *key);
TluYamlNode *tlu_yaml_need(TluYaml *yaml, const TluYamlNode *map, const char *key);

// These index a list or a map. Any other node counts as a list of just itself.
size_t tlu_yaml_count(const TluYamlNode *node);
TluYamlNode *tlu_yaml_item(const TluYaml *yaml, TluYamlNode *node, size_t index);
TluYamlNode *tlu_yaml_key(const TluYaml *yaml, const TluYamlNode *map, size_t index);

const char *tlu_yaml_text(TluYaml *yaml, const TluYamlNode *node, const char *absent);
double tlu_yaml_number(TluYaml *yaml, const TluYamlNode *node, double absent);
int64_t tlu_yaml_integer(TluYaml *yaml, const TluYamlNode *node, int64_t least, int64_t most,
                         int64_t absent);

// The node's index among `choices`, which end with NULL. An absent node gives 0.
int tlu_yaml_choice(TluYaml *yaml, const TluYamlNode *node, const char *const *choices);

bool tlu_yaml_truth(TluYaml *yaml, const TluYamlNode *node);

// Like tlu_yaml_choice, but gives -1 instead of failing.
int tlu_yaml_find(const TluYamlNode *node, const char *const *choices);
