/*
 * Parses AWS's config and credentials files. What the AWS CLI accepts has the meaning that it has
 * there, and what only the SDKs accept has theirs. A syntax error fails only those who use its
 * section.
 */
#ifndef CKPT_AWS_PROFILE_H
#define CKPT_AWS_PROFILE_H

#include "base/arena.h"
#include "base/buffer.h"

enum { CKPT_LARGEST_PROFILES = 4 << 20 };

typedef struct {
    const char *header;   /* The text between the brackets, or NULL before any header. */
    const char *section;  /* Such as "profile default" or "services local"; "" if ignored. */
    const char *misspelt; /* For a header that nearly names a section: see below. Else "". */
    const char *key;      /* Lower case; "s3.endpoint_url" if nested; empty for a header. */
    const char *value;    /* Only a credential_process has line breaks, and keeps its comments. */
    const char *fault;    /* The syntax error on this line, or NULL. */
    const char *file;
    unsigned line;
    unsigned runs_on_to; /* The line that continues a value that must have only one, or 0. */
    bool in_credentials_file;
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

#define CKPT_DEFAULT_PROFILE "profile default"

/* After a section's name, this selects its near misses, such as [Default] or [ name ]. */
#define CKPT_MISSPELT " (misspelt)"

/* The name to look a section up by. It selects near misses only if nothing has the exact name. */
const char *ckpt_profiles_section(ckpt_profiles *profiles, const char *kind, const char *name);

/* The key's line in one of the files, even if its value is empty, or NULL. */
const ckpt_profile_line *ckpt_profiles_find_in(const ckpt_profiles *profiles,
                                               bool is_credentials_file, const char *section,
                                               const char *key);

/* The same for both files. The credentials file wins. */
const ckpt_profile_line *ckpt_profiles_find(const ckpt_profiles *profiles, const char *section,
                                            const char *key);
bool ckpt_profiles_have(const ckpt_profiles *profiles, const char *section);

/*
 * CKPT_INVALID, with file, line and cause, if the section has a syntax error. If `section` is NULL
 * or missing, reports errors outside any section instead, since one may have hidden it.
 */
ckpt_status ckpt_profiles_check(const ckpt_profiles *profiles, const char *section,
                                ckpt_error **error);

/* CKPT_INVALID if the value runs on. Only those who use it care. `line` may be NULL. */
ckpt_status ckpt_profile_check_value(const ckpt_profile_line *line, ckpt_error **error);
void ckpt_profiles_clear(ckpt_profiles *profiles);

#endif
