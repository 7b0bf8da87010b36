/* What the tests of job.h share. The fixture owns every job, pending checkpoint and result. */
#ifndef TEST_SIMPLE_SIMPLE_H
#define TEST_SIMPLE_SIMPLE_H

#include <ckpt/job.h>

#include "support/host.h"
#include "support/inspector.h"
#include "support/runner.h"

#define LIST OPTIONS

/* Large enough to be stored in an object, and to stand out from metadata in the counters. */
#define STATE_SIZE (256 * KIB)

extern const test_case save_tests[], failure_tests[], hook_tests[], part_tests[], counter_tests[],
    misuse_tests[];

/* Call `function` with the arguments and a result, assert the status, and give the result. */
#define OK(f, function, ...) GIVES(f, CKPT_OK, function, __VA_ARGS__)
#define GIVES(f, status, function, ...)                                                            \
    check_result(f, status, (function)(__VA_ARGS__, &last_result), __FILE__, __LINE__)

extern struct ckpt_result *last_result;
const struct ckpt_result *check_result(fixture *f, ckpt_status expected, int status,
                                       const char *file, int line);

struct ckpt_job *own_job(fixture *f, struct ckpt_job *job);

/* Another object for the fixture's job, as another process would have. */
struct ckpt_job *new_job(fixture *f);

struct ckpt_pending *begin_parts(fixture *f, struct ckpt_job *job, const char *const *parts);

/* The path of `name` in the scratch folder. */
const char *local(fixture *f, const char *name);
bool exists(fixture *f, const char *name);

/* Give `name` a file "state" that depends on `seed`, and return the folder's path. */
const char *state_folder(fixture *f, const char *name, uint64_t seed);
void assert_folder_has(fixture *f, const char *name, uint64_t seed);

/* Save such a folder, and keep `keep` checkpoints. */
const struct ckpt_result *save_seed(fixture *f, struct ckpt_job *job, uint64_t seed, unsigned keep);

/* Assert what a new process restores. */
void assert_latest_has(fixture *f, uint64_t seed);

/* The job's objects, but for its claims. */
size_t count_objects(fixture *f);

/* Have the proxy inject one of the INJECTIONS of test_job.py from now on, or none with "". */
void inject(fixture *f, const char *fault);
bool has_struck(fixture *f);

#endif
