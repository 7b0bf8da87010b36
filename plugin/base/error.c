#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048 };

static const char LOST[] = "out of memory";

/* Static errors, one per status, so the status survives when an error cannot be allocated. */
static struct {
    ckpt_error error;
    const char *name;
} statuses[] = {
    {{.status = CKPT_OK, .message = LOST}, "ok"},
    {{.status = CKPT_INVALID, .message = LOST}, "invalid"},
    {{.status = CKPT_NOT_FOUND, .message = LOST}, "not_found"},
    {{.status = CKPT_CONFLICT, .message = LOST}, "conflict"},
    {{.status = CKPT_DAMAGED, .message = LOST}, "damaged"},
    {{.status = CKPT_OUTCOME_UNKNOWN, .message = LOST}, "outcome_unknown"},
    {{.status = CKPT_TIMED_OUT, .message = LOST}, "timed_out"},
    {{.status = CKPT_CANCELLED, .message = LOST}, "cancelled"},
    {{.status = CKPT_DENIED, .message = LOST}, "denied"},
    {{.status = CKPT_UNREACHABLE, .message = LOST}, "unreachable"},
    {{.status = CKPT_REJECTED, .message = LOST}, "rejected"},
    {{.status = CKPT_IO, .message = LOST}, "io"},
    {{.status = CKPT_NO_MEMORY, .message = LOST}, "no_memory"},
    {{.status = CKPT_UNSUPPORTED, .message = LOST}, "unsupported"},
    {{.status = CKPT_TOO_LARGE, .message = LOST}, "too_large"},
};

static const ckpt_error_details NO_DETAILS;

static size_t
room_for(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

/* Writes a printable copy of `text`, which may be NULL, at *next, and advances that. */
static const char *
put_text(char **next, const char *text)
{
    char *copy = *next;

    if (!text)
        return NULL;
    *next = stpcpy(copy, text) + 1;
    ckpt_text_make_printable(copy);
    return copy;
}

/* Replaces *error with the three strings joined. The arguments may point into the old error. */
static void
replace(ckpt_error **error, ckpt_status status, const char *head, const char *separator,
        const char *tail, const ckpt_error_details *details)
{
    size_t size = strlen(head) + strlen(separator) + strlen(tail) + 1;
    ckpt_error *made = malloc(sizeof *made + size + room_for(details->url) +
                              room_for(details->s3_code) + room_for(details->reason));

    if (made) {
        char *message = (char *)(made + 1);
        char *next = message + size;

        (void)snprintf(message, size, "%s%s%s", head, separator, tail);
        ckpt_text_make_printable(message);
        *made = (ckpt_error){status, message, *details};
        made->details.url = put_text(&next, details->url);
        made->details.s3_code = put_text(&next, details->s3_code);
        made->details.reason = put_text(&next, details->reason);
    }
    ckpt_error_free(*error);
    *error = made ? made : &statuses[status].error;
}

void
ckpt_error_set(ckpt_error **error, ckpt_status status, const char *format, ...)
{
    char message[MESSAGE_BYTES];

    if (!error)
        return;
    CKPT_FORMAT_INTO(message, format);
    replace(error, status, message, "", "", &NO_DETAILS);
}

void
ckpt_error_set_errno(ckpt_error **error, int number, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    char cause[128];

    if (!error)
        return;
    CKPT_FORMAT_INTO(message, format);
    replace(error, CKPT_IO, message, ": ", strerror_r(number, cause, sizeof cause), &NO_DETAILS);
    errno = number;
}

void
ckpt_error_set_at(ckpt_error **error, ckpt_status status, const char *url, const char *format, ...)
{
    char text[MESSAGE_BYTES];
    char reason[sizeof "it " + MESSAGE_BYTES];

    if (!error)
        return;
    CKPT_FORMAT_INTO(text, format);
    (void)snprintf(reason, sizeof reason, "it %s", text);
    replace(error, status, url, " ", text, &(ckpt_error_details){.url = url, .reason = reason});
}

void
ckpt_error_annotate(ckpt_error **error, const ckpt_error_details *details)
{
    if (!error || !*error)
        return;

    const ckpt_error_details *old = &(*error)->details;
    const ckpt_error_details merged = {
        .url = details->url ? details->url : old->url,
        .operation = details->operation ? details->operation : old->operation,
        .http_status = details->http_status ? details->http_status : old->http_status,
        .s3_code = details->s3_code ? details->s3_code : old->s3_code,
        .reason = details->reason ? details->reason : old->reason,
        .is_read_only = details->is_read_only || old->is_read_only,
        .is_full = details->is_full || old->is_full,
    };
    replace(error, (*error)->status, (*error)->message, "", "", &merged);
}

const char *
ckpt_error_reason(const ckpt_error *error)
{
    return error->details.reason ? error->details.reason : error->message;
}

/* The details to keep when extending the message. Sets `reason`, so that it stays unextended. */
static ckpt_error_details
inherited_details(const ckpt_error *error)
{
    ckpt_error_details details = error->details;

    details.reason = ckpt_error_reason(error);
    return details;
}

void
ckpt_error_append(ckpt_error **error, const char *format, ...)
{
    char text[MESSAGE_BYTES];

    if (!error || !*error)
        return;
    CKPT_FORMAT_INTO(text, format);

    ckpt_error_details details = inherited_details(*error);
    replace(error, (*error)->status, (*error)->message, "", text, &details);
}

ckpt_status
ckpt_error_wrap(ckpt_error **error, ckpt_status status, const char *format, ...)
{
    char context[MESSAGE_BYTES];

    if (!error)
        return status;
    CKPT_FORMAT_INTO(context, format);
    if (*error) {
        ckpt_error_details details = inherited_details(*error);

        replace(error, status, context, ": ", (*error)->message, &details);
    } else {
        replace(error, status, context, "", "", &NO_DETAILS);
    }
    return status;
}

ckpt_status
ckpt_error_copy(const ckpt_error *source, ckpt_error **error)
{
    if (!source)
        return CKPT_OK;
    ckpt_status status = source->status;
    if (error)
        replace(error, status, source->message, "", "", &source->details);
    return status;
}

void
ckpt_error_clear(ckpt_error **error)
{
    if (error) {
        ckpt_error_free(*error);
        *error = NULL;
    }
}

void
ckpt_error_free(ckpt_error *error)
{
    if (error && error->message != LOST)
        free(error);
}

const char *
ckpt_status_name(ckpt_status status)
{
    return status >= 0 && (size_t)status < CKPT_COUNT(statuses) ? statuses[status].name : "unknown";
}
