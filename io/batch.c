#include "io/batch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct TluBatch {
    GPtrArray *drafts;
    GHashTable *targets; // their paths, with links resolved
    GPtrArray *folders;  // those that it made, innermost first
};

TluBatch *tlu_batch_new(void) {
    TluBatch batch = {g_ptr_array_new_with_free_func((GDestroyNotify)tlu_draft_free),
                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&batch, sizeof batch);
}

void tlu_batch_free(TluBatch *batch) {
    if (!batch)
        return;
    g_ptr_array_unref(batch->drafts);
    for (guint i = 0; i < batch->folders->len; i++)
        rmdir(batch->folders->pdata[i]);
    g_ptr_array_unref(batch->folders);
    g_hash_table_unref(batch->targets);
    g_free(batch);
}

bool tlu_batch_make_folder(TluBatch *batch, const char *path, GError **error) {
    char *folder = g_canonicalize_filename(path, NULL);
    for (; !g_file_test(folder, G_FILE_TEST_EXISTS); folder = g_path_get_dirname(folder))
        g_ptr_array_add(batch->folders, folder);
    g_free(folder);
    return tlu_folder_make(path, error);
}

bool tlu_batch_take(TluBatch *batch, const char *path, TluDraft *draft, GError **error) {
    g_ptr_array_add(batch->drafts, draft);
    if (!g_hash_table_add(batch->targets, tlu_path_resolve(path)))
        return tlu_bad_input(error, "'%s' and another output are one file; remove the link", path);
    if (fsync(draft->descriptor) != 0)
        return tlu_file_error(error, errno, "write", path);
    close(draft->descriptor); // a batch can have more files than a process may hold open
    draft->descriptor = -1;
    return true;
}

bool tlu_batch_add(TluBatch *batch, const char *path, const void *data, size_t size,
                   GError **error) {
    g_autoptr(TluDraft) draft = tlu_draft_new(path, error);
    return draft && tlu_draft_write(draft, data, size, error) &&
           tlu_batch_take(batch, path, g_steal_pointer(&draft), error);
}

// Keeps the old file under a second name, which becomes the draft's `path`, so that it can be
// restored. On a file system with no hard links, the old file is renamed instead.
static bool put_in_place(TluDraft *draft) {
    g_autofree char *aside = g_strconcat(draft->path, ".old", NULL);
    bool had_file = link(draft->target, aside) == 0 || rename(draft->target, aside) == 0;
    if (!had_file && errno != ENOENT)
        return false;
    if (rename(draft->path, draft->target) != 0) {
        int reason = errno;
        if (rename(aside, draft->target) == 0)
            unlink(aside); // a rename between two names of one file leaves both
        errno = reason;
        return false;
    }
    g_free(draft->path);
    draft->path = had_file ? g_steal_pointer(&aside) : NULL;
    return true;
}

static void restore(TluDraft *draft) {
    if (draft->path)
        rename(draft->path, draft->target);
    else
        unlink(draft->target);
    g_clear_pointer(&draft->path,
                    g_free); // an old file that could not be restored must not be deleted
}

bool tlu_batch_commit(TluBatch *batch, GError **error) {
    TluDraft **drafts = (TluDraft **)batch->drafts->pdata;
    for (guint i = 0; i < batch->drafts->len; i++) {
        if (put_in_place(drafts[i]))
            continue;
        tlu_file_error(error, errno, "write", drafts[i]->target);
        while (i > 0)
            restore(drafts[--i]);
        return false;
    }
    for (guint i = 0; i < batch->drafts->len; i++)
        tlu_folder_flush_around(drafts[i]->target);
    g_ptr_array_set_size(batch->folders, 0);
    return true;
}
