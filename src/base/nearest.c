#include "src/base/nearest.h"

#include <glib.h>
#include <string.h>

enum { LONGEST = 256 }; // bytes of a name that are compared

void tlu_nearest_consider(TluNearest *nearest, const char *name) {
    size_t row[LONGEST + 1], length = MIN(strlen(name), LONGEST);
    for (size_t k = 0; k <= length; k++)
        row[k] = k;
    for (size_t i = 0; i < LONGEST && nearest->typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t k = 1; k <= length; k++) {
            size_t changed =
                diagonal + (g_ascii_tolower(nearest->typed[i]) != g_ascii_tolower(name[k - 1]));
            diagonal = row[k];
            row[k] = MIN(changed, MIN(row[k], row[k - 1]) + 1);
        }
    }
    if (!nearest->name || row[length] < nearest->distance)
        *nearest = (TluNearest){nearest->typed, name, row[length]};
}
