#include "aws/key_file.h"

#include "base/fileio.h"
#include "config/options.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static ckpt_status
take_value(const ckpt_profile_line *line, const char **value, ckpt_error **error)
{
    if (*value || !line)
        return CKPT_OK;
    *value = *line->value ? line->value : NULL;
    return ckpt_profile_check_value(line, error);
}

ckpt_status
ckpt_keys_of_profile(const ckpt_profiles *profiles, bool is_credentials_file, const char *section,
                     ckpt_keys *keys, ckpt_error **error)
{
    const struct {
        const char *key;
        const char **value;
    } parts[] = {
        {"aws_access_key_id", &keys->access_key_id},
        {"aws_secret_access_key", &keys->secret_access_key},
        {"aws_security_token", &keys->session_token},
        {"aws_session_token", &keys->session_token},
    };
    ckpt_status status = CKPT_OK;

    *keys = (ckpt_keys){0};
    for (size_t i = 0; status == CKPT_OK && i < CKPT_COUNT(parts); i++)
        status =
            take_value(ckpt_profiles_find_in(profiles, is_credentials_file, section, parts[i].key),
                       parts[i].value, error);
    return status;
}

static ckpt_status
keys_of_ec2_file(const ckpt_profiles *profiles, ckpt_keys *keys, ckpt_error **error)
{
    ckpt_status status =
        take_value(ckpt_profiles_find(profiles, CKPT_DEFAULT_PROFILE, "awsaccesskeyid"),
                   &keys->access_key_id, error);

    return status == CKPT_OK
               ? take_value(ckpt_profiles_find(profiles, CKPT_DEFAULT_PROFILE, "awssecretkey"),
                            &keys->secret_access_key, error)
               : status;
}

static ckpt_status
read_ini(const ckpt_key_file *file, ckpt_arena *arena, ckpt_keys *keys, ckpt_error **error)
{
    bool is_credentials_file = file->format != CKPT_KEY_FILE_CONFIG;
    ckpt_profiles profiles = {.arena = arena};
    ckpt_buffer text = {0};

    /* EC2's format is INI with no header. */
    ckpt_buffer_add_text(&text, file->format == CKPT_KEY_FILE_EC2 ? "[default]\n" : "");

    ckpt_status status = ckpt_read_whole(file->path, CKPT_LARGEST_PROFILES, &text, error);
    if (status != CKPT_OK)
        ckpt_error_wrap(error, status, "%s", file->path);
    else if (text.data)
        ckpt_profiles_parse(&profiles, text.data, text.length, file->path, is_credentials_file);
    if (status == CKPT_OK && file->format == CKPT_KEY_FILE_EC2)
        status = keys_of_ec2_file(&profiles, keys, error);
    else if (status == CKPT_OK &&
             (status = ckpt_profiles_check(&profiles, file->section, error)) == CKPT_OK)
        status = ckpt_keys_of_profile(&profiles, is_credentials_file, file->section, keys, error);
    ckpt_profiles_clear(&profiles);
    ckpt_buffer_wipe(&text);
    return status;
}

static ckpt_status
read_options(const char *path, ckpt_arena *arena, ckpt_keys *keys, ckpt_error **error)
{
    ckpt_options options = {0};
    ckpt_status status = ckpt_options_read_file(path, &options, error);

    keys->access_key_id = ckpt_arena_copy(arena, options.access_key_id);
    keys->secret_access_key = ckpt_arena_copy(arena, options.secret_access_key);
    keys->session_token = ckpt_arena_copy(arena, options.session_token);
    ckpt_options_clear(&options);
    return status;
}

ckpt_status
ckpt_key_file_read(const ckpt_key_file *file, ckpt_arena *arena, ckpt_keys *keys,
                   ckpt_error **error)
{
    *keys = (ckpt_keys){0};

    ckpt_status status = file->format == CKPT_KEY_FILE_OPTIONS
                             ? read_options(file->path, arena, keys, error)
                             : read_ini(file, arena, keys, error);
    return arena->failed ? ckpt_no_memory(error) : status;
}

uint64_t
ckpt_key_file_version(const ckpt_key_file *file)
{
    struct stat info;

    if (!file->path || stat(file->path, &info) != 0 || !S_ISREG(info.st_mode))
        return 0;

    const uint64_t parts[] = {info.st_ino, (uint64_t)info.st_size, (uint64_t)info.st_ctim.tv_sec,
                              (uint64_t)info.st_ctim.tv_nsec};
    uint64_t version = 0;

    for (size_t i = 0; i < CKPT_COUNT(parts); i++)
        version = (version ^ parts[i]) * 0x9e3779b97f4a7c15;
    return version ? version : 1;
}

ckpt_key_file
ckpt_key_file_remember(ckpt_arena *arena, ckpt_key_file file)
{
    char folder[PATH_MAX];

    /* Leave links unresolved: Kubernetes rotates a secret by changing one. */
    if (!ckpt_key_file_version(&file))
        file.path = NULL;
    else if (*file.path != '/')
        file.path = getcwd(folder, sizeof folder)
                        ? ckpt_arena_format(arena, "%s/%s", folder, file.path)
                        : NULL;
    return file;
}
