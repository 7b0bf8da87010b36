#include "cli/mirror/heirs.h"

#include "cli/base/stored.h"
#include "cli/base/url.h"
#include "cli/gc/references.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* As gc's grace period: so long may a job take to complete its first checkpoint. */
enum { MAX_SEARCHES = 10, STARTING_S = 24 * 60 * 60 };

typedef struct search {
    ckpt_inquiry inquiry; /* First member, so that the pointer to it can be cast to this. */
    mirror_heirs *heirs;

    /* The job whose checkpoints are being visited. */
    char job[CKPT_URL_SIZE];
    bool is_standby;
    bool has_complete;
    bool has_recent;
} search;

static ckpt_status
note_reference(ckpt_inquiry *inquiry, const char *url, uint64_t least, uint64_t most,
               uint32_t flags)
{
    mirror_heirs *heirs = ((search *)inquiry)->heirs;

    (void)least, (void)most;
    if (heirs->count == heirs->room) {
        heir_reference *grown = reallocarray(heirs->references, 2 * heirs->room + 1, sizeof *grown);

        if (grown == NULL)
            return CKPT_NO_MEMORY;
        heirs->references = grown;
        heirs->room = 2 * heirs->room + 1;
    }
    heirs->references[heirs->count] = (heir_reference){strdup(url), flags};
    return heirs->references[heirs->count++].url != NULL ? CKPT_OK : CKPT_NO_MEMORY;
}

/* A job that has only begun its first checkpoint does not show yet what it was restored from. */
static ckpt_status
end_job(search *state, cli_failure *failure)
{
    char ledger[CKPT_URL_SIZE + sizeof "/_mirror"];
    uint64_t size;

    if (!state->has_recent || state->has_complete)
        return CKPT_OK;
    snprintf(ledger, sizeof ledger, "%s/_mirror", state->job);

    ckpt_status status = stored_size(state->heirs->target, ledger, &size, failure);
    if (status != CKPT_NOT_FOUND)
        return status;
    failure_clear(failure);
    return fail(failure, CKPT_CONFLICT, "the job '%s' is starting, perhaps from this standby",
                state->job);
}

static void
begin_job(search *state, const char *url)
{
    const mirror_jobs *jobs = state->heirs->jobs;

    snprintf(state->job, sizeof state->job, "%s", url);
    state->is_standby = state->has_complete = state->has_recent = false;
    for (size_t i = 0; !state->is_standby && i < jobs->count; i++)
        state->is_standby =
            jobs->items[i].standby != NULL && strcmp(jobs->items[i].standby, url) == 0;
}

static ckpt_status
visit(void *context, const ckpt_checkpoint_info *info, cli_failure *failure)
{
    search *state = context;
    ckpt_status status = CKPT_OK;

    if (strcmp(state->job, info->job_url) != 0 && (status = end_job(state, failure)) == CKPT_OK)
        begin_job(state, info->job_url);
    if (status != CKPT_OK || state->is_standby)
        return status;

    bool is_complete = (info->flags & CKPT_CHECKPOINT_COMPLETE) != 0;
    state->has_complete |= is_complete;
    state->has_recent |= info->id >= 0 && info->time_ms / 1000 > time(NULL) - STARTING_S;
    if (!is_complete || (info->flags & CKPT_CHECKPOINT_DECLARED) != 0)
        return CKPT_OK;

    state->inquiry = (ckpt_inquiry){sizeof state->inquiry, info->pointer, .add = note_reference};
    status = gc_give_references(state->heirs->target, &state->inquiry);
    return status == CKPT_OK
               ? status
               : fail(failure, status, "reading '%s': %s", info->pointer, state->inquiry.message);
}

/* A checkpoint that vanishes has a successor, which the listing may have missed. */
static void
search_target(mirror_heirs *heirs)
{
    cli_failure failure = {0};

    heirs->is_searched = true;
    heirs->status = CKPT_NOT_FOUND;
    for (int i = 0; heirs->status == CKPT_NOT_FOUND && i < MAX_SEARCHES; i++) {
        search state = {.heirs = heirs};

        failure_clear(&failure);
        heirs->status = stored_each(heirs->target, heirs->target->command->operands[1], visit,
                                    &state, &failure);
        if (heirs->status == CKPT_OK)
            heirs->status = end_job(&state, &failure);
    }
    if (heirs->status == CKPT_NOT_FOUND)
        heirs->status = CKPT_CONFLICT;
    heirs->message = failure_message(&failure);
    failure_clear(&failure);
}

ckpt_status
mirror_heirs_give(mirror_heirs *heirs, ckpt_inquiry *inquiry)
{
    if (!heirs->is_searched)
        search_target(heirs);

    ckpt_status status = heirs->status;
    if (heirs->message != NULL)
        snprintf(inquiry->message, sizeof inquiry->message, "%s", heirs->message);
    for (size_t i = 0; status == CKPT_OK && i < heirs->count; i++) {
        const heir_reference *each = &heirs->references[i];

        if (url_below(each->url, inquiry->pointer) != NULL)
            status = inquiry->add(inquiry, each->url, 0, UINT64_MAX, each->flags);
    }
    return status;
}

void
mirror_heirs_clear(mirror_heirs *heirs)
{
    while (heirs->count > 0)
        free(heirs->references[--heirs->count].url);
    free(heirs->references);
    free(heirs->message);
}
