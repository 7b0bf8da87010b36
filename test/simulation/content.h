/* What the simulated engine stores, and reading it back. */
#ifndef TEST_SIMULATION_CONTENT_H
#define TEST_SIMULATION_CONTENT_H

#include "world.h"

#define ROOT "mem://simulation"

enum { JOBS = 2, MAX_STATES = 4 };

extern const ckpt_plugin *ckpt;

/* Opens a storage for `owner`. With NULL, it bypasses the network and sees the store instantly. */
ckpt_storage *open_storage(actor *owner, int job);

/* The number of the job that `url` is in. */
int job_of(const char *url);

typedef struct content {
    uint32_t save; /* Its index in the ledger. */
    uint32_t count;
    struct state {
        uint64_t mark; /* What the state begins with. */
        bool shared;
        ckpt_handle *handle;
    } states[MAX_STATES];
} content;

/* Adds a state, which takes several parts if `large`. */
ckpt_status write_state(ckpt_location *location, bool shared, bool large, content *written);
ckpt_status write_metadata(ckpt_metadata *metadata, const content *written, bool large);

/* Call free_content() even on failure. */
ckpt_status read_metadata(ckpt_completed *completed, content *found);

/* Wrong bytes are a violation. */
ckpt_status read_states(ckpt_completed *completed, const content *found);
void free_content(content *each);

#endif
