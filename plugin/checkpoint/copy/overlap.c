#include "checkpoint/copy/overlap.h"

#include "base/digest.h"
#include "store/folder.h"
#include "store/scheme.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { ADDRESS_SIZE = 1024, PROBE_DIGITS = 16 };

bool
ckpt_url_is_within(const char *url, const char *folder)
{
    return ckpt_url_equal(url, folder) || ckpt_url_below(url, folder);
}

static void
note_address(void *address, const char *name, const char *value, const char *source)
{
    (void)source;
    if (strcmp(name, "endpoint") == 0)
        ckpt_text_copy(address, ADDRESS_SIZE, value);
}

ckpt_status
ckpt_same_server(ckpt_storage *one, ckpt_storage *other, const char *url, bool *is_same,
                 ckpt_error **error)
{
    char addresses[2][ADDRESS_SIZE] = {"", ""};
    ckpt_status status = CKPT_OK;

    if (one != other && (status = ckpt_store_describe(one->store, url, note_address, addresses[0],
                                                      error)) == CKPT_OK)
        status = ckpt_store_describe(other->store, url, note_address, addresses[1], error);
    *is_same = status == CKPT_OK && strcmp(addresses[0], addresses[1]) == 0;
    return status;
}

/* `url` with the symbolic links in its existing part resolved. NULL when out of memory. */
static char *
follow_links(const char *url)
{
    const char *place = ckpt_url_place(url);
    char *path = strdup(place);
    char *real = NULL;
    char *slash;

    while (path && !(real = realpath(path, NULL)) && errno != ENOMEM &&
           (slash = strrchr(path, '/')))
        *slash = '\0';

    char *result = path ? ckpt_format("%.*s%s%s", (int)(place - url), url,
                                      !real     ? path
                                      : real[1] ? real
                                                : "",
                                      place + strlen(path))
                        : NULL;
    free(real);
    free(path);
    return result;
}

/* Whether the first object under `url` is the same to both, or neither has one. A server that
 * refuses to list it cannot be compared, and counts as another. */
static ckpt_status
compare_listings(ckpt_storage *const both[2], const char *url, const ckpt_deadline *deadline,
                 bool *is_alike, ckpt_error **error)
{
    ckpt_op ops[2] = {{0}, {0}};
    ckpt_status status = CKPT_OK;

    for (int i = 0; status == CKPT_OK && i < 2; i++) {
        ops[i] = (ckpt_op){.kind = CKPT_OP_LIST,
                           .url = ckpt_url_child(url, ""),
                           .recursive = true,
                           .page_size = 1};
        status = ops[i].url ? ckpt_store_run(both[i]->store, &ops[i], deadline, error)
                            : ckpt_no_memory(error);
    }

    const ckpt_entry *a = ops[0].listing.entries.count ? ops[0].listing.entries.items : NULL;
    const ckpt_entry *b = ops[1].listing.entries.count ? ops[1].listing.entries.items : NULL;
    *is_alike = status == CKPT_OK &&
                (a && b ? strcmp(a->name, b->name) == 0 && a->time_us == b->time_us : !a && !b);
    ckpt_ops_release(ops, 2);
    return status == CKPT_DENIED ? CKPT_OK : status;
}

/* Whether the source sees what the target writes under `url`. */
static ckpt_status
probe(ckpt_storage *source, ckpt_storage *target, const char *url, const ckpt_deadline *deadline,
      bool *is_seen, ckpt_error **error)
{
    char digits[PROBE_DIGITS + 1] = "";
    ckpt_status status = ckpt_random_hex(digits, PROBE_DIGITS, error);
    char *name = ckpt_format("%s/_probe.%s", url, digits);
    ckpt_body body = ckpt_body_of("", 0);
    ckpt_op put = {.kind = CKPT_OP_PUT, .url = name, .body = &body};
    ckpt_op stat = {.kind = CKPT_OP_STAT, .url = name};

    if (status == CKPT_OK)
        status =
            name ? ckpt_store_run(target->store, &put, deadline, error) : ckpt_no_memory(error);
    if (status == CKPT_OK) {
        status = ckpt_store_run_all(source->store, &stat, 1, deadline, error);
        *is_seen = status == CKPT_OK && !stat.error;
        ckpt_store_delete(target->store, name, deadline, NULL);
    }
    ckpt_op_clear(&put);
    ckpt_op_clear(&stat);
    free(name);
    return status;
}

/* `inner` is within the URLs of both. */
static ckpt_status
share_folder(ckpt_storage *source, ckpt_storage *target, const char *inner,
             const ckpt_deadline *deadline, bool *is_shared, ckpt_error **error)
{
    bool is_alike = false;
    ckpt_status status = ckpt_same_server(source, target, inner, is_shared, error);

    if (status == CKPT_OK && !*is_shared)
        status =
            compare_listings((ckpt_storage *[]){source, target}, inner, deadline, &is_alike, error);
    return is_alike ? probe(source, target, inner, deadline, is_shared, error) : status;
}

static char *
true_url(const ckpt_storage *storage)
{
    const char *url = storage->checkpoint_url;

    return ckpt_store_traits(url).has_links ? follow_links(url) : strdup(url);
}

ckpt_status
ckpt_check_apart(ckpt_storage *source, ckpt_storage *target, const ckpt_deadline *deadline,
                 ckpt_error **error)
{
    if (!source->checkpoint_url || !target->checkpoint_url)
        return ckpt_fail(error, CKPT_INVALID, "a mirror needs storages with a checkpoint URL");

    char *from = true_url(source);
    char *to = true_url(target);
    ckpt_status status = from && to ? CKPT_OK : ckpt_no_memory(error);
    bool overlaps = false;

    if (status == CKPT_OK && ckpt_url_is_within(to, from))
        status = share_folder(source, target, to, deadline, &overlaps, error);
    else if (status == CKPT_OK && ckpt_url_is_within(from, to))
        status = share_folder(source, target, from, deadline, &overlaps, error);
    if (overlaps)
        status = ckpt_fail(error, CKPT_INVALID,
                           "the source %s and the target %s overlap: neither may be inside the "
                           "other",
                           source->checkpoint_url, target->checkpoint_url);
    free(from);
    free(to);
    return status;
}
