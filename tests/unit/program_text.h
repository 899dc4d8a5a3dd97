#pragma once

#include "src/program/program.h"

// The program as text, valid until the next call, for a failure's message.
const char *program_text(const TluProgram *program);
