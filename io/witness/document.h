// The answers of a search as JSON, and the inputs that they name.
#pragma once

#include "io/json.h"
#include "verify/witness/questions.h"
#include "verify/witness/search.h"

typedef struct {
    const TluQuestions *questions;
    const TluSearcher *searcher;
    const bool *is_shown;     // for each question
    const bool *is_searched;  // for each goal
    const double *ceilings;   // likewise: the best score that the proved bounds allow
    const TluRecord *records; // likewise
} TluAnswers;

typedef struct {
    const char *stem; // of its file's name
    const TluRecord *record;
    bool is_evidence; // it breaks a range, or confirms a failure
} TluWitnessFile;

// Appends a TluWitnessFile to `files` for each input that the document names.
json_t *tlu_json_answers(TluArena *arena, const TluAnswers *answers, GArray *files);
