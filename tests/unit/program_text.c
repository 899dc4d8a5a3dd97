#include "tests/unit/program_text.h"

const char *program_text(const TluProgram *program) {
    static char text[3000];
    size_t used = 0;
    for (TluRef at = 0; at < program->length && used < sizeof text; at++) {
        const TluInstruction *it = &program->code[at];
        used += (size_t)g_snprintf(text + used, sizeof text - used, "\n  %u: %s.%s %u %u %u %a", at,
                                   tlu_primitive_name(it->op), tlu_precision_name(it->precision),
                                   it->operands[0], it->operands[1], it->operands[2], it->value);
    }
    return text;
}
