#include "src/base/sha256.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

#include "src/base/pages.h"

// libcrypto fails only for want of memory. A wrong hash must not pass, so that is fatal, as in
// GLib.
static void require(bool is_done) {
    if (!is_done)
        g_log("GLib", G_LOG_LEVEL_ERROR, "libcrypto cannot start a SHA-256");
}

TluHasher *tlu_hasher_new(void) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    require(context && EVP_DigestInit_ex(context, EVP_sha256(), NULL));
    return context;
}

void tlu_hasher_free(TluHasher *hasher) {
    EVP_MD_CTX_free(hasher);
}

void tlu_hasher_add(TluHasher *hasher, const void *data, size_t size) {
    EVP_DigestUpdate(hasher, data, size);
}

TluHash tlu_hasher_finish(TluHasher *hasher) {
    TluHash hash;
    EVP_DigestFinal_ex(hasher, hash.bytes, NULL);
    require(EVP_DigestInit_ex(hasher, NULL, NULL));
    return hash;
}

struct TluPendingHash {
    TluHasher *hasher;
    GPtrArray *parts;
    GThread *thread; // NULL once it has been awaited
    TluHash hash;
};

static void add_mapped(TluHasher *hasher, GBytes *file) {
    gsize size = 0;
    const char *data = g_bytes_get_data(file, &size);
    for (gsize done = 0; done < size; done += TLU_RESIDENT_BYTES) {
        size_t slice = MIN(size - done, TLU_RESIDENT_BYTES);
        tlu_hasher_add(hasher, data + done, slice);
        tlu_pages_release(data + done, slice);
    }
}

static void *hash_parts(void *data) {
    TluPendingHash *pending = data;
    for (guint i = 0; i < pending->parts->len; i++)
        add_mapped(pending->hasher, pending->parts->pdata[i]);
    pending->hash = tlu_hasher_finish(pending->hasher);
    g_clear_pointer(&pending->parts, g_ptr_array_unref);
    return NULL;
}

TluHash tlu_hash_await(TluPendingHash *pending) {
    g_clear_pointer(&pending->thread, g_thread_join);
    return pending->hash;
}

static void clear_pending(void *data) {
    TluPendingHash *pending = data;
    tlu_hash_await(pending);
    tlu_hasher_free(pending->hasher);
}

static void release_pending(void *pending) {
    g_rc_box_release_full(pending, clear_pending);
}

TluPendingHash *tlu_hash_begin(TluArena *arena, const TluHasher *hasher, GPtrArray *parts) {
    TluPendingHash *pending = g_rc_box_new(TluPendingHash);
    *pending = (TluPendingHash){EVP_MD_CTX_new(), .parts = g_ptr_array_ref(parts)};
    require(pending->hasher && EVP_MD_CTX_copy_ex(pending->hasher, hasher));
    pending->thread = g_thread_new("hash", hash_parts, pending);
    return tlu_arena_adopt(arena, pending, release_pending);
}

TluPendingHash *tlu_hash_share(TluArena *arena, TluPendingHash *pending) {
    return tlu_arena_adopt(arena, g_rc_box_acquire(pending), release_pending);
}

TluHashText tlu_hash_text(const TluHash *hash) {
    TluHashText hex;
    for (size_t i = 0; i < sizeof hash->bytes; i++)
        g_snprintf(hex.text + 2 * i, 3, "%02x", hash->bytes[i]);
    return hex;
}

bool tlu_hash_parse(const char *text, TluHash *hash) {
    size_t size = 0;
    return OPENSSL_hexstr2buf_ex(hash->bytes, sizeof hash->bytes, &size, text, '\0') &&
           size == sizeof hash->bytes;
}

bool tlu_hash_equal(const TluHash *a, const TluHash *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static guint first_word(gconstpointer hash) {
    guint word;
    memcpy(&word, hash, sizeof word);
    return word;
}

static gboolean same_hash(gconstpointer a, gconstpointer b) {
    return tlu_hash_equal(a, b);
}

GHashTable *tlu_hash_index_new(void) {
    return g_hash_table_new(first_word, same_hash);
}
