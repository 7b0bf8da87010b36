#include "checkpoint/copy/ledger.h"

#include "checkpoint/claim/register.h"
#include "store/batch.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

#define LEDGER "_mirror"
#define LETTERS "CKM"
#define SIZE_LIMIT (64 * CKPT_MIB)

enum {
    DIGITS = CKPT_SHA256_HEX - 1,
    /* So many of the last entries stay without a folder: another mirror may be about to make it. */
    RECENT_ENTRIES = 16
};

typedef struct {
    const char *source;
    const ckpt_ledger_entry *entry;
    const ckpt_catalog *catalog;
} addition;

static ckpt_op
fetch_op(const char *job)
{
    return (ckpt_op){
        .kind = CKPT_OP_FETCH, .url = ckpt_url_child(job, LEDGER), .length = SIZE_LIMIT};
}

static void
take_hash(ckpt_cursor *content, char hash[CKPT_SHA256_HEX])
{
    const void *digits = ckpt_cursor_bytes(content, DIGITS);

    if (digits)
        memcpy(hash, digits, DIGITS);
}

static ckpt_status
parse(ckpt_cursor *content, ckpt_ledger *ledger, ckpt_error **error)
{
    if (content->left > 0)
        take_hash(content, ledger->source);
    while (content->left > 0 && !content->failed) {
        ckpt_ledger_entry *entry = ckpt_array_push(&ledger->entries);

        if (!entry)
            return ckpt_no_memory(error);
        entry->id = (int64_t)ckpt_cursor_integer(content, sizeof entry->id);
        take_hash(content, entry->sha256);
    }
    return content->failed ? ckpt_fail(error, CKPT_DAMAGED, "the standby's " LEDGER " is cut short")
                           : CKPT_OK;
}

ckpt_status
ckpt_ledger_read(ckpt_store *store, const char *job, ckpt_ledger *ledger,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op fetch = fetch_op(job);
    ckpt_cursor content;
    ckpt_status status =
        fetch.url ? ckpt_store_run_all(store, &fetch, 1, deadline, error) : ckpt_no_memory(error);

    if (status == CKPT_OK)
        status = ckpt_register_accept(store, &fetch, LETTERS, deadline, &content, error);
    if (status == CKPT_OK)
        status = parse(&content, ledger, error);
    ckpt_ops_release(&fetch, 1);
    return status;
}

const ckpt_ledger_entry *
ckpt_ledger_find(const ckpt_ledger *ledger, int64_t id)
{
    for (size_t i = 0; i < ledger->entries.count; i++) {
        if (ledger->entries.items[i].id == id)
            return &ledger->entries.items[i];
    }
    return NULL;
}

static bool
has_folder(const ckpt_catalog *catalog, int64_t id)
{
    for (size_t i = 0; i < catalog->entries.count; i++) {
        if (catalog->entries.items[i].id == id)
            return true;
    }
    return false;
}

static void
add_entry(ckpt_buffer *bytes, const ckpt_ledger_entry *entry)
{
    ckpt_buffer_add_integer(bytes, (uint64_t)entry->id, sizeof entry->id);
    ckpt_buffer_add(bytes, entry->sha256, DIGITS);
}

static ckpt_status
change(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    const addition *added = context;
    ckpt_ledger ledger = {0};
    ckpt_status status = parse(old, &ledger, error);

    if (status == CKPT_OK && ledger.source[0] && strcmp(ledger.source, added->source) != 0)
        status = ckpt_fail(error, CKPT_CONFLICT, "a mirror of another job has taken the standby");
    ckpt_buffer_add(next, added->source, DIGITS);
    for (size_t i = 0; i < ledger.entries.count; i++) {
        const ckpt_ledger_entry *entry = &ledger.entries.items[i];

        if (entry->id != added->entry->id &&
            (i + RECENT_ENTRIES >= ledger.entries.count || has_folder(added->catalog, entry->id)))
            add_entry(next, entry);
    }
    add_entry(next, added->entry);
    ckpt_ledger_clear(&ledger);
    return status;
}

ckpt_status
ckpt_ledger_add(ckpt_store *store, const char *job, const char *source,
                const ckpt_ledger_entry *entry, const ckpt_catalog *catalog,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_register stored = {.store = store, .letters = LETTERS, .fetch = fetch_op(job)};
    ckpt_status status =
        ckpt_register_update(&stored, change, &(addition){source, entry, catalog}, deadline, error);

    ckpt_register_clear(&stored);
    return status;
}

void
ckpt_ledger_clear(ckpt_ledger *ledger)
{
    free(ledger->entries.items);
    *ledger = (ckpt_ledger){0};
}
