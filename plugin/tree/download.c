/*
 * Folders, symbolic links and files with no data are created as their records are read. Files and
 * extents are batched and fetched in parallel. What needs them comes after, in the order of the
 * records: hard links, and the modes and times of sparse files and folders.
 *
 * No entry can escape the target: the parser accepts only plain names inside folders that it has
 * already given, and entries are created exclusively, so none of those folders is a link.
 */
#include "tree/download.h"

#include "common/volume.h"
#include "tree/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_ENTRIES = 8192, BATCH_BYTES = 4 << 20 };

typedef struct {
    ckpt_tree_entry *entry;
    int folder_fd;
} later_step;

typedef CKPT_ARRAY(later_step) step_list;

typedef struct {
    ckpt_tree_call *call;
    ckpt_selection *selection;
    ckpt_fetch fetch;
    step_list last_steps; /* They follow the batch. */
    step_list
        closed_folders; /* Their modes would hide a hard link's target, so they wait for the end. */
    size_t held_bytes;
    later_step sparse_file; /* While its extents are read. */
    bool is_file_kept;      /* So far: any extent of a sparse file may yet be fetched. */
    bool has_copied_link;
} downloader;

static ckpt_status
make_hard_link(downloader *download, const later_step *step, ckpt_error **error)
{
    const char *path = step->entry->path;
    bool is_copy;

    if (ckpt_links_create(step->folder_fd, step->entry, download->fetch.refusals, &is_copy) != 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            return ckpt_tree_fail(error, CKPT_DAMAGED, "'%s' is a hard link to no file of the tree",
                                  path);
        return ckpt_fail_to_make(path, error);
    }
    if (is_copy && !download->has_copied_link)
        ckpt_tree_warn(&download->call->storage->observer,
                       "this file system refuses hard links such as '%s', so they are copies",
                       path);
    download->has_copied_link |= is_copy;
    return CKPT_OK;
}

static ckpt_status
take_step(downloader *download, const later_step *step, ckpt_error **error)
{
    const ckpt_tree_entry *entry = step->entry;
    int access = entry->kind == TREE_FOLDER_END ? O_RDONLY | O_DIRECTORY : O_WRONLY;

    if (entry->kind == TREE_HARD_LINK)
        return make_hard_link(download, step, error);
    return ckpt_finish_entry(openat(step->folder_fd, entry->path, access | O_NOFOLLOW | O_CLOEXEC),
                             entry, download->fetch.refusals, error);
}

/* Takes them while `status` is CKPT_OK, and empties the list. */
static ckpt_status
take_steps(downloader *download, step_list *steps, ckpt_status status, ckpt_error **error)
{
    for (size_t i = 0; i < steps->count; i++) {
        if (status == CKPT_OK)
            status = take_step(download, &steps->items[i], error);
        free(steps->items[i].entry);
    }
    steps->count = 0;
    return status;
}

static ckpt_status
run_batch(downloader *download, ckpt_error **error)
{
    download->held_bytes = 0;
    return take_steps(download, &download->last_steps, ckpt_fetch_run(&download->fetch, error),
                      error);
}

/* Takes the step's entry, which is NULL when out of memory. */
static ckpt_status
defer(step_list *steps, later_step step, ckpt_error **error)
{
    later_step *slot = step.entry ? ckpt_array_push(steps) : NULL;

    if (!slot) {
        free(step.entry);
        return ckpt_no_memory(error);
    }
    *slot = step;
    return CKPT_OK;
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
begin_sparse_file(downloader *download, int folder_fd, const ckpt_tree_entry *entry,
                  ckpt_error **error)
{
    int fd = ckpt_create_entry(folder_fd, entry->path);
    ckpt_status status = fd >= 0 && extend(fd, (off_t)entry->attributes.size) == 0
                             ? CKPT_OK
                             : ckpt_fail_to_make(entry->path, error);

    if (fd >= 0) {
        (void)fchmod(fd, 0600); /* Whatever the umask, it must be opened again. */
        close(fd);
    }
    if (status != CKPT_OK)
        return status;
    download->sparse_file = (later_step){ckpt_tree_entry_copy(entry), folder_fd};
    return download->sparse_file.entry ? CKPT_OK : ckpt_no_memory(error);
}

static ckpt_status
end_sparse_file(downloader *download, ckpt_error **error)
{
    later_step step = download->sparse_file;

    download->sparse_file.entry = NULL;
    return defer(&download->last_steps, step, error);
}

static ckpt_status
make_symbolic_link(const downloader *download, int folder_fd, const ckpt_tree_entry *entry,
                   ckpt_error **error)
{
    if (symlinkat(entry->payload, folder_fd, entry->path) != 0) {
        bool is_refused = ckpt_volume_refuses_call(errno);
        ckpt_status status = ckpt_fail_to_make(entry->path, error);

        if (is_refused)
            ckpt_error_append(error, "; this file system refuses symbolic links, so restore to "
                                     "another; an SMB share needs the mount option mfsymlinks");
        return status;
    }
    if (ckpt_attributes_apply_to_link(folder_fd, entry->path, &entry->attributes,
                                      download->fetch.refusals) != 0)
        return ckpt_fail_to_make(entry->path, error);
    return CKPT_OK;
}

static void
count_entry(downloader *download, const ckpt_tree_entry *entry, bool is_kept)
{
    ckpt_tree_totals *totals = &download->call->totals;

    if (entry->kind != TREE_EXTENT) {
        download->is_file_kept = is_kept;
        totals->files++;
        totals->reused_files += is_kept;
    } else if (download->is_file_kept && !is_kept) {
        download->is_file_kept = false;
        totals->reused_files--;
    }
    totals->bytes += ckpt_tree_stored_bytes(entry);
    if (is_kept) {
        totals->reused_bytes += ckpt_tree_stored_bytes(entry);
        ckpt_tree_skip(download->call, ckpt_tree_stored_bytes(entry));
    }
}

static ckpt_status
make_content(downloader *download, const ckpt_destination *place, const ckpt_tree_entry *entry,
             ckpt_error **error)
{
    bool is_kept = false;
    ckpt_status status =
        place->salvage ? ckpt_salvage_entry(place->salvage, entry, &is_kept, error) : CKPT_OK;

    count_entry(download, entry, is_kept);
    if (status != CKPT_OK || is_kept)
        return status;
    if (entry->attributes.size > 0)
        return ckpt_fetch_add(&download->fetch, place->fd, entry, error);
    return ckpt_finish_entry(ckpt_create_entry(place->fd, entry->path), entry,
                             download->fetch.refusals, error);
}

static ckpt_status
make_blob(downloader *download, int fd, const ckpt_tree_entry *entry, ckpt_error **error)
{
    count_entry(download, entry, false);
    if (ckpt_tree_stored_bytes(entry) > 0)
        return ckpt_fetch_add(&download->fetch, fd, entry, error);
    return extend(fd, (off_t)entry->attributes.size) == 0 ? CKPT_OK
                                                          : ckpt_fail_to_make(entry->path, error);
}

static ckpt_status
make_entry(downloader *download, const ckpt_destination *place, const ckpt_tree_entry *entry,
           ckpt_error **error)
{
    bool is_closed = entry->kind == TREE_FOLDER_END && (entry->attributes.mode & S_IXUSR) == 0;

    download->held_bytes += strlen(entry->path) + entry->payload_size;
    if (download->selection->is_blob)
        return make_blob(download, place->fd, entry, error);
    switch (entry->kind) {
    case TREE_SPARSE_FILE:
        count_entry(download, entry, place->salvage != NULL);
        return begin_sparse_file(download, place->fd, entry, error);
    case TREE_FILE:
    case TREE_EXTENT:
        return make_content(download, place, entry, error);
    case TREE_FOLDER:
        return ckpt_make_private_folder(place->fd, entry->path) == 0
                   ? CKPT_OK
                   : ckpt_fail_to_make(entry->path, error);
    case TREE_LINK:
        return make_symbolic_link(download, place->fd, entry, error);
    default:
        return defer(is_closed ? &download->closed_folders : &download->last_steps,
                     (later_step){ckpt_tree_entry_copy(entry), place->fd}, error);
    }
}

static ckpt_status
make_entries(downloader *download, ckpt_tree_reader *reader, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    while (status == CKPT_OK && !reader->parser.is_finished) {
        const ckpt_destination *place;
        ckpt_tree_entry entry;

        status = ckpt_tree_reader_next(reader, &entry);
        if (status == CKPT_OK && download->sparse_file.entry && entry.kind != TREE_EXTENT)
            status = end_sparse_file(download, error);
        if (status == CKPT_OK && (place = ckpt_selection_route(download->selection, &entry)))
            status = make_entry(download, place, &entry, error);
        if (status == CKPT_OK &&
            (reader->parser.is_finished || download->held_bytes > BATCH_BYTES ||
             download->fetch.ranges.count + download->last_steps.count >= BATCH_ENTRIES))
            status = run_batch(download, error);
    }
    return status;
}

/* One pass over the tree. With `gathering`, it fetches only the files that this one's hard links
 * need. */
static ckpt_status
make_pass(downloader *download, ckpt_destination *gathering, ckpt_buffer *meta, ckpt_error **error)
{
    const ckpt_completed *completed = download->fetch.completed;
    const ckpt_selection *selection = download->selection;
    ckpt_tree_reader reader;
    ckpt_status status = ckpt_tree_reader_open(completed, download->call->deadline, &reader, error);

    ckpt_selection_rewind(download->selection, gathering);
    if (status == CKPT_OK && !gathering) {
        ckpt_tree_enter_stage(download->call, CKPT_STAGE_READING, completed->info.pointer,
                              selection->destinations[0].path[0] ? selection->total_bytes
                                                                 : reader.parser.total_bytes);
        ckpt_buffer_add(meta, reader.parser.meta, reader.parser.meta_size);
        status = ckpt_buffer_check(meta, error);
    }
    if (status == CKPT_OK)
        status = make_entries(download, &reader, error);
    ckpt_tree_reader_close(&reader);
    return status;
}

static ckpt_status
remove_outside_files(const ckpt_destination *place, ckpt_error **error)
{
    for (const ckpt_index_node *node = place->outside.head.next[0]; node; node = node->next[0]) {
        if (unlinkat(place->fd, node->value, 0) != 0)
            return ckpt_fail_file(error, "remove", node->value);
    }
    return CKPT_OK;
}

ckpt_status
ckpt_download_tree(ckpt_tree_call *call, const ckpt_completed *completed, ckpt_selection *selection,
                   ckpt_refusals *refusals, ckpt_buffer *meta, ckpt_error **error)
{
    downloader download = {call, selection,
                           .fetch = {call, completed, refusals, .is_blob = selection->is_blob}};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < selection->count; i++) {
        if (selection->destinations[i].outside_count > 0)
            status = make_pass(&download, &selection->destinations[i], meta, error);
    }
    if (status == CKPT_OK)
        status = make_pass(&download, NULL, meta, error);
    status = take_steps(&download, &download.last_steps, status, error);
    status = take_steps(&download, &download.closed_folders, status, error);
    for (size_t i = 0; status == CKPT_OK && i < selection->count; i++)
        status = remove_outside_files(&selection->destinations[i], error);

    ckpt_fetch_clear(&download.fetch);
    free(download.last_steps.items);
    free(download.closed_folders.items);
    free(download.sparse_file.entry);
    return status;
}
