/*
 * Compares old files with their records. One that is right in every way is linked into the new
 * tree. One that has only the right content is copied, since it may have names outside the tree.
 */
#include "cli/tree/salvage.h"

#include "cli/base/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { COPY_BYTES = 64 << 10, STAT_BLOCK_BYTES = 512 };

static bool
has_size(const struct stat *file, const tree_entry *entry)
{
    uint64_t size = (uint64_t)file->st_size;

    return entry->kind == TREE_EXTENT ? size >= entry->offset + entry->attributes.size
                                      : size == entry->attributes.size;
}

/* Look before opening, since merely opening a device can have effects. */
static int
open_candidate(walk_step *old, const tree_entry *entry)
{
    if (fstatat(old->parent_fd, old->name, &old->stat, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(old->stat.st_mode) || !has_size(&old->stat, entry))
        return -1;
    return openat(old->parent_fd, old->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static bool
has_content(const salvager *salvage, int fd, const tree_entry *entry)
{
    unsigned char digest[TREE_DIGEST_SIZE];
    ckpt_handle *handle = NULL;
    cli_failure ignored = {0};
    int is_equal = 0;

    if (entry->attributes.size == 0)
        return true;
    if (entry->digest != NULL)
        is_equal = hasher_read(salvage->hasher, fd, entry->offset, entry->attributes.size, NULL,
                               digest, &ignored) == CKPT_OK &&
                   memcmp(digest, entry->digest, sizeof digest) == 0;
    else if (ckpt->handle->from_bytes(entry->payload, entry->payload_size, &handle, NULL) ==
                 CKPT_OK &&
             ckpt->handle->length(handle) == entry->attributes.size)
        (void)ckpt->handle->compare(handle, fd, entry->offset, salvage->call, &is_equal, NULL);
    ckpt->handle->free(handle);
    failure_clear(&ignored);
    return is_equal != 0;
}

static bool
has_attributes(int fd, const struct stat *file, const tree_attributes *attributes)
{
    bool has_holes = file->st_blocks * STAT_BLOCK_BYTES < file->st_size &&
                     lseek(fd, 0, SEEK_HOLE) < file->st_size;

    return !has_holes && (file->st_mode & TREE_MODE_BITS) == attributes_mode(attributes, file) &&
           file->st_mtim.tv_sec == attributes->mtime_seconds &&
           (uint32_t)file->st_mtim.tv_nsec == attributes->mtime_nanoseconds;
}

/* Returns 0, or -1 with errno set. */
static int
copy_range(int from, int to, uint64_t offset, uint64_t size)
{
    char piece[COPY_BYTES];

    for (uint64_t end = offset + size; offset < end;) {
        ssize_t count = pread(from, piece, end - offset < COPY_BYTES ? end - offset : COPY_BYTES,
                              (off_t)offset);

        if (count == 0)
            errno = ENODATA;
        if (count <= 0 || (count = pwrite(to, piece, (size_t)count, (off_t)offset)) < 0)
            return -1;
        offset += (uint64_t)count;
    }
    return 0;
}

static ckpt_status
copy_content(const salvager *salvage, int from, const tree_entry *entry, cli_failure *failure)
{
    bool is_extent = entry->kind == TREE_EXTENT;
    int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (is_extent ? 0 : O_CREAT | O_EXCL);
    int to = openat(salvage->new_fd, entry->path, flags, 0600);
    ckpt_status status = CKPT_OK;

    if (to < 0)
        return fail_errno(failure, "create", entry->path);
    if (copy_range(from, to, entry->offset, entry->attributes.size) != 0 ||
        (!is_extent && attributes_apply(to, &entry->attributes, salvage->refusals) != 0))
        status = fail_errno(failure, "copy", entry->path);
    if (close(to) != 0 && status == CKPT_OK)
        status = fail_errno(failure, "copy", entry->path);
    return status;
}

static ckpt_status
link_or_copy(salvager *salvage, const walk_step *old, int fd, const tree_entry *entry,
             cli_failure *failure)
{
    if (entry->kind == TREE_FILE && has_attributes(fd, &old->stat, &entry->attributes)) {
        const char *earlier;
        ckpt_status status = links_find_earlier(&salvage->linked, old, &earlier, failure);

        /* Two files of the checkpoint must not end up as two names of one. */
        if (status != CKPT_OK || (earlier == NULL && linkat(old->parent_fd, old->name,
                                                            salvage->new_fd, entry->path, 0) == 0))
            return status;
    }
    return copy_content(salvage, fd, entry, failure);
}

ckpt_status
salvage_entry(salvager *salvage, const tree_entry *entry, bool *is_taken, cli_failure *failure)
{
    char path[TREE_MAX_PATH + 1];
    char *name;
    int parent_fd = links_open_parent(salvage->old_fd,
                                      memcpy(path, entry->path, strlen(entry->path) + 1), &name);
    walk_step old = {.parent_fd = parent_fd, .name = name, .path = entry->path};
    int fd = parent_fd >= 0 ? open_candidate(&old, entry) : -1;
    ckpt_status status;

    *is_taken = fd >= 0 && has_content(salvage, fd, entry);
    status = interrupt_check(failure);
    if (status == CKPT_OK && *is_taken)
        status = link_or_copy(salvage, &old, fd, entry, failure);
    if (fd >= 0)
        close(fd);
    if (parent_fd >= 0)
        close(parent_fd);
    return status;
}

void
salvage_close(salvager *salvage)
{
    hasher_free(salvage->hasher);
    links_clear(&salvage->linked);
}
