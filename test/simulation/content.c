#include "content.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { PART_BYTES = 5 << 20, LONGEST_HANDLE = 96 };

typedef struct stored_content {
    uint32_t save;
    uint32_t count;
    struct {
        uint64_t mark;
        uint32_t shared;
        uint32_t size;
        char bytes[LONGEST_HANDLE];
    } states[MAX_STATES];
} stored_content;

static char filler[PART_BYTES];

ckpt_storage *
open_storage(actor *owner, int job)
{
    char epoch[24];
    const char *const options[] = {"inline_threshold",
                                   "0",
                                   "part_size",
                                   "5MiB",
                                   "claim_lease",
                                   "8s",
                                   "timeout",
                                   "10s",
                                   owner && owner->epoch ? "epoch" : NULL,
                                   epoch,
                                   NULL};
    char name[16];
    ckpt_config config = {sizeof config, ROOT, name, .options = options, .log_context = owner};
    ckpt_storage *storage = NULL;

    (void)snprintf(epoch, sizeof epoch, "%" PRIu64, owner ? owner->epoch : 0);
    (void)snprintf(name, sizeof name, "job%d", job);
    if (ckpt->storage->open(&config, &storage, NULL) != CKPT_OK)
        violation("a storage cannot be opened");
    return storage;
}

const char *
job_url(char url[URL_SIZE], int job, const char *rest)
{
    (void)snprintf(url, URL_SIZE, ROOT "/job%d%s", job, rest);
    return url;
}

ckpt_status
write_state(ckpt_location *location, bool shared, bool large, content *written)
{
    struct state *state = &written->states[written->count];
    ckpt_stream *stream = NULL;
    ckpt_status status = ckpt->location->state_stream(
        location, shared | (chance(30) ? CKPT_STATE_PACKED : 0), &stream, NULL);

    *state = (struct state){random_below(UINT64_MAX), shared, NULL};
    if (status == CKPT_OK)
        status = ckpt->stream->write(stream, &state->mark, sizeof state->mark, NULL, NULL);
    if (status == CKPT_OK && large)
        status = ckpt->stream->write(stream, filler, sizeof filler, NULL, NULL);
    if (status == CKPT_OK)
        status =
            ckpt->stream->finish(stream, chance(50) ? CKPT_NO_WAIT : 0, NULL, &state->handle, NULL);
    written->count += status == CKPT_OK;
    ckpt->stream->close(stream);
    return status;
}

ckpt_status
write_metadata(ckpt_metadata *metadata, const content *written, bool large)
{
    stored_content stored = {.save = written->save, .count = written->count};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < written->count; i++) {
        const struct state *state = &written->states[i];
        const void *bytes;
        size_t size = 0;

        status = ckpt->handle->to_bytes(state->handle, CKPT_BYTES_EARLY, NULL, &bytes, &size, NULL);
        if (status == CKPT_OK)
            memcpy(stored.states[i].bytes, bytes, size);
        stored.states[i].mark = state->mark;
        stored.states[i].shared = state->shared;
        stored.states[i].size = (uint32_t)size;
    }
    if (status == CKPT_OK)
        status = ckpt->metadata->write(metadata, &stored, sizeof stored, NULL, NULL);
    if (status == CKPT_OK && large)
        status = ckpt->metadata->write(metadata, filler, sizeof filler, NULL, NULL);
    return status;
}

static ckpt_status
read_start(ckpt_completed *completed, ckpt_handle *handle, void *bytes, size_t size)
{
    ckpt_origin origin = {sizeof origin, .completed = completed};
    ckpt_reader *reader = NULL;
    size_t count = 0;
    ckpt_status status = ckpt->handle->open(handle, &origin, NULL, &reader, NULL);

    if (status == CKPT_OK)
        status = ckpt->reader->read(reader, bytes, size, NULL, &count, NULL);
    ckpt->reader->close(reader);
    return status == CKPT_OK && count < size ? CKPT_DAMAGED : status;
}

ckpt_status
read_metadata(ckpt_completed *completed, content *found)
{
    stored_content stored = {0};
    ckpt_handle *handle = NULL;
    ckpt_status status = ckpt->completed->metadata(completed, &handle, NULL);

    if (status == CKPT_OK)
        status = read_start(completed, handle, &stored, sizeof stored);
    *found = (content){.save = stored.save};
    for (; status == CKPT_OK && found->count < stored.count; found->count++) {
        struct state *state = &found->states[found->count];

        state->mark = stored.states[found->count].mark;
        state->shared = stored.states[found->count].shared;
        status = ckpt->handle->from_bytes(stored.states[found->count].bytes,
                                          stored.states[found->count].size, &state->handle, NULL);
    }
    ckpt->handle->free(handle);
    return status;
}

ckpt_status
read_state(ckpt_completed *completed, const struct state *state)
{
    uint64_t mark = 0;
    ckpt_status status = read_start(completed, state->handle, &mark, sizeof mark);

    if (status == CKPT_OK && mark != state->mark)
        violation("%s restores wrong bytes", ckpt->completed->info(completed)->pointer);
    return status;
}

const char *
locate_state(char url[URL_SIZE], const struct state *state, ckpt_origin origin)
{
    ckpt_place place = {.size = sizeof place};

    origin.size = sizeof origin;
    if (ckpt->handle->locate(state->handle, &origin, &place, NULL) != CKPT_OK)
        violation("a handle cannot be located");
    ckpt_text_copy(url, URL_SIZE, place.url);
    return url;
}

void
free_content(content *each)
{
    while (each->count > 0)
        ckpt->handle->free(each->states[--each->count].handle);
}
