#include "findings.h"

#include <string.h>

#include "objects.h"

static void
keep_finding(void *context, const ckpt_finding *finding)
{
    findings *found = context;

    if (found->count < COUNT(found->entries)) {
        ckpt_finding *kept = &found->entries[found->count];

        *kept = *finding;
        kept->url = text(found->f, "%s", finding->url);
        kept->reason = text(found->f, "%s", finding->reason);
    }
    found->count++;
    found->garbage += finding->is_garbage != 0;
}

const findings *
collect(fixture *f, const char *key, uint64_t flags, ckpt_status expected)
{
    return collect_asking(f, key, flags, NULL, expected);
}

const findings *
collect_asking(fixture *f, const char *key, uint64_t flags,
               ckpt_status (*references)(void *, ckpt_inquiry *), ckpt_status expected)
{
    findings *found = allocate(f, sizeof *found);
    ckpt_collection collection = {.size = sizeof collection,
                                  .flags = flags,
                                  .context = found,
                                  .report = keep_finding,
                                  .references = references};

    found->f = f;
    FAILS(expected, ckpt->storage->collect, f->storage, url_of(f, key), &collection, NULL);
    assert_true(found->count <= COUNT(found->entries));
    return found;
}

const findings *
retain_reporting(fixture *f, ckpt_storage *storage, uint64_t count, ckpt_status expected)
{
    findings *found = allocate(f, sizeof *found);
    ckpt_retention retention = {sizeof retention, NULL, count, found, keep_finding};

    found->f = f;
    FAILS(expected, ckpt->storage->retain, storage, &retention, NULL);
    assert_true(found->count <= COUNT(found->entries));
    return found;
}

const ckpt_finding *
finding_of(const findings *found, int32_t kind, const char *prefix)
{
    const char *url = url_of(found->f, prefix);

    for (size_t i = 0; i < found->count; i++) {
        if (found->entries[i].kind == kind && strncmp(found->entries[i].url, url, strlen(url)) == 0)
            return &found->entries[i];
    }
    fail_msg("the collector reported nothing of kind %d at %s", kind, prefix);
    return found->entries;
}

void
assert_left(const findings *found, int32_t kind, const char *prefix, const char *words)
{
    const ckpt_finding *finding = finding_of(found, kind, prefix);

    assert_false(finding->is_garbage);
    assert_contains(finding->reason, words);
}

typedef struct tally {
    size_t count;
    int64_t time_ms;
} tally;

static int
add_to_tally(void *context, const ckpt_object_info *info)
{
    tally *sum = context;

    *sum = (tally){sum->count + 1, info->time_ms};
    return 0;
}

static tally
tally_of(fixture *f, const char *key)
{
    tally sum = {0};

    SUCCEEDS(ckpt->objects->list, f->storage, url_of(f, key), CKPT_OBJECT_RECURSIVE, add_to_tally,
             &sum, NULL);
    return sum;
}

size_t
count_objects(fixture *f, const char *key)
{
    return tally_of(f, key).count;
}

void
put_text(fixture *f, const char *key, const char *content)
{
    put_object(f, key, copy_bytes(f, content, strlen(content)));
}

static int64_t
store_time_ms(fixture *f)
{
    put_text(f, "clock/now", "");
    return tally_of(f, "clock").time_ms;
}

void
let_time_pass(fixture *f, int64_t ms)
{
    int64_t until_ms = store_time_ms(f) + ms;

    assert_eventually(store_time_ms(f) > until_ms);
    SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, "clock"), NULL, NULL);
}
