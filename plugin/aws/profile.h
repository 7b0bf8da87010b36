/*
 * Parses AWS's config and credentials files. The SDKs and the CLI differ on syntax, so this accepts
 * what either accepts. A syntax error fails only those who use its section.
 */
#ifndef CKPT_AWS_PROFILE_H
#define CKPT_AWS_PROFILE_H

#include "base/arena.h"
#include "base/buffer.h"

enum { CKPT_LARGEST_PROFILES = 4 << 20 };

typedef struct {
    const char *section; /* Such as "profile default" or "services local". */
    const char *key;     /* Lower case; "s3.endpoint_url" if nested; empty for a header. */
    const char *value;
    const char *fault; /* The syntax error on this line, or NULL. */
    const char *file;
    unsigned line;
    unsigned rank; /* For a repeated key, the highest rank wins, then the later line. */
} ckpt_profile_line;

/* Zero-initialize, then set `arena`, which will own the strings. */
typedef struct {
    ckpt_arena *arena;
    CKPT_ARRAY(ckpt_profile_line) lines;
} ckpt_profiles;

/*
 * Modifies `text`, which must be NUL-terminated. `file` must outlive the profiles. Running out of
 * memory sets the arena's `failed`.
 */
void ckpt_profiles_parse(ckpt_profiles *profiles, char *text, size_t length, const char *file,
                         bool is_credentials_file);

/* The name to look a section up by. */
const char *ckpt_profiles_section(ckpt_profiles *profiles, const char *kind, const char *name);

/* NULL if the section does not have the key, or has it empty. */
const ckpt_profile_line *ckpt_profiles_find(const ckpt_profiles *profiles, const char *section,
                                            const char *key);
bool ckpt_profiles_have(const ckpt_profiles *profiles, const char *section);

/*
 * CKPT_INVALID, with file, line and cause, if the section has a syntax error. If `section` is NULL
 * or missing, reports errors outside any section instead, since one may have hidden it.
 */
ckpt_status ckpt_profiles_check(const ckpt_profiles *profiles, const char *section,
                                ckpt_error **error);
void ckpt_profiles_clear(ckpt_profiles *profiles);

#endif
