/*
 * The sources of credentials that a profile describes, for chain.c. Each function leaves `source`
 * unchanged if the profile does not describe its source.
 */
#ifndef CKPT_AWS_PROFILE_KEYS_H
#define CKPT_AWS_PROFILE_KEYS_H

#include "aws/chain.h"

/* Takes `keys` if they have an id and a secret, and refuses one without the other. */
ckpt_status ckpt_source_from_keys(ckpt_keys keys, const char *names, ckpt_key_source *source,
                                  ckpt_error **error);

/*
 * Takes the first that the profile has of: a web identity, SSO, keys in the credentials file, a
 * process, keys in the config file. With `use_variables`, those of a web identity override the
 * profile's settings one by one. A role with a source is the caller's business.
 */
ckpt_status ckpt_source_from_profile(ckpt_aws_environment *environment, const char *section,
                                     bool use_variables, ckpt_key_source *source,
                                     ckpt_error **error);

/* Takes keys from the files that preceded profiles, which the AWS CLI still reads. */
ckpt_status ckpt_source_from_older_files(ckpt_aws_environment *environment, ckpt_key_source *source,
                                         ckpt_error **error);

/* Refuses a profile that needs a person, with the way around it. */
ckpt_status ckpt_refuse_interactive(ckpt_aws_environment *environment, const char *section,
                                    const char *key, const char *need, ckpt_error **error);

#endif
