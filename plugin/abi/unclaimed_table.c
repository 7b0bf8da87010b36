/* The table for unclaimed checkpoints: checks the host's arguments, and passes each call on. */
#include "abi/call.h"
#include "abi/tables.h"
#include "checkpoint/save/rivals.h"
#include "checkpoint/save/unclaimed.h"
#include "objects/objects.h"

#include <stdlib.h>

/* The caller frees *urls with free_urls(), whatever the result. */
static bool
take_urls(ckpt_frame *frame, const char *const *files, size_t count, char ***urls)
{
    if (count == 0)
        return true;
    if (!ckpt_need(frame, files))
        return false;
    if (!(*urls = (char **)calloc(count, sizeof(char *))))
        return ckpt_step(frame, ckpt_no_memory(&frame->error));
    for (size_t i = 0; i < count; i++) {
        if (!ckpt_take_url(frame, files[i], &(*urls)[i]))
            return false;
    }
    return true;
}

static void
free_urls(char **urls, size_t count)
{
    for (size_t i = 0; urls && i < count; i++)
        free(urls[i]);
    free((void *)urls);
}

static ckpt_status
check_write(ckpt_storage *storage, const char *text, const void *metadata, size_t size,
            const char *const *files, size_t count, const ckpt_call *call, int32_t *found,
            ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;
    char **urls = NULL;

    ckpt_clear_output(found);
    if (ckpt_begin_on(&frame, storage, call) && ckpt_need(&frame, found) &&
        (size == 0 || ckpt_need(&frame, metadata)) && ckpt_take_url(&frame, text, &folder) &&
        take_urls(&frame, files, count, &urls))
        frame.status =
            ckpt_unclaimed_check_write(&(ckpt_unclaimed){storage, folder, metadata, size}, urls,
                                       count, &frame.deadline, found, &frame.error);
    free_urls(urls, count);
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
commit(ckpt_storage *storage, const char *text, const void *metadata, size_t size,
       const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && (size == 0 || ckpt_need(&frame, metadata)) &&
        ckpt_take_url(&frame, text, &folder))
        frame.status = ckpt_unclaimed_commit(&(ckpt_unclaimed){storage, folder, metadata, size},
                                             &frame.deadline, &frame.error);
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
check_remove(ckpt_storage *storage, const char *text, ckpt_output *output, const ckpt_call *call,
             ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_take_url(&frame, text, &folder)) {
        do
            frame.status =
                ckpt_unclaimed_check_remove(storage, folder, output, &frame.deadline, &frame.error);
        while (ckpt_should_repeat(&frame));
    }
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
remove_folder(ckpt_storage *storage, const char *text, ckpt_output *output, const ckpt_call *call,
              ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_take_url(&frame, text, &folder) &&
        ckpt_step(&frame, ckpt_object_check_url(folder, &frame.error))) {
        do
            frame.status =
                ckpt_unclaimed_remove(storage, folder, output, &frame.deadline, &frame.error);
        while (ckpt_should_repeat(&frame));
    }
    free(folder);
    return ckpt_end(&frame, error);
}

static ckpt_status
confirm(ckpt_storage *storage, const char *text, const char *const *files, size_t count,
        const ckpt_call *call, ckpt_error **error)
{
    ckpt_frame frame;
    char *folder = NULL;
    char **urls = NULL;

    if (ckpt_begin_on(&frame, storage, call) && ckpt_take_url(&frame, text, &folder) &&
        take_urls(&frame, files, count, &urls))
        frame.status =
            ckpt_unclaimed_confirm(storage, folder, urls, count, &frame.deadline, &frame.error);
    free_urls(urls, count);
    free(folder);
    return ckpt_end(&frame, error);
}

const ckpt_unclaimed_api ckpt_unclaimed_table = {
    .size = sizeof ckpt_unclaimed_table,
    .version = 2,
    .check_write = check_write,
    .commit = commit,
    .check_remove = check_remove,
    .remove = remove_folder,
    .confirm = confirm,
};
