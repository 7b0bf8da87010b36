/* JSON helpers that the verbs share, so that each value has the same form in all of them. */
#ifndef CLI_BASE_JSON_H
#define CLI_BASE_JSON_H

#include <cJSON.h>
#include <ckpt/plugin.h>
#include <stdbool.h>
#include <stdio.h>

/* Each of these adds a member, and gives false without memory or if `object` is NULL. */

/* Keeps all 64 bits, which cJSON's own numbers, being doubles, do not. */
bool json_add_integer(cJSON *object, const char *name, uint64_t value);

/* Adds null unless `is_known`. */
bool json_add_if_known(cJSON *object, const char *name, uint64_t value, bool is_known);

/* Adds null if `text` is NULL. */
bool json_add_text(cJSON *object, const char *name, const char *text);

/* Adds the member "time_ms", which is null if the store gave no time. */
bool json_add_time(cJSON *object, int64_t time_ms);

/* Add an empty object to `array`, which may be NULL. NULL on failure. */
cJSON *json_add_entry(cJSON *array);

/* A tree's named strings. Start with `object` as a new one, or NULL without memory. */
typedef struct json_meta {
    cJSON *object;
} json_meta;

/* A ckpt_meta_fn whose context is a json_meta. If memory runs out, it makes `object` NULL. */
void json_take_meta(void *meta, const char *name, const char *value);

/* Make an object that describes a checkpoint. NULL without memory. */
cJSON *json_checkpoint(const ckpt_checkpoint_info *info);

/* Write `object` with `ending` in place of its closing brace, and free it. Pass `is_built` as false
 * if adding a member failed. Then, or without memory, it writes nothing and gives false. */
bool json_put(cJSON *object, bool is_built, const char *ending, FILE *stream);

#endif
