#include "inspector.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "flink.h"
#include "ledger.h"
#include "mishaps.h"
#include "network.h"
#include "tasks.h"

/* A folder that has had a `_metadata`. */
typedef struct folder {
    char prefix[URL_SIZE];
    enum { EMPTY, SOUND, UNUSUAL } state; /* Unusual is debris or damage. */
    int64_t content;
    bool is_ambiguous;
} folder;

static folder folders[MAX_SAVES];
static size_t folder_count;
static bool has_ambiguous_debris;

ckpt_storage *
inspector(void)
{
    static ckpt_storage *storage;

    return storage ? storage : (storage = open_storage(NULL, 0));
}

void
inspector_begin(void)
{
    (void)inspector();
    folder_count = 0;
    has_ambiguous_debris = false;
}

bool
may_show_damage(void)
{
    return has_losses() || has_ambiguous_debris;
}

void
inspector_end(void)
{
    char url[URL_SIZE];

    for (int job = 0; job <= FLINK_JOB; job++)
        ckpt->objects->remove_prefix(inspector(), job_url(url, job, ""), NULL, NULL, NULL);
}

/* The one exception to promise 1. Only its claim shows that a `_metadata` with no manifest landed
 * after a dispose. A savepoint has none, and on MinIO a late request can bring a deleted one back.
 * Such debris is reported as damage, which errs on the safe side, until it is disposed again. */
static bool
is_ambiguous_debris(const folder *each)
{
    if (strstr(each->prefix, "/savepoint-"))
        return ledger_was_given_up(each->prefix);
    return each->content < 0 && (each->is_ambiguous || network_has_revived_claim());
}

/* Restores the checkpoint. Sets *damaged_us if that fails only because objects were lost. */
static ckpt_status
restore(folder *each, uint64_t *damaged_us)
{
    char url[URL_SIZE];
    ckpt_completed *completed = NULL;
    content found = {0};
    ckpt_status status = ckpt->storage->resolve(inspector(), each->prefix, NULL, &completed, NULL);

    if (status == CKPT_DAMAGED && !time_of_loss(each->prefix, "_manifest") &&
        is_ambiguous_debris(each)) {
        has_ambiguous_debris = each->is_ambiguous = true;
        status = CKPT_NOT_FOUND;
    }
    if (status == CKPT_NOT_FOUND)
        each->content = -1;
    if (status == CKPT_DAMAGED && (*damaged_us = time_of_loss(each->prefix, "_manifest")))
        return CKPT_OK;
    if (status != CKPT_OK)
        return status == CKPT_NOT_FOUND ? CKPT_OK : status;

    status = read_metadata(completed, &found);
    each->content = found.save;
    for (size_t i = 0; status == CKPT_OK && i < found.count; i++) {
        if ((status = read_state(completed, &found.states[i])) != CKPT_DAMAGED)
            continue;
        locate_state(url, &found.states[i], (ckpt_origin){.completed = completed});
        uint64_t lost_us = time_of_loss(url, "");
        if (lost_us)
            status = CKPT_OK;
        if (!*damaged_us || lost_us < *damaged_us)
            *damaged_us = lost_us;
    }
    free_content(&found);
    ckpt->completed->free(completed);
    return status;
}

static void
inspect(folder *each)
{
    char url[URL_SIZE + sizeof "_metadata"];
    uint64_t damaged_us = 0;

    (void)snprintf(url, sizeof url, "%s_metadata", each->prefix);
    if (is_stored(url)) {
        ckpt_status status = restore(each, &damaged_us);

        if (status != CKPT_OK)
            violation("promise 1: %s looks complete, but restoring it gives %s", each->prefix,
                      ckpt->error->status_name(status));
        each->state = each->content < 0 || damaged_us ? UNUSUAL : SOUND;
    } else {
        each->state = EMPTY;
        each->content = -1;
    }
    ledger_note_folder(each->prefix, each->content, damaged_us);
}

static folder *
folder_of(const char *url)
{
    for (size_t i = 0; i < folder_count; i++) {
        if (ckpt_starts_with(url, folders[i].prefix))
            return &folders[i];
    }
    return NULL;
}

void
inspector_look_at(const char *prefix)
{
    folder *found = folder_of(prefix);

    if (found)
        inspect(found);
}

void
inspector_note_change(const ckpt_op *op)
{
    bool is_commit = ckpt_ends_with(op->url, "/_metadata");

    if (ckpt_ends_with(op->url, ".lease"))
        return;
    if (op->kind == CKPT_OP_DELETE) {
        check_foreign_files();
        check_flink_checkpoint();
    }
    if (strstr(op->url, "/_tasks/"))
        check_task_checkpoints();
    if (is_flink_url(op->url))
        return;

    folder *changed = folder_of(op->url);
    if (is_commit && !changed) {
        changed = &folders[folder_count++];
        *changed = (folder){.content = -1};
        memcpy(changed->prefix, op->url, strlen(op->url) - strlen("_metadata"));
    }

    /* Only a checkpoint's own folder and shared state can spoil a sound one. */
    bool may_hit_others =
        op->kind == CKPT_OP_DELETE && !strstr(op->url, "/chk-") && !strstr(op->url, "/_claims/");
    for (folder *each = folders; each < folders + folder_count; each++) {
        if (each->state == UNUSUAL || (each == changed && is_commit) ||
            (each->state == SOUND && (each == changed || may_hit_others)))
            inspect(each);
    }
}

bool
is_stored(const char *url)
{
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = url};

    store_apply(&op);
    bool is_found = !op.error;
    ckpt_op_clear(&op);
    return is_found;
}

bool
has_claim_above(int job, int64_t id)
{
    char url[URL_SIZE];
    ckpt_op op = {.kind = CKPT_OP_LIST, .url = job_url(url, job, "/_claims/"), .recursive = true};
    bool is_found = false;

    store_apply(&op);
    for (size_t i = 0; i < op.listing.entries.count; i++)
        is_found |= strtoll(op.listing.entries.items[i].name, NULL, 10) > id;
    ckpt_op_clear(&op);
    return is_found;
}

size_t
count_stored(const char *prefix)
{
    static const ckpt_op_kind kinds[] = {CKPT_OP_LIST, CKPT_OP_UPLOAD_LIST};
    size_t count = 0;

    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        ckpt_op op = {.kind = kinds[i], .url = prefix, .recursive = true};

        store_apply(&op);
        for (size_t j = 0; j < op.listing.entries.count; j++)
            count += !is_foreign(op.listing.entries.items[j].name);
        ckpt_op_clear(&op);
    }
    return count;
}
