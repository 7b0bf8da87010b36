#include "checkpoint/claim/borrower.h"

#include "base/digest.h"
#include "base/text.h"
#include "checkpoint/format/layout.h"
#include "objects/envelope.h"
#include "store/batch.h"

#include <stdlib.h>
#include <string.h>

#define PREFIX "borrower."

static const char LETTERS[] = "CKB";

ckpt_status
ckpt_borrower_mark(ckpt_store *store, const char *lender, const char *borrower, bool is_required,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    /* The path is relative, so that the two jobs can be moved together. */
    char *path = ckpt_url_relative(lender, borrower);
    char hash[CKPT_SHA256_HEX] = "";
    ckpt_buffer bytes = {0};
    ckpt_status status =
        path ? ckpt_sha256_hex(path, strlen(path), hash, error) : ckpt_no_memory(error);

    ckpt_envelope_begin(&bytes, LETTERS);
    ckpt_buffer_add_text(&bytes, path ? path : "");
    ckpt_buffer_add_crc(&bytes);

    ckpt_body body = ckpt_body_of(bytes.data, bytes.length);
    ckpt_op op = {.kind = CKPT_OP_PUT,
                  .url = ckpt_format("%s/" CKPT_CLAIMS "/" PREFIX "%.16s", lender, hash),
                  .body = &body};
    if (status == CKPT_OK)
        status = op.url && !bytes.failed ? ckpt_store_run(store, &op, deadline, error)
                                         : ckpt_no_memory(error);
    if (status == CKPT_DENIED || (op.error && op.error->details.is_read_only))
        status = is_required
                     ? ckpt_error_wrap(error, status,
                                       "without a mark in its folder, %s could delete the state "
                                       "that is reused; allow the write, or duplicate the state",
                                       lender)
                     : CKPT_OK;
    ckpt_ops_release(&op, 1);
    ckpt_buffer_free(&bytes);
    free(path);
    return status;
}

bool
ckpt_is_borrower_mark(const char *name)
{
    return ckpt_starts_with(name, PREFIX);
}

ckpt_op
ckpt_borrower_fetch_op(const char *lender, const char *name)
{
    return (ckpt_op){.kind = CKPT_OP_FETCH,
                     .url = ckpt_format("%s/" CKPT_CLAIMS "/%s", lender, name),
                     .length = CKPT_LONGEST_URL};
}

ckpt_status
ckpt_borrower_from_op(ckpt_store *store, const char *lender, ckpt_op *op, ckpt_index *jobs,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_cursor content;
    char *path = NULL;
    char *job = NULL;
    ckpt_status status = ckpt_envelope_accept(store, op, LETTERS, deadline, &content, error);

    if (status == CKPT_OK && !(path = strndup((const char *)content.at, content.left)))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = ckpt_url_follow(lender, path, &job, error);
    if (status == CKPT_OK && ckpt_url_same_backend(job, lender))
        status = ckpt_index_put_key(jobs, job, error);
    free(path);
    free(job);

    /* After the lender was moved alone, the path may lead nowhere. */
    return status == CKPT_NOT_FOUND || status == CKPT_INVALID ? CKPT_OK : status;
}

static ckpt_status
read_mark(ckpt_store *store, const char *lender, const char *name, ckpt_index *jobs,
          const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op op = ckpt_borrower_fetch_op(lender, name);
    ckpt_status status =
        op.url ? ckpt_store_run_all(store, &op, 1, deadline, error) : ckpt_no_memory(error);

    if (status == CKPT_OK)
        status = ckpt_borrower_from_op(store, lender, &op, jobs, deadline, error);
    ckpt_ops_release(&op, 1);
    return status;
}

ckpt_status
ckpt_borrowers_read(ckpt_store *store, const char *lender, const ckpt_listing *claims,
                    ckpt_index *jobs, const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_entry *entries = claims->entries.items;
    ckpt_status status = CKPT_OK;

    for (size_t i = ckpt_listing_seek(claims, PREFIX);
         status == CKPT_OK && i < claims->entries.count && ckpt_is_borrower_mark(entries[i].name);
         i++)
        status = read_mark(store, lender, entries[i].name, jobs, deadline, error);
    return status;
}
