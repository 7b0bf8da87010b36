/* Makes the Nth call of a given kind fail. The linker's --wrap routes the plugin's calls here. */
#ifndef TEST_LOCAL_FAULTS_INJECTOR_H
#define TEST_LOCAL_FAULTS_INJECTOR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Declares the real function as real_<name>, and starts the definition of its wrapper. */
#define WRAP(type, name, ...)                                                                      \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type wrap_##name(__VA_ARGS__)

typedef enum call_kind {
    CALL_ALLOCATE = 1 << 0,
    CALL_START_THREAD = 1 << 1,
    CALL_CHANGE_FILE = 1 << 2,
    CALL_READ_FILE = 1 << 3
} call_kind;

typedef enum manner { FAIL_ONCE, FAIL_FROM_THEN_ON, KILL_BEFORE, KILL_AFTER } manner;

typedef struct fault {
    unsigned kinds;
    int number; /* The errno value of a call that fails. */
    manner manner;
    size_t at; /* Counts from 1. With 0, calls are only counted. */
} fault;

/*
 * From injector_start() to injector_stop(), calls are counted and their effects tracked.
 * injector_lift() ends the fault and the counting early, but keeps tracking.
 */
void injector_start(fault planned);
void injector_lift(void);
void injector_stop(void);
bool injector_is_watching(void);

/* The number of calls since the start, and whether the fault has been injected. */
size_t injector_calls(void);
bool injector_has_struck(void);

/* Wrappers call these before and after the real call. If the first returns false, errno is set. */
bool call_may_proceed(call_kind kind);
void call_has_ended(void);

/* In heap.c. The first routes cJSON's and libcurl's allocations through the wrappers too. */
bool heap_install_hooks(void);
size_t heap_live_blocks(void);
void heap_forget(void);

/*
 * Defined in disk.c, which tracks what a power cut would lose. disk_breach() describes the first
 * time that something was published or acknowledged before it was synced, or returns NULL.
 */
void disk_note_acknowledgement(void);
const char *disk_breach(void);
void disk_forget(void);

#endif
