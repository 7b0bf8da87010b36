/* Sharing the host's process safely: library start-up, threads, fork and exit. */
#ifndef CKPT_BASE_PROCESS_H
#define CKPT_BASE_PROCESS_H

#include "base/error.h"

#include <pthread.h>

/* Initializes libcurl and OpenSSL, once. Neither is ever cleaned up: the host may use them too. */
ckpt_status ckpt_process_init(ckpt_error **error);

/*
 * exit() frees OpenSSL's state while our threads may still be running. So put work that may use
 * OpenSSL, even through libcurl, between enter() and leave(): exit and fork wait for it. Once exit
 * has begun, enter() returns false and the work must be skipped.
 */
bool ckpt_process_enter(void);
void ckpt_process_leave(void);
bool ckpt_process_exiting(void);

/* Locks for state that all storages share. A fork waits for them, so its child has them free. */
typedef enum { CKPT_GLOBAL_JSON, CKPT_GLOBAL_MEMORY_STORE, CKPT_GLOBAL_COUNT } ckpt_global;
void ckpt_global_lock(ckpt_global which);
void ckpt_global_unlock(ckpt_global which);

/* How many file descriptors one use, such as connections, may take: 1/`divisor` of the process's
 * limit after a reserve for the host, but at least 1 and at most `max`. */
size_t ckpt_descriptor_share(size_t divisor, size_t max);

/* Starts a thread that takes none of the host's signals, SIGPIPE included. */
ckpt_status ckpt_thread_start(const char *name, void *(*run)(void *), void *argument,
                              pthread_t *thread, ckpt_error **error);

#endif
