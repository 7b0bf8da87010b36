#include "checkpoint/collect/prune_paths.h"

#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <string.h>

enum { LONGEST_AREA_NAME = 32, OLD_RANDOM_DIGITS = 12 };

static ckpt_area
area_named(const char *segment, int64_t *id)
{
    if ((*id = ckpt_checkpoint_id(segment, "")) >= 0)
        return CKPT_AREA_LOCATION;
    if (strcmp(segment, CKPT_SHARED) == 0)
        return CKPT_AREA_SHARED;
    if (strcmp(segment, CKPT_TASK_OWNED) == 0)
        return CKPT_AREA_TASK_OWNED;
    if (strcmp(segment, CKPT_CHANGELOG) == 0)
        return CKPT_AREA_CHANGELOG;
    return strcmp(segment, CKPT_CLAIMS) == 0 ? CKPT_AREA_CLAIMS : CKPT_AREA_FOREIGN;
}

static bool
fits_area(ckpt_area area, const char *rest)
{
    if (area == CKPT_AREA_CLAIMS || area == CKPT_AREA_LOCATION)
        return !strchr(rest, '/') && (area == CKPT_AREA_CLAIMS || ckpt_is_location_path(rest));
    return !*rest || ckpt_is_shared_path(rest);
}

ckpt_position
ckpt_position_of(const char *path)
{
    for (const char *end = strrchr(path, '/'), *before; end; end = before) {
        char segment[LONGEST_AREA_NAME];
        ckpt_position found = {.rest = end + 1};

        before = memrchr(path, '/', (size_t)(end - path));
        const char *start = before ? before + 1 : path;
        if (end - start >= LONGEST_AREA_NAME)
            continue;
        ckpt_text_copy(segment, (size_t)(end - start) + 1, start);
        if ((found.area = area_named(segment, &found.id)) == CKPT_AREA_FOREIGN)
            continue;
        if (!fits_area(found.area, found.rest))
            break;
        if (found.area == CKPT_AREA_CLAIMS)
            ckpt_scan_id(found.rest, &found.id);
        found.job_length = before ? (size_t)(before - path) : 0;
        return found;
    }
    return (ckpt_position){.area = CKPT_AREA_FOREIGN};
}

bool
ckpt_path_is_ours(const char *path)
{
    return ckpt_name_is_ours(ckpt_last_segment(path) +
                             (ckpt_is_upload_record(path) ? strlen(CKPT_UPLOAD_RECORD) : 0));
}

bool
ckpt_is_sign_of_life(const ckpt_position *position, int64_t pruned_id)
{
    if (position->area != CKPT_AREA_CLAIMS)
        return true;
    if (position->id < 0)
        return strcmp(position->rest, CKPT_EPOCH) == 0;
    return ckpt_ends_with(position->rest, CKPT_LEASE_SUFFIX) || position->id > pruned_id;
}

bool
ckpt_is_old_metadata(const char *path)
{
    const char *name = ckpt_last_segment(path);
    const char *random = strchr(name, '-');

    return (ckpt_starts_with(name, CKPT_SAVEPOINT_PREFIX) ||
            ckpt_starts_with(name, "checkpoint_metadata-")) &&
           strlen(++random) == OLD_RANDOM_DIGITS &&
           strspn(random, "0123456789abcdef") == OLD_RANDOM_DIGITS;
}
