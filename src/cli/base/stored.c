/* Wraps the plugin's calls that look up checkpoints and objects. */
#include "cli/base/stored.h"

#include "cli/base/clock.h"

enum { FIRST_PAUSE_MS = 64, LAST_PAUSE_MS = 1024 };

ckpt_status
stored_resolve(cli_session *session, const char *pointer, ckpt_completed **completed,
               cli_failure *failure)
{
    return ckpt->storage->resolve(session->storage, pointer, &session->call, completed,
                                  &failure->cause);
}

ckpt_status
stored_latest(cli_session *session, const char *url, ckpt_completed **completed,
              cli_failure *failure)
{
    return ckpt->storage->latest(session->storage, url, &session->call, completed, &failure->cause);
}

ckpt_status
stored_size(cli_session *session, const char *url, uint64_t *size, cli_failure *failure)
{
    ckpt_object_info info = {.size = sizeof info};
    ckpt_status status =
        ckpt->objects->stat(session->storage, url, 0, &session->call, &info, &failure->cause);

    *size = info.length;
    return status;
}

ckpt_status
stored_open_metadata(cli_session *session, const ckpt_completed *completed, ckpt_reader **reader,
                     cli_failure *failure)
{
    const ckpt_origin origin = {.size = sizeof origin, .completed = completed};
    ckpt_handle *handle = NULL;
    ckpt_status status = ckpt->completed->metadata(completed, &handle, &failure->cause);

    *reader = NULL;
    if (status == CKPT_OK)
        status = ckpt->handle->open(handle, &origin, &session->call, reader, &failure->cause);
    ckpt->handle->free(handle);
    return status;
}

static ckpt_status
look_again(cli_session *session, const ckpt_checkpoint_info *before, cli_failure *failure)
{
    ckpt_completed *again = NULL;
    ckpt_status status = stored_resolve(session, before->pointer, &again, failure);

    if (status == CKPT_OK && (ckpt->completed->info(again)->time_ms != before->time_ms ||
                              ckpt->completed->info(again)->bytes != before->bytes))
        status = fail(failure, CKPT_NOT_FOUND, "another checkpoint has taken its place");
    ckpt->completed->free(again);
    return status;
}

ckpt_status
stored_confirm(cli_session *session, const ckpt_completed *completed, cli_failure *failure)
{
    const ckpt_checkpoint_info *before = ckpt->completed->info(completed);
    bool should_wait =
        (before->flags & CKPT_CHECKPOINT_MANIFEST) == 0 && !session->has_confirmed_damage;
    ckpt_status status = look_again(session, before, failure);

    for (unsigned pause_ms = FIRST_PAUSE_MS;
         status == CKPT_OK && should_wait && pause_ms <= LAST_PAUSE_MS; pause_ms *= 2) {
        clock_sleep_ms(pause_ms);
        status = look_again(session, before, failure);
    }
    session->has_confirmed_damage |= status == CKPT_OK;
    return status;
}

typedef struct visitor {
    stored_fn visit;
    stored_opened_fn visit_opened;
    void *context;
    ckpt_status status;
    cli_failure *failure;
} visitor;

static int
visit_one(void *context, const ckpt_checkpoint_info *info)
{
    visitor *each = context;

    each->status = each->visit(each->context, info, each->failure);
    return each->status != CKPT_OK;
}

static int
visit_one_opened(void *context, const ckpt_checkpoint_info *info, ckpt_completed *completed)
{
    visitor *each = context;

    each->status = each->visit_opened(each->context, info, completed, each->failure);
    return each->status != CKPT_OK;
}

static ckpt_status
walk(cli_session *session, const char *url, visitor *each)
{
    ckpt_error *error = NULL;
    ckpt_status status =
        each->visit != NULL
            ? ckpt->storage->list(session->storage, url, visit_one, each, &session->call, &error)
            : ckpt->storage->list_opened(session->storage, url, visit_one_opened, each,
                                         &session->call, &error);

    if (each->status != CKPT_OK) {
        ckpt->error->free(error);
        return each->status;
    }
    each->failure->cause = error;
    return status;
}

ckpt_status
stored_each(cli_session *session, const char *url, stored_fn visit, void *context,
            cli_failure *failure)
{
    return walk(session, url, &(visitor){visit, NULL, context, CKPT_OK, failure});
}

ckpt_status
stored_each_opened(cli_session *session, const char *url, stored_opened_fn visit, void *context,
                   cli_failure *failure)
{
    return walk(session, url, &(visitor){NULL, visit, context, CKPT_OK, failure});
}

bool
stored_is_unreadable(ckpt_status status)
{
    return status == CKPT_DAMAGED || status == CKPT_UNSUPPORTED || status == CKPT_TOO_LARGE;
}
