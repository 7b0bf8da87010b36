/* The steps that a host takes. Each asserts that it worked, and the fixture owns its result. */
#ifndef TEST_SUPPORT_HOST_H
#define TEST_SUPPORT_HOST_H

#include "bytes.h"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define AT_LOCATION(l) (&(ckpt_origin){.size = sizeof(ckpt_origin), .location = (l)})
#define AT_CHECKPOINT(c) (&(ckpt_origin){.size = sizeof(ckpt_origin), .completed = (c)})
#define AT_JOB(s) (&(ckpt_origin){.size = sizeof(ckpt_origin), .storage = (s)})

/* ---- Storages and locations ------------------------------------------------------------------ */

/* For `job` under the root. `options` may be NULL; they override those in $CKPT_TEST_OPTIONS. */
ckpt_config job_config(fixture *f, const char *job, const char *const *options);

/* open_job() and open_job_at() also initialize the storage, as a coordinator does. */
ckpt_storage *open_storage(fixture *f, ckpt_config config);
ckpt_storage *open_worker(fixture *f, const char *job, const char *const *options);
ckpt_storage *open_job(fixture *f, const char *job, const char *const *options);
ckpt_storage *open_job_at(fixture *f, const char *checkpoint_url, const char *job);

ckpt_counters counters_of(ckpt_storage *storage);

/* Each gives a call with a new cancel token. That of cancelled_call() is already triggered. */
ckpt_call cancellable_call(fixture *f);
ckpt_call cancelled_call(fixture *f);

ckpt_location *claim(fixture *f, ckpt_storage *storage, int64_t id);
ckpt_location *claim_next(fixture *f, ckpt_storage *storage);
void assert_id_taken(ckpt_storage *storage, int64_t id);

/* A worker's view of checkpoint `id`, from the default reference. */
ckpt_location *join_location(fixture *f, ckpt_storage *storage, int64_t id);

/* A savepoint in `folder`, a URL or NULL for the default, and a worker's view of any location. */
ckpt_location *begin_savepoint(fixture *f, ckpt_storage *storage, int64_t id, const char *folder);
bytes reference_of(fixture *f, const ckpt_location *location);
ckpt_location *join_reference(fixture *f, ckpt_storage *storage, int64_t id, bytes reference);

/* The location's folder, as a key for inspector.h. */
const char *folder_of(fixture *f, const ckpt_location *location);

/* ---- Writing --------------------------------------------------------------------------------- */

ckpt_stream *open_stream(fixture *f, ckpt_location *location, uint32_t scope);
ckpt_stream *open_task_owned(fixture *f, ckpt_storage *storage);
void append(ckpt_stream *stream, bytes content);

/* Finish and close the stream. */
ckpt_handle *finish(fixture *f, ckpt_stream *stream, uint32_t flags);

ckpt_handle *write_state(fixture *f, ckpt_location *location, bytes content);
ckpt_handle *write_shared(fixture *f, ckpt_location *location, bytes content);

/* An open exclusive stream whose multipart upload has reached the store. */
ckpt_stream *begin_upload(fixture *f, ckpt_location *location);

bytes handle_to_bytes(fixture *f, ckpt_handle *handle);
ckpt_handle *handle_from_bytes(fixture *f, bytes stored);

/* Assert that can_duplicate() and duplicate() both say no, and give the reason. */
const char *assert_not_duplicable(ckpt_location *target, ckpt_handle *handle,
                                  const ckpt_origin *origin);

ckpt_metadata *open_metadata(fixture *f, ckpt_location *location);
void append_metadata(ckpt_metadata *metadata, bytes content);
ckpt_completed *finalize(fixture *f, ckpt_metadata *metadata);

/* ---- Checkpoints of one state, whose metadata is that state's handle --------------------------
 */

/* Declare `handle`, which comes from `origin` unless that is NULL, and finalize. */
ckpt_completed *commit(fixture *f, ckpt_location *location, const ckpt_completed *origin,
                       ckpt_handle *handle);

/* Claim, write and commit. */
ckpt_completed *save(fixture *f, ckpt_storage *storage, int64_t id, bytes state);

/* Likewise for the next id, with small_state(seed) as shared state. */
ckpt_completed *save_next_shared(fixture *f, ckpt_storage *storage, uint64_t seed);

/* Write and commit with no assertion and no fixture, for other threads and forked children. */
ckpt_status try_save(ckpt_location *location, bytes state);

ckpt_handle *saved_handle(fixture *f, const ckpt_completed *completed);
void assert_restores(fixture *f, const ckpt_completed *completed, bytes state);

/* ---- Finding and reading --------------------------------------------------------------------- */

ckpt_completed *resolve(fixture *f, const char *pointer);
ckpt_completed *latest(fixture *f, const char *url);
const char *pointer_of(const ckpt_completed *completed);

/* Assert that both resolve() and latest() of `url` fail with `status`. */
void assert_lookup_fails(ckpt_storage *storage, const char *url, ckpt_status status);
void assert_no_checkpoint(fixture *f, const char *key);

typedef struct listing {
    ckpt_checkpoint_info entries[32];
    size_t count;
} listing;

const listing *list_checkpoints(fixture *f, const char *url);

/* Assert the ids that the fixture's job lists, such as "9 10". */
void assert_ids(fixture *f, const char *expected);

/* Dispose checkpoint `id` of the fixture's job, and give the number of things removed. */
uint64_t dispose_id(fixture *f, int64_t id);

ckpt_reader *open_reader(fixture *f, ckpt_handle *handle, const ckpt_origin *origin);

/* Assert that the next read gives `expected`, or fails with `status` and changes nothing. */
void assert_reads(fixture *f, ckpt_reader *reader, bytes expected);
const char *assert_read_fails(ckpt_reader *reader, ckpt_status status);

void assert_state(fixture *f, ckpt_handle *handle, const ckpt_origin *origin, bytes expected);
bytes read_metadata(fixture *f, const ckpt_completed *completed);

/* A sink with which read_into() verifies the bytes and discards them. */
extern const ckpt_sink checking_sink;

/* Assert that a reader and read_into() both fail with `status`. */
void assert_unreadable(fixture *f, ckpt_handle *handle, const ckpt_origin *origin,
                       ckpt_status status);

#endif
