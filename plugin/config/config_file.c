/*
 * Parses the config file. cJSON has no comments or line numbers, and rounds numbers, so this file
 * scans the object itself and uses cJSON only to decode strings.
 */
#include "config/config_file.h"

#include "base/fileio.h"
#include "base/json.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define LARGEST_FILE CKPT_MIB
#define UTF8_BOM "\xEF\xBB\xBF"

typedef struct {
    const char *at;
    unsigned line;
    ckpt_error **error;
} scanner;

static ckpt_status
refuse(const scanner *scan, const char *cause)
{
    return ckpt_fail(scan->error, CKPT_INVALID, "%s", cause);
}

static ckpt_status
refuse_other_than(const scanner *scan, const char *wanted)
{
    return ckpt_fail(scan->error, CKPT_INVALID, "expected %s%s", wanted,
                     *scan->at ? "" : ", but the file ends");
}

static void
advance(scanner *scan, size_t count)
{
    for (; count > 0; count--, scan->at++)
        scan->line += scan->at[0] == '\n' || (scan->at[0] == '\r' && scan->at[1] != '\n');
}

static bool
take(scanner *scan, char mark)
{
    bool found = *scan->at == mark;

    scan->at += found;
    return found;
}

static ckpt_status
skip_space_and_comments(scanner *scan)
{
    for (;;) {
        advance(scan, strspn(scan->at, " \t\r\n"));
        if (*scan->at == '#' || ckpt_starts_with(scan->at, "//")) {
            advance(scan, strcspn(scan->at, "\r\n"));
        } else if (ckpt_starts_with(scan->at, "/*")) {
            const char *end = strstr(scan->at + 2, "*/");

            if (!end)
                return refuse(scan, "a comment has no closing */");
            advance(scan, (size_t)(end + 2 - scan->at));
        } else {
            return CKPT_OK;
        }
    }
}

static ckpt_status
decode_string(const scanner *scan, size_t length, ckpt_buffer *text)
{
    ckpt_buffer object = {0};
    cJSON *json = NULL;

    ckpt_buffer_printf(&object, "{\"text\":%.*s}", (int)length, scan->at);
    ckpt_status status = ckpt_buffer_check(&object, scan->error);
    if (status == CKPT_OK)
        status = ckpt_json_parse(object.data, object.length, &json, scan->error);
    if (status == CKPT_OK)
        ckpt_buffer_add_text(text, ckpt_json_text(json, "text"));
    else if (status != CKPT_NO_MEMORY)
        status = refuse(scan, "a string has a bad escape; write a backslash as \\\\");
    cJSON_Delete(json);
    ckpt_buffer_wipe(&object);
    return status == CKPT_OK ? ckpt_buffer_check(text, scan->error) : status;
}

static ckpt_status
take_string(scanner *scan, ckpt_buffer *text)
{
    const char *end = scan->at + 1;

    for (bool escaped = false; escaped || *end != '"'; end++) {
        if (*end == '\0' || *end == '\r' || *end == '\n')
            return refuse(scan, "a string has no closing quote on its line");

        /* cJSON would silently truncate the string at a malformed \u escape or at \u0000. */
        if (escaped && *end == 'u' &&
            (strspn(end + 1, "0123456789abcdefABCDEF") < 4 || ckpt_starts_with(end, "u0000")))
            return refuse(scan, "a string has a bad escape; \\u takes four hex digits, not 0000");
        escaped = !escaped && *end == '\\';
    }

    ckpt_status status = decode_string(scan, (size_t)(end + 1 - scan->at), text);
    scan->at = end + 1;
    return status;
}

static ckpt_status
take_value(scanner *scan, ckpt_buffer *text, bool *is_null)
{
    if (*scan->at == '"')
        return take_string(scan, text);
    if (*scan->at == '{' || *scan->at == '[')
        return refuse(scan, "options do not nest: a value is a string, a number, true or false");

    size_t length = strcspn(scan->at, " \t\r\n,}/#");
    ckpt_buffer_add(text, scan->at, length);

    const char *word = ckpt_buffer_text(text);
    bool is_number = strspn(word, "-0123456789") > 0 && strspn(word, "+-.0123456789eE") == length;
    *is_null = strcasecmp(word, "null") == 0;
    if (!text->failed && !is_number && !*is_null && strcasecmp(word, "true") != 0 &&
        strcasecmp(word, "false") != 0)
        return refuse_other_than(scan, "a string in double quotes, a number, true or false");
    scan->at += length;

    /* Some programs write 1000 as 1000.0. */
    const char *point = is_number ? strchr(word, '.') : NULL;
    if (point && point[1 + strspn(point + 1, "0")] == '\0') {
        text->length = (size_t)(point - word);
        text->data[text->length] = '\0';
    }
    return ckpt_buffer_check(text, scan->error);
}

static ckpt_status
take_member(scanner *scan, ckpt_config_visitor visit, void *context)
{
    ckpt_buffer name = {0};
    ckpt_buffer value = {0};
    unsigned line = scan->line;
    bool is_null = false;
    ckpt_status status = *scan->at == '"'
                             ? take_string(scan, &name)
                             : refuse_other_than(scan, "a name in double quotes or '}'");

    if (status == CKPT_OK)
        status = skip_space_and_comments(scan);
    if (status == CKPT_OK && !take(scan, ':'))
        status = refuse_other_than(scan, "':' after the name");
    if (status == CKPT_OK)
        status = skip_space_and_comments(scan);
    if (status == CKPT_OK)
        status = take_value(scan, &value, &is_null);
    if (status == CKPT_OK) {
        status = visit(context, ckpt_buffer_text(&name), is_null ? NULL : ckpt_buffer_text(&value),
                       line, scan->error);
        if (status != CKPT_OK)
            scan->line = line;
    }
    ckpt_buffer_wipe(&name);
    ckpt_buffer_wipe(&value);
    return status;
}

/* A missing comma is reported on the line that lacks it. */
static ckpt_status
take_separator(scanner *scan)
{
    unsigned line = scan->line;
    ckpt_status status = skip_space_and_comments(scan);

    if (status != CKPT_OK || *scan->at == '}')
        return status;
    if (take(scan, ','))
        return skip_space_and_comments(scan);
    scan->line = line;
    return refuse_other_than(scan, "',' or '}' after the value");
}

static ckpt_status
take_document(scanner *scan, ckpt_config_visitor visit, void *context)
{
    ckpt_status status = skip_space_and_comments(scan);

    if (status != CKPT_OK || *scan->at == '\0')
        return status;
    if (!take(scan, '{'))
        return refuse(scan, "expected a JSON object, such as {\"region\": \"eu-west-1\"}");
    status = skip_space_and_comments(scan);
    while (status == CKPT_OK && !take(scan, '}')) {
        status = take_member(scan, visit, context);
        if (status == CKPT_OK)
            status = take_separator(scan);
    }
    if (status == CKPT_OK)
        status = skip_space_and_comments(scan);
    return status == CKPT_OK && *scan->at ? refuse(scan, "text follows the closing '}'") : status;
}

ckpt_status
ckpt_config_parse(const char *text, size_t length, const char *path, ckpt_config_visitor visit,
                  void *context, ckpt_error **error)
{
    scanner scan = {text + (ckpt_starts_with(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0), 1, error};
    ckpt_status status;

    if (strlen(text) < length) {
        advance(&scan, strlen(scan.at));
        status = refuse(&scan, "the file has a zero byte; save it as UTF-8 text");
    } else {
        status = take_document(&scan, visit, context);
    }
    return status == CKPT_OK ? status
                             : ckpt_error_wrap(error, status, "%s, line %u", path, scan.line);
}

/* The file's content, or a key, may have been given in place of its name. A key can look like a
 * path, so a name is shown only if something on disk, or its ending, vouches for it. */
static bool
is_safe_to_show(const char *path)
{
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];

    if (access(path, F_OK) == 0)
        return true;
    if (strpbrk(path, "{}\"'=:,\r\n") || strlen(path) >= sizeof folder)
        return false;
    if (ckpt_ends_with(path, ".json"))
        return true;
    if (!slash || slash == path)
        return false;
    ckpt_text_copy(folder, (size_t)(slash - path) + 1, path);
    return access(folder, F_OK) == 0;
}

ckpt_status
ckpt_config_read(const char *path, ckpt_config_visitor visit, void *context, ckpt_error **error)
{
    ckpt_buffer text = {0};
    ckpt_status status = ckpt_read_whole(path, LARGEST_FILE, &text, error);

    if (status == CKPT_OK)
        status =
            ckpt_config_parse(ckpt_buffer_text(&text), text.length, path, visit, context, error);
    else if (status != CKPT_NO_MEMORY && is_safe_to_show(path))
        status = ckpt_error_wrap(error, CKPT_INVALID, "the config file %s", path);
    else if (status != CKPT_NO_MEMORY)
        status = ckpt_error_wrap(error, CKPT_INVALID,
                                 "the config file, whose name is not shown as it may be a secret "
                                 "(give a file's name, not its content)");
    ckpt_buffer_wipe(&text);
    return status;
}
