#include "config/inherit.h"

/* An option that is in none of these lists is never inherited. */
static const char *const of_process[] = {
    "proxy",           "no_proxy",    "epoch",           "part_size", "memory_budget",
    "max_connections", "io_threads",  "hedge",           "timeout",   "connect_timeout",
    "stall_timeout",   "claim_lease", "retention_grace", NULL,
};
static const char *const of_server[] = {
    "region",          "addressing",    "ca_bundle", "verify_tls",
    "upload_checksum", "single_writer", "max_parts", NULL,
};
static const char *const of_keys[] = {"access_key_id", "secret_access_key", "session_token",
                                      "anonymous", NULL};
static const char *const of_role[] = {"role_arn", "role_session_name", "role_external_id",
                                      "role_duration", NULL};
static const char *const of_encryption[] = {"sse", "sse_kms_key_id", "sse_kms_context", NULL};
static const char *const of_bucket[] = {"storage_class", "acl", "requester_pays", NULL};

#define ONLY(name) ((const char *const[]){name, NULL})

static bool
names_any(const ckpt_options *options, const char *const *names)
{
    while (*names && !ckpt_options_is_given(options, *names))
        names++;
    return *names != NULL;
}

ckpt_status
ckpt_options_inherit(const ckpt_options *source, bool is_source_remote, ckpt_options *target,
                     ckpt_error **error)
{
    target->guards_tokens = is_source_remote;
    target->own.endpoint = ckpt_options_is_given(target, "endpoint");
    target->own.sts_endpoint = target->sts_endpoint != NULL;
    target->own.profile = target->profile != NULL;
    target->own.keys = target->profile || target->host_keys || target->anonymous ||
                       ckpt_options_is_given(target, "access_key_id") ||
                       target->secret_access_key || target->session_token;
    target->own.role = target->role_arn != NULL;

    bool has_server = is_source_remote && (target->own.endpoint || target->own.profile);
    bool has_account = has_server || (is_source_remote && (target->own.keys || target->own.role));
    const struct {
        const char *const *names;
        bool is_inherited;
    } groups[] = {
        {ONLY("config_file"), !target->own.keys}, /* First, so that keys in it are read again. */
        {of_process, true},
        {ONLY("endpoint"), true}, /* One in the target's profile outranks it. */
        {of_server, !has_server},
        {ONLY("sts_endpoint"), !(has_server && target->own.keys)},
        {ONLY("profile"), !(target->own.keys && target->own.endpoint)},
        {of_keys, !target->own.keys},
        {of_role, !target->own.keys && !target->own.role},
        {of_encryption, !has_account && !names_any(target, of_encryption)},
        {of_bucket, !has_account},
    };
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; i < CKPT_COUNT(groups); i++) {
        for (const char *const *name = groups[i].names;
             status == CKPT_OK && groups[i].is_inherited && *name; name++) {
            if (!ckpt_options_is_given(target, *name))
                status = ckpt_options_copy(source, *name, target, error);
        }
    }
    if (!target->own.keys) {
        target->host_keys = source->host_keys;
        target->host_keys_context = source->host_keys_context;
    }
    return status;
}
