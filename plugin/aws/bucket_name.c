#include "aws/bucket_name.h"

#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A zone's id starts with its region in short, as "usw2-az1" does with us-west-2. */
static void
find_region_of_zone(ckpt_bucket_name *name)
{
    static const char *const directions[][2] = {
        {"n", "north"},      {"s", "south"},      {"e", "east"},       {"w", "west"},
        {"c", "central"},    {"ne", "northeast"}, {"nw", "northwest"}, {"se", "southeast"},
        {"sw", "southwest"}, {"ge", "gov-east"},  {"gw", "gov-west"},
    };
    char area[3];
    char direction[3];
    char number[3];

    if (sscanf(name->label, "%2[" LOWER "]%2[" LOWER "]%2[" DIGITS "]", area, direction, number) !=
        3)
        return;
    for (size_t i = 0; i < CKPT_COUNT(directions); i++) {
        if (strcmp(direction, directions[i][0]) == 0)
            (void)snprintf(name->region, sizeof name->region, "%s-%s-%s", area, directions[i][1],
                           number);
    }
}

/* "--xa-s3" ends the name of a directory bucket's access point, which is reached in the same way.
 */
static void
recognize_directory(const char *text, ckpt_bucket_name *name)
{
    const char *zone = NULL;
    const char *suffix = NULL;

    if (!ckpt_ends_with(text, "--x-s3") && !ckpt_ends_with(text, "--xa-s3"))
        return;
    for (const char *at = text; (at = strstr(at, "--")); at += 2) {
        zone = suffix ? suffix + 2 : NULL;
        suffix = at;
    }
    if (!zone || zone == suffix || text[strspn(text, LOWER DIGITS "-")] != '\0')
        return;
    name->kind = CKPT_BUCKET_DIRECTORY;
    ckpt_text_copy(name->label, ckpt_min((size_t)(suffix - zone) + 1, sizeof name->label), zone);
    find_region_of_zone(name);
}

static ckpt_status
parse_arn(const char *text, ckpt_bucket_name *name, ckpt_error **error)
{
    const char *bucket = strstr(text, ":s3:::");
    const char *refused = strstr(text, ":s3::") ? "a multi-region access point, which needs SigV4A"
                          : strstr(text, ":s3-outposts:")      ? "an Outposts access point"
                          : strstr(text, ":s3-object-lambda:") ? "an Object Lambda access point"
                                                               : NULL;
    char account[32];
    char point[64];
    int length = 0;

    if (bucket)
        return ckpt_fail(error, CKPT_INVALID, "'%s' is a bucket's ARN; write s3://%s/folder", text,
                         bucket + strlen(":s3:::"));
    if (refused)
        return ckpt_fail(
            error, CKPT_INVALID,
            "'%s' is %s and is not supported; name a bucket or its regional access point", text,
            refused);
    (void)sscanf(text,
                 "arn:%*[" LOWER "-]:s3:%63[" LOWER DIGITS "-]:%31[" DIGITS "]:accesspoint%*1[/:]"
                 "%63[" LOWER DIGITS "-]%n",
                 name->region, account, point, &length);
    if (length == 0 || text[length] != '\0')
        return ckpt_fail(error, CKPT_INVALID,
                         "'%s' is not of the form arn:aws:s3:REGION:ACCOUNT:accesspoint/NAME",
                         text);
    name->kind = CKPT_BUCKET_ACCESS_POINT;
    (void)snprintf(name->label, sizeof name->label, "%s-%s", point, account);
    return CKPT_OK;
}

/* The message leaves the text out, since what follows the colon may be a secret key. */
static ckpt_status
check_tenant(const char *text, ckpt_error **error)
{
    size_t length = strspn(text, LOWER UPPER DIGITS "_");
    const char *bucket = text + length + 1;

    if (length > 0 && text[length] == ':' && bucket[strspn(bucket, LOWER DIGITS "._-")] == '\0' &&
        strpbrk(bucket, LOWER))
        return CKPT_OK;
    return ckpt_fail(error, CKPT_INVALID,
                     "the URL does not name a bucket; write s3://bucket/folder "
                     "or s3://tenant:bucket/folder, and give a server's address as the endpoint");
}

ckpt_status
ckpt_bucket_name_parse(const char *text, ckpt_bucket_name *name, ckpt_error **error)
{
    *name = (ckpt_bucket_name){CKPT_BUCKET_ORDINARY};
    if (ckpt_starts_with(text, "arn:"))
        return parse_arn(text, name, error);
    if (strchr(text, ':'))
        return check_tenant(text, error);
    recognize_directory(text, name);
    return CKPT_OK;
}
