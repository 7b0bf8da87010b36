#include "checkpoint/claim/lease.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

enum { RENEWALS_PER_LEASE = 10 };

struct ckpt_lease {
    ckpt_store *store;
    char *claim_url;
    char *renewal_url;
    ckpt_token token;
    ckpt_claim claim;

    ckpt_work work;
    ckpt_op op;
    ckpt_body body;
    uint64_t sent_ms;

    ckpt_monitor monitor;
    uint64_t renewed_ms; /* When the last timely, successful renewal was sent. */
    bool renewing;       /* `work` is scheduled or `op` is in flight. */
    atomic_bool stopped;
};

/* Counts only three quarters of the lease, as a margin for clocks that run at different rates. */
static bool
is_unbroken(const ckpt_lease *lease)
{
    return ckpt_clock_ms() < lease->renewed_ms + lease->store->options->claim_lease_ms / 4 * 3;
}

static void
plan_renewal(ckpt_lease *lease)
{
    lease->renewing = !lease->stopped && is_unbroken(lease);
    if (lease->renewing)
        ckpt_workers_post(lease->store->timers, &lease->work,
                          lease->store->options->claim_lease_ms / RENEWALS_PER_LEASE);
    ckpt_notify(&lease->monitor);
}

static void
renewal_ended(ckpt_op *op)
{
    ckpt_lease *lease = op->context;

    if (op->error && !lease->stopped)
        ckpt_log(lease->store->observer, CKPT_LOG_WARNING, "renewing a claim: %s",
                 op->error->message);
    ckpt_lock(&lease->monitor);
    CKPT_ASSERT(lease->renewing && lease->sent_ms >= lease->renewed_ms);
    if (!op->error && is_unbroken(lease))
        lease->renewed_ms = lease->sent_ms;
    ckpt_op_clear(op);
    plan_renewal(lease);
    ckpt_unlock(&lease->monitor);
}

static void
renew(void *context)
{
    ckpt_lease *lease = context;

    lease->sent_ms = ckpt_clock_ms();
    lease->body = ckpt_body_of(NULL, 0);
    lease->op = (ckpt_op){
        .kind = CKPT_OP_PUT,
        .url = lease->renewal_url,
        .body = &lease->body,
        .deadline_ms = lease->sent_ms + lease->store->options->claim_lease_ms / 4,
        .urgent = true,
        .cancelled = &lease->stopped,
        .done = renewal_ended,
        .context = lease,
    };
    ckpt_store_submit(lease->store, &lease->op);
}

static ckpt_status
check_released(const void *terms, const ckpt_op *found, const ckpt_deadline *deadline,
               ckpt_error **error)
{
    (void)terms, (void)deadline;
    return found->data.length == 0
               ? CKPT_OK
               : ckpt_fail(error, CKPT_CONFLICT, "another holds %s", found->url);
}

ckpt_status
ckpt_lease_take(ckpt_storage *storage, const char *job, int64_t id, bool may_reuse,
                const ckpt_token *token, const ckpt_deadline *deadline, ckpt_lease **lease,
                ckpt_error **error)
{
    ckpt_store *store = storage->store;
    ckpt_claim terms = {.state = CKPT_CLAIM_HELD,
                        .lease_ms = storage->options.claim_lease_ms,
                        .has_epoch = true,
                        .epoch = ckpt_epoch_in(storage, job)};
    ckpt_lease *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    memcpy(terms.process, storage->identity, sizeof terms.process);
    made->store = store;
    made->claim_url = ckpt_claim_url(job, id);
    made->renewal_url =
        made->claim_url ? ckpt_format("%s" CKPT_LEASE_SUFFIX, made->claim_url) : NULL;
    made->work = (ckpt_work){.run = renew, .context = made};
    made->renewed_ms = ckpt_clock_ms();
    ckpt_monitor_init(&made->monitor);

    ckpt_token_object claim = {made->claim_url, ckpt_claim_render, &terms, CKPT_CLAIM_SIZE_LIMIT,
                               may_reuse ? check_released : NULL};
    ckpt_status status = made->renewal_url ? CKPT_OK : ckpt_no_memory(error);
    if (token)
        made->token = *token;
    else if (status == CKPT_OK)
        status = ckpt_random_hex(made->token.writer, CKPT_WRITER_DIGITS, error);
    made->token.varies_writer = !made->token.superseded[0];
    if (status == CKPT_OK)
        status = ckpt_token_put(store, &claim, &made->token, deadline, error);
    if (status != CKPT_OK) {
        ckpt_lease_free(made);
        return status;
    }
    CKPT_ASSERT(ckpt_same_writer(made->token.landed, made->token.writer));
    made->claim = terms;
    memcpy(made->claim.token, made->token.landed, CKPT_TOKEN_SIZE);
    memcpy(made->claim.object.etag, made->token.etag, CKPT_ETAG_SIZE);
    ckpt_lock(&made->monitor);
    plan_renewal(made);
    ckpt_unlock(&made->monitor);
    *lease = made;
    return CKPT_OK;
}

const char *
ckpt_lease_url(const ckpt_lease *lease)
{
    return lease->claim_url;
}

const ckpt_token *
ckpt_lease_token(const ckpt_lease *lease)
{
    return &lease->token;
}

const ckpt_claim *
ckpt_lease_claim(const ckpt_lease *lease)
{
    return &lease->claim;
}

bool
ckpt_lease_is_unbroken(ckpt_lease *lease)
{
    ckpt_lock(&lease->monitor);
    bool unbroken = is_unbroken(lease);
    ckpt_unlock(&lease->monitor);
    return unbroken;
}

ckpt_status
ckpt_lease_compare(const ckpt_lease *lease, const ckpt_claim *claim, ckpt_error **error)
{
    /* An empty token would match an absent or released claim. */
    CKPT_ASSERT(lease->token.landed[0] != '\0');
    if (claim->state == CKPT_CLAIM_HELD && strcmp(claim->token, lease->token.landed) == 0)
        return CKPT_OK;
    return ckpt_fail(error, CKPT_CONFLICT,
                     "the claim %s is no longer ours: its location was disposed or collected",
                     lease->claim_url);
}

void
ckpt_lease_stop(ckpt_lease *lease)
{
    if (!lease)
        return;
    ckpt_lock(&lease->monitor);
    lease->stopped = true;
    if (ckpt_workers_withdraw(lease->store->timers, &lease->work))
        lease->renewing = false;
    while (lease->renewing)
        ckpt_wait(&lease->monitor, NULL, NULL);
    ckpt_unlock(&lease->monitor);
}

void
ckpt_lease_free(ckpt_lease *lease)
{
    if (!lease)
        return;
    ckpt_lease_stop(lease);
    CKPT_ASSERT(!lease->renewing);
    ckpt_monitor_destroy(&lease->monitor);
    free(lease->claim_url);
    free(lease->renewal_url);
    free(lease);
}
