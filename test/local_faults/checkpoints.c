/* Scenarios that write, read and remove checkpoints. Each works on checkpoint 2. */
#include "sweep.h"

#define SMALL (INLINE_LIMIT + 1)
#define TWO_PARTS (PART_SIZE + 1)

/* ---- Saving ---------------------------------------------------------------------------------- */

static void
take_location(trial *t)
{
    STEP(t, ckpt->storage->initialize, t->storage, NULL);
    STEP(t, ckpt->storage->next_location, t->storage, NULL, &t->location);
}

static void
write_bytes(trial *t, uint32_t scope)
{
    STEP(t, ckpt->location->state_stream, t->location, scope, &t->stream);
    STEP(t, ckpt->stream->write, t->stream, t->state.data, t->state.size, NULL);
}

static void
write_metadata(trial *t)
{
    const void *stored = NULL;
    size_t size = 0;

    STEP(t, ckpt->handle->to_bytes, t->handle, CKPT_BYTES_EARLY, NULL, &stored, &size);
    STEP(t, ckpt->location->metadata_stream, t->location, &t->metadata);
    STEP(t, ckpt->metadata->write, t->metadata, stored, size, NULL);
    STEP(t, ckpt->metadata->declare, t->metadata, NULL, &t->handle, 1);
}

static void
commit_handle(trial *t)
{
    write_metadata(t);
    PUBLISH(t, ckpt->metadata->finalize, t->metadata, NULL, NULL);
    if (must_settle(t)) {
        PUBLISH(t, ckpt->metadata->finalize, t->metadata, NULL, NULL);
        t->wrong = t->status == CKPT_OK ? t->wrong : "a second finalize settles it";
    }
}

static void
commit_stream(trial *t)
{
    STEP(t, ckpt->stream->finish, t->stream, CKPT_NO_WAIT, NULL, &t->handle);
    commit_handle(t);
}

static void
try_saving(trial *t)
{
    take_location(t);
    write_bytes(t, CKPT_STATE_EXCLUSIVE);
    commit_stream(t);
}

static void
check_saved(fixture *f, const trial *t)
{
    assert_status_matches(t, ckpt->completed->info(latest(f, NULL))->id == 2);
}

static void
save_inline(fixture *f)
{
    sweep(f, (scenario){INLINE_LIMIT, .attempt = try_saving, .check = check_saved});
}

static void
try_settling(trial *t)
{
    take_location(t);
    write_bytes(t, CKPT_STATE_EXCLUSIVE);
    STEP(t, ckpt->stream->finish, t->stream, 0, NULL, &t->handle);
    write_metadata(t);
    PUBLISH(t, ckpt->metadata->finalize, t->metadata, SETTLING, NULL);
    expect_settled(t);
}

static void
save_settling(fixture *f)
{
    sweep(f, (scenario){KIB, .attempt = try_settling, .check = check_saved});
}

static void
save_object(fixture *f)
{
    sweep(f, (scenario){SMALL, .attempt = try_saving, .check = check_saved});
}

static void
save_multipart(fixture *f)
{
    sweep(f, (scenario){TWO_PARTS, .attempt = try_saving, .check = check_saved});
}

static void
save_through_the_spill_file(fixture *f)
{
    sweep(f, (scenario){MIB + 100 * KIB, OPTIONS("memory_budget", "1MiB"), .attempt = try_saving,
                        .check = check_saved});
}

static void
try_saving_a_file(trial *t)
{
    take_location(t);
    STEP(t, ckpt->location->state_stream, t->location, CKPT_STATE_SHARED, &t->stream);
    STEP(t, ckpt->stream->write_file, t->stream, t->source, 0, t->state.size, NULL);
    commit_stream(t);
}

static void
save_file_range(fixture *f)
{
    sweep(f, (scenario){BLOCK_SIZE + 1, .attempt = try_saving_a_file, .check = check_saved});
}

static void
try_a_savepoint(trial *t)
{
    STEP(t, ckpt->storage->savepoint_location, t->storage, 2, trial_url(t, "saved"), NULL,
         &t->location);
    write_bytes(t, CKPT_STATE_SHARED);
    commit_stream(t);
}

static void
check_savepoint(fixture *f, const trial *t)
{
    const listing *found = list_checkpoints(f, url_of(f, "saved"));
    const ckpt_checkpoint_info *info = &found->entries[0];

    assert_in_range(found->count, 0, 1);
    assert_status_matches(t, info->flags & CKPT_CHECKPOINT_COMPLETE);
    if (info->flags & CKPT_CHECKPOINT_COMPLETE)
        assert_restores(f, resolve(f, info->pointer), t->state);

    /* A folder that holds only the hidden file of its first write is not listed. */
    if (found->count > 0)
        SUCCEEDS(ckpt->storage->dispose, f->storage, info->pointer, NULL, NULL);
    else
        SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, "saved"), NULL, NULL);
    assert_nothing_stored(f, "saved/");
}

static void
savepoint(fixture *f)
{
    sweep(f, (scenario){SMALL, .attempt = try_a_savepoint, .check = check_savepoint});
}

/* ---- Reading --------------------------------------------------------------------------------- */

static void
save_second(fixture *f, const trial *t)
{
    save(f, f->storage, 2, t->state);
}

static void
read_saved_handle(trial *t, ckpt_handle **handle)
{
    ckpt_handle *metadata = NULL;
    ckpt_reader *reader = NULL;
    uint8_t stored[KIB];
    size_t size = 0;

    STEP(t, ckpt->completed->metadata, t->completed, &metadata);
    STEP(t, ckpt->handle->open, metadata, AT_CHECKPOINT(t->completed), NULL, &reader);
    STEP(t, ckpt->reader->read, reader, stored, sizeof stored, NULL, &size);
    STEP(t, ckpt->handle->from_bytes, stored, size, handle);
    ckpt->reader->close(reader);
    ckpt->handle->free(metadata);
}

static void
try_restoring(trial *t)
{
    size_t count = 0;

    STEP(t, ckpt->storage->latest, t->storage, NULL, NULL, &t->completed);
    read_saved_handle(t, &t->handle);
    STEP(t, ckpt->handle->open, t->handle, AT_CHECKPOINT(t->completed), NULL, &t->reader);
    STEP(t, ckpt->reader->read, t->reader, t->buffer.data, t->buffer.size, NULL, &count);
    EXPECT(t, same_bytes(t->buffer.data, count, t->state));
}

static void
restore_latest(fixture *f)
{
    sweep(f, (scenario){BLOCK_SIZE + 1, NULL, save_second, try_restoring, NULL});
}

static int
open_target(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)index;
    *fd = ((const trial *)context)->target;
    *offset = 0;
    return 0;
}

static void
try_restoring_into_a_file(trial *t)
{
    ckpt_sink sink = {.size = sizeof sink, .context = t, .open = open_target};

    STEP(t, ckpt->storage->resolve, t->storage, trial_url(t, "job/chk-2"), NULL, &t->completed);
    STEP(t, ckpt->completed->handle_at, t->completed, 0, &t->handle);
    STEP(t, ckpt->handle->read_into, &t->handle, 1, AT_CHECKPOINT(t->completed), &sink, NULL);
}

static void
check_target(fixture *f, const trial *t)
{
    if (t->status == CKPT_OK)
        assert_same_bytes(file_content(f, t->target), t->state);
}

static void
restore_into_a_file(fixture *f)
{
    sweep(f,
          (scenario){BLOCK_SIZE + 1, NULL, save_second, try_restoring_into_a_file, check_target});
}

static int
count_sound(void *count, const ckpt_checkpoint_info *info)
{
    *(size_t *)count += info->flags == (CKPT_CHECKPOINT_COMPLETE | CKPT_CHECKPOINT_MANIFEST |
                                        CKPT_CHECKPOINT_DECLARED);
    return 0;
}

static void
try_listing(trial *t)
{
    size_t count = 0;

    STEP(t, ckpt->storage->list, t->storage, t->root, count_sound, &count, NULL);
    EXPECT(t, count == 2);
    STEP(t, ckpt->storage->latest, t->storage, t->root, NULL, &t->completed);
    EXPECT(t, ckpt->completed->info(t->completed)->id == 2);
}

static void
list_all_jobs(fixture *f)
{
    sweep(f, (scenario){SMALL, NULL, save_second, try_listing, NULL});
}

static void
save_in_other_job(fixture *f, const trial *t)
{
    save(f, open_job(f, "other", NULL), 1, t->state);
}

static void
try_duplicating(trial *t)
{
    STEP(t, ckpt->storage->resolve, t->storage, trial_url(t, "other/chk-1"), NULL, &t->completed);
    read_saved_handle(t, &t->original);
    take_location(t);
    STEP(t, ckpt->location->duplicate, t->location, t->original, AT_CHECKPOINT(t->completed),
         CKPT_STATE_EXCLUSIVE, NULL, &t->handle);
    commit_handle(t);
}

static void
duplicate(fixture *f)
{
    sweep(f, (scenario){SMALL, NULL, save_in_other_job, try_duplicating, check_saved});
}

/*
 * For two handles in one pack: discards the first one's bytes, and writes the second to the file.
 */
static int
open_second_target(void *context, size_t index, int *fd, uint64_t *offset)
{
    open_target(context, index, fd, offset);
    *fd = index == 1 ? *fd : -1;
    return 0;
}

static void
try_packing(trial *t)
{
    ckpt_sink sink = {.size = sizeof sink, .context = t, .open = open_second_target};

    take_location(t);
    write_bytes(t, CKPT_STATE_PACKED);
    STEP(t, ckpt->stream->finish, t->stream, CKPT_NO_WAIT, NULL, &t->original);
    ckpt->stream->close(t->stream);
    t->stream = NULL;
    write_bytes(t, CKPT_STATE_PACKED);
    STEP(t, ckpt->stream->finish, t->stream, CKPT_NO_WAIT, NULL, &t->handle);

    ckpt_handle *both[] = {t->original, t->handle};
    STEP(t, ckpt->handle->read_into, both, 2, AT_LOCATION(t->location), &sink, NULL);
    commit_handle(t);
}

static void
check_saved_and_target(fixture *f, const trial *t)
{
    check_target(f, t);
    check_saved(f, t);
}

static void
save_and_read_a_pack(fixture *f)
{
    sweep(f, (scenario){SMALL, .attempt = try_packing, .check = check_saved_and_target});
}

/* ---- Removing -------------------------------------------------------------------------------- */

static void
try_disposing(trial *t)
{
    STEP(t, ckpt->storage->dispose_id, t->storage, 2, NULL, NULL);
}

static void
check_disposed(fixture *f, const trial *t)
{
    if (t->status == CKPT_OK)
        assert_nothing_stored(f, "job/chk-2/");
}

static void
dispose(fixture *f)
{
    sweep(f, (scenario){SMALL, NULL, save_second, try_disposing, check_disposed});
}

static void
try_giving_up(trial *t)
{
    take_location(t);
    write_bytes(t, CKPT_STATE_EXCLUSIVE);
    STEP(t, ckpt->stream->sync, t->stream, NULL);
    STEP(t, ckpt->location->dispose_on_failure, t->location, NULL);
}

static void
dispose_in_mid_upload(fixture *f)
{
    sweep(f, (scenario){TWO_PARTS, .attempt = try_giving_up, .check = check_disposed});
}

/* A job of two checkpoints, each with shared state of its own. */
static void
save_shared_state(fixture *f, const trial *t)
{
    ckpt_storage *storage = open_job(f, "other", NULL);

    for (int64_t id = 1; id <= 2; id++) {
        ckpt_location *location = claim(f, storage, id);
        commit(f, location, NULL, write_shared(f, location, id == 1 ? t->old_state : t->state));
    }
}

static void
try_retaining(trial *t)
{
    STEP(t, ckpt->storage->latest, t->storage, trial_url(t, "other"), NULL, &t->completed);
    STEP(t, ckpt->completed->retain, t->completed, 1, NULL, NULL);
}

static void
check_newest_kept(fixture *f, const trial *t)
{
    assert_restores(f, latest(f, url_of(f, "other")), t->state);
    if (t->status == CKPT_OK)
        assert_nothing_stored(f, "other/chk-1/");
}

static void
retention(fixture *f)
{
    sweep(f, (scenario){SMALL, NULL, save_shared_state, try_retaining, check_newest_kept});
}

static void
leave_garbage(fixture *f, const trial *t)
{
    save_shared_state(f, t);
    SUCCEEDS(ckpt->storage->dispose, f->storage, url_of(f, "other/chk-1"), NULL, NULL);
}

static void
try_collecting(trial *t)
{
    ckpt_collection all = {sizeof all, .flags = CKPT_COLLECT_DELETE | CKPT_COLLECT_NO_GRACE};

    STEP(t, ckpt->storage->collect, t->storage, NULL, &all, NULL);
}

static void
collection(fixture *f)
{
    sweep(f, (scenario){SMALL, NULL, leave_garbage, try_collecting, check_newest_kept});
}

const test_case checkpoint_scenarios[] = {
    ON_ALL_STORES(save_inline),
    ON_ALL_STORES(save_settling),
    ON_ALL_STORES(save_object),
    ON_ALL_STORES(save_multipart),
    ON_ALL_STORES(save_through_the_spill_file),
    ON_ALL_STORES(save_file_range),
    ON_ALL_STORES(savepoint),
    ON_ALL_STORES(restore_latest),
    ON_ALL_STORES(restore_into_a_file),
    ON_ALL_STORES(list_all_jobs),
    ON_ALL_STORES(duplicate),
    ON_ALL_STORES(save_and_read_a_pack),
    ON_ALL_STORES(dispose),
    ON_ALL_STORES(dispose_in_mid_upload),
    ON_ALL_STORES(retention),
    ON_ALL_STORES(collection),
    END_OF_TESTS,
};
