/*
 * Restores the entries of a tree. Folders, symbolic links and files with no data are created as
 * their records are read. Files and extents are batched and fetched in parallel. What needs them
 * comes after, in the order of the records: hard links, and the modes and times of sparse files and
 * folders.
 *
 * No entry can escape the target: the parser accepts only plain names inside folders that it has
 * already given, and entries are created exclusively, so none of those folders is a link.
 */
#include "cli/tree/download.h"

#include "cli/base/interrupt.h"
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/tree/links.h"
#include "cli/tree/reader.h"
#include "common/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BATCH_ENTRIES = 8192, BATCH_BYTES = 4 << 20 };

typedef struct downloader {
    const ckpt_call *call;
    ckpt_origin origin;
    int root_fd;
    attribute_refusals *refusals;
    tree_reader reader;
    salvager *salvage;
    restore_result *result;
    progress_bar *bar;
    bool is_file_kept; /* So far: any extent of a sparse file may yet be fetched. */

    tree_entry *files[BATCH_ENTRIES];
    ckpt_handle *handles[BATCH_ENTRIES];
    size_t file_count;
    tree_entry *last_steps[BATCH_ENTRIES + 1]; /* One record can add two. */
    size_t step_count;
    size_t held_bytes;

    tree_entry *sparse_file;     /* While its extents are read. */
    tree_entry **closed_folders; /* Their modes would hide a hard link's target, so they wait. */
    size_t closed_count;
    bool has_copied_link;

    const tree_entry *failed_file; /* The first that the sink could not open or close. */
    int failed_errno;
    const tree_entry *suspect; /* A file that the plugin could not read. */
    size_t suspect_count;
} downloader;

/* Report errno for an entry that could not be made. */
static ckpt_status
fail_to_make(const tree_entry *entry, cli_failure *failure)
{
    if (errno == EEXIST)
        return fail(failure, CKPT_DAMAGED,
                    "'%s' is stored twice, or this file system takes two names for one",
                    entry->path);
    return fail_errno(failure, "create", entry->path);
}

static int
create_file(const downloader *download, const tree_entry *entry)
{
    return openat(download->root_fd, entry->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int
reopen(const downloader *download, const tree_entry *entry)
{
    int access = entry->kind == TREE_FOLDER_END ? O_RDONLY | O_DIRECTORY : O_WRONLY;

    return openat(download->root_fd, entry->path, access | O_NOFOLLOW | O_CLOEXEC);
}

/* Give `fd` its attributes and close it. Like `fd`, the result is -1 with errno on failure. */
static int
finish(const downloader *download, int fd, const tree_entry *entry)
{
    int cause;

    if (fd < 0)
        return -1;
    if (attributes_apply(fd, &entry->attributes, download->refusals) == 0)
        return close(fd);
    cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static int
note_sink_failure(downloader *download, size_t index)
{
    if (download->failed_file == NULL) {
        download->failed_file = download->files[index];
        download->failed_errno = errno;
    }
    return errno;
}

static int
sink_open(void *context, size_t index, int *fd, uint64_t *offset)
{
    downloader *download = context;
    const tree_entry *entry = download->files[index];

    *offset = entry->offset;
    *fd = entry->kind == TREE_EXTENT ? reopen(download, entry) : create_file(download, entry);
    return *fd >= 0 ? 0 : note_sink_failure(download, index);
}

static int
sink_close(void *context, size_t index, int fd, ckpt_status status)
{
    downloader *download = context;

    if (status == CKPT_OK && download->files[index]->kind == TREE_EXTENT)
        return close(fd) == 0 ? 0 : note_sink_failure(download, index);
    if (status == CKPT_OK)
        return finish(download, fd, download->files[index]) == 0
                   ? 0
                   : note_sink_failure(download, index);
    if (status != CKPT_CANCELLED) {
        download->suspect = download->files[index];
        download->suspect_count++;
    }
    close(fd);
    return 0;
}

static ckpt_status
fetch_files(downloader *download, cli_failure *failure)
{
    const ckpt_sink sink = {
        .size = sizeof sink, .context = download, .open = sink_open, .close = sink_close};
    ckpt_status status =
        ckpt->handle->read_into(download->handles, download->file_count, &download->origin, &sink,
                                download->call, &failure->cause);

    if (status == CKPT_OK)
        return CKPT_OK;
    if (download->failed_file != NULL) {
        failure_clear(failure);
        errno = download->failed_errno;
        return fail_to_make(download->failed_file, failure);
    }
    if (status == CKPT_IO)
        failure_advise(failure, "check that the target has room");

    /* Name the file only if exactly one failed: of several, most were just open at the time. */
    if (download->suspect_count == 1)
        fail(failure, status, "'%s'", download->suspect->path);
    return status;
}

static void
empty_batch(downloader *download)
{
    for (size_t i = 0; i < download->file_count; i++) {
        ckpt->handle->free(download->handles[i]);
        free(download->files[i]);
    }
    for (size_t i = 0; i < download->step_count; i++)
        free(download->last_steps[i]);
    download->file_count = 0;
    download->step_count = 0;
    download->held_bytes = 0;
}

static ckpt_status
make_hard_link(downloader *download, const tree_entry *entry, cli_failure *failure)
{
    bool is_copy;

    if (links_create(download->root_fd, entry, download->refusals, &is_copy) != 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            return fail(failure, CKPT_DAMAGED, "'%s' is a hard link to no file of the tree",
                        entry->path);
        return fail_to_make(entry, failure);
    }
    if (is_copy && !download->has_copied_link)
        output_note("warning: this file system refuses hard links such as '%s', so they are copies",
                    entry->path);
    download->has_copied_link |= is_copy;
    return CKPT_OK;
}

static ckpt_status
take_steps(downloader *download, tree_entry *const *steps, size_t count, cli_failure *failure)
{
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; i < count && status == CKPT_OK; i++) {
        if (steps[i]->kind == TREE_HARD_LINK)
            status = make_hard_link(download, steps[i], failure);
        else if (finish(download, reopen(download, steps[i]), steps[i]) != 0)
            status = fail_to_make(steps[i], failure);
    }
    return status;
}

static ckpt_status
run_batch(downloader *download, cli_failure *failure)
{
    ckpt_status status = download->file_count > 0 ? fetch_files(download, failure) : CKPT_OK;

    if (status == CKPT_OK)
        status = take_steps(download, download->last_steps, download->step_count, failure);
    empty_batch(download);
    return status;
}

/* Takes `folder`, whatever the result. */
static ckpt_status
defer_to_end(downloader *download, tree_entry *folder, cli_failure *failure)
{
    void *larger = reallocarray((void *)download->closed_folders, download->closed_count + 1,
                                sizeof(tree_entry *));

    if (larger == NULL) {
        free(folder);
        return fail_no_memory(failure);
    }
    download->closed_folders = (tree_entry **)larger;
    download->closed_folders[download->closed_count++] = folder;
    return CKPT_OK;
}

static ckpt_status
defer(downloader *download, const tree_entry *entry, cli_failure *failure)
{
    tree_entry *copy = tree_entry_copy(entry);
    ckpt_handle **handle;
    ckpt_status status;

    if (copy == NULL)
        return fail_no_memory(failure);
    download->held_bytes += strlen(entry->path) + entry->payload_size;
    if (entry->kind == TREE_FOLDER_END && (entry->attributes.mode & S_IXUSR) == 0)
        return defer_to_end(download, copy, failure);
    if (entry->kind == TREE_FOLDER_END || entry->kind == TREE_HARD_LINK) {
        download->last_steps[download->step_count++] = copy;
        return CKPT_OK;
    }

    handle = &download->handles[download->file_count];
    download->files[download->file_count++] = copy;
    status = ckpt->handle->from_bytes(entry->payload, entry->payload_size, handle, &failure->cause);
    if (status == CKPT_OK && ckpt->handle->length(*handle) != entry->attributes.size)
        status = fail(failure, CKPT_DAMAGED, "its handle has another size");
    return status == CKPT_OK ? CKPT_OK : fail(failure, status, "'%s'", entry->path);
}

/* Some file systems let only a write make a file longer. */
static int
extend(int fd, off_t size)
{
    if (ftruncate(fd, size) == 0)
        return 0;
    return ckpt_volume_refuses_call(errno) && (size == 0 || pwrite(fd, "", 1, size - 1) == 1) ? 0
                                                                                              : -1;
}

static ckpt_status
begin_sparse_file(downloader *download, const tree_entry *entry, cli_failure *failure)
{
    int fd = create_file(download, entry);
    ckpt_status status = CKPT_OK;

    if (fd < 0)
        return fail_to_make(entry, failure);
    if (extend(fd, (off_t)entry->attributes.size) != 0)
        status = fail_to_make(entry, failure);
    close(fd);
    if (status == CKPT_OK && (download->sparse_file = tree_entry_copy(entry)) == NULL)
        status = fail_no_memory(failure);
    return status;
}

static void
end_sparse_file(downloader *download)
{
    download->held_bytes += strlen(download->sparse_file->path);
    download->last_steps[download->step_count++] = download->sparse_file;
    download->sparse_file = NULL;
}

static ckpt_status
make_symbolic_link(const downloader *download, const tree_entry *entry, cli_failure *failure)
{
    if (symlinkat(entry->payload, download->root_fd, entry->path) != 0) {
        bool is_refused = ckpt_volume_refuses_call(errno);
        ckpt_status status = fail_to_make(entry, failure);

        if (is_refused)
            failure_advise(failure, "this file system refuses symbolic links, so restore to "
                                    "another; an SMB share needs the mount option mfsymlinks");
        return status;
    }
    if (attributes_apply_to_link(download->root_fd, entry->path, &entry->attributes,
                                 download->refusals) != 0)
        return fail_to_make(entry, failure);
    return CKPT_OK;
}

static void
count_entry(downloader *download, const tree_entry *entry, bool is_kept)
{
    restore_result *result = download->result;

    if (entry->kind != TREE_EXTENT) {
        download->is_file_kept = is_kept;
        *(is_kept ? &result->files_kept : &result->files_fetched) += 1;
    } else if (download->is_file_kept && !is_kept) {
        download->is_file_kept = false;
        result->files_kept--;
        result->files_fetched++;
    }
    *(is_kept ? &result->bytes_kept : &result->bytes_fetched) += tree_stored_bytes(entry);
    if (is_kept)
        progress_skip(download->bar, tree_stored_bytes(entry));
}

static ckpt_status
make_entry(downloader *download, const tree_entry *entry, cli_failure *failure)
{
    int result;

    if (entry->kind == TREE_SPARSE_FILE) {
        count_entry(download, entry, download->salvage != NULL);
        return begin_sparse_file(download, entry, failure);
    }
    if (entry->kind == TREE_FILE || entry->kind == TREE_EXTENT) {
        bool is_kept = false;
        ckpt_status status = download->salvage != NULL
                                 ? salvage_entry(download->salvage, entry, &is_kept, failure)
                                 : CKPT_OK;

        count_entry(download, entry, is_kept);
        if (status != CKPT_OK || is_kept)
            return status;
    }
    if (entry->kind == TREE_FOLDER_END || entry->kind == TREE_HARD_LINK ||
        entry->attributes.size > 0)
        return defer(download, entry, failure);

    if (entry->kind == TREE_FOLDER)
        result = mkdirat(download->root_fd, entry->path, 0700);
    else if (entry->kind == TREE_FILE)
        result = finish(download, create_file(download, entry), entry);
    else
        return make_symbolic_link(download, entry, failure);
    return result == 0 ? CKPT_OK : fail_to_make(entry, failure);
}

static ckpt_status
make_entries(downloader *download, cli_failure *failure)
{
    for (;;) {
        tree_entry entry;
        ckpt_status status = interrupt_check(failure);

        if (status == CKPT_OK)
            status = tree_parse_entry(&download->reader.parser, &entry);
        if (status != CKPT_OK)
            return status;
        if (download->sparse_file != NULL && entry.kind != TREE_EXTENT)
            end_sparse_file(download);
        if (download->reader.parser.is_finished) {
            download->result->root = entry.attributes;
            return run_batch(download, failure);
        }

        status = make_entry(download, &entry, failure);
        if (status == CKPT_OK && (download->file_count + download->step_count >= BATCH_ENTRIES ||
                                  download->held_bytes > BATCH_BYTES))
            status = run_batch(download, failure);
        if (status != CKPT_OK)
            return status;
    }
}

ckpt_status
download_tree(cli_session *session, const ckpt_completed *completed, int folder_fd,
              salvager *salvage, restore_result *result, cli_failure *failure)
{
    downloader *download = calloc(1, sizeof *download);
    ckpt_status status;

    if (download == NULL)
        return fail_no_memory(failure);
    download->call = &session->call;
    download->origin = (ckpt_origin){.size = sizeof download->origin, .completed = completed};
    download->root_fd = folder_fd;
    download->refusals = &result->refusals;
    download->salvage = salvage;
    download->result = result;

    status = tree_reader_open(session, completed, &download->reader, failure);
    if (status == CKPT_OK) {
        download->bar = progress_start(session->storage, PROGRESS_RESTORING,
                                       download->reader.parser.total_bytes);

        status = make_entries(download, failure);
        progress_stop(download->bar);
    }
    if (status == CKPT_OK)
        status = take_steps(download, download->closed_folders, download->closed_count, failure);

    empty_batch(download);
    for (size_t i = 0; i < download->closed_count; i++)
        free(download->closed_folders[i]);
    free((void *)download->closed_folders);
    free(download->sparse_file);
    tree_reader_close(&download->reader);
    free(download);
    return status;
}
