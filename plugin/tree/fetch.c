#include "tree/fetch.h"

#include "checkpoint/restore/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct ckpt_fetched_file {
    ckpt_tree_entry *entry;
    int folder_fd;
    ckpt_chunk_list list; /* All zeros unless it is in chunks. */
    size_t ranges_left;
    bool exists;
};

typedef struct ckpt_fetched_range {
    ckpt_fetched_file *file;
    ckpt_handle *handle;
    const ckpt_chunk_run *run; /* NULL if the file is stored whole. */
} range;

int
ckpt_create_entry(int folder_fd, const char *path)
{
    return openat(folder_fd, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

ckpt_status
ckpt_fail_to_make(const char *path, ckpt_error **error)
{
    if (errno == EEXIST)
        return ckpt_tree_fail(error, CKPT_DAMAGED,
                              "'%s' is stored twice, or this file system takes two names for one",
                              path);
    return ckpt_fail_file(error, "create", path);
}

ckpt_status
ckpt_finish_entry(int fd, const ckpt_tree_entry *entry, ckpt_refusals *refusals, ckpt_error **error)
{
    ckpt_status status = fd >= 0 && ckpt_attributes_apply(fd, &entry->attributes, refusals) == 0
                             ? CKPT_OK
                             : ckpt_fail_to_make(entry->path, error);

    if (fd >= 0 && close(fd) != 0 && status == CKPT_OK)
        status = ckpt_fail_to_make(entry->path, error);
    return status;
}

static ckpt_status
add_range(ckpt_fetch *fetch, ckpt_fetched_file *file, ckpt_handle *handle,
          const ckpt_chunk_run *run, ckpt_error **error)
{
    range *added = ckpt_array_push(&fetch->ranges);

    if (!added)
        return ckpt_no_memory(error);
    *added = (range){file, ckpt_handle_retain(handle), run};
    file->ranges_left++;
    return CKPT_OK;
}

static ckpt_status
add_ranges(ckpt_fetch *fetch, ckpt_fetched_file *file, const ckpt_tree_entry *entry,
           ckpt_error **error)
{
    ckpt_handle *handle = NULL;
    ckpt_status status =
        ckpt_tree_has_chunks(entry)
            ? ckpt_chunks_decode(entry, &file->list, error)
            : ckpt_handle_decode(entry->payload, entry->payload_size, &handle, error);

    if (handle)
        status = handle->extent.length == entry->attributes.size
                     ? add_range(fetch, file, handle, NULL, error)
                     : ckpt_fail(error, CKPT_DAMAGED, "its handle has another size");
    for (size_t i = 0; status == CKPT_OK && i < file->list.runs.count; i++)
        status = add_range(fetch, file, file->list.runs.items[i].handle, &file->list.runs.items[i],
                           error);
    ckpt_handle_release(handle);
    return status;
}

ckpt_status
ckpt_fetch_add(ckpt_fetch *fetch, int fd, const ckpt_tree_entry *entry, ckpt_error **error)
{
    ckpt_fetched_file *file = calloc(1, sizeof *file);
    ckpt_fetched_file **slot = file ? ckpt_array_push(&fetch->files) : NULL;

    if (!slot) {
        free(file);
        return ckpt_no_memory(error);
    }
    *slot = file;
    *file =
        (ckpt_fetched_file){ckpt_tree_entry_copy(entry), fd, .exists = entry->kind == TREE_EXTENT};

    ckpt_status status =
        file->entry ? add_ranges(fetch, file, entry, error) : ckpt_no_memory(error);
    return status == CKPT_OK ? status : ckpt_tree_wrap(error, status, "'%s'", entry->path);
}

static uint64_t
offset_of(const range *each)
{
    return each->file->entry->offset +
           (each->run ? (uint64_t)each->run->first << each->file->list.bits : 0);
}

/* Takes `error`, and gives the sink's result for it. */
static int
note_local_failure(ckpt_fetch *fetch, ckpt_error *error)
{
    if (!error)
        return 0;
    if (fetch->local_failure)
        ckpt_error_free(error);
    else
        fetch->local_failure = error;
    return EIO;
}

static int
begin_range(void *context, size_t index, int *fd, uint64_t *offset)
{
    ckpt_fetch *fetch = context;
    ckpt_fetched_file *file = fetch->ranges.items[index].file;
    const char *path = file->entry->path;
    ckpt_error *error = NULL;

    *offset = offset_of(&fetch->ranges.items[index]);
    if (fetch->is_blob)
        *fd = fcntl(file->folder_fd, F_DUPFD_CLOEXEC, 0);
    else if (file->exists)
        *fd = openat(file->folder_fd, path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    else if ((*fd = ckpt_create_entry(file->folder_fd, path)) >= 0 && file->ranges_left > 1)
        (void)fchmod(*fd, 0600); /* Whatever the umask, it must be opened again. */
    file->exists = true;
    if (*fd < 0)
        (void)ckpt_fail_to_make(path, &error);
    return note_local_failure(fetch, error);
}

static ckpt_status
complete_range(ckpt_fetch *fetch, const range *each, int fd, ckpt_error **error)
{
    ckpt_fetched_file *file = each->file;
    const ckpt_chunk_run *run = each->run;
    ckpt_status status = CKPT_OK;

    uint64_t saved =
        run ? ckpt_chunks_span(&file->list, run->first, run->count) - run->handle->extent.length
            : 0;
    if (saved > 0 && (status = ckpt_expand_in_place(&fetch->expander, &file->list, run, fd,
                                                    offset_of(each), error)) != CKPT_OK)
        ckpt_tree_wrap(error, status, "'%s'", file->entry->path);
    ckpt_tree_skip(fetch->call, saved);
    if (status == CKPT_OK && --file->ranges_left == 0 && file->entry->kind == TREE_FILE &&
        !fetch->is_blob)
        return ckpt_finish_entry(fd, file->entry, fetch->refusals, error);
    if (close(fd) != 0 && status == CKPT_OK)
        status = ckpt_fail_to_make(file->entry->path, error);
    return status;
}

static int
end_range(void *context, size_t index, int fd, ckpt_status status)
{
    ckpt_fetch *fetch = context;
    const range *each = &fetch->ranges.items[index];
    ckpt_error *error = NULL;

    if (status == CKPT_OK) {
        complete_range(fetch, each, fd, &error);
        return note_local_failure(fetch, error);
    }
    if (status != CKPT_CANCELLED && fetch->suspect != each->file->entry->path) {
        fetch->suspect = each->file->entry->path;
        fetch->suspect_count++;
    }
    close(fd);
    return 0;
}

static void
empty(ckpt_fetch *fetch)
{
    for (size_t i = 0; i < fetch->ranges.count; i++)
        ckpt_handle_release(fetch->ranges.items[i].handle);
    for (size_t i = 0; i < fetch->files.count; i++) {
        ckpt_fetched_file *file = fetch->files.items[i];

        ckpt_chunks_clear(&file->list);
        free(file->entry);
        free(file);
    }
    fetch->ranges.count = fetch->files.count = 0;
}

static ckpt_status
explain(const ckpt_fetch *fetch, ckpt_status status, ckpt_error **error)
{
    if (fetch->local_failure)
        return ckpt_error_copy(fetch->local_failure, error);
    if (status == CKPT_IO)
        ckpt_error_append(error, "; check that the target has room");

    /* Name the file only if exactly one failed: of several, most were just open at the time. */
    return fetch->suspect_count == 1 ? ckpt_tree_wrap(error, status, "'%s'", fetch->suspect)
                                     : status;
}

ckpt_status
ckpt_fetch_run(ckpt_fetch *fetch, ckpt_error **error)
{
    const ckpt_sink sink = {sizeof sink, fetch, begin_range, end_range};
    size_t count = fetch->ranges.count;

    if (count == 0)
        return CKPT_OK;

    ckpt_handle **handles = calloc(count, sizeof(ckpt_handle *));
    if (!handles)
        return ckpt_no_memory(error);
    for (size_t i = 0; i < count; i++)
        handles[i] = fetch->ranges.items[i].handle;

    ckpt_status status = ckpt_handles_read_into(&fetch->completed->resolver, handles, count, &sink,
                                                fetch->call->deadline, error);
    if (status != CKPT_OK)
        status = explain(fetch, status, error);
    free((void *)handles);
    empty(fetch);
    return status;
}

void
ckpt_fetch_clear(ckpt_fetch *fetch)
{
    empty(fetch);
    free(fetch->ranges.items);
    free((void *)fetch->files.items);
    ckpt_expander_clear(&fetch->expander);
    ckpt_error_free(fetch->local_failure);
}
