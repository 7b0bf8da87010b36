#include "host/result.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* It stands in when no result can be allocated, and never changes. */
static struct ckpt_result out_of_memory = {CKPT_NO_MEMORY, "no_memory", "out of memory", .id = -1};

struct ckpt_result *
result_new(void)
{
    struct ckpt_result *result = calloc(1, sizeof *result);

    if (result != NULL) {
        result->status_name = "ok";
        result->id = -1;
    }
    return result;
}

ckpt_status
result_fail(struct ckpt_result *result, ckpt_status status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(result->message, sizeof result->message, format, arguments);
    va_end(arguments);
    result->status_name = status == CKPT_INVALID       ? "invalid"
                          : status == CKPT_UNSUPPORTED ? "unsupported"
                                                       : "no_memory";
    return result->status = status;
}

ckpt_status
result_take_error(struct ckpt_result *result, const ckpt_plugin *plugin, ckpt_status status,
                  ckpt_error *error)
{
    if (status != CKPT_OK) {
        (void)snprintf(result->message, sizeof result->message, "%s",
                       plugin->error->message(error));
        result->status = status;
        result->status_name = plugin->error->status_name(status);
        plugin->error->free(error);
    }
    return status;
}

void
result_add_meta(struct ckpt_result *result, const char *name, const char *value)
{
    char *meta = realloc(result->meta, result->meta_size + strlen(name) + strlen(value) + 2);

    if (meta == NULL) {
        result->lacks_memory = true;
        return;
    }
    result->meta = meta;
    result->meta_size =
        (size_t)(stpcpy(stpcpy(meta + result->meta_size, name) + 1, value) + 1 - meta);
}

void
result_name_checkpoint(struct ckpt_result *result, const ckpt_checkpoint_info *info)
{
    (void)snprintf(result->pointer, sizeof result->pointer, "%s", info->pointer);
    result->id = info->id;
}

int
result_give(struct ckpt_result *result, struct ckpt_result **output)
{
    struct ckpt_result *given = result != NULL ? result : &out_of_memory;
    int status = given->status;

    if (output != NULL)
        *output = given;
    else
        ckpt_result_free(given);
    return status;
}

const char *
ckpt_result_status(const struct ckpt_result *result)
{
    return result != NULL ? result->status_name : "invalid";
}

const char *
ckpt_result_message(const struct ckpt_result *result)
{
    return result != NULL ? result->message : "";
}

static bool
has_checkpoint(const struct ckpt_result *result)
{
    return result != NULL && result->status == CKPT_OK && result->pointer[0] != '\0';
}

const char *
ckpt_result_pointer(const struct ckpt_result *result)
{
    return has_checkpoint(result) ? result->pointer : NULL;
}

long long
ckpt_result_id(const struct ckpt_result *result)
{
    return has_checkpoint(result) ? result->id : -1;
}

/* The name after `name`, or with NULL the first. NULL past the last. */
static const char *
next_name(const struct ckpt_result *result, const char *name)
{
    if (!has_checkpoint(result) || result->meta == NULL)
        return NULL;
    if (name == NULL)
        return result->meta;
    name += strlen(name) + 1;
    name += strlen(name) + 1;
    return name < result->meta + result->meta_size ? name : NULL;
}

const char *
ckpt_result_meta(const struct ckpt_result *result, const char *name)
{
    const char *each = next_name(result, NULL);

    while (each != NULL && name != NULL && strcmp(each, name) != 0)
        each = next_name(result, each);
    return each != NULL && name != NULL ? each + strlen(each) + 1 : NULL;
}

const char *
ckpt_result_meta_name(const struct ckpt_result *result, unsigned index)
{
    const char *each = next_name(result, NULL);

    while (each != NULL && index-- > 0)
        each = next_name(result, each);
    return each;
}

const void *
ckpt_result_blob(const struct ckpt_result *result, unsigned long long *size)
{
    if (size != NULL)
        *size = has_checkpoint(result) ? result->blob_size : 0;
    return has_checkpoint(result) ? result->blob : NULL;
}

void
ckpt_result_free(struct ckpt_result *result)
{
    if (result == NULL || result == &out_of_memory)
        return;
    if (result->blob != NULL)
        munmap(result->blob, result->blob_size + 1);
    free(result->meta);
    free(result);
}
