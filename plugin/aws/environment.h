/*
 * Looking a setting up where AWS's tools keep it: an option first, then variables, then the
 * profile. All of it is read at once, on the host's thread, since getenv() is not safe on ours.
 */
#ifndef CKPT_AWS_ENVIRONMENT_H
#define CKPT_AWS_ENVIRONMENT_H

#include "aws/profile.h"
#include "config/options.h"

typedef struct {
    const char *value;  /* NULL if it is not set. */
    const char *source; /* Such as "AWS_REGION", for people. */
} ckpt_setting;

typedef struct {
    const ckpt_options *options;
    ckpt_arena *arena; /* Has the strings of all settings, and outlives this. */
    ckpt_profiles profiles;
    ckpt_setting profile;
    const char *section; /* Of that profile. */
    const char *files;   /* Names the two files, for messages. */
} ckpt_aws_environment;

/* Fails if a profile is named and does not exist. Clear it whatever the result. */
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

/* From the variable, or else the key in the profile. */
ckpt_setting ckpt_aws_setting(ckpt_aws_environment *environment, const char *variable,
                              const char *key);
bool ckpt_aws_switch(ckpt_aws_environment *environment, const char *variable, const char *key);

/* The value of a variable, or NULL. */
const char *ckpt_aws_variable(ckpt_aws_environment *environment, const char *name);

/* CKPT_INVALID unless a section is sound and, if another has named it, exists. */
ckpt_status ckpt_aws_check_section(const ckpt_aws_environment *environment, const char *section,
                                   const char *named_by, ckpt_error **error);

#endif
