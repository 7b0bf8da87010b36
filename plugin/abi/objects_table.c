/* The table for plain objects: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "checkpoint/restore/reader.h"
#include "objects/objects.h"
#include "objects/resumable.h"
#include "store/folder.h"
#include "transfer/copy.h"

#include <stdlib.h>
#include <string.h>

static ckpt_storage *
storage_of(const ckpt_output *output)
{
    return output ? output->storage : NULL;
}

static bool
take_key(ckpt_frame *frame, const char *text, char **url)
{
    return ckpt_take_url(frame, text, url) &&
           ckpt_step(frame, ckpt_object_check_url(*url, &frame->error));
}

static bool
take_target(ckpt_frame *frame, const char *text, char **url)
{
    return take_key(frame, text, url) &&
           ckpt_step(frame, ckpt_object_check_target(*url, &frame->error));
}

static ckpt_status
create(ckpt_storage *storage, const char *text, uint32_t flags, ckpt_output **output,
       ckpt_error **error)
{
    ckpt_frame frame;
    char *url = NULL;

    ckpt_clear_output(output);
    if (ckpt_begin_on(&frame, storage, NULL) && ckpt_need(&frame, output) &&
        ckpt_check_flags(
            &frame, flags,
            flags == CKPT_OBJECT_RESUMABLE ? flags : CKPT_OBJECT_EXCLUSIVE | CKPT_OBJECT_UNIQUE) &&
        take_target(&frame, text, &url))
        frame.status = ckpt_output_create(storage, url, flags, output, &frame.error);
    free(url);
    return ckpt_end(&frame, error);
}

static ckpt_status
output_write(ckpt_output *output, const void *data, size_t size, const ckpt_call *call,
             ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(output), call) && (size == 0 || ckpt_need(&frame, data)))
        frame.status = ckpt_output_write(output, data, size, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static ckpt_status
write_file(ckpt_output *output, int fd, uint64_t offset, uint64_t length, const ckpt_call *call,
           ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin_on(&frame, storage_of(output), call))
        frame.status =
            ckpt_output_write_file(output, fd, offset, length, &frame.deadline, &frame.error);
    return ckpt_end(&frame, error);
}

static uint64_t
position(const ckpt_output *output)
{
    return output ? ckpt_output_position(output) : 0;
}

static ckpt_status
publish(ckpt_output *output, bool last, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;

    if (!ckpt_begin_on(&frame, storage_of(output), call))
        return ckpt_end(&frame, error);
    do {
        if (!output->writer.plan.is_resumable)
            frame.status = ckpt_output_publish(output, last, &frame.deadline, &frame.error);
        else if (last)
            frame.status = ckpt_resumable_finish(output, &frame.deadline, &frame.error);
        else
            frame.status = ckpt_fail(&frame.error, CKPT_INVALID, "a resumable output has no sync");
    } while (ckpt_should_repeat(&frame));
    return ckpt_end(&frame, error);
}

static ckpt_status
output_sync(ckpt_output *output, const ckpt_call *call, ckpt_error **error)
{
    return publish(output, false, call, error);
}

static ckpt_status
finish(ckpt_output *output, const ckpt_call *call, ckpt_error **error)
{
    return publish(output, true, call, error);
}

static void
output_close(ckpt_output *output)
{
    if (output && !ckpt_is_inherited(output->storage))
        ckpt_output_close(output);
}

static ckpt_status
open_at(ckpt_storage *storage, const char *text, uint64_t start, size_t size, const ckpt_call *call,
        ckpt_reader **reader, ckpt_error **error)
{
    ckpt_frame frame;
    char *url = NULL;

    ckpt_clear_output(reader);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, reader) &&
        take_key(&frame, text, &url))
        frame.status = ckpt_reader_open_object(storage, url, start, size, &frame.deadline, reader,
                                               &frame.error);
    free(url);
    return ckpt_end(&frame, error);
}

static ckpt_status
object_open(ckpt_storage *storage, const char *text, const ckpt_call *call, ckpt_reader **reader,
            ckpt_error **error)
{
    return open_at(storage, text, 0, 0, call, reader, error);
}

static ckpt_status
read_into(ckpt_storage *storage, const char *const *urls, const uint64_t *lengths, size_t count,
          const ckpt_sink *sink, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_sink ours;

    if (!ckpt_begin_on(&frame, storage, call) || !ckpt_take_sink(&frame, sink, &ours) ||
        count == 0 || !ckpt_need(&frame, urls) || !ckpt_need(&frame, lengths))
        return ckpt_end(&frame, error);

    ckpt_source *sources = calloc(count, sizeof *sources);
    if (!sources)
        frame.status = ckpt_no_memory(&frame.error);
    for (size_t i = 0; sources && frame.status == CKPT_OK && i < count; i++) {
        char *url = NULL;

        take_key(&frame, urls[i], &url);
        sources[i] = (ckpt_source){.url = url, .length = lengths[i]};
    }
    if (frame.status == CKPT_OK)
        frame.status = ckpt_object_download(storage->store, sources, count, &ours, &frame.deadline,
                                            &frame.error);
    ckpt_sources_free(sources, count);
    return ckpt_end(&frame, error);
}

static ckpt_status
object_stat(ckpt_storage *storage, const char *text, uint32_t flags, const ckpt_call *call,
            ckpt_object_info *info, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_object_info ours;
    char *url = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, info) &&
        ckpt_check_size(&frame, "ckpt_object_info", info->size,
                        CKPT_SIZE_THROUGH(ckpt_object_info, is_folder)) &&
        ckpt_check_flags(&frame, flags, CKPT_OBJECT_FOLDERS) && ckpt_take_url(&frame, text, &url) &&
        ckpt_step(&frame, ckpt_object_stat(storage->store, url, flags & CKPT_OBJECT_FOLDERS,
                                           &frame.deadline, &ours, &frame.error))) {
        ours.size = info->size;
        memcpy(info, &ours, ckpt_min(info->size, sizeof ours));
    }
    free(url);
    return ckpt_end(&frame, error);
}

static ckpt_status
list(ckpt_storage *storage, const char *text, uint32_t flags, ckpt_object_fn visit, void *context,
     const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    char *url = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, visit) &&
        ckpt_check_flags(&frame, flags, CKPT_OBJECT_RECURSIVE) && ckpt_take_url(&frame, text, &url))
        frame.status = ckpt_object_list(storage->store, url, flags & CKPT_OBJECT_RECURSIVE, visit,
                                        context, &frame.deadline, &frame.error);
    free(url);
    return ckpt_end(&frame, error);
}

static ckpt_status
copy(ckpt_storage *storage, const char *source, const char *target, const ckpt_call *call,
     ckpt_error **error)
{
    ckpt_frame frame;
    char *from = NULL;
    char *to = NULL;

    if (ckpt_begin_on(&frame, storage, call) && take_key(&frame, source, &from) &&
        take_target(&frame, target, &to))
        frame.status = ckpt_object_copy(storage, from, to, &frame.deadline, &frame.error);
    free(from);
    free(to);
    return ckpt_end(&frame, error);
}

static ckpt_status
object_remove(ckpt_storage *storage, const char *text, const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    char *url = NULL;

    if (ckpt_begin_on(&frame, storage, call) && take_key(&frame, text, &url))
        frame.status = ckpt_store_delete(storage->store, url, &frame.deadline, &frame.error);
    free(url);
    return ckpt_end(&frame, error);
}

static ckpt_status
remove_prefix(ckpt_storage *storage, const char *text, const ckpt_call *call, uint64_t *removed,
              ckpt_error **error)
{
    ckpt_frame frame;
    uint64_t count = 0;
    char *url = NULL;

    if (ckpt_begin_on(&frame, storage, call) && take_key(&frame, text, &url))
        frame.status =
            ckpt_folder_remove_all(storage->store, url, CKPT_METADATA, ckpt_is_location_path,
                                   &count, &frame.deadline, &frame.error);
    if (removed)
        *removed = count;
    free(url);
    return ckpt_end(&frame, error);
}

static ckpt_status
copy_missing(ckpt_storage *storage, const char *const *sources, const char *const *targets,
             const uint64_t *least, const uint64_t *most, size_t count, const ckpt_call *call,
             ckpt_error **error)
{
    ckpt_frame frame;

    if (!ckpt_begin_on(&frame, storage, call) || count == 0 || !ckpt_need(&frame, sources) ||
        !ckpt_need(&frame, targets) || !ckpt_need(&frame, least) || !ckpt_need(&frame, most))
        return ckpt_end(&frame, error);

    ckpt_bulk_item *items = calloc(count, sizeof *items);
    if (!items)
        frame.status = ckpt_no_memory(&frame.error);
    for (size_t i = 0; items && frame.status == CKPT_OK && i < count; i++) {
        items[i].size = (ckpt_size_bounds){least[i], most[i]};
        if (take_key(&frame, sources[i], &items[i].source))
            take_target(&frame, targets[i], &items[i].target);
    }
    if (frame.status == CKPT_OK)
        frame.status =
            ckpt_bulk_measure(storage->store, items, count, &frame.deadline, &frame.error);
    if (frame.status == CKPT_OK)
        frame.status =
            ckpt_bulk_copy(&storage->uploader, items, count, &frame.deadline, &frame.error);
    ckpt_bulk_free(items, count);
    return ckpt_end(&frame, error);
}

static ckpt_status
export_upload(ckpt_output *output, const char *tail_text, const ckpt_call *call,
              ckpt_upload_state *state, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_upload_state ours;
    char *tail_url = NULL;

    if (!ckpt_begin_on(&frame, storage_of(output), call) || !ckpt_need(&frame, state) ||
        !ckpt_check_size(&frame, "ckpt_upload_state", state->size, sizeof ours) ||
        (tail_text && !take_target(&frame, tail_text, &tail_url))) {
        free(tail_url);
    } else if (ckpt_step(&frame, ckpt_resumable_export(output, tail_url, &frame.deadline, &ours,
                                                       &frame.error))) {
        ours.size = state->size;
        *state = ours;
    }
    return ckpt_end(&frame, error);
}

static ckpt_status
adopt(ckpt_storage *storage, const char *text, const ckpt_upload_state *state,
      const ckpt_call *call, ckpt_output **output, ckpt_error **error)
{
    ckpt_frame frame;
    ckpt_upload_state ours;
    ckpt_output *made = NULL;
    char *tail_url = NULL;
    char *url = NULL;

    ckpt_clear_output(output);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, output) &&
        ckpt_need(&frame, state) &&
        ckpt_take_struct(&frame, "ckpt_upload_state", state, sizeof ours, &ours, sizeof ours) &&
        take_target(&frame, text, &url) &&
        (!ours.tail_url || take_key(&frame, ours.tail_url, &tail_url)) &&
        ckpt_step(&frame,
                  ckpt_output_create(storage, url, CKPT_OBJECT_RESUMABLE, &made, &frame.error))) {
        ours.tail_url = tail_url;
        if (ckpt_step(&frame, ckpt_resumable_adopt(made, &ours, &frame.deadline, &frame.error)))
            *output = made;
        else
            ckpt_output_close(made);
    }
    free(tail_url);
    free(url);
    return ckpt_end(&frame, error);
}

static void
detach(ckpt_output *output)
{
    if (output && !ckpt_is_inherited(output->storage))
        ckpt_resumable_stop(output);
    output_close(output);
}

const ckpt_objects_api ckpt_objects_table = {
    .size = sizeof ckpt_objects_table,
    .version = 4,
    .create = create,
    .write = output_write,
    .write_file = write_file,
    .position = position,
    .sync = output_sync,
    .finish = finish,
    .close = output_close,
    .open = object_open,
    .read_into = read_into,
    .stat = object_stat,
    .list = list,
    .copy = copy,
    .remove = object_remove,
    .remove_prefix = remove_prefix,
    .copy_missing = copy_missing,
    .open_at = open_at,
    .export_upload = export_upload,
    .adopt = adopt,
    .detach = detach,
};
