#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    KERNEL_ENOTSUPP = 524, /* Meant to stay inside Linux, but NFS lets it out. */
    ZFS_MAGIC = 0x2fc12fc1,
    GPFS_MAGIC = 0x47504653,
};

static const struct {
    const char *name;
    ckpt_volume_folder kind;
} folders[] = {
    {"lost+found", CKPT_VOLUME_HOUSEKEEPING},
    {"System Volume Information", CKPT_VOLUME_HOUSEKEEPING}, /* Windows */
    {"$RECYCLE.BIN", CKPT_VOLUME_HOUSEKEEPING},
    {"#recycle", CKPT_VOLUME_HOUSEKEEPING}, /* Synology */
    {"@eaDir", CKPT_VOLUME_HOUSEKEEPING},
    {".trashcan", CKPT_VOLUME_HOUSEKEEPING}, /* GlusterFS */
    {".zfs", CKPT_VOLUME_SNAPSHOTS},
    {".snapshot", CKPT_VOLUME_SNAPSHOTS},  /* NetApp, Isilon */
    {"~snapshot", CKPT_VOLUME_SNAPSHOTS},  /* The same over SMB */
    {".snapshots", CKPT_VOLUME_SNAPSHOTS}, /* GPFS, Snapper */
    {"#snapshot", CKPT_VOLUME_SNAPSHOTS},  /* Synology */
};

bool
ckpt_volume_lacks_call(int number)
{
    return number == ENOSYS || number == ENOTSUP || number == EINVAL || number == ENOTTY ||
           number == KERNEL_ENOTSUPP;
}

bool
ckpt_volume_refuses_call(int number)
{
    return ckpt_volume_lacks_call(number) || number == EPERM || number == EACCES;
}

bool
ckpt_volume_refuses_link(int number)
{
    return ckpt_volume_refuses_call(number) || number == EXDEV || number == EMLINK;
}

ckpt_volume_folder
ckpt_volume_folder_named(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof folders / sizeof folders[0]; i++) {
        if (strlen(folders[i].name) == length && memcmp(folders[i].name, name, length) == 0)
            return folders[i].kind;
    }
    return CKPT_VOLUME_NONE;
}

static bool
is_read_only(int fd)
{
    return faccessat(fd, ".", W_OK, 0) != 0 && errno == EROFS;
}

/* These file systems show their snapshots as root's, with the same rights for everyone. */
static bool
is_built_in(int fd)
{
    struct stat folder;
    struct statfs volume;

    if (fstat(fd, &folder) != 0 || fstatfs(fd, &volume) != 0)
        return false;

    mode_t rights = folder.st_mode & ACCESSPERMS;
    return folder.st_uid == 0 && (rights == 0777 || rights == 0555) &&
           (volume.f_type == NFS_SUPER_MAGIC || volume.f_type == ZFS_MAGIC ||
            volume.f_type == GPFS_MAGIC);
}

/* Being a mount is not enough: a volume that is mounted there for writing holds someone's data. */
static bool
shows_snapshots(int parent_fd, int fd)
{
    return (is_read_only(fd) && !is_read_only(parent_fd)) || is_built_in(fd);
}

ckpt_volume_folder
ckpt_volume_folder_to_skip(int parent_fd, const char *name)
{
    ckpt_volume_folder kind = ckpt_volume_folder_named(name, strlen(name));

    if (kind == CKPT_VOLUME_NONE)
        return kind;

    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES || errno == EPERM ? kind : CKPT_VOLUME_NONE;
    if (kind != CKPT_VOLUME_SNAPSHOTS || !shows_snapshots(parent_fd, fd))
        kind = CKPT_VOLUME_NONE;
    close(fd);
    return kind;
}

/*
 * statx() tells this only since Linux 5.8. No system renames ".", but each checks first that both
 * names are on one mount.
 */
bool
ckpt_volume_is_root(int fd)
{
    return renameat(fd, ".", fd, "../.") != 0 && errno == EXDEV;
}
