#include "checkpoint/catalog/latest.h"

#include "checkpoint/catalog/order.h"
#include "checkpoint/catalog/walk.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_VANISHED = 10 };

typedef struct {
    const ckpt_search *search;
    ckpt_walk walk;
    ckpt_candidates found; /* Latest first. */
    bool counts_savepoints;
    size_t skipped;
    size_t vanished;
    ckpt_error *first_damage;
    ckpt_error **error;
} search_run;

static void
report(const search_run *run, int32_t kind, const ckpt_candidate *candidate, const char *reason)
{
    const ckpt_query *query = run->search->query;

    if (query && query->report)
        query->report(query->context, &(ckpt_finding){
                                          .size = sizeof(ckpt_finding),
                                          .url = candidate->folder,
                                          .time_ms = ckpt_candidate_time_us(candidate) / 1000,
                                          .kind = kind,
                                          .reason = reason,
                                      });
}

/* Sorts the candidates. A savepoint's id takes a request, so only those that can matter are read.
 */
static ckpt_status
put_in_order(search_run *run)
{
    ckpt_candidates unread = {0};
    ckpt_status status = CKPT_OK;

    do {
        ckpt_order_sort(&run->found);

        const ckpt_candidate *newest = ckpt_order_newest(&run->found, true);
        const ckpt_candidate *checkpoint = ckpt_order_newest(&run->found, false);
        unread.count = 0;
        for (size_t i = 0; status == CKPT_OK && i < run->found.count; i++) {
            ckpt_candidate *each = run->found.items[i];

            if (ckpt_candidate_needs_header(each) &&
                (ckpt_order_goes_by_ids(each, newest) ||
                 (checkpoint && ckpt_order_goes_by_ids(each, checkpoint))))
                status = ckpt_candidates_add(&unread, each, run->error);
        }
        if (status == CKPT_OK && unread.count > 0)
            status = ckpt_candidates_read_headers(&run->walk.prober, &unread);
    } while (status == CKPT_OK && unread.count > 0);
    free((void *)unread.items);
    return status;
}

/* A listing's times may be finer than a stat's whole seconds. */
static ckpt_status
find_candidates(search_run *run)
{
    ckpt_candidates unrecorded = {0};
    ckpt_status status = ckpt_walk_run(&run->walk, &run->found);

    for (size_t i = 0; status == CKPT_OK && run->found.count > 1 && i < run->found.count; i++) {
        if (!run->found.items[i]->recorded_us)
            status = ckpt_candidates_add(&unrecorded, run->found.items[i], run->error);
    }
    if (status == CKPT_OK && unrecorded.count > 0)
        status = ckpt_candidates_date(&run->walk.prober, &unrecorded);
    free((void *)unrecorded.items);
    return status == CKPT_OK && run->found.count > 1 ? put_in_order(run) : status;
}

/* A pointer that is the only root names its checkpoint, of whatever kind. */
static bool
is_named_alone(const search_run *run)
{
    return run->walk.roots.count == 1 && run->found.count == 1 &&
           strcmp(run->found.items[0]->folder, run->walk.roots.items[0]) == 0;
}

/* Leaves *completed NULL, and succeeds, if the search is to go on without `candidate`. */
static ckpt_status
try_candidate(search_run *run, ckpt_candidate *candidate, ckpt_completed **completed)
{
    const ckpt_search *search = run->search;
    ckpt_completed *opened = NULL;
    ckpt_status status = ckpt_candidate_open(&run->walk.prober, candidate, &opened);

    if (status == CKPT_OK)
        status = search->check ? search->check(&run->walk.prober, search->query, candidate, opened)
                               : ckpt_error_copy(opened->stored.damage, run->error);
    if (status == CKPT_OK) {
        *completed = opened;
        return CKPT_OK;
    }
    ckpt_completed_release(opened);

    if (status == CKPT_DAMAGED && search->check) {
        report(run, CKPT_FOUND_DAMAGED, candidate, (*run->error)->message);
        if (run->skipped++ == 0)
            ckpt_error_copy(*run->error, &run->first_damage);
    } else if (status != CKPT_NOT_FOUND) {
        return status;
    } else if (++run->vanished == MAX_VANISHED) {
        return ckpt_error_wrap(run->error, CKPT_CONFLICT,
                               "checkpoints are replaced faster than they can be read");
    }
    ckpt_error_clear(run->error);
    return ckpt_walk_drop(&run->walk, candidate);
}

/* Reports the newest savepoint if it would have been chosen. `chosen` may be NULL. */
static bool
report_newer_savepoint(const search_run *run, const ckpt_candidate *chosen)
{
    const ckpt_candidate *newest = ckpt_order_newest(&run->found, true);

    if (run->counts_savepoints || !newest || !newest->is_savepoint ||
        (chosen && !ckpt_order_prefers(newest, chosen)))
        return false;
    report(run, CKPT_FOUND_SAVEPOINT, newest, "savepoints do not count");
    return true;
}

static bool
report_rival(const search_run *run, const ckpt_candidate *chosen, bool ignores_savepoints)
{
    for (size_t i = 0; i < run->found.count; i++) {
        const ckpt_candidate *other = run->found.items[i];

        if (!(ignores_savepoints && other->is_savepoint) && !ckpt_order_is_sure(chosen, other)) {
            report(run, CKPT_FOUND_RIVAL, other, "ids and times do not show which is newer");
            return true;
        }
    }
    return false;
}

static ckpt_status
fail_for_none(const search_run *run)
{
    const ckpt_walk *walk = &run->walk;

    if (run->skipped > 0) {
        ckpt_error_copy(run->first_damage, run->error);
        return ckpt_error_wrap(run->error, CKPT_DAMAGED, "no checkpoint is sound");
    }
    ckpt_error_set(run->error, CKPT_NOT_FOUND, "no complete checkpoint %s%s %s",
                   run->counts_savepoints ? "or savepoint " : "",
                   walk->may_descend ? "at or under" : "in", walk->roots.items[0]);
    for (size_t i = 1; i < walk->roots.count; i++)
        ckpt_error_append(run->error, " or %s", walk->roots.items[i]);
    return CKPT_NOT_FOUND;
}

static ckpt_status
choose(search_run *run, ckpt_completed **completed)
{
    ckpt_candidate *chosen = NULL;
    ckpt_status status = CKPT_OK;

    while (status == CKPT_OK && !*completed && (status = find_candidates(run)) == CKPT_OK) {
        run->counts_savepoints |= is_named_alone(run);
        if (!(chosen = ckpt_order_newest(&run->found, run->counts_savepoints)))
            break;
        status = try_candidate(run, chosen, completed);
    }
    if (status != CKPT_OK)
        return status;

    bool has_newer_savepoint = report_newer_savepoint(run, chosen);
    if (!chosen)
        return fail_for_none(run);
    if (report_rival(run, chosen, has_newer_savepoint))
        (*completed)->info.flags |= CKPT_CHECKPOINT_UNCERTAIN;
    if (chosen->is_savepoint && !is_named_alone(run))
        (*completed)->info.flags |= CKPT_CHECKPOINT_SAVEPOINT;
    return CKPT_OK;
}

static int
compare_roots(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

ckpt_status
ckpt_latest(ckpt_storage *storage, const ckpt_search *search, const ckpt_deadline *deadline,
            ckpt_completed **completed, ckpt_error **error)
{
    search_run run = {
        .search = search,
        .walk = {{storage, deadline, error, NULL},
                 search->may_descend,
                 .seeks_savepoints = search->query != NULL},
        .counts_savepoints = search->query && (search->query->flags & CKPT_QUERY_SAVEPOINTS),
        .error = error,
    };
    ckpt_status status = CKPT_OK;

    /* Of two spellings of one root, the same must be used whatever their order. */
    qsort((void *)search->roots, search->root_count, sizeof *search->roots, compare_roots);
    for (size_t i = 0; status == CKPT_OK && i < search->root_count; i++)
        status = ckpt_walk_add_root(&run.walk, search->roots[i]);
    *completed = NULL;
    if (status == CKPT_OK)
        status = choose(&run, completed);
    ckpt_error_free(run.first_damage);
    free((void *)run.found.items);
    ckpt_walk_clear(&run.walk);
    return status;
}

ckpt_status
ckpt_latest_of_own_job(ckpt_storage *storage, const ckpt_deadline *deadline,
                       ckpt_completed **completed, ckpt_error **error)
{
    char *job = storage->job_url;

    return ckpt_latest(storage, &(ckpt_search){.roots = &job, .root_count = 1}, deadline, completed,
                       error);
}
