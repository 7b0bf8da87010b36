/*
 * Looks settings up as AWS's tools do: options first, then environment variables, then the profile.
 * Everything is read up front on the host's thread, since getenv() is not safe on ours.
 */
#ifndef CKPT_AWS_ENVIRONMENT_H
#define CKPT_AWS_ENVIRONMENT_H

#include "aws/profile.h"
#include "config/options.h"

typedef struct {
    const char *value;  /* NULL if it is not set. */
    const char *source; /* Where it was set, such as "AWS_REGION"; for messages. */
} ckpt_setting;

typedef struct {
    const ckpt_options *options;
    ckpt_arena *arena; /* Owns the strings of all settings, and outlives this struct. */
    ckpt_profiles profiles;
    ckpt_setting profile;
    const char *section;             /* The section name of `profile`. */
    const char *files;               /* Names the two files, for messages. */
    const ckpt_profile_line *run_on; /* A value that was looked up, but has several lines. */
} ckpt_aws_environment;

/* Fails if a profile is named but does not exist. Clear `environment` even on failure. */
ckpt_status ckpt_aws_environment_read(ckpt_aws_environment *environment,
                                      const ckpt_options *options, ckpt_arena *arena,
                                      ckpt_error **error);
void ckpt_aws_environment_clear(ckpt_aws_environment *environment);

/* Each of these fills `setting` unless it is set already, and returns whether it is set now. */
bool ckpt_from_option(ckpt_aws_environment *environment, const char *name, const char *value,
                      ckpt_setting *setting);
bool ckpt_from_variable(ckpt_aws_environment *environment, const char *name, ckpt_setting *setting);
bool ckpt_from_section(ckpt_aws_environment *environment, const char *section, const char *key,
                       ckpt_setting *setting);

/* Looks up `variable`, and falls back to `key` in the profile. */
ckpt_setting ckpt_aws_setting(ckpt_aws_environment *environment, const char *variable,
                              const char *key);
bool ckpt_aws_switch(ckpt_aws_environment *environment, const char *variable, const char *key);

/* The value of a key in a section, or NULL if it is absent or empty. */
const char *ckpt_aws_value(ckpt_aws_environment *environment, const char *section, const char *key);

/* Names the section and the file that `key` is in, for messages. */
const char *ckpt_aws_place(ckpt_aws_environment *environment, const char *section, const char *key);

/* Expands $NAME, ${NAME}, ~ and ~user, as the AWS CLI does in the names of its files. */
const char *ckpt_aws_expand_path(ckpt_aws_environment *environment, const char *path);

/* The value of a variable without padding, or NULL. */
const char *ckpt_aws_variable(ckpt_aws_environment *environment, const char *name);

/* CKPT_INVALID if the section has a syntax error, or if `named_by` is set and it is missing. */
ckpt_status ckpt_aws_check_section(const ckpt_aws_environment *environment, const char *section,
                                   const char *named_by, ckpt_error **error);

#endif
