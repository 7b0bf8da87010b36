/*
 * Guesses which segment of a path Flink's entropy injection added.
 *
 * For BASE/_entropy_/JOB, Flink puts `_metadata` in BASE/JOB/chk-N and state in
 * BASE/x1y2/JOB/chk-N. Nothing marks x1y2 as random, so callers try each segment and check the
 * guess against the store. A marker that was only part of a segment is never found.
 */
#ifndef CLI_FLINK_ENTROPY_H
#define CLI_FLINK_ENTROPY_H

#include "cli/base/prefix.h"

#include <ckpt/plugin.h>

/* A folder, split around the segment that is taken to be random. */
typedef struct entropy_guess {
    url_prefix base; /* BASE. */
    size_t rest;     /* The offset in `base.url` of the slash after the random segment. */
} entropy_guess;

/* Guess that `depth` segments of `folder` follow the random one. False if it has too few. */
bool entropy_guess_at(url_prefix folder, size_t depth, entropy_guess *guess);

/* The guess's URL without the random segment, for free(). NULL without memory. */
char *entropy_remove(const entropy_guess *guess);

/* Whether `status`, from looking up a guessed URL, only means that the guess was wrong. */
bool entropy_is_miss(ckpt_status status);

#endif
