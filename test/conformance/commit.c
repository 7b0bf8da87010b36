/* The metadata stream: nothing is published before finalize, and all of it at once by finalize. */
#include "conformance.h"

#include <signal.h>
#include <sys/wait.h>

static void
metadata_round_trips_at_every_boundary(fixture *f)
{
    static const size_t sizes[] = {0,
                                   1,
                                   INLINE_LIMIT + 1,
                                   BLOCK_SIZE,
                                   BLOCK_SIZE + 1,
                                   PART_SIZE,
                                   PART_SIZE + 1,
                                   2 * PART_SIZE + 1};
    ckpt_storage *writer = open_job(f, "job", NULL);

    for (size_t i = 0; i < COUNT(sizes); i++) {
        ckpt_metadata *metadata = open_metadata(f, claim_next(f, writer));
        bytes content = pattern(f, i, sizes[i]);

        append_metadata(metadata, content);
        assert_int_equal(ckpt->metadata->position(metadata), content.size);
        assert_same_bytes(read_metadata(f, finalize(f, metadata)), content);
        assert_same_bytes(read_metadata(f, latest(f, NULL)), content);
    }
}

static void
metadata_of_zero_bytes_makes_an_object(fixture *f)
{
    finalize(f, open_metadata(f, claim(f, f->storage, 1)));

    assert_int_equal(stored_get(f, "job/chk-1/_metadata").size, 0);
}

static void
a_checkpoint_is_its_state_a_manifest_and_the_metadata_verbatim(fixture *f)
{
    ckpt_completed *completed = save(f, f->storage, 1, small_state(f, 1));
    const char *state = state_key(f, "job/chk-1/");

    assert_int_equal(stored_keys(f, "job/chk-1/").count, 3);
    assert_same_bytes(stored_get(f, "job/chk-1/_metadata"), read_metadata(f, completed));
    assert_contains((const char *)stored_get(f, "job/chk-1/_manifest").data,
                    state + sizeof "job/chk-1");
}

static ckpt_metadata *
synced_metadata(fixture *f, ckpt_location *location, size_t size)
{
    ckpt_metadata *metadata = open_metadata(f, location);

    append_metadata(metadata, pattern(f, 1, size));
    SUCCEEDS(ckpt->metadata->flush, metadata);
    SUCCEEDS(ckpt->metadata->sync, metadata, NULL);
    return metadata;
}

static void
flush_sync_and_close_publish_nothing(fixture *f)
{
    static const size_t sizes[] = {0, 100, PART_SIZE + 1};

    for (size_t i = 0; i < COUNT(sizes); i++) {
        ckpt_storage *storage = open_job(f, "job", NULL);
        ckpt_location *location = claim_next(f, storage);
        ckpt_metadata *metadata = synced_metadata(f, location, sizes[i]);
        const char *folder = text(f, "job/chk-%zu/", i + 1);

        assert_no_checkpoint(f, folder);
        release(f, metadata);
        release(f, location);
        release(f, storage);
        assert_nothing_stored(f, folder);
    }
}

static void
die_while_writing_metadata(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 2);

    write_state(f, location, small_state(f, 2));
    synced_metadata(f, location, PART_SIZE + 1);
    assert_int_equal(raise(SIGKILL), 0);
}

static void
a_writer_killed_midway_publishes_nothing(fixture *f)
{
    save(f, f->storage, 1, small_state(f, 1));
    int status = run_peer(f, die_while_writing_metadata);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);

    assert_false(is_stored(f, "job/chk-2/_metadata"));
    assert_restores(f, latest(f, NULL), small_state(f, 1));
    assert_id_taken(f->storage, 2);
    dispose_id(f, 2);
    assert_nothing_stored(f, "job/chk-2/");
}

static void
a_location_has_one_metadata_stream_at_a_time(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_metadata *first = synced_metadata(f, location, 100);
    ckpt_metadata *second = NULL;

    FAILS(CKPT_CONFLICT, ckpt->location->metadata_stream, location, &second);
    release(f, first);
    assert_int_equal(read_metadata(f, finalize(f, open_metadata(f, location))).size, 0);
}

static void
a_finalized_location_gives_no_second_metadata_stream(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_metadata *second = NULL;

    assert_int_equal(try_save(location, small_state(f, 1)), CKPT_OK);
    FAILS(CKPT_CONFLICT, ckpt->location->metadata_stream, location, &second);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

static void
nothing_changes_a_finalized_stream(fixture *f)
{
    ckpt_metadata *metadata = synced_metadata(f, claim(f, f->storage, 1), 100);

    finalize(f, metadata);
    FAILS(CKPT_INVALID, ckpt->metadata->write, metadata, "x", 1, NULL);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, NULL, NULL, 0);
    release(f, metadata);
    assert_same_bytes(read_metadata(f, latest(f, NULL)), pattern(f, 1, 100));
}

static void
finalize_never_replaces_another_writers_metadata(fixture *f)
{
    static const size_t sizes[] = {100, PART_SIZE + 1};
    bytes theirs = pattern(f, 2, 100);

    for (size_t i = 0; i < COUNT(sizes); i++) {
        ckpt_metadata *metadata = synced_metadata(f, claim_next(f, f->storage), sizes[i]);
        const char *key = text(f, "job/chk-%zu/_metadata", i + 1);
        ckpt_completed *completed = UNSET;

        stored_put(f, key, theirs);
        FAILS(CKPT_CONFLICT, ckpt->metadata->finalize, metadata, NULL, &completed);
        assert_null(completed);
        release(f, metadata);
        assert_same_bytes(stored_get(f, key), theirs);
    }
}

static void
finalize_fails_when_a_declared_upload_fails(fixture *f)
{
    require(f, AUTHENTICATION);

    ckpt_storage *denied = open_worker(
        f, "job", OPTIONS("access_key_id", "nobody", "secret_access_key", "wrong-secret"));
    ckpt_metadata *metadata = open_metadata(f, claim(f, f->storage, 1));
    ckpt_stream *stream = open_stream(f, join_location(f, denied, 1), CKPT_STATE_EXCLUSIVE);
    const void *stored = NULL;
    size_t size = 0;

    append(stream, small_state(f, 1));
    ckpt_handle *handle = finish(f, stream, CKPT_NO_WAIT);
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &handle, 1);

    FAILS(CKPT_DENIED, ckpt->metadata->finalize, metadata, NULL, NULL);
    FAILS(CKPT_DENIED, ckpt->handle->wait, handle, NULL);
    FAILS(CKPT_DENIED, ckpt->handle->to_bytes, handle, 0, NULL, &stored, &size);
    assert_no_checkpoint(f, "job/chk-1");
}

const test_case commit_tests[] = {
    ON_ALL_STORES(metadata_round_trips_at_every_boundary),
    ON_VISIBLE_STORES(metadata_of_zero_bytes_makes_an_object),
    ON_VISIBLE_STORES(a_checkpoint_is_its_state_a_manifest_and_the_metadata_verbatim),
    ON_ALL_STORES(flush_sync_and_close_publish_nothing),
    PEER(die_while_writing_metadata),
    ON_VISIBLE_STORES(a_writer_killed_midway_publishes_nothing),
    ON_ALL_STORES(a_location_has_one_metadata_stream_at_a_time),
    ON_ALL_STORES(a_finalized_location_gives_no_second_metadata_stream),
    ON_ALL_STORES(nothing_changes_a_finalized_stream),
    ON_VISIBLE_STORES(finalize_never_replaces_another_writers_metadata),
    ON_S3(finalize_fails_when_a_declared_upload_fails),
    END_OF_TESTS,
};
