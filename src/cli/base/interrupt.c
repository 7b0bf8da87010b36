/* Waits for signals on a thread of its own, which may then take locks and print. */
#include "cli/base/interrupt.h"

#include "cli/base/clock.h"
#include "cli/base/output.h"
#include "cli/base/plugin.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Times after the first signal. */
enum {
    /* timeout(1) signals the process and then its group, so a repeat this soon does not count. */
    ECHO_MS = 50,
    /* Leaves the plugin time to undo a cancelled call and to close. */
    LAST_CALL_MS = 5000,
    /* Docker sends SIGKILL after ten seconds. */
    EXIT_MS = 8500
};

static sigset_t watched_signals;
static atomic_bool is_interrupted;

/* The lock guards the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ckpt_cancel *token;
static ckpt_call last_call = {.size = sizeof last_call};
static struct {
    bool is_set;
    ckpt_status status;
    char *result;
    char *message;
} outcome;

static void
trigger(ckpt_cancel *const *cancel)
{
    pthread_mutex_lock(&lock);
    if (*cancel != NULL)
        ckpt->cancel->trigger(*cancel);
    pthread_mutex_unlock(&lock);
}

/* Gives the next signal, or 0 once `deadline_us` has passed. */
static int
wait_until(uint64_t deadline_us)
{
    for (uint64_t now_us = clock_us(); now_us < deadline_us; now_us = clock_us()) {
        uint64_t left_us = deadline_us - now_us;
        const struct timespec left = {(time_t)(left_us / 1000000),
                                      (long)(left_us % 1000000) * 1000};
        int number = sigtimedwait(&watched_signals, NULL, &left);

        if (number > 0)
            return number;
    }
    return 0;
}

static void
die_of(int number)
{
    pthread_sigmask(SIG_UNBLOCK, &watched_signals, NULL);
    (void)raise(number);

    /* The first process of a container survives that. */
    _exit(128 + number);
}

static void
exit_with_outcome(void)
{
    pthread_mutex_lock(&lock);
    if (outcome.is_set) {
        alarm(1); /* In case it is the output that is stuck. */
        if (outcome.result != NULL) {
            fputs(outcome.result, stdout);
            fflush(stdout);
        }
        if (outcome.status != CKPT_OK)
            output_error(&(cli_failure){.context = outcome.message}, outcome.status);
        else if (outcome.message != NULL)
            output_note("warning: %s", outcome.message);
        _exit(failure_exit_status(outcome.status));
    }
    pthread_mutex_unlock(&lock);
}

static void *
watch(void *unused)
{
    uint64_t start_us;
    int first;
    int second = 0;

    (void)unused;
    if (sigwait(&watched_signals, &first) != 0)
        return NULL;
    start_us = clock_us();
    atomic_store(&is_interrupted, true);
    trigger(&token);
    if (first == SIGINT)
        output_note("stopping; press Ctrl-C again to quit without cleaning up");
    while (wait_until(start_us + ECHO_MS * UINT64_C(1000)) != 0)
        continue;

    /* After Ctrl-C there is a person to decide how long cleaning up may take. */
    if (first != SIGINT && (second = wait_until(start_us + LAST_CALL_MS * UINT64_C(1000))) == 0) {
        trigger(&last_call.cancel);
        second = wait_until(start_us + EXIT_MS * UINT64_C(1000));
        if (second == 0)
            exit_with_outcome();
    }
    if (second != 0 || sigwait(&watched_signals, &second) == 0)
        die_of(second);
    return NULL;
}

ckpt_status
interrupt_start(ckpt_cancel *cancel, cli_failure *failure)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    pthread_t thread;
    ckpt_status status = ckpt->cancel->create(&last_call.cancel, &failure->cause);
    int result;

    if (status != CKPT_OK)
        return status;
    sigemptyset(&watched_signals);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
        struct sigaction inherited;

        /* Leave out a signal that nohup(1) or a shell has set to be ignored: sigwait() would
         * receive it anyway. */
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&watched_signals, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &watched_signals, NULL);

    token = cancel;
    result = pthread_create(&thread, NULL, watch, NULL);
    if (result != 0)
        return fail(failure, CKPT_NO_MEMORY, "cannot start a thread: %s", strerror(result));
    pthread_detach(thread);
    return CKPT_OK;
}

const ckpt_call *
interrupt_last_call(void)
{
    return &last_call;
}

static void
replace_text(char **text, const char *replacement)
{
    free(*text);
    *text = replacement != NULL ? strdup(replacement) : NULL;
}

void
interrupt_set_outcome(ckpt_status status, const char *result, const char *message)
{
    pthread_mutex_lock(&lock);
    outcome.is_set = true;
    outcome.status = status;
    replace_text(&outcome.result, result);
    replace_text(&outcome.message, message);
    pthread_mutex_unlock(&lock);
}

void
interrupt_stop(void)
{
    pthread_mutex_lock(&lock);
    token = NULL;
    ckpt->cancel->free(last_call.cancel);
    last_call.cancel = NULL;
    outcome.is_set = false;
    replace_text(&outcome.result, NULL);
    replace_text(&outcome.message, NULL);
    pthread_mutex_unlock(&lock);
}

ckpt_status
interrupt_check(cli_failure *failure)
{
    return atomic_load(&is_interrupted) ? fail(failure, CKPT_CANCELLED, "interrupted") : CKPT_OK;
}
