#include "aws/profile_keys.h"

#include "aws/endpoint.h"
#include "base/text.h"

#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

ckpt_status
ckpt_source_from_keys(ckpt_keys keys, const char *names, ckpt_key_source *source,
                      ckpt_error **error)
{
    if (!keys.access_key_id != !keys.secret_access_key)
        return ckpt_fail(error, CKPT_INVALID, "only one of %s is set; set both", names);
    if (keys.access_key_id)
        *source = (ckpt_key_source){CKPT_KEYS_FIXED, names, .keys = keys};
    return CKPT_OK;
}

/* The profile's name, as one word for a shell. */
static const char *
name_of(ckpt_aws_environment *environment, const char *section)
{
    const char *name = section + strcspn(section, " ");

    name += *name == ' ';

    size_t length =
        strlen(name) - (ckpt_ends_with(name, CKPT_MISSPELT) ? strlen(CKPT_MISSPELT) : 0);
    const char *quote = strspn(name, NAME_LETTERS "-./@:+") < length ? "'" : "";

    return ckpt_arena_format(environment->arena, "%s%.*s%s", quote, (int)length, name, quote);
}

ckpt_status
ckpt_refuse_interactive(ckpt_aws_environment *environment, const char *section, const char *key,
                        const char *need, ckpt_error **error)
{
    return ckpt_fail(error, CKPT_INVALID,
                     "%s needs %s, which ckpt cannot ask for; sign in with the AWS CLI, and use "
                     "another profile that has the line: credential_process = aws configure "
                     "export-credentials --profile %s",
                     ckpt_aws_place(environment, section, key), need,
                     name_of(environment, section));
}

static ckpt_status
from_web_identity(ckpt_aws_environment *environment, const char *section, bool use_variables,
                  ckpt_key_source *source, ckpt_error **error)
{
    enum { TOKEN_FILE, ROLE, SESSION, COUNT };
    static const char *const names[COUNT][2] = {
        {"AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file"},
        {"AWS_ROLE_ARN", "role_arn"},
        {"AWS_ROLE_SESSION_NAME", "role_session_name"},
    };
    ckpt_setting found[COUNT] = {0};
    bool is_variable[COUNT];

    for (int i = 0; i < COUNT; i++) {
        is_variable[i] = use_variables && ckpt_from_variable(environment, names[i][0], &found[i]);
        if (!ckpt_from_section(environment, section, names[i][1], &found[i]) && i == TOKEN_FILE)
            return CKPT_OK;
    }
    if (!found[ROLE].value && is_variable[TOKEN_FILE])
        return ckpt_fail(error, CKPT_INVALID,
                         "AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
    if (!found[ROLE].value)
        return ckpt_fail(error, CKPT_INVALID, "%s has a web_identity_token_file, but no role_arn",
                         ckpt_aws_place(environment, section, "web_identity_token_file"));
    *source = (ckpt_key_source){
        .kind = CKPT_KEYS_WEB_IDENTITY,
        .description =
            is_variable[ROLE]
                ? ckpt_arena_format(environment->arena, "the role %s, by %s", found[ROLE].value,
                                    found[TOKEN_FILE].source)
                : ckpt_arena_format(environment->arena, "the role %s of %s", found[ROLE].value,
                                    ckpt_aws_place(environment, section, "role_arn")),
        .token_file = found[TOKEN_FILE].value,
        .role_arn = found[ROLE].value,
        .session_name = found[SESSION].value,
        .duration_s =
            is_variable[ROLE] ? NULL : ckpt_aws_value(environment, section, "duration_seconds"),
    };
    return CKPT_OK;
}

/* A setting of SSO may be in the profile or in its `session`, which may be NULL. */
static ckpt_status
find_sso_value(ckpt_aws_environment *environment, const char *section, const char *session,
               const char *key, const char **value, ckpt_error **error)
{
    const char *own = ckpt_aws_value(environment, section, key);
    const char *shared = session ? ckpt_aws_value(environment, session, key) : NULL;

    *value = own ? own : shared;
    if (!*value)
        return ckpt_fail(error, CKPT_INVALID, "%s uses SSO, but has no %s; run: aws configure sso",
                         ckpt_aws_place(environment, section, ""), key);
    if (own && shared && strcmp(own, shared) != 0)
        return ckpt_fail(error, CKPT_INVALID, "%s and its %s differ in %s; keep one",
                         ckpt_aws_place(environment, section, key), session, key);
    return CKPT_OK;
}

static ckpt_status
from_sso(ckpt_aws_environment *environment, const char *section, ckpt_key_source *source,
         ckpt_error **error)
{
    ckpt_arena *arena = environment->arena;
    ckpt_sso_profile sso = {0};
    ckpt_setting name = {0};
    const char *session = NULL;
    const struct {
        const char *key;
        const char **value;
    } parts[] = {{"sso_account_id", &sso.account_id},
                 {"sso_role_name", &sso.role_name},
                 {"sso_start_url", &sso.login},
                 {"sso_region", &sso.region}};
    ckpt_status status = CKPT_OK;

    /* A session alone serves other services than S3, and gives no keys. */
    if (!ckpt_aws_value(environment, section, "sso_account_id") &&
        !ckpt_aws_value(environment, section, "sso_role_name"))
        return CKPT_OK;
    if (ckpt_from_section(environment, section, "sso_session", &name)) {
        session = ckpt_profiles_section(&environment->profiles, "sso-session", name.value);
        status = ckpt_aws_check_section(environment, session, name.source, error);
    }
    for (size_t i = 0; status == CKPT_OK && i < CKPT_COUNT(parts); i++)
        status = find_sso_value(environment, section, session, parts[i].key, parts[i].value, error);
    if (status != CKPT_OK)
        return status;
    if (!ckpt_is_region(sso.region))
        return ckpt_fail(error, CKPT_INVALID, "%s: sso_region must be a region, such as eu-west-1",
                         ckpt_aws_place(environment, session ? session : section, "sso_region"));
    sso.can_refresh = session != NULL;
    sso.login = session ? name.value : sso.login;
    sso.folder = ckpt_aws_expand_path(environment, "~/.aws/sso/cache");
    sso.advice =
        ckpt_arena_format(arena, "run: aws sso login --profile %s", name_of(environment, section));
    *source = (ckpt_key_source){CKPT_KEYS_SSO, .sso = sso};
    source->description =
        ckpt_arena_format(arena, "the SSO role %s in account %s of %s", sso.role_name,
                          sso.account_id, ckpt_aws_place(environment, section, "sso_role_name"));
    return CKPT_OK;
}

/* Keys come from one file, so that a token left in the other is not sent with them. */
static ckpt_status
from_keys_in(ckpt_aws_environment *environment, const char *section, bool is_credentials_file,
             ckpt_key_source *source, ckpt_error **error)
{
    const ckpt_profiles *profiles = &environment->profiles;
    ckpt_keys keys = {0};
    ckpt_status status = ckpt_keys_of_profile(profiles, is_credentials_file, section, &keys, error);

    if (status != CKPT_OK || !keys.access_key_id)
        return status;

    ckpt_key_file file = {ckpt_profiles_find_in(profiles, is_credentials_file, section, "")->file,
                          is_credentials_file ? CKPT_KEY_FILE_CREDENTIALS : CKPT_KEY_FILE_CONFIG,
                          section};
    const char *names = ckpt_arena_format(environment->arena,
                                          "aws_access_key_id and aws_secret_access_key of %s in %s",
                                          section, file.path);

    /* The SDKs, unlike the CLI, let the id and the rest be in different files. */
    if (!keys.secret_access_key) {
        ckpt_keys rest = {0};

        status = ckpt_keys_of_profile(profiles, !is_credentials_file, section, &rest, error);
        keys.secret_access_key = rest.access_key_id ? NULL : rest.secret_access_key;
        keys.session_token = keys.session_token ? keys.session_token : rest.session_token;
        file.path = NULL;
    }
    if (status == CKPT_OK)
        status = ckpt_source_from_keys(keys, names, source, error);
    source->key_file = ckpt_key_file_remember(environment->arena, file);
    return status;
}

/*
 * The SDKs give the command to a shell, as we do, but the AWS CLI only splits it into words. This
 * keeps a shell from dropping arguments that the CLI would pass: those on later lines, and the rest
 * of a word such as a=1&b=2. It also drops comments.
 */
static const char *
command_for_shell(ckpt_arena *arena, const char *text)
{
    char *command = ckpt_arena_allocate(arena, 2 * strlen(text) + 1);
    char *end = command;
    char quote = '\0';

    for (const char *at = text; command && *at; at++) {
        bool starts_word = at == text || strchr(" \t\n", at[-1]);

        if (*at == '\\' && at[1] && quote != '\'') {
            *end++ = *at++;
        } else if (quote) {
            quote = (char)(*at == quote ? '\0' : quote);
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
        } else if (starts_word && (*at == '#' || *at == ';')) {
            at += strcspn(at, "\n") - 1;
            continue;
        } else if (*at == '\n') {
            *end++ = ' ';
            continue;
        } else if (!starts_word && strchr("&;", *at) && at[-1] != '&' &&
                   at[1 + strspn(at + 1, NAME_LETTERS)] == '=') {
            *end++ = '\\';
        }
        *end++ = *at;
    }
    return command ? command : "";
}

static ckpt_status
from_program(ckpt_aws_environment *environment, const char *section, ckpt_key_source *source,
             ckpt_error **error)
{
    const char *command = ckpt_aws_value(environment, section, "credential_process");

    if (ckpt_aws_value(environment, section, "login_session"))
        return ckpt_refuse_interactive(environment, section, "login_session",
                                       "a sign-in through a browser", error);
    if (command)
        *source = (ckpt_key_source){
            .kind = CKPT_KEYS_PROCESS,
            .description =
                ckpt_arena_format(environment->arena, "the credential_process of %s",
                                  ckpt_aws_place(environment, section, "credential_process")),
            .command = command_for_shell(environment->arena, command),
        };
    return CKPT_OK;
}

ckpt_status
ckpt_source_from_profile(ckpt_aws_environment *environment, const char *section, bool use_variables,
                         ckpt_key_source *source, ckpt_error **error)
{
    ckpt_status status = from_web_identity(environment, section, use_variables, source, error);

    if (status == CKPT_OK && !source->kind)
        status = from_sso(environment, section, source, error);
    if (status == CKPT_OK && !source->kind)
        status = from_keys_in(environment, section, true, source, error);
    if (status == CKPT_OK && !source->kind)
        status = from_program(environment, section, source, error);
    if (status == CKPT_OK && !source->kind)
        status = from_keys_in(environment, section, false, source, error);

    /* A secret without an id is a slip, such as a misspelt name. Going on would hide it. */
    if (status == CKPT_OK && !source->kind &&
        ckpt_aws_value(environment, section, "aws_secret_access_key"))
        return ckpt_fail(error, CKPT_INVALID,
                         "only one of aws_access_key_id and aws_secret_access_key of %s is set; "
                         "set both",
                         ckpt_aws_place(environment, section, "aws_secret_access_key"));
    return status;
}

static ckpt_status
from_key_file(ckpt_aws_environment *environment, ckpt_key_file file, ckpt_key_source *source,
              ckpt_error **error)
{
    ckpt_arena *arena = environment->arena;
    ckpt_keys keys;

    file.path = ckpt_aws_expand_path(environment, file.path);

    ckpt_status status = ckpt_key_file_read(&file, arena, &keys, error);
    if (status != CKPT_OK || !keys.access_key_id)
        return status;
    status = ckpt_source_from_keys(
        keys, ckpt_arena_format(arena, "the access key id and the secret in %s", file.path), source,
        error);
    source->key_file = ckpt_key_file_remember(arena, file);
    return status;
}

ckpt_status
ckpt_source_from_older_files(ckpt_aws_environment *environment, ckpt_key_source *source,
                             ckpt_error **error)
{
    const char *ec2 = ckpt_aws_variable(environment, "AWS_CREDENTIAL_FILE");
    const char *boto = ckpt_aws_variable(environment, "BOTO_CONFIG");
    const char *const paths[] = {boto ? boto : "/etc/boto.cfg", boto ? NULL : "~/.boto", NULL};
    ckpt_status status =
        ec2 ? from_key_file(environment, (ckpt_key_file){ec2, CKPT_KEY_FILE_EC2, NULL}, source,
                            error)
            : CKPT_OK;

    if (status != CKPT_OK && status != CKPT_NO_MEMORY)
        return ckpt_error_wrap(error, CKPT_INVALID, "AWS_CREDENTIAL_FILE");
    for (size_t i = 0; status == CKPT_OK && !source->kind && paths[i]; i++) {
        ckpt_key_file file = {paths[i], CKPT_KEY_FILE_CREDENTIALS, "profile Credentials"};

        status = from_key_file(environment, file, source, error);
        if (status == CKPT_IO) {
            ckpt_error_clear(error);
            status = CKPT_OK;
        }
    }
    return status;
}
