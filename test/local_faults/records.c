/* Scenarios for what is stored beside checkpoints: task checkpoints, snapshots and objects. */
#include "sweep.h"

#include <string.h>

#include "support/objects.h"
#include "support/tasks.h"

/* ---- Task checkpoints ------------------------------------------------------------------------ */

static void
write_old_task(fixture *f, const trial *t)
{
    write_task(start_manager(f, f->storage), TASK, t->old_state);
}

static void
start_tasks(trial *t)
{
    STEP(t, ckpt->tasks->open, t->storage, &t->tasks);
    STEP(t, ckpt->tasks->register_task, t->tasks, TASK);
    STEP(t, ckpt->tasks->register_task, t->tasks, OTHER_TASK);
    STEP(t, ckpt->tasks->start, t->tasks);
}

static void
write_both_tasks(trial *t, const ckpt_call *call)
{
    ckpt_task_checkpoint replacing = checkpoint_of(TASK, 1, t->state);
    ckpt_task_checkpoint first = checkpoint_of(OTHER_TASK, 1, t->state);
    const ckpt_task_checkpoint *const both[] = {&replacing, &first};

    start_tasks(t);
    PUBLISH(t, ckpt->tasks->write, t->tasks, both, COUNT(both), call);
}

static void
try_writing_tasks(trial *t)
{
    write_both_tasks(t, NULL);
}

static void
try_settling_tasks(trial *t)
{
    write_both_tasks(t, SETTLING);
    expect_settled(t);
}

static void
check_tasks(fixture *f, const trial *t)
{
    ckpt_tasks *tasks = start_manager(f, f->storage);
    bytes replaced = data_of(read_task(f, tasks, TASK, 1));
    ckpt_task_checkpoint first = read_task(f, tasks, OTHER_TASK, 1);
    bool is_new = replaced.size == t->state.size;

    assert_status_matches(t, is_new);
    assert_same_bytes(replaced, is_new ? t->state : t->old_state);
    assert_status_matches(t, first.task != NULL);
    if (first.task != NULL)
        assert_same_bytes(data_of(first), t->state);
    write_task(tasks, TASK, t->state);
}

static void
task_write(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, write_old_task, try_writing_tasks, check_tasks});
}

static void
task_write_settling(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, write_old_task, try_settling_tasks, check_tasks});
}

static void
expect_old_task(void *context, size_t index, const ckpt_task_checkpoint *found)
{
    trial *t = context;

    EXPECT(t, index == 0 ? found && same_bytes(found->data, found->length, t->old_state) : !found);
}

static void
try_reading_tasks(trial *t)
{
    static const char *const both[] = {TASK, OTHER_TASK};

    start_tasks(t);
    STEP(t, ckpt->tasks->read_last, t->tasks, both, COUNT(both), 1, expect_old_task, t, NULL);
    STEP(t, ckpt->tasks->clear, t->tasks, NULL);
}

static void
check_cleared(fixture *f, const trial *t)
{
    if (t->status == CKPT_OK)
        assert_none(f, start_manager(f, f->storage), TASK);
}

static void
task_read_and_clear(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, write_old_task, try_reading_tasks, check_cleared});
}

/* ---- Snapshots ------------------------------------------------------------------------------- */

static int
compare_snapshot(void *context, const void *data, size_t length)
{
    return !same_bytes(data, length, ((const trial *)context)->state);
}

static int
give_snapshot(void *context, const void **data, size_t *length)
{
    const trial *t = context;

    *data = t->state.data;
    *length = t->state.size;
    return 0;
}

#define PLAN(t)                                                                                    \
    (&(ckpt_snapshot_plan){.size = sizeof(ckpt_snapshot_plan),                                     \
                           .cluster_id = "cluster",                                                \
                           .context = (void *)(t),                                                 \
                           .restore = compare_snapshot,                                            \
                           .take = give_snapshot})

static int32_t
start_cluster(fixture *f, const trial *t)
{
    ckpt_snapshot *snapshot = NULL;

    SUCCEEDS(ckpt->snapshot->restore_or_take, f->storage, PLAN(t), NULL, &snapshot);
    SUCCEEDS(ckpt->snapshot->wait, own(f, snapshot), NULL);
    return ckpt->snapshot->action(snapshot);
}

static void
try_taking(trial *t)
{
    STEP(t, ckpt->snapshot->restore_or_take, t->storage, PLAN(t), NULL, &t->snapshot);
    PUBLISH(t, ckpt->snapshot->wait, t->snapshot, NULL);
}

static void
check_taken(fixture *f, const trial *t)
{
    assert_status_matches(t, start_cluster(f, t) == CKPT_SNAPSHOT_RESTORED);
}

static void
snapshot_take(fixture *f)
{
    sweep(f, (scenario){KIB, .attempt = try_taking, .check = check_taken});
}

static void
take_first(fixture *f, const trial *t)
{
    assert_int_equal(start_cluster(f, t), CKPT_SNAPSHOT_TAKEN);
}

static void
try_restoring(trial *t)
{
    STEP(t, ckpt->snapshot->restore_or_take, t->storage, PLAN(t), NULL, &t->snapshot);
    EXPECT(t, ckpt->snapshot->action(t->snapshot) == CKPT_SNAPSHOT_RESTORED);
}

static void
snapshot_restore(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, take_first, try_restoring, NULL});
}

/* ---- Objects --------------------------------------------------------------------------------- */

static void
put_two_objects(fixture *f, const trial *t)
{
    put_object(f, "plain/source", t->state);
    put_object(f, "plain/target", t->old_state);
}

static void
write_target(trial *t, uint32_t flags)
{
    STEP(t, ckpt->objects->create, t->storage, trial_url(t, "plain/target"), flags, &t->output);
    STEP(t, ckpt->objects->write, t->output, t->state.data, t->state.size, NULL);
    PUBLISH(t, ckpt->objects->finish, t->output, NULL);
    if (must_settle(t))
        PUBLISH(t, ckpt->objects->finish, t->output, NULL);
}

static void
try_replacing(trial *t)
{
    write_target(t, 0);
}

static void
check_replaced(fixture *f, const trial *t)
{
    bytes found = get_object(f, "plain/target");
    bool is_new = found.size == t->state.size;

    assert_status_matches(t, is_new);
    assert_same_bytes(found, is_new ? t->state : t->old_state);
}

static void
object_replace(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, put_two_objects, try_replacing, check_replaced});
}

static void
try_settling_an_object(trial *t)
{
    STEP(t, ckpt->objects->create, t->storage, trial_url(t, "plain/target"), 0, &t->output);
    STEP(t, ckpt->objects->write, t->output, t->state.data, t->state.size, NULL);
    PUBLISH(t, ckpt->objects->finish, t->output, SETTLING);
    expect_settled(t);
}

static void
object_settling(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, put_two_objects, try_settling_an_object, check_replaced});
}

static void
try_creating(trial *t)
{
    write_target(t, CKPT_OBJECT_EXCLUSIVE);
}

static void
check_created(fixture *f, const trial *t)
{
    /* Search the listing, which may also show a probe object that could not be deleted. */
    bool exists = strstr(list_names(f, "plain", 0), "target ") != NULL;

    assert_status_matches(t, exists);
    if (exists)
        assert_same_bytes(get_object(f, "plain/target"), t->state);
    SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, "plain"), NULL, NULL);
    assert_nothing_stored(f, "plain/");
}

static void
object_create_multipart(fixture *f)
{
    sweep(f, (scenario){PART_SIZE + 1, .attempt = try_creating, .check = check_created});
}

static void
try_syncing_twice(trial *t)
{
    size_t half = t->state.size / 2;

    STEP(t, ckpt->objects->create, t->storage, trial_url(t, "plain/target"), 0, &t->output);
    for (size_t offset = 0; offset < t->state.size; offset += half) {
        STEP(t, ckpt->objects->write, t->output, t->state.data + offset, half, NULL);
        PUBLISH(t, ckpt->objects->sync, t->output, NULL);
        if (must_settle(t))
            PUBLISH(t, ckpt->objects->sync, t->output, NULL);
    }
}

static void
check_synced(fixture *f, const trial *t)
{
    bytes found = get_object(f, "plain/target");

    assert_status_matches(t, found.size == t->state.size);
    assert_true(same_bytes(found.data, found.size, t->state) ||
                same_bytes(found.data, found.size, slice(t->state, 0, t->state.size / 2)) ||
                same_bytes(found.data, found.size, t->old_state));
}

static void
object_sync(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, put_two_objects, try_syncing_twice, check_synced});
}

static void
try_copying(trial *t)
{
    PUBLISH(t, ckpt->objects->copy, t->storage, trial_url(t, "plain/source"),
            trial_url(t, "plain/target"), NULL);
}

static void
object_copy(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, put_two_objects, try_copying, check_replaced});
}

static int
count_object(void *count, const ckpt_object_info *info)
{
    *(size_t *)count += !info->is_folder;
    return 0;
}

static void
try_reading_and_removing(trial *t)
{
    ckpt_object_info info = {.size = sizeof info};
    size_t count = 0;

    STEP(t, ckpt->objects->list, t->storage, trial_url(t, "plain"), 0, count_object, &count, NULL);
    EXPECT(t, count == 2);
    STEP(t, ckpt->objects->stat, t->storage, trial_url(t, "plain"), CKPT_OBJECT_FOLDERS, NULL,
         &info);
    EXPECT(t, info.is_folder);
    STEP(t, ckpt->objects->open, t->storage, trial_url(t, "plain/source"), NULL, &t->reader);
    STEP(t, ckpt->reader->read, t->reader, t->buffer.data, t->buffer.size, NULL, &count);
    EXPECT(t, same_bytes(t->buffer.data, count, t->state));
    STEP(t, ckpt->objects->remove, t->storage, trial_url(t, "plain/source"), NULL);
    STEP(t, ckpt->objects->remove_prefix, t->storage, trial_url(t, "plain"), NULL, NULL);
}

static void
check_removed(fixture *f, const trial *t)
{
    if (t->status == CKPT_OK)
        assert_string_equal(list_names(f, "plain", 0), "");
}

static void
object_read_and_remove(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, put_two_objects, try_reading_and_removing, check_removed});
}

static void
try_opening_nothing(trial *t)
{
    const char *url = trial_url(t, "plain/absent");

    if (t->status != CKPT_OK)
        return;

    ckpt_status status = ckpt->objects->open(t->storage, url, NULL, &t->reader, &t->error);
    const char *named = ckpt->error->url(t->error);

    EXPECT(t, ckpt->error->reason(t->error)[0] != '\0');
    EXPECT(t, named != NULL ? strcmp(named, url) == 0 : injector_has_struck());
    if (status == CKPT_NOT_FOUND) {
        ckpt->error->free(t->error);
        t->error = NULL;
    } else {
        end_step(t, "open", false, status);
    }
}

static void
error_details(fixture *f)
{
    sweep(f, (scenario){KIB, .attempt = try_opening_nothing});
}

/* ---- Unclaimed checkpoints ------------------------------------------------------------------- */

#define UNCLAIMED "flink/chk-1"

static void
put_own_file(fixture *f, const trial *t)
{
    put_object(f, UNCLAIMED "/own", t->old_state);
}

static void
try_committing_unclaimed(trial *t)
{
    const char *folder = trial_url(t, UNCLAIMED);
    const char *file = trial_url(t, UNCLAIMED "/own");
    int32_t found = 0;

    STEP(t, ckpt->unclaimed->check_write, t->storage, folder, t->state.data, t->state.size, &file,
         1, NULL, &found);
    EXPECT(t, found == CKPT_FOLDER_FREE);
    PUBLISH(t, ckpt->unclaimed->commit, t->storage, folder, t->state.data, t->state.size, NULL);
    if (must_settle(t))
        PUBLISH(t, ckpt->unclaimed->commit, t->storage, folder, t->state.data, t->state.size, NULL);
}

static void
check_unclaimed(fixture *f, const trial *t)
{
    bool exists = strstr(list_names(f, UNCLAIMED, 0), "_metadata ") != NULL;

    assert_status_matches(t, exists);
    if (exists)
        assert_same_bytes(get_object(f, UNCLAIMED "/_metadata"), t->state);
}

static void
unclaimed_commit(fixture *f)
{
    sweep(f, (scenario){KIB, NULL, put_own_file, try_committing_unclaimed, check_unclaimed});
}

static void
try_giving_up_unclaimed(trial *t)
{
    STEP(t, ckpt->objects->create, t->storage, trial_url(t, UNCLAIMED "/_metadata"),
         CKPT_OBJECT_EXCLUSIVE, &t->output);
    STEP(t, ckpt->objects->write, t->output, t->state.data, t->state.size, NULL);
    PUBLISH(t, ckpt->objects->finish, t->output, NULL);
    (void)must_settle(t);
    STEP(t, ckpt->unclaimed->check_remove, t->storage, trial_url(t, UNCLAIMED), t->output, NULL);
}

static void
unclaimed_removal_settling(fixture *f)
{
    sweep(f, (scenario){KIB, .attempt = try_giving_up_unclaimed});
}

const test_case record_scenarios[] = {
    ON_ALL_STORES(task_write),
    ON_ALL_STORES(task_write_settling),
    ON_ALL_STORES(task_read_and_clear),
    ON_ALL_STORES(snapshot_take),
    ON_ALL_STORES(snapshot_restore),
    ON_ALL_STORES(object_replace),
    ON_ALL_STORES(object_settling),
    ON_ALL_STORES(object_create_multipart),
    ON_ALL_STORES(object_sync),
    ON_ALL_STORES(object_copy),
    ON_ALL_STORES(object_read_and_remove),
    ON_ALL_STORES(error_details),
    ON_ALL_STORES(unclaimed_commit),
    ON_ALL_STORES(unclaimed_removal_settling),
    END_OF_TESTS,
};
