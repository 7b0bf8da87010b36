/* Helpers over cJSON. Its numbers are doubles, so the stored formats write integers as strings. */
#ifndef CKPT_BASE_JSON_H
#define CKPT_BASE_JSON_H

#include "base/error.h"

#include <cJSON.h>

/* The member limit is for all objects and arrays together. An empty one counts as one member. */
enum { CKPT_JSON_MAX_LEVELS = 32, CKPT_JSON_MAX_MEMBERS = 100000 };

/* Parses `length` bytes that are followed by a NUL. CKPT_DAMAGED unless they are one object, and
 * CKPT_TOO_LARGE past those limits. */
ckpt_status ckpt_json_parse(const char *text, size_t length, cJSON **json, ckpt_error **error);

ckpt_status ckpt_json_parse_up_to(const char *text, size_t length, size_t max_members, cJSON **json,
                                  ckpt_error **error);

/* The string under `name`, or NULL. */
const char *ckpt_json_text(const cJSON *object, const char *name);
bool ckpt_json_u64(const cJSON *object, const char *name, uint64_t *value);
bool ckpt_json_add_u64(cJSON *object, const char *name, uint64_t value);

#endif
