/* Waits for signals on a thread of its own, which may then take locks and print. */
#include "cli/base/interrupt.h"

#include "cli/base/output.h"
#include "cli/base/plugin.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

/* timeout(1) signals the process and then its group, so a repeat within this time does not count as
 * a second Ctrl-C. */
static const struct timespec repeat_window = {.tv_nsec = 50L * 1000 * 1000};

static sigset_t watched_signals;
static atomic_bool is_interrupted;

static pthread_mutex_t token_lock = PTHREAD_MUTEX_INITIALIZER;
static ckpt_cancel *token;

static void
set_token(ckpt_cancel *cancel)
{
    pthread_mutex_lock(&token_lock);
    token = cancel;
    pthread_mutex_unlock(&token_lock);
}

static void
cancel_work(void)
{
    atomic_store(&is_interrupted, true);
    pthread_mutex_lock(&token_lock);
    if (token != NULL)
        ckpt->cancel->trigger(token);
    pthread_mutex_unlock(&token_lock);
}

static void *
watch(void *unused)
{
    sigset_t second_signal;
    int number;

    (void)unused;
    if (sigwait(&watched_signals, &number) != 0)
        return NULL;
    cancel_work();
    if (number == SIGINT)
        output_note("stopping; press Ctrl-C again to quit without cleaning up");

    sigemptyset(&second_signal);
    sigaddset(&second_signal, SIGINT);
    (void)sigtimedwait(&second_signal, NULL, &repeat_window);

    /* Unblock SIGINT on this thread, so that a second one ends the process by its default action.
     * Further SIGTERMs and SIGHUPs are discarded. */
    pthread_sigmask(SIG_UNBLOCK, &second_signal, NULL);
    sigdelset(&watched_signals, SIGINT);
    while (sigwait(&watched_signals, &number) == 0)
        continue;
    return NULL;
}

ckpt_status
interrupt_start(ckpt_cancel *cancel, cli_failure *failure)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    pthread_t thread;
    int result;

    sigemptyset(&watched_signals);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
        struct sigaction inherited;

        /* Leave out a signal that nohup(1) or a shell has set to be ignored: sigwait() would
         * receive it anyway. */
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&watched_signals, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &watched_signals, NULL);

    set_token(cancel);
    result = pthread_create(&thread, NULL, watch, NULL);
    if (result != 0)
        return fail(failure, CKPT_NO_MEMORY, "cannot start a thread: %s", strerror(result));
    pthread_detach(thread);
    return CKPT_OK;
}

void
interrupt_stop(void)
{
    set_token(NULL);
}

ckpt_status
interrupt_check(cli_failure *failure)
{
    return atomic_load(&is_interrupted) ? fail(failure, CKPT_CANCELLED, "interrupted") : CKPT_OK;
}
