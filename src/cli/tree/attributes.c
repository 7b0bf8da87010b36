/* Applies stored modes and modification times. */
#include "cli/tree/attributes.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Access time and modification time, as utimensat() takes them. */
typedef struct file_times {
    struct timespec both[2];
} file_times;

static file_times
times_of(const tree_attributes *attributes)
{
    return (file_times){
        {{.tv_nsec = UTIME_OMIT},
         {.tv_sec = attributes->mtime_seconds, .tv_nsec = (long)attributes->mtime_nanoseconds}}};
}

int
attributes_apply(int fd, const tree_attributes *attributes)
{
    mode_t mode = attributes->mode;

    /* Owners are not restored. Drop the set-ID bits of a file whose owner or group differs, or it
     * would run with the restorer's rights. */
    if ((mode & (S_ISUID | S_ISGID)) != 0) {
        struct stat now;

        if (fstat(fd, &now) != 0)
            return -1;
        if (S_ISREG(now.st_mode) && now.st_uid != attributes->user)
            mode &= ~(mode_t)S_ISUID;
        if (S_ISREG(now.st_mode) && now.st_gid != attributes->group)
            mode &= ~(mode_t)S_ISGID;
    }
    return futimens(fd, times_of(attributes).both) == 0 ? fchmod(fd, mode) : -1;
}

int
attributes_apply_to_link(int folder_fd, const char *path, const tree_attributes *attributes)
{
    return utimensat(folder_fd, path, times_of(attributes).both, AT_SYMLINK_NOFOLLOW);
}
