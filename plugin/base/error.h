/*
 * Errors. Inside the plugin, an `error` parameter may be NULL. If it points to an earlier error,
 * setting a new one frees that.
 */
#ifndef CKPT_BASE_ERROR_H
#define CKPT_BASE_ERROR_H

#include <ckpt/plugin.h>
#include <stdbool.h>

#define CKPT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CKPT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* What a host can ask of an error besides its message; see plugin.h. Zero where not known. */
typedef struct {
    const char *url;
    const char *operation; /* A constant. The error has its own copies of the other strings. */
    int32_t http_status;
    const char *s3_code;
    const char *reason; /* If NULL, the message is the reason. */
    bool is_read_only;  /* Its file system takes no writes. */
    bool is_full;       /* The store refused a write for lack of space or quota. */
} ckpt_error_details;

struct ckpt_error {
    ckpt_status status;
    const char *message;
    ckpt_error_details details;
};

void ckpt_error_set(ckpt_error **error, ckpt_status status, const char *format, ...) CKPT_PRINTF(3);

/* Sets CKPT_IO, with the text of `number` after the message. Leaves `number` in errno. */
void ckpt_error_set_errno(ckpt_error **error, int number, const char *format, ...) CKPT_PRINTF(3);

/* The message is `url` plus the text, such as "is too short". The reason is "it" plus that. */
void ckpt_error_set_at(ckpt_error **error, ckpt_status status, const char *url, const char *format,
                       ...) CKPT_PRINTF(4);

/* These are macros so that the compiler and the analyzer see which status results. */
#define ckpt_fail(error, status, ...) (ckpt_error_set(error, status, __VA_ARGS__), status)
#define ckpt_fail_at(error, status, ...) (ckpt_error_set_at(error, status, __VA_ARGS__), status)
#define ckpt_fail_errno(error, ...) (ckpt_error_set_errno(error, __VA_ARGS__), CKPT_IO)
#define ckpt_no_memory(error) ckpt_fail(error, CKPT_NO_MEMORY, "out of memory")

/* Sets those details of an existing error that are not zero in `details`. */
void ckpt_error_annotate(ckpt_error **error, const ckpt_error_details *details);

/* Adds the text to the end of an existing error's message, and keeps its details. */
void ckpt_error_append(ckpt_error **error, const char *format, ...) CKPT_PRINTF(2);

/* Puts "context: " before the message and gives the error another status, which it returns. The
 * details are kept. */
ckpt_status ckpt_error_wrap(ckpt_error **error, ckpt_status status, const char *format, ...)
    CKPT_PRINTF(3);

/* Copies `source` and returns its status. No error at all is CKPT_OK. */
ckpt_status ckpt_error_copy(const ckpt_error *source, ckpt_error **error);

const char *ckpt_error_reason(const ckpt_error *error);

void ckpt_error_clear(ckpt_error **error);
void ckpt_error_free(ckpt_error *error);
const char *ckpt_status_name(ckpt_status status);

#endif
