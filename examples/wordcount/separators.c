/* Keeps the separators in a cluster snapshot, which is written once and outlives checkpoints. */
#include "separators.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "storage.h"

static int
take(void *context, const void **data, size_t *length)
{
    char **separators = context;

    *data = *separators;
    *length = strlen(*separators);
    return 0;
}

static int
restore(void *context, const void *data, size_t length)
{
    char **separators = context;

    free(*separators);
    *separators = strndup(data, length);
    return *separators != NULL ? 0 : ENOMEM;
}

char *
separators_agree(ckpt_storage *storage, const char *extra)
{
    char *separators;
    const ckpt_snapshot_plan plan = {
        .size = sizeof plan,
        .cluster_id = "wordcount",
        .context = (void *)&separators,
        .restore = restore,
        .take = take,
    };
    ckpt_snapshot *snapshot;
    ckpt_error *error = NULL;

    if (asprintf(&separators, " \t\n\v\f\r%s", extra) < 0)
        err(EXIT_FAILURE, "reading the separators");
    require(ckpt->snapshot->restore_or_take(storage, &plan, NULL, &snapshot, &error), &error);

    /* No word may be counted by rules that the next run might not find. */
    require(ckpt->snapshot->wait(snapshot, NULL, &error), &error);
    ckpt->snapshot->free(snapshot);
    return separators;
}
