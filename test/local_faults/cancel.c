/* Runs every kind of blocking call on its own thread against a silent store, and cancels it. */
#include "hosting.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "support/objects.h"
#include "support/tasks.h"

/* What the calls work on. Calls that would disturb each other get separate objects. */
typedef struct stage {
    ckpt_storage *storage;
    ckpt_completed *completed;
    ckpt_handle *stored;
    ckpt_handle *uploading[4];
    ckpt_location *locations[3];
    ckpt_stream *streams[3];
    ckpt_metadata *metadata;
    ckpt_reader *reader;
    ckpt_tasks *tasks;
    ckpt_output *outputs[2];
    const char *root;
    const char *object;
    bytes two_parts;
} stage;

/* A throwaway output argument. The calls are cancelled before they set it. */
#define OUT(type) (&(type){0})
#define AT_SAVED AT_CHECKPOINT(s->completed)

/* The table, the function, whether it publishes, and the arguments that come before the error. */
#define BLOCKING_CALLS(X)                                                                          \
    X(storage, initialize, false, s->storage, call)                                                \
    X(storage, checkpoint_location, false, s->storage, 9, call, OUT(ckpt_location *))              \
    X(storage, next_location, false, s->storage, call, OUT(ckpt_location *))                       \
    X(storage, savepoint_location, false, s->storage, 9, s->root, call, OUT(ckpt_location *))      \
    X(storage, resolve, false, s->storage, pointer_of(s->completed), call, OUT(ckpt_completed *))  \
    X(storage, latest, false, s->storage, NULL, call, OUT(ckpt_completed *))                       \
    X(storage, list, false, s->storage, NULL, skip_checkpoint, NULL, call)                         \
    X(storage, dispose, false, s->storage, pointer_of(s->completed), call, NULL)                   \
    X(storage, dispose_id, false, s->storage, 1, call, NULL)                                       \
    X(storage, collect, false, s->storage, NULL, &report_only, call)                               \
    X(location, duplicate, false, s->locations[0], s->stored, AT_SAVED, 0, call,                   \
      OUT(ckpt_handle *))                                                                          \
    X(location, dispose_on_failure, false, s->locations[1], call)                                  \
    X(stream, write, false, s->streams[0], s->two_parts.data, s->two_parts.size, call)             \
    X(stream, sync, false, s->streams[1], call)                                                    \
    X(stream, finish, false, s->streams[2], 0, call, OUT(ckpt_handle *))                           \
    X(metadata, finalize, false, s->metadata, call, NULL)                                          \
    X(completed, retain, false, s->completed, 1, call, NULL)                                       \
    X(completed, dispose, false, s->completed, call)                                               \
    X(handle, wait, false, s->uploading[0], call)                                                  \
    X(handle, to_bytes, false, s->uploading[1], 0, call, OUT(const void *), OUT(size_t))           \
    X(handle, open, false, s->uploading[2], AT_LOCATION(s->locations[0]), call,                    \
      OUT(ckpt_reader *))                                                                          \
    X(handle, discard, false, s->uploading[3], AT_LOCATION(s->locations[0]), call)                 \
    X(handle, read_into, false, &s->stored, 1, AT_SAVED, &checking_sink, call)                     \
    X(reader, read, false, s->reader, OUT(char), 1, call, OUT(size_t))                             \
    X(tasks, create_resources, false, s->tasks, call)                                              \
    X(tasks, write, true, s->tasks, &(const ckpt_task_checkpoint *){&record}, 1, call)             \
    X(tasks, read_last, false, s->tasks, &record.task, 1, 1, keep, NULL, call)                     \
    X(tasks, clear, false, s->tasks, call)                                                         \
    X(snapshot, restore_or_take, false, s->storage, &plan, call, OUT(ckpt_snapshot *))             \
    X(objects, sync, true, s->outputs[0], call)                                                    \
    X(objects, finish, true, s->outputs[1], call)                                                  \
    X(objects, open, false, s->storage, s->object, call, OUT(ckpt_reader *))                       \
    X(objects, read_into, false, s->storage, &s->object, &(uint64_t){1}, 1, &checking_sink, call)  \
    X(objects, stat, false, s->storage, s->object, 0, call,                                        \
      &(ckpt_object_info){.size = sizeof(ckpt_object_info)})                                       \
    X(objects, list, false, s->storage, s->root, 0, skip_object, NULL, call)                       \
    X(objects, copy, true, s->storage, s->object, s->root, call)                                   \
    X(objects, remove, false, s->storage, s->object, call)                                         \
    X(objects, remove_prefix, false, s->storage, s->object, call, NULL)

static int
skip_checkpoint(void *context, const ckpt_checkpoint_info *info)
{
    (void)context, (void)info;
    return 0;
}

static int
skip_object(void *context, const ckpt_object_info *info)
{
    (void)context, (void)info;
    return 0;
}

static int
skip_snapshot(void *context, const void *data, size_t length)
{
    (void)context, (void)data, (void)length;
    return 0;
}

static int
take_nothing(void *context, const void **data, size_t *length)
{
    *data = context;
    *length = 0;
    return 0;
}

static const ckpt_collection report_only = {.size = sizeof report_only};
static const ckpt_task_checkpoint record = {sizeof record, TASK, 1, "x", 1, 0};
static const ckpt_snapshot_plan plan = {sizeof plan, .cluster_id = "cluster",
                                        .restore = skip_snapshot, .take = take_nothing};

#define DEFINE(table, function, publishes, ...)                                                    \
    static ckpt_status call_##table##_##function(const stage *s, const ckpt_call *call)            \
    {                                                                                              \
        return ckpt->table->function(__VA_ARGS__, NULL);                                           \
    }
BLOCKING_CALLS(DEFINE)

typedef struct caller {
    const char *name;
    ckpt_status (*run)(const stage *s, const ckpt_call *call);
    bool publishes;

    const stage *stage;
    ckpt_call call;
    pthread_t thread;
    _Atomic pid_t thread_id;
    atomic_bool has_returned;
    ckpt_status status;
} caller;

static void *
make_call(void *argument)
{
    caller *c = argument;

    c->thread_id = gettid();
    c->status = c->run(c->stage, &c->call);
    c->has_returned = true;
    return NULL;
}

static bool
is_asleep(fixture *f, const caller *c)
{
    char facts[KIB] = "";
    FILE *file = fopen(text(f, "/proc/self/task/%d/stat", c->thread_id), "re");

    return file != NULL && fgets(facts, sizeof facts, own(f, file)) != NULL &&
           strstr(facts, ") S ") != NULL;
}

static ckpt_stream *
stream_with(fixture *f, ckpt_location *location, bytes content)
{
    ckpt_stream *stream = open_stream(f, location, CKPT_STATE_EXCLUSIVE);

    append(stream, content);
    return stream;
}

static stage
set_stage(fixture *f, const test_proxy *r)
{
    ckpt_storage *storage = open_job(f, "job", OPTIONS("endpoint", r->url));
    ckpt_storage *cramped =
        open_worker(f, "job", OPTIONS("endpoint", r->url, "memory_budget", "12MiB"));
    stage s = {storage, save(f, storage, 1, small_state(f, 1)), .root = f->root,
               .object = url_of(f, "object"), .two_parts = pattern(f, 1, 2 * PART_SIZE)};

    f->storage = storage;
    s.stored = saved_handle(f, s.completed);
    s.reader = open_reader(f, s.stored, AT_CHECKPOINT(s.completed));
    s.tasks = start_manager(f, storage);
    for (size_t i = 0; i < COUNT(s.locations); i++)
        s.locations[i] = claim(f, storage, 2 + (int64_t)i);
    s.metadata = open_metadata(f, s.locations[2]);
    for (size_t i = 0; i < COUNT(s.outputs); i++) {
        s.outputs[i] = create_object(f, text(f, "output-%zu", i), 0);
        append_output(s.outputs[i], small_state(f, 1));
    }

    proxy_hold(r);
    s.streams[0] = stream_with(f, join_location(f, cramped, 2), s.two_parts);
    s.streams[1] = stream_with(f, s.locations[0], s.two_parts);
    s.streams[2] = stream_with(f, s.locations[0], small_state(f, 1));
    for (size_t i = 0; i < COUNT(s.uploading); i++)
        s.uploading[i] = finish(f, stream_with(f, s.locations[0], small_state(f, 1)), CKPT_NO_WAIT);
    return s;
}

static void
another_thread_cancels_each_kind_of_call(fixture *f)
{
#define LIST(table, function, may_publish, ...)                                                    \
    {#table "->" #function, call_##table##_##function, .publishes = (may_publish)},
    static caller callers[] = {BLOCKING_CALLS(LIST)};
    static stage s;
    test_proxy r = start_proxy(f);
    const char *early = NULL;

    s = set_stage(f, &r);
    alarm(HANG_S);
    for (caller *c = callers; c < callers + COUNT(callers); c++) {
        c->stage = &s;
        c->call = cancellable_call(f);
        assert_int_equal(pthread_create(&c->thread, NULL, make_call, c), 0);
    }
    for (caller *c = callers; c < callers + COUNT(callers); c++)
        assert_eventually(c->has_returned || is_asleep(f, c));
    for (caller *c = callers; c < callers + COUNT(callers); c++) {
        early = c->has_returned ? c->name : early;
        ckpt->cancel->trigger(c->call.cancel);
    }
    for (caller *c = callers; c < callers + COUNT(callers); c++)
        assert_int_equal(pthread_join(c->thread, NULL), 0);
    alarm(0);
    proxy_release(&r);

    if (early != NULL)
        fail_msg("%s returned before it was cancelled", early);
    for (const caller *c = callers; c < callers + COUNT(callers); c++)
        if (c->status != CKPT_CANCELLED && !(c->publishes && c->status == CKPT_OUTCOME_UNKNOWN))
            fail_msg("%s gave %s", c->name, ckpt->error->status_name(c->status));

    /* The teardown ends the proxy first, and the uploads' clean-up would wait for it. */
    for (size_t i = 0; i < COUNT(s.streams); i++)
        release(f, s.streams[i]);
}

const test_case cancel_tests[] = {
    ON_S3(another_thread_cancels_each_kind_of_call),
    END_OF_TESTS,
};
