#include "common/slip.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz"
#define ANY_BUCKET "s3://bucket/folder"

enum { LONGEST_SHOWN = 1100, LONGEST_HOST = 255 };

/* ---- Words ----------------------------------------------------------------------------------- */

/* The length of the first of `words` that `text` starts with, in any case, or 0. */
static size_t
match_start(const char *text, const char *const *words)
{
    for (; *words; words++) {
        if (strncasecmp(text, *words, strlen(*words)) == 0)
            return strlen(*words);
    }
    return 0;
}

/* The same for the end of the first `length` bytes. */
static size_t
match_end(const char *text, size_t length, const char *const *words)
{
    for (; *words; words++) {
        size_t size = strlen(*words);

        if (size <= length && strncasecmp(text + length - size, *words, size) == 0)
            return size;
    }
    return 0;
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns true, for its callers to pass on. */
__attribute__((format(printf, 2, 3))) static bool
say(ckpt_slip *slip, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(slip->text, sizeof slip->text, format, arguments);
    va_end(arguments);
    return true;
}

/* `place` is "bucket/key". What has an '@' may hold keys, and what follows a '?' a signature. */
static bool
suggest_bucket(ckpt_slip *slip, const char *what, const char *place)
{
    char shown[LONGEST_SHOWN];

    (void)snprintf(shown, sizeof shown, "%s", place);
    for (char *at = shown; (at = strchr(at, '\\'));)
        *at = '/';

    size_t length = strcspn(shown, "?");
    while (length > 0 && strchr("/*", shown[length - 1]))
        length--;
    if (length == 0 || shown[0] == '/' || strchr(place, '@'))
        return say(slip, "is %s; write " ANY_BUCKET, what);
    return say(slip, "is %s; write s3://%.*s", what, (int)length, shown);
}

/* ---- Web addresses --------------------------------------------------------------------------- */

/* Appends `text` without its percent escapes, up to any byte of `ends`. */
static void
append_decoded(char place[LONGEST_SHOWN], const char *text, const char *ends)
{
    size_t length = strlen(place);

    for (; *text && !strchr(ends, *text) && length + 1 < LONGEST_SHOWN; text++) {
        if (*text == '%' && strspn(text + 1, DIGITS "abcdefABCDEF") >= 2) {
            place[length++] = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        } else {
            place[length++] = *text;
        }
    }
    place[length] = '\0';
}

static bool
explain_console(const char *path, ckpt_slip *slip)
{
    size_t start = match_start(path, WORDS("/s3/buckets/", "/s3/object/"));
    const char *prefix = strstr(path, "prefix=");
    char place[LONGEST_SHOWN] = "";

    if (start > 0)
        append_decoded(place, path + start, "?#");
    if (start > 0 && prefix) {
        append_decoded(place, "/", "");
        append_decoded(place, prefix + strlen("prefix="), "&#");
    }
    return suggest_bucket(slip, "a page of the AWS console", place);
}

/* How much of the host is a bucket, as in "bucket.s3.eu-west-1.amazonaws.com". */
static size_t
bucket_in_host(const char *host, size_t length)
{
    for (size_t at = length; at-- > 0;) {
        if (match_start(host + at, WORDS(".s3.", ".s3-", ".storage.googleapis.com")))
            return at;
    }
    return 0;
}

static bool
is_of_aws(const char *host, size_t length)
{
    return match_end(host, length, WORDS(".amazonaws.com", ".amazonaws.com.cn"));
}

static bool
is_console(const char *host, size_t length)
{
    return match_end(host, length, WORDS("console.aws.amazon.com", "console.amazonaws.cn"));
}

/* A name with a time in it, such as "run-10:30", is no server. */
static bool
has_port(const char *host, size_t length)
{
    const char *colon = memrchr(host, ':', length);
    size_t name = colon ? (size_t)(colon - host) : 0;
    size_t digits = length - name - 1;

    if (name == 0 || strspn(colon + 1, DIGITS) != digits)
        return false;
    if (host[0] == '[' || (strspn(host, DIGITS ".") == name && memchr(host, '.', name)))
        return digits > 0;
    return strchr(LETTERS, host[0]) && strspn(host, LETTERS DIGITS "._-") == name &&
           (digits == 4 || digits == 5 || match_end(host, length, WORDS(":80", ":443")));
}

static bool
starts_with_server(const char *text)
{
    size_t length = strcspn(text, "/");

    return is_of_aws(text, length) || is_console(text, length) || has_port(text, length) ||
           match_end(text, length,
                     WORDS("storage.googleapis.com", ".r2.cloudflarestorage.com",
                           ".backblazeb2.com", ".digitaloceanspaces.com", ".wasabisys.com"));
}

/* `host` is the rest of the URL after `scheme`, which may be empty. */
static bool
explain_address(const char *scheme, const char *host, ckpt_slip *slip)
{
    size_t length = strcspn(host, "/?#");
    size_t bucket = bucket_in_host(host, length);
    const char *path = host + length;
    char place[LONGEST_SHOWN];

    if (strchr(host, '@') || length == 0 || length > LONGEST_HOST)
        return say(slip, "is a server's address; write " ANY_BUCKET
                         ", and give the server as the option endpoint");
    if (is_console(host, length))
        return explain_console(path, slip);

    (void)snprintf(place, sizeof place, "%.*s", (int)bucket, host);
    append_decoded(place, path + (bucket == 0 && *path == '/'), "?#");
    suggest_bucket(slip, "a server's address", place);
    if (!is_of_aws(host, length)) {
        const char *server = bucket > 0 ? host + bucket + 1 : host;
        size_t used = strlen(slip->text);

        (void)snprintf(slip->text + used, sizeof slip->text - used,
                       " and set the option endpoint=%s%.*s", scheme, (int)(path - server), server);
    }
    return true;
}

static bool
find_address(const char *text, ckpt_slip *slip)
{
    size_t length = match_start(text, WORDS("https:", "http:", "https//", "http//"));

    if (length > 0)
        return explain_address(match_start(text, WORDS("https")) ? "https://" : "http://",
                               text + length + strspn(text + length, "/\\"), slip);
    return starts_with_server(text) && explain_address("", text, slip);
}

/* ---- Other names of remote places ------------------------------------------------------------ */

/* arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE */
static bool
find_arn(const char *text, ckpt_slip *slip)
{
    const char *resource = text;

    if (!match_start(text, WORDS("arn:")))
        return false;
    for (int i = 0; i < 5 && resource; i++) {
        resource = strchr(resource, ':');
        resource = resource ? resource + 1 : NULL;
    }
    if (resource && match_end(text, (size_t)(resource - text), WORDS(":s3:::")))
        return suggest_bucket(slip, "an ARN", resource);
    if (resource && match_start(resource, WORDS("accesspoint/", "accesspoint:")))
        return suggest_bucket(slip, "an ARN", text);
    if (resource && match_start(resource, WORDS("bucket/")))
        return suggest_bucket(slip, "an ARN", resource + strlen("bucket/"));
    return suggest_bucket(slip, "an ARN", "");
}

static bool
find_scheme(const char *text, ckpt_slip *slip)
{
    size_t length = strspn(text, LETTERS DIGITS);
    size_t marks = strspn(text + length, ":;/\\ ");
    const char *rest = text + length + marks;

    /* "s3/job" and "s3 jobs" are fair names for a folder. */
    if (marks == 0 || (marks == 1 && !strchr(":\\", text[length])) ||
        strspn(text + length, " ") == marks)
        return false;
    if (match_start(text, WORDS("s3a", "s3n", "s3p", "s3")) == length && length > 0) {
        if (strncmp(text + length, "://", 3) == 0 && marks == 3 && !match_start(text, WORDS("s3n")))
            return false;
        return find_address(rest, slip) || suggest_bucket(slip, "a mistyped URL", rest);
    }
    if (strncmp(text + length, "://", 3) == 0 || length == 0)
        return false;
    if (match_start(text, WORDS("file")) == length)
        return !match_start(text, WORDS("file:/")) &&
               say(slip, "is a mistyped URL; write file:///absolute/path, or only the path");
    if (match_start(text, WORDS("gs", "gcs", "hdfs", "abfss", "abfs", "wasbs", "wasb", "azure",
                                "oss", "b2", "r2", "sftp", "rclone")) == length)
        return say(slip, "names another kind of store; write " ANY_BUCKET " or a local path");
    return false;
}

/* As scp writes it. "job@10:30" has a time. */
static bool
has_user_and_host(const char *text)
{
    const char *at = text + strspn(text, LETTERS DIGITS "._-");

    if (at == text || *at != '@')
        return false;
    at += 1 + strspn(at + 1, LETTERS DIGITS ".-");
    return *at == ':' && strspn(at + 1, DIGITS) == 0;
}

static bool
find_other_machine(const char *text, ckpt_slip *slip)
{
    bool is_windows = (strspn(text, LETTERS) == 1 && strncmp(text + 1, ":\\", 2) == 0) ||
                      strncmp(text, "\\\\", 2) == 0;

    return (is_windows || has_user_and_host(text)) &&
           say(slip, "is a path on another machine; mount it, and write the path that it has here");
}

/* ---- What a shell or a template should have handled ------------------------------------------ */

static bool
find_home(const char *text, ckpt_slip *slip)
{
    size_t length = text[0] == '~' ? 1 + strspn(text + 1, LETTERS DIGITS "._-") : 0;
    const char *home = length == 1 ? getenv("HOME") : NULL;

    if (length == 0 || (text[length] != '/' && strcmp(text, "~") != 0))
        return false;
    if (!home || *home != '/')
        return say(slip, "starts with a '~' that no shell expanded; write the full path");
    return say(slip, "starts with a '~' that no shell expanded; write %s%s", home, text + 1);
}

/* The length of $NAME, ${NAME}, $(NAME), %NAME% or {{ name }} at `at`, or 0. */
static size_t
variable_length(const char *path, const char *at)
{
    if (match_start(at, WORDS("${", "$(", "{{"))) {
        const char *end = strstr(at, at[0] == '{' ? "}}" : at[1] == '{' ? "}" : ")");

        return end ? (size_t)(end - at) + (at[0] == '{' ? 2 : 1) : 0;
    }

    /* Names such as Outer$Inner and %C3%A9 are common, so these forms need more. */
    bool is_first = at == path;
    size_t name = *at ? strspn(at + 1, is_first ? LETTERS DIGITS "_" : CAPITALS DIGITS "_") : 0;

    if (name == 0 || strchr(DIGITS, at[1]) || !(is_first || strchr("/-_.", at[-1])))
        return 0;
    if (*at == '$' && strspn(at + 1 + name, LETTERS) == 0)
        return 1 + name;
    return *at == '%' && name > 2 && at[1 + name] == '%' ? name + 2 : 0;
}

/* With the byte order mark, the no-break space and the quotes of word processors. */
static const char *const padding[] = {" ",        "\t",           "\r", "\n", "\xef\xbb\xbf",
                                      "\xc2\xa0", "\xe2\x80\x8b", NULL};
static const char *const quotes[] = {
    "\"", "'", "`", "<", ">", "\xe2\x80\x98", "\xe2\x80\x99", "\xe2\x80\x9c", "\xe2\x80\x9d", NULL};

/* ---- Deciding -------------------------------------------------------------------------------- */

/*
 * Whether a store is there already. `at` is the slip's place in `path`. Its folder alone proves
 * little, as one earlier slip leaves a "~" behind. So the next name must exist too, unless it is
 * one that a job's folder has.
 */
static bool
is_in_use(const char *path, const char *at)
{
    const char *end = at + strcspn(at, "/");
    const char *next = end + strspn(end, "/");
    char folder[PATH_MAX];
    struct stat facts;

    if (!match_start(next, WORDS("_", "chk-", "savepoint-", "shared", "taskowned", "ckpt-")))
        end = next + strcspn(next, "/");
    return snprintf(folder, sizeof folder, "%.*s", (int)(end - path), path) < (int)sizeof folder &&
           stat(folder, &facts) == 0;
}

static bool
find_at_start(const char *text, ckpt_slip *slip)
{
    slip->is_url = find_arn(text, slip) || find_address(text, slip) || find_scheme(text, slip);
    return slip->is_url || find_other_machine(text, slip) || find_home(text, slip);
}

static bool
find_wrapping(const char *path, ckpt_slip *slip)
{
    const char *text = path;
    char inner[LONGEST_SHOWN];
    size_t size;

    while ((size = match_start(text, padding)) || (size = match_start(text, quotes)))
        text += size;

    /* A name may end in a quote, as "users'" does. */
    size_t length = strlen(text);
    while ((size = match_end(text, length, padding)) ||
           (text > path && (size = match_end(text, length, quotes))))
        length -= size;
    if ((text == path && !text[length]) || is_in_use(path, text > path ? path : text + length))
        return false;

    (void)snprintf(inner, sizeof inner, "%.*s", (int)length, text);
    if (find_at_start(inner, slip))
        return true;
    slip->is_url = strstr(inner, "://") != NULL;
    if (length == 0 || strpbrk(inner, "@?"))
        return say(slip, "has spaces or quotes around it; remove them");
    return say(slip, "has spaces or quotes around it; write %s", inner);
}

bool
ckpt_slip_find(const char *path, ckpt_slip *slip)
{
    if (match_start(path, WORDS("./", "../")))
        return false;
    if (find_wrapping(path, slip))
        return true;
    if (find_at_start(path, slip) && (strstr(path, "://") || !is_in_use(path, path)))
        return true;
    slip->is_url = false;
    for (const char *at = path; *at; at++) {
        size_t length = variable_length(path, at);

        if (length > 0 && !is_in_use(path, at))
            return say(slip, "holds %.*s, which nothing expanded; write its value", (int)length,
                       at);
    }
    return false;
}
