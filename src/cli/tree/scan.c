/* Lists a local tree into a temporary file, and detects later changes to its files. */
#include "cli/tree/scan.h"

#include "cli/base/interrupt.h"
#include "cli/tree/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* One entry in the temporary file. Its path and a link's target follow. */
typedef struct list_record {
    uint64_t kind;
    uint64_t path_size;
    uint64_t target_size;
    uint64_t device;
    uint64_t inode;
    tree_attributes attributes;
} list_record;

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

static ckpt_status
append(tree_scan *scan, tree_kind kind, const walk_step *step, const char *target,
       cli_failure *failure)
{
    const struct stat *found = &step->stat;
    list_record record = {.kind = kind,
                          .path_size = strlen(step->path),
                          .target_size = strlen(target),
                          .device = found->st_dev,
                          .inode = found->st_ino};

    if (kind != TREE_FOLDER)
        record.attributes = (tree_attributes){
            .mode = found->st_mode & TREE_MODE_BITS,
            .user = found->st_uid,
            .group = found->st_gid,
            .mtime_seconds = found->st_mtim.tv_sec,
            .mtime_nanoseconds = (uint32_t)found->st_mtim.tv_nsec,
            .size = kind == TREE_FILE ? (uint64_t)found->st_size : 0,
        };
    scan->total_bytes += record.attributes.size;
    if (fwrite(&record, sizeof record, 1, scan->list) != 1 ||
        fputs(step->path, scan->list) == EOF || fputs(target, scan->list) == EOF)
        return fail_list(failure);
    return CKPT_OK;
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
list_entry(void *context, const walk_step *step, cli_failure *failure)
{
    tree_scan *scan = context;
    mode_t mode = step->stat.st_mode;
    ckpt_status status = interrupt_check(failure);

    if (status != CKPT_OK)
        return status;
    if (S_ISREG(mode))
        return append(scan, TREE_FILE, step, "", failure);
    if (S_ISDIR(mode))
        return append(scan, step->is_leaving ? TREE_FOLDER_END : TREE_FOLDER, step, "", failure);
    if (S_ISLNK(mode))
        return append_link(scan, step, failure);
    failure_advise(failure, "only files, folders and symbolic links can be saved");
    return fail(failure, CKPT_UNSUPPORTED, "'%s' is a %s", step->path, special_kind(mode));
}

ckpt_status
scan_tree(const char *folder, tree_scan *scan, cli_failure *failure)
{
    walk_step root = {.path = ""};
    ckpt_status status;

    *scan = (tree_scan){.root_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (scan->root_fd < 0 || fstat(scan->root_fd, &root.stat) != 0)
        return fail(failure, errno == ENOENT || errno == ENOTDIR ? CKPT_INVALID : CKPT_IO, "%s",
                    strerror(errno));

    status = create_list(scan, failure);
    if (status == CKPT_OK)
        status = walk_tree(scan->root_fd, list_entry, scan, failure);
    if (status == CKPT_OK)
        status = append(scan, TREE_FOLDER_END, &root, "", failure);
    if (status == CKPT_OK && fflush(scan->list) != 0)
        status = fail_list(failure);
    return status;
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
        scanned = (scanned_entry){.entry = {.kind = (tree_kind)record.kind,
                                            .path = path,
                                            .attributes = record.attributes,
                                            .payload = target,
                                            .payload_size = (size_t)record.target_size},
                                  .device = record.device,
                                  .inode = record.inode};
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
    const tree_attributes *then = &scanned->entry.attributes;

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

    if (scanned->entry.kind != TREE_FILE)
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
