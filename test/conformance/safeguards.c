/* An S3 store must enforce conditional writes and checksums, or else the plugin must refuse it. */
#include "conformance.h"

#include "support/tasks.h"

#include <string.h>

static int
take_one_byte(void *context, const void **data, size_t *length)
{
    (void)context;
    *data = "x";
    *length = 1;
    return 0;
}

static int
restore_nothing(void *context, const void *data, size_t length)
{
    (void)context, (void)data, (void)length;
    return 0;
}

static ckpt_status
save_checkpoint(fixture *f, ckpt_error **error)
{
    ckpt_location *location = NULL;
    ckpt_status status = ckpt->storage->next_location(f->storage, NULL, &location, error);

    if (status != CKPT_OK)
        return status;
    return ckpt->metadata->finalize(open_metadata(f, own(f, location)), NULL, NULL, error);
}

static ckpt_status
save_savepoint(fixture *f, ckpt_error **error)
{
    ckpt_location *location = NULL;
    ckpt_status status = ckpt->storage->savepoint_location(f->storage, 1, url_of(f, "savepoints"),
                                                           NULL, &location, error);

    if (status != CKPT_OK)
        return status;
    return ckpt->metadata->finalize(open_metadata(f, own(f, location)), NULL, NULL, error);
}

static ckpt_status
write_task_checkpoint(fixture *f, ckpt_error **error)
{
    return write_one(start_manager(f, f->storage), checkpoint_of(TASK, 1, pattern(f, 1, 1)), error);
}

static ckpt_status
take_snapshot(fixture *f, ckpt_error **error)
{
    static const ckpt_snapshot_plan plan = {
        sizeof plan, 0, "shuffle-", "cluster", NULL, restore_nothing, take_one_byte};
    ckpt_snapshot *snapshot = NULL;
    ckpt_status status = ckpt->snapshot->restore_or_take(f->storage, &plan, NULL, &snapshot, error);

    return status == CKPT_OK ? ckpt->snapshot->wait(own(f, snapshot), NULL, error) : status;
}

static ckpt_status
write_exclusive_object(fixture *f, ckpt_error **error)
{
    return ckpt->objects->sync(create_object(f, "a", CKPT_OBJECT_EXCLUSIVE), NULL, error);
}

static void
a_store_is_refused_if_and_only_if_it_ignores_conditions(fixture *f)
{
    static ckpt_status (*const writes[])(fixture *, ckpt_error **) = {
        save_checkpoint, save_savepoint, write_task_checkpoint, take_snapshot,
        write_exclusive_object};
    bool refused = !store_has(f, CONDITIONAL_WRITES);

    for (size_t i = 0; i < COUNT(writes); i++) {
        /* Open a new storage, which has not yet probed the store. */
        f->storage = open_job(f, "job", OPTIONS("single_writer", "false"));
        const char *message = FAILS(refused ? CKPT_UNSUPPORTED : CKPT_OK, writes[i], f);
        if (refused) {
            assert_contains(message, "ignores conditional writes (If-None-Match)");
            assert_contains(message, "single_writer=true");
        }
    }
    if (refused) {
        assert_no_checkpoint(f, "job/chk-1");
        assert_nothing_stored(f, "savepoints/");
        assert_no_object(f, "a");
    }
}

static void
an_upload_that_is_damaged_on_its_way_is_not_stored(fixture *f)
{
    require(f, UPLOAD_CHECKS);

    enum { OK = 200, BAD_REQUEST = 400 };
    test_proxy between = start_proxy(f);
    ckpt_storage *storage = open_job(f, "job", OPTIONS("endpoint", between.url));
    ckpt_location *location = join_location(f, storage, 1);

    /* The first upload shows which checksum this store checks. */
    write_state(f, join_location(f, storage, 2), small_state(f, 2));
    proxy_take_requests(f, &between);
    write_state(f, location, small_state(f, 1));
    bytes put = proxy_take_requests(f, &between);
    assert_int_equal(proxy_replay(&between, put), OK);

    put.data[put.size - 1] ^= 1;
    assert_int_equal(proxy_replay(&between, put), BAD_REQUEST);
    require(f, ATOMIC_PUT);
    assert_same_bytes(stored_get(f, state_key(f, "job/chk-1/")), small_state(f, 1));
}

const test_case safeguards_tests[] = {
    ON_S3(a_store_is_refused_if_and_only_if_it_ignores_conditions),
    ON_S3(an_upload_that_is_damaged_on_its_way_is_not_stored),
    END_OF_TESTS,
};
