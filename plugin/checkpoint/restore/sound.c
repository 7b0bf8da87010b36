#include "checkpoint/restore/sound.h"

#include "base/index.h"
#include "checkpoint/catalog/order.h"
#include "checkpoint/restore/check.h"
#include "checkpoint/restore/source.h"
#include "store/folder.h"
#include "store/scheme.h"

#include <stdlib.h>
#include <string.h>

/* A folder with fewer references is not worth listing, since it may hold any number of objects. */
enum { MIN_TO_LIST = 32 };

typedef struct {
    ckpt_inquiry inquiry; /* Must be first: add_reference() casts its address back. */
    ckpt_error *refusal;  /* Why a reference from the host was refused. */
    ckpt_index needed;    /* The ckpt_size_bounds of each object not yet seen, by its URL. */
} host_answer;

static ckpt_status
note_needed(host_answer *answer, const char *url, uint64_t least, uint64_t most)
{
    ckpt_index_node *node = ckpt_index_add(&answer->needed, url);

    if (node && !node->value && (node->value = malloc(sizeof(ckpt_size_bounds))))
        *(ckpt_size_bounds *)node->value = (ckpt_size_bounds){0, UINT64_MAX};
    if (!node || !node->value)
        return ckpt_no_memory(&answer->refusal);

    ckpt_size_bounds *size = node->value;
    *size = (ckpt_size_bounds){ckpt_max(size->least, least), ckpt_min(size->most, most)};
    return CKPT_OK;
}

static ckpt_status
add_reference(ckpt_inquiry *inquiry, const char *text, uint64_t least, uint64_t most,
              uint32_t flags)
{
    host_answer *answer = (host_answer *)inquiry;
    char *url = NULL;

    if (answer->refusal)
        return answer->refusal->status;
    if (!text || (flags & ~(uint32_t)(CKPT_REFERENCE_OPTIONAL | CKPT_REFERENCE_FOLDER)))
        return ckpt_fail(&answer->refusal, CKPT_INVALID,
                         "a reference of %s has no URL, or an unknown flag", inquiry->pointer);
    if (flags != 0)
        return CKPT_OK;

    ckpt_status status = ckpt_url_parse(text, &url, &answer->refusal);
    if (status == CKPT_OK)
        status = note_needed(answer, url, least, most);
    else if (status != CKPT_NO_MEMORY)
        status = ckpt_error_wrap(&answer->refusal, CKPT_UNSUPPORTED,
                                 "a reference of %s cannot be followed", inquiry->pointer);
    free(url);
    return status;
}

static ckpt_status
ask_host(const ckpt_query *query, const char *folder, host_answer *answer, ckpt_error **error)
{
    ckpt_inquiry *inquiry = &answer->inquiry;

    *inquiry = (ckpt_inquiry){.size = sizeof *inquiry, .pointer = folder, .add = add_reference};

    ckpt_status status =
        query->references ? query->references(query->context, inquiry) : CKPT_UNSUPPORTED;
    if (answer->refusal || status == CKPT_OK)
        return ckpt_error_copy(answer->refusal, error);
    inquiry->message[sizeof inquiry->message - 1] = '\0';
    ckpt_text_make_printable(inquiry->message);
    return ckpt_fail(error, status, "what %s references is not known%s%s", folder,
                     inquiry->message[0] ? ": " : "", inquiry->message);
}

/* Counts the objects that each remote folder is to have. */
static ckpt_status
count_by_folder(const ckpt_index *needed, ckpt_index *counts, ckpt_error **error)
{
    for (const ckpt_index_node *node = needed->head.next[0]; node; node = node->next[0]) {
        if (!ckpt_store_traits(node->key).remote)
            continue;

        char *folder = ckpt_url_parent(node->key);
        ckpt_index_node *count = folder ? ckpt_index_add(counts, folder) : NULL;

        free(folder);
        if (!count || (!count->value && !(count->value = calloc(1, sizeof(size_t)))))
            return ckpt_no_memory(error);
        ++*(size_t *)count->value;
    }
    return CKPT_OK;
}

static ckpt_status
strike_listed(ckpt_index *needed, const ckpt_folder_query *query, ckpt_error **error)
{
    for (size_t i = 0; i < query->listing->entries.count; i++) {
        const ckpt_entry *entry = &query->listing->entries.items[i];
        char *url = ckpt_url_child(query->folder, entry->name);
        if (!url)
            return ckpt_no_memory(error);

        const ckpt_size_bounds *size = ckpt_index_get(needed, url);
        if (size && ckpt_size_fits(*size, entry->size) && !entry->is_archived)
            free(ckpt_index_remove(needed, url));
        free(url);
    }
    return CKPT_OK;
}

/* Removes from `needed` what listings show to be in order. */
static ckpt_status
strike_by_listings(const ckpt_prober *prober, ckpt_index *needed)
{
    CKPT_ARRAY(ckpt_folder_query) queries = {0};
    ckpt_index counts = {0};
    ckpt_status status = count_by_folder(needed, &counts, prober->error);

    for (const ckpt_index_node *node = counts.head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        if (*(size_t *)node->value < MIN_TO_LIST)
            continue;

        ckpt_folder_query *query = ckpt_array_push(&queries);
        if (query)
            *query = (ckpt_folder_query){node->key, CKPT_LIST_CHILDREN,
                                         calloc(1, sizeof(ckpt_listing)), NULL};
        if (!query || !query->listing)
            status = ckpt_no_memory(prober->error);
    }
    if (status == CKPT_OK)
        status = ckpt_folder_list_many(prober->storage->store, queries.items, queries.count,
                                       prober->deadline, prober->error);
    for (size_t i = 0; i < queries.count; i++) {
        if (status == CKPT_OK)
            status = strike_listed(needed, &queries.items[i], prober->error);
        if (queries.items[i].listing)
            ckpt_listing_clear(queries.items[i].listing);
        free(queries.items[i].listing);
    }
    free(queries.items);
    ckpt_index_clear(&counts, true);

    /* A policy may allow reading another job's files but not listing them. */
    if (status != CKPT_DENIED && status != CKPT_TOO_LARGE)
        return status;
    ckpt_error_clear(prober->error);
    return CKPT_OK;
}

static ckpt_status
judge_stat(const ckpt_op *op, ckpt_error **error)
{
    if (ckpt_op_status(op) == CKPT_NOT_FOUND)
        return ckpt_fail_at(error, CKPT_DAMAGED, op->url, "is missing");
    if (op->error)
        return ckpt_error_copy(op->error, error);
    if (!ckpt_size_fits(*(const ckpt_size_bounds *)op->context, op->object.size))
        return ckpt_fail_at(error, CKPT_DAMAGED, op->url, "has the wrong size");
    if (op->object.is_archived)
        return ckpt_fail_at(error, CKPT_DAMAGED, op->url, "is in an archive storage class");
    return CKPT_OK;
}

static ckpt_status
stat_each(const ckpt_prober *prober, const ckpt_index *needed)
{
    CKPT_ARRAY(ckpt_op) ops = {0};
    ckpt_status status = CKPT_OK;

    for (const ckpt_index_node *node = needed->head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        ckpt_op *op = ckpt_array_push(&ops);

        if (op)
            *op = (ckpt_op){.kind = CKPT_OP_STAT, .url = strdup(node->key), .context = node->value};
        if (!op || !op->url)
            status = ckpt_no_memory(prober->error);
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_all(prober->storage->store, ops.items, ops.count, prober->deadline,
                                    prober->error);
    for (size_t i = 0; status == CKPT_OK && i < ops.count; i++)
        status = judge_stat(&ops.items[i], prober->error);
    ckpt_ops_release(ops.items, ops.count);
    free(ops.items);
    return status;
}

/* Where only Flink writes, a `_metadata` of no known format has been overwritten. */
static ckpt_status
explain_unknown(ckpt_prober *prober, ckpt_candidate *candidate)
{
    if (candidate->has_manifest || !ckpt_order_has_flink_name(candidate))
        return CKPT_UNSUPPORTED;

    ckpt_status status =
        ckpt_candidates_read_headers(prober, &(ckpt_candidates){.items = &candidate, .count = 1});
    if (status != CKPT_OK || !candidate->lacks_flink_header)
        return status == CKPT_OK ? CKPT_UNSUPPORTED : status;
    return ckpt_fail(prober->error, CKPT_DAMAGED, "the _metadata of %s is not Flink's",
                     candidate->folder);
}

static ckpt_status
check_undeclared(ckpt_prober *prober, const ckpt_query *query, ckpt_candidate *candidate,
                 const ckpt_completed *completed)
{
    host_answer answer = {0};
    ckpt_status status = ask_host(query, candidate->folder, &answer, prober->error);

    if (status == CKPT_UNSUPPORTED && query->references && !answer.refusal)
        status = explain_unknown(prober, candidate);
    if (status == CKPT_OK)
        status = strike_by_listings(prober, &answer.needed);
    if (status == CKPT_OK)
        status = stat_each(prober, &answer.needed);
    if (status == CKPT_DAMAGED)
        status = ckpt_classify_read_failure(&completed->resolver, status, prober->deadline,
                                            prober->error);
    ckpt_index_clear(&answer.needed, true);
    ckpt_error_free(answer.refusal);
    return status;
}

ckpt_status
ckpt_check_candidate(ckpt_prober *prober, const ckpt_query *query, ckpt_candidate *candidate,
                     const ckpt_completed *completed)
{
    const ckpt_stored *stored = &completed->stored;

    /* By a stat's whole seconds, state would seem to be newer than its commit, and be read. */
    ckpt_status status =
        ckpt_candidates_date(prober, &(ckpt_candidates){.items = &candidate, .count = 1});
    if (status == CKPT_OK)
        status = ckpt_check_stored(&completed->resolver, stored, &(ckpt_listing){0},
                                   candidate->listed_us, prober->deadline, prober->error);
    if (status == CKPT_OK && !stored->manifest.declared)
        status = check_undeclared(prober, query, candidate, completed);
    return status;
}
