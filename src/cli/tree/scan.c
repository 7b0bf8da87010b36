/* Lists a local tree into a temporary file, and detects later changes to its files. */
#include "cli/tree/scan.h"

#include "cli/base/interrupt.h"
#include "cli/base/output.h"
#include "cli/tree/emptiness.h"
#include "cli/tree/exclusion.h"
#include "cli/tree/links.h"
#include "cli/tree/merge.h"
#include "cli/tree/walk.h"
#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc64.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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
    tree_attributes attributes;
} list_record;

typedef struct lister {
    tree_scan *scan;
    const job_folders *job;
    link_table links;
    size_t depth;
    uint64_t stamps[TREE_MAX_DEPTH + 2]; /* Of the open folders, and one that is too deep. */
    bool has_moved;                      /* A folder changed while the tree was listed. */
    bool has_met_snapshots;
} lister;

static const char *
temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder != NULL && folder[0] != '\0' ? folder : "/tmp";
}

static ckpt_status
fail_list(cli_failure *failure)
{
    return fail_errno(failure, "keep the list of files in TMPDIR,", temporary_folder());
}

static ckpt_status
create_list(tree_scan *scan, cli_failure *failure)
{
    int fd = open(temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    /* Fall back to memory: a container may have no writable TMPDIR. */
    if (fd < 0)
        fd = memfd_create("ckpt-scan", MFD_CLOEXEC);
    if (fd < 0)
        return fail_list(failure);
    scan->list = fdopen(fd, "w+");
    if (scan->list == NULL) {
        close(fd);
        return fail_no_memory(failure);
    }
    return CKPT_OK;
}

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
record_of(tree_kind kind, const struct stat *found)
{
    list_record record = {.kind = kind, .device = found->st_dev, .inode = found->st_ino};

    if (kind != TREE_FOLDER)
        record.attributes = attributes_of(found);
    return record;
}

static scanned_entry
entry_of(const list_record *record, const char *path, const char *target)
{
    scanned_entry scanned = {.entry = {.kind = (tree_kind)record->kind,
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
        scanned.entry.attributes = (tree_attributes){.size = record->extent_size};
    if (record->kind == TREE_HARD_LINK)
        scanned.entry.attributes.size = 0;
    return scanned;
}

static ckpt_status
append_record(tree_scan *scan, list_record record, const char *path, const char *target,
              cli_failure *failure)
{
    record.path_size = strlen(path);
    record.target_size = strlen(target);

    const tree_entry entry = entry_of(&record, path, target).entry;
    scan->total_bytes += tree_stored_bytes(&entry);
    scan->has_content |= emptiness_is_content(&entry);
    if (entry.kind == TREE_HARD_LINK || entry.kind == TREE_SPARSE_FILE)
        scan->version = TREE_VERSION_LINKS_AND_HOLES;
    if (fwrite(&record, sizeof record, 1, scan->list) != 1 || fputs(path, scan->list) == EOF ||
        fputs(target, scan->list) == EOF)
        return fail_list(failure);
    return CKPT_OK;
}

static ckpt_status
append(tree_scan *scan, tree_kind kind, const walk_step *step, const char *target,
       cli_failure *failure)
{
    return append_record(scan, record_of(kind, &step->stat), step->path, target, failure);
}

static ckpt_status
append_extents(tree_scan *scan, const walk_step *step, int fd, cli_failure *failure)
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
            return fail_errno(failure, "find the holes of", step->path);
        if (end <= start || end > size)
            return scan_fail_changed(step->path, failure);
        record.extent_offset = (uint64_t)start;
        record.extent_size = (uint64_t)(end - start);
        status = append_record(scan, record, step->path, "", failure);
    }
    return status;
}

/* A file is sparse if it both takes less room than its size and has a hole. A compressed file does
 * only the first, and one whose room was reserved only the second. */
static ckpt_status
append_file(tree_scan *scan, const walk_step *step, cli_failure *failure)
{
    ckpt_status status;
    bool is_sparse;
    off_t hole;
    int fd;

    if (step->stat.st_blocks * STAT_BLOCK_BYTES >= step->stat.st_size)
        return append(scan, TREE_FILE, step, "", failure);
    fd = openat(step->parent_fd, step->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(failure, "open", step->path);
    hole = lseek(fd, 0, SEEK_HOLE);
    is_sparse = hole >= 0 && hole < step->stat.st_size;
    status = append(scan, is_sparse ? TREE_SPARSE_FILE : TREE_FILE, step, "", failure);
    if (status == CKPT_OK && is_sparse)
        status = append_extents(scan, step, fd, failure);
    close(fd);
    return status;
}

static ckpt_status
append_link(tree_scan *scan, const walk_step *step, cli_failure *failure)
{
    char target[TREE_MAX_TARGET + 1];
    ssize_t size = readlinkat(step->parent_fd, step->name, target, sizeof target);

    if (size < 0)
        return fail_errno(failure, "read the link", step->path);
    if (size == 0 || size > TREE_MAX_TARGET)
        return fail(failure, CKPT_TOO_LARGE, "the target of '%s' is not 1 to %d bytes long",
                    step->path, TREE_MAX_TARGET);
    target[size] = '\0';
    return append(scan, TREE_LINK, step, target, failure);
}

static const char *
special_kind(mode_t mode)
{
    if (S_ISFIFO(mode))
        return "named pipe";
    return S_ISSOCK(mode) ? "socket" : "device";
}

static ckpt_status
append_folder_end(lister *listing, const walk_step *step, cli_failure *failure)
{
    list_record record = record_of(TREE_FOLDER_END, &step->stat);

    record.folder_stamp = listing->stamps[listing->depth] + stamp_of_times(&step->stat);
    return append_record(listing->scan, record, step->path, "", failure);
}

/* Some servers show snapshots in every folder. The rest are only at the top of a volume. */
static bool
belongs_to_volume(lister *listing, const walk_step *step)
{
    ckpt_volume_folder kind = ckpt_volume_folder_to_skip(step->parent_fd, step->name);

    if (kind != CKPT_VOLUME_SNAPSHOTS)
        return kind != CKPT_VOLUME_NONE &&
               (listing->depth == 0 || ckpt_volume_is_root(step->parent_fd));
    if (!listing->has_met_snapshots)
        output_note("the volume's snapshots, as in '%s', are left out", step->path);
    listing->has_met_snapshots = true;
    return true;
}

static ckpt_status
list_folder(lister *listing, walk_step *step, cli_failure *failure)
{
    if (step->is_leaving) {
        ckpt_status status = append_folder_end(listing, step, failure);

        listing->depth--;
        return status;
    }
    step->is_skipped = exclusion_has(listing->job, &step->stat) || belongs_to_volume(listing, step);
    if (step->is_skipped)
        return CKPT_OK;
    listing->stamps[++listing->depth] = 0;
    return append(listing->scan, TREE_FOLDER, step, "", failure);
}

static ckpt_status
list_entry(void *context, walk_step *step, cli_failure *failure)
{
    lister *listing = context;
    mode_t mode = step->stat.st_mode;
    const char *earlier;
    ckpt_status status = interrupt_check(failure);

    if (status != CKPT_OK)
        return status;
    if (!step->is_leaving)
        listing->stamps[listing->depth] += stamp_of_name(step->name);
    if (S_ISDIR(mode))
        return list_folder(listing, step, failure);
    if (!S_ISREG(mode) && !S_ISLNK(mode)) {
        failure_advise(failure, "only files, folders and symbolic links can be saved");
        return fail(failure, CKPT_UNSUPPORTED, "'%s' is a %s", step->path, special_kind(mode));
    }
    if (S_ISLNK(mode))
        return append_link(listing->scan, step, failure);

    status = links_find_earlier(&listing->links, step, &earlier, failure);
    if (status != CKPT_OK)
        return status;
    return earlier != NULL ? append(listing->scan, TREE_HARD_LINK, step, earlier, failure)
                           : append_file(listing->scan, step, failure);
}

static ckpt_status
add_to_stamp(void *stamp, int folder_fd, const char *name, cli_failure *failure)
{
    (void)folder_fd;
    (void)failure;
    *(uint64_t *)stamp += stamp_of_name(name);
    return CKPT_OK;
}

/* An entry that moves into a folder after that was listed would be missing from the tree. */
static ckpt_status
check_folder(void *context, const scanned_entry *scanned, cli_failure *failure)
{
    const char *path = scanned->entry.path[0] != '\0' ? scanned->entry.path : ".";
    lister *listing = context;
    int root_fd = listing->scan->root_fd;
    uint64_t stamp = 0;
    struct stat now;

    if (scanned->entry.kind != TREE_FOLDER_END)
        return CKPT_OK;
    if (walk_folder(root_fd, path, path, add_to_stamp, &stamp, failure) == CKPT_OK &&
        fstatat(root_fd, path, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
        stamp + stamp_of_times(&now) == scanned->folder_stamp)
        return CKPT_OK;
    failure_clear(failure);
    listing->has_moved = true;
    return scan_fail_changed(path, failure);
}

static ckpt_status
list_tree(lister *listing, cli_failure *failure)
{
    tree_scan *scan = listing->scan;
    walk_step root = {.path = ""};
    ckpt_status status;

    if (scan->list != NULL)
        fclose(scan->list);
    *scan = (tree_scan){.root_fd = scan->root_fd, .version = TREE_VERSION_PLAIN};
    if (fstat(scan->root_fd, &root.stat) != 0)
        return fail_errno(failure, "examine", ".");

    status = create_list(scan, failure);
    if (status == CKPT_OK)
        status = walk_tree(scan->root_fd, list_entry, listing, failure);
    links_clear(&listing->links);
    if (status == CKPT_OK)
        status = append_folder_end(listing, &root, failure);
    if (status == CKPT_OK && fflush(scan->list) != 0)
        status = fail_list(failure);
    return status == CKPT_OK ? scan_each(scan, check_folder, listing, failure) : status;
}

ckpt_status
scan_tree(const char *folder, const char *job_url, tree_scan *scan, cli_failure *failure)
{
    const job_folders job = exclusion_find(job_url);

    *scan = (tree_scan){.root_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (scan->root_fd < 0)
        return fail(failure, errno == ENOENT || errno == ENOTDIR ? CKPT_INVALID : CKPT_IO, "%s",
                    strerror(errno));
    if (exclusion_encloses(&job, scan->root_fd)) {
        failure_advise(failure, "give the job a folder of its own");
        return fail(failure, CKPT_INVALID, "it is the job's folder, or lies inside it");
    }
    if (faccessat(scan->root_fd, MERGE_MARKER, F_OK, 0) == 0) {
        failure_advise(failure, "run 'ckpt restore --delta' again to finish it");
        return fail(failure, CKPT_INVALID, "it is partly restored, as '" MERGE_MARKER "' shows");
    }

    for (int attempt = 1;; attempt++) {
        lister listing = {.scan = scan, .job = &job};
        ckpt_status status = list_tree(&listing, failure);

        if (!listing.has_moved || attempt == SCAN_ATTEMPTS)
            return status;
        failure_clear(failure);
    }
}

static bool
read_text(FILE *list, uint64_t size, char *text, size_t capacity)
{
    if (size >= capacity || fread(text, 1, (size_t)size, list) != size)
        return false;
    text[size] = '\0';
    return true;
}

ckpt_status
scan_each(tree_scan *scan, scan_fn visit, void *context, cli_failure *failure)
{
    char path[TREE_MAX_PATH + 1];
    char target[TREE_MAX_TARGET + 1];
    ckpt_status status;

    if (fseek(scan->list, 0, SEEK_SET) != 0)
        return fail_list(failure);
    do {
        scanned_entry scanned;
        list_record record;

        if (fread(&record, sizeof record, 1, scan->list) != 1 ||
            !read_text(scan->list, record.path_size, path, sizeof path) ||
            !read_text(scan->list, record.target_size, target, sizeof target))
            return fail_list(failure);
        scanned = entry_of(&record, path, target);
        status = interrupt_check(failure);
        if (status == CKPT_OK)
            status = visit(context, &scanned, failure);
    } while (status == CKPT_OK && path[0] != '\0');
    return status;
}

ckpt_status
scan_fail_changed(const char *path, cli_failure *failure)
{
    failure_advise(failure, "stop what writes to it, or save a snapshot");
    return fail(failure, CKPT_IO, "'%s' changed during the save", path);
}

static ckpt_status
fail_to_reach(const char *path, cli_failure *failure)
{
    return errno == ENOENT ? scan_fail_changed(path, failure) : fail_errno(failure, "open", path);
}

/* Do not compare ctime: engines add hard links to unchanged files, which updates it. */
static ckpt_status
compare(const scanned_entry *scanned, const struct stat *now, cli_failure *failure)
{
    const tree_attributes *then = &scanned->file;

    if (S_ISREG(now->st_mode) && now->st_dev == scanned->device && now->st_ino == scanned->inode &&
        (uint64_t)now->st_size == then->size && now->st_mtim.tv_sec == then->mtime_seconds &&
        (uint32_t)now->st_mtim.tv_nsec == then->mtime_nanoseconds)
        return CKPT_OK;
    return scan_fail_changed(scanned->entry.path, failure);
}

ckpt_status
scan_open_file(const tree_scan *scan, const scanned_entry *scanned, int *fd, cli_failure *failure)
{
    const char *path = scanned->entry.path;
    ckpt_status status;
    struct stat now;

    /* O_NONBLOCK, in case a named pipe has taken its place. */
    *fd = openat(scan->root_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0)
        return fail_to_reach(path, failure);
    if (fstat(*fd, &now) != 0)
        status = fail_errno(failure, "examine", path);
    else
        status = compare(scanned, &now, failure);
    if (status != CKPT_OK)
        close(*fd);
    return status;
}

static ckpt_status
check_entry(void *context, const scanned_entry *scanned, cli_failure *failure)
{
    const tree_scan *scan = context;
    struct stat now;

    if (!tree_is_file(&scanned->entry))
        return CKPT_OK;
    if (fstatat(scan->root_fd, scanned->entry.path, &now, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_to_reach(scanned->entry.path, failure);
    return compare(scanned, &now, failure);
}

ckpt_status
scan_check_unchanged(tree_scan *scan, cli_failure *failure)
{
    return scan_each(scan, check_entry, scan, failure);
}

void
scan_close(tree_scan *scan)
{
    if (scan->list != NULL)
        fclose(scan->list);
    if (scan->root_fd >= 0)
        close(scan->root_fd);
}
