/* Remembers files by their inodes, and makes hard links that cannot leave the tree. */
#include "tree/links.h"

#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COPY_BYTES = 64 << 10 };

/* ---- Finding --------------------------------------------------------------------------------- */

typedef struct first_name {
    /* Size and time are part of it, since some file systems repeat inode numbers. */
    uint64_t identity[5];
    char path[];
} first_name;

static int
compare_identities(const void *left, const void *right)
{
    const first_name *a = left;
    const first_name *b = right;

    return memcmp(a->identity, b->identity, sizeof a->identity);
}

ckpt_status
ckpt_links_find_earlier(ckpt_link_table *table, const ckpt_walk_step *step, const char **path,
                        ckpt_error **error)
{
    const struct stat *file = &step->stat;
    size_t path_size = strlen(step->path) + 1;
    first_name *name;
    first_name **found;

    *path = NULL;
    if (file->st_nlink < 2)
        return CKPT_OK;
    name = malloc(sizeof *name + path_size);
    if (name == NULL)
        return ckpt_no_memory(error);
    *name = (first_name){{file->st_dev, file->st_ino, (uint64_t)file->st_size,
                          (uint64_t)file->st_mtim.tv_sec, (uint64_t)file->st_mtim.tv_nsec}};
    memcpy(name->path, step->path, path_size);

    found = (first_name **)tsearch(name, &table->root, compare_identities);
    if (found != NULL && *found == name)
        return CKPT_OK;
    free(name);
    if (found == NULL)
        return ckpt_no_memory(error);
    *path = (*found)->path;
    return CKPT_OK;
}

void
ckpt_links_clear(ckpt_link_table *table)
{
    tdestroy(table->root, free);
    table->root = NULL;
}

/* ---- Creating -------------------------------------------------------------------------------- */

static void
close_keeping_errno(int fd)
{
    int cause = errno;

    if (fd >= 0)
        close(fd);
    errno = cause;
}

int
ckpt_links_open_parent(int root_fd, char *path, char **name)
{
    enum { FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    int fd = openat(root_fd, ".", FLAGS);

    for (*name = strsep(&path, "/"); fd >= 0 && path != NULL; *name = strsep(&path, "/")) {
        int parent_fd = fd;

        fd = openat(parent_fd, *name, FLAGS);
        close_keeping_errno(parent_fd);
    }
    return fd;
}

/* Not by sendfile(), which the file systems that get here may lack too. */
static int
copy_bytes(int from, int to)
{
    char piece[COPY_BYTES];
    ssize_t count;

    while ((count = read(from, piece, sizeof piece)) > 0) {
        for (ssize_t done = 0, written; done < count; done += written) {
            if ((written = write(to, piece + done, (size_t)(count - done))) < 0)
                return -1;
        }
    }
    return (int)count;
}

static int
copy_file(int folder_fd, const char *name, int root_fd, const ckpt_tree_entry *entry,
          ckpt_refusals *refusals)
{
    int from = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int to =
        from < 0 ? -1 : openat(root_fd, entry->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int result = to < 0 ? -1 : copy_bytes(from, to);

    close_keeping_errno(from);
    if (result == 0 && ckpt_attributes_apply(to, &entry->attributes, refusals) == 0)
        return close(to);
    close_keeping_errno(to);
    return -1;
}

static int
link_or_copy(int folder_fd, const char *name, int root_fd, const ckpt_tree_entry *entry,
             ckpt_refusals *refusals, bool *is_copy)
{
    struct stat target;

    if (fstatat(folder_fd, name, &target, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (S_ISDIR(target.st_mode)) {
        errno = ENOENT;
        return -1;
    }
    if (linkat(folder_fd, name, root_fd, entry->path, 0) == 0)
        return 0;
    *is_copy = S_ISREG(target.st_mode) && ckpt_volume_refuses_link(errno);
    return *is_copy ? copy_file(folder_fd, name, root_fd, entry, refusals) : -1;
}

int
ckpt_links_create(int root_fd, const ckpt_tree_entry *entry, ckpt_refusals *refusals, bool *is_copy)
{
    char target[TREE_MAX_TARGET + 1];
    char *name;
    int folder_fd = ckpt_links_open_parent(
        root_fd, memcpy(target, entry->payload, entry->payload_size + 1), &name);
    int result;

    *is_copy = false;
    result = folder_fd < 0 ? -1 : link_or_copy(folder_fd, name, root_fd, entry, refusals, is_copy);
    close_keeping_errno(folder_fd);
    return result;
}
