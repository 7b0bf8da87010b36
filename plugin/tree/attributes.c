/* Applies stored modes and modification times. */
#include "tree/attributes.h"

#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Access time and modification time, as utimensat() takes them. */
typedef struct file_times {
    struct timespec both[2];
} file_times;

static file_times
times_of(const ckpt_tree_attributes *attributes)
{
    return (file_times){
        {{.tv_nsec = UTIME_OMIT},
         {.tv_sec = attributes->mtime_seconds, .tv_nsec = (long)attributes->mtime_nanoseconds}}};
}

static int
note_refusal(int result, atomic_int *refusal)
{
    if (result == 0 || !ckpt_volume_refuses_call(errno))
        return result;
    *refusal = errno;
    return 0;
}

ckpt_tree_attributes
ckpt_attributes_of(const struct stat *found)
{
    return (ckpt_tree_attributes){
        .mode = found->st_mode & TREE_MODE_BITS,
        .user = found->st_uid,
        .group = found->st_gid,
        .mtime_seconds = found->st_mtim.tv_sec,
        .mtime_nanoseconds = (uint32_t)found->st_mtim.tv_nsec,
        .size = S_ISREG(found->st_mode) ? (uint64_t)found->st_size : 0,
    };
}

ckpt_tree_attributes
ckpt_attributes_of_new(mode_t mode)
{
    return (ckpt_tree_attributes){
        .mode = mode, .user = geteuid(), .group = getegid(), .mtime_seconds = time(NULL)};
}

mode_t
ckpt_attributes_mode(const ckpt_tree_attributes *attributes, const struct stat *file)
{
    mode_t mode = attributes->mode;

    if (S_ISREG(file->st_mode) && file->st_uid != attributes->user)
        mode &= ~(mode_t)S_ISUID;
    if (S_ISREG(file->st_mode) && file->st_gid != attributes->group)
        mode &= ~(mode_t)S_ISGID;
    return mode;
}

int
ckpt_attributes_apply(int fd, const ckpt_tree_attributes *attributes, ckpt_refusals *refusals)
{
    mode_t mode = attributes->mode;

    if ((mode & (S_ISUID | S_ISGID)) != 0) {
        struct stat now;

        if (fstat(fd, &now) != 0)
            return -1;
        mode = ckpt_attributes_mode(attributes, &now);
    }
    if (note_refusal(futimens(fd, times_of(attributes).both), &refusals->times) != 0)
        return -1;
    if (fchmod(fd, mode) == 0)
        return 0;
    if (note_refusal(-1, &refusals->modes) != 0)
        return -1;

    /* A sandbox may refuse only the set-ID bits. */
    if ((mode & ~(mode_t)ACCESSPERMS) != 0)
        return note_refusal(fchmod(fd, mode & ACCESSPERMS), &refusals->modes);
    return 0;
}

int
ckpt_attributes_apply_to_link(int folder_fd, const char *path,
                              const ckpt_tree_attributes *attributes, ckpt_refusals *refusals)
{
    return note_refusal(utimensat(folder_fd, path, times_of(attributes).both, AT_SYMLINK_NOFOLLOW),
                        &refusals->times);
}

void
ckpt_try_mode(int folder_fd, const char *path, mode_t mode, int flags)
{
    /* With _FORTIFY_SOURCE, casting the call itself to void does not silence GCC. */
    int ignored = fchmodat(folder_fd, path, mode, flags);

    (void)ignored;
}

int
ckpt_make_private_folder(int parent_fd, const char *path)
{
    struct stat made;

    if (mkdirat(parent_fd, path, S_IRWXU) != 0)
        return -1;
    if (fstatat(parent_fd, path, &made, 0) == 0 && (made.st_mode & S_IRWXU) != S_IRWXU)
        ckpt_try_mode(parent_fd, path, (made.st_mode & TREE_MODE_BITS) | S_IRWXU, 0);
    return 0;
}

bool
ckpt_attributes_were_refused(const ckpt_refusals *refusals)
{
    return refusals->modes != 0 || refusals->times != 0;
}

void
ckpt_attributes_warn(const ckpt_observer *observer, const ckpt_refusals *refusals)
{
    int modes = refusals->modes;
    int times = refusals->times;

    if (ckpt_attributes_were_refused(refusals))
        ckpt_tree_warn(observer,
                       "the contents are restored, but this file system refused to set %s: %s",
                       times == 0   ? "modes"
                       : modes == 0 ? "times"
                                    : "modes and times",
                       ckpt_describe_errno(modes != 0 ? modes : times).text);
}
