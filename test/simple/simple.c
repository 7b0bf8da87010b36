#include "simple.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct ckpt_result *last_result;

/* The fixture does not know these types, but it does close FILEs, newest first. */
static void *
own_with(fixture *f, void *object, cookie_close_function_t *closer)
{
    FILE *file = fopencookie(object, "r", (cookie_io_functions_t){.close = closer});

    assert_non_null(file);
    own(f, file);
    return object;
}

static int
free_result(void *result)
{
    ckpt_result_free(result);
    return 0;
}

static int
close_job(void *job)
{
    ckpt_job_close(job);
    return 0;
}

static int
close_pending(void *pending)
{
    ckpt_pending_close(pending);
    return 0;
}

const struct ckpt_result *
check_result(fixture *f, ckpt_status expected, int status, const char *file, int line)
{
    const struct ckpt_result *result = own_with(f, last_result, free_result);
    const char *message = ckpt_result_message(result);

    last_result = NULL;
    _assert_true(result != NULL, "the call sets its result", file, line);
    _assert_true(status == expected,
                 text(f, "the status is %d, not %d: %s", status, expected, message), file, line);
    _assert_string_equal(ckpt_result_status(result), ckpt->error->status_name(status), file, line);
    if (status != CKPT_OK)
        _assert_true(message[0] != '\0' && ckpt_result_pointer(result) == NULL &&
                         ckpt_result_id(result) == -1 && ckpt_result_meta_name(result, 0) == NULL &&
                         ckpt_result_blob(result, NULL) == NULL,
                     "a failure has a message and no checkpoint", file, line);
    return result;
}

struct ckpt_job *
own_job(fixture *f, struct ckpt_job *job)
{
    return own_with(f, job, close_job);
}

struct ckpt_job *
new_job(fixture *f)
{
    struct ckpt_job *job;

    OK(f, ckpt_job_open, url_of(f, "job"), job_config(f, "job", NULL).options, 0, NULL, NULL, &job);
    return own_job(f, job);
}

struct ckpt_pending *
begin_parts(fixture *f, struct ckpt_job *job, const char *const *parts)
{
    struct ckpt_pending *pending;

    OK(f, ckpt_job_begin, job, parts, &pending);
    return own_with(f, pending, close_pending);
}

const char *
local(fixture *f, const char *name)
{
    return text(f, "%s/%s", f->scratch, name);
}

/* Hooks use it, so it does not touch what the fixture owns. */
bool
exists(fixture *f, const char *name)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/%s", f->scratch, name);
    return access(path, F_OK) == 0;
}

const char *
state_folder(fixture *f, const char *name, uint64_t seed)
{
    const char *folder = local(f, name);

    assert_true(mkdir(folder, S_IRWXU) == 0 || errno == EEXIST);
    write_file(text(f, "%s/state", folder), pattern(f, seed, STATE_SIZE));
    return folder;
}

void
assert_folder_has(fixture *f, const char *name, uint64_t seed)
{
    assert_same_bytes(read_file(f, text(f, "%s/state", local(f, name))),
                      pattern(f, seed, STATE_SIZE));
}

const struct ckpt_result *
save_seed(fixture *f, struct ckpt_job *job, uint64_t seed, unsigned keep)
{
    return OK(f, ckpt_job_save, job, state_folder(f, "source", seed), NULL, keep, 0);
}

void
assert_latest_has(fixture *f, uint64_t seed)
{
    OK(f, ckpt_job_restore, new_job(f), local(f, "latest"), NULL, NULL, 0);
    assert_folder_has(f, "latest", seed);
}

size_t
count_objects(fixture *f)
{
    return stored_keys(f, "job/").count - stored_keys(f, "job/_claims/").count;
}

void
inject(fixture *f, const char *fault)
{
    (void)unlink(local(f, "struck"));
    write_file(local(f, "fault"), copy_bytes(f, fault, strlen(fault)));
}

bool
has_struck(fixture *f)
{
    return exists(f, "struck");
}
