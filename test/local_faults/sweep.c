/*
 * sweep FAULT ROUNDS mem|file|s3 [FILTER]
 *
 * FAULT is memory, threads, full-disk, write-error, io-error or kill. With ROUNDS at 0 it strikes
 * at every call of every scenario, in each of two manners. Otherwise it strikes at about that many,
 * evenly spread.
 */
#include "sweep.h"

#include "support/process.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_S = 60, EXIT_USAGE = 2 };

typedef struct family {
    const char *name;
    fault first; /* The sweep uses this manner, then the next in the enum. */
    ckpt_status status;
} family;

static const family families[] = {
    {"memory", {CALL_ALLOCATE, ENOMEM, FAIL_ONCE, 0}, CKPT_NO_MEMORY},
    {"threads", {CALL_START_THREAD, EAGAIN, FAIL_ONCE, 0}, CKPT_NO_MEMORY},
    {"full-disk", {CALL_CHANGE_FILE, ENOSPC, FAIL_ONCE, 0}, CKPT_IO},
    {"write-error", {CALL_CHANGE_FILE, EIO, FAIL_ONCE, 0}, CKPT_IO},
    {"io-error", {CALL_CHANGE_FILE | CALL_READ_FILE, EIO, FAIL_ONCE, 0}, CKPT_IO},
    {"kill", {CALL_CHANGE_FILE, 0, KILL_BEFORE, 0}, CKPT_OK},
};

static const family *chosen;
static size_t max_rounds;
static size_t strikes;
static char round_in_progress[1024];

const ckpt_plugin *ckpt_plugin_v1(void);

WRAP(bool, load_plugin, void)
{
    ckpt = ckpt_plugin_v1();
    return true;
}

/* Shorten sleeps to 1 ms: dispose waits for a live holder, and these rounds never have one. */
WRAP(ckpt_status, ckpt_sleep, uint64_t duration_ms, const void *deadline, ckpt_error **error)
{
    return real_ckpt_sleep(duration_ms > 0, deadline, error);
}

void
end_step(trial *t, const char *step, bool publishes, ckpt_status status)
{
    bool is_allowed = status == chosen->status || (publishes && status == CKPT_OUTCOME_UNKNOWN);

    EXPECT(t, ckpt->error->status(t->error) == status);
    EXPECT(t, status == CKPT_OK || (is_allowed && injector_has_struck()));
    if (publishes && status == CKPT_OK)
        disk_note_acknowledgement();
    t->status = status;
    t->step = step;
    (void)snprintf(t->message, sizeof t->message, "%s", ckpt->error->message(t->error));
    ckpt->error->free(t->error);
    t->error = NULL;
}

bool
must_settle(trial *t)
{
    if (t->status != CKPT_OUTCOME_UNKNOWN)
        return false;
    injector_lift();
    t->status = CKPT_OK;
    return true;
}

void
expect_settled(trial *t)
{
    if (t->status == CKPT_OUTCOME_UNKNOWN && t->manner == FAIL_ONCE && !t->wrong)
        t->wrong = "the repeat settles it";
}

void
assert_status_matches(const trial *t, bool is_published)
{
    if (t->status != CKPT_OUTCOME_UNKNOWN)
        assert_int_equal(is_published, t->status == CKPT_OK);
}

bool
same_bytes(const void *data, size_t size, bytes expected)
{
    return size == expected.size && memcmp(data, expected.data, size) == 0;
}

const char *
trial_url(const trial *t, const char *key)
{
    static char urls[2][PATH_MAX];
    static size_t turn;
    char *url = urls[turn++ % COUNT(urls)];

    (void)snprintf(url, PATH_MAX, "%s/%s", t->root, key);
    return url;
}

static void
run_trial(trial *t, const scenario *work, const ckpt_config *config, fault planned)
{
    t->manner = planned.manner;
    injector_start(planned);
    STEP(t, ckpt->storage->open, config, &t->storage);
    work->attempt(t);

    ckpt->objects->close(t->output);
    ckpt->snapshot->free(t->snapshot);
    ckpt->tasks->free(t->tasks);
    ckpt->reader->close(t->reader);
    ckpt->handle->free(t->original);
    ckpt->handle->free(t->handle);
    ckpt->completed->free(t->completed);
    ckpt->metadata->close(t->metadata);
    ckpt->stream->close(t->stream);
    ckpt->location->free(t->location);
    ckpt->storage->close(t->storage);
    injector_stop();
}

static void
run_killed_trial(trial *t, const scenario *work, const ckpt_config *config, fault planned)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        alarm(HANG_S);
        run_trial(t, work, config, planned);
        _exit(t->status != CKPT_OK || t->wrong != NULL);
    }
    EXPECT(t, child > 0 && waitpid(child, &status, 0) == child);
    EXPECT(t, status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    t->status = status == 0 ? CKPT_OK : CKPT_OUTCOME_UNKNOWN;
    strikes += status != 0;
}

static void
describe_round(fault planned, const trial *t)
{
    static const char *const manners[] = {"once at", "from", "before", "after"};

    (void)snprintf(round_in_progress, sizeof round_in_progress, "# %s %s call %zu: %s gave %s %s\n",
                   chosen->name, manners[planned.manner], planned.at, t->step,
                   ckpt->error->status_name(t->status), t->message);
}

static void
report_unfinished_round(void)
{
    if (write(STDERR_FILENO, round_in_progress, strlen(round_in_progress)) >= 0)
        round_in_progress[0] = '\0';
}

static void
end_hang(int number)
{
    report_unfinished_round();
    (void)raise(number);
}

/* Whatever happened in the trial, the store must be usable and checkpoint 2 disposable. */
static void
assert_recovers(fixture *f, const trial *t)
{
    const listing *found = list_checkpoints(f, NULL);

    for (size_t i = 0; i < found->count; i++) {
        const ckpt_checkpoint_info *info = &found->entries[i];

        assert_false(info->flags & CKPT_CHECKPOINT_DAMAGED);
        if (info->flags & CKPT_CHECKPOINT_COMPLETE)
            assert_restores(f, resolve(f, info->pointer), info->id == 1 ? t->old_state : t->state);
    }
    dispose_id(f, 2);
    assert_nothing_stored(f, "job/chk-2/");
    assert_restores(f, latest(f, NULL), t->old_state);
}

/* Runs one trial and returns how many calls it made. The fixture is empty before and after. */
static size_t
play_round(fixture *f, const scenario *work, trial t, fault planned)
{
    fixture lasting = {0};
    const char *scratch = text(&lasting, "%s", f->scratch);

    alarm(HANG_S);
    describe_round(planned, &t);
    lasting.root = t.root = text(&lasting, "%s", f->root);
    ckpt_config config = job_config(&lasting, "job", work->options);
    t.scratch = scratch;
    t.config = &config;
    assert_int_equal(ftruncate(t.target, 0), 0);
    save(f, f->storage, 1, t.old_state);
    if (work->prepare != NULL)
        work->prepare(f, &t);

    /* Close every other storage, or its threads could hit the fault. */
    fixture_leave(f);
    heap_forget();
    disk_forget();
    size_t descriptors = count_descriptors();
    if (planned.manner >= KILL_BEFORE && planned.at > 0) {
        run_killed_trial(&t, work, &config, planned);
    } else {
        run_trial(&t, work, &config, planned);
        strikes += injector_has_struck();
    }
    size_t descriptors_after = count_descriptors();
    describe_round(planned, &t);
    fixture_join(f, f->store, scratch);

    if (t.wrong != NULL || disk_breach() != NULL)
        fail_msg("%s", t.wrong != NULL ? t.wrong : disk_breach());
    assert_int_equal(descriptors_after, descriptors);
    if (work->check != NULL)
        work->check(f, &t);
    assert_recovers(f, &t);

    /* Empty the memory store first, or its objects would count as leaks. */
    if (f->store == STORE_MEM)
        SUCCEEDS(ckpt->objects->remove_prefix, f->storage, f->root, NULL, NULL);
    assert_int_equal(heap_live_blocks(), 0);

    fixture_end(f);
    fixture_leave(&lasting);
    fixture_start(f, f->store);
    round_in_progress[0] = '\0';
    alarm(0);
    return injector_calls();
}

void
sweep(fixture *f, scenario work)
{
    fixture inputs = {.scratch = f->scratch};
    fault planned = chosen->first;
    trial t = {.step = "no step"};

    report_unfinished_round();
    t.old_state = small_state(&inputs, 1);
    t.state = pattern(&inputs, 2, work.state_size);
    t.buffer = pattern(&inputs, 3, work.state_size + 1);
    t.source = temporary_file(&inputs, t.state);
    t.target = temporary_file(&inputs, pattern(&inputs, 0, 0));

    size_t calls = play_round(f, &work, t, planned);
    size_t stride = max_rounds > 0 ? calls / max_rounds + 1 : 1;
    for (size_t half = 0; half < 2; half++, planned.manner++)
        for (planned.at = (half + 1) * stride / 3 + 1; planned.at <= calls; planned.at += stride)
            play_round(f, &work, t, planned);
    fixture_leave(&inputs);
}

int
main(int argc, char **argv)
{
    static const topic topics[] = {
        {"checkpoints", checkpoint_scenarios},
        {"records", record_scenarios},
        {"trees", tree_scenarios},
    };

    for (size_t i = 0; argc > 3 && i < COUNT(families); i++)
        if (strcmp(argv[1], families[i].name) == 0)
            chosen = &families[i];
    if (chosen == NULL || !heap_install_hooks()) {
        print_error("usage: %s FAULT ROUNDS mem|file|s3 [FILTER]\n", argv[0]);
        return EXIT_USAGE;
    }
    max_rounds = strtoul(argv[2], NULL, 10);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_hang, .sa_flags = (int)SA_RESETHAND},
              NULL);

    argv[2] = argv[0];

    /* The model of the disk is the store's, and does not fit a local tree's files. */
    size_t count = chosen == &families[0] ? COUNT(topics) : COUNT(topics) - 1;
    int status = run_topics(topics, count, argc - 2, argv + 2);
    report_unfinished_round();
    printf("# the fault struck in %zu rounds\n", strikes);
    return strikes > 0 ? status : EXIT_FAILURE;
}
