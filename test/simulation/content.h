/* What the simulated engine stores, and reading it back. */
#ifndef TEST_SIMULATION_CONTENT_H
#define TEST_SIMULATION_CONTENT_H

#include "world.h"

#define ROOT "mem://simulation"

enum { JOBS = 2, MAX_STATES = 5, URL_SIZE = 96 };

extern const ckpt_plugin *ckpt;

/* Opens a storage for `owner`. With NULL, it bypasses the network and sees the store instantly. */
ckpt_storage *open_storage(actor *owner, int job);

/* Writes the URL of `job`, followed by `rest`, and returns it. */
const char *job_url(char url[URL_SIZE], int job, const char *rest);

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
ckpt_status read_state(ckpt_completed *completed, const struct state *state);

/* Writes the URL of the object that holds the state, and returns it. */
const char *locate_state(char url[URL_SIZE], const struct state *state, ckpt_origin origin);
void free_content(content *each);

#endif
