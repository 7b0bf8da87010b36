/* Keys that are kept in a file, which another program may rewrite while we run. */
#ifndef CKPT_AWS_KEY_FILE_H
#define CKPT_AWS_KEY_FILE_H

#include "aws/profile.h"

typedef enum {
    CKPT_KEY_FILE_CONFIG,      /* AWS's config file. */
    CKPT_KEY_FILE_CREDENTIALS, /* AWS's credentials file, or boto's. */
    CKPT_KEY_FILE_EC2,         /* The lines AWSAccessKeyId= and AWSSecretKey=. */
    CKPT_KEY_FILE_OPTIONS,     /* Our own config file. */
} ckpt_key_file_format;

typedef struct {
    const char *path;
    ckpt_key_file_format format;
    const char *section; /* For the first two formats. */
} ckpt_key_file;

/* The keys of a section in one of the two files. Those that are absent or empty are NULL. */
ckpt_status ckpt_keys_of_profile(const ckpt_profiles *profiles, bool is_credentials_file,
                                 const char *section, ckpt_keys *keys, ckpt_error **error);

/* Likewise, from the file as it is now. `arena` owns the strings. CKPT_IO if it is unreadable. */
ckpt_status ckpt_key_file_read(const ckpt_key_file *file, ckpt_arena *arena, ckpt_keys *keys,
                               ckpt_error **error);

/* A number that changes when the file does. 0 unless it is a regular file. */
uint64_t ckpt_key_file_version(const ckpt_key_file *file);

/* `file`, to be read again even after a chdir(). The path is NULL if that cannot be, as for a pipe.
 */
ckpt_key_file ckpt_key_file_remember(ckpt_arena *arena, ckpt_key_file file);

#endif
