/*
 * The state and argument checks of one call from the host. Each check returns true on success and
 * records a failure in the frame, so a chain of them joined by && stops at the first failure.
 */
#ifndef CKPT_ABI_CALL_H
#define CKPT_ABI_CALL_H

#include "checkpoint/format/resolver.h"

typedef struct {
    ckpt_status status;
    ckpt_error *error;
    ckpt_deadline deadline;
    ckpt_storage *storage;
    uint64_t started_ms;
    ckpt_call call; /* `settle_attempts` counts down. */
} ckpt_frame;

/* Starts a call that works on no storage. `call` may be NULL. */
bool ckpt_begin(ckpt_frame *frame, const ckpt_call *call);

/* Starts a call on an object of `storage`, which is NULL if the host passed no object. */
bool ckpt_begin_on(ckpt_frame *frame, ckpt_storage *storage, const ckpt_call *call);

/* The condition of a do-while loop around a call that publishes. True if its outcome is unknown and
 * the host asked for another attempt; the frame is then ready for that attempt. */
bool ckpt_should_repeat(ckpt_frame *frame);

/* Hands the error to the host, or frees it, and returns the status. */
ckpt_status ckpt_end(ckpt_frame *frame, ckpt_error **error);

/* Records `status`, and returns whether it is CKPT_OK. Any error must be in frame->error
 * already. */
static inline bool
ckpt_step(ckpt_frame *frame, ckpt_status status)
{
    frame->status = status;
    return status == CKPT_OK;
}

void ckpt_refuse_null(ckpt_frame *frame, const char *name);

/* Checks that an argument is not NULL. */
#define ckpt_need(frame, argument) ((argument) || (ckpt_refuse_null(frame, #argument), false))

/* Clears an output, so that it is NULL after any failure. */
#define ckpt_clear_output(output) ((void)((output) && (*(output) = 0, true)))

bool ckpt_check_flags(ckpt_frame *frame, uint64_t flags, uint64_t known);

bool ckpt_check_size(ckpt_frame *frame, const char *name, size_t size, size_t least);

/* Copies a host's size-prefixed struct into `ours`, zeroing the fields that it lacks. `least` is
 * the struct's size in version 1. */
bool ckpt_take_struct(ckpt_frame *frame, const char *name, const void *theirs, size_t least,
                      void *ours, size_t our_size);

/* Whether `storage` was opened before a fork. The child must not use it: its locks may be held by
 * threads that no longer exist, and its sockets are shared with the parent. */
bool ckpt_is_inherited(const ckpt_storage *storage);

/* Finds the resolver of an origin, and makes its storage the frame's. */
bool ckpt_take_origin(ckpt_frame *frame, const ckpt_origin *origin, ckpt_resolver *resolver);
bool ckpt_take_sink(ckpt_frame *frame, const ckpt_sink *theirs, ckpt_sink *ours);

/* Parses a URL from the host. The caller frees *url. */
bool ckpt_take_url(ckpt_frame *frame, const char *text, char **url);

/* Refuses handles from before a fork, and NULL ones unless `allow_null`. */
bool ckpt_check_handles(ckpt_frame *frame, ckpt_handle *const *handles, size_t count,
                        bool allow_null);

/* The size of a struct up to the end of `member`. With its last member in version 1, this is the
 * smallest size that a host may pass. */
#define CKPT_SIZE_THROUGH(type, member)                                                            \
    (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

#endif
