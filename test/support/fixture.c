#include "fixture.h"

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"
#include "inspector.h"

enum { POLL_INTERVAL_US = 20000, MAX_POLLS = 1500, MAX_OPEN_DIRECTORIES = 16 };

typedef struct possession {
    struct possession *next;
    void *object;
    possession_kind kind;
} possession;

void *
own_as(fixture *f, void *object, possession_kind kind)
{
    possession *entry = malloc(sizeof *entry);
    if (entry == NULL)
        abort();
    *entry = (possession){.next = f->possessions, .object = object, .kind = kind};
    f->possessions = entry;
    return object;
}

static void
release_entry(possession **link)
{
    possession entry = **link;

    free(*link);
    *link = entry.next;
    switch (entry.kind) {
    case OWN_MEMORY:
        free(entry.object);
        break;
    case OWN_FILE:
        (void)fclose(entry.object);
        break;
    case OWN_CANCEL:
        ckpt->cancel->free(entry.object);
        break;
    case OWN_STORAGE:
        ckpt->storage->close(entry.object);
        break;
    case OWN_LOCATION:
        ckpt->location->free(entry.object);
        break;
    case OWN_STREAM:
        ckpt->stream->close(entry.object);
        break;
    case OWN_METADATA:
        ckpt->metadata->close(entry.object);
        break;
    case OWN_COMPLETED:
        ckpt->completed->free(entry.object);
        break;
    case OWN_HANDLE:
        ckpt->handle->free(entry.object);
        break;
    case OWN_READER:
        ckpt->reader->close(entry.object);
        break;
    case OWN_TASKS:
        ckpt->tasks->free(entry.object);
        break;
    case OWN_SNAPSHOT:
        ckpt->snapshot->free(entry.object);
        break;
    case OWN_OUTPUT:
        ckpt->objects->close(entry.object);
        break;
    }
}

void
release(fixture *f, const void *object)
{
    for (possession **link = &f->possessions; *link != NULL; link = &(*link)->next) {
        if ((*link)->object == object) {
            release_entry(link);
            return;
        }
    }
    fail_msg("the fixture does not own %p", object);
}

void *
allocate(fixture *f, size_t size)
{
    void *memory = calloc(size > 0 ? size : 1, 1);
    if (memory == NULL)
        abort();
    return own(f, memory);
}

char *
text(fixture *f, const char *format, ...)
{
    char *result = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&result, format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    return own(f, result);
}

const char *
url_of(fixture *f, const char *key)
{
    return text(f, "%s/%s", f->root, key);
}

void
pause_or_give_up(unsigned polls, const char *condition, const char *file, int line)
{
    _assert_true(polls < MAX_POLLS, condition, file, line);
    usleep(POLL_INTERVAL_US);
}

void
fixture_join(fixture *f, store_kind store, const char *scratch)
{
    const char *prefix = strrchr(scratch, '/') + 1;

    f->store = store;
    f->scratch = scratch;
    if (store == STORE_MEM)
        f->root = text(f, "mem://%s/jobs", prefix);
    else if (store == STORE_FILE)
        f->root = text(f, "file://%s/jobs", scratch);
    else
        f->root = text(f, "%s/%s", getenv("CKPT_TEST_S3_URL"), prefix);
    f->storage = open_job(f, "job", NULL);
}

void
fixture_start(fixture *f, store_kind store)
{
    const char *variable = getenv("TMPDIR");
    char *parent = realpath(variable != NULL ? variable : P_tmpdir, NULL);
    uint64_t random = 0;

    assert_non_null(own(f, parent));
    assert_int_equal(getrandom(&random, sizeof random, 0), sizeof random);
    const char *scratch = text(f, "%s/ckpt-test-%016" PRIx64, parent, random);
    assert_int_equal(mkdir(scratch, S_IRWXU), 0);
    fixture_join(f, store, scratch);
}

void
fixture_leave(fixture *f)
{
    while (f->possessions != NULL)
        release_entry(&f->possessions);
}

static int
remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void
fixture_end(fixture *f)
{
    if (f->peer > 0) {
        kill(f->peer, SIGKILL);
        waitpid(f->peer, NULL, 0);
    }

    /* Close the storages before deleting what they wrote. That frees `scratch` and `root`, so a
     * second fixture keeps copies of them. */
    fixture sweeper = {.store = f->store};
    sweeper.scratch = text(&sweeper, "%s", f->scratch);
    sweeper.root = text(&sweeper, "%s", f->root);
    fixture_leave(f);

    if (sweeper.store == STORE_S3) {
        key_list left = stored_keys(&sweeper, "");
        for (size_t i = 0; i < left.count; i++)
            stored_delete(&sweeper, left.keys[i]);
    }
    int result = nftw(sweeper.scratch, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    fixture_leave(&sweeper);
    assert_int_equal(result, 0);
}
