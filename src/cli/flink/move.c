/*
 * Works out how the absolute paths of a Flink checkpoint map into a copied tree.
 *
 * `_metadata` does not record where it was written, but a path such as BASE/JOB/shared/FILE shows
 * where a job's folder was. Usually that folder, or a sibling, is now the checkpoint's parent: see
 * usual_move(). That is wrong for a renamed job, a changelog with its own base, and entropy
 * injection. So each other mapping is tested by looking up one file, and the usual one is kept if
 * none finds it. Formats 1 and 2 need two more kinds of mapping: see make_old_guess().
 */
#include "cli/flink/move.h"

#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/base/url.h"
#include "cli/flink/entropy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SAMPLES = 4, MAX_STEPS_UP = 8, JOB_ID_DIGITS = 32 };

/* A path that shows where the folder of its job was. */
typedef struct sample {
    url_prefix job;
    bool is_changelog;
    size_t shared_names; /* How many trailing segments match the checkpoint's job. */
} sample;

static size_t
count_shared_names(url_prefix a, url_prefix b)
{
    for (size_t count = 0;; count++) {
        size_t a_length, b_length;
        const char *a_name = prefix_last_name(a, &a_length);
        const char *b_name = prefix_last_name(b, &b_length);

        if (a_length != b_length || memcmp(a_name, b_name, a_length) != 0 || !prefix_step_up(&a) ||
            !prefix_step_up(&b))
            return count;
    }
}

static sample
take_sample(const char *path, url_prefix job)
{
    sample taken = {.job = {path, strlen(path)}};
    bool is_found = false;

    prefix_step_up(&taken.job);
    for (url_prefix folder = taken.job; !is_found && prefix_path_length(folder) > 0;
         prefix_step_up(&folder)) {
        size_t length;
        const char *name = prefix_last_name(folder, &length);

        taken.is_changelog = text_starts_with(name, "dstl/");
        is_found = taken.is_changelog || text_starts_with(name, "shared/") ||
                   text_starts_with(name, "taskowned/") || text_starts_with(name, "chk-") ||
                   text_starts_with(name, "savepoint-");
        if (is_found)
            taken.job = folder;
    }
    prefix_step_up(&taken.job);
    taken.shared_names = count_shared_names(taken.job, job);
    return taken;
}

static size_t
score(const sample *each)
{
    return each->is_changelog ? 0 : 1 + each->shared_names;
}

/* Choose the paths with the best score(), each from a different job folder. */
static size_t
choose_samples(const flink_metadata *metadata, url_prefix job, sample samples[MAX_SAMPLES])
{
    size_t count = 0;

    for (size_t i = 0; i < metadata->reference_count; i++) {
        const flink_reference *reference = &metadata->references[i];
        if (reference->kind != FLINK_ABSOLUTE_FILE && reference->kind != FLINK_SEGMENT)
            continue;

        sample taken = take_sample(reference->path, job);
        if (count > 0 && score(&taken) > score(&samples[0]))
            count = 0;

        bool is_new = count == 0 || (count < MAX_SAMPLES && score(&taken) == score(&samples[0]));
        for (size_t j = 0; is_new && j < count; j++)
            is_new = !prefix_equals(samples[j].job, taken.job);
        if (is_new)
            samples[count++] = taken;
    }
    return count;
}

static bool
widen(flink_move *move)
{
    flink_move wider = *move;

    if (!prefix_step_up(&wider.from) || !prefix_step_up_in_store(&wider.to))
        return false;
    *move = wider;
    return true;
}

static flink_move
usual_move(const sample *best, url_prefix job)
{
    flink_move move = {best->job, job};
    size_t length;
    const char *name = prefix_last_name(job, &length);
    bool is_flink_job_id = length == JOB_ID_DIGITS && strspn(name, "0123456789abcdef") == length;

    if (best->is_changelog || (best->shared_names == 0 && is_flink_job_id))
        widen(&move);
    if (best->is_changelog && count_shared_names(move.from, move.to) == 0)
        widen(&move);
    return move;
}

/* Make the mapping with this `number`. 0 maps the sample's job to the checkpoint's job, and each
 * step of 2 maps their parents instead. An odd number also drops a random segment from the sample's
 * path. False if the paths are too short. */
static bool
make_guess(const sample *each, url_prefix job, int number, flink_move *move)
{
    size_t depth = (size_t)number / 2;
    entropy_guess entropy;

    *move = (flink_move){each->job, job};
    for (size_t i = 0; i < depth; i++) {
        if (!widen(move))
            return false;
    }
    if (number % 2 == 0)
        return true;
    if (!entropy_guess_at(each->job, depth, &entropy))
        return false;
    move->from = entropy.base;
    return true;
}

/* Formats 1 and 2 give even the files beside `_metadata` absolute paths, so number 0 maps the
 * sample's folder to the checkpoint's, which may have been renamed. And before Flink 1.5 the
 * metadata lay outside its job's folder, usually one level higher. The other numbers map each
 * ancestor of the sample's job accordingly. */
static bool
make_old_guess(const sample *each, const char *pointer, int number, flink_move *move)
{
    *move = (flink_move){each->job, {pointer, strlen(pointer)}};
    if (number == 0) {
        move->from.length = strlen(move->from.url);
        return prefix_step_up(&move->from);
    }
    for (int i = 0; i < number; i++) {
        if (!widen(move))
            return false;
    }
    return true;
}

static ckpt_status
probe(cli_session *session, const flink_move *move, bool *is_there, cli_failure *failure)
{
    uint64_t size;
    bool is_inside;
    char *url = flink_move_apply(move, move->from.url, &is_inside);
    if (url == NULL)
        return fail_no_memory(failure);

    ckpt_status status = stored_size(session, url, &size, failure);
    free(url);
    *is_there = status == CKPT_OK;
    return entropy_is_miss(status) ? failure_dismiss(failure) : status;
}

/* Leaves `move` as it is if no guess finds the sample's file. */
static ckpt_status
find_old_move(cli_session *session, const char *pointer, const sample *each, flink_move *move,
              cli_failure *failure)
{
    flink_move guess;

    for (int number = 0; number <= MAX_STEPS_UP; number++) {
        bool is_there = false;
        ckpt_status status = make_old_guess(each, pointer, number, &guess)
                                 ? probe(session, &guess, &is_there, failure)
                                 : CKPT_OK;

        if (is_there)
            *move = prefix_equals(guess.from, guess.to) ? (flink_move){0} : guess;
        if (is_there || status != CKPT_OK)
            return status;
    }
    return CKPT_OK;
}

ckpt_status
flink_move_find(cli_session *session, const char *pointer, const flink_metadata *metadata,
                flink_move *move, cli_failure *failure)
{
    url_prefix job = {pointer, strlen(pointer)};
    sample samples[MAX_SAMPLES];
    flink_move guess;

    *move = (flink_move){0};
    prefix_step_up_in_store(&job);

    size_t count = choose_samples(metadata, job, samples);
    if (count == 0)
        return CKPT_OK;
    guess = usual_move(&samples[0], job);
    if (prefix_equals(guess.from, guess.to))
        return CKPT_OK;
    *move = guess;

    /* If some guess maps a folder to itself, a probe would find the original file and prove
     * nothing. Keep the usual mapping. */
    for (int number = 0; number <= 2 * MAX_STEPS_UP; number++) {
        if (make_guess(&samples[0], job, number, &guess) && prefix_equals(guess.from, guess.to))
            return CKPT_OK;
    }
    for (int number = 0; number <= 2 * MAX_STEPS_UP; number++) {
        for (size_t i = 0; i < count; i++) {
            bool is_there = false;
            ckpt_status status = make_guess(&samples[i], job, number, &guess)
                                     ? probe(session, &guess, &is_there, failure)
                                     : CKPT_OK;

            if (is_there)
                *move = guess;
            if (is_there || status != CKPT_OK)
                return status;
        }
    }
    return flink_allows_relative_paths(metadata)
               ? CKPT_OK
               : find_old_move(session, pointer, &samples[0], move, failure);
}

char *
flink_move_apply(const flink_move *move, const char *path, bool *is_inside)
{
    const char *place = url_path(path);
    flink_move common = *move;
    size_t length;
    char *url;

    *is_inside = true;
    while ((length = prefix_path_length(common.from)) > 0 &&
           (strncmp(place, url_path(common.from.url), length) != 0 || place[length] != '/')) {
        prefix_step_up(&common.from);
        *is_inside &= prefix_step_up_in_store(&common.to);
    }
    place += length + (length > 0);
    return asprintf(&url, "%.*s/%s", (int)common.to.length, common.to.url, place) < 0 ? NULL : url;
}
