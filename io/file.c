#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_regular(const char *path, const struct stat *status, GError **error) {
    return S_ISREG(status->st_mode) ||
           tlu_bad_input(error, "'%s' is %s; name a regular file", path,
                         S_ISDIR(status->st_mode) ? "a folder" : "a device or a pipe");
}

static bool has_magic(const char *data, size_t size, size_t offset, const char *magic) {
    return size >= offset + strlen(magic) && memcmp(data + offset, magic, strlen(magic)) == 0;
}

bool tlu_bytes_hold(const char *data, size_t size, const char *text) {
    for (size_t offset = 0; offset < size; offset++)
        if (has_magic(data, size, offset, text))
            return true;
    return false;
}

bool tlu_file_check_fetched(const char *path, const char *data, size_t size, GError **error) {
    return !has_magic(data, size, 0, "version https://git-lfs") ||
           tlu_bad_input(error, "%s is a Git LFS pointer; fetch the file with `git lfs pull`",
                         path);
}

GBytes *tlu_file_map(const char *path, GError **error) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
        tlu_file_error(error, errno, "read", path);
        return NULL;
    }
    g_autoptr(GMappedFile) file =
        check_regular(path, &status, error) ? g_mapped_file_new(path, false, error) : NULL;
    return file && tlu_file_check_fetched(path, g_mapped_file_get_contents(file),
                                          g_mapped_file_get_length(file), error)
               ? g_mapped_file_get_bytes(file)
               : NULL;
}

bool tlu_file_hash(const char *path, TluHash *hash, GError **error) {
    g_autoptr(GBytes) contents = tlu_file_map(path, error);
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    if (!contents)
        return false;
    tlu_hasher_add(hasher, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
    *hash = tlu_hasher_finish(hasher);
    return true;
}

const char *tlu_file_guess(GBytes *contents) {
    static const char COMPRESSED[] = "compressed or packed; unpack it";
    static const struct {
        size_t offset;
        const char *magic, *kind;
    } KINDS[] = {

        {4, "ORTM", "in onnxruntime's own format; give the .onnx that it was made from"},
        {0, "PK\3\4",
         "a zip archive, as PyTorch and Keras save; export the model to ONNX, or unzip one that is"},
        {0, "\x80\2\x8a\nl\xfc", "a pickle, as PyTorch once saved; export the model to ONNX"},
        {8, "{\"", "safetensors, which has weights alone; export the model to ONNX"},
        {0, "GGUF", "GGUF, which has weights alone; export the model to ONNX"},
        {0, "\x89HDF", "an HDF5 file; `verify` and `inspect` take artifacts"},
        {0, "ir_version", "its text form; save it in binary"},
        {0, "<!", "a web page; download the raw file"},
        {0, "\x1f\x8b", COMPRESSED},
        {0, "\3757zXZ", COMPRESSED},
        {0, "BZh", COMPRESSED},
        {0, "\x28\xb5\x2f\xfd", COMPRESSED},
        {257, "ustar", COMPRESSED},
    };
    gsize size;
    const char *data = g_bytes_get_data(contents, &size);
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (has_magic(data, size, KINDS[i].offset, KINDS[i].magic))
            return KINDS[i].kind;
    return size ? NULL : "empty";
}

bool tlu_file_is_same(const char *a, const char *b) {
    struct stat one, other;
    return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

char *tlu_path_resolve(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *real = realpath(path, NULL), *real_folder = realpath(folder, NULL);
    if (real)
        return g_steal_pointer(&real);
    return real_folder ? g_build_filename(real_folder, name, NULL)
                       : g_canonicalize_filename(path, NULL);
}

bool tlu_paths_coincide(const char *a, const char *b) {
    g_autofree char *one = tlu_path_resolve(a), *other = tlu_path_resolve(b);
    return g_str_equal(one, other) || tlu_file_is_same(one, other);
}

// A rename ignores the permissions of the file that it replaces, and root may write to any file, so
// the permission bits are checked here.
bool tlu_file_check_replaceable(const char *path, GError **error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || tlu_file_error(error, errno, "write", path);
    if (!check_regular(path, &status, error))
        return false;
    return (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH) && access(path, W_OK) == 0) ||
           tlu_bad_input(error, "'%s' is read-only; make it writable, or name another output",
                         path);
}

void tlu_folder_flush_around(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

bool tlu_folder_make(const char *path, GError **error) {
    return g_mkdir_with_parents(path, 0777) == 0 ||
           tlu_file_error(error, errno, "make the folder", path);
}

TluDraft *tlu_draft_new(const char *target, GError **error) {
    return tlu_draft_tagged(target, NULL, error);
}

TluDraft *tlu_draft_tagged(const char *target, const char *tag, GError **error) {
    if (!tlu_file_check_replaceable(target, error))
        return NULL;
    g_autoptr(TluDraft) draft = g_new0(TluDraft, 1);
    g_autofree char *resolved = realpath(target, NULL); // so that a link stays a link
    draft->target =
        g_strdup(resolved && g_file_test(target, G_FILE_TEST_IS_SYMLINK) ? resolved : target);
    g_autofree char *folder = g_path_get_dirname(draft->target);
    g_autofree char *path = g_strconcat(folder, "/.tluforge-", tag ? tag : "XXXXXX", NULL);
    if (tag)
        unlink(path);
    draft->descriptor = tag ? open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0666)
                            : g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0666);
    if (draft->descriptor < 0) {
        tlu_file_error(error, errno, "write", target);
        return NULL;
    }
    struct stat status;
    if (stat(draft->target, &status) == 0)
        fchmod(draft->descriptor, (status.st_mode & ALLPERMS) | S_IRUSR | S_IWUSR);
    draft->path = g_steal_pointer(&path);
    return g_steal_pointer(&draft);
}

static void close_file(void *descriptor) {
    close(*(int *)descriptor);
}

int tlu_file_open(TluArena *arena, const char *path, int flags, GError **error) {
    int *descriptor = tlu_new(arena, int, 1);
    *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
    if (*descriptor < 0)
        tlu_file_error(error, errno, "write", path);
    else
        tlu_arena_adopt(arena, descriptor, close_file);
    return *descriptor;
}

bool tlu_file_write(int descriptor, const void *data, size_t size, const char *path,
                    GError **error) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)data + done, size - done);
        if (count < 0)
            return tlu_file_error(error, errno, "write", path);
        done += (size_t)count;
    }
    return true;
}

bool tlu_draft_write(TluDraft *draft, const void *data, size_t size, GError **error) {
    return tlu_file_write(draft->descriptor, data, size, draft->target, error);
}

void tlu_draft_free(TluDraft *draft) {
    if (!draft)
        return;
    if (draft->path)
        unlink(draft->path);
    g_free(draft->path);
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    g_free(draft->target);
    g_free(draft);
}

bool tlu_draft_commit(TluDraft *draft, GError **error) {
    if (fsync(draft->descriptor) != 0 || rename(draft->path, draft->target) != 0)
        return tlu_file_error(error, errno, "write", draft->target);
    g_clear_pointer(&draft->path, g_free);
    tlu_folder_flush_around(draft->target);
    return true;
}

bool tlu_file_replace(const char *path, const char *text, const char *tag, GError **error) {
    g_autoptr(TluDraft) draft = tlu_draft_tagged(path, tag, error);
    return draft && tlu_draft_write(draft, text, strlen(text), error) &&
           tlu_draft_commit(draft, error);
}
