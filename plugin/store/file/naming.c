/*
 * Gives a finished file its object's name, if the operation's condition holds. That takes a hard
 * link or a rename that cannot replace, and a lock. Where those are lacking, as on many FUSE
 * mounts, only the option single_writer makes it safe to check first and rename after.
 */
#include "store/file/task.h"

#include "base/text.h"
#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static ckpt_status
fail_to_rename(ckpt_file_task *task)
{
    if (!ckpt_volume_lacks_call(errno))
        return ckpt_file_fail(task, "rename");
    return ckpt_fail(&task->op->error, CKPT_UNSUPPORTED,
                     "this file system cannot rename files, so it cannot hold a store; if it is a "
                     "mounted bucket, use the bucket's s3:// URL");
}

static ckpt_status
replace(ckpt_file_task *task, const char *hidden)
{
    return rename(hidden, task->path) == 0 ? CKPT_OK : fail_to_rename(task);
}

/* Tries a plain rename first, since the option is no help without one. */
static ckpt_status
ask_for_single_writer(ckpt_file_task *task, const char *hidden, const char *lack)
{
    char other[PATH_MAX + NAME_MAX];

    /* No upload's id has this in place of its first digit. */
    ckpt_text_copy(other, sizeof other, hidden);
    other[strlen(task->folder) + 1] = '_';
    if (rename(hidden, other) != 0 || rename(other, hidden) != 0)
        return fail_to_rename(task);
    return ckpt_fail(&task->op->error, CKPT_UNSUPPORTED,
                     "this file system has %s, so two writers could overwrite each other's "
                     "checkpoint; if a job never has more than one, set the option "
                     "single_writer=true",
                     lack);
}

static ckpt_status
fail_as_taken(ckpt_file_task *task)
{
    return ckpt_fail(&task->op->error, CKPT_CONFLICT, "it exists already");
}

static ckpt_status
check_absent(ckpt_file_task *task)
{
    struct stat facts;

    if (lstat(task->path, &facts) == 0)
        return fail_as_taken(task);
    return errno == ENOENT ? CKPT_OK : ckpt_file_fail(task, "stat");
}

/* Leaves `object` as it is if there is none. Opens the file, since NFS may answer a stat() from its
 * cache. */
static ckpt_status
describe_named(ckpt_file_task *task, ckpt_object *object)
{
    struct stat facts;
    ckpt_status status = CKPT_OK;
    int fd = open(task->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0 ? errno != ENOENT : fstat(fd, &facts) != 0)
        status = ckpt_file_fail(task, "stat");
    else if (fd >= 0 && S_ISREG(facts.st_mode))
        status = ckpt_file_describe(task, fd, &facts, object);
    if (fd >= 0)
        close(fd);
    return status;
}

static ckpt_status
check_unchanged(ckpt_file_task *task)
{
    ckpt_object old = {0};
    ckpt_status status = describe_named(task, &old);

    if (status == CKPT_OK && strcmp(old.etag, task->op->if_match) != 0)
        return ckpt_fail(&task->op->error, CKPT_CONFLICT, "it has changed");
    return status;
}

static ckpt_status
check_and_replace(ckpt_file_task *task, const char *hidden)
{
    ckpt_status status = task->op->if_absent ? check_absent(task) : check_unchanged(task);

    return status == CKPT_OK ? replace(task, hidden) : status;
}

/* A single writer still has several threads, and perhaps several storages. */
static ckpt_status
replace_without_lock(ckpt_file_task *task, const char *hidden)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    if (!task->shared->is_single_writer)
        return ask_for_single_writer(task, hidden, "no locks (flock)");
    pthread_mutex_lock(&mutex);
    ckpt_status status = check_and_replace(task, hidden);
    pthread_mutex_unlock(&mutex);
    return status;
}

static ckpt_status
replace_under_lock(ckpt_file_task *task, const char *hidden)
{
    ckpt_status status;

    int folder = open(task->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return ckpt_file_fail(task, "opening its folder");
    if (TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) == 0) {
        status = check_and_replace(task, hidden);

        /* Unlock explicitly: close() does not while a forked child has the descriptor. */
        flock(folder, LOCK_UN);
    } else if (ckpt_volume_refuses_call(errno) || errno == ENOLCK || errno == EBADF) {
        /* EBADF: it locks only what is open for writing, which a folder cannot be. */
        status = replace_without_lock(task, hidden);
    } else {
        status = ckpt_file_fail(task, "locking its folder");
    }
    close(folder);
    return status;
}

static ckpt_status
name_if_absent(ckpt_file_task *task, const char *hidden)
{
    if (link(hidden, task->path) == 0) {
        unlink(hidden);
        return CKPT_OK;
    }
    if (!ckpt_volume_refuses_link(errno))
        return errno == EEXIST ? fail_as_taken(task) : ckpt_file_fail(task, "link");

    if (renameat2(AT_FDCWD, hidden, AT_FDCWD, task->path, RENAME_NOREPLACE) == 0)
        return CKPT_OK;
    if (!ckpt_volume_refuses_call(errno))
        return errno == EEXIST ? fail_as_taken(task) : ckpt_file_fail(task, "rename");

    /* A lock alone would not do: FUSE grants one that other machines do not see. */
    if (!task->shared->is_single_writer)
        return ask_for_single_writer(task, hidden,
                                     "neither hard links nor a rename that cannot replace");
    return replace_under_lock(task, hidden);
}

ckpt_status
ckpt_file_name(ckpt_file_task *task, const char *hidden)
{
    if (task->op->if_absent)
        return name_if_absent(task, hidden);
    return task->op->if_match ? replace_under_lock(task, hidden) : replace(task, hidden);
}

/* Only a single writer can be sure that a file of the same size and start is still its own. */
void
ckpt_file_refresh_etag(ckpt_file_task *task)
{
    ckpt_object *written = &task->op->object;
    ckpt_object named = {0};

    if (!task->shared->is_single_writer || !written->lacks_labels)
        return;
    if (describe_named(task, &named) != CKPT_OK)
        ckpt_error_clear(&task->op->error);
    else if (named.size == written->size && ckpt_ends_with(named.etag, strrchr(written->etag, '.')))
        *written = named;
}
