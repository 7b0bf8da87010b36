/* Scenarios that save and restore a folder. They work on a job of their own, beside the trial's. */
#include "sweep.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TWO_CHUNKS (300 * KIB)

static const char *
local_path(const trial *t, const char *name)
{
    static char paths[2][PATH_MAX];
    static size_t turn;
    char *path = paths[turn++ % COUNT(paths)];

    (void)snprintf(path, PATH_MAX, "%s/%s", t->scratch, name);
    return path;
}

static ckpt_save_request
save_request(const trial *t)
{
    static const char *const meta[] = {"offset", "1", NULL};

    return (ckpt_save_request){sizeof(ckpt_save_request),
                               CKPT_SAVE_INCREMENTAL | CKPT_SAVE_COMPRESS, local_path(t, "source"),
                               .meta = meta};
}

static ckpt_restore_request
restore_request(const trial *t, const char *folder)
{
    return (ckpt_restore_request){sizeof(ckpt_restore_request),
                                  CKPT_RESTORE_DELTA | CKPT_RESTORE_SOUND,
                                  .folder = local_path(t, folder)};
}

/* Leaves a saved tree whose file has changed since, in its first chunk. */
static void
save_and_change(fixture *f, const trial *t)
{
    bytes older = copy_bytes(f, t->state.data, t->state.size);

    older.data[0] ^= 1;
    assert_int_equal(mkdir(local_path(t, "source"), 0700), 0);
    assert_int_equal(mkdir(local_path(t, "source/folder"), 0700), 0);
    write_file(local_path(t, "source/file"), older);
    memset(older.data, 0, older.size);
    write_file(local_path(t, "source/folder/zeros"), older);
    assert_int_equal(link(local_path(t, "source/file"), local_path(t, "source/folder/link")), 0);

    const ckpt_save_request request = save_request(t);
    SUCCEEDS(ckpt->tree->save, open_worker(f, "tree", NULL), &request, NULL, NULL, NULL);
    write_file(local_path(t, "source/file"), t->state);
}

static void
open_tree_job(trial *t)
{
    ckpt_config config = *t->config;

    config.job_id = "tree";
    ckpt->storage->close(t->storage);
    t->storage = NULL;
    STEP(t, ckpt->storage->open, &config, &t->storage);
}

static void
restore_to(fixture *f, const trial *t, const char *folder)
{
    const ckpt_restore_request request = restore_request(t, folder);
    ckpt_completed *completed = NULL;

    SUCCEEDS(ckpt->tree->restore, open_worker(f, "tree", NULL), &request, NULL, NULL, &completed);
    own(f, completed);
}

static bool
has_new_state(fixture *f, const trial *t, const char *name)
{
    if (access(local_path(t, name), F_OK) != 0)
        return false;

    bytes content = read_file(f, local_path(t, name));
    return same_bytes(content.data, content.size, t->state);
}

static void
try_saving(trial *t)
{
    const ckpt_save_request request = save_request(t);

    open_tree_job(t);
    PUBLISH(t, ckpt->tree->save, t->storage, &request, NULL, NULL, &t->completed);
}

static void
check_saved(fixture *f, const trial *t)
{
    restore_to(f, t, "target");
    assert_status_matches(t, has_new_state(f, t, "target/file"));
}

static void
save_tree(fixture *f)
{
    sweep(f, (scenario){TWO_CHUNKS, NULL, save_and_change, try_saving, check_saved});
}

static void
try_saving_a_part(trial *t)
{
    static const char *const names[] = {"part", NULL};
    ckpt_save_request request = save_request(t);
    ckpt_parts *parts = NULL;

    request.meta = NULL;
    open_tree_job(t);
    STEP(t, ckpt->tree->begin, t->storage, names, NULL, &parts);
    STEP(t, ckpt->tree->save_part, t->storage, ckpt->tree->ticket(parts), names[0], &request, NULL,
         NULL);
    PUBLISH(t, ckpt->tree->commit, parts, NULL, NULL, &t->completed);
    ckpt->tree->close(parts, NULL, NULL);
}

static void
check_part_saved(fixture *f, const trial *t)
{
    restore_to(f, t, "target");
    assert_status_matches(t, has_new_state(f, t, "target/part/file"));
}

static void
save_part(fixture *f)
{
    sweep(f, (scenario){TWO_CHUNKS, NULL, save_and_change, try_saving_a_part, check_part_saved});
}

static void
try_restoring(trial *t)
{
    const ckpt_restore_request request = restore_request(t, "source");

    open_tree_job(t);
    STEP(t, ckpt->tree->restore, t->storage, &request, NULL, NULL, &t->completed);
}

/* Whatever a failure has left, the next restore finishes the work. */
static void
check_restored(fixture *f, const trial *t)
{
    if (t->status != CKPT_OK)
        restore_to(f, t, "source");

    bytes restored = read_file(f, local_path(t, "source/folder/link"));
    restored.data[0] ^= 1;
    assert_same_bytes(restored, t->state);
}

static void
restore_over_a_tree(fixture *f)
{
    sweep(f, (scenario){TWO_CHUNKS, NULL, save_and_change, try_restoring, check_restored});
}

const test_case tree_scenarios[] = {
    ON_ALL_STORES(save_tree),
    ON_ALL_STORES(save_part),
    ON_ALL_STORES(restore_over_a_tree),
    END_OF_TESTS,
};
