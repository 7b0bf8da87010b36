/* Runs tables of tests on one store, and runs parts of a test in other processes. */
#ifndef TEST_SUPPORT_RUNNER_H
#define TEST_SUPPORT_RUNNER_H

#include "fixture.h"

typedef struct test_case {
    const char *name;
    void (*run)(fixture *f);
    unsigned stores;
} test_case;

// clang-format off
#define ON_ALL_STORES(test) {#test, test, STORE_MEM | STORE_FILE | STORE_S3}
#define ON_VISIBLE_STORES(test) {#test, test, STORE_FILE | STORE_S3} /* Uses the inspector. */
#define ON_BUCKET_STORES(test) {#test, test, STORE_MEM | STORE_S3}
#define ON_FILE(test) {#test, test, STORE_FILE}
#define ON_S3(test) {#test, test, STORE_S3}
#define PEER(role) {#role, role, 0} /* Not a test: a role for run_peer(). */
#define END_OF_TESTS {NULL, NULL, 0}
// clang-format on

typedef struct topic {
    const char *name;
    const test_case *cases;
} topic;

/* The main() of `PROGRAM STORE [FILTER]`. FILTER is a part of the names "topic.test" to run,
 * or after a hyphen, of those to leave out. */
int run_topics(const topic *topics, size_t count, int argc, char **argv);

/* Run this program again to play `role`, a PEER, with a fixture on the same root and scratch
 * directory. Gives its wait status once it has ended or stopped. */
#define run_peer(f, role) run_peer_named(f, #role)
int run_peer_named(fixture *f, const char *role);

/* Wait for the fixture's peer to end or stop. */
int await_peer(fixture *f);

/* Run `role` to its end in another process. On the memory store, which no other process can see,
 * run it in this one. A role must therefore open its own storage. */
#define run_elsewhere(f, role)                                                                     \
    ((f)->store == STORE_MEM ? (role)(f) : assert_int_equal(run_peer(f, role), 0))

#endif
