/*
 * The simulated world: one thread, a virtual clock and a seeded random generator. Each actor is a
 * coroutine that stands for a process. The linker binds the plugin's clocks, waits, workers and
 * randomness to this world, so a seed determines the whole run.
 */
#ifndef TEST_SIMULATION_WORLD_H
#define TEST_SIMULATION_WORLD_H

#include <ckpt/plugin.h>

#include <stdbool.h>
#include <ucontext.h>

#define MS UINT64_C(1000)
#define SECOND (1000 * MS)

/* Defines what the linker's --wrap calls instead of `name`. */
#define REPLACEMENT(type, name, parameters)                                                        \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

enum { MAX_ACTORS = 12 };

typedef struct actor {
    char name[16];
    void (*play)(struct actor *self);
    ckpt_storage *storage;
    bool crashed;   /* It keeps running to free its memory, but its operations all fail. */
    bool sluggish;  /* All its requests are slow. */
    bool is_steady; /* Its storage lasts for many saves. */
    uint64_t cut_off_until_us;
    uint64_t epoch;   /* The one that its storage acts as, or 0. */
    unsigned process; /* Counts its restarts. */
    int64_t skew_us;  /* Of its wall clock, against the store's. */

    ucontext_t context;
    const void *awaited;
    bool runnable;
    bool finished;
} actor;

typedef struct world_conditions {
    unsigned freeze_permille;     /* Of the plugin's waits: those after which it stands still. */
    unsigned seen_death_percent;  /* How often a process that has ended is known to have. */
    unsigned false_death_percent; /* How often a live one is taken for dead. */
} world_conditions;

void world_begin(uint64_t seed);
actor *world_add_actor(const char *role, void (*play)(actor *self));

/* Runs until nothing is left to happen, and calls `after_step` after each event. */
void world_run(world_conditions conditions, void (*after_step)(void));

/* While this is set, the wall clock is the store's and not the running actor's. */
extern bool store_is_running;

uint64_t now_us(void);
uint64_t random_below(uint64_t bound);
bool chance(unsigned percent);

#define ONE_OF(...)                                                                                \
    ((const unsigned[]){                                                                           \
        __VA_ARGS__}[random_below(sizeof((const unsigned[]){__VA_ARGS__}) / sizeof(unsigned))])

void schedule(uint64_t delay_us, void (*run)(void *context), void *context);

/* Cancels an event. Returns whether it was still pending. */
bool unschedule(void (*run)(void *context), void *context);

/* Suspends the running actor. */
void pause_for(uint64_t duration_us);

extern bool is_tracing;

#define trace(...) (is_tracing ? print_step(__VA_ARGS__) : (void)0)
void print_step(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports the seed and ends the program. */
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed, and never NULL. */
void *allocate(size_t size);

#endif
