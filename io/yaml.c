#include "io/yaml.h"

#include <inttypes.h>
#include <math.h>
#include <yaml.h>

#include "io/text.h"
#include "src/base/nearest.h"

enum { MAX_DEPTH = 64 };

static void delete_document(void *document) {
    yaml_document_delete(document);
}

static bool load(TluYaml *yaml, yaml_parser_t *parser, TluArena *arena,
                 yaml_document_t **document) {
    *document = tlu_new(arena, yaml_document_t, 1);
    if (yaml_parser_load(parser, *document))
        return tlu_arena_adopt(arena, *document, delete_document);
    return tlu_bad_input(
        &yaml->error,
        "%s, line %zu: %s%s%s; it must be YAML, indented with spaces, with quotes around a name that starts with *",
        yaml->path, parser->problem_mark.line + 1,
        parser->problem ? parser->problem : "it cannot be read", parser->context ? " " : "",
        parser->context ? parser->context : "");
}

// libyaml does not limit the depth, and its time grows with the square of it. Syntax errors are
// ignored here, since loading reports them.
static bool check_depth(TluYaml *yaml, const char *text) {
    static const int DEPTH_CHANGE[] = {[YAML_SEQUENCE_START_EVENT] = 1,
                                       [YAML_SEQUENCE_END_EVENT] = -1,
                                       [YAML_MAPPING_START_EVENT] = 1,
                                       [YAML_MAPPING_END_EVENT] = -1};
    yaml_parser_t parser;
    int depth = 0;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (unsigned char *)text, strlen(text));
    for (yaml_event_t event; depth <= MAX_DEPTH && yaml_parser_parse(&parser, &event) && event.type;
         yaml_event_delete(&event))
        depth += DEPTH_CHANGE[event.type];
    yaml_parser_delete(&parser);
    return depth <= MAX_DEPTH ||
           tlu_bad_input(&yaml->error, "%s is nested past the limit of %d levels", yaml->path,
                         MAX_DEPTH);
}

TluYamlNode *tlu_yaml_open(TluYaml *yaml, TluArena *arena, const char *path) {
    *yaml = (TluYaml){.path = path};
    g_autofree char *text = tlu_text_read(path, &yaml->error);
    yaml_parser_t parser;
    yaml_document_t *second;
    if (!text || !check_depth(yaml, text) || !yaml_parser_initialize(&parser))
        return NULL;
    yaml_parser_set_input_string(&parser, (unsigned char *)text, strlen(text));
    if (load(yaml, &parser, arena, &yaml->document) && load(yaml, &parser, arena, &second)) {
        const TluYamlNode *more = yaml_document_get_root_node(second);
        if (!yaml_document_get_root_node(yaml->document))
            tlu_error_set(&yaml->error, TLU_BAD_INPUT, "%s is empty", path);
        else if (more && (more->type != YAML_SCALAR_NODE || more->data.scalar.length))
            tlu_yaml_fail(yaml, more, "a second document starts here, and only one is read");
    }
    yaml_parser_delete(&parser);
    return yaml->error ? NULL : yaml_document_get_root_node(yaml->document);
}

void tlu_yaml_fail(TluYaml *yaml, const TluYamlNode *at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!yaml->error)
        tlu_error_set(&yaml->error, TLU_BAD_INPUT, "%s, line %zu: %s", yaml->path,
                      at ? at->start_mark.line + 1 : 1, reason);
}

bool tlu_yaml_is_map(const TluYamlNode *node) {
    return node && node->type == YAML_MAPPING_NODE;
}

bool tlu_yaml_is_list(const TluYamlNode *node) {
    return node && node->type == YAML_SEQUENCE_NODE;
}

size_t tlu_yaml_count(const TluYamlNode *node) {
    if (tlu_yaml_is_map(node))
        return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
    return tlu_yaml_is_list(node)
               ? (size_t)(node->data.sequence.items.top - node->data.sequence.items.start)
               : node != NULL;
}

TluYamlNode *tlu_yaml_item(const TluYaml *yaml, TluYamlNode *node, size_t index) {
    if (index >= tlu_yaml_count(node))
        return NULL;
    if (tlu_yaml_is_map(node))
        return yaml_document_get_node(yaml->document, node->data.mapping.pairs.start[index].value);
    return tlu_yaml_is_list(node)
               ? yaml_document_get_node(yaml->document, node->data.sequence.items.start[index])
               : node;
}

TluYamlNode *tlu_yaml_key(const TluYaml *yaml, const TluYamlNode *map, size_t index) {
    return yaml_document_get_node(yaml->document, map->data.mapping.pairs.start[index].key);
}

static const char *scalar_of(const TluYamlNode *node) {
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

int tlu_yaml_find(const TluYamlNode *node, const char *const *choices) {
    g_autofree char *given =
        g_strdelimit(g_strdup(scalar_of(node) ? scalar_of(node) : ""), "_", '-');
    for (int i = 0; choices[i]; i++)
        if (g_ascii_strcasecmp(given, choices[i]) == 0)
            return i;
    return -1;
}

int tlu_yaml_choice(TluYaml *yaml, const TluYamlNode *node, const char *const *choices) {
    int choice = tlu_yaml_find(node, choices);
    if (!node || choice >= 0)
        return MAX(choice, 0);
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    TluNearest nearest = {.typed = tlu_yaml_text(yaml, node, "")};
    for (int i = 0; choices[i]; i++)
        tlu_nearest_consider(&nearest, choices[i]);
    if (*nearest.typed)
        tlu_yaml_fail(yaml, node, "'%s' is not one of %s; the nearest is '%s'", nearest.typed, list,
                      nearest.name);
    else
        tlu_yaml_fail(yaml, node, "a value is missing: one of %s", list);
    return 0;
}

bool tlu_yaml_truth(TluYaml *yaml, const TluYamlNode *node) {
    static const char *const TRUTHS[] = {"false", "true", "no", "yes", "off", "on", NULL};
    return tlu_yaml_choice(yaml, node, TRUTHS) % 2;
}

void tlu_yaml_allow(TluYaml *yaml, const TluYamlNode *map, const char *keys) {
    g_auto(GStrv) choices = g_strsplit(keys, ", ", -1);
    uint64_t seen = 0;
    if (map && !tlu_yaml_is_map(map))
        tlu_yaml_fail(yaml, map, "a map is expected here, with keys among %s", keys);
    for (size_t i = 0; i < tlu_yaml_count(map) && !yaml->error; i++) {
        const TluYamlNode *key = tlu_yaml_key(yaml, map, i);
        uint64_t bit = UINT64_C(1) << tlu_yaml_choice(yaml, key, (const char *const *)choices);
        if (seen & bit)
            tlu_yaml_fail(yaml, key, "'%s' is given twice", tlu_yaml_text(yaml, key, ""));
        seen |= bit;
    }
}

TluYamlNode *tlu_yaml_get(const TluYaml *yaml, const TluYamlNode *map, const char *key) {
    for (size_t i = 0; !yaml->error && tlu_yaml_is_map(map) && i < tlu_yaml_count(map); i++)
        if (tlu_yaml_find(tlu_yaml_key(yaml, map, i), (const char *[]){key, NULL}) == 0)
            return tlu_yaml_item(yaml, (TluYamlNode *)map, i);
    return NULL;
}

TluYamlNode *tlu_yaml_need(TluYaml *yaml, const TluYamlNode *map, const char *key) {
    TluYamlNode *value = tlu_yaml_get(yaml, map, key);
    if (!value)
        tlu_yaml_fail(yaml, map, "'%s' is missing here", key);
    return value;
}

const char *tlu_yaml_text(TluYaml *yaml, const TluYamlNode *node, const char *absent) {
    if (node && !scalar_of(node))
        tlu_yaml_fail(yaml, node, "a single value is expected here, not a list or a map");
    return node && scalar_of(node) ? scalar_of(node) : absent;
}

double tlu_yaml_number(TluYaml *yaml, const TluYamlNode *node, double absent) {
    const char *text = tlu_yaml_text(yaml, node, NULL);
    char *end;
    double number = text ? g_ascii_strtod(text, &end) : absent;
    if (text && (end == text || *end || !isfinite(number)))
        tlu_yaml_fail(yaml, node, "'%s' is not a finite number, such as -12, 0x7f or 1.5e-3", text);
    return yaml->error ? absent : number;
}

int64_t tlu_yaml_integer(TluYaml *yaml, const TluYamlNode *node, int64_t least, int64_t most,
                         int64_t absent) {
    double number = tlu_yaml_number(yaml, node, (double)absent);
    if (node && (number != rint(number) || number < (double)least || number > (double)most))
        tlu_yaml_fail(yaml, node, "'%s' is not a whole number from %" PRId64 " to %" PRId64,
                      tlu_yaml_text(yaml, node, ""), least, most);
    return yaml->error ? absent : (int64_t)number;
}
