/* What a checkpoint declares that it references, and the reuse of shared state. */
#include "conformance.h"

static bool
is_declared(const ckpt_completed *completed)
{
    return (ckpt->completed->info(completed)->flags & CKPT_CHECKPOINT_DECLARED) != 0;
}

static ckpt_handle *
handle_at(fixture *f, const ckpt_completed *completed, size_t index)
{
    ckpt_handle *handle = NULL;

    SUCCEEDS(ckpt->completed->handle_at, completed, index, &handle);
    return own(f, handle);
}

static void
declaring_nothing_differs_from_not_declaring(fixture *f)
{
    ckpt_metadata *declaring = open_metadata(f, claim(f, f->storage, 2));

    assert_false(is_declared(finalize(f, open_metadata(f, claim(f, f->storage, 1)))));
    assert_false(is_declared(latest(f, NULL)));

    SUCCEEDS(ckpt->metadata->declare, declaring, NULL, NULL, 0);
    assert_true(is_declared(finalize(f, declaring)));
    assert_true(is_declared(latest(f, NULL)));
    assert_int_equal(ckpt->completed->handle_count(latest(f, NULL)), 0);
}

static void
a_checkpoint_gives_back_each_declared_object_once(fixture *f)
{
    const bytes states[] = {pattern(f, 1, BLOCK_SIZE), small_state(f, 2)};
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *exclusive = write_state(f, location, states[0]);
    ckpt_handle *first[] = {exclusive, NULL, write_state(f, location, pattern(f, 3, 10)),
                            exclusive};
    ckpt_handle *more[] = {write_shared(f, location, states[1]),
                           handle_from_bytes(f, handle_to_bytes(f, exclusive))};
    ckpt_metadata *metadata = open_metadata(f, location);

    write_state(f, location, small_state(f, 4));
    append_metadata(metadata, pattern(f, 5, 33));
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, first, COUNT(first));
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, more, COUNT(more));
    finalize(f, metadata);

    ckpt_completed *completed = latest(f, NULL);
    assert_int_equal(ckpt->completed->handle_count(completed), 2);
    assert_int_equal(ckpt->completed->info(completed)->bytes, states[0].size + states[1].size + 33);
    size_t large = ckpt->handle->length(handle_at(f, completed, 0)) == BLOCK_SIZE ? 0 : 1;
    assert_state(f, handle_at(f, completed, large), AT_CHECKPOINT(completed), states[0]);
    assert_state(f, handle_at(f, completed, 1 - large), AT_CHECKPOINT(completed), states[1]);

    ckpt_handle *beyond = UNSET;
    FAILS(CKPT_INVALID, ckpt->completed->handle_at, completed, 2, &beyond);
    assert_null(beyond);
}

static void
another_checkpoints_exclusive_state_is_refused(fixture *f)
{
    ckpt_location *earlier = claim(f, f->storage, 1);
    ckpt_handle *handle = write_state(f, earlier, small_state(f, 1));
    ckpt_completed *base = commit(f, earlier, NULL, handle);
    ckpt_handle *copy = saved_handle(f, base);
    ckpt_metadata *metadata = open_metadata(f, claim(f, f->storage, 2));

    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, latest(f, NULL), &copy, 1);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, NULL, &handle, 1);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, NULL, &copy, 1);
}

static void
another_checkpoints_metadata_is_refused(fixture *f)
{
    ckpt_metadata *earlier = open_metadata(f, claim(f, f->storage, 1));
    ckpt_metadata *metadata = open_metadata(f, claim(f, f->storage, 2));
    ckpt_handle *handle = NULL;

    append_metadata(earlier, pattern(f, 1, 2 * BLOCK_SIZE));
    ckpt_completed *base = finalize(f, earlier);
    SUCCEEDS(ckpt->completed->metadata, base, &handle);
    own(f, handle);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, base, &handle, 1);
}

static void
after_a_refusal_none_of_the_handles_is_declared(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 2);
    ckpt_handle *kept = write_state(f, location, small_state(f, 1));
    ckpt_handle *refused[] = {write_state(f, location, small_state(f, 2)),
                              write_state(f, claim(f, f->storage, 1), small_state(f, 3))};
    ckpt_metadata *metadata = open_metadata(f, location);

    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &kept, 1);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, NULL, refused, COUNT(refused));

    ckpt_completed *completed = finalize(f, metadata);
    assert_int_equal(ckpt->completed->handle_count(completed), 1);
    assert_state(f, handle_at(f, completed, 0), AT_CHECKPOINT(completed), small_state(f, 1));
}

static void
save_shared(fixture *f, bytes state)
{
    ckpt_location *location = claim(f, f->storage, 1);

    commit(f, location, NULL, write_shared(f, location, state));
}

/* Commit the next checkpoint of `job` on the state of the one at `pointer`, and dispose that one.
 */
static const char *
inherit(fixture *f, const char *job, const char *pointer)
{
    ckpt_location *location = claim_next(f, open_job(f, job, NULL));
    ckpt_completed *base = resolve(f, pointer);

    commit(f, location, base, saved_handle(f, base));
    SUCCEEDS(ckpt->completed->dispose, base, NULL);
    return ckpt->location->pointer(location);
}

static void
shared_state_passes_from_checkpoint_to_checkpoint(fixture *f)
{
    save_shared(f, small_state(f, 1));

    const char *third = inherit(f, "job", inherit(f, "job", url_of(f, "job/chk-1")));
    assert_restores(f, resolve(f, third), small_state(f, 1));
}

static void
shared_state_of_the_same_job_needs_no_origin(fixture *f)
{
    save_shared(f, small_state(f, 1));

    commit(f, claim(f, f->storage, 2), NULL, saved_handle(f, latest(f, NULL)));
    dispose_id(f, 1);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
}

static void
shared_state_passes_from_job_to_job(fixture *f)
{
    static const char *const heirs[] = {"second", "second", "third", "job"};
    const char *pointer = url_of(f, "job/chk-1");

    save_shared(f, small_state(f, 1));
    for (size_t i = 0; i < COUNT(heirs); i++) {
        pointer = inherit(f, heirs[i], pointer);
        ckpt_completed *completed = resolve(f, pointer);
        assert_restores(f, completed, small_state(f, 1));
        assert_state(f, handle_at(f, completed, 0), AT_CHECKPOINT(completed), small_state(f, 1));
    }
}

static void
inline_state_passes_to_any_checkpoint(fixture *f)
{
    save(f, f->storage, 1, pattern(f, 1, 100));

    assert_restores(f, resolve(f, inherit(f, "other", url_of(f, "job/chk-1"))), pattern(f, 1, 100));
}

static void
another_jobs_shared_state_is_refused_without_its_origin(fixture *f)
{
    ckpt_handle *handle = write_shared(f, claim(f, f->storage, 1), small_state(f, 1));
    ckpt_metadata *metadata = open_metadata(f, claim(f, open_job(f, "other", NULL), 1));

    FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, NULL, &handle, 1);
}

static void
shared_state_behind_another_endpoint_is_refused(fixture *f)
{
    /* The same server under another spelling, which the plugin treats as a different store. */
    const char *alias = text(f, "%s/", s3_setting("AWS_ENDPOINT_URL"));
    ckpt_metadata *metadata =
        open_metadata(f, claim(f, open_job(f, "other", OPTIONS("endpoint", alias)), 1));

    save_shared(f, small_state(f, 1));
    ckpt_completed *base = latest(f, NULL);
    ckpt_handle *handle = saved_handle(f, base);
    assert_contains(FAILS(CKPT_INVALID, ckpt->metadata->declare, metadata, base, &handle, 1),
                    "endpoint");
}

static ckpt_reader *
open_metadata_reader(fixture *f, const ckpt_completed *completed)
{
    ckpt_handle *handle = NULL;

    SUCCEEDS(ckpt->completed->metadata, completed, &handle);
    return open_reader(f, own(f, handle), AT_CHECKPOINT(completed));
}

static void
write_handle_declares_what_read_handle_gives_back(fixture *f)
{
    const bytes states[] = {small_state(f, 1), pattern(f, 2, 10)};
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_metadata *metadata = open_metadata(f, location);
    ckpt_handle *handle = UNSET;

    SUCCEEDS(ckpt->metadata->write_handle, metadata, NULL, NULL, NULL);
    for (size_t i = 0; i < COUNT(states); i++)
        SUCCEEDS(ckpt->metadata->write_handle, metadata, NULL, write_shared(f, location, states[i]),
                 NULL);
    finalize(f, metadata);

    ckpt_completed *completed = latest(f, NULL);
    ckpt_reader *reader = open_metadata_reader(f, completed);
    assert_int_equal(ckpt->completed->handle_count(completed), 1);
    SUCCEEDS(ckpt->reader->read_handle, reader, NULL, &handle);
    assert_null(handle);
    for (size_t i = 0; i < COUNT(states); i++) {
        SUCCEEDS(ckpt->reader->read_handle, reader, NULL, &handle);
        assert_state(f, own(f, handle), AT_CHECKPOINT(completed), states[i]);
    }
    FAILS(CKPT_DAMAGED, ckpt->reader->read_handle, reader, NULL, &handle);
}

static void
read_handle_refuses_other_bytes_and_stays_in_place(fixture *f)
{
    const bytes others[] = {copy_bytes(f, "\0\0\0\4junk", 8), copy_bytes(f, "\377\0\0\0junk", 8)};

    for (size_t i = 0; i < COUNT(others); i++) {
        ckpt_metadata *metadata = open_metadata(f, claim_next(f, f->storage));
        ckpt_handle *handle = UNSET;

        append_metadata(metadata, others[i]);
        ckpt_reader *reader = open_metadata_reader(f, finalize(f, metadata));
        FAILS(CKPT_DAMAGED, ckpt->reader->read_handle, reader, NULL, &handle);
        assert_null(handle);
        assert_reads(f, reader, others[i]);
    }
}

const test_case declare_tests[] = {
    ON_ALL_STORES(write_handle_declares_what_read_handle_gives_back),
    ON_ALL_STORES(read_handle_refuses_other_bytes_and_stays_in_place),
    ON_ALL_STORES(declaring_nothing_differs_from_not_declaring),
    ON_ALL_STORES(a_checkpoint_gives_back_each_declared_object_once),
    ON_ALL_STORES(another_checkpoints_exclusive_state_is_refused),
    ON_ALL_STORES(another_checkpoints_metadata_is_refused),
    ON_ALL_STORES(after_a_refusal_none_of_the_handles_is_declared),
    ON_ALL_STORES(shared_state_passes_from_checkpoint_to_checkpoint),
    ON_ALL_STORES(shared_state_of_the_same_job_needs_no_origin),
    ON_ALL_STORES(shared_state_passes_from_job_to_job),
    ON_ALL_STORES(inline_state_passes_to_any_checkpoint),
    ON_ALL_STORES(another_jobs_shared_state_is_refused_without_its_origin),
    ON_S3(shared_state_behind_another_endpoint_is_refused),
    END_OF_TESTS,
};
