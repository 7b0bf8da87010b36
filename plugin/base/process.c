#include "base/process.h"

#include "base/text.h"

#include <curl/curl.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

/* The longest that an exit or a fork waits for our threads. */
enum { PATIENCE_S = 2 };

static const struct timespec MILLISECOND = {.tv_nsec = 1000000};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool initialized;
static atomic_bool exiting;
static atomic_int entered;

/* Read-locked between ckpt_process_enter() and ckpt_process_leave(); write-locked by a fork. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static bool fork_has_gate;
static pthread_mutex_t globals[CKPT_GLOBAL_COUNT] = {PTHREAD_MUTEX_INITIALIZER,
                                                     PTHREAD_MUTEX_INITIALIZER};

static void
stop_at_exit(void)
{
    exiting = true;
    for (int waited_ms = 0; entered > 0 && waited_ms < PATIENCE_S * 1000; waited_ms++)
        nanosleep(&MILLISECOND, NULL);
}

/*
 * Waits for our threads to release our locks and OpenSSL's, which would stay locked in the child.
 */
static void
pause_for_fork(void)
{
    struct timespec limit;

    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += PATIENCE_S;
    bool has_gate = pthread_rwlock_timedwrlock(&gate, &limit) == 0;
    for (size_t i = 0; i < CKPT_COUNT(globals); i++)
        pthread_mutex_lock(&globals[i]);
    fork_has_gate = has_gate;
}

static void
resume(void)
{
    if (fork_has_gate)
        pthread_rwlock_unlock(&gate);
    for (size_t i = 0; i < CKPT_COUNT(globals); i++)
        pthread_mutex_unlock(&globals[i]);
}

/* The parent's other threads do not exist here. */
static void
resume_child(void)
{
    resume();
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    entered = 0;
}

static void
initialize(void)
{
    /* Exit handlers run in reverse, so ours must be registered after OpenSSL's. */
    initialized = OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL) &&
                  curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK && atexit(stop_at_exit) == 0 &&
                  pthread_atfork(pause_for_fork, resume, resume_child) == 0;
}

ckpt_status
ckpt_process_init(ckpt_error **error)
{
    pthread_once(&once, initialize);
    if (!initialized)
        return ckpt_fail(error, CKPT_UNSUPPORTED, "libcurl or OpenSSL could not be initialized");
    return CKPT_OK;
}

void
ckpt_global_lock(ckpt_global which)
{
    pthread_mutex_lock(&globals[which]);
}

void
ckpt_global_unlock(ckpt_global which)
{
    pthread_mutex_unlock(&globals[which]);
}

bool
ckpt_process_enter(void)
{
    /* Use trylock: entries nest, so queueing behind a waiting fork would deadlock. */
    while (pthread_rwlock_tryrdlock(&gate) != 0)
        nanosleep(&MILLISECOND, NULL);
    entered++;
    if (!exiting)
        return true;
    ckpt_process_leave();
    return false;
}

void
ckpt_process_leave(void)
{
    entered--;
    pthread_rwlock_unlock(&gate);
}

bool
ckpt_process_exiting(void)
{
    return exiting;
}

size_t
ckpt_descriptor_share(size_t divisor, size_t max)
{
    enum { RESERVED = 32 };
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t share = (ckpt_max(limit.rlim_cur, RESERVED) - RESERVED) / divisor;
    return ckpt_min(ckpt_max(share, 1), max);
}

ckpt_status
ckpt_thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread,
                  ckpt_error **error)
{
    /* Leave fault signals unblocked, or a crash would bypass the host's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked;
    sigset_t saved;

    sigfillset(&blocked);
    for (size_t i = 0; i < CKPT_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);

    if (failure)
        return ckpt_fail(error, CKPT_NO_MEMORY, "cannot start a thread: out of memory or threads");
    pthread_setname_np(*thread, name);
    return CKPT_OK;
}
