#include "aws/environment.h"

#include "base/fileio.h"
#include "base/text.h"
#include "config/padding.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

const char *
ckpt_aws_variable(ckpt_aws_environment *environment, const char *name)
{
    const char *value = ckpt_environment(name);
    char *copy = value ? ckpt_arena_allocate(environment->arena, strlen(value) + 1) : NULL;

    if (!copy)
        return NULL;
    value = ckpt_unpad(memcpy(copy, value, strlen(value) + 1));
    return *value ? value : NULL;
}

static const ckpt_profile_line *
find_line(ckpt_aws_environment *environment, const char *section, const char *key)
{
    const ckpt_profile_line *line = ckpt_profiles_find(&environment->profiles, section, key);

    if (line && line->runs_on_to)
        environment->run_on = line;
    return line && *line->value ? line : NULL;
}

const char *
ckpt_aws_value(ckpt_aws_environment *environment, const char *section, const char *key)
{
    const ckpt_profile_line *line = find_line(environment, section, key);

    return line ? line->value : NULL;
}

const char *
ckpt_aws_place(ckpt_aws_environment *environment, const char *section, const char *key)
{
    const ckpt_profile_line *line = ckpt_profiles_find(&environment->profiles, section, key);

    return line ? ckpt_arena_format(environment->arena, "%s in %s", section, line->file) : section;
}

bool
ckpt_from_option(ckpt_aws_environment *environment, const char *name, const char *value,
                 ckpt_setting *setting)
{
    ckpt_arena *arena = environment->arena;
    unsigned line = ckpt_options_file_line(environment->options, name);

    if (!setting->value && value)
        *setting =
            (ckpt_setting){value, line ? ckpt_arena_format(arena, "option %s in %s, line %u", name,
                                                           environment->options->config_file, line)
                                       : ckpt_arena_format(arena, "option %s", name)};
    return setting->value != NULL;
}

bool
ckpt_from_variable(ckpt_aws_environment *environment, const char *name, ckpt_setting *setting)
{
    if (!setting->value && (setting->value = ckpt_aws_variable(environment, name)))
        setting->source = name;
    return setting->value != NULL;
}

bool
ckpt_from_section(ckpt_aws_environment *environment, const char *section, const char *key,
                  ckpt_setting *setting)
{
    const ckpt_profile_line *line = setting->value ? NULL : find_line(environment, section, key);

    if (line)
        *setting =
            (ckpt_setting){line->value, ckpt_arena_format(environment->arena, "%s in %s, line %u",
                                                          section, line->file, line->line)};
    return setting->value != NULL;
}

ckpt_setting
ckpt_aws_setting(ckpt_aws_environment *environment, const char *variable, const char *key)
{
    ckpt_setting setting = {0};

    ckpt_from_variable(environment, variable, &setting);
    ckpt_from_section(environment, environment->section, key, &setting);
    return setting;
}

bool
ckpt_aws_switch(ckpt_aws_environment *environment, const char *variable, const char *key)
{
    const char *value = ckpt_aws_setting(environment, variable, key).value;

    return value && strcasecmp(value, "true") == 0;
}

/* A variable that is not set stays as it is written. */
static const char *
expand_variables(ckpt_arena *arena, const char *path)
{
    const char *done = "";

    for (const char *sign; (sign = strchr(path, '$'));) {
        bool is_braced = sign[1] == '{';
        const char *name = sign + 1 + is_braced;
        size_t length = strspn(name, NAME_LETTERS);
        const char *value = is_braced && name[length] != '}'
                                ? NULL
                                : getenv(ckpt_arena_format(arena, "%.*s", (int)length, name));

        done = ckpt_arena_format(arena, "%s%.*s%s", done, (int)(sign - path), path,
                                 value ? value : "$");
        path = value ? name + length + is_braced : sign + 1;
    }
    return ckpt_arena_format(arena, "%s%s", done, path);
}

const char *
ckpt_aws_expand_path(ckpt_aws_environment *environment, const char *path)
{
    ckpt_arena *arena = environment->arena;
    struct passwd account;
    struct passwd *found = NULL;
    char room[4096];

    path = expand_variables(arena, path);
    if (*path != '~')
        return path;

    const char *rest = strchrnul(path, '/');
    const char *user = ckpt_arena_format(arena, "%.*s", (int)(rest - path - 1), path + 1);
    const char *home = *user ? NULL : ckpt_environment("HOME");

    if (*user)
        getpwnam_r(user, &account, room, sizeof room, &found);
    else if (!home)
        getpwuid_r(geteuid(), &account, room, sizeof room, &found);
    home = found ? found->pw_dir : home;
    return home ? ckpt_arena_format(arena, "%s%s", home, rest) : path;
}

static const char *
locate(ckpt_aws_environment *environment, const char *variable, const char *usual)
{
    const char *path = ckpt_aws_variable(environment, variable);

    return ckpt_aws_expand_path(environment, path ? path : usual);
}

/*
 * Loads one profile file. Returns its path for messages, with the reason if it is unreadable. That
 * is not an error, because containers often run with another user's HOME.
 */
static const char *
read_file(ckpt_aws_environment *environment, const char *path, bool is_credentials_file)
{
    ckpt_buffer text = {0};
    ckpt_error *error = NULL;
    ckpt_status status = ckpt_read_whole(path, CKPT_LARGEST_PROFILES, &text, &error);
    const char *described =
        error ? ckpt_arena_format(environment->arena, "%s (%s)", path, error->message) : path;

    environment->arena->failed |= status == CKPT_NO_MEMORY;
    if ((status == CKPT_OK || status == CKPT_TOO_LARGE) && text.data)
        ckpt_profiles_parse(&environment->profiles, text.data, text.length, path,
                            is_credentials_file);
    ckpt_buffer_wipe(&text);
    ckpt_error_free(error);
    return described;
}

ckpt_status
ckpt_aws_check_section(const ckpt_aws_environment *environment, const char *section,
                       const char *named_by, ckpt_error **error)
{
    ckpt_status status = environment->arena->failed
                             ? ckpt_no_memory(error)
                             : ckpt_profiles_check(&environment->profiles, section, error);

    if (status == CKPT_OK && named_by && !ckpt_profiles_have(&environment->profiles, section))
        return ckpt_fail(error, CKPT_INVALID, "the %s, named by %s, is not in %s; %s", section,
                         named_by, environment->files,
                         ckpt_starts_with(section, "profile ")
                             ? "a profile's header is [name] in the first and [profile name] in "
                               "the second"
                             : "it belongs in the second");
    return status;
}

ckpt_status
ckpt_aws_environment_read(ckpt_aws_environment *environment, const ckpt_options *options,
                          ckpt_arena *arena, ckpt_error **error)
{
    ckpt_setting *profile = &environment->profile;

    *environment = (ckpt_aws_environment){options, arena, .profiles.arena = arena};
    const char *config =
        read_file(environment, locate(environment, "AWS_CONFIG_FILE", "~/.aws/config"), false);
    const char *credentials =
        read_file(environment,
                  locate(environment, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), true);

    ckpt_from_option(environment, "profile", options->profile, profile);
    ckpt_from_variable(environment, "AWS_PROFILE", profile);
    ckpt_from_variable(environment, "AWS_DEFAULT_PROFILE", profile);
    environment->files = ckpt_arena_format(arena, "%s or %s", credentials, config);
    environment->section = ckpt_profiles_section(&environment->profiles, "profile",
                                                 profile->value ? profile->value : "default");
    if (profile->value && strcasecmp(profile->value, "default") != 0)
        return ckpt_aws_check_section(environment, environment->section, profile->source, error);
    return arena->failed ? ckpt_no_memory(error) : CKPT_OK;
}

void
ckpt_aws_environment_clear(ckpt_aws_environment *environment)
{
    ckpt_profiles_clear(&environment->profiles);
}
