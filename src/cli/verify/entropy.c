/* For BASE/_entropy_/JOB, Flink puts `_metadata` in BASE/JOB/chk-N and state in
 * BASE/x1y2/JOB/chk-N. */
#include "cli/verify/entropy.h"

#include "cli/base/stored.h"
#include "cli/base/url.h"
#include "cli/verify/inventory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ckpt_status
try_owner(cli_session *session, const char *pointer, const char *folder, bool *is_owner,
          cli_failure *failure)
{
    ckpt_completed *completed = NULL;
    inventory found = {0};
    ckpt_status status = stored_resolve(session, pointer, &completed, failure);

    if (status == CKPT_OK)
        status = inventory_take(session, completed, &found, failure);
    for (size_t i = 0; status == CKPT_OK && i < found.file_count; i++)
        *is_owner |= url_below(found.files[i].object.url, folder) != NULL;
    inventory_clear(&found);
    ckpt->completed->free(completed);

    /* A guess may well lead where the caller has no business. On disk, that is an I/O error. */
    if (status == CKPT_NOT_FOUND || status == CKPT_INVALID || status == CKPT_DENIED ||
        (status == CKPT_IO && url_is_local(pointer)) || stored_is_unreadable(status))
        return failure_dismiss(failure);
    return status;
}

ckpt_status
entropy_find_owner(cli_session *session, const char *folder, char **owner, cli_failure *failure)
{
    const char *place = url_path(folder);
    const char *slash = url_is_local(folder) ? place - 1 : strchr(place, '/');

    *owner = NULL;
    for (const char *next; slash != NULL && (next = strchr(slash + 1, '/')) != NULL; slash = next) {
        bool is_owner = false;
        char *pointer;

        if (asprintf(&pointer, "%.*s%s", (int)(slash - folder), folder, next) < 0)
            return fail_no_memory(failure);

        ckpt_status status = try_owner(session, pointer, folder, &is_owner, failure);
        if (is_owner) {
            *owner = pointer;
            return CKPT_OK;
        }
        free(pointer);
        if (status != CKPT_OK)
            return status;
    }
    return CKPT_OK;
}
