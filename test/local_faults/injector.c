#include "injector.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

static fault plan;
static atomic_bool watching;
static atomic_bool armed;
static atomic_bool struck;
static atomic_size_t calls;
static _Thread_local bool kill_after_call;

void
injector_start(fault planned)
{
    plan = planned;
    calls = 0;
    struck = false;
    armed = watching = true;
}

void
injector_lift(void)
{
    armed = false;
}

void
injector_stop(void)
{
    armed = watching = false;
}

bool
injector_is_watching(void)
{
    return watching;
}

size_t
injector_calls(void)
{
    return calls;
}

bool
injector_has_struck(void)
{
    return struck;
}

bool
call_may_proceed(call_kind kind)
{
    if (!armed || (plan.kinds & kind) == 0)
        return true;

    size_t call = ++calls;
    if (plan.at == 0 || call < plan.at || (call > plan.at && plan.manner != FAIL_FROM_THEN_ON))
        return true;
    if (plan.manner == KILL_BEFORE)
        (void)raise(SIGKILL);
    kill_after_call = plan.manner == KILL_AFTER;
    struck = true;
    errno = plan.number;
    return kill_after_call;
}

void
call_has_ended(void)
{
    if (kill_after_call)
        (void)raise(SIGKILL);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
    return call_may_proceed(CALL_START_THREAD)
               ? real_pthread_create(thread, attributes, run, argument)
               : errno;
}
