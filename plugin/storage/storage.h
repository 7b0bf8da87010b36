/* A storage: the settings, threads and memory that all objects made from it share. */
#ifndef CKPT_STORAGE_STORAGE_H
#define CKPT_STORAGE_STORAGE_H

#include "base/identity.h"
#include "base/index.h"
#include "storage/idle.h"
#include "transfer/upload/upload.h"

#include <sys/types.h>

struct ckpt_storage {
    atomic_size_t references;
    pid_t process;
    char identity[CKPT_IDENTITY_SIZE];
    ckpt_options options;
    ckpt_observer observer;
    ckpt_store *store;
    ckpt_uploader uploader;
    ckpt_idle_readers idle_readers;

    char *checkpoint_url; /* This and the next are NULL when checkpoints are not persistent. */
    char *job_url;
    char *job_id;
    char *savepoint_url; /* May be NULL. */

    bool is_target; /* It was opened for copies from another storage. */
    atomic_bool initialized;
    atomic_bool trusts_marks;   /* Retention need not look at other jobs; see collect/reclaim.c. */
    _Atomic int64_t highest_id; /* The highest id that it has given out. */
    _Atomic uint64_t epoch;     /* From the option or from acquire(); 0 for none. */
    _Atomic uint64_t discards;  /* How many handles have been discarded through it. */

    /* The id that is probably the job's next, or 0. Until `steady_until_ms` it can be claimed with
     * no look at the job; see collect/steady.h. */
    _Atomic int64_t next_id;
    _Atomic uint64_t steady_until_ms;
    _Atomic int64_t guessed_id;   /* The last that was claimed in that way. */
    _Atomic int64_t confirmed_id; /* The same, once the id after it has turned out to be next. */

    pthread_mutex_t mutex;        /* Guards the next six. */
    ckpt_index doubtful_discards; /* The names of discarded objects whose deletes may still land. */
    uint64_t checked_epoch;       /* An epoch that was the job's newest, */
    char epoch_etag[CKPT_ETAG_SIZE]; /* and the ETag that its object had. */
    struct ckpt_pins *pins;          /* A list, of its locations that have published theirs. */
    struct ckpt_history *history;    /* NULL before the first commit. */
    void (*free_history)(struct ckpt_history *history);

    _Atomic uint64_t last_owner; /* Source of the `owner` numbers that tie uploads to locations. */
};

ckpt_status ckpt_storage_open(const ckpt_config *config, ckpt_storage **storage,
                              ckpt_error **error);

/* Opens a storage for copies from `source`, whose options it may inherit. Neither spills again. */
ckpt_status ckpt_storage_open_target(ckpt_storage *source, const ckpt_config *config,
                                     ckpt_storage **storage, ckpt_error **error);

/* The most bytes of a stream that stay in its handle. */
uint64_t ckpt_storage_inline_limit(const ckpt_storage *storage);

/* CKPT_INVALID unless the storage has a checkpoint URL. `what` names the feature that needs one. */
ckpt_status ckpt_storage_check_persistent(const ckpt_storage *storage, const char *what,
                                          ckpt_error **error);

ckpt_storage *ckpt_storage_retain(ckpt_storage *storage);

/* Never call this on one of the plugin's own threads: the last release joins them. */
void ckpt_storage_release(ckpt_storage *storage);

#endif
