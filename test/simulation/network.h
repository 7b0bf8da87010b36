/*
 * The simulated network between the actors and the memory store. Each attempt of an operation
 * travels as a copy, so it can land after its sender has given up, retried or crashed.
 */
#ifndef TEST_SIMULATION_NETWORK_H
#define TEST_SIMULATION_NETWORK_H

#include "store/op.h"
#include "world.h"

typedef struct network_conditions {
    unsigned slow_percent;  /* Of requests and replies: those that can take seconds. */
    unsigned fault_percent; /* Of all attempts: those that are lost, unanswered or late. */
    unsigned held_percent;  /* Of changes: those that are held up on their way for seconds. */
    const char *held_text;  /* Only changes whose activity, URL or body has this are held up. */
    unsigned page_size;     /* Of listings, so that a listing is not atomic. */
    bool whole_seconds;     /* Truncate time stamps to seconds, as S3 does. */
    bool absent_matches;    /* As on MinIO, If-Match passes where there is no object. */
} network_conditions;

/* `changed` gets each operation that has just changed the store. */
void network_begin(network_conditions conditions, void (*changed)(const ckpt_op *op));

/* Ends the operations that are cancelled, and those of crashed actors. */
void network_poll(void);

/* The number of changes to URLs that start with `prefix` that have yet to reach the store. */
size_t network_pending_changes(const char *prefix);

/* Whether an If-Match has created a claim where there was none, as it can on MinIO. */
bool network_has_revived_claim(void);

/* Applies `op` at once, bypassing the network. */
void store_apply(ckpt_op *op);

#endif
