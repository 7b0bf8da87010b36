/*
 * Compares old files with their records. One that is right in every way is linked into the new
 * tree. One that has only the right content is copied, since it may have names outside the tree.
 */
#include "tree/salvage.h"

#include "checkpoint/restore/compare.h"
#include "tree/chunks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COPY_BYTES = 64 << 10, STAT_BLOCK_BYTES = 512 };

static bool
has_size(const struct stat *file, const ckpt_tree_entry *entry)
{
    uint64_t size = (uint64_t)file->st_size;

    return entry->kind == TREE_EXTENT ? size >= entry->offset + entry->attributes.size
                                      : size == entry->attributes.size;
}

/* Look before opening, since merely opening a device can have effects. */
static int
open_candidate(ckpt_walk_step *old, const ckpt_tree_entry *entry)
{
    if (fstatat(old->parent_fd, old->name, &old->stat, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(old->stat.st_mode) || !has_size(&old->stat, entry))
        return -1;
    return openat(old->parent_fd, old->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static bool
has_content(const ckpt_salvager *salvage, int fd, const ckpt_tree_entry *entry)
{
    const ckpt_content content = {NULL, fd, entry->offset, entry->attributes.size};
    uint8_t digest[TREE_DIGEST_SIZE];
    ckpt_handle *handle = NULL;
    bool is_equal = false;

    if (content.size == 0)
        return true;
    if (ckpt_tree_has_chunks(entry)) {
        unsigned bits = ckpt_chunks_peek_bits(entry);

        return bits &&
               ckpt_content_hash_chunks(&content, bits, salvage->buffer, salvage->deadline, digest,
                                        NULL) == CKPT_OK &&
               memcmp(digest, entry->digest, sizeof digest) == 0;
    }
    if (entry->digest != NULL)
        return ckpt_content_hash(&content, salvage->buffer, NULL, salvage->deadline, digest,
                                 NULL) == CKPT_OK &&
               memcmp(digest, entry->digest, sizeof digest) == 0;

    bool is_compared =
        ckpt_handle_decode(entry->payload, entry->payload_size, &handle, NULL) == CKPT_OK &&
        handle->extent.length == content.size &&
        ckpt_handle_compare(handle, fd, entry->offset, salvage->deadline, &is_equal, NULL) ==
            CKPT_OK;
    ckpt_handle_release(handle);
    return is_compared && is_equal;
}

static bool
has_attributes(int fd, const struct stat *file, const ckpt_tree_attributes *attributes)
{
    bool has_holes = file->st_blocks * STAT_BLOCK_BYTES < file->st_size &&
                     lseek(fd, 0, SEEK_HOLE) < file->st_size;

    return !has_holes &&
           (file->st_mode & TREE_MODE_BITS) == ckpt_attributes_mode(attributes, file) &&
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
copy_content(const ckpt_salvager *salvage, int from, const ckpt_tree_entry *entry,
             ckpt_error **error)
{
    bool is_extent = entry->kind == TREE_EXTENT;
    int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (is_extent ? 0 : O_CREAT | O_EXCL);
    int to = openat(salvage->new_fd, entry->path, flags, 0600);
    ckpt_status status = CKPT_OK;

    if (to < 0)
        return ckpt_fail_file(error, "create", entry->path);
    if (copy_range(from, to, entry->offset, entry->attributes.size) != 0 ||
        (!is_extent && ckpt_attributes_apply(to, &entry->attributes, salvage->refusals) != 0))
        status = ckpt_fail_file(error, "copy", entry->path);
    if (close(to) != 0 && status == CKPT_OK)
        status = ckpt_fail_file(error, "copy", entry->path);
    return status;
}

static ckpt_status
link_or_copy(ckpt_salvager *salvage, const ckpt_walk_step *old, int fd,
             const ckpt_tree_entry *entry, ckpt_error **error)
{
    if (entry->kind == TREE_FILE && has_attributes(fd, &old->stat, &entry->attributes)) {
        const char *earlier;
        ckpt_status status = ckpt_links_find_earlier(&salvage->linked, old, &earlier, error);

        /* Two files of the checkpoint must not end up as two names of one. */
        if (status != CKPT_OK || (earlier == NULL && linkat(old->parent_fd, old->name,
                                                            salvage->new_fd, entry->path, 0) == 0))
            return status;
    }
    return copy_content(salvage, fd, entry, error);
}

ckpt_status
ckpt_salvage_entry(ckpt_salvager *salvage, const ckpt_tree_entry *entry, bool *is_taken,
                   ckpt_error **error)
{
    char path[TREE_MAX_PATH + 1];
    char *name;
    int parent_fd = ckpt_links_open_parent(
        salvage->old_fd, memcpy(path, entry->path, strlen(entry->path) + 1), &name);
    ckpt_walk_step old = {.parent_fd = parent_fd, .name = name, .path = entry->path};
    int fd = parent_fd >= 0 ? open_candidate(&old, entry) : -1;
    ckpt_status status;

    *is_taken = fd >= 0 && has_content(salvage, fd, entry);
    status = ckpt_deadline_check(salvage->deadline, error);
    if (status == CKPT_OK && *is_taken)
        status = link_or_copy(salvage, &old, fd, entry, error);
    if (fd >= 0)
        close(fd);
    if (parent_fd >= 0)
        close(parent_fd);
    return status;
}

void
ckpt_salvage_close(ckpt_salvager *salvage)
{
    free(salvage->buffer);
    ckpt_links_clear(&salvage->linked);
}
