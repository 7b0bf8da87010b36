/*
 * The ckpt plugin ABI, major version 1, for 64-bit systems. A host needs only this and dlopen():
 *
 *     void *library = dlopen("ckpt_s3.so", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
 *     ckpt_entry_fn entry;
 *     *(void **)&entry = dlsym(library, CKPT_ENTRY_NAME);
 *     const ckpt_plugin *ckpt = entry();
 *
 * These rules hold for every function unless its comment says otherwise.
 *
 * Failure.    A function that can fail returns a ckpt_status and takes `error` last. `error` may
 *             be NULL; otherwise *error is set on failure only, and the caller frees it. Output
 *             pointers are NULL after a failure. Treat a status that you do not know as a failure.
 * Ownership.  Inputs are borrowed until the function returns, whatever its result. An object
 *             handed out through a `**` parameter is the caller's, to release with the free() or
 *             close() of its table; these accept NULL. Objects may be released in any order.
 *             Strings and bytes that an object returns live as long as that object.
 * Blocking.   A function that takes a ckpt_call may wait for the store. `call` may be NULL.
 * Threads.    Streams, metadata streams, outputs and readers take one caller at a time; the rest
 *             are thread-safe. Nothing may be released while another thread uses it. Callbacks run
 *             on the calling thread with no lock held; only those of ckpt_config run on the
 *             plugin's threads.
 * Fork.       In a forked child, inherited objects fail with CKPT_INVALID, and releasing them does
 *             nothing. The child may open a storage of its own. For that, fork() waits until
 *             the plugin's threads are outside OpenSSL and libcurl, for two seconds at most.
 * URLs.       s3://bucket/key (or s3a://, s3p://), file:///path or a plain path, mem://name/key.
 *             They are plain text: nothing in them is percent-decoded.
 * Growth.     Structs start with their size and only grow at the end. Zero a struct that you pass
 *             in and set `size` to its sizeof; zero means the default. Unknown flags, and nonzero
 *             fields that the plugin does not know, are refused. Before you use a member added
 *             after version 1 of its table, check it with CKPT_HAS(). A member that does not say
 *             since when it exists is in version 1. When the plugin fills in a struct of yours,
 *             it leaves alone the members that it does not know; the table's version tells which
 *             those are. Ignore a flag, a kind or a log level that you do not know.
 */
#ifndef CKPT_PLUGIN_H
#define CKPT_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CKPT_ENTRY_NAME "ckpt_plugin_v1"

/** True when the table or struct at `pointer`, of type `type`, is new enough to hold `member`. */
#define CKPT_HAS(type, pointer, member)                                                            \
    ((pointer)->size >= offsetof(type, member) + sizeof((pointer)->member))

typedef int32_t ckpt_status;
enum {
    CKPT_OK = 0,
    CKPT_INVALID = 1,         /**< A wrong argument, option or URL, or a call out of order. */
    CKPT_NOT_FOUND = 2,       /**< The store answered, and it holds no such thing. */
    CKPT_CONFLICT = 3,        /**< Another writer holds or has finalized it. */
    CKPT_DAMAGED = 4,         /**< Bytes are missing, cut short or fail their checksum. */
    CKPT_OUTCOME_UNKNOWN = 5, /**< It may or may not be published. Repeat the call to find out. */
    CKPT_TIMED_OUT = 6,       /**< The deadline passed; the message has the last fault seen. */
    CKPT_CANCELLED = 7,       /**< The cancel token was triggered, or the work was aborted. */
    CKPT_DENIED = 8,          /**< No credentials, wrong credentials or no permission. */
    CKPT_UNREACHABLE = 9,     /**< No connection to the store could be made, or TLS failed. */
    CKPT_REJECTED = 10,       /**< The store refused for another reason, such as no such bucket. */
    CKPT_IO = 11,             /**< A local file failed, for instance on a full disk. */
    CKPT_NO_MEMORY = 12,
    CKPT_UNSUPPORTED = 13, /**< The store, or this release, lacks what the call needs. */
    CKPT_TOO_LARGE = 14    /**< A stated limit was passed; the message names it. */
};

typedef struct ckpt_error ckpt_error;
typedef struct ckpt_cancel ckpt_cancel;
typedef struct ckpt_storage ckpt_storage;
typedef struct ckpt_location ckpt_location;
typedef struct ckpt_stream ckpt_stream;
typedef struct ckpt_metadata ckpt_metadata;
typedef struct ckpt_completed ckpt_completed;
typedef struct ckpt_handle ckpt_handle;
typedef struct ckpt_reader ckpt_reader;
typedef struct ckpt_tasks ckpt_tasks;
typedef struct ckpt_snapshot ckpt_snapshot;
typedef struct ckpt_output ckpt_output;
typedef struct ckpt_parts ckpt_parts;

/* ---- Errors, deadlines and cancellation ------------------------------------------------------ */

typedef struct ckpt_error_api {
    uint32_t size;
    uint32_t version;

    ckpt_status (*status)(const ckpt_error *error);

    /** One line that names the operation and the cause. It holds no secret or control code. */
    const char *(*message)(const ckpt_error *error);

    /** A constant lower-case name for `status`, such as "not_found". */
    const char *(*status_name)(ckpt_status status);

    void (*free)(ckpt_error *error);

    /* The rest are since version 2. Like the message, their strings hold no secret or control
     * code. If memory ran out while the error was made, they may be missing. */

    /** The URL of the object or folder whose request failed, or that is damaged; for a copy, the
     *  target. For a listing or a batch delete, the prefix of the keys.
     *  NULL if the failure is not tied to one. */
    const char *(*url)(const ckpt_error *error);

    /** The kind of request that failed, as a constant name: "stat", "read", "write", "copy",
     *  "list", "delete", "remove_folder", "begin_upload", "upload_part", "copy_part",
     *  "complete_upload", "abort_upload" or "list_uploads". More may be added. NULL if no request
     *  failed, as when an argument is wrong or a read's bytes fail their checksum. */
    const char *(*operation)(const ckpt_error *error);

    /** The HTTP status and the error code, such as "AccessDenied", with which S3 last refused that
     *  request. 0 and NULL if it did not, or gave no code; a source of credentials is not S3. */
    int32_t (*http_status)(const ckpt_error *error);
    const char *(*s3_code)(const ckpt_error *error);

    /** The cause alone, for a host that shows the URL and operation itself: S3's own message if it
     *  gave one, or else the plugin's words. Never NULL. */
    const char *(*reason)(const ckpt_error *error);
} ckpt_error_api;

typedef struct ckpt_cancel_api {
    uint32_t size;
    uint32_t version;

    /** Make a token. Any number of calls, on any storages, may share it. */
    ckpt_status (*create)(ckpt_cancel **cancel, ckpt_error **error);

    /** End every call that waits with this token, now or later. Not for use in signal handlers. */
    void (*trigger)(ckpt_cancel *cancel);

    void (*free)(ckpt_cancel *cancel);
} ckpt_cancel_api;

/** The time limit and cancel token of one blocking call. */
typedef struct ckpt_call {
    size_t size;
    /** The most that the whole call may take. With 0 it goes on while it makes progress, and ends
     *  once a request has made none for the time in the `timeout` option. After a time-out or a
     *  cancel, undoing what the call began can take another second. */
    uint64_t timeout_ms;
    ckpt_cancel *cancel; /**< May be NULL. */

    /** Since version 2 of the metadata, tasks and objects tables. While the result is
     *  CKPT_OUTCOME_UNKNOWN, repeat the call at once, up to this many times. Each repeat has
     *  `timeout_ms` anew. The metadata's finalize(), the tasks' write(), the objects' sync()
     *  and finish(), and check_remove() do so; other functions ignore it. */
    uint64_t settle_attempts;
    /** Since the same. The repeats use this token instead of `cancel`, so that a cancelled commit
     *  can still be settled. To stop them too, pass the same token. May be NULL. */
    ckpt_cancel *settle_cancel;
} ckpt_call;

/* ---- Storage: one job's checkpoints ---------------------------------------------------------- */

enum { CKPT_LOG_WARNING = 1, CKPT_LOG_INFO = 2, CKPT_LOG_TRACE = 3 /**< Every request. */ };

/** Receives one line. It may run on any thread, several at once, and must not call the plugin. */
typedef void (*ckpt_log_fn)(void *context, int32_t level, const char *message);

/** AWS credentials from the host. */
typedef struct ckpt_keys {
    size_t size; /**< Set by the plugin. */
    const char *access_key_id;
    const char *secret_access_key;
    const char *session_token; /**< May be NULL. */
    int64_t expires_ms;        /**< Unix time, or 0 for until the store refuses them. */
} ckpt_keys;

/** Fills in `keys`, and returns 0 or an errno value. It is called before the first request and
 *  ahead of each expiry, one call at a time, on one of the plugin's threads. It may block, but the
 *  storage cannot be destroyed until it returns. It must not call the plugin. The strings must stay
 *  valid until the next call or until the storage is destroyed, so not on its stack. */
typedef int (*ckpt_keys_fn)(void *context, ckpt_keys *keys);

/** `keys` and its strings live until the callback returns. */
typedef void (*ckpt_session_keys_fn)(void *context, const ckpt_keys *keys);

typedef struct ckpt_config {
    size_t size;
    /** The folder of jobs. With NULL, checkpoints are not persistent: state and metadata stay in
     *  their handles, and a pointer does not resolve. Savepoints and `objects` still work. */
    const char *checkpoint_url;
    const char *job_id;         /**< One path segment. NULL: `checkpoint_url` is the job's own. */
    const char *savepoint_url;  /**< The default folder for savepoints. May be NULL. */
    const char *const *options; /**< Name, value, name, value, ..., NULL. May be NULL. */
    ckpt_log_fn log;            /**< May be NULL. Used until the storage's last object is freed. */
    void *log_context;
    int64_t log_level; /**< The most detailed level wanted. The default is CKPT_LOG_WARNING. */
    ckpt_keys_fn keys; /**< May be NULL. Only keys in the options take precedence over it. */
    void *keys_context;
    /** The host's own defaults, in the form of `options`. Both `options` and the file that the
     *  option `config_file` names override them. May be NULL. */
    const char *const *default_options;
} ckpt_config;

/** Totals since the storage was opened. */
typedef struct ckpt_counters {
    size_t size;
    uint64_t requests;       /**< Every attempt, retries and hedges included. */
    uint64_t bytes_sent;     /**< Object bytes, counted as they move. */
    uint64_t bytes_received; /**< Likewise. */
    uint64_t retries;
    uint64_t throttles; /**< Replies that asked for a slower pace. */
    uint64_t hedges;
    uint64_t commits;
    uint64_t commit_time_us;    /**< Time spent in the finalize() calls that succeeded. */
    uint64_t peak_buffer_bytes; /**< The most of the memory budget that was in use at once. */
    uint64_t spilled_bytes;     /**< Bytes that went through the temporary file. */
    uint64_t bytes_copied;      /**< Bytes that a store copied by itself, counted as parts end. */
    /** Since version 2 of the storage table, and of the last retention, not totals: the bytes that
     *  no checkpoint references and that it had to keep, and the damaged
     *  checkpoints that it passed over. ckpt_retention's `report` gives the reasons. */
    uint64_t held_back_bytes;
    uint64_t passed_over;
    /** Since version 4 of the objects table: the bytes of plain objects read unchecked. */
    uint64_t unchecked_bytes;

    /* The rest are since version 9 of the storage table. The last three start as 0. */
    /** Checkpoints that were given up, or whose commit failed or was left unsettled, each once. */
    uint64_t failed_commits;
    uint64_t last_commit_ms; /**< Unix time on this machine's clock. */
    /** From the claim of a location to its commit, or the whole of the tree table's save() or
     *  save_part(). */
    uint64_t last_save_us;
    uint64_t last_restore_us; /**< Of the last read_into(), or the tree table's restore(). */
} ckpt_counters;

enum {
    CKPT_CHECKPOINT_COMPLETE = 1 << 0, /**< It has its `_metadata`. */
    CKPT_CHECKPOINT_MANIFEST = 1 << 1, /**< It was written through a metadata stream. */
    CKPT_CHECKPOINT_DECLARED = 1 << 2, /**< Its manifest lists all that it references. */
    CKPT_CHECKPOINT_SAVEPOINT = 1 << 3,
    CKPT_CHECKPOINT_DAMAGED = 1 << 4, /**< In listings only: its manifest is lost or unreadable. */
    /** From latest() and find_latest(): another may be newer. A checkpoint did not record its time,
     *  and the objects' times are too close, contradict the ids, or seem to be those of a copy. */
    CKPT_CHECKPOINT_UNCERTAIN = 1 << 5
};

/** Describes a checkpoint. The plugin fills it in. */
typedef struct ckpt_checkpoint_info {
    size_t size;
    const char *pointer; /**< The URL of its folder. */
    const char *job_url; /**< The URL of the folder above. */
    int64_t id;          /**< -1 when neither its folder's name nor a manifest tells. */
    int64_t time_ms;     /**< Of the commit, or else the last write; Unix time, store's clock. */
    uint64_t bytes;      /**< Metadata plus declared state, or else the size of its folder. */
    uint64_t flags;      /**< CKPT_CHECKPOINT_* */
} ckpt_checkpoint_info;

/** `info` lives until the callback returns. Nonzero ends the walk early, which is no failure. */
typedef int (*ckpt_checkpoint_fn)(void *context, const ckpt_checkpoint_info *info);

/** The same, with the checkpoint as resolve() would have opened it when it was listed, or NULL if
 *  it is incomplete or damaged. The host frees `completed`, then or later. If the plugin has read
 *  its `_metadata` already, the handle of that is inline. */
typedef int (*ckpt_opened_fn)(void *context, const ckpt_checkpoint_info *info,
                              ckpt_completed *completed);

/** What the collector found: ckpt_finding's `kind`. */
enum {
    CKPT_FOUND_OBJECT = 1,
    CKPT_FOUND_UPLOAD = 2,   /**< An unfinished multipart upload. */
    CKPT_FOUND_LOCATION = 3, /**< A checkpoint's folder with no complete checkpoint in it. */
    CKPT_FOUND_OBSTACLE = 4, /**< A checkpoint that stops all deletion. */
    /** A checkpoint with state outside the URL, where garbage is unseen. */
    CKPT_FOUND_OUTSIDE = 5,
    CKPT_FOUND_DISPOSED = 6, /**< By retain(): an old checkpoint that it has disposed. */
    /** By retain(), prune() and find_latest(): one that it passed over. `reason` says why. */
    CKPT_FOUND_DAMAGED = 7,
    /** By prune(): a job, with all its bytes and its last write. It is "garbage" if it is dead. */
    CKPT_FOUND_JOB = 8,
    CKPT_FOUND_CHECKPOINT = 9, /**< By prune(): a complete checkpoint, which goes or stays. */
    /** By find_latest() without CKPT_QUERY_SAVEPOINTS: the savepoint that is newest of all. */
    CKPT_FOUND_SAVEPOINT = 10,
    CKPT_FOUND_RIVAL = 11 /**< By find_latest(): one that may be newer than its result. */
};

/** Something that no checkpoint references, or an obstacle. The plugin fills it in. */
typedef struct ckpt_finding {
    size_t size;
    const char *url;
    uint64_t bytes;
    int64_t time_ms;
    int32_t kind;
    int32_t is_garbage; /**< With CKPT_COLLECT_DELETE, garbage has already been deleted. */
    const char *reason; /**< Why it is not garbage: one fixed phrase for each cause. */
} ckpt_finding;

enum {
    CKPT_COLLECT_DELETE = 1 << 0,  /**< Without this, garbage is only reported. */
    CKPT_COLLECT_NO_GRACE = 1 << 1 /**< A grace period of zero. */
};

enum {
    CKPT_REFERENCE_OPTIONAL = 1 << 0, /**< Spare it, but do not check that it is there. */
    CKPT_REFERENCE_FOLDER = 1 << 1    /**< Spare all objects and uploads under it, if any. */
};

/** The collector's question to the host: what does this checkpoint reference? */
typedef struct ckpt_inquiry {
    size_t size;
    const char *pointer;
    /** Give one reference, with the bounds on its object's size and CKPT_REFERENCE_* flags. Repeats
     *  are fine. If it fails, add no more: the collector acts on that failure, whatever the host's
     *  callback returns. */
    ckpt_status (*add)(struct ckpt_inquiry *inquiry, const char *url, uint64_t least_bytes,
                       uint64_t most_bytes, uint32_t flags);
    char message[1024]; /**< For the host to say why it fails. */
    /** Check with CKPT_HAS(). If not NULL, the checkpoint at `pointer`, whose `_metadata` the
     *  plugin has read ahead: its handle is inline. It lives until the callback returns. */
    const ckpt_completed *completed;
} ckpt_inquiry;

typedef struct ckpt_collection {
    size_t size;
    uint64_t flags;    /**< CKPT_COLLECT_* */
    uint64_t grace_ms; /**< Nothing younger is garbage. The default is 24 hours. */
    void *context;
    /** May be NULL. `finding` lives until it returns. */
    void (*report)(void *context, const ckpt_finding *finding);
    /** May be NULL. Asked about each complete checkpoint that declared no references, perhaps more
     *  than once; it may call the plugin. CKPT_OK: it has added them all. CKPT_NOT_FOUND: the
     *  checkpoint has vanished. CKPT_DAMAGED or CKPT_UNSUPPORTED: it cannot be read, and is an
     *  obstacle. Any other status ends the collection, with nothing deleted. Where writers take no
     *  claims, only the grace period protects what they have yet to commit. */
    ckpt_status (*references)(void *context, ckpt_inquiry *inquiry);
} ckpt_collection;

typedef struct ckpt_retention {
    size_t size;
    /** A checkpoint of the job to work on. Those with higher ids neither go nor count. With NULL,
     *  it is the storage's job, and all its checkpoints count. */
    const ckpt_completed *newest;
    /** How many sound checkpoints to keep. With 0 none is disposed, and only garbage goes. */
    uint64_t count;
    void *context;
    /** May be NULL. Gets what was removed, with `is_garbage` set, and what had to stay, with the
     *  reason. `finding` lives until it returns. */
    void (*report)(void *context, const ckpt_finding *finding);
} ckpt_retention;

/** What an object is kept for. It counts for the first of these that fits. */
enum {
    CKPT_USE_LENT = 0,       /**< A complete checkpoint of another job needs it. */
    CKPT_USE_LATEST = 1,     /**< Its job's complete checkpoint with the highest id needs it. */
    CKPT_USE_OLDER = 2,      /**< Another complete checkpoint of its job needs it. */
    CKPT_USE_SAVEPOINTS = 3, /**< A complete savepoint in its job needs it. */
    CKPT_USE_GARBAGE = 4,    /**< collect() would delete it, if it had no grace period. */
    CKPT_USE_HELD = 5,       /**< Shared state or an unfinished checkpoint that collect() keeps. */
    CKPT_USE_UPLOADS = 6,    /**< An unfinished upload. On S3 it counts with no bytes. */
    CKPT_USE_OTHER = 7       /**< Bookkeeping, what tasks own, and other programs' files. */
};

/** ckpt_job_usage's `kind`. */
enum {
    CKPT_FOLDER_JOB = 1,        /**< It has, or has had, checkpoints or their state. */
    CKPT_FOLDER_SAVEPOINTS = 2, /**< It has savepoints, and lies in no job. */
    CKPT_FOLDER_OTHER = 3       /**< It has task checkpoints only, or is the URL with all else. */
};

/** What is stored in a job's folder and its entropy folders, less the jobs inside. The plugin fills
 *  it in. Times are Unix time on the store's clock, or 0. */
typedef struct ckpt_job_usage {
    size_t size;
    const char *url;
    int32_t kind;
    int32_t has_state_outside; /**< It needs state outside the URL, which is not counted. */
    size_t use_count;          /**< The length of the next two. Later releases may add uses. */
    const uint64_t *bytes;     /**< By CKPT_USE_*. */
    const uint64_t *objects;
    uint64_t checkpoints; /**< Complete ones, sound or not. */
    uint64_t savepoints;
    int64_t now_ms;     /**< When the listing began, perhaps rounded down to a second. */
    int64_t written_ms; /**< The latest time of an object or upload. */
    int64_t latest_id;  /**< The highest id of a complete checkpoint, or -1. */
    /** The highest whose objects all exist, have their sizes and are not archived, or -1. No state
     *  is read for that. */
    int64_t sound_id;
    const char *sound_pointer; /**< NULL if there is none. */
    int64_t sound_ms;          /**< The time of its commit. */
} ckpt_job_usage;

enum {
    CKPT_USAGE_NO_UPLOADS = 1 << 0 /**< Do not list unfinished uploads, which needs a permission. */
};

typedef struct ckpt_usage {
    size_t size;
    uint64_t flags; /**< CKPT_USAGE_* */
    void *context;
    /** Gets each job, by URL. `job` lives until it returns. */
    void (*visit)(void *context, const ckpt_job_usage *job);
    /** May be NULL. Gets each CKPT_FOUND_OBSTACLE, whose `reason` says what is wrong. */
    void (*report)(void *context, const ckpt_finding *finding);
    /** As in ckpt_collection, but CKPT_DENIED makes an obstacle too. */
    ckpt_status (*references)(void *context, ckpt_inquiry *inquiry);
} ckpt_usage;

enum {
    CKPT_QUERY_SAVEPOINTS = 1 << 0, /**< Complete savepoints count too. */
    CKPT_QUERY_SOUND = 1 << 1, /**< Pass over those that are not sound, as retain() means it. */
    /** Since version 9, alone: the one root is a job or a pointer. A folder of jobs is
     *  CKPT_INVALID. */
    CKPT_QUERY_ONE_JOB = 1 << 2
};

typedef struct ckpt_query {
    size_t size;
    /** Jobs, folders of jobs or of savepoints, and pointers, in any order. They may overlap. With
     *  none, it is the storage's job, and never a job in a folder below it. */
    const char *const *roots;
    size_t root_count;
    uint64_t flags; /**< CKPT_QUERY_* */
    void *context;
    /** May be NULL. Gets each CKPT_FOUND_DAMAGED, newest first, and then at most one
     *  CKPT_FOUND_SAVEPOINT and one CKPT_FOUND_RIVAL, also when none is found in the end. `finding`
     *  has no `bytes`, and lives until it returns. */
    void (*report)(void *context, const ckpt_finding *finding);
    /** May be NULL. With CKPT_QUERY_SOUND, it is asked about a checkpoint that declared no
     *  references, as in ckpt_collection. CKPT_DAMAGED passes that one over, CKPT_NOT_FOUND says
     *  that it has vanished, and any other failure ends the search. */
    ckpt_status (*references)(void *context, ckpt_inquiry *inquiry);
} ckpt_query;

/** The strings hold no secret or control code, and live until it returns. */
typedef void (*ckpt_setting_fn)(void *context, const char *name, const char *value,
                                const char *source);

typedef struct ckpt_storage_api {
    uint32_t size;
    uint32_t version;

    /** Check the URLs and options. Sends no request. An unknown option is CKPT_INVALID. */
    ckpt_status (*open)(const ckpt_config *config, ckpt_storage **storage, ckpt_error **error);

    /** Release the caller's reference. It first removes what retain() has deferred, for three
     *  seconds at most. When the storage's last object goes, uploads still in flight are aborted,
     *  which may take a few seconds, and its threads end. */
    void (*close)(ckpt_storage *storage);

    /** Prove that the job's folder can be reached. A coordinator calls this once before it asks
     *  for a location; workers and readers do not need to. */
    ckpt_status (*initialize)(ckpt_storage *storage, const ckpt_call *call, ckpt_error **error);

    /** Claim the location of checkpoint `id`, which is not negative. CKPT_CONFLICT when it is held,
     *  finalized, or left by a crashed holder and not yet disposed. CKPT_UNSUPPORTED when the store
     *  ignores conditional writes and the `single_writer` option is off. */
    ckpt_status (*checkpoint_location)(ckpt_storage *storage, int64_t id, const ckpt_call *call,
                                       ckpt_location **location, ckpt_error **error);

    /** Claim the location above the highest id that the job has used, starting from 1. Racing
     *  callers all succeed, with different ids. A storage that has acquired the job, or retains
     *  often, tries the id that it expects; if others have long gone past that, finalize() gives
     *  CKPT_CONFLICT. */
    ckpt_status (*next_location)(ckpt_storage *storage, const ckpt_call *call,
                                 ckpt_location **location, ckpt_error **error);

    /** Make a new, randomly named folder for savepoint `id` inside `folder`, or with NULL inside
     *  the `savepoint_url`; with neither it is CKPT_INVALID. All of a savepoint's state, shared or
     *  not, goes into its own folder, so a plain copy of that folder is a savepoint too. It needs
     *  no initialize(), and so works while the job's own folder cannot be reached. */
    ckpt_status (*savepoint_location)(ckpt_storage *storage, int64_t id, const char *folder,
                                      const ckpt_call *call, ckpt_location **location,
                                      ckpt_error **error);

    /** A worker's view of a location, from the holder's id() and reference(). It writes state; it
     *  can neither finalize nor dispose. `reference` may be NULL when `size` is 0. */
    ckpt_status (*location_from_reference)(ckpt_storage *storage, int64_t id, const void *reference,
                                           size_t size, ckpt_location **location,
                                           ckpt_error **error);

    /** Start a stream of state that belongs to a task and to no checkpoint. Checkpoints may
     *  reference it, but only its handle's discard() ever deletes it. Sends no request. */
    ckpt_status (*task_owned_stream)(ckpt_storage *storage, ckpt_stream **stream,
                                     ckpt_error **error);

    /** Open the checkpoint of any job at `pointer`: its folder or its `_metadata`. CKPT_NOT_FOUND
     *  only when the store says that no complete checkpoint is there. */
    ckpt_status (*resolve)(ckpt_storage *storage, const char *pointer, const ckpt_call *call,
                           ckpt_completed **completed, ckpt_error **error);

    /** Open the newest complete checkpoint under `url`. For a job that is its highest id; for a
     *  folder of jobs, the latest of the job that committed last; for a pointer, that checkpoint.
     *  NULL means this storage's job, and never a job in a folder below it. CKPT_NOT_FOUND when
     *  there is none, and CKPT_DAMAGED if the newest has lost its manifest. */
    ckpt_status (*latest)(ckpt_storage *storage, const char *url, const ckpt_call *call,
                          ckpt_completed **completed, ckpt_error **error);

    /** Visit each checkpoint under `url` (NULL: this job), complete or not, by job and then id. */
    ckpt_status (*list)(ckpt_storage *storage, const char *url, ckpt_checkpoint_fn visit,
                        void *context, const ckpt_call *call, ckpt_error **error);

    /** Remove the checkpoint at `pointer`, complete or not, with its unfinished uploads, whoever
     *  wrote it. Its holder, if there is one, can no longer finalize it. Shared state stays.
     *  Nothing there is success; after a failure, call it again. A pointer that is not a
     *  checkpoint's folder is CKPT_INVALID. `removed` may be NULL; it counts objects and
     *  uploads. */
    ckpt_status (*dispose)(ckpt_storage *storage, const char *pointer, const ckpt_call *call,
                           uint64_t *removed, ckpt_error **error);

    /** dispose() for checkpoint `id` of this job. The id can be claimed again afterwards, unless a
     *  delete may still be on its way, as after a lost reply or beside another dispose. Then a
     *  claim is CKPT_CONFLICT for a week. */
    ckpt_status (*dispose_id)(ckpt_storage *storage, int64_t id, const ckpt_call *call,
                              uint64_t *removed, ckpt_error **error);

    /** Find what no checkpoint under `url` references; NULL means the `checkpoint_url`. Every job
     *  that may use another's shared state must be under it. It is safe beside running savers.
     *  After reporting all, and having deleted nothing, it gives CKPT_DAMAGED if a checkpoint is
     *  unreadable or misses an object, CKPT_UNSUPPORTED if one's references are not known, and
     *  CKPT_CONFLICT if checkpoints kept vanishing as it looked. */
    ckpt_status (*collect)(ckpt_storage *storage, const char *url,
                           const ckpt_collection *collection, const ckpt_call *call,
                           ckpt_error **error);

    /** Visit the settings by which `url` is reached, such as "endpoint", "region" and
     *  "credentials", with the source of each. They include what the store's replies have corrected
     *  so far, and each ability that they have shown, as "ability.NAME" with "yes" or "no". Only S3
     *  has any. Sends no request. */
    ckpt_status (*describe)(ckpt_storage *storage, const char *url, ckpt_setting_fn visit,
                            void *context, ckpt_error **error);

    /** Fill in as much of `counters` as its `size`, set by the caller, has room for. */
    void (*counters)(ckpt_storage *storage, ckpt_counters *counters);

    /** The length of the longest state stream that stays in its handle, and so in memory. */
    uint64_t (*inline_limit)(const ckpt_storage *storage);

    /** Since version 2. Become the owner of the storage's job, and get a new epoch, counted from 1.
     *  Racing callers get distinct epochs, and the highest owns the job. This storage then acts as
     *  that owner, as does any other with the option `epoch` set to it. It includes initialize().
     *
     *  Once it has returned, earlier epochs get CKPT_CONFLICT for a claim, a commit, a dispose, a
     *  retention or a task checkpoint, and latest() changes only by the new owner's doing. So call
     *  this first and latest() after. It disposes the unfinished checkpoints of earlier owners, and
     *  waits a second if there are any. A storage with no epoch can still read such a job, write
     *  and discard state as a worker, dispose() and collect(). After a failure, call it again. */
    ckpt_status (*acquire)(ckpt_storage *storage, const ckpt_call *call, uint64_t *epoch,
                           ckpt_error **error);

    /** Since version 2. Keep a job's newest sound checkpoints and dispose those below them. One is
     *  sound if its objects exist, have their sizes, are not archived, and pass their checksums
     *  where they were modified after its commit. Then remove what failed and abandoned saves left,
     *  and the job's shared state that no checkpoint references, unless it is younger than the
     *  `retention_grace` option. It is safe beside running savers. CKPT_UNSUPPORTED, with the
     *  shared state kept, if the references of one of the job's checkpoints are not known.
     *
     *  When it is called often, it may defer deleting the state of the checkpoint that it disposes
     *  until its next call, or close(). */
    ckpt_status (*retain)(ckpt_storage *storage, const ckpt_retention *retention,
                          const ckpt_call *call, ckpt_error **error);

    /** Since version 3. Trade the storage's credentials for temporary keys of the same identity,
     *  with STS's GetSessionToken, so that other processes need no lasting secret. `take` is called
     *  once, on success only; the expiry is by this machine's clock. The storage goes on using its
     *  own credentials. AWS answers CKPT_DENIED if those are temporary themselves. */
    ckpt_status (*session_keys)(ckpt_storage *storage, ckpt_session_keys_fn take, void *context,
                                const ckpt_call *call, ckpt_error **error);

    /** Since version 4. The option `checksum_block`: each so many bytes of the state that this
     *  storage writes have a checksum, which adds 4 bytes to their handle. */
    uint64_t (*checksum_block)(const ckpt_storage *storage);

    /** Since version 5. Reclaim the dead jobs at and under `url`: those in which nothing was
     *  written for the collection's `grace_ms`, which has no default here. Each keeps its newest
     *  `keep` sound checkpoints, which may be none. Savepoints stay, as does a checkpoint whose
     *  references include its own folder, and all that any remaining checkpoint references. Without
     *  CKPT_COLLECT_DELETE it only reports. It is safe beside savers that take claims.
     *
     *  `report` is called at the end, also after a failed delete: for each job, then for its
     *  checkpoints and, if it is dead, its objects and uploads; last for the obstacles. A remaining
     *  checkpoint whose references cannot be read is one, and the status is then as in collect().
     *  After a failure, call it again. */
    ckpt_status (*prune)(ckpt_storage *storage, const char *url, const ckpt_collection *collection,
                         uint64_t keep, const ckpt_call *call, ckpt_error **error);

    /** Since version 6. Count each object under `url` once, by job and by use; NULL means the
     *  `checkpoint_url`. It changes nothing, and visits nothing if it fails. A checkpoint that is
     *  damaged, or may not be read, is no failure but an obstacle: as for collect(), nothing is
     *  garbage then. */
    ckpt_status (*usage)(ckpt_storage *storage, const char *url, const ckpt_usage *usage,
                         const ckpt_call *call, ckpt_error **error);

    /** Since version 7. As latest(), over all the roots of `query`. A savepoint counts only with
     *  CKPT_QUERY_SAVEPOINTS, or if its pointer is the only root.
     *
     *  CKPT_NOT_FOUND only if every root answered and none has a complete one. CKPT_CONFLICT if
     *  they keep vanishing. With CKPT_QUERY_SOUND, CKPT_DAMAGED if none is sound, and
     *  CKPT_UNSUPPORTED if the newest cannot be checked. What cannot be seen or checked is a
     *  failure, and never a reason to fall back. */
    ckpt_status (*find_latest)(ckpt_storage *storage, const ckpt_query *query,
                               const ckpt_call *call, ckpt_completed **completed,
                               ckpt_error **error);

    /** Since version 8. list(), for a host that would open each checkpoint. It reads many at once,
     *  with the `_metadata` of those that have no manifest, and holds 16 MiB of that at most. */
    ckpt_status (*list_opened)(ckpt_storage *storage, const char *url, ckpt_opened_fn visit,
                               void *context, const ckpt_call *call, ckpt_error **error);
} ckpt_storage_api;

/* ---- Location: a checkpoint being written ---------------------------------------------------- */

/** What a handle's name is relative to. Set exactly one member besides the size. */
typedef struct ckpt_origin {
    size_t size;
    const ckpt_location *location;
    const ckpt_completed *completed;
    ckpt_storage *storage; /**< For the shared and task-owned state of its job only. */
} ckpt_origin;

enum {
    CKPT_STATE_EXCLUSIVE = 0,   /**< Belongs to this checkpoint alone, and goes with it. */
    CKPT_STATE_SHARED = 1 << 0, /**< Outlives this checkpoint, for later ones to reference. */

    /** If the stream has at most 1 MiB, it may share an object with others of its location and
     *  scope, which saves requests. That object is sent when it is full, when one of its handles is
     *  waited for or finalized, or when the location is freed; so finish them all with CKPT_NO_WAIT
     *  first. */
    CKPT_STATE_PACKED = 1 << 1
};

enum {
    /** Return the handle at once and work in the background. The handle reports the outcome. */
    CKPT_NO_WAIT = 1 << 8
};

typedef struct ckpt_location_api {
    uint32_t size;
    uint32_t version;

    int64_t (*id)(const ckpt_location *location);

    /** The pointer that the checkpoint has once it is finalized. */
    const char *(*pointer)(const ckpt_location *location);

    /** What workers pass to location_from_reference(). It is empty for a checkpoint; for a
     *  savepoint it is, as in Flink, the bytes 05 5F 3F 18 and the folder's URL. */
    const void *(*reference)(const ckpt_location *location, size_t *size);

    /** Start a state stream. `flags` are CKPT_STATE_*. Sends no request. */
    ckpt_status (*state_stream)(ckpt_location *location, uint32_t flags, ckpt_stream **stream,
                                ckpt_error **error);

    /** Start the metadata stream. CKPT_CONFLICT unless this object holds the claim, and also while
     *  another metadata stream is open on it or once finalize() has been called on one. */
    ckpt_status (*metadata_stream)(ckpt_location *location, ckpt_metadata **metadata,
                                   ckpt_error **error);

    /** Nonzero if duplicate() can copy `handle` here with no state passing through this process.
     *  Both must be in one kind of store with one `endpoint`, and not in inline-only mode. */
    int (*can_duplicate)(const ckpt_location *location, const ckpt_handle *handle,
                         const ckpt_origin *origin);

    /** Have the store copy `handle` into this location, and give a handle to the copy, which is
     *  independent of the original. `flags` are a scope and perhaps CKPT_NO_WAIT. CKPT_UNSUPPORTED
     *  where can_duplicate() says no, and CKPT_DAMAGED if the original is missing. Even with
     *  CKPT_NO_WAIT it first waits until the original is durable, and while the storage has
     *  1,024 copies under way. The first large one to a bucket also waits for one part, to see
     *  whether the store copies parts. Where the store cannot copy the state, this call reads and
     *  writes it, or gives CKPT_UNSUPPORTED. */
    ckpt_status (*duplicate)(ckpt_location *location, ckpt_handle *handle,
                             const ckpt_origin *origin, uint32_t flags, const ckpt_call *call,
                             ckpt_handle **copy, ckpt_error **error);

    /** Abort the uploads started through this object, remove all that anyone wrote in the
     *  checkpoint's folder (also after this holder's own finalize), and release the claim. Shared
     *  state that is already stored stays. It removes nothing, and says why, when this object does
     *  not hold the claim (CKPT_CONFLICT) or a finalize is unsettled (CKPT_OUTCOME_UNKNOWN). It can
     *  be repeated. */
    ckpt_status (*dispose_on_failure)(ckpt_location *location, const ckpt_call *call,
                                      ckpt_error **error);

    /** Removes nothing. A location neither finalized nor disposed is left as a crash leaves it. */
    void (*free)(ckpt_location *location);
} ckpt_location_api;

/* ---- State streams --------------------------------------------------------------------------- */

/** After any failure, a time-out or cancel included, a stream repeats it and can only be closed. */
typedef struct ckpt_stream_api {
    uint32_t size;
    uint32_t version;

    /** Copy `size` bytes. Waits only while the memory budget is taken up by uploads in flight.
     *  In inline-only mode, passing the `max_state_size` option is CKPT_TOO_LARGE. */
    ckpt_status (*write)(ckpt_stream *stream, const void *data, size_t size, const ckpt_call *call,
                         ckpt_error **error);

    /** Append `length` bytes of the regular file `fd`, from `offset`. The caller may close `fd` on
     *  return, but the bytes may be read later: they must not change until the handle is durable.
     *  The file's position is left alone. A file that ends early is CKPT_IO. */
    ckpt_status (*write_file)(ckpt_stream *stream, int fd, uint64_t offset, uint64_t length,
                              const ckpt_call *call, ckpt_error **error);

    /** The number of bytes written so far. */
    uint64_t (*position)(const ckpt_stream *stream);

    /** Report any failure so far. Whole parts are already on their way. Makes nothing durable. */
    ckpt_status (*flush)(ckpt_stream *stream, ckpt_error **error);

    /** Wait for the parts on their way, then act as flush(). Makes nothing durable. */
    ckpt_status (*sync)(ckpt_stream *stream, const ckpt_call *call, ckpt_error **error);

    /** End the stream and give its handle, which is NULL for an empty stream. The state is durable
     *  on return, unless `flags` has CKPT_NO_WAIT. The caller still calls close(). */
    ckpt_status (*finish)(ckpt_stream *stream, uint32_t flags, const ckpt_call *call,
                          ckpt_handle **handle, ckpt_error **error);

    /** Free the stream. Unless finish() succeeded, its upload is aborted in the background. */
    void (*close)(ckpt_stream *stream);
} ckpt_stream_api;

/* ---- The metadata stream: the commit --------------------------------------------------------- */

typedef struct ckpt_metadata_api {
    uint32_t size;
    uint32_t version;

    /** As for a state stream. None of these four publishes anything. */
    ckpt_status (*write)(ckpt_metadata *metadata, const void *data, size_t size,
                         const ckpt_call *call, ckpt_error **error);
    uint64_t (*position)(const ckpt_metadata *metadata);
    ckpt_status (*flush)(ckpt_metadata *metadata, ckpt_error **error);
    ckpt_status (*sync)(ckpt_metadata *metadata, const ckpt_call *call, ckpt_error **error);

    /** Record that the checkpoint references `handles`; NULL entries are skipped. Declare all of
     *  them or none: only a checkpoint that declared can be verified, copied and collected around.
     *  A `count` of 0 declares that it references nothing (more).
     *
     *  `origin` is NULL for state written for this location or, if shared, by this job. To reuse
     *  the shared state of another checkpoint, open that one after claiming this location and pass
     *  it as `origin`. State that would vanish with another checkpoint is CKPT_INVALID, as
     *  is, for a savepoint, any state outside its folder. After a failure none is declared. */
    ckpt_status (*declare)(ckpt_metadata *metadata, const ckpt_completed *origin,
                           ckpt_handle *const *handles, size_t count, ckpt_error **error);

    /** Wait for the declared handles, then publish `_metadata` atomically, even if it is empty.
     *  CKPT_OK: the checkpoint is durable. CKPT_OUTCOME_UNKNOWN: it may exist, so keep its state
     *  and call this again, or have ckpt_call's `settle_attempts` do so. Any other status: it was
     *  not published. `completed` may be NULL. The caller still calls close(). */
    ckpt_status (*finalize)(ckpt_metadata *metadata, const ckpt_call *call,
                            ckpt_completed **completed, ckpt_error **error);

    /** Free the stream. Before finalize() that aborts it; afterwards it changes nothing stored. */
    void (*close)(ckpt_metadata *metadata);

    /** Since version 3. Declare `handle` as by declare(), and write it: the length of its stored
     *  form in 4 bytes, big-endian, and then that form. NULL, as of an empty stream, is written as
     *  the length 0. It does not wait until the state is durable. The reader's read_handle() is the
     *  reverse. */
    ckpt_status (*write_handle)(ckpt_metadata *metadata, const ckpt_completed *origin,
                                ckpt_handle *handle, const ckpt_call *call, ckpt_error **error);
} ckpt_metadata_api;

/* ---- Completed checkpoints ------------------------------------------------------------------- */

enum {
    CKPT_COPY_DEEP = 1 << 0, /**< Read and check all state, which is the default. */
    /** Since version 2 of the table. Check only the length of an object that the plugin wrote and
     *  S3 copies by itself. No state is then downloaded, but damage at the source is copied. */
    CKPT_COPY_SHALLOW = 1 << 1
};

enum { CKPT_URL_SIZE = 4608 /**< Room for any URL, with its NUL. */ };

/** Where a handle's bytes are, or where a copy goes. The plugin fills it in. */
typedef struct ckpt_place {
    size_t size;
    uint64_t offset;
    int64_t is_packed;       /**< If 0, the bytes are the whole object. */
    char url[CKPT_URL_SIZE]; /**< Of the object or the folder. Empty for inline state. */
} ckpt_place;

typedef struct ckpt_completed_api {
    uint32_t size;
    uint32_t version;

    /** Its pointer, id and the rest. */
    const ckpt_checkpoint_info *(*info)(const ckpt_completed *completed);

    /** A handle to the bytes of `_metadata`, to be opened against this checkpoint. */
    ckpt_status (*metadata)(const ckpt_completed *completed, ckpt_handle **handle,
                            ckpt_error **error);

    /** The number of distinct declared handles whose bytes are in objects, not inline. */
    size_t (*handle_count)(const ckpt_completed *completed);

    /** One of those, for `index` below handle_count(), in no particular order. It may have only
     *  the manifest's checksums, one for each MiB. For random reads of state that was written with
     *  a smaller `checksum_block`, use the handle from the host's own metadata. */
    ckpt_status (*handle_at)(const ckpt_completed *completed, size_t index, ckpt_handle **handle,
                             ckpt_error **error);

    /** As the storage's retain() with this checkpoint as the newest, and a `count` of at least 1.
     *  Checkpoints that are passed over go to the log. `disposed` may be NULL. */
    ckpt_status (*retain)(ckpt_completed *completed, uint64_t count, const ckpt_call *call,
                          uint64_t *disposed, ckpt_error **error);

    /** As the storage's dispose() on its pointer. The caller still calls free(). */
    ckpt_status (*dispose)(ckpt_completed *completed, const ckpt_call *call, ckpt_error **error);

    /** Make a checkpoint in any store that has this one's metadata, verbatim, and needs none of its
     *  objects. This one's handles open against it. `url` is a job's folder, or the copy's own if
     *  it is named like a checkpoint or a savepoint. `flags` are CKPT_COPY_*. `copy` may be NULL.
     *
     *  State is checked against its CRCs, and CKPT_DAMAGED publishes nothing.
     *  CKPT_UNSUPPORTED unless the checkpoint declared its references, and CKPT_CONFLICT if another
     *  checkpoint is at the target, complete or not. Any process can repeat the call, after any
     *  result, and it resumes from what is stored. Of two such calls at once, one may get
     *  CKPT_CONFLICT. Dispose a copy that is given up. */
    ckpt_status (*copy)(const ckpt_completed *completed, const char *url, uint32_t flags,
                        const ckpt_call *call, ckpt_completed **copy, ckpt_error **error);

    /** Give the folder that copy() would use for `url`, for a checkpoint with `id`, or with -1 for
     *  a savepoint. Hosts use it when they copy a checkpoint that has no manifest themselves.
     *  CKPT_INVALID if that folder is this checkpoint's, or inside it. The caller sets `size`.
     *  Sends no request. */
    ckpt_status (*locate_copy)(const ckpt_completed *completed, int64_t id, const char *url,
                               ckpt_place *place, ckpt_error **error);

    void (*free)(ckpt_completed *completed);

    /** Since version 2. The SHA-256 of `_metadata` that the manifest records, as 64 lower-case hex
     *  digits. Reads check only CRCs, so comparing it is up to the host. NULL if the checkpoint has
     *  no stored manifest, or the value there is malformed. Sends no request. */
    const char *(*metadata_sha256)(const ckpt_completed *completed);
} ckpt_completed_api;

/* ---- Handles: the name and checksums of one stream's bytes ----------------------------------- */

/** Where read_into() puts the handles. The callbacks return 0 or an errno value. */
typedef struct ckpt_sink {
    size_t size;
    void *context;
    /** Give a seekable descriptor, not in append mode, for handle `index`, and the offset to write
     *  it at (preset to 0). A descriptor of -1 has the bytes checked and dropped. Handles are
     *  opened once each, in no particular order, and at most 128 are open at a time. */
    int (*open)(void *context, size_t index, int *fd, uint64_t *offset);
    /** Called once for each open() that succeeded. Only with CKPT_OK are the bytes all there and
     *  checked. A handle that was stopped because another failed gets CKPT_CANCELLED. May be
     *  NULL. */
    int (*close)(void *context, size_t index, int fd, ckpt_status status);
} ckpt_sink;

enum {
    /** Give the bytes as soon as they are known, which may be before the state is durable. Use
     *  them only in the metadata of a stream to which this same handle object is declared. */
    CKPT_BYTES_EARLY = 1 << 0
};

typedef struct ckpt_handle_api {
    uint32_t size;
    uint32_t version;

    /** The length of the state in bytes. */
    uint64_t (*length)(const ckpt_handle *handle);

    /** Wait until the state is durable, or give its upload's failure. A time-out or cancel of this
     *  call leaves the upload running. */
    ckpt_status (*wait)(ckpt_handle *handle, const ckpt_call *call, ckpt_error **error);

    /** wait(), then give the handle's stored form, which names no bucket or job. */
    ckpt_status (*to_bytes)(ckpt_handle *handle, uint32_t flags, const ckpt_call *call,
                            const void **bytes, size_t *size, ckpt_error **error);

    /** The reverse of to_bytes(). CKPT_DAMAGED when the bytes are cut or altered, and
     *  CKPT_UNSUPPORTED when they have a later release's format. */
    ckpt_status (*from_bytes)(const void *bytes, size_t size, ckpt_handle **handle,
                              ckpt_error **error);

    /** wait(), then make a reader at position 0. A missing object shows at the first read. */
    ckpt_status (*open)(ckpt_handle *handle, const ckpt_origin *origin, const ckpt_call *call,
                        ckpt_reader **reader, ckpt_error **error);

    /** Read `count` handles into files, in parallel, checking every block. Stops at the first
     *  failure; files not closed with CKPT_OK may then hold anything. A missing object is
     *  CKPT_DAMAGED, or CKPT_NOT_FOUND when the checkpoint itself has been disposed meanwhile. */
    ckpt_status (*read_into)(ckpt_handle *const *handles, size_t count, const ckpt_origin *origin,
                             const ckpt_sink *sink, const ckpt_call *call, ckpt_error **error);

    /** Say where its bytes are, or will be. The caller sets `size`. Sends no request. */
    ckpt_status (*locate)(const ckpt_handle *handle, const ckpt_origin *origin, ckpt_place *place,
                          ckpt_error **error);

    /** Abort its upload, if any, and delete its object. It can be repeated. For a packed handle it
     *  does nothing: that object goes with its location, or as garbage. The caller still calls
     *  free(). */
    ckpt_status (*discard)(ckpt_handle *handle, const ckpt_origin *origin, const ckpt_call *call,
                           ckpt_error **error);

    /** Deletes nothing, and leaves an upload running. */
    void (*free)(ckpt_handle *handle);

    /** Since version 2. Set *is_equal to whether the length() bytes of `fd` from `offset` pass the
     *  handle's checksums, or equal its state if that is inline. It is 0 for state that has no
     *  checksums, and after a failure. A file that ends early is CKPT_IO. Fetches nothing. */
    ckpt_status (*compare)(ckpt_handle *handle, int fd, uint64_t offset, const ckpt_call *call,
                           int *is_equal, ckpt_error **error);
} ckpt_handle_api;

typedef struct ckpt_reader_api {
    uint32_t size;
    uint32_t version;

    /** Read `size` bytes, or fewer only at the end; *count is 0 there. No byte is handed over
     *  before its block has passed its checksum. A missing object is reported as by read_into().
     *  After a failure *count is 0, the position is unchanged, and the reader can be used again. */
    ckpt_status (*read)(ckpt_reader *reader, void *buffer, size_t size, const ckpt_call *call,
                        size_t *count, ckpt_error **error);

    /** Move to `position`, which is at most length(). Sends no request. A short read there fetches
     *  only the blocks that it touches, whose size is the `checksum_block` of the state's
     *  writer. */
    ckpt_status (*seek)(ckpt_reader *reader, uint64_t position, ckpt_error **error);

    uint64_t (*position)(const ckpt_reader *reader);
    uint64_t (*length)(const ckpt_reader *reader);
    void (*close)(ckpt_reader *reader);

    /** Since version 2. As read(), but at `position`, and for random access: it reads nothing
     *  ahead, keeps nothing, and leaves the reader's own position alone. Of a plain object, it
     *  leaves unchecked what only a whole part could check. */
    ckpt_status (*read_at)(ckpt_reader *reader, uint64_t position, void *buffer, size_t size,
                           const ckpt_call *call, size_t *count, ckpt_error **error);

    /** Since version 3. Read what the metadata's write_handle() wrote, which may be NULL.
     *  CKPT_DAMAGED if the bytes at the position are anything else. After a failure the position is
     *  unchanged. */
    ckpt_status (*read_handle)(ckpt_reader *reader, const ckpt_call *call, ckpt_handle **handle,
                               ckpt_error **error);
} ckpt_reader_api;

/* ---- Task checkpoints: the last small record of each task ------------------------------------ */

typedef struct ckpt_task_checkpoint {
    size_t size;
    const char *task; /**< Any string, up to 64 KiB. */
    uint64_t version; /**< Of the host's format. A task has a last checkpoint for each. */
    const void *data;
    size_t length;   /**< Up to 16 MiB. */
    int64_t time_ms; /**< When it was written, as Unix time. On a write, 0 means now. */
} ckpt_task_checkpoint;

/** Gets the checkpoint of task `index`, or NULL when none is stored. It lives until the return. */
typedef void (*ckpt_task_fn)(void *context, size_t index, const ckpt_task_checkpoint *checkpoint);

typedef struct ckpt_tasks_api {
    uint32_t size;
    uint32_t version;

    /** Make a manager for the task checkpoints of the storage's job. Sends no request. */
    ckpt_status (*open)(ckpt_storage *storage, ckpt_tasks **tasks, ckpt_error **error);

    /** Prove that the store can be reached and is fit for them. Works without start(). */
    ckpt_status (*create_resources)(ckpt_tasks *tasks, const ckpt_call *call, ckpt_error **error);

    /** Allow reading and writing `task`, before or after start(). It can be repeated. */
    ckpt_status (*register_task)(ckpt_tasks *tasks, const char *task, ckpt_error **error);

    /** Writing and reading are CKPT_INVALID before this, and after stop(). */
    ckpt_status (*start)(ckpt_tasks *tasks, ckpt_error **error);

    /** Store `count` checkpoints in parallel, each in place of the last of its task and version,
     *  durably on return. An unregistered task, or one task and version twice, is CKPT_INVALID.
     *  With CKPT_OUTCOME_UNKNOWN any of them may be stored, now or later, but none will ever
     *  replace a later write. After any other failure none is. With the `single_writer` option
     *  S3 is sent no conditions, so there a request that lands late can replace a later write. */
    ckpt_status (*write)(ckpt_tasks *tasks, const ckpt_task_checkpoint *const *checkpoints,
                         size_t count, const ckpt_call *call, ckpt_error **error);

    /** Read the last checkpoint of `version` for `count` registered tasks from the store, in
     *  parallel, and visit them in order. A damaged one is CKPT_DAMAGED, never "none". */
    ckpt_status (*read_last)(ckpt_tasks *tasks, const char *const *names, size_t count,
                             uint64_t version, ckpt_task_fn visit, void *context,
                             const ckpt_call *call, ckpt_error **error);

    /** Keeps what is stored. It can be started again. */
    void (*stop)(ckpt_tasks *tasks);

    /** Delete the checkpoints of all the job's tasks, registered or not. Works without start().
     *  A request of an earlier write that lands afterwards can bring its checkpoint back. */
    ckpt_status (*clear)(ckpt_tasks *tasks, const ckpt_call *call, ckpt_error **error);

    void (*free)(ckpt_tasks *tasks);
} ckpt_tasks_api;

/* ---- Cluster snapshots: written once, at a cluster's first start ----------------------------- */

enum { CKPT_SNAPSHOT_RECOVERY_OFF = 1 << 0 /**< Do nothing at all. */ };

/** The callbacks return 0, or an errno value that makes the call fail with CKPT_IO. */
typedef struct ckpt_snapshot_plan {
    size_t size;
    uint64_t flags;
    const char *prefix;     /**< May be NULL. With the id after it, it makes one path segment. */
    const char *cluster_id; /**< All jobs under the `checkpoint_url` share its snapshot. */
    void *context;
    /** Gets the stored snapshot, which lives until it returns. */
    int (*restore)(void *context, const void *data, size_t length);
    /** Gives a new snapshot, of up to 1 GiB, that lives until restore_or_take() returns. */
    int (*take)(void *context, const void **data, size_t *length);
} ckpt_snapshot_plan;

enum { CKPT_SNAPSHOT_SKIPPED = 0, CKPT_SNAPSHOT_RESTORED = 1, CKPT_SNAPSHOT_TAKEN = 2 };

typedef struct ckpt_snapshot_api {
    uint32_t size;
    uint32_t version;

    /** If the cluster has a snapshot, hand it to restore(). If the store says that it has none,
     *  call take() and store the result in the background. A damaged one is CKPT_DAMAGED. */
    ckpt_status (*restore_or_take)(ckpt_storage *storage, const ckpt_snapshot_plan *plan,
                                   const ckpt_call *call, ckpt_snapshot **snapshot,
                                   ckpt_error **error);

    /** What that did: CKPT_SNAPSHOT_SKIPPED, _RESTORED or _TAKEN. */
    int32_t (*action)(const ckpt_snapshot *snapshot);

    /** Where it is kept, for deleting it through `objects` with its cluster. NULL if skipped. */
    const char *(*url)(const ckpt_snapshot *snapshot);

    /** Wait until a snapshot that was taken is durable. CKPT_CONFLICT means that another process
     *  stored its snapshot first. After that or CKPT_OUTCOME_UNKNOWN, call restore_or_take() again.
     *  A time-out or cancel of this call leaves the upload running. */
    ckpt_status (*wait)(ckpt_snapshot *snapshot, const ckpt_call *call, ckpt_error **error);

    /** Leaves an upload running, for as long as its storage lives. */
    void (*free)(ckpt_snapshot *snapshot);
} ckpt_snapshot_api;

/* ---- Objects: plain access by URL, for hosts that keep their own layout ---------------------- */

enum {
    CKPT_OBJECT_EXCLUSIVE = 1 << 0, /**< For create(): never replace an object. */
    CKPT_OBJECT_FOLDERS = 1 << 1,   /**< For stat(): a prefix of other objects is found too. */
    CKPT_OBJECT_RECURSIVE = 1 << 2, /**< For list(): objects at any depth, and no folders. */

    /** Since version 4, for create(): the name is new by construction, as a UUID is. That is
     *  checked as with CKPT_OBJECT_EXCLUSIVE only where it costs nothing. */
    CKPT_OBJECT_UNIQUE = 1 << 3,
    /** Since version 4, for create(), alone: the output can be exported. It has no sync(). */
    CKPT_OBJECT_RESUMABLE = 1 << 4
};

/** An unfinished upload, from which any process can go on. Its parts are numbered from 1 with no
 *  gap, and it declares no checksum, so any S3 client can complete it. */
typedef struct ckpt_upload_state {
    size_t size;
    const char *upload_id;    /**< For adopt(), NULL with no parts means a new upload. */
    const char *const *etags; /**< Of each part, without quotes. */
    uint64_t part_count;
    uint64_t part_bytes;  /**< In all parts together. */
    const char *tail_url; /**< The object with the bytes that follow the parts, or NULL. */
    uint64_t tail_bytes;
} ckpt_upload_state;

typedef struct ckpt_object_info {
    size_t size;
    const char *name; /**< In a listing: the path below its URL, with no slash at the end. */
    uint64_t length;
    int64_t time_ms;
    int64_t is_folder;

    /** Since version 3 of the table. It cannot be read until it is restored from an archive, such
     *  as Glacier. */
    int64_t is_archived;
} ckpt_object_info;

/** `info` lives until the callback returns. Nonzero ends the walk early, which is no failure. */
typedef int (*ckpt_object_fn)(void *context, const ckpt_object_info *info);

/** These calls use the storage's options, connections and memory, but accept any URL. The objects
 *  have no handles. Since version 4, what an output wrote to S3 carries checksums beside its bytes,
 *  and a read that fails them is repeated, or is CKPT_DAMAGED. Other bytes count as
 *  `unchecked_bytes`. */
typedef struct ckpt_objects_api {
    uint32_t size;
    uint32_t version;

    /** Start writing the object at `url`. Nothing shows there before sync() or finish(), which is
     *  also when CKPT_OBJECT_EXCLUSIVE gives CKPT_CONFLICT. Names that start with `_upload.` are
     *  the plugin's own: they are CKPT_INVALID here and as a copy's target, and are not listed. */
    ckpt_status (*create)(ckpt_storage *storage, const char *url, uint32_t flags,
                          ckpt_output **output, ckpt_error **error);

    /** As for a state stream. */
    ckpt_status (*write)(ckpt_output *output, const void *data, size_t size, const ckpt_call *call,
                         ckpt_error **error);
    ckpt_status (*write_file)(ckpt_output *output, int fd, uint64_t offset, uint64_t length,
                              const ckpt_call *call, ckpt_error **error);
    uint64_t (*position)(const ckpt_output *output);

    /** Publish all that was written so far, atomically and durably; more may follow. It costs
     *  nothing when nothing is new. After CKPT_OUTCOME_UNKNOWN, a time-out or a cancel it can be
     *  called again; until it succeeds, nothing more can be written. CKPT_CONFLICT if another
     *  writer replaces or deletes the object during this call or since the last sync(). */
    ckpt_status (*sync)(ckpt_output *output, const ckpt_call *call, ckpt_error **error);

    /** As sync(), for the last time. The caller still calls close(). */
    ckpt_status (*finish)(ckpt_output *output, const ckpt_call *call, ckpt_error **error);

    /** Free the output, and drop what was not published. */
    void (*close)(ckpt_output *output);

    /** Open the object for reading, or give CKPT_NOT_FOUND. Should it be replaced later, a read of
     *  bytes not fetched yet is CKPT_CONFLICT, unless its output has only synced more; should it be
     *  deleted, CKPT_NOT_FOUND. */
    ckpt_status (*open)(ckpt_storage *storage, const char *url, const ckpt_call *call,
                        ckpt_reader **reader, ckpt_error **error);

    /** As the handles' read_into(), for the first `lengths[i]` bytes of each of `urls`. A missing
     *  object is CKPT_NOT_FOUND, and one that is too short CKPT_DAMAGED. */
    ckpt_status (*read_into)(ckpt_storage *storage, const char *const *urls,
                             const uint64_t *lengths, size_t count, const ckpt_sink *sink,
                             const ckpt_call *call, ckpt_error **error);

    /** Fill in `info`, whose `size` the caller sets, or give CKPT_NOT_FOUND. */
    ckpt_status (*stat)(ckpt_storage *storage, const char *url, uint32_t flags,
                        const ckpt_call *call, ckpt_object_info *info, ckpt_error **error);

    /** Visit the objects and folders directly in the folder `url`, in byte order. */
    ckpt_status (*list)(ckpt_storage *storage, const char *url, uint32_t flags,
                        ckpt_object_fn visit, void *context, const ckpt_call *call,
                        ckpt_error **error);

    /** Make `target` a copy of `source`, atomically, in place of whatever is there. Within a store
     *  that can copy, no byte passes through this process. */
    ckpt_status (*copy)(ckpt_storage *storage, const char *source, const char *target,
                        const ckpt_call *call, ckpt_error **error);

    /** Delete one object, and nothing below it. One that is absent is success. */
    ckpt_status (*remove)(ckpt_storage *storage, const char *url, const ckpt_call *call,
                          ckpt_error **error);

    /** Delete all under the folder `url`: any `_metadata` first, then unfinished uploads and the
     *  rest. Resumable uploads and other clients' stay, unless they are named as state or
     *  `_metadata` is. Of a symbolic link, only the link goes. If the store forbids listing
     *  uploads, they stay, with a warning. The root of a store is CKPT_INVALID. `removed` may be
     *  NULL. */
    ckpt_status (*remove_prefix)(ckpt_storage *storage, const char *url, const ckpt_call *call,
                                 uint64_t *removed, ckpt_error **error);

    /** Copy each of `sources` to the matching one of `targets`, in parallel, unless the target
     *  exists. It is for objects that never change, and can be repeated. Each must have from
     *  `least[i]` to `most[i]` bytes. This is checked before anything is written: a source that is
     *  missing or of another size is CKPT_DAMAGED, and a target of another size is CKPT_CONFLICT.
     *  Unfinished uploads to the targets are aborted. */
    ckpt_status (*copy_missing)(ckpt_storage *storage, const char *const *sources,
                                const char *const *targets, const uint64_t *least,
                                const uint64_t *most, size_t count, const ckpt_call *call,
                                ckpt_error **error);

    /** Since version 4, like the rest. As open(), but the reader starts at `position`, or at the
     *  end if the object is shorter, and the one request fetches the bytes there. `size` is how
     *  many the caller wants next, or 0 if it will read on. */
    ckpt_status (*open_at)(ckpt_storage *storage, const char *url, uint64_t position, size_t size,
                           const ckpt_call *call, ckpt_reader **reader, ckpt_error **error);

    /** Make all that a resumable output has durable, without publishing it, and fill in `state`,
     *  whose `size` the caller sets. Its strings last until the output's next call. The bytes after
     *  the last whole part are stored as the new object `tail_url`, which the caller deletes later;
     *  if there are none, nothing is stored and the state has no tail. With a NULL `tail_url` they
     *  become the last part, and only finish() may follow. From now on, nothing aborts the
     *  upload. */
    ckpt_status (*export_upload)(ckpt_output *output, const char *tail_url, const ckpt_call *call,
                                 ckpt_upload_state *state, ckpt_error **error);

    /** Make a resumable output that goes on from `state`. It reads only the tail, and gives
     *  CKPT_DAMAGED if that is missing or of another length. Its finish() replaces any object at
     *  `url`, creates nothing if there are no bytes, and is CKPT_CONFLICT if the upload has been
     *  completed or aborted. So is a resumable output's from create(). On S3, an aborted upload
     *  that had no part is begun again, if uploads may be listed. */
    ckpt_status (*adopt)(ckpt_storage *storage, const char *url, const ckpt_upload_state *state,
                         const ckpt_call *call, ckpt_output **output, ckpt_error **error);

    /** As close(), but first wait until the output's requests have ended, which it cancels. So no
     *  stray part is still being sent when another output adopts the upload. */
    void (*detach)(ckpt_output *output);
} ckpt_objects_api;

/* ---- Unclaimed checkpoints: folders that hold no claim and no manifest ----------------------- */

/** What check_write() found. Treat a value that you do not know as another writer's. */
enum {
    CKPT_FOLDER_FREE = 1,      /**< Nothing, or only some of the caller's own files. */
    CKPT_FOLDER_COMMITTED = 2, /**< A durable `_metadata` with the caller's bytes. */
    CKPT_FOLDER_TAKEN = 3,     /**< Another `_metadata`. */
    CKPT_FOLDER_IN_USE = 4 /**< No `_metadata`, but another writer's claim, manifest or state. */
};

/** For engines such as Flink that delete checkpoints themselves, and so would leave a claim and a
 *  manifest behind. They write through `objects`, and a folder belongs to whoever first creates its
 *  `_metadata`. Nothing is locked: a check does not stop a rival that comes after it. */
typedef struct ckpt_unclaimed_api {
    uint32_t size;
    uint32_t version;

    /** Say whether the caller may write a checkpoint into `folder`, whose `_metadata` will be the
     *  `size` bytes of `metadata` and whose state will be at the `count` URLs in `files`. URLs
     *  outside the folder are ignored. *found is CKPT_FOLDER_*, or 0 after a failure. */
    ckpt_status (*check_write)(ckpt_storage *storage, const char *folder, const void *metadata,
                               size_t size, const char *const *files, size_t count,
                               const ckpt_call *call, int32_t *found, ckpt_error **error);

    /** Create the folder's `_metadata`, atomically and durably. CKPT_CONFLICT if it exists with
     *  other bytes. Equal bytes are success, so any process can repeat the call, and should after
     *  CKPT_OUTCOME_UNKNOWN. To stream it instead, create() it with CKPT_OBJECT_EXCLUSIVE. */
    ckpt_status (*commit)(ckpt_storage *storage, const char *folder, const void *metadata,
                          size_t size, const ckpt_call *call, ckpt_error **error);

    /** Say whether the caller may remove `folder` after its checkpoint failed. CKPT_OK if it has no
     *  `_metadata`, or the one that `output` published; CKPT_CONFLICT if it has another. Claims are
     *  not consulted, and nothing is removed.
     *
     *  `output` is the caller's own, in this storage, for that `_metadata`, or NULL. If its outcome
     *  is unknown, it is first finished, so that it cannot land after the removal. That follows
     *  `settle_attempts`; after CKPT_OUTCOME_UNKNOWN, remove nothing and call this again. */
    ckpt_status (*check_remove)(ckpt_storage *storage, const char *folder, ckpt_output *output,
                                const ckpt_call *call, ckpt_error **error);

    /** Since version 2. Remove `folder` after its checkpoint failed, if check_remove() allows it.
     *  A rival may have files in it too. Either they stay, or the rival's confirm() fails. */
    ckpt_status (*remove)(ckpt_storage *storage, const char *folder, ckpt_output *output,
                          const ckpt_call *call, ckpt_error **error);

    /** Since version 2. Call it once `_metadata` is published, and before the checkpoint counts.
     *  CKPT_CONFLICT if a rival's remove() has taken, or may yet take, one of the `count` URLs in
     *  `files`; the `_metadata` is then deleted. It costs one listing, or nothing if none of them
     *  is in the folder. After any failure, the checkpoint has failed. */
    ckpt_status (*confirm)(ckpt_storage *storage, const char *folder, const char *const *files,
                           size_t count, const ckpt_call *call, ckpt_error **error);
} ckpt_unclaimed_api;

/* ---- Mirror: copies from one storage to another ---------------------------------------------- */

/** The 20 hex digits that end the name of a shared file of an unclaimed checkpoint start with
 *  these, if the mirror's retain() is to free it. A hyphen comes before them. */
#define CKPT_MIRROR_TAG "6d697272"

typedef struct ckpt_mirror_retention {
    size_t size;
    uint64_t count; /**< How many sound checkpoints to keep; at least 1. */
    void *context;
    /** May be NULL. As that of ckpt_retention. */
    void (*report)(void *context, const ckpt_finding *finding);
    /** As that of ckpt_collection, for the job's unclaimed checkpoints. May be NULL if it has
     *  none. */
    ckpt_status (*references)(void *context, ckpt_inquiry *inquiry);
    /** May be NULL. Asked before any of those or of their files goes, with the job's URL as the
     *  `pointer`: add what other jobs reference in it. After a failure, nothing is removed. */
    ckpt_status (*heirs)(void *context, ckpt_inquiry *inquiry);
} ckpt_mirror_retention;

/** The two storages may reach different servers and accounts, so state passes through this process.
 *  It is checked against its checksums on the way, and what the target has already is not read.
 *
 *  A *standby* is a job's folder at the target that holds only a mirror's copies of one job. Its
 *  path below the target's `checkpoint_url` is that of the job below the source's. Calls on a
 *  standby are CKPT_CONFLICT, and change nothing, once anyone else has acquired it or put a
 *  checkpoint in it. */
typedef struct ckpt_mirror_api {
    uint32_t size;
    uint32_t version;

    /** As the storage's open(), for a storage that inherits the options of `source`: all of them,
     *  less those about a server or an account that `config` names itself. CKPT_INVALID if one
     *  end's session token could then go to the other's endpoint. From now on, neither storage
     *  uses a spill file, so use them for nothing but one copy at a time. */
    ckpt_status (*open_target)(ckpt_storage *source, const ckpt_config *config,
                               ckpt_storage **target, ckpt_error **error);

    /** CKPT_INVALID if the `checkpoint_url` of one is that of the other, or inside it, in one
     *  store. To tell whether two endpoints are one server, it may write and delete a probe. */
    ckpt_status (*check_apart)(ckpt_storage *source, ckpt_storage *target, const ckpt_call *call,
                               ckpt_error **error);

    /** As the completed table's locate_copy(), for a `url` in `target`, or with NULL for the folder
     *  in the job's standby. */
    ckpt_status (*locate_copy)(const ckpt_completed *completed, ckpt_storage *target, int64_t id,
                               const char *url, ckpt_place *place, ckpt_error **error);

    /** As the completed table's copy(), and with `url` as above. *copy belongs to `target`. In a
     *  standby, it is CKPT_CONFLICT if there is a higher id, and what a failure leaves stays for
     *  the next copy to use. */
    ckpt_status (*copy)(const ckpt_completed *completed, ckpt_storage *target, const char *url,
                        const ckpt_call *call, ckpt_completed **copy, ckpt_error **error);

    /** Call it before writing an unclaimed copy of `completed` into its standby. It makes the
     *  checks of copy(), and records that the `_metadata` will be the `size` bytes of
     *  `metadata`. */
    ckpt_status (*announce)(const ckpt_completed *completed, ckpt_storage *target,
                            const void *metadata, size_t size, const ckpt_call *call,
                            ckpt_error **error);

    /** As the objects' copy_missing(), with `targets` in `target`. With `replaces` nonzero, one
     *  that has another size or is archived is copied again. */
    ckpt_status (*copy_missing)(ckpt_storage *source, ckpt_storage *target,
                                const char *const *sources, const char *const *targets,
                                const uint64_t *least, const uint64_t *most, size_t count,
                                int replaces, const ckpt_call *call, ckpt_error **error);

    /** Keep the newest sound checkpoints of the standby at `job_url`. Dispose those below them and
     *  the copies that were overtaken, and free the shared state that only those used. */
    ckpt_status (*retain)(ckpt_storage *target, const char *job_url,
                          const ckpt_mirror_retention *retention, const ckpt_call *call,
                          ckpt_error **error);
} ckpt_mirror_api;

/* ---- Trees: a local folder or a blob as a checkpoint ----------------------------------------- */

/** A blob is saved as a tree with this one file. */
#define CKPT_BLOB_NAME "blob"

enum {
    CKPT_SAVE_INCREMENTAL = 1 << 0, /**< Send only what the job's latest checkpoint lacks. */
    CKPT_SAVE_COMPRESS = 1 << 1,
    /** Without this, a folder with no files is CKPT_INVALID after one that had some. */
    CKPT_SAVE_ALLOW_EMPTY = 1 << 2,
    CKPT_SAVE_WITH_ID = 1 << 3, /**< Claim the request's `id`, and not the next. */
    /** Around a save that failed, remove what retain() would with a count of 0. */
    CKPT_SAVE_CLEAR_DEBRIS = 1 << 4
};

enum {
    /** The folder may hold an older tree. What the checkpoint lacks is removed. */
    CKPT_RESTORE_DELTA = 1 << 0,
    CKPT_RESTORE_SYNC = 1 << 1,  /**< The tree is on disk on return. */
    CKPT_RESTORE_SOUND = 1 << 2, /**< Fall back as find_latest() does with CKPT_QUERY_SOUND. */
    /** For a job that has no checkpoint, succeed and give NULL. */
    CKPT_RESTORE_IF_EXISTS = 1 << 3,
    CKPT_RESTORE_BLOB = 1 << 4 /**< With no `folder`: restore the blob into `blob_fd`. */
};

/** ckpt_tree_progress's `stage`. A restore that starts over repeats its two. */
enum {
    CKPT_STAGE_CLAIMED = 1,
    CKPT_STAGE_WRITING = 2,
    CKPT_STAGE_COMMITTING = 3,
    CKPT_STAGE_CLEANING_UP = 4, /**< The save has failed, and published nothing. */
    CKPT_STAGE_FOUND = 5,
    CKPT_STAGE_READING = 6,
    CKPT_STAGE_LEFT_BEHIND = 7 /**< Cleaning up has failed too, so `pointer` needs a dispose. */
};

/** The plugin fills it in. The bytes done in a stage are `skipped_bytes` plus the growth of the
 *  storage's `bytes_sent` or `bytes_received`, which another thread can watch. */
typedef struct ckpt_tree_progress {
    size_t size;
    const char *pointer;
    uint64_t total_bytes;
    uint64_t skipped_bytes; /**< Reused, kept, or saved by compression. */
    int64_t stage;
} ckpt_tree_progress;

/** The caller sets `size`. Holes do not count, and the bytes of a file with several names count
 *  once. */
typedef struct ckpt_tree_totals {
    size_t size;
    uint64_t files; /**< In a restore, a file with several names counts once. */
    uint64_t bytes;
    uint64_t reused_files; /**< Those of which nothing was sent or fetched. */
    uint64_t reused_bytes;
    uint64_t unread_bytes;  /**< Reused by a save with no read, since they are immutable. */
    uint64_t removed_files; /**< By a delta restore: all but folders. */
} ckpt_tree_totals;

/** Gets one named string of a tree. Both live until it returns. */
typedef void (*ckpt_meta_fn)(void *context, const char *name, const char *value);

typedef struct ckpt_save_request {
    size_t size;
    uint64_t flags;     /**< CKPT_SAVE_* */
    const char *folder; /**< If NULL, the blob is saved. */
    const void *blob;
    size_t blob_size;
    int64_t id;
    /** Name, value, ..., NULL: UTF-8 strings that commit with the state, 64 KiB at most. May be
     *  NULL. */
    const char *const *meta;
    /** Globs, then NULL, of files that are never rewritten, so that an incremental save need not
     *  read them again. May be NULL. */
    const char *const *immutable;
    void *context;
    /** Both may be NULL. `report` gets the debris that was removed. */
    void (*progress)(void *context, const ckpt_tree_progress *progress);
    void (*report)(void *context, const ckpt_finding *finding);
} ckpt_save_request;

typedef struct ckpt_restore_request {
    size_t size;
    uint64_t flags;  /**< CKPT_RESTORE_* */
    const char *url; /**< A job or a pointer. NULL means the storage's job. */
    /** With neither this nor CKPT_RESTORE_BLOB, only the named strings are read. */
    const char *folder;
    /** Parts, or paths of folders in the tree, then NULL. Each goes to that path under `folder`,
     *  and the rest of `folder` is left alone. With NULL, the whole tree takes the place of
     *  `folder`. */
    const char *const *only;
    /** A regular file that is open for reading and writing. It is emptied first. */
    int64_t blob_fd;
    void *context;
    /** All may be NULL. `report` is that of ckpt_query, and `take_meta` is called only on
     *  success. */
    void (*progress)(void *context, const ckpt_tree_progress *progress);
    void (*report)(void *context, const ckpt_finding *finding);
    ckpt_meta_fn take_meta;
} ckpt_restore_request;

/** These read and write what `ckpt save` and `ckpt restore` do. They need a `checkpoint_url`, and
 *  no initialize(). `totals` may be NULL. An unknown outcome is settled as the call asks, and the
 *  cleaning up after a failure watches its `settle_cancel`. */
typedef struct ckpt_tree_api {
    uint32_t size;
    uint32_t version;

    /** Commit the job's next checkpoint. After any failure but CKPT_OUTCOME_UNKNOWN, it has been
     *  disposed. A file that changes meanwhile is CKPT_IO. `completed` may be NULL. */
    ckpt_status (*save)(ckpt_storage *storage, const ckpt_save_request *request,
                        const ckpt_call *call, ckpt_tree_totals *totals, ckpt_completed **completed,
                        ckpt_error **error);

    /** Restore the latest checkpoint at the request's `url`, and its successor if that is removed
     *  meanwhile. CKPT_UNSUPPORTED if it is no tree. CKPT_INVALID for a folder of jobs, and for a
     *  target that is not absent or empty unless it is a delta. After a failure the folder is as it
     *  was, unless the message says otherwise. */
    ckpt_status (*restore)(ckpt_storage *storage, const ckpt_restore_request *request,
                           const ckpt_call *call, ckpt_tree_totals *totals,
                           ckpt_completed **completed, ckpt_error **error);

    /** Visit a tree's named strings, if `visit` is not NULL. That reads only the start of its
     *  `_metadata`. With `totals` it reads all of it, to count the files and bytes.
     *  CKPT_UNSUPPORTED if it is no tree. */
    ckpt_status (*describe)(const ckpt_completed *completed, ckpt_meta_fn visit, void *context,
                            const ckpt_call *call, ckpt_tree_totals *totals, ckpt_error **error);

    /** Claim the job's next checkpoint, to be made of the parts in `names`, which ends with NULL. A
     *  name is that of a folder. */
    ckpt_status (*begin)(ckpt_storage *storage, const char *const *names, const ckpt_call *call,
                         ckpt_parts **parts, ckpt_error **error);

    /** What a worker needs to save a part: one short line of ASCII, which holds no secret. */
    const char *(*ticket)(const ckpt_parts *parts);

    /** On a storage of the same job, in any process: store the request's folder or blob as the part
     *  `name`, durably on return. Doing so again replaces it. The request has no `id` or `meta`.
     *  CKPT_CONFLICT if the checkpoint has been committed or given up. */
    ckpt_status (*save_part)(ckpt_storage *storage, const char *ticket, const char *name,
                             const ckpt_save_request *request, const ckpt_call *call,
                             ckpt_tree_totals *totals, ckpt_error **error);

    /** Commit the parts as one tree, with a folder for each. CKPT_INVALID if one has not been
     *  saved, or another has. It can be called once, and cleans up as save() does. `meta` and
     *  `completed` may be NULL. */
    ckpt_status (*commit)(ckpt_parts *parts, const char *const *meta, const ckpt_call *call,
                          ckpt_completed **completed, ckpt_error **error);

    /** Free `parts`, whatever the result. Unless commit() was called, it first disposes the
     *  checkpoint. */
    ckpt_status (*close)(ckpt_parts *parts, const ckpt_call *call, ckpt_error **error);
} ckpt_tree_api;

/* ---- The entry point ------------------------------------------------------------------------- */

/** Constant, and valid for the life of the process: the plugin is never unloaded. */
typedef struct ckpt_plugin {
    uint32_t size;
    uint32_t version;
    const char *release; /**< Such as "1.0.0". */
    const ckpt_error_api *error;
    const ckpt_cancel_api *cancel;
    const ckpt_storage_api *storage;
    const ckpt_location_api *location;
    const ckpt_stream_api *stream;
    const ckpt_metadata_api *metadata;
    const ckpt_completed_api *completed;
    const ckpt_handle_api *handle;
    const ckpt_reader_api *reader;
    const ckpt_tasks_api *tasks;
    const ckpt_snapshot_api *snapshot;
    const ckpt_objects_api *objects;
    const ckpt_unclaimed_api *unclaimed; /**< Since version 2. */
    const ckpt_mirror_api *mirror;       /**< Since version 3. */
    const ckpt_tree_api *tree;           /**< Since version 4. */
} ckpt_plugin;

/** The type of the one exported symbol. It cannot fail, and starts nothing. */
typedef const ckpt_plugin *(*ckpt_entry_fn)(void);

#ifdef __cplusplus
}
#endif

#endif
