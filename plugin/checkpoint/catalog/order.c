#include "checkpoint/catalog/order.h"

#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

enum { JOB_ID_DIGITS = 32, PREFIX_DIGITS = 6, RANDOM_DIGITS = 12 };

/* Copying gives objects times this close, in any order. */
static const int64_t DOUBT_US = 30 * (int64_t)1000000;

/* What a candidate's path shows of its job's id. It is not terminated. */
typedef struct {
    const char *text;
    size_t length;
} job_name;

static job_name
job_name_of(const ckpt_candidate *candidate)
{
    const char *name = ckpt_url_name(candidate->folder);
    const char *key = ckpt_url_key(candidate->folder);

    if (ckpt_is_savepoint_name(name)) {
        const char *prefix = name + strlen(CKPT_SAVEPOINT_PREFIX);
        return (job_name){prefix, strlen(prefix) - RANDOM_DIGITS - 1};
    }
    if (candidate->is_savepoint || name <= key)
        return (job_name){"", 0};

    const char *slash = memrchr(key, '/', (size_t)(name - 1 - key));
    const char *start = slash ? slash + 1 : key;
    return (job_name){start, (size_t)(name - 1 - start)};
}

bool
ckpt_order_has_flink_name(const ckpt_candidate *candidate)
{
    job_name name = job_name_of(candidate);

    return name.length == (candidate->is_savepoint ? PREFIX_DIGITS : JOB_ID_DIGITS) &&
           strspn(name.text, "0123456789abcdef") == name.length;
}

/* Flink derives a job id from a 32-bit hash where every run is to have the same one. Such an id may
 * count its checkpoints from 1 again, and its first digits are those of many other jobs. */
static bool
has_fixed_id(const ckpt_candidate *candidate)
{
    const char *name = job_name_of(candidate).text;

    return ckpt_starts_with(name, "000000") || ckpt_starts_with(name, "ffffff");
}

static bool
share_folder(const ckpt_candidate *a, const ckpt_candidate *b)
{
    const char *a_place = ckpt_url_place(a->folder);
    const char *b_place = ckpt_url_place(b->folder);
    ptrdiff_t length = ckpt_last_segment(a_place) - a_place;

    return !a->is_savepoint && !b->is_savepoint && ckpt_last_segment(b_place) - b_place == length &&
           memcmp(a_place, b_place, (size_t)length) == 0 &&
           ckpt_url_same_backend(a->folder, b->folder);
}

/* Whether the names agree, as far as a savepoint's shows its job. */
static bool
share_job_name(const ckpt_candidate *a, const ckpt_candidate *b)
{
    job_name a_name = job_name_of(a);
    job_name b_name = job_name_of(b);

    if (a->is_savepoint || b->is_savepoint) {
        a_name.length = ckpt_min(a_name.length, PREFIX_DIGITS);
        b_name.length = ckpt_min(b_name.length, PREFIX_DIGITS);
    }
    return a_name.length > 0 && a_name.length == b_name.length &&
           memcmp(a_name.text, b_name.text, a_name.length) == 0;
}

static bool
have_recorded_times(const ckpt_candidate *a, const ckpt_candidate *b)
{
    return a->recorded_us && b->recorded_us;
}

/* Flink numbers a job's checkpoints and savepoints from one counter. */
static bool
share_counter(const ckpt_candidate *a, const ckpt_candidate *b)
{
    return a->id >= 0 && b->id >= 0 && !have_recorded_times(a, b) && share_job_name(a, b) &&
           ckpt_order_has_flink_name(a) && ckpt_order_has_flink_name(b);
}

static bool
are_close(const ckpt_candidate *a, const ckpt_candidate *b)
{
    return llabs(ckpt_candidate_time_us(a) - ckpt_candidate_time_us(b)) <
           DOUBT_US * (!a->recorded_us + !b->recorded_us);
}

/* In whole seconds, times can be equal. A restored job goes on from the id that it restored. */
static int
compare_times(const ckpt_candidate *a, const ckpt_candidate *b)
{
    int64_t a_us = ckpt_candidate_time_us(a);
    int64_t b_us = ckpt_candidate_time_us(b);

    if (a_us != b_us)
        return a_us > b_us ? 1 : -1;
    if (a->id != b->id)
        return a->id > b->id ? 1 : -1;
    return a->is_savepoint != b->is_savepoint ? a->is_savepoint - b->is_savepoint
                                              : strcmp(a->folder, b->folder);
}

/* Whether `a` is newer than `b` by its id, whatever their times. */
static bool
outranks(const ckpt_candidate *a, const ckpt_candidate *b)
{
    if (a->id <= b->id)
        return false;
    if (share_folder(a, b))
        return true;

    /* A checkpoint long after a savepoint with a higher id is from a run that started over. Or the
     * times are a copy's, and it is the checkpoint that Flink itself would have recovered from. */
    return share_counter(a, b) &&
           (are_close(a, b) || !(has_fixed_id(a) || (a->is_savepoint && !b->is_savepoint)));
}

bool
ckpt_order_prefers(const ckpt_candidate *newer, const ckpt_candidate *other)
{
    return outranks(newer, other) || (!outranks(other, newer) && compare_times(newer, other) > 0);
}

bool
ckpt_order_is_sure(const ckpt_candidate *newest, const ckpt_candidate *other)
{
    bool is_later = ckpt_candidate_time_us(newest) >= ckpt_candidate_time_us(other);

    if (share_folder(newest, other) || ckpt_url_equal(newest->folder, other->folder))
        return newest->id >= other->id;
    if (share_counter(newest, other)) {
        if (newest->id < other->id)
            return false;
        return is_later ||
               (!has_fixed_id(newest) && (newest->id == other->id || are_close(newest, other)));
    }

    /* A slow savepoint commits after checkpoints that began later. */
    if (newest->is_savepoint && !other->is_savepoint && share_job_name(newest, other) &&
        newest->id >= 0 && newest->id < other->id)
        return false;
    return is_later && !are_close(newest, other) && !newest->has_time_of_copy &&
           !other->has_time_of_copy;
}

bool
ckpt_order_goes_by_ids(const ckpt_candidate *a, const ckpt_candidate *b)
{
    return share_job_name(a, b) || ckpt_candidate_time_us(a) == ckpt_candidate_time_us(b);
}

static int
latest_first(const void *left, const void *right)
{
    return compare_times(*(ckpt_candidate *const *)right, *(ckpt_candidate *const *)left);
}

void
ckpt_order_sort(ckpt_candidates *list)
{
    if (list->count > 1)
        qsort((void *)list->items, list->count, sizeof(ckpt_candidate *), latest_first);
}

/* Only a higher id outranks, so at least one candidate is not outranked. */
ckpt_candidate *
ckpt_order_newest(const ckpt_candidates *list, bool counts_savepoints)
{
    for (size_t i = 0; i < list->count; i++) {
        bool is_out = list->items[i]->is_savepoint && !counts_savepoints;

        for (size_t j = 0; !is_out && j < list->count; j++)
            is_out = (counts_savepoints || !list->items[j]->is_savepoint) &&
                     outranks(list->items[j], list->items[i]);
        if (!is_out)
            return list->items[i];
    }
    return NULL;
}
