#include "tree/ticket.h"

#include "base/digest.h"
#include "checkpoint/claim/claim.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"
#include "tree/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void
ckpt_ticket_format(const ckpt_ticket *ticket, char text[CKPT_TICKET_SIZE])
{
    (void)snprintf(text, CKPT_TICKET_SIZE, "%" PRId64 "-%s", ticket->id, ticket->writer);
}

/* A ticket often arrives as a line, so blanks after it do not count. */
ckpt_status
ckpt_ticket_parse(const char *text, ckpt_ticket *ticket, ckpt_error **error)
{
    const char *rest = ckpt_scan_id(text, &ticket->id);

    if (!rest || *rest++ != '-' || strspn(rest, "0123456789abcdef") != CKPT_TICKET_DIGITS ||
        rest[CKPT_TICKET_DIGITS + strspn(rest + CKPT_TICKET_DIGITS, " \t\r\n")] != '\0')
        return ckpt_tree_fail(error, CKPT_INVALID,
                              "'%.100s' is not the ticket of a pending checkpoint", text);
    ckpt_text_copy(ticket->writer, sizeof ticket->writer, rest);
    return CKPT_OK;
}

ckpt_status
ckpt_check_part_name(const char *name, ckpt_error **error)
{
    if (strlen(name) <= TREE_MAX_NAME && !strchr(name, '/') && ckpt_tree_is_plain_path(name))
        return CKPT_OK;
    return ckpt_tree_fail(
        error, CKPT_INVALID,
        "a part is named like a folder, in 1 to %d bytes with no '/', and not '%.300s'",
        TREE_MAX_NAME, name);
}

ckpt_status
ckpt_ticket_object(const ckpt_ticket *ticket, const char *part, char name[CKPT_NAME_DIGITS + 1],
                   ckpt_error **error)
{
    char hash[CKPT_SHA256_HEX];
    ckpt_status status = ckpt_sha256_hex(part, strlen(part), hash, error);

    (void)snprintf(name, CKPT_NAME_DIGITS + 1, "%s%.*s", ticket->writer,
                   CKPT_NAME_DIGITS - CKPT_TICKET_DIGITS, hash);
    return status;
}

/* A claim stays held after its commit, so it does not show that the ticket has been used. */
static ckpt_status
check_uncommitted(const ckpt_tree_call *call, const ckpt_ticket *ticket, ckpt_error **error)
{
    const char *job = call->storage->job_url;
    ckpt_op op = {.kind = CKPT_OP_STAT,
                  .url = ckpt_format("%s/" CKPT_CHECKPOINT_PREFIX "%" PRId64 "/" CKPT_METADATA, job,
                                     ticket->id)};
    ckpt_error *failure = NULL;
    ckpt_status status = op.url
                             ? ckpt_store_run(call->storage->store, &op, call->deadline, &failure)
                             : ckpt_no_memory(&failure);

    if (status == CKPT_OK)
        status = ckpt_fail(error, CKPT_CONFLICT,
                           "checkpoint %" PRId64 " of %s is not pending: it has been committed",
                           ticket->id, job);
    else
        status = status == CKPT_NOT_FOUND ? CKPT_OK : ckpt_error_copy(failure, error);
    ckpt_error_free(failure);
    ckpt_ops_release(&op, 1);
    return status;
}

ckpt_status
ckpt_ticket_check(const ckpt_tree_call *call, const ckpt_ticket *ticket, ckpt_error **error)
{
    const char *job = call->storage->job_url;
    char *url = ckpt_claim_url(job, ticket->id);
    ckpt_claim claim;
    ckpt_status status =
        url ? ckpt_claim_read(call->storage->store, url, &claim, call->deadline, error)
            : ckpt_no_memory(error);

    free(url);
    if (status == CKPT_OK &&
        !(claim.state == CKPT_CLAIM_HELD && ckpt_starts_with(claim.token, ticket->writer)))
        return ckpt_fail(error, CKPT_CONFLICT,
                         "checkpoint %" PRId64
                         " of %s is not pending: it was given up, or the ticket is another job's",
                         ticket->id, job);
    return status == CKPT_OK ? check_uncommitted(call, ticket, error) : status;
}

ckpt_status
ckpt_ticket_hand_in(const ckpt_tree_call *call, const ckpt_ticket *ticket, const char *part,
                    const ckpt_buffer *records, ckpt_error **error)
{
    ckpt_store *store = call->storage->store;
    char name[CKPT_NAME_DIGITS + 1];
    ckpt_status status = ckpt_ticket_object(ticket, part, name, error);

    if (status != CKPT_OK)
        return status;

    ckpt_body body = ckpt_body_of(records->data, records->length);
    ckpt_op op = {.kind = CKPT_OP_PUT,
                  .url = ckpt_format("%s/" CKPT_CHECKPOINT_PREFIX "%" PRId64 "/%s",
                                     call->storage->job_url, ticket->id, name),
                  .body = &body};
    status = op.url ? ckpt_store_run(store, &op, call->deadline, error) : ckpt_no_memory(error);

    /* The dispose of a checkpoint that was given up meanwhile may not have seen this object. */
    if (status == CKPT_OK && (status = ckpt_ticket_check(call, ticket, error)) == CKPT_CONFLICT)
        ckpt_store_delete(store, op.url, call->deadline, NULL);
    ckpt_ops_release(&op, 1);
    return status;
}
