#include "world.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/identity.h"
#include "base/workers.h"

enum { MAX_EVENTS = 4096, MAX_STEPS = 1000000, STACK_BYTES = 256 * 1024 };

/* The memory store's time stamps never go back, so each seed starts a day after the one before. */
#define DAY (86400 * SECOND)

typedef struct event {
    uint64_t due_us;
    void (*run)(void *context);
    void *context;
} event;

bool is_tracing;
bool store_is_running;

static struct {
    uint64_t seed;
    world_conditions conditions;
    uint64_t random_state;
    uint64_t now_us;
    event events[MAX_EVENTS];
    size_t event_count;
    actor actors[MAX_ACTORS];
    size_t actor_count;
    actor *running;
    ucontext_t scheduler;
} world;

void *
allocate(size_t size)
{
    void *memory = calloc(size + 1, 1);

    if (memory == NULL)
        abort();
    return memory;
}

void
print_step(const char *format, ...)
{
    va_list arguments;

    printf("# %10.3f ", (double)(world.now_us % DAY) / SECOND);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

void
violation(const char *format, ...)
{
    va_list arguments;

    printf("not ok 1 - seed %" PRIu64 ": ", world.seed);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n# To see each step, run: simulation --trace %" PRIu64 "\n", world.seed);
    (void)fflush(stdout);
    _Exit(EXIT_FAILURE);
}

uint64_t
now_us(void)
{
    return world.now_us;
}

/* SplitMix64. */
uint64_t
random_below(uint64_t bound)
{
    uint64_t value = world.random_state += 0x9e3779b97f4a7c15;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return (value ^ value >> 31) % bound;
}

bool
chance(unsigned percent)
{
    return random_below(100) < percent;
}

void
schedule(uint64_t delay_us, void (*run)(void *context), void *context)
{
    if (world.event_count == MAX_EVENTS)
        violation("too much is going on at once");
    world.events[world.event_count++] = (event){world.now_us + delay_us, run, context};
}

bool
unschedule(void (*run)(void *context), void *context)
{
    for (size_t i = 0; i < world.event_count; i++) {
        if (world.events[i].run == run && world.events[i].context == context) {
            world.events[i] = world.events[--world.event_count];
            return true;
        }
    }
    return false;
}

static void
wake(void *context)
{
    ((actor *)context)->runnable = true;
}

/* Lets others run until `awaited` is signalled, or for `timeout_us` unless that is 0. */
static void
block(const void *awaited, uint64_t timeout_us)
{
    actor *self = world.running;

    if (self == NULL)
        violation("the plugin blocked outside a host's call");
    self->awaited = awaited;
    if (timeout_us > 0)
        schedule(timeout_us, wake, self);
    swapcontext(&self->context, &world.scheduler);
    unschedule(wake, self);
    self->awaited = NULL;
}

void
pause_for(uint64_t duration_us)
{
    block(NULL, duration_us + 1);
}

/* Waits for the plugin, and then sometimes stands still, as in a long garbage collection. */
static void
wait_for(const void *condition, uint64_t timeout_us)
{
    block(condition, timeout_us);
    if (random_below(1000) < world.conditions.freeze_permille) {
        trace("%s freezes", world.running->name);
        pause_for(random_below(ONE_OF(1, 2, 4, 4, 20) * SECOND));
    }
}

static void
enter_actor(void)
{
    world.running->play(world.running);
    world.running->finished = true;
}

void
world_begin(uint64_t seed)
{
    world.seed = seed;
    world.random_state = seed * 0xd1342543de82ef95;
    world.now_us = (seed + 1) * DAY;
}

actor *
world_add_actor(const char *role, void (*play)(actor *self))
{
    static _Alignas(16) char stacks[MAX_ACTORS][STACK_BYTES];
    size_t index = world.actor_count++;
    actor *made = &world.actors[index];

    *made = (actor){.play = play, .runnable = true};
    (void)snprintf(made->name, sizeof made->name, "%s-%zu", role, index);
    getcontext(&made->context);
    made->context.uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK_BYTES};
    made->context.uc_link = &world.scheduler;
    makecontext(&made->context, enter_actor, 0);
    return made;
}

static void
run_actors(void)
{
    for (size_t i = 0; i < world.actor_count;) {
        actor *each = &world.actors[i++];

        if (each->runnable) {
            each->runnable = false;
            world.running = each;
            swapcontext(&world.scheduler, &each->context);
            world.running = NULL;
            i = 0;
        }
    }
}

static void
run_next_event(void)
{
    event *first = world.events;

    for (size_t i = 1; i < world.event_count; i++) {
        if (world.events[i].due_us < first->due_us)
            first = &world.events[i];
    }

    event next = *first;
    *first = world.events[--world.event_count];
    world.now_us = next.due_us;
    next.run(next.context);
}

void
world_run(world_conditions conditions, void (*after_step)(void))
{
    world.conditions = conditions;
    for (size_t steps = 0;; steps++) {
        run_actors();
        after_step();
        run_actors();
        if (world.event_count == 0)
            break;
        if (steps == MAX_STEPS)
            violation("the schedule does not end");
        run_next_event();
    }
    for (size_t i = 0; i < world.actor_count; i++) {
        if (!world.actors[i].finished)
            violation("%s waits for ever", world.actors[i].name);
    }
    world.actor_count = 0;
}

/* ---- Replacements for the plugin's clocks, waits, randomness and workers --------------------- */

// clang-format off
REPLACEMENT(int, clock_gettime, (clockid_t clock, struct timespec *time))
{
    bool is_skewed = clock == CLOCK_REALTIME && world.running && !store_is_running;
    uint64_t time_us = world.now_us + (uint64_t)(is_skewed ? world.running->skew_us : 0);

    *time = (struct timespec){(time_t)(time_us / SECOND), (long)(time_us % SECOND) * 1000};
    return 0;
}

/* "<actor>.<process>". */
REPLACEMENT(void, ckpt_identity_of_self, (char identity[CKPT_IDENTITY_SIZE]))
{
    identity[0] = '\0';
    if (world.running)
        (void)snprintf(identity, CKPT_IDENTITY_SIZE, "%td.%u", world.running - world.actors,
                       world.running->process);
}

REPLACEMENT(bool, ckpt_identity_has_ended, (const char *other, const char *self))
{
    char *rest;
    const actor *named = &world.actors[strtoul(other, &rest, 10)];

    (void)self;
    if (*rest != '.')
        return false;
    bool has_ended = named->crashed || named->process != strtoul(rest + 1, NULL, 10);
    return chance(has_ended ? world.conditions.seen_death_percent
                            : world.conditions.false_death_percent);
}

REPLACEMENT(int, pthread_cond_wait, (pthread_cond_t *condition, pthread_mutex_t *mutex))
{
    pthread_mutex_unlock(mutex);
    wait_for(condition, 0);
    return pthread_mutex_lock(mutex);
}

REPLACEMENT(int, pthread_cond_timedwait,
            (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until))
{
    uint64_t until_us = (uint64_t)until->tv_sec * SECOND + (uint64_t)until->tv_nsec / 1000;

    pthread_mutex_unlock(mutex);
    wait_for(condition, until_us - world.now_us + 1);
    return pthread_mutex_lock(mutex);
}

REPLACEMENT(int, pthread_cond_broadcast, (pthread_cond_t *condition))
{
    for (size_t i = 0; i < world.actor_count; i++)
        world.actors[i].runnable |= world.actors[i].awaited == condition;
    return 0;
}

REPLACEMENT(ckpt_status, ckpt_random_hex, (char *hex, size_t digits, ckpt_error **error))
{
    (void)error;
    for (hex[digits] = '\0'; digits > 0; digits--)
        *hex++ = "0123456789abcdef"[random_below(16)];
    return CKPT_OK;
}

REPLACEMENT(ckpt_status, ckpt_workers_new, 
            (size_t usual, size_t max, ckpt_workers **workers, ckpt_error **error))
{
    (void)usual, (void)max, (void)error;
    *workers = NULL;
    return CKPT_OK;
}

REPLACEMENT(void, ckpt_workers_post, (ckpt_workers *workers, ckpt_work *work, uint64_t delay_ms))
{
    (void)workers;
    schedule(delay_ms * MS, work->run, work->context);
}

REPLACEMENT(bool, ckpt_workers_withdraw, (ckpt_workers *workers, ckpt_work *work))
{
    (void)workers;
    return unschedule(work->run, work->context);
}
// clang-format on
