#include "ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument
#define EACH_SAVE(each) for (save *each = ledger.saves; each < ledger.saves + ledger.count; each++)

struct totals totals;

static struct ledger {
    save saves[MAX_SAVES];
    uint32_t count;
    removal *removals;
    bool has_given_ids;
    uint64_t owners[JOBS];
    uint64_t epochs[JOBS]; /* One bit for each that has been returned. */
} ledger;

void
ledger_begin(void)
{
    ledger = (struct ledger){0};
}

static void
allow_removal(save *each, uint64_t epoch)
{
    if (epoch < ledger.owners[each->job])
        return;
    each->may_go = true;
    each->remover_epoch = ckpt_max(each->remover_epoch, epoch);
}

static bool
covers(const removal *call, const save *each)
{
    return each->job == call->job && each->id >= call->lowest && each->id <= call->highest;
}

static uint64_t
count_sound_above(const removal *call, int64_t id)
{
    uint64_t count = 0;

    EACH_SAVE(each)
    count += each->id > id && (call->sound >> each->number & 1);
    return count;
}

static void
apply_removals(void)
{
    for (removal *call = ledger.removals; call; call = call->next) {
        EACH_SAVE(each)
        {
            if (covers(call, each) && each->visible &&
                (!each->damaged_us || each->damaged_us >= call->began_us))
                call->sound |= UINT64_C(1) << each->number;
        }
        EACH_SAVE(each)
        {
            if (!covers(call, each) || count_sound_above(call, each->id) < call->keep)
                continue;
            allow_removal(each, call->epoch);
            each->was_given_up |= call->keep == 0 || each->was_visible;
        }
    }
}

bool
ledger_has_id(int job, int64_t id)
{
    EACH_SAVE(each)
    {
        if (each->job == job && each->id == id && !ledger.has_given_ids)
            return true;
    }
    return false;
}

save *
ledger_add_save(int job, int64_t id, const char *pointer, uint64_t epoch, bool automatic)
{
    if (ledger.count == MAX_SAVES)
        violation("the ledger is full");
    if (automatic && ledger_has_id(job, id))
        violation("the next id of job%d, %" PRId64 ", was used before", job, id);
    ledger.has_given_ids |= !automatic && id < SAVEPOINT_IDS;

    save *made = &ledger.saves[ledger.count];
    *made = (save){ledger.count, ledger.count, job, id, epoch, .writing = true};
    (void)snprintf(made->prefix, sizeof made->prefix, "%s/", pointer);
    ledger.count++;
    apply_removals();
    return made;
}

save *
ledger_save(uint32_t number)
{
    return &ledger.saves[number];
}

uint32_t
ledger_save_count(void)
{
    return ledger.count;
}

void
ledger_begin_removal(removal *call)
{
    call->began_us = now_us();
    call->next = ledger.removals;
    ledger.removals = call;
    apply_removals();
}

void
ledger_end_removal(const removal *call)
{
    removal **link = &ledger.removals;

    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
}

void
ledger_give_up(const save *entry, uint64_t epoch)
{
    allow_removal(&ledger.saves[entry->number], epoch);
    ledger.saves[entry->number].was_given_up = true;
}

void
ledger_note_owner(int job, uint64_t epoch)
{
    if (epoch == 0 || epoch >= 64 || (ledger.epochs[job] >> epoch & 1))
        violation("fencing: acquire gave the epoch %" PRIu64 ", which is not new", epoch);
    ledger.epochs[job] |= UINT64_C(1) << epoch;
    ledger.owners[job] = ckpt_max(ledger.owners[job], epoch);

    EACH_SAVE(each)
    {
        if (each->job != job || !each->visible || each->epoch >= epoch)
            continue;
        each->is_inherited = true;
        each->may_go &= each->remover_epoch >= epoch;
    }
}

uint64_t
ledger_owner(int job)
{
    return ledger.owners[job];
}

void
ledger_note_folder(const char *prefix, int64_t number, uint64_t damaged_us)
{
    EACH_SAVE(each)
    {
        if (strcmp(each->prefix, prefix) != 0)
            continue;

        /* A late duplicate can bring `_metadata` back until its dispose deletes the manifest. */
        bool visible = each->content == number;
        bool is_new = visible && !each->visible && !(each->is_inherited && each->may_go);
        if (is_new && each->epoch < ledger.owners[each->job])
            violation("fencing: %s of the superseded epoch %" PRIu64 " has appeared", prefix,
                      each->epoch);
        each->visible = visible;
        each->was_visible |= visible;
        each->damaged_us = damaged_us;
    }
    apply_removals();
}

static bool
must_exist(const save *each)
{
    return (each->outcome == COMMITTED || each->is_inherited) && !each->may_go;
}

const save *
ledger_highest_kept(int job)
{
    const save *highest = NULL;

    EACH_SAVE(each)
    {
        if (each->job == job && must_exist(each) && each->id < SAVEPOINT_IDS &&
            (!highest || each->id > highest->id))
            highest = each;
    }
    return highest;
}

bool
ledger_is_writing(int job, int64_t id)
{
    EACH_SAVE(each)
    {
        if (each->job == job && each->id == id && each->writing)
            return true;
    }
    return false;
}

bool
ledger_was_given_up(const char *url)
{
    EACH_SAVE(each)
    {
        if (each->was_given_up && ckpt_starts_with(url, each->prefix))
            return true;
    }
    return false;
}

void
ledger_check(void)
{
    EACH_SAVE(each)
    {
        if (must_exist(each) && !each->visible)
            violation("promises 2 and 3: %s was %s, and is not there", each->prefix,
                      each->is_inherited ? "inherited by a new owner" : "committed");
        if (each->outcome == COMMITTED && !each->was_visible)
            violation("promise 3: %s was said to be committed, and never was", each->prefix);
        if (each->outcome == FAILED && each->visible)
            violation("promise 3: %s was said to have failed, and is there", each->prefix);
    }
}
