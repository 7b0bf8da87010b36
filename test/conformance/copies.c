/* Self-contained copies of checkpoints, and copying many plain objects. */
#include "conformance.h"

#include "support/findings.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

static ckpt_completed *
copy_to(fixture *f, const ckpt_completed *source, const char *url)
{
    ckpt_completed *copy = NULL;

    SUCCEEDS(ckpt->completed->copy, source, url, 0, NULL, &copy);
    return own(f, copy);
}

static void
assert_copy_fails(fixture *f, ckpt_status status, const ckpt_completed *source, const char *key)
{
    FAILS(status, ckpt->completed->copy, source, url_of(f, key), 0, NULL, NULL);
}

static void
remove_folder(fixture *f, const char *key)
{
    SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, key), NULL, NULL);
}

static ckpt_completed *
save_shared(fixture *f, int64_t id)
{
    ckpt_location *location = claim(f, f->storage, id);

    return commit(f, location, NULL, write_shared(f, location, small_state(f, (uint64_t)id)));
}

static void
every_kind_of_state_outlives_its_source(fixture *f)
{
    ckpt_location *lender = claim(f, open_job(f, "lender", NULL), 1);
    ckpt_handle *borrowed = write_shared(f, lender, small_state(f, 0));
    ckpt_completed *base = commit(f, lender, NULL, borrowed);
    ckpt_location *location = claim(f, f->storage, 7);
    ckpt_stream *streams[] = {
        open_stream(f, location, CKPT_STATE_EXCLUSIVE),
        open_stream(f, location, CKPT_STATE_SHARED),
        open_stream(f, location, CKPT_STATE_PACKED),
        open_stream(f, location, CKPT_STATE_PACKED),
        open_task_owned(f, f->storage),
    };
    enum { COUNT = sizeof streams / sizeof streams[0] };
    ckpt_handle *handles[1 + COUNT] = {borrowed};
    ckpt_metadata *metadata = open_metadata(f, location);

    for (size_t i = 0; i < COUNT; i++) {
        append(streams[i], small_state(f, 1 + i));
        handles[1 + i] = finish(f, streams[i], CKPT_NO_WAIT);
    }
    append_metadata(metadata, pattern(f, 9, 100));
    SUCCEEDS(ckpt->metadata->declare, metadata, base, handles, 1);
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, handles + 1, COUNT);
    ckpt_completed *source = finalize(f, metadata);

    /* Copy to another kind of store and back, and then into a savepoint, which must be
     * relocatable. */
    const char *away =
        text(f, "%s%s/away", f->store == STORE_MEM ? "" : "mem://copies", f->scratch);
    ckpt_completed *copy = copy_to(f, copy_to(f, source, away), url_of(f, "backup"));
    const char *savepoint = url_of(f, "kept/savepoint-job-0123456789ab");

    assert_string_equal(pointer_of(copy), url_of(f, "backup/chk-7"));
    remove_folder(f, "job");
    remove_folder(f, "lender");
    copy_to(f, copy, savepoint);
    remove_folder(f, "backup");
    copy = resolve(f, savepoint);
    assert_int_equal(count_objects(f, "kept"), count_objects(f, "kept/savepoint-job-0123456789ab"));
    assert_same_bytes(read_metadata(f, copy), pattern(f, 9, 100));
    for (size_t i = 0; i <= COUNT; i++)
        assert_state(f, handles[i], AT_CHECKPOINT(copy), small_state(f, i));
}

static void
a_savepoint_keeps_its_name_and_a_url_can_give_another(fixture *f)
{
    ckpt_location *location = begin_savepoint(f, f->storage, 3, url_of(f, "savepoints"));
    ckpt_completed *source = commit(f, location, NULL, write_state(f, location, small_state(f, 1)));
    ckpt_completed *copy = copy_to(f, source, url_of(f, "kept"));

    assert_string_equal(pointer_of(copy),
                        text(f, "%s%s", url_of(f, "kept"), strrchr(pointer_of(source), '/')));
    assert_int_equal(ckpt->completed->info(copy)->id, 3);
    assert_int_equal(count_objects(f, "kept"), count_objects(f, "savepoints"));

    copy_to(f, source, url_of(f, "job/chk-5/_metadata"));
    assert_false(ckpt->completed->info(latest(f, NULL))->flags & CKPT_CHECKPOINT_SAVEPOINT);
    assert_restores(f, latest(f, NULL), small_state(f, 1));
    assert_id_taken(f->storage, 5);
}

static void
repeating_it_copies_nothing(fixture *f)
{
    ckpt_completed *source = save_shared(f, 1);

    copy_to(f, source, url_of(f, "backup"));
    assert_int_equal(counters_of(f->storage).bytes_copied, small_state(f, 1).size);
    assert_restores(f, copy_to(f, source, url_of(f, "backup")), small_state(f, 1));
    assert_int_equal(counters_of(f->storage).bytes_copied, small_state(f, 1).size);
}

static void
another_checkpoint_at_the_target_is_left_alone(fixture *f)
{
    ckpt_completed *source = save_shared(f, 1);
    ckpt_location *pending = claim(f, f->storage, 3);

    save(f, f->storage, 2, small_state(f, 2));
    put_text(f, "job/chk-4/_metadata", "foreign");
    size_t count = count_objects(f, "job");
    for (int id = 2; id <= 4; id++)
        assert_copy_fails(f, CKPT_CONFLICT, source, text(f, "job/chk-%d", id));
    assert_int_equal(count_objects(f, "job"), count);
    assert_restores(f, resolve(f, url_of(f, "job/chk-2")), small_state(f, 2));
    commit(f, pending, NULL, write_state(f, pending, small_state(f, 3)));
}

static void
later_checkpoints_reuse_its_shared_state(fixture *f)
{
    ckpt_storage *backup = open_job(f, "backup", NULL);
    ckpt_completed *copy = copy_to(f, save_shared(f, 4), url_of(f, "backup"));
    ckpt_completed *next = commit(f, claim_next(f, backup), copy, saved_handle(f, copy));

    remove_folder(f, "job");
    SUCCEEDS(ckpt->completed->retain, next, 1, NULL, NULL);
    assert_no_checkpoint(f, "backup/chk-4");
    assert_restores(f, resolve(f, url_of(f, "backup/chk-5")), small_state(f, 4));
}

static void
it_does_not_rely_on_state_that_a_collector_may_have_condemned(fixture *f)
{
    ckpt_completed *source = save_shared(f, 1);

    SUCCEEDS(ckpt->completed->dispose, copy_to(f, source, url_of(f, "backup")), NULL);
    ckpt_completed *copy = copy_to(f, source, url_of(f, "backup"));
    remove_folder(f, "backup/shared");
    assert_restores(f, copy, small_state(f, 1));
}

static void
a_damaged_source_publishes_nothing(fixture *f)
{
    ckpt_completed *source = save(f, f->storage, 1, small_state(f, 1));
    const char *key = state_key(f, "job/chk-1/");

    stored_put(f, key, small_state(f, 2));
    assert_copy_fails(f, CKPT_DAMAGED, source, "backup");
    stored_put(f, key, slice(small_state(f, 1), 0, 100));
    assert_copy_fails(f, CKPT_DAMAGED, source, "backup");
    stored_delete(f, key);
    assert_copy_fails(f, CKPT_DAMAGED, source, "backup");
    assert_nothing_stored(f, "backup/chk-1/");

    dispose_id(f, 1);
    assert_copy_fails(f, CKPT_NOT_FOUND, source, "backup");
}

static void
a_deep_copy_reads_even_what_the_plugin_wrote(fixture *f)
{
    ckpt_completed *source = save(f, f->storage, 1, small_state(f, 1));

    put_object(f, state_key(f, "job/chk-1/"), small_state(f, 2));
    FAILS(CKPT_DAMAGED, ckpt->completed->copy, source, url_of(f, "backup"), CKPT_COPY_DEEP, NULL,
          NULL);
    assert_no_checkpoint(f, "backup/chk-1");
}

/* A copy on a thread of its own, which stalls before the first request whose log line has `cue`. */
typedef struct slow_copy {
    const char *cue;
    const char *url;
    ckpt_completed *source;
    atomic_bool has_stalled;
    sem_t stalled;
    sem_t resumed;
    ckpt_status status;
} slow_copy;

static void
stall_on_cue(void *context, int32_t level, const char *message)
{
    slow_copy *slow = context;

    (void)level;
    if (strstr(message, slow->cue) != NULL && !atomic_exchange(&slow->has_stalled, true)) {
        sem_post(&slow->stalled);
        sem_wait(&slow->resumed);
    }
}

static void *
run_slow_copy(void *context)
{
    slow_copy *slow = context;

    slow->status = ckpt->completed->copy(slow->source, slow->url, 0, NULL, NULL, NULL);
    sem_post(&slow->stalled);
    return NULL;
}

/* Stall one copy at `cue`. Meanwhile copy the checkpoint to the same place and dispose the source,
 * then let the first copy resume. */
static void
assert_move_survives(fixture *f, const char *key, const char *cue)
{
    ckpt_completed *source = save(f, f->storage, 1, small_state(f, 1));
    slow_copy slow = {.cue = cue, .url = url_of(f, key)};
    ckpt_config config = job_config(f, "job", NULL);
    pthread_t thread;

    config.log = stall_on_cue;
    config.log_context = &slow;
    config.log_level = CKPT_LOG_TRACE;
    sem_init(&slow.stalled, 0, 0);
    sem_init(&slow.resumed, 0, 0);
    SUCCEEDS(ckpt->storage->resolve, open_storage(f, config), pointer_of(source), NULL,
             &slow.source);
    assert_int_equal(pthread_create(&thread, NULL, run_slow_copy, &slow), 0);
    sem_wait(&slow.stalled);

    ckpt_status moved = ckpt->completed->copy(source, slow.url, 0, NULL, NULL, NULL);

    if (moved == CKPT_OK)
        moved = ckpt->completed->dispose(source, NULL, NULL);
    sem_post(&slow.resumed);
    pthread_join(thread, NULL);
    ckpt->completed->free(slow.source);
    assert_true(slow.has_stalled);
    assert_int_equal(moved, CKPT_OK);
    assert_restores(f, resolve(f, slow.url), small_state(f, 1));
    assert_int_equal(slow.status, CKPT_OK);
}

static void
a_run_that_was_overtaken_spares_the_finished_copy(fixture *f)
{
    assert_move_survives(f, "kept/savepoint-job-0123456789ab", "copying to");
}

static void
a_run_that_takes_over_late_spares_the_finished_copy(fixture *f)
{
    assert_move_survives(f, "backup/chk-1", "/backup/_claims/1");
}

static void
what_cannot_be_copied_is_refused(fixture *f)
{
    ckpt_completed *undeclared = finalize(f, open_metadata(f, claim(f, f->storage, 1)));
    ckpt_completed *source = save_shared(f, 2);

    assert_copy_fails(f, CKPT_UNSUPPORTED, undeclared, "backup");
    assert_copy_fails(f, CKPT_INVALID, source, "job");
    assert_copy_fails(f, CKPT_INVALID, source, "job/chk-2/inside");
    FAILS(CKPT_INVALID, ckpt->completed->copy, source, NULL, 0, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->completed->copy, source, url_of(f, "backup"), UNKNOWN_FLAG, NULL,
          NULL);
    assert_int_equal(count_objects(f, "backup"), 0);
}

static void
only_missing_objects_are_copied_and_only_if_all_fit(fixture *f)
{
    const char *sources[] = {url_of(f, "from/a"), url_of(f, "from/b")};
    const char *targets[] = {url_of(f, "to/a"), url_of(f, "to/deeper/b")};
    const uint64_t least[] = {0, 3};
    const uint64_t most[] = {0, 4};

    put_text(f, "from/a", "");
    FAILS(CKPT_DAMAGED, ckpt->objects->copy_missing, f->storage, sources, targets, least, most, 2,
          NULL);
    put_text(f, "from/b", "new");
    put_text(f, "to/deeper/b", "too long");
    FAILS(CKPT_CONFLICT, ckpt->objects->copy_missing, f->storage, sources, targets, least, most, 2,
          NULL);
    assert_no_object(f, "to/a");

    put_text(f, "to/deeper/b", "kept");
    SUCCEEDS(ckpt->objects->copy_missing, f->storage, sources, targets, least, most, 2, NULL);
    assert_int_equal(get_object(f, "to/a").size, 0);
    assert_same_bytes(get_object(f, "to/deeper/b"), copy_bytes(f, "kept", 4));
}

const test_case copies_tests[] = {
    ON_ALL_STORES(every_kind_of_state_outlives_its_source),
    ON_ALL_STORES(a_savepoint_keeps_its_name_and_a_url_can_give_another),
    ON_ALL_STORES(repeating_it_copies_nothing),
    ON_ALL_STORES(another_checkpoint_at_the_target_is_left_alone),
    ON_ALL_STORES(later_checkpoints_reuse_its_shared_state),
    ON_ALL_STORES(it_does_not_rely_on_state_that_a_collector_may_have_condemned),
    ON_VISIBLE_STORES(a_damaged_source_publishes_nothing),
    ON_VISIBLE_STORES(a_deep_copy_reads_even_what_the_plugin_wrote),
    ON_FILE(a_run_that_was_overtaken_spares_the_finished_copy),
    ON_FILE(a_run_that_takes_over_late_spares_the_finished_copy),
    ON_ALL_STORES(what_cannot_be_copied_is_refused),
    ON_ALL_STORES(only_missing_objects_are_copied_and_only_if_all_fit),
    END_OF_TESTS,
};
