/*
 * The simple layer of ckpt: checkpoint a folder or a blob. Link with -lckpt.
 *
 * This file has no includes, guards or struct bodies, so that cffi, cgo and bindgen read it as it
 * is. It can be included twice. C++ needs extern "C" around it.
 *
 * Results.  A function that can fail returns 0 or one of the statuses in plugin.h. Unless `result`
 *           is NULL, it sets *result either way, and the caller frees that. A result owns all that
 *           it gives out.
 *
 * Lists.    A list of strings ends with NULL. A list of pairs is name, value, name, value, ...,
 *           NULL. NULL is an empty list. Inputs are borrowed until the function returns.
 *
 * Threads.  Any threads may call on a job at once, except to set it up or to close it. A forked
 *           child must open its own.
 */

struct ckpt_job;
struct ckpt_pending;
struct ckpt_result;

/* Flags for saves. FULL reuses nothing of the latest checkpoint, and the next save can reuse
 * nothing of it. COMPRESS uses zstd on what shrinks. Without ALLOW_EMPTY, a folder with no files is
 * refused after one that had some, as a volume that did not mount. */
#define CKPT_JOB_FULL 1
#define CKPT_JOB_COMPRESS 2
#define CKPT_JOB_ALLOW_EMPTY 4

/* A flag for restores: the folder is on disk on return. */
#define CKPT_JOB_SYNC 8

/* Open the job at `url`, such as "s3://bucket/job" or "/data/job", with pairs of plugin options. It
 * sends no request.
 *
 * `log` may be NULL. It gets warnings (level 1), retries (2) and requests (3), up to `log_level`.
 * It runs on any thread until the job is closed, and must not call ckpt. */
int ckpt_job_open(const char *url, const char *const *options, int log_level,
                  void (*log)(void *context, int level, const char *message), void *context,
                  struct ckpt_job **job, struct ckpt_result **result);

/* Either hook may be NULL. They run about ten times a second on the thread that is in a call on the
 * job, and must not call ckpt. If `is_cancelled` returns nonzero, the call fails as "cancelled",
 * unless it has committed by then. Settling that and cleaning up take up to two more seconds. */
void ckpt_job_set_hooks(struct ckpt_job *job,
                        void (*progress)(void *context, unsigned long long done,
                                         unsigned long long total),
                        int (*is_cancelled)(void *context), void *context);

/* Promise that files whose names match these globs, such as "*.sst", are never rewritten. A save
 * then reuses one without reading it, if it is surely the same file. */
int ckpt_job_set_immutable(struct ckpt_job *job, const char *const *globs,
                           struct ckpt_result **result);

/* Become the job's owner, before restoring. An earlier owner that still runs can then commit and
 * remove nothing, and its calls fail as "conflict". */
int ckpt_job_acquire(struct ckpt_job *job, struct ckpt_result **result);

/* Commit `folder`, which must not change meanwhile, with the pairs in `meta`. Then keep the newest
 * `keep` checkpoints, or all if it is 0, and remove what crashes have left.
 *
 * After a failure there is no new checkpoint. The one exception is "outcome_unknown": the store
 * stopped answering during the commit, which may yet land. */
int ckpt_job_save(struct ckpt_job *job, const char *folder, const char *const *meta, unsigned keep,
                  unsigned flags, struct ckpt_result **result);

/* The same for `size` bytes. They are stored as a folder with the one file "blob". */
int ckpt_job_save_blob(struct ckpt_job *job, const void *data, unsigned long long size,
                       const char *const *meta, unsigned keep, unsigned flags,
                       struct ckpt_result **result);

/* Find the newest checkpoint that can be restored, and read only its metadata. If the job has no
 * checkpoint at all, this and the next two succeed, and the result's pointer is NULL. */
int ckpt_job_latest(struct ckpt_job *job, struct ckpt_result **result);

/* Restore that checkpoint, or the one at `pointer` unless it is NULL. `folder` may hold an older
 * state of the job: then only files that differ are fetched, and WHAT THE CHECKPOINT LACKS IS
 * REMOVED. A folder that has files, and no name in common with the checkpoint, is refused.
 *
 * If `parts` is not NULL, only those are restored, each in that way as `folder`/NAME. Workers must
 * pass the pointer that their coordinator found, so that they all get one checkpoint. */
int ckpt_job_restore(struct ckpt_job *job, const char *folder, const char *pointer,
                     const char *const *parts, unsigned flags, struct ckpt_result **result);

/* The same for a blob, which the result then holds. */
int ckpt_job_restore_blob(struct ckpt_job *job, const char *pointer, struct ckpt_result **result);

/* As the coordinator, begin a checkpoint that is made of the named `parts`. */
int ckpt_job_begin(struct ckpt_job *job, const char *const *parts, struct ckpt_pending **pending,
                   struct ckpt_result **result);

/* A short line of ASCII to send to the workers. It lives as long as `pending`. */
const char *ckpt_pending_ticket(const struct ckpt_pending *pending);

/* As a worker, in any process: save `folder` as one part. It is durable on return. Files that the
 * latest checkpoint has are reused, whichever worker saved them. It is a "conflict" once the
 * checkpoint has been committed or given up. */
int ckpt_job_save_part(struct ckpt_job *job, const char *ticket, const char *part,
                       const char *folder, unsigned flags, struct ckpt_result **result);

/* Once every part is saved, commit them all, as ckpt_job_save() does. If one is missing, none is
 * committed. */
int ckpt_pending_commit(struct ckpt_pending *pending, const char *const *meta, unsigned keep,
                        struct ckpt_result **result);

/* Free `pending`, before its job is closed. If it was not committed, its parts are removed.
 * Accepts NULL. */
void ckpt_pending_close(struct ckpt_pending *pending);

/* The name of the counter at `index`, or NULL past the last. They are those of ckpt_counters in
 * plugin.h. */
const char *ckpt_job_counter_name(unsigned index);

/* 0 for a name that is not known. */
unsigned long long ckpt_job_counter(struct ckpt_job *job, const char *name);

/* Accepts NULL. */
void ckpt_job_close(struct ckpt_job *job);

/* A name for the status, such as "ok", "conflict", "damaged" or "denied". */
const char *ckpt_result_status(const struct ckpt_result *result);

/* Why the call failed. After a success it is "" or a warning: a damaged checkpoint was passed over,
 * or old ones could not be removed. */
const char *ckpt_result_message(const struct ckpt_result *result);

/* The URL of the checkpoint that was saved, found or restored, or NULL. */
const char *ckpt_result_pointer(const struct ckpt_result *result);

/* Its id, or -1. */
long long ckpt_result_id(const struct ckpt_result *result);

/* The value of a name in its metadata, or NULL. */
const char *ckpt_result_meta(const struct ckpt_result *result, const char *name);

/* The name at `index` in its metadata, or NULL past the last. */
const char *ckpt_result_meta_name(const struct ckpt_result *result, unsigned index);

/* The blob that was restored, or NULL. */
const void *ckpt_result_blob(const struct ckpt_result *result, unsigned long long *size);

/* Accepts NULL. */
void ckpt_result_free(struct ckpt_result *result);
