/* The steps of host.h that find checkpoints and read them. */
#include "host.h"

ckpt_completed *
resolve(fixture *f, const char *pointer)
{
    ckpt_completed *completed = NULL;

    SUCCEEDS(ckpt->storage->resolve, f->storage, pointer, NULL, &completed);
    return own(f, completed);
}

ckpt_completed *
latest(fixture *f, const char *url)
{
    ckpt_completed *completed = NULL;

    SUCCEEDS(ckpt->storage->latest, f->storage, url, NULL, &completed);
    return own(f, completed);
}

const char *
pointer_of(const ckpt_completed *completed)
{
    return ckpt->completed->info(completed)->pointer;
}

void
assert_lookup_fails(ckpt_storage *storage, const char *url, ckpt_status status)
{
    ckpt_completed *resolved = UNSET;
    ckpt_completed *newest = UNSET;

    FAILS(status, ckpt->storage->resolve, storage, url, NULL, &resolved);
    FAILS(status, ckpt->storage->latest, storage, url, NULL, &newest);
    assert_null(resolved);
    assert_null(newest);
}

void
assert_no_checkpoint(fixture *f, const char *key)
{
    assert_lookup_fails(f->storage, url_of(f, key), CKPT_NOT_FOUND);
}

typedef struct collector {
    fixture *f;
    listing *found;
} collector;

static int
collect(void *context, const ckpt_checkpoint_info *info)
{
    collector *c = context;
    ckpt_checkpoint_info *copy = &c->found->entries[c->found->count++];

    *copy = *info;
    copy->pointer = text(c->f, "%s", info->pointer);
    copy->job_url = text(c->f, "%s", info->job_url);
    return c->found->count == COUNT(c->found->entries);
}

const listing *
list_checkpoints(fixture *f, const char *url)
{
    collector c = {f, allocate(f, sizeof(listing))};

    SUCCEEDS(ckpt->storage->list, f->storage, url, collect, &c, NULL);
    assert_true(c.found->count < COUNT(c.found->entries));
    return c.found;
}

ckpt_reader *
open_reader(fixture *f, ckpt_handle *handle, const ckpt_origin *origin)
{
    ckpt_reader *reader = NULL;

    SUCCEEDS(ckpt->handle->open, handle, origin, NULL, &reader);
    return own(f, reader);
}

static bytes
read_up_to(fixture *f, ckpt_reader *reader, size_t size)
{
    uint64_t start = ckpt->reader->position(reader);
    bytes content = {allocate(f, size), SIZE_MAX};

    SUCCEEDS(ckpt->reader->read, reader, content.data, size, NULL, &content.size);
    assert_int_equal(ckpt->reader->position(reader), start + content.size);
    return content;
}

void
assert_reads(fixture *f, ckpt_reader *reader, bytes expected)
{
    bytes actual = read_up_to(f, reader, expected.size);

    assert_same_bytes(actual, expected);
    release(f, actual.data);
}

const char *
assert_read_fails(ckpt_reader *reader, ckpt_status status)
{
    static const uint8_t untouched[64];
    uint8_t buffer[sizeof untouched] = {0};
    uint64_t start = ckpt->reader->position(reader);
    size_t count = SIZE_MAX;

    const char *message =
        FAILS(status, ckpt->reader->read, reader, buffer, sizeof buffer, NULL, &count);
    assert_int_equal(count, 0);
    assert_int_equal(ckpt->reader->position(reader), start);
    assert_memory_equal(buffer, untouched, sizeof buffer);
    return message;
}

static bytes
read_all(fixture *f, ckpt_handle *handle, const ckpt_origin *origin)
{
    ckpt_reader *reader = open_reader(f, handle, origin);
    uint64_t length = ckpt->handle->length(handle);

    assert_int_equal(ckpt->reader->position(reader), 0);
    assert_int_equal(ckpt->reader->length(reader), length);
    bytes content = read_up_to(f, reader, length + 1);
    assert_int_equal(content.size, length);
    assert_int_equal(read_up_to(f, reader, 1).size, 0);
    release(f, reader);
    return content;
}

void
assert_state(fixture *f, ckpt_handle *handle, const ckpt_origin *origin, bytes expected)
{
    bytes actual = read_all(f, handle, origin);

    assert_same_bytes(actual, expected);
    release(f, actual.data);
}

bytes
read_metadata(fixture *f, const ckpt_completed *completed)
{
    ckpt_handle *handle = NULL;

    SUCCEEDS(ckpt->completed->metadata, completed, &handle);
    bytes content = read_all(f, own(f, handle), AT_CHECKPOINT(completed));
    release(f, handle);
    return content;
}

ckpt_handle *
saved_handle(fixture *f, const ckpt_completed *completed)
{
    return handle_from_bytes(f, read_metadata(f, completed));
}

void
assert_restores(fixture *f, const ckpt_completed *completed, bytes state)
{
    assert_state(f, saved_handle(f, completed), AT_CHECKPOINT(completed), state);
}

static int
open_nothing(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)context, (void)index;
    *fd = -1;
    *offset = 0;
    return 0;
}

const ckpt_sink checking_sink = {.size = sizeof(ckpt_sink), .open = open_nothing};

void
assert_unreadable(fixture *f, ckpt_handle *handle, const ckpt_origin *origin, ckpt_status status)
{
    assert_read_fails(open_reader(f, handle, origin), status);
    FAILS(status, ckpt->handle->read_into, &handle, 1, origin, &checking_sink, NULL);
}

void
assert_ids(fixture *f, const char *expected)
{
    const listing *found = list_checkpoints(f, NULL);
    const char *ids = "";

    for (size_t i = 0; i < found->count; i++)
        ids = text(f, "%s%s%jd", ids, i > 0 ? " " : "", (intmax_t)found->entries[i].id);
    assert_string_equal(ids, expected);
}
