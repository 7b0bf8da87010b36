/* Runs the collector, and keeps what it reports. */
#ifndef TEST_SUPPORT_FINDINGS_H
#define TEST_SUPPORT_FINDINGS_H

#include "fixture.h"

typedef struct findings {
    fixture *f;
    ckpt_finding entries[32];
    size_t count;
    size_t garbage;
} findings;

/* Collect under `key`, which is "" for the root, and assert the status. */
const findings *collect(fixture *f, const char *key, uint64_t flags, ckpt_status expected);

/* Likewise with a `references` callback, whose context is the findings. */
const findings *collect_asking(fixture *f, const char *key, uint64_t flags,
                               ckpt_status (*references)(void *, ckpt_inquiry *),
                               ckpt_status expected);

/* Call the storage's retain(), and assert the status. */
const findings *retain_reporting(fixture *f, ckpt_storage *storage, uint64_t count,
                                 ckpt_status expected);

/* The first finding of `kind` whose key starts with `prefix`. There has to be one. */
const ckpt_finding *finding_of(const findings *found, int32_t kind, const char *prefix);

/* Assert that the collector kept what `prefix` names, and that its reason contains `words`. */
void assert_left(const findings *found, int32_t kind, const char *prefix, const char *words);

/* The number of objects under the folder `key`, as the plugin lists them. */
size_t count_objects(fixture *f, const char *key);

/* Write an object through the plugin. */
void put_text(fixture *f, const char *key, const char *content);

/* Return once the store's time stamps, which may be coarse, have advanced by more than `ms`. */
void let_time_pass(fixture *f, int64_t ms);

#endif
