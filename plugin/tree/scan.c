/* Lists a local tree into a temporary file, and detects later changes to its files. */
#include "tree/scan.h"

#include "common/volume.h"
#include "tree/emptiness.h"
#include "tree/exclusion.h"
#include "tree/links.h"
#include "tree/merge.h"
#include "tree/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc64.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SCAN_ATTEMPTS = 3, STAT_BLOCK_BYTES = 512 };

/* One entry in the temporary file. Its path and a link's target follow. */
typedef struct list_record {
    uint64_t kind;
    uint64_t path_size;
    uint64_t target_size;
    uint64_t device;
    uint64_t inode;
    uint64_t extent_offset;
    uint64_t extent_size;
    uint64_t folder_stamp;
    ckpt_tree_attributes attributes;
} list_record;

typedef struct lister {
    ckpt_tree_scan *scan;
    const ckpt_job_folders *job;
    ckpt_link_table links;
    size_t depth;
    uint64_t stamps[TREE_MAX_DEPTH + 2]; /* Of the open folders, and one that is too deep. */
    bool has_moved;                      /* A folder changed while the tree was listed. */
    bool has_met_snapshots;
} lister;

/* A folder's stamp is the sum of these two over its times and its names. The times show a change
 * that was undone, and the names one that came within the same tick of the clock. */
static uint64_t
stamp_of_times(const struct stat *folder)
{
    const int64_t times[] = {folder->st_mtim.tv_sec, folder->st_mtim.tv_nsec,
                             folder->st_ctim.tv_sec, folder->st_ctim.tv_nsec};

    return crc64_ecma_refl(0, (const unsigned char *)times, sizeof times);
}

static uint64_t
stamp_of_name(const char *name)
{
    return crc64_ecma_refl(0, (const unsigned char *)name, strlen(name));
}

static list_record
record_of(ckpt_tree_kind kind, const struct stat *found)
{
    list_record record = {.kind = kind, .device = found->st_dev, .inode = found->st_ino};

    if (kind != TREE_FOLDER)
        record.attributes = ckpt_attributes_of(found);
    return record;
}

static ckpt_scanned_entry
entry_of(const list_record *record, const char *path, const char *target)
{
    ckpt_scanned_entry scanned = {.entry = {.kind = (ckpt_tree_kind)record->kind,
                                            .path = path,
                                            .attributes = record->attributes,
                                            .offset = record->extent_offset,
                                            .payload = target,
                                            .payload_size = (size_t)record->target_size},
                                  .file = record->attributes,
                                  .folder_stamp = record->folder_stamp,
                                  .device = record->device,
                                  .inode = record->inode};

    if (record->kind == TREE_EXTENT)
        scanned.entry.attributes = (ckpt_tree_attributes){.size = record->extent_size};
    if (record->kind == TREE_HARD_LINK)
        scanned.entry.attributes.size = 0;
    return scanned;
}

static ckpt_status
append_record(ckpt_tree_scan *scan, list_record record, const char *path, const char *target,
              ckpt_error **error)
{
    record.path_size = strlen(path);
    record.target_size = strlen(target);

    const ckpt_tree_entry entry = entry_of(&record, path, target).entry;
    scan->total_bytes += ckpt_tree_stored_bytes(&entry);
    scan->has_content |= ckpt_tree_is_content(&entry);
    if (entry.kind == TREE_HARD_LINK || entry.kind == TREE_SPARSE_FILE)
        scan->version = TREE_VERSION_LINKS_AND_HOLES;

    ckpt_status status = ckpt_tempfile_write(scan->list, &record, sizeof record, error);
    if (status == CKPT_OK)
        status = ckpt_tempfile_write(scan->list, path, record.path_size, error);
    return status == CKPT_OK ? ckpt_tempfile_write(scan->list, target, record.target_size, error)
                             : status;
}

static ckpt_status
append(ckpt_tree_scan *scan, ckpt_tree_kind kind, const ckpt_walk_step *step, const char *target,
       ckpt_error **error)
{
    return append_record(scan, record_of(kind, &step->stat), step->path, target, error);
}

static ckpt_status
append_extents(ckpt_tree_scan *scan, const ckpt_walk_step *step, int fd, ckpt_error **error)
{
    list_record record = record_of(TREE_EXTENT, &step->stat);
    off_t size = step->stat.st_size;
    ckpt_status status = CKPT_OK;

    for (off_t end = 0; status == CKPT_OK && end < size;) {
        off_t start = lseek(fd, end, SEEK_DATA);

        if (start < 0 && errno == ENXIO) /* Only a hole is left. */
            break;
        end = start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);
        if (end < 0)
            return ckpt_fail_file(error, "find the holes of", step->path);
        if (end <= start || end > size)
            return ckpt_scan_fail_changed(step->path, error);
        record.extent_offset = (uint64_t)start;
        record.extent_size = (uint64_t)(end - start);
        status = append_record(scan, record, step->path, "", error);
    }
    return status;
}

/* A file is sparse if it both takes less room than its size and has a hole. A compressed file does
 * only the first, and one whose room was reserved only the second. */
static ckpt_status
append_file(ckpt_tree_scan *scan, const ckpt_walk_step *step, ckpt_error **error)
{
    ckpt_status status;
    bool is_sparse;
    off_t hole;
    int fd;

    if (step->stat.st_blocks * STAT_BLOCK_BYTES >= step->stat.st_size)
        return append(scan, TREE_FILE, step, "", error);
    fd = openat(step->parent_fd, step->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return ckpt_fail_file(error, "open", step->path);
    hole = lseek(fd, 0, SEEK_HOLE);
    is_sparse = hole >= 0 && hole < step->stat.st_size;
    status = append(scan, is_sparse ? TREE_SPARSE_FILE : TREE_FILE, step, "", error);
    if (status == CKPT_OK && is_sparse)
        status = append_extents(scan, step, fd, error);
    close(fd);
    return status;
}

static ckpt_status
append_link(ckpt_tree_scan *scan, const ckpt_walk_step *step, ckpt_error **error)
{
    char target[TREE_MAX_TARGET + 1];
    ssize_t size = readlinkat(step->parent_fd, step->name, target, sizeof target);

    if (size < 0)
        return ckpt_fail_file(error, "read the link", step->path);
    if (size == 0 || size > TREE_MAX_TARGET)
        return ckpt_tree_fail(error, CKPT_TOO_LARGE, "the target of '%s' is not 1 to %d bytes long",
                              step->path, TREE_MAX_TARGET);
    target[size] = '\0';
    return append(scan, TREE_LINK, step, target, error);
}

static const char *
special_kind(mode_t mode)
{
    if (S_ISFIFO(mode))
        return "named pipe";
    return S_ISSOCK(mode) ? "socket" : "device";
}

static ckpt_status
append_folder_end(lister *listing, const ckpt_walk_step *step, ckpt_error **error)
{
    list_record record = record_of(TREE_FOLDER_END, &step->stat);

    record.folder_stamp = listing->stamps[listing->depth] + stamp_of_times(&step->stat);
    return append_record(listing->scan, record, step->path, "", error);
}

/* Some servers show snapshots in every folder. The rest are only at the top of a volume. */
static bool
belongs_to_volume(lister *listing, const ckpt_walk_step *step)
{
    ckpt_volume_folder kind = ckpt_volume_folder_to_skip(step->parent_fd, step->name);

    if (kind != CKPT_VOLUME_SNAPSHOTS)
        return kind != CKPT_VOLUME_NONE &&
               (listing->depth == 0 || ckpt_volume_is_root(step->parent_fd));
    if (!listing->has_met_snapshots)
        ckpt_tree_warn(&listing->scan->call->storage->observer,
                       "the volume's snapshots, as in '%s', are left out", step->path);
    listing->has_met_snapshots = true;
    return true;
}

static ckpt_status
list_folder(lister *listing, ckpt_walk_step *step, ckpt_error **error)
{
    if (step->is_leaving) {
        ckpt_status status = append_folder_end(listing, step, error);

        listing->depth--;
        return status;
    }
    step->is_skipped =
        ckpt_exclusion_has(listing->job, &step->stat) || belongs_to_volume(listing, step);
    if (step->is_skipped)
        return CKPT_OK;
    listing->stamps[++listing->depth] = 0;
    return append(listing->scan, TREE_FOLDER, step, "", error);
}

static ckpt_status
list_entry(void *context, ckpt_walk_step *step, ckpt_error **error)
{
    lister *listing = context;
    mode_t mode = step->stat.st_mode;
    const char *earlier;
    ckpt_status status = ckpt_deadline_check(listing->scan->call->deadline, error);

    if (status != CKPT_OK)
        return status;
    if (strcmp(step->name, MERGE_MARKER) == 0)
        return ckpt_tree_fail(
            error, CKPT_INVALID,
            "it is partly restored, as '%s' shows; repeat the delta restore to finish it",
            step->path);
    if (!step->is_leaving)
        listing->stamps[listing->depth] += stamp_of_name(step->name);
    if (S_ISDIR(mode))
        return list_folder(listing, step, error);
    if (!S_ISREG(mode) && !S_ISLNK(mode)) {
        return ckpt_tree_fail(error, CKPT_UNSUPPORTED,
                              "'%s' is a %s; only files, folders and symbolic links can be saved",
                              step->path, special_kind(mode));
    }
    if (S_ISLNK(mode))
        return append_link(listing->scan, step, error);

    status = ckpt_links_find_earlier(&listing->links, step, &earlier, error);
    if (status != CKPT_OK)
        return status;
    return earlier != NULL ? append(listing->scan, TREE_HARD_LINK, step, earlier, error)
                           : append_file(listing->scan, step, error);
}

static ckpt_status
add_to_stamp(void *stamp, int folder_fd, const char *name, ckpt_error **error)
{
    (void)folder_fd;
    (void)error;
    *(uint64_t *)stamp += stamp_of_name(name);
    return CKPT_OK;
}

/* An entry that moves into a folder after that was listed would be missing from the tree. */
static ckpt_status
check_folder(void *context, const ckpt_scanned_entry *scanned, ckpt_error **error)
{
    const char *path = scanned->entry.path[0] != '\0' ? scanned->entry.path : ".";
    lister *listing = context;
    int root_fd = listing->scan->root_fd;
    uint64_t stamp = 0;
    struct stat now;

    if (scanned->entry.kind != TREE_FOLDER_END)
        return CKPT_OK;
    if (ckpt_walk_folder(root_fd, path, path, add_to_stamp, &stamp, error) == CKPT_OK &&
        fstatat(root_fd, path, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
        stamp + stamp_of_times(&now) == scanned->folder_stamp)
        return CKPT_OK;
    listing->has_moved = true;
    return ckpt_scan_fail_changed(path, error);
}

static ckpt_status
list_tree(lister *listing, ckpt_error **error)
{
    ckpt_tree_scan *scan = listing->scan;
    ckpt_walk_step root = {.path = ""};
    ckpt_status status;

    ckpt_tempfile_close(scan->list);
    *scan = (ckpt_tree_scan){scan->call, scan->root_fd, .version = TREE_VERSION_PLAIN};
    if (fstat(scan->root_fd, &root.stat) != 0)
        return ckpt_fail_file(error, "examine", ".");

    status = ckpt_tempfile_open(&scan->list, error);
    if (status == CKPT_OK)
        status = ckpt_walk_tree(scan->root_fd, list_entry, listing, error);
    ckpt_links_clear(&listing->links);
    if (status == CKPT_OK)
        status = append_folder_end(listing, &root, error);
    return status == CKPT_OK ? ckpt_scan_each(scan, check_folder, listing, error) : status;
}

ckpt_status
ckpt_scan_tree(const ckpt_tree_call *call, const char *folder, ckpt_tree_scan *scan,
               ckpt_error **error)
{
    const ckpt_job_folders job = ckpt_exclusion_find(call->storage->job_url);

    *scan = (ckpt_tree_scan){call, .root_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (scan->root_fd < 0) {
        ckpt_status status = errno == ENOENT || errno == ENOTDIR ? CKPT_INVALID : CKPT_IO;

        return ckpt_fail(error, status, "%s", ckpt_describe_errno(errno).text);
    }
    if (ckpt_exclusion_encloses(&job, scan->root_fd))
        return ckpt_fail(
            error, CKPT_INVALID,
            "it is the job's folder, or lies inside it; give the job a folder of its own");

    for (int attempt = 1;; attempt++) {
        lister listing = {.scan = scan, .job = &job};
        ckpt_status status = list_tree(&listing, error);

        if (!listing.has_moved || attempt == SCAN_ATTEMPTS)
            return status;
    }
}

static ckpt_status
read_text(ckpt_tempfile *list, uint64_t size, char *text, size_t capacity, ckpt_error **error)
{
    if (size >= capacity)
        return ckpt_fail(error, CKPT_IO, "the list of files in TMPDIR is damaged");
    text[size] = '\0';
    return ckpt_tempfile_read(list, text, size, error);
}

ckpt_status
ckpt_scan_each(ckpt_tree_scan *scan, ckpt_scan_fn visit, void *context, ckpt_error **error)
{
    char path[TREE_MAX_PATH + 1];
    char target[TREE_MAX_TARGET + 1];
    ckpt_status status = ckpt_tempfile_rewind(scan->list, error);

    for (bool is_root = false; status == CKPT_OK && !is_root;) {
        list_record record;

        if ((status = ckpt_tempfile_read(scan->list, &record, sizeof record, error)) != CKPT_OK ||
            (status = read_text(scan->list, record.path_size, path, sizeof path, error)) !=
                CKPT_OK ||
            (status = read_text(scan->list, record.target_size, target, sizeof target, error)) !=
                CKPT_OK ||
            (status = ckpt_deadline_check(scan->call->deadline, error)) != CKPT_OK)
            break;

        const ckpt_scanned_entry scanned = entry_of(&record, path, target);
        is_root = record.path_size == 0;
        status = visit(context, &scanned, error);
    }
    return status;
}

ckpt_status
ckpt_scan_fail_changed(const char *path, ckpt_error **error)
{
    return ckpt_tree_fail(
        error, CKPT_IO, "'%s' changed during the save; stop what writes to it, or save a snapshot",
        path);
}

static ckpt_status
fail_to_reach(const char *path, ckpt_error **error)
{
    return errno == ENOENT ? ckpt_scan_fail_changed(path, error)
                           : ckpt_fail_file(error, "open", path);
}

/* Do not compare ctime: engines add hard links to unchanged files, which updates it. */
static ckpt_status
compare(const ckpt_scanned_entry *scanned, const struct stat *now, ckpt_error **error)
{
    const ckpt_tree_attributes *then = &scanned->file;

    if (S_ISREG(now->st_mode) && now->st_dev == scanned->device && now->st_ino == scanned->inode &&
        (uint64_t)now->st_size == then->size && now->st_mtim.tv_sec == then->mtime_seconds &&
        (uint32_t)now->st_mtim.tv_nsec == then->mtime_nanoseconds)
        return CKPT_OK;
    return ckpt_scan_fail_changed(scanned->entry.path, error);
}

ckpt_status
ckpt_scan_open_file(const ckpt_tree_scan *scan, const ckpt_scanned_entry *scanned, int *fd,
                    ckpt_error **error)
{
    const char *path = scanned->entry.path;
    ckpt_status status;
    struct stat now;

    /* O_NONBLOCK, in case a named pipe has taken its place. */
    *fd = openat(scan->root_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0)
        return fail_to_reach(path, error);
    if (fstat(*fd, &now) != 0)
        status = ckpt_fail_file(error, "examine", path);
    else
        status = compare(scanned, &now, error);
    if (status != CKPT_OK)
        close(*fd);
    return status;
}

static ckpt_status
check_entry(void *context, const ckpt_scanned_entry *scanned, ckpt_error **error)
{
    const ckpt_tree_scan *scan = context;
    struct stat now;

    if (!ckpt_tree_is_file(&scanned->entry))
        return CKPT_OK;
    if (fstatat(scan->root_fd, scanned->entry.path, &now, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_to_reach(scanned->entry.path, error);
    return compare(scanned, &now, error);
}

ckpt_status
ckpt_scan_check_unchanged(ckpt_tree_scan *scan, ckpt_error **error)
{
    return ckpt_scan_each(scan, check_entry, scan, error);
}

void
ckpt_scan_close(ckpt_tree_scan *scan)
{
    ckpt_tempfile_close(scan->list);
    if (scan->call != NULL && scan->root_fd >= 0)
        close(scan->root_fd);
}
