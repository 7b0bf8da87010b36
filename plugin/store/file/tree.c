/* Listing and deleting. Walks never follow symbolic links, so they stay inside the folder. */
#include "store/file/task.h"

#include "base/clock.h"
#include "base/text.h"
#include "common/volume.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { DEEPEST_FOLDER = 128 };

typedef struct {
    ckpt_file_task *task;
    char path[PATH_MAX]; /* Of the folder being read, with its slash. */
    bool has_read_clock;
} walk;

int
ckpt_file_sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;

    /* Many file systems do not sync folders. Some say so with EBADF, as it is open for reading. */
    int result = fsync(fd) == 0 || ckpt_volume_lacks_call(errno) || errno == EBADF ? 0 : -1;
    int number = errno;
    close(fd);
    errno = number;
    return result;
}

static bool
is_absence(int number)
{
    return number == ENOENT || number == ENOTDIR;
}

static bool
is_upload(const char *name)
{
    return name[0] == '.' && ckpt_ends_with(name, CKPT_FILE_UPLOAD_SUFFIX) &&
           strlen(name) > CKPT_FILE_UPLOAD_NAME_AT + strlen(CKPT_FILE_UPLOAD_SUFFIX);
}

/* Lists `name` of the current folder, if it is of the kind asked for and has the prefix. */
static ckpt_status
add_entry(walk *state, const char *name, const struct stat *facts)
{
    ckpt_op *op = state->task->op;
    bool is_folder = S_ISDIR(facts->st_mode);
    bool upload = !is_folder && is_upload(name);
    char path[PATH_MAX + NAME_MAX + 2];

    if (op->reads_clock || upload != (op->kind == CKPT_OP_UPLOAD_LIST))
        return CKPT_OK;
    size_t length =
        (size_t)snprintf(path, sizeof path, "%s%s%s", state->path,
                         name + (upload ? CKPT_FILE_UPLOAD_NAME_AT : 0), is_folder ? "/" : "");
    if (upload)
        path[length - strlen(CKPT_FILE_UPLOAD_SUFFIX)] = '\0';
    if (!ckpt_starts_with(path, state->task->path))
        return CKPT_OK;

    const char *rest = path + strlen(state->task->path);
    ckpt_entry *entry = ckpt_listing_add(&op->listing, rest, strlen(rest));
    if (!entry || (upload && !(entry->upload_id = strdup(name))))
        return ckpt_no_memory(&op->error);
    entry->size = is_folder ? 0 : (uint64_t)facts->st_size;
    entry->time_us = ckpt_file_time_us(facts);
    entry->is_own_upload = upload && name[1] != CKPT_FILE_RESUMABLE;
    return CKPT_OK;
}

static ckpt_status walk_folder(walk *state, int depth);

static ckpt_status
visit(walk *state, DIR *folder, const char *name, int depth) // NOLINT(misc-no-recursion): bounded
{
    ckpt_file_task *task = state->task;
    size_t length = strlen(state->path);
    bool removing = task->op->kind == CKPT_OP_REMOVE_FOLDERS;
    struct stat facts;

    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return CKPT_OK;
    if (fstatat(dirfd(folder), name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
        return is_absence(errno) ? CKPT_OK : ckpt_file_fail(task, name);
    if (S_ISDIR(facts.st_mode) && ckpt_volume_folder_to_skip(dirfd(folder), name))
        return CKPT_OK;
    if (!S_ISDIR(facts.st_mode) || !(task->op->recursive || removing))
        return removing ? CKPT_OK : add_entry(state, name, &facts);
    if (depth == DEEPEST_FOLDER || length + strlen(name) + 2 > sizeof state->path)
        return ckpt_fail(&task->op->error, CKPT_TOO_LARGE,
                         "folders nest past the limit of %d levels or %d bytes at %s",
                         DEEPEST_FOLDER, PATH_MAX - 1, state->path);

    ckpt_status status = CKPT_OK;
    (void)snprintf(state->path + length, sizeof state->path - length, "%s/", name);
    if (ckpt_starts_with(state->path, task->path))
        status = walk_folder(state, depth + 1);
    state->path[length] = '\0';
    return status;
}

static ckpt_status
walk_folder(walk *state, int depth) // NOLINT(misc-no-recursion): bounded
{
    ckpt_file_task *task = state->task;

    /* The top folder may be read-only although those of its jobs are not. */
    if (task->op->reads_clock &&
        (state->has_read_clock = ckpt_file_clocks_probe(task->clocks, state->path)))
        return CKPT_OK;

    DIR *folder = opendir(state->path);
    if (!folder && errno == ENOTDIR && task->op->needs_folder)
        return ckpt_file_fail(task, state->path);
    if (!folder)
        return is_absence(errno) ? CKPT_OK : ckpt_file_fail(task, state->path);

    ckpt_status status = ckpt_file_check(task);
    while (status == CKPT_OK && !state->has_read_clock) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            status = errno && !is_absence(errno) ? ckpt_file_fail(task, state->path) : CKPT_OK;
            break;
        }
        status = visit(state, folder, entry->d_name, depth);
    }
    closedir(folder);

    /* rmdir() fails on a non-empty folder, which is what we want. */
    if (task->op->kind == CKPT_OP_REMOVE_FOLDERS)
        rmdir(state->path);
    return status;
}

ckpt_status
ckpt_file_list(ckpt_file_task *task)
{
    walk state = {.task = task};

    task->op->listing.store_time_us =
        ckpt_unix_time_us() + ckpt_file_clocks_skew_us(task->clocks, task->path);
    ckpt_text_copy(state.path, sizeof state.path, task->folder);
    return walk_folder(&state, 0);
}

ckpt_status
ckpt_file_remove_folders(ckpt_file_task *task)
{
    walk state = {.task = task};

    if (snprintf(state.path, sizeof state.path, "%s/", task->path) >= (int)sizeof state.path)
        return ckpt_fail(&task->op->error, CKPT_INVALID, "the path is too long");
    return walk_folder(&state, 0);
}

static ckpt_status
sync_deletes(ckpt_file_task *task, const char *folder)
{
    if (*folder && ckpt_file_sync_folder(folder) != 0 && !is_absence(errno))
        return ckpt_file_fail(task, "fsync of the folder");
    return CKPT_OK;
}

/* If `path` is a folder, removes it only if it is empty: it would otherwise show in listings. */
static int
delete_name(const char *path)
{
    int result = unlink(path);

    if (result == 0 || errno != EISDIR)
        return result;
    rmdir(path);
    return 0;
}

/* Syncs deletes so that their order survives a power cut: `_metadata` must go before its state. */
ckpt_status
ckpt_file_delete(ckpt_file_task *task)
{
    const ckpt_op *op = task->op;
    char unsynced[PATH_MAX] = "";
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < op->count; i++) {
        char path[PATH_MAX];

        if (snprintf(path, sizeof path, "%s%s", task->path, op->names[i]) >= (int)sizeof path)
            return ckpt_fail(&task->op->error, CKPT_INVALID, "the path is too long");
        if (delete_name(path) != 0 && !is_absence(errno))
            return ckpt_file_fail(task, path);

        char *slash = strrchr(path, '/');
        if (slash)
            slash[1] = '\0';
        if (strcmp(path, unsynced) != 0) {
            status = sync_deletes(task, unsynced);
            ckpt_text_copy(unsynced, sizeof unsynced, path);
        }
    }
    return status == CKPT_OK ? sync_deletes(task, unsynced) : status;
}
