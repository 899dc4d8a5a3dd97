#include "io/text.h"

#include <glib/gstdio.h>
#include <string.h>

#include "io/file.h"

enum { MAX_TEXT_MIB = 256 };

// Windows editors put a byte order mark in front of UTF-8, and PowerShell writes UTF-16.
static char *decode(const char *data, gsize size, gsize *length) {
    bool is_wide = size >= 2 && (uint8_t)data[0] >= 0xfe;
    gsize mark = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return g_convert(data + mark, (gssize)(size - mark), "UTF-8", is_wide ? "UTF-16" : "UTF-8",
                     NULL, length, NULL);
}

// If the file cannot be examined, reading it will give the better message.
static bool check_size(const char *path, GError **error) {
    GStatBuf status;
    return g_stat(path, &status) != 0 || status.st_size <= (int64_t)MAX_TEXT_MIB << 20 ||
           tlu_bad_input(error,
                         "%s is above the limit of %d MiB for a text file; is it the right one?",
                         path, MAX_TEXT_MIB);
}

char *tlu_text_read(const char *path, GError **error) {
    g_autofree char *data = NULL;
    gsize size = 0, length = 0;
    if (!check_size(path, error) || !g_file_get_contents(path, &data, &size, error) ||
        !tlu_file_check_fetched(path, data, size, error))
        return NULL;
    g_autofree char *text = decode(data, size, &length);
    if (!text || strlen(text) != length)
        return tlu_error_set(error, TLU_BAD_INPUT,
                             "%s is not Unicode text; if it is the right file, save it as UTF-8",
                             path);
    return g_steal_pointer(&text);
}
