#include "aws/chain.h"

#include "aws/endpoint.h"
#include "aws/profile_keys.h"
#include "base/text.h"
#include "common/quantity.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_CHAIN = 8, INSTANCE_TIMEOUT_MS = 1000 };

/* One step of the chain. It leaves `source` unchanged if its own source is not configured. */
typedef ckpt_status (*chain_step)(ckpt_aws_environment *environment, ckpt_key_source *source,
                                  ckpt_error **error);

/* Keys that an option overrides in part cannot be replaced by the file's. */
static bool
are_all_from_file(const ckpt_options *options)
{
    return ckpt_options_file_line(options, "access_key_id") &&
           ckpt_options_file_line(options, "secret_access_key") &&
           (ckpt_options_file_line(options, "session_token") ||
            !ckpt_options_is_given(options, "session_token"));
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

    ckpt_keys keys = {0, options->access_key_id, options->secret_access_key, options->session_token,
                      0};
    ckpt_status status = ckpt_source_from_keys(
        keys, "the options access_key_id and secret_access_key", source, error);

    if (source->kind == CKPT_KEYS_FIXED && are_all_from_file(options))
        source->key_file = ckpt_key_file_remember(
            environment->arena, (ckpt_key_file){options->config_file, CKPT_KEY_FILE_OPTIONS, NULL});
    return status;
}

static ckpt_status
from_variables(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    const char *token = ckpt_aws_variable(environment, "AWS_SECURITY_TOKEN");
    ckpt_keys keys = {
        .access_key_id = ckpt_aws_variable(environment, "AWS_ACCESS_KEY_ID"),
        .secret_access_key = ckpt_aws_variable(environment, "AWS_SECRET_ACCESS_KEY"),
        .session_token = token ? token : ckpt_aws_variable(environment, "AWS_SESSION_TOKEN"),
    };

    return ckpt_source_from_keys(keys, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", source,
                                 error);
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

    bool is_ipv6 = mode.value ? strcasecmp(mode.value, "ipv6") == 0
                              : ckpt_aws_switch(environment, "AWS_IMDS_USE_IPV6", "imds_use_ipv6");
    if (!url.value)
        url.value = is_ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";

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

/* A role_arn that is empty beside a source is a template that was not filled in. */
static bool
has_role_with_source(ckpt_aws_environment *environment, const char *section)
{
    if (ckpt_aws_value(environment, section, "web_identity_token_file"))
        return false;
    return ckpt_aws_value(environment, section, "role_arn") ||
           (ckpt_profiles_find(&environment->profiles, section, "role_arn") &&
            (ckpt_aws_value(environment, section, "source_profile") ||
             ckpt_aws_value(environment, section, "credential_source")));
}

/* Describes the profile's role, all but its base. */
static ckpt_status
take_role(ckpt_aws_environment *environment, const char *section, ckpt_key_source *source,
          ckpt_error **error)
{
    const char *role = ckpt_aws_value(environment, section, "role_arn");
    const char *place = ckpt_aws_place(environment, section, "role_arn");

    if (!role)
        return ckpt_fail(error, CKPT_INVALID, "the role_arn of %s is empty", place);
    if (ckpt_aws_value(environment, section, "source_profile") &&
        ckpt_aws_value(environment, section, "credential_source"))
        return ckpt_fail(error, CKPT_INVALID,
                         "%s has both a source_profile and a credential_source; keep one", place);
    if (ckpt_aws_value(environment, section, "mfa_serial"))
        return ckpt_refuse_interactive(environment, section, "mfa_serial", "an MFA code", error);
    *source = (ckpt_key_source){
        .kind = CKPT_KEYS_ROLE,
        .description = ckpt_arena_format(environment->arena, "the role %s of %s", role, place),
        .role_arn = role,
        .session_name = ckpt_aws_value(environment, section, "role_session_name"),
        .external_id = ckpt_aws_value(environment, section, "external_id"),
        .duration_s = ckpt_aws_value(environment, section, "duration_seconds"),
    };
    return CKPT_OK;
}

/* Follows source_profile from the role of `first`, down to something that is no role. */
static ckpt_status
from_roles(ckpt_aws_environment *environment, const char *first, ckpt_key_source *source,
           ckpt_error **error)
{
    const char *section = first;

    for (int depth = 0; depth < LONGEST_CHAIN; depth++) {
        const char *place = ckpt_aws_place(environment, section, "role_arn");
        ckpt_key_source *base = ckpt_arena_allocate(environment->arena, sizeof *base);
        ckpt_status status =
            base ? take_role(environment, section, source, error) : ckpt_no_memory(error);
        ckpt_setting next = {0};

        if (status != CKPT_OK)
            return status;
        source->base = base;
        source = base;
        if (ckpt_from_section(environment, section, "source_profile", &next)) {
            section = ckpt_profiles_section(&environment->profiles, "profile", next.value);
            status = ckpt_aws_check_section(environment, section, next.source, error);
            if (status != CKPT_OK)
                return status;
            if (depth > 0 && strcmp(section, first) == 0)
                break;

            /* In a source, keys take precedence over a role, so a profile can be its own source. */
            if (has_role_with_source(environment, section) &&
                !ckpt_aws_value(environment, section, "aws_access_key_id") &&
                !ckpt_aws_value(environment, section, "aws_secret_access_key"))
                continue;
            status = ckpt_source_from_profile(environment, section, false, base, error);
        } else if (ckpt_from_section(environment, section, "credential_source", &next)) {
            status = from_named_step(environment, &next, base, error);
        }
        if (status == CKPT_OK && !base->kind)
            return ckpt_fail(error, CKPT_INVALID,
                             "%s has a role_arn, but no source_profile or credential_source that "
                             "has credentials",
                             place);
        return status;
    }
    return ckpt_fail(error, CKPT_INVALID,
                     "the source_profile of %s leads in a circle, or through over %d roles",
                     ckpt_aws_place(environment, first, "role_arn"), LONGEST_CHAIN);
}

static ckpt_status
from_section(ckpt_aws_environment *environment, const char *section, ckpt_key_source *source,
             ckpt_error **error)
{
    /* What could not be read outside any section may have been this profile's role or keys. */
    ckpt_status status = ckpt_aws_check_section(environment, NULL, NULL, error);

    if (status == CKPT_OK)
        status = ckpt_aws_check_section(environment, section, NULL, error);
    if (status != CKPT_OK)
        return status;
    if (has_role_with_source(environment, section))
        return from_roles(environment, section, source, error);
    return ckpt_source_from_profile(environment, section, !environment->options->profile, source,
                                    error);
}

static bool
uses_default(const ckpt_aws_environment *environment)
{
    return !environment->profile.value || strcmp(environment->profile.value, "default") == 0;
}

/* The AWS CLI passes over a header such as [Default], so that must not displace a later source. */
static const char *
exact_section(const ckpt_aws_environment *environment)
{
    return uses_default(environment) ? CKPT_DEFAULT_PROFILE : environment->section;
}

static ckpt_status
from_profile(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    return from_section(environment, exact_section(environment), source, error);
}

static bool
has_misspelt_default(const ckpt_aws_environment *environment)
{
    return uses_default(environment) &&
           ckpt_profiles_have(&environment->profiles, CKPT_DEFAULT_PROFILE CKPT_MISSPELT);
}

static ckpt_status
from_misspelt_default(ckpt_aws_environment *environment, ckpt_key_source *source,
                      ckpt_error **error)
{
    return has_misspelt_default(environment)
               ? from_section(environment, CKPT_DEFAULT_PROFILE CKPT_MISSPELT, source, error)
               : CKPT_OK;
}

static const char *
list_empty_sources(ckpt_aws_environment *environment)
{
    const ckpt_profile_line *header =
        has_misspelt_default(environment)
            ? ckpt_profiles_find(&environment->profiles, CKPT_DEFAULT_PROFILE CKPT_MISSPELT, "")
            : NULL;

    return ckpt_arena_format(
        environment->arena,
        "no credentials in the options, %sthe %s in %s%s, or a container's variables",
        environment->options->profile ? "" : "AWS_ACCESS_KEY_ID, AWS_WEB_IDENTITY_TOKEN_FILE, ",
        exact_section(environment), environment->files,
        header ? ckpt_arena_format(environment->arena,
                                   " (write the header in %s, line %u, as [default])", header->file,
                                   header->line)
               : "");
}

static ckpt_status
choose_base(ckpt_aws_environment *environment, ckpt_key_source *source, ckpt_error **error)
{
    static const chain_step steps[] = {
        from_host,      from_variables, from_profile,          ckpt_source_from_older_files,
        from_container, from_instance,  from_misspelt_default,
    };
    ckpt_status status = CKPT_OK;

    /* Options outrank variables, so the `profile` option skips keys and web identity from those. */
    for (size_t i = 0; status == CKPT_OK && !source->kind && i < CKPT_COUNT(steps); i++) {
        if (!environment->options->profile || steps[i] != from_variables)
            status = steps[i](environment, source, error);
    }
    if (!source->kind)
        source->description = "nowhere";
    if (!source->kind || source->kind == CKPT_KEYS_INSTANCE)
        source->passed_over = list_empty_sources(environment);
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
