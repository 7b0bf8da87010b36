#include "flink.h"

#include <inttypes.h>
#include <stdio.h>

#include "actors.h"
#include "base/text.h"
#include "inspector.h"

#define FOLDER ROOT "/job2"

enum { FILES = 3, CHECKPOINTS = 5 };

/* The bytes of `_metadata`. Each file is named by a number. */
typedef struct file_list {
    uint32_t files[FILES];
} file_list;

static struct flink {
    int last_id; /* 0 before the first checkpoint. */
    file_list last;
    uint32_t file_count;
    bool has_failed;
} flink;

void
flink_begin(void)
{
    flink = (struct flink){0};
}

bool
is_flink_url(const char *url)
{
    return ckpt_starts_with(url, FOLDER "/");
}

static const char *
file_url(char url[URL_SIZE], uint32_t file)
{
    (void)snprintf(url, URL_SIZE, FOLDER "/shared/%08" PRIx32 "-0000-4000-8000-000000000000", file);
    return url;
}

static const char *
checkpoint_url(char url[URL_SIZE], int id, const char *rest)
{
    (void)snprintf(url, URL_SIZE, FOLDER "/chk-%d%s", id, rest);
    return url;
}

static ckpt_status
write_file(const actor *self, uint32_t file)
{
    char url[URL_SIZE];
    ckpt_output *output = NULL;
    ckpt_status status =
        ckpt->objects->create(self->storage, file_url(url, file), 0, &output, NULL);

    if (status == CKPT_OK)
        status = ckpt->objects->write(output, &file, sizeof file, NULL, NULL);
    if (status == CKPT_OK)
        status = ckpt->objects->finish(output, NULL, NULL);
    ckpt->objects->close(output);
    return status;
}

/* Replaces some files of the last checkpoint, and leaves the old ones behind as garbage. */
static ckpt_status
take_checkpoint(const actor *self)
{
    char url[URL_SIZE];
    file_list next = flink.last;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < FILES; i++) {
        if (flink.last_id == 0 || chance(25))
            status = write_file(self, next.files[i] = ++flink.file_count);
    }
    if (status == CKPT_OK)
        status = ckpt->unclaimed->commit(self->storage, checkpoint_url(url, flink.last_id + 1, ""),
                                         &next, sizeof next, NULL, NULL);
    if (status != CKPT_OK)
        return status;
    flink.last = next;
    check_flink_checkpoint();
    return ckpt->objects->remove(self->storage, checkpoint_url(url, flink.last_id++, "/_metadata"),
                                 NULL, NULL);
}

static void
take_checkpoints(actor *self, int count)
{
    self->storage = open_storage(self, FLINK_JOB);
    for (; count > 0 && !flink.has_failed; count--) {
        random_pause();
        flink.has_failed = take_checkpoint(self) != CKPT_OK;
    }
    ckpt->storage->close(self->storage);
}

void
play_flink_past(actor *self)
{
    take_checkpoints(self, 1);
    pause_for(2 * FLINK_GRACE_US);
}

void
play_flink(actor *self)
{
    take_checkpoints(self, CHECKPOINTS);
}

ckpt_status
give_flink_references(void *context, ckpt_inquiry *inquiry)
{
    const actor *self = context;
    char url[URL_SIZE];
    file_list list;
    size_t count = 0;
    ckpt_reader *reader = NULL;

    (void)snprintf(url, sizeof url, "%s/_metadata", inquiry->pointer);
    ckpt_status status = ckpt->objects->open(self->storage, url, NULL, &reader, NULL);
    if (status == CKPT_OK)
        status = ckpt->reader->read(reader, &list, sizeof list, NULL, &count, NULL);
    ckpt->reader->close(reader);
    for (size_t i = 0; status == CKPT_OK && i < FILES; i++)
        status = inquiry->add(inquiry, file_url(url, list.files[i]), sizeof list.files[i],
                              sizeof list.files[i], 0);
    totals.inquiries += status == CKPT_OK;
    return status;
}

void
check_flink_checkpoint(void)
{
    char url[URL_SIZE];

    for (size_t i = 0; flink.last_id > 0 && i < FILES; i++) {
        if (!is_stored(file_url(url, flink.last.files[i])))
            violation("promise 1: %s is gone, and a checkpoint references it", url);
    }
}

void
check_flink_garbage_is_gone(void)
{
    /* Only the first files are sure to be older than the last checkpoint, in whole seconds. */
    char url[URL_SIZE];

    for (uint32_t file = 1; flink.last_id > 1 && !flink.has_failed && file <= FILES; file++) {
        if (flink.last.files[file - 1] != file && is_stored(file_url(url, file)))
            violation("the garbage %s is left", url);
    }
}
