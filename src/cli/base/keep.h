/* `save --keep`: runs the plugin's retention, and reports what it removed and what it could not. */
#ifndef CLI_BASE_KEEP_H
#define CLI_BASE_KEEP_H

#include "cli/base/json.h"
#include "cli/base/session.h"

typedef struct keep_item {
    char *pointer; /* Of a checkpoint that was passed over. */
    char *reason;
    uint64_t bytes; /* That were held back. */
} keep_item;

typedef struct keep_list {
    keep_item *items;
    size_t count;
} keep_list;

/* Start from all zeros. */
typedef struct keep_result {
    uint64_t disposed;
    uint64_t bytes_freed;
    uint64_t bytes_held_back;
    keep_list passed_over;
    keep_list held_back; /* One item for each reason. */
    const char *error;   /* A status name, or NULL. */
    bool is_cut_short;   /* Memory ran out, so the lists may lack items. */
} keep_result;

void keep_note_freed(keep_result *result, const ckpt_finding *finding);

/* Keep `newest` and as many before it as the command asks. It is committed, so a failure is only a
 * warning: a script that took it for a failed save would give up on state that is safe. */
void keep_newest(cli_session *session, const ckpt_completed *newest, keep_result *result);

/* Gives false without memory. */
bool keep_add_json(cJSON *object, const keep_result *result);

void keep_result_free(keep_result *result);

#endif
