#include "aws/chain.h"

#include "aws/endpoint.h"
#include "common/quantity.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_CHAIN = 8, INSTANCE_TIMEOUT_MS = 1000 };

/* One step of the chain. It leaves `source` unchanged if its own source is not configured. */
typedef ckpt_status (*chain_step)(ckpt_aws_environment *environment, ckpt_key_source *source,
                                  ckpt_error **error);

static ckpt_status
take_keys(const char *id, const char *secret, const char *token, const char *names,
          ckpt_key_source *source, ckpt_error **error)
{
    if (!id != !secret)
        return ckpt_fail(error, CKPT_INVALID, "only one of %s is set; set both", names);
    if (id)
        *source = (ckpt_key_source){CKPT_KEYS_FIXED, names, .keys = {0, id, secret, token, 0}};
    return CKPT_OK;
}

static ckpt_status
from_host(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    const ckpt_options *options = environment->options;

    if (options->anonymous && (options->access_key_id || options->role_arn))
        return ckpt_fail(error, CKPT_INVALID, "the option anonymous rules out keys and a role");
    if (options->anonymous)
        *source = (ckpt_key_source){CKPT_KEYS_ANONYMOUS, .description = "option anonymous"};
    else if (options->host_keys && !options->access_key_id)
        *source = (ckpt_key_source){CKPT_KEYS_HOST, .description = "the host's callback"};
    return take_keys(options->access_key_id, options->secret_access_key, options->session_token,
                     "the options access_key_id and secret_access_key", source, error);
}

static ckpt_status
from_variables(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    const char *token = ckpt_aws_variable(environment, "AWS_SESSION_TOKEN");

    return take_keys(ckpt_aws_variable(environment, "AWS_ACCESS_KEY_ID"),
                     ckpt_aws_variable(environment, "AWS_SECRET_ACCESS_KEY"),
                     token ? token : ckpt_aws_variable(environment, "AWS_SECURITY_TOKEN"),
                     "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", source, error);
}

static ckpt_status
from_web_identity(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    const char *file = ckpt_aws_variable(environment, "AWS_WEB_IDENTITY_TOKEN_FILE");
    const char *role = ckpt_aws_variable(environment, "AWS_ROLE_ARN");

    if (file && !role)
        return ckpt_fail(error, CKPT_INVALID,
                         "AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
    if (file)
        *source = (ckpt_key_source){
            .kind = CKPT_KEYS_WEB_IDENTITY,
            .description = ckpt_arena_format(environment->arena,
                                             "the role %s, by AWS_WEB_IDENTITY_TOKEN_FILE", role),
            .token_file = file,
            .role_arn = role,
            .session_name = ckpt_aws_variable(environment, "AWS_ROLE_SESSION_NAME"),
        };
    return CKPT_OK;
}

/* Whether plain HTTP is safe for this host. The token must not cross a network unencrypted. */
static bool
is_container_agent(const ckpt_endpoint *endpoint)
{
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    uint8_t address[4];

    for (size_t i = 0; i < CKPT_COUNT(hosts); i++) {
        if (strcasecmp(endpoint->host, hosts[i]) == 0)
            return true;
    }
    return inet_pton(AF_INET, endpoint->host, address) == 1 && address[0] == 127;
}

static ckpt_status
from_container(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    ckpt_arena *arena = environment->arena;
    const char *path = ckpt_aws_variable(environment, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url =
        path ? ckpt_arena_format(arena, "http://169.254.170.2/%s", path + (*path == '/'))
             : ckpt_aws_variable(environment, "AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *host = url ? strstr(url, "://") : NULL;
    ckpt_endpoint endpoint = {0};

    if (!url)
        return CKPT_OK;

    /* Show only the origin in messages: the URL's path and query can be secret. */
    const char *origin =
        host ? ckpt_arena_format(arena, "%.*s",
                                 (int)(host + 3 - url) + (int)strcspn(host + 3, "/?"), url)
             : "";
    ckpt_status status = ckpt_endpoint_parse(origin, &endpoint, error);
    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!endpoint.secure && !is_container_agent(&endpoint))
        return ckpt_fail(error, CKPT_INVALID,
                         "AWS_CONTAINER_CREDENTIALS_FULL_URI names %s, but must use HTTPS, "
                         "loopback, or the address of the ECS or EKS agent",
                         origin);
    *source = (ckpt_key_source){
        .kind = CKPT_KEYS_CONTAINER,
        .description = ckpt_arena_format(arena, "the container's agent at %s", origin),
        .url = url,
        .token = ckpt_aws_variable(environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN"),
        .token_file = ckpt_aws_variable(environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    };
    return CKPT_OK;
}

static ckpt_status
from_instance(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    ckpt_arena *arena = environment->arena;
    ckpt_setting url = ckpt_aws_setting(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                        "ec2_metadata_service_endpoint");
    ckpt_setting mode = ckpt_aws_setting(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                         "ec2_metadata_service_endpoint_mode");
    ckpt_setting timeout =
        ckpt_aws_setting(environment, "AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout");
    uint64_t timeout_ms = INSTANCE_TIMEOUT_MS;
    ckpt_endpoint endpoint = {0};

    if (ckpt_aws_switch(environment, "AWS_EC2_METADATA_DISABLED", "ec2_metadata_disabled"))
        return CKPT_OK;
    if (timeout.value &&
        (!ckpt_parse_duration_ms(ckpt_arena_format(arena, "%ss", timeout.value), &timeout_ms) ||
         timeout_ms == 0 || timeout_ms > UINT32_MAX))
        return ckpt_fail(error, CKPT_INVALID, "%s is not a number of seconds", timeout.source);
    if (!url.value)
        url.value = mode.value && strcasecmp(mode.value, "ipv6") == 0 ? "http://[fd00:ec2::254]"
                                                                      : "http://169.254.169.254";

    ckpt_status status = ckpt_endpoint_parse(url.value, &endpoint, error);
    if (status != CKPT_OK)
        return ckpt_error_wrap(error, status, "the instance metadata service");
    *source = (ckpt_key_source){CKPT_KEYS_INSTANCE, .timeout_ms = timeout_ms};
    source->url = ckpt_arena_format(arena, "http%s://%s%s", endpoint.secure ? "s" : "",
                                    endpoint.authority, endpoint.path);
    source->description =
        ckpt_arena_format(arena, "the instance metadata service at %s", source->url);
    return CKPT_OK;
}

static const char *
value_in(ckpt_aws_environment *environment, const char *section, const char *key)
{
    const ckpt_profile_line *line = ckpt_profiles_find(&environment->profiles, section, key);

    return line ? line->value : NULL;
}

/* Names the section and the file that `key` is in. */
static const char *
place_of(ckpt_aws_environment *environment, const char *section, const char *key)
{
    const ckpt_profile_line *line = ckpt_profiles_find(&environment->profiles, section, key);

    return line ? ckpt_arena_format(environment->arena, "%s in %s", section, line->file) : section;
}

/* Takes the profile's own keys or credential_process, ignoring any role_arn. */
static ckpt_status
from_plain_profile(ckpt_aws_environment *environment, const char *section, ckpt_key_source *source,
                   ckpt_error **error)
{
    ckpt_arena *arena = environment->arena;
    const char *id = value_in(environment, section, "aws_access_key_id");
    const char *command = value_in(environment, section, "credential_process");
    ckpt_status status =
        take_keys(id, value_in(environment, section, "aws_secret_access_key"),
                  value_in(environment, section, "aws_session_token"),
                  ckpt_arena_format(arena, "aws_access_key_id and aws_secret_access_key of %s",
                                    place_of(environment, section,
                                             id ? "aws_access_key_id" : "aws_secret_access_key")),
                  source, error);

    if (status != CKPT_OK || id)
        return status;
    if (command) {
        *source = (ckpt_key_source){CKPT_KEYS_PROCESS, .command = command};
        source->description =
            ckpt_arena_format(arena, "the credential_process of %s",
                              place_of(environment, section, "credential_process"));
    } else if (value_in(environment, section, "sso_session") ||
               value_in(environment, section, "sso_start_url") ||
               value_in(environment, section, "login_session")) {
        return ckpt_fail(error, CKPT_INVALID,
                         "%s signs in through SSO or a browser, which ckpt does not do itself; "
                         "sign in with the AWS CLI, and use another profile that has the line: "
                         "credential_process = aws configure export-credentials --profile%s",
                         place_of(environment, section, ""), section + strcspn(section, " "));
    } else if (value_in(environment, section, "web_identity_token_file")) {
        return ckpt_fail(error, CKPT_INVALID, "%s has a web_identity_token_file, but no role_arn",
                         place_of(environment, section, "web_identity_token_file"));
    } else {
        /* The profile's keys may be on a line that failed to parse, so report any such line. */
        return ckpt_profiles_check(&environment->profiles, NULL, error);
    }
    return CKPT_OK;
}

static ckpt_status
from_named_step(ckpt_aws_environment *environment, const ckpt_setting *name,
                ckpt_key_source *source, ckpt_error **error)
{
    chain_step step = strcasecmp(name->value, "Environment") == 0           ? from_variables
                      : strcasecmp(name->value, "EcsContainer") == 0        ? from_container
                      : strcasecmp(name->value, "Ec2InstanceMetadata") == 0 ? from_instance
                                                                            : NULL;

    return step ? step(environment, source, error)
                : ckpt_fail(error, CKPT_INVALID,
                            "%s: credential_source must be Environment, EcsContainer or "
                            "Ec2InstanceMetadata",
                            name->source);
}

static ckpt_status
from_section(ckpt_aws_environment *environment, const char *section, // NOLINT(misc-no-recursion)
             int depth, ckpt_key_source *source, ckpt_error **error)
{
    const char *role = value_in(environment, section, "role_arn");
    const char *place = place_of(environment, section, "role_arn");
    ckpt_setting next = {0};

    /* In a profile reached through source_profile, static keys take precedence over role_arn. */
    if (!role || (depth > 0 && value_in(environment, section, "aws_access_key_id")))
        return from_plain_profile(environment, section, source, error);
    if (depth == LONGEST_CHAIN)
        return ckpt_fail(error, CKPT_INVALID,
                         "the source_profile of %s leads in a circle, or through over %d roles",
                         place, LONGEST_CHAIN);
    if (value_in(environment, section, "source_profile") &&
        value_in(environment, section, "credential_source"))
        return ckpt_fail(error, CKPT_INVALID,
                         "%s has both a source_profile and a credential_source; keep one", place);
    if (value_in(environment, section, "mfa_serial"))
        return ckpt_fail(
            error, CKPT_INVALID,
            "%s needs an MFA code, which ckpt cannot ask for; use a credential_process", place);
    *source = (ckpt_key_source){
        .kind = CKPT_KEYS_WEB_IDENTITY,
        .description = ckpt_arena_format(environment->arena, "the role %s of %s", role, place),
        .token_file = value_in(environment, section, "web_identity_token_file"),
        .role_arn = role,
        .session_name = value_in(environment, section, "role_session_name"),
        .external_id = value_in(environment, section, "external_id"),
        .duration_s = value_in(environment, section, "duration_seconds"),
    };
    if (source->token_file)
        return CKPT_OK;

    ckpt_key_source *base = ckpt_arena_allocate(environment->arena, sizeof *base);
    ckpt_status status = CKPT_OK;

    if (!base)
        return ckpt_no_memory(error);
    source->kind = CKPT_KEYS_ROLE;
    source->base = base;
    if (ckpt_from_section(environment, section, "source_profile", &next)) {
        section = ckpt_profiles_section(&environment->profiles, "profile", next.value);
        if ((status = ckpt_aws_check_section(environment, section, next.source, error)) == CKPT_OK)
            status = from_section(environment, section, depth + 1, base, error);
    } else if (ckpt_from_section(environment, section, "credential_source", &next)) {
        status = from_named_step(environment, &next, base, error);
    }
    if (status == CKPT_OK && base->kind == CKPT_KEYS_MISSING)
        return ckpt_fail(error, CKPT_INVALID,
                         "%s has a role_arn, but no source_profile or credential_source that has "
                         "credentials",
                         place);
    return status;
}

static ckpt_status
from_profile(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    ckpt_status status = ckpt_aws_check_section(environment, environment->section, NULL, error);

    return status == CKPT_OK ? from_section(environment, environment->section, 0, source, error)
                             : status;
}

static ckpt_status
choose_base(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    static const chain_step steps[] = {from_host,    from_variables, from_web_identity,
                                       from_profile, from_container, from_instance};
    ckpt_status status = CKPT_OK;

    /* Options outrank variables, so the `profile` option skips keys and web identity from those. */
    for (size_t i = 0; status == CKPT_OK && !source->kind && i < CKPT_COUNT(steps); i++) {
        if (!environment->options->profile ||
            (steps[i] != from_variables && steps[i] != from_web_identity))
            status = steps[i](environment, source, error);
    }
    if (!source->kind)
        source->description = "nowhere";
    if (!source->kind || source->kind == CKPT_KEYS_INSTANCE)
        source->passed_over = ckpt_arena_format(
            environment->arena,
            "no credentials in the options, %sthe %s in %s, or a container's variables",
            environment->options->profile ? "" : "AWS_ACCESS_KEY_ID, AWS_WEB_IDENTITY_TOKEN_FILE, ",
            environment->section, environment->files);
    return status;
}

ckpt_status
ckpt_chain_choose(ckpt_aws_environment *environment, const ckpt_key_source **source,
                  ckpt_error **error)
{
    const ckpt_options *options = environment->options;
    ckpt_arena *arena = environment->arena;
    ckpt_key_source *both = ckpt_arena_allocate(arena, 2 * sizeof *both);
    ckpt_status status = both ? choose_base(environment, both, error) : ckpt_no_memory(error);

    *source = both;
    if (status == CKPT_OK && options->role_arn) {
        both[1] = (ckpt_key_source){
            .kind = CKPT_KEYS_ROLE,
            .description = ckpt_arena_format(arena, "the role %s of option role_arn, by %s",
                                             options->role_arn, both->description),
            .role_arn = options->role_arn,
            .session_name = options->role_session_name,
            .external_id = options->role_external_id,
            .duration_s = ckpt_arena_format(arena, "%" PRIu64, options->role_duration_ms / 1000),
            .base = both,
        };
        *source = &both[1];
    }
    return status;
}
