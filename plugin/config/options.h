/* The options of a storage. docs/options.md describes each. */
#ifndef CKPT_CONFIG_OPTIONS_H
#define CKPT_CONFIG_OPTIONS_H

#include "base/error.h"

enum { CKPT_ADDRESSING_AUTO, CKPT_ADDRESSING_PATH, CKPT_ADDRESSING_VIRTUAL };
enum { CKPT_SSE_DEFAULT, CKPT_SSE_S3, CKPT_SSE_KMS };
enum { CKPT_CHECKSUM_CRC32C, CKPT_CHECKSUM_MD5, CKPT_CHECKSUM_NONE };
enum { CKPT_MAX_OPTIONS = 64 };

/* Unset text options are NULL. Switches and choices are stored as numbers. */
typedef struct {
    char *config_file;
    unsigned file_lines[CKPT_MAX_OPTIONS]; /* For ckpt_options_file_line(). */
    bool given[CKPT_MAX_OPTIONS];          /* For ckpt_options_is_given(). */

    char *endpoint;
    char *region;
    char *access_key_id;
    char *secret_access_key;
    char *session_token;
    char *profile;
    uint64_t anonymous;
    char *role_arn;
    char *role_session_name;
    char *role_external_id;
    uint64_t role_duration_ms;
    char *sts_endpoint;
    char *ca_bundle;
    uint64_t verify_tls;
    char *proxy;
    char *no_proxy;
    uint64_t sse;
    char *sse_kms_key_id;
    char *sse_kms_context;
    char *storage_class;
    char *acl;
    uint64_t requester_pays;
    uint64_t addressing;
    uint64_t upload_checksum;
    uint64_t single_writer;
    uint64_t epoch;

    uint64_t part_bytes;
    uint64_t max_parts;
    uint64_t pack_bytes;
    uint64_t checksum_block_bytes;
    uint64_t inline_threshold_bytes;
    uint64_t inline_only;
    uint64_t max_state_bytes;
    uint64_t memory_budget_bytes;
    char *spill_dir;
    uint64_t max_connections;
    uint64_t io_threads;
    uint64_t hedge;

    uint64_t timeout_ms;
    uint64_t connect_timeout_ms;
    uint64_t stall_timeout_ms;
    uint64_t claim_lease_ms;
    uint64_t retention_grace_ms;

    /* Set by the host in code; these have no option name. */
    ckpt_keys_fn host_keys;
    void *host_keys_context;

    /* What the target of a copy names itself, and so does not share with the source. */
    struct {
        bool endpoint;
        bool sts_endpoint;
        bool keys; /* Keys, `anonymous` or a profile. */
        bool profile;
        bool role;
    } own;
    bool guards_tokens; /* It is a target, and its source has credentials too. */
} ckpt_options;

/*
 * Later sources override earlier ones: built-in defaults, the host's `defaults`, the config file,
 * `pairs`. Each list is NULL, or name, value, ..., NULL. Clear `options` even on failure.
 */
ckpt_status ckpt_options_parse(const char *const *defaults, const char *const *pairs,
                               ckpt_options *options, ckpt_error **error);

/* As ckpt_options_parse(), but the result may lack options that others need. */
ckpt_status ckpt_options_gather(const char *const *defaults, const char *const *pairs,
                                ckpt_options *options, ckpt_error **error);
ckpt_status ckpt_options_check(ckpt_options *options, ckpt_error **error);

/* Gives the option `name` the value that it has in `from`. */
ckpt_status ckpt_options_copy(const ckpt_options *from, const char *name, ckpt_options *options,
                              ckpt_error **error);

/* Sets just the options that a config file has. Safe on any thread. */
ckpt_status ckpt_options_read_file(const char *path, ckpt_options *options, ckpt_error **error);

/* The line of the config file that an option's value came from, or 0. */
unsigned ckpt_options_file_line(const ckpt_options *options, const char *name);

/* Whether the host or the config file gave the option a value, even an empty one. */
bool ckpt_options_is_given(const ckpt_options *options, const char *name);
void ckpt_options_clear(ckpt_options *options);

/* The value of an environment variable, or NULL when it is unset or empty. */
const char *ckpt_environment(const char *name);

#endif
