#include "ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "network.h"
#include "store/memory/memory.h"

enum { MAX_SAVES = 128, MAX_IDS = 256 };

tally totals;

static struct ledger {
    ckpt_storage *inspector;
    save saves[MAX_SAVES];
    uint32_t save_count;
    removal *removals;
    bool has_given_ids;
    unsigned claims[JOBS][MAX_IDS]; /* How often each id was claimed. */

    /* Which saves the store holds. Recomputed only after it has changed. */
    bool changed;
    bool visible[MAX_SAVES];
} ledger;

void
ledger_begin(void)
{
    ledger = (struct ledger){.inspector = open_storage(NULL, 0)};
}

void
ledger_end(void)
{
    ckpt->objects->remove_prefix(ledger.inspector, ROOT "/job0", NULL, NULL, NULL);
    ckpt->objects->remove_prefix(ledger.inspector, ROOT "/job1", NULL, NULL, NULL);
    ckpt->storage->close(ledger.inspector);
}

static void
apply_removal(const removal *call, save *each)
{
    each->may_go |= each->job == call->job && each->id >= call->lowest && each->id <= call->highest;
}

save *
ledger_add_save(int job, const ckpt_location *location, bool automatic)
{
    int64_t id = ckpt->location->id(location);

    if (ledger.save_count == MAX_SAVES || id >= MAX_IDS)
        violation("the ledger is full");
    for (size_t i = 0; automatic && i < ledger.save_count; i++) {
        const save *earlier = &ledger.saves[i];

        if (earlier->job == job && earlier->id == id && !ledger.has_given_ids)
            violation("the next id of job%d, %" PRId64 ", was used before", job, id);
    }

    save *made = &ledger.saves[ledger.save_count];
    *made = (save){ledger.save_count++, job, id, .writing = true};
    (void)snprintf(made->prefix, sizeof made->prefix, "%s/", ckpt->location->pointer(location));
    made->exposed = !automatic && ledger.claims[job][id] > 1 &&
                    (ledger.removals || network_pending_changes(ROOT, true) > 0);
    totals.exposed += made->exposed;
    ledger.has_given_ids |= !automatic && id < SAVEPOINT_IDS;
    for (const removal *call = ledger.removals; call; call = call->next)
        apply_removal(call, made);
    return made;
}

save *
ledger_save(uint32_t number)
{
    return &ledger.saves[number];
}

size_t
ledger_save_count(void)
{
    return ledger.save_count;
}

void
ledger_begin_removal(removal *call)
{
    call->next = ledger.removals;
    ledger.removals = call;
    for (size_t i = 0; i < ledger.save_count; i++)
        apply_removal(call, &ledger.saves[i]);
}

void
ledger_end_removal(const removal *call)
{
    removal **link = &ledger.removals;

    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
}

static bool
must_exist(const save *each)
{
    return each->outcome == COMMITTED && !each->may_go && !each->exposed;
}

const save *
ledger_highest_kept(int job)
{
    const save *highest = NULL;

    for (size_t i = 0; i < ledger.save_count; i++) {
        const save *each = &ledger.saves[i];

        if (each->job == job && must_exist(each) && each->id < SAVEPOINT_IDS &&
            (!highest || each->id > highest->id))
            highest = each;
    }
    return highest;
}

bool
ledger_is_writing(int job, int64_t id)
{
    for (size_t i = 0; i < ledger.save_count; i++) {
        if (ledger.saves[i].job == job && ledger.saves[i].id == id && ledger.saves[i].writing)
            return true;
    }
    return false;
}

void
ledger_note_change(const ckpt_op *op)
{
    const char *claim = strstr(op->url, "/_claims/");
    uint64_t id;

    ledger.changed |= claim == NULL;
    if (claim && op->body && op->body->length > 0 && (op->if_absent || op->if_match) &&
        ckpt_parse_u64(claim + strlen("/_claims/"), &id) && id < MAX_IDS)
        ledger.claims[job_of(op->url)][id]++;
}

static int
inspect(void *context, const ckpt_checkpoint_info *info)
{
    ckpt_completed *completed = NULL;
    content found = {0};
    (void)context;

    if (!(info->flags & CKPT_CHECKPOINT_COMPLETE))
        return 0;

    ckpt_status status =
        ckpt->storage->resolve(ledger.inspector, info->pointer, NULL, &completed, NULL);
    if (status == CKPT_OK && (status = read_metadata(completed, &found)) == CKPT_OK) {
        ledger.visible[found.save] = true;
        if (!ledger.saves[found.save].exposed)
            status = read_states(completed, &found);
    }
    if (status != CKPT_OK)
        violation("promise 1: %s looks complete, but restoring it gives %s", info->pointer,
                  ckpt->error->status_name(status));
    free_content(&found);
    ckpt->completed->free(completed);
    return 0;
}

void
ledger_check(void)
{
    if (ledger.changed) {
        ledger.changed = false;
        memset(ledger.visible, 0, sizeof ledger.visible);
        if (ckpt->storage->list(ledger.inspector, ROOT, inspect, NULL, NULL, NULL) != CKPT_OK)
            violation("the store cannot be listed");
    }
    for (size_t i = 0; i < ledger.save_count; i++) {
        const save *each = &ledger.saves[i];

        if (must_exist(each) && !ledger.visible[i])
            violation("promises 2 and 3: %s was committed, and is not there", each->prefix);
        if (each->outcome == FAILED && !each->exposed && ledger.visible[i])
            violation("promise 3: %s was said to have failed, and is there", each->prefix);
    }
}

size_t
count_stored(const char *prefix)
{
    static const ckpt_op_kind kinds[] = {CKPT_OP_LIST, CKPT_OP_UPLOAD_LIST};
    static ckpt_observer observer;
    size_t count = 0;

    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        ckpt_op op = {.kind = kinds[i], .url = prefix, .recursive = true};

        ckpt_memory_apply(&observer, &op);
        count += op.listing.entries.count;
        ckpt_op_clear(&op);
    }
    return count;
}
