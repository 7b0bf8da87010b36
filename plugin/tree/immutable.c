/*
 * Stamps a file with a hash of its identity.
 *
 * A name, a size and a modification time can all be copied, and inode numbers are reused. A birth
 * time cannot be set, so it tells a file from any later one. The boot id confines that reasoning to
 * one run of one kernel: it rules out other machines, and writes that a crash has lost.
 */
#include "tree/immutable.h"

#include "base/digest.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

enum {
    ZFS_MAGIC = 0x2fc12fc1,
    NEEDED_FACTS = STATX_INO | STATX_NLINK | STATX_SIZE | STATX_MTIME | STATX_CTIME | STATX_BTIME,
    QUIET_SECONDS = 60,
    END_BYTES = 4096
};

ckpt_immutable_files
ckpt_immutable_prepare(const char *const *globs)
{
    ckpt_immutable_files files = {0};
    int fd = globs != NULL ? open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC) : -1;

    if (fd < 0)
        return files;
    if (read(fd, files.boot_id, BOOT_ID_SIZE) == BOOT_ID_SIZE)
        files.globs = globs;
    close(fd);
    return files;
}

/* A glob that no path can match would silently cost a full read at each save. */
ckpt_status
ckpt_immutable_check(const char *const *globs, ckpt_error **error)
{
    for (const char *const *glob = globs; glob != NULL && *glob != NULL; glob++) {
        if (**glob == '\0' || **glob == '/' || ckpt_starts_with(*glob, "./") ||
            ckpt_ends_with(*glob, "/"))
            return ckpt_tree_fail(
                error, CKPT_INVALID,
                "an immutable glob is a name or a path from the folder, as in '*.sst' or "
                "'db/*.sst', not '%s'",
                *glob);
    }
    return CKPT_OK;
}

bool
ckpt_immutable_matches(const ckpt_immutable_files *files, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;

    for (const char *const *glob = files->globs; glob != NULL && *glob != NULL; glob++) {
        if (fnmatch(*glob, strchr(*glob, '/') != NULL ? path : name, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

/* These take their times from this kernel's clock. On a share the clock is the server's, and SMB,
 * NTFS, FAT and FUSE let a program choose the birth time. */
static bool
has_trusted_times(int fd)
{
    struct statfs volume;

    if (fstatfs(fd, &volume) != 0)
        return false;
    switch ((uint32_t)volume.f_type) {
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case ZFS_MAGIC:
    case TMPFS_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
        return true;
    default:
        return false;
    }
}

static bool
is_before(struct statx_timestamp time, struct timespec now)
{
    return time.tv_sec != now.tv_sec ? time.tv_sec < now.tv_sec : time.tv_nsec < now.tv_nsec;
}

/* A write that is under way, or one through a mapping, may change bytes and not the time. Linux
 * grants a read lease only if nobody has the file open for writing, but only to its owner. Anyone
 * else has to go by how long the file has been quiet. */
static bool
is_finished(int fd, const struct statx *file, struct timespec now)
{
    /* A writer that breaks the lease raises a signal. SIGIO would be fatal; SIGURG is ignored. */
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
    now.tv_sec -= QUIET_SECONDS;
    return errno != EAGAIN && is_before(file->stx_mtime, now) && is_before(file->stx_btime, now);
}

/* Changes each time that the inode is reused, even if the clock was set back. 0 if there is none.
 */
static uint64_t
generation_of(int fd)
{
    long generation = 0;

    return ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 ? (uint64_t)generation : 0;
}

/* Append the file's first and last bytes. NULL on failure. */
static char *
append_ends(char *text, int fd, uint64_t file_size)
{
    size_t size = file_size < END_BYTES ? (size_t)file_size : END_BYTES;

    if (pread(fd, text, size, 0) != (ssize_t)size ||
        pread(fd, text + size, size, (off_t)(file_size - size)) != (ssize_t)size)
        return NULL;
    return text + 2 * size;
}

static bool
hash_identity(const ckpt_immutable_files *files, int fd, const struct statx *file,
              const ckpt_tree_entry *entry, unsigned char stamp[TREE_STAMP_SIZE])
{
    const uint64_t numbers[] = {file->stx_dev_major,
                                file->stx_dev_minor,
                                file->stx_ino,
                                generation_of(fd),
                                (uint64_t)file->stx_btime.tv_sec,
                                file->stx_btime.tv_nsec,
                                (uint64_t)file->stx_mtime.tv_sec,
                                file->stx_mtime.tv_nsec,
                                (uint64_t)file->stx_ctime.tv_sec,
                                file->stx_ctime.tv_nsec,
                                file->stx_size,
                                entry->offset,
                                entry->attributes.size};
    char text[BOOT_ID_SIZE + sizeof numbers + TREE_MAX_PATH + END_BYTES + END_BYTES];
    char *end = mempcpy(text, files->boot_id, BOOT_ID_SIZE);

    end = mempcpy(end, numbers, sizeof numbers);
    end = mempcpy(end, entry->path, strnlen(entry->path, TREE_MAX_PATH));
    if (file->stx_nlink > 1)
        end = append_ends(end, fd, file->stx_size);
    return end != NULL && ckpt_sha256(text, (size_t)(end - text), stamp, NULL) == CKPT_OK;
}

bool
ckpt_immutable_stamp(const ckpt_immutable_files *files, int fd, const ckpt_tree_entry *entry,
                     unsigned char stamp[TREE_STAMP_SIZE])
{
    struct timespec now;
    struct statx file;

    /* Files are dated by the coarse clock. Whatever is made or written from here on gets `now` or a
     * later time, so only an earlier one sets this file apart. */
    if (!ckpt_immutable_matches(files, entry->path) || !has_trusted_times(fd) ||
        clock_gettime(CLOCK_REALTIME_COARSE, &now) != 0 ||
        statx(fd, "", AT_EMPTY_PATH, NEEDED_FACTS, &file) != 0 ||
        (file.stx_mask & NEEDED_FACTS) != NEEDED_FACTS)
        return false;

    /* The change time shows even a rewrite in place that puts the old time back. But it also
     * changes with each new link, so it is of no use for a file that has several. Its two ends
     * stand in, which show if another file was copied over it. */
    if (file.stx_nlink > 1)
        file.stx_ctime = (struct statx_timestamp){0};

    /* A birth time in whole seconds is too coarse, or comes from an image. */
    return file.stx_btime.tv_nsec != 0 && is_before(file.stx_btime, now) &&
           is_before(file.stx_mtime, now) && is_before(file.stx_ctime, now) &&
           is_finished(fd, &file, now) && hash_identity(files, fd, &file, entry, stamp);
}
