#include "io/text.h"

#include <string.h>

// Windows editors put a byte order mark in front of UTF-8, and PowerShell writes UTF-16.
static char *decode(const char *data, gsize size, gsize *length) {
    bool is_wide = size >= 2 && (uint8_t)data[0] >= 0xfe;
    gsize mark = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return g_convert(data + mark, (gssize)(size - mark), "UTF-8", is_wide ? "UTF-16" : "UTF-8",
                     NULL, length, NULL);
}

char *tlu_text_read(const char *path, GError **error) {
    g_autofree char *data = NULL;
    gsize size = 0, length = 0;
    if (!g_file_get_contents(path, &data, &size, error))
        return NULL;
    g_autofree char *text = decode(data, size, &length);
    if (text && strlen(text) == length)
        return g_steal_pointer(&text);
    tlu_error_set(error, TLU_BAD_INPUT, "%s is not Unicode text; save it as UTF-8", path);
    return NULL;
}
