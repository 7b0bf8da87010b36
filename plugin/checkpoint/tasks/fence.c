#include "checkpoint/tasks/fence.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/tasks/record.h"
#include "objects/envelope.h"
#include "store/folder.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

/* The rewrite of one record: a fetch and a PUT, repeated until no other write comes between. */
typedef struct {
    ckpt_op op; /* Must be first: a finished op is cast back to its rewrite. */
    char *url;
    ckpt_buffer bytes;
    ckpt_body body;
    ckpt_labels labels;
    char etag[CKPT_ETAG_SIZE];
    bool empties;
    unsigned damaged_reads;
} rewrite;

enum { MAX_READS = 3 };

static void
submit(ckpt_batch *batch, rewrite *each, ckpt_op op, const ckpt_deadline *deadline)
{
    ckpt_op_clear(&each->op);
    each->op = op;
    each->op.url = each->url;
    each->op.deadline_ms = deadline->at_ms;
    ckpt_batch_submit(batch, &each->op);
}

static void
fetch(ckpt_batch *batch, rewrite *each, const ckpt_deadline *deadline)
{
    submit(batch, each, (ckpt_op){.kind = CKPT_OP_FETCH, .length = CKPT_TASK_LARGEST_OBJECT},
           deadline);
}

static ckpt_status
put_back(ckpt_batch *batch, rewrite *each, const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_buffer *found = &each->op.data;
    ckpt_cursor content = {0};

    /* What is stored damaged, or is no record, is left as it is. */
    if (!each->empties && (ckpt_envelope_open(found->data, found->length, CKPT_TASK_LETTERS,
                                              &content, NULL) != CKPT_OK ||
                           !ckpt_cursor_bytes(&content, CKPT_TASK_TOKEN_DIGITS))) {
        if (++each->damaged_reads < MAX_READS)
            fetch(batch, each, deadline);
        return CKPT_OK;
    }
    ckpt_status status = ckpt_random_hex(each->labels.token, CKPT_TASK_TOKEN_DIGITS, error);
    ckpt_buffer_reset(&each->bytes);
    ckpt_envelope_begin(&each->bytes, CKPT_TASK_LETTERS);
    ckpt_buffer_add(&each->bytes, each->labels.token, CKPT_TASK_TOKEN_DIGITS);
    ckpt_buffer_add(&each->bytes, content.at, content.left);
    ckpt_buffer_add_crc(&each->bytes);
    if (status != CKPT_OK || (status = ckpt_buffer_check(&each->bytes, error)) != CKPT_OK)
        return status;

    each->body = ckpt_body_of(each->bytes.data, each->bytes.length);
    memcpy(each->etag, each->op.object.etag, sizeof each->etag);
    submit(batch, each,
           (ckpt_op){.kind = CKPT_OP_PUT,
                     .body = &each->body,
                     .labels = &each->labels,
                     .if_match = each->etag},
           deadline);
    return CKPT_OK;
}

static ckpt_status
advance(ckpt_batch *batch, rewrite *each, uint64_t give_up_ms, const ckpt_deadline *deadline,
        ckpt_error **error)
{
    ckpt_status status = ckpt_op_status(&each->op);
    bool was_put = each->op.kind == CKPT_OP_PUT;

    if (status == CKPT_OK)
        return was_put ? CKPT_OK : put_back(batch, each, deadline, error);
    if (status == CKPT_NOT_FOUND || status == CKPT_TOO_LARGE)
        return CKPT_OK;
    if (status != CKPT_CONFLICT)
        return ckpt_error_copy(each->op.error, error);
    if (ckpt_clock_ms() >= give_up_ms)
        return ckpt_fail(error, CKPT_TIMED_OUT, "others keep replacing %s", each->url);
    fetch(batch, each, deadline);
    return CKPT_OK;
}

static ckpt_status
rewrite_group(ckpt_store *store, const char *folder, const ckpt_entry *entries, size_t count,
              bool empties, const ckpt_deadline *deadline, ckpt_error **error)
{
    uint64_t give_up_ms = ckpt_store_give_up_ms(store, deadline->at_ms);
    ckpt_deadline untimed = ckpt_deadline_untimed(deadline);
    rewrite *rewrites = calloc(count, sizeof *rewrites);
    ckpt_status status = rewrites ? CKPT_OK : ckpt_no_memory(error);
    ckpt_batch batch;

    ckpt_batch_init(&batch, store);
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        rewrites[i].empties = empties;
        if ((rewrites[i].url = ckpt_url_child(folder, entries[i].name)))
            fetch(&batch, &rewrites[i], deadline);
        else
            status = ckpt_no_memory(error);
    }
    for (ckpt_op *op; status == CKPT_OK && batch.outstanding > 0;) {
        if ((status = ckpt_batch_next(&batch, &untimed, &op, error)) == CKPT_OK)
            status = advance(&batch, (rewrite *)op, give_up_ms, deadline, error);
    }
    ckpt_batch_destroy(&batch);
    for (size_t i = 0; rewrites && i < count; i++) {
        ckpt_op_clear(&rewrites[i].op);
        ckpt_buffer_free(&rewrites[i].bytes);
        free(rewrites[i].url);
    }
    free(rewrites);
    return status;
}

ckpt_status
ckpt_tasks_fence(ckpt_storage *storage, bool empties, const ckpt_deadline *deadline,
                 ckpt_error **error)
{
    ckpt_listing records = {0};
    char *folder = ckpt_url_child(storage->job_url, CKPT_TASKS);
    ckpt_status status =
        folder ? ckpt_folder_list(storage->store, folder, CKPT_LIST_TREE, &records, deadline, error)
               : ckpt_no_memory(error);
    const ckpt_entry *entries = records.entries.items;

    for (size_t first = 0, end = 0; status == CKPT_OK && first < records.entries.count;
         first = end) {
        size_t most = ckpt_min(records.entries.count, first + CKPT_TASK_GROUP_COUNT);

        for (uint64_t bytes = 0; end < most && bytes < CKPT_TASK_GROUP_BYTES;)
            bytes += entries[end++].size;
        status = rewrite_group(storage->store, folder, entries + first, end - first, empties,
                               deadline, error);
    }
    ckpt_listing_clear(&records);
    free(folder);
    return status;
}
