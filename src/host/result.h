/* What a call of the simple layer gives back. */
#ifndef HOST_RESULT_H
#define HOST_RESULT_H

#include <ckpt/host.h>
#include <ckpt/job.h>
#include <stdbool.h>

struct ckpt_result {
    ckpt_status status;
    const char *status_name;
    char message[4096];
    char pointer[CKPT_URL_SIZE];
    int64_t id;
    char *meta; /* Names and values in turn, each with a NUL. */
    size_t meta_size;
    bool lacks_memory; /* For those. */
    void *blob;        /* Mapped, or NULL. */
    size_t blob_size;
};

/* NULL without memory. */
struct ckpt_result *result_new(void);

/* For a failure that the plugin has not reported: CKPT_INVALID, CKPT_NO_MEMORY or CKPT_UNSUPPORTED.
 */
__attribute__((format(printf, 3, 4))) ckpt_status
result_fail(struct ckpt_result *result, ckpt_status status, const char *format, ...);

/* Records the outcome of a call of the plugin, and frees `error`. */
ckpt_status result_take_error(struct ckpt_result *result, const ckpt_plugin *plugin,
                              ckpt_status status, ckpt_error *error);

void result_add_meta(struct ckpt_result *result, const char *name, const char *value);
void result_name_checkpoint(struct ckpt_result *result, const ckpt_checkpoint_info *info);

/* Hands `result`, which is NULL without memory, to the caller or frees it. Returns its status. */
int result_give(struct ckpt_result *result, struct ckpt_result **output);

#endif
