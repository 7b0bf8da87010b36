/*
 * Chooses the URL of each file in a copy of a Flink checkpoint.
 *
 * The copy follows Flink's own layout, since a job that claims it deletes files by that layout.
 * Shared files get absolute paths: Flink would carry a relative path into later checkpoints, where
 * it does not resolve. Merged files stay in their merging folder, which Flink deletes as a whole.
 *
 * A file that had an absolute path gets a name unique to this copy. So two files of the same name
 * do not collide, and removing the copy cannot delete a file of another checkpoint. A mirror's
 * copies share their files instead, as Flink's own checkpoints do.
 */
#include "cli/flink/layout.h"

#include "cli/base/text.h"
#include "cli/base/url.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DIGEST_SIZE = 32, SUFFIX_BYTES = 10, MAX_STEM = 36, NAME_SIZE = 64 };

/* The sort key of one reference. Sorting makes references to the same file or folder adjacent. */
typedef struct path_key {
    const flink_reference *reference;
    const char *place; /* Its path, less a scheme and slashes at either end. */
    size_t length;
} path_key;

typedef struct planner {
    const flink_checkpoint *checkpoint;
    const char *folder;
    int job_length; /* The length of the parent of `folder`. */
    bool is_savepoint;
    bool is_mirror;
    unsigned char metadata_digest[DIGEST_SIZE];
    path_key *keys;
    char **paths; /* The new path of each reference. */
} planner;

static path_key
key_of(const flink_reference *reference)
{
    const char *scheme_end = strstr(reference->path, ":/");
    path_key made = {reference, scheme_end != NULL ? scheme_end + 1 : reference->path, 0};

    made.place += strspn(made.place, "/");
    made.length = strlen(made.place);
    while (made.length > 0 && made.place[made.length - 1] == '/')
        made.length--;
    return made;
}

static bool
is_folder(const path_key *each)
{
    return each->reference->kind == FLINK_MERGING_FOLDER;
}

static int
compare_keys(const void *left, const void *right)
{
    const path_key *a = left;
    const path_key *b = right;
    int order = is_folder(a) - is_folder(b);

    if (order == 0)
        order = (a->length > b->length) - (a->length < b->length);
    return order != 0 ? order : memcmp(a->place, b->place, a->length);
}

/* What sets the names of one copy apart from those of another. */
static bool
add_salt(const planner *plan, const path_key *each, uint64_t min_size, EVP_MD_CTX *hash)
{
    const char *copy_name = plan->folder + plan->job_length;
    char size[24];

    /* A merged file grows, and a copy of its start does not serve a later checkpoint. */
    if (plan->is_mirror && each->reference->kind != FLINK_RELATIVE_FILE)
        return EVP_DigestUpdate(hash, size,
                                (size_t)snprintf(size, sizeof size, "%" PRIu64, min_size) + 1);
    return EVP_DigestUpdate(hash, plan->metadata_digest, DIGEST_SIZE) &&
           EVP_DigestUpdate(hash, copy_name, strlen(copy_name) + 1);
}

/* The new name is the start of the old one, then a hash of the salt and the old path. */
static bool
make_name(const planner *plan, const path_key *each, uint64_t min_size, char name[NAME_SIZE])
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    const char *slash = memrchr(each->place, '/', each->length);
    const char *stem = slash != NULL ? slash + 1 : each->place;
    size_t stem_length = strspn(stem, plain);
    unsigned char digest[DIGEST_SIZE];
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool is_made = hash != NULL && EVP_DigestInit_ex(hash, EVP_sha256(), NULL) &&
                   add_salt(plan, each, min_size, hash) &&
                   EVP_DigestUpdate(hash, each->place, each->length) &&
                   EVP_DigestFinal_ex(hash, digest, NULL);
    int at = snprintf(name, NAME_SIZE, "%.*s-",
                      (int)(stem_length < MAX_STEM ? stem_length : MAX_STEM), stem);

    EVP_MD_CTX_free(hash);
    if (is_made)
        text_hex(digest, SUFFIX_BYTES, name + at);
    if (is_made && plan->is_mirror)
        memcpy(name + at, CKPT_MIRROR_TAG, sizeof CKPT_MIRROR_TAG - 1);
    return is_made;
}

/* These give a string for free(), or NULL without memory. */

static char *
url_in(const planner *plan, const char *area, const char *name)
{
    char *url;
    int length = area == NULL || plan->is_savepoint
                     ? asprintf(&url, "%s/%s", plan->folder, name)
                     : asprintf(&url, "%.*s/%s/%s", plan->job_length, plan->folder, area, name);

    return length < 0 ? NULL : url;
}

static char *
place_folder(const planner *plan, const path_key *folder)
{
    char name[NAME_SIZE];

    return make_name(plan, folder, 0, name)
               ? url_in(plan, folder->reference->is_shared ? "shared" : "taskowned", name)
               : NULL;
}

static const path_key *
merging_folder_of(const planner *plan, const path_key *file)
{
    static const flink_reference any_folder = {.kind = FLINK_MERGING_FOLDER};
    const char *slash = memrchr(file->place, '/', file->length);

    if (slash == NULL)
        return NULL;
    return bsearch(&(path_key){&any_folder, file->place, (size_t)(slash - file->place)}, plan->keys,
                   plan->checkpoint->metadata.reference_count, sizeof(path_key), compare_keys);
}

/* The job's subfolder for a file, or NULL for the copy's own folder. RocksDB also puts private
 * files in shared/; their copies go there too. */
static const char *
area_of(const char *path, bool is_shared, bool is_merged)
{
    if (strstr(path, "/taskowned/") != NULL)
        return "taskowned";
    if (is_shared || strstr(path, "/shared/") != NULL)
        return "shared";
    return is_merged ? "taskowned" : NULL;
}

static char *
place_file(const planner *plan, const path_key *file, uint64_t min_size, bool is_shared,
           bool is_merged)
{
    const char *path = file->reference->path;
    const path_key *folder = is_merged ? merging_folder_of(plan, file) : NULL;
    const char *area = area_of(path, is_shared, is_merged);
    char name[NAME_SIZE];
    char *url = NULL;

    if (file->reference->kind == FLINK_RELATIVE_FILE && strchr(path, '/') == NULL &&
        (area == NULL || plan->is_savepoint))
        return url_in(plan, NULL, path);
    if (!make_name(plan, file, min_size, name))
        return NULL;
    if (folder == NULL)
        return url_in(plan, area, name);

    char *parent = place_folder(plan, folder);
    if (parent != NULL && asprintf(&url, "%s/%s", parent, name) < 0)
        url = NULL;
    free(parent);
    return url;
}

/* The path to store in `_metadata`. A local one is spelt file:/path, as Flink does, since Flink
 * identifies shared files by the text of their paths. */
static char *
path_for(const planner *plan, const flink_reference *reference, const char *url)
{
    static const char local[] = "file://";
    const char *name = strrchr(url, '/') + 1;
    bool is_whole_file =
        reference->kind == FLINK_ABSOLUTE_FILE || reference->kind == FLINK_RELATIVE_FILE;
    char *path;

    if (is_whole_file && url_below(url, plan->folder) == name &&
        flink_allows_relative_paths(&plan->checkpoint->metadata))
        return strdup(name);
    if (!text_starts_with(url, local))
        return strdup(url);
    return asprintf(&path, "file:%s", url + strlen(local)) < 0 ? NULL : path;
}

/* Adds the file that the keys from `first` up to `end` name, and gives its URL in the copy. */
static const char *
add_file(const planner *plan, const path_key *first, const path_key *end, flink_layout *layout)
{
    size_t at = layout->count++;
    bool is_shared = false;
    bool is_merged = false;

    layout->max_sizes[at] = UINT64_MAX;
    for (const path_key *each = first; each < end; each++) {
        const flink_reference *reference = each->reference;

        is_shared |= reference->is_shared;
        is_merged |= reference->kind == FLINK_SEGMENT;
        if (reference->min_size > layout->min_sizes[at])
            layout->min_sizes[at] = reference->min_size;
        if (reference->max_size < layout->max_sizes[at])
            layout->max_sizes[at] = reference->max_size;
    }
    layout->sources[at] = flink_checkpoint_url(plan->checkpoint, first->reference);
    layout->targets[at] = place_file(plan, first, layout->min_sizes[at], is_shared, is_merged);
    return layout->sources[at] != NULL ? layout->targets[at] : NULL;
}

static bool
place_all(planner *plan, flink_layout *layout)
{
    const flink_metadata *metadata = &plan->checkpoint->metadata;
    const path_key *last = plan->keys + metadata->reference_count;
    bool is_placed = true;

    for (size_t i = 0; i < metadata->reference_count; i++)
        plan->keys[i] = key_of(&metadata->references[i]);
    qsort(plan->keys, metadata->reference_count, sizeof(path_key), compare_keys);

    for (const path_key *each = plan->keys; is_placed && each < last;) {
        const path_key *end = each + 1;

        while (end < last && compare_keys(each, end) == 0)
            end++;

        char *folder = is_folder(each) ? place_folder(plan, each) : NULL;
        const char *url = is_folder(each) ? folder : add_file(plan, each, end, layout);
        for (; is_placed && each < end; each++) {
            char **path = &plan->paths[each->reference - metadata->references];

            is_placed = url != NULL && (*path = path_for(plan, each->reference, url)) != NULL;
        }
        free(folder);
    }
    return is_placed;
}

static const char *
new_path(void *context, const flink_reference *reference)
{
    const planner *plan = context;

    return plan->paths[reference - plan->checkpoint->metadata.references];
}

static void
free_strings(char **strings, size_t count)
{
    for (size_t i = 0; strings != NULL && i < count; i++)
        free(strings[i]);
    free((void *)strings);
}

ckpt_status
flink_layout_make(const flink_checkpoint *checkpoint, const char *folder, bool is_savepoint,
                  bool is_mirror, flink_layout *layout, cli_failure *failure)
{
    size_t room = checkpoint->metadata.reference_count + 1;
    planner plan = {
        .checkpoint = checkpoint,
        .folder = folder,
        .job_length = (int)(strrchr(folder, '/') - folder),
        .is_savepoint = is_savepoint,
        .is_mirror = is_mirror,
        .keys = calloc(room, sizeof(path_key)),
        .paths = (char **)calloc(room, sizeof(char *)),
    };
    flink_status status = FLINK_NO_MEMORY;
    flink_error error;

    *layout = (flink_layout){
        .sources = (char **)calloc(room, sizeof(char *)),
        .targets = (char **)calloc(room, sizeof(char *)),
        .min_sizes = calloc(room, sizeof(uint64_t)),
        .max_sizes = calloc(room, sizeof(uint64_t)),
    };
    if (plan.keys != NULL && plan.paths != NULL && layout->sources != NULL &&
        layout->targets != NULL && layout->min_sizes != NULL && layout->max_sizes != NULL &&
        EVP_Digest(checkpoint->bytes, checkpoint->size, plan.metadata_digest, NULL, EVP_sha256(),
                   NULL) &&
        place_all(&plan, layout))
        status = flink_metadata_rewrite(checkpoint->bytes, checkpoint->size, &checkpoint->metadata,
                                        new_path, &plan, &layout->bytes, &layout->size, &error);
    free(plan.keys);
    free_strings(plan.paths, room);
    if (status == FLINK_NO_MEMORY)
        return fail_no_memory(failure);
    return status == FLINK_OK ? CKPT_OK : fail(failure, CKPT_INVALID, "%s", error.message);
}

void
flink_layout_clear(flink_layout *layout)
{
    free(layout->bytes);
    free_strings(layout->sources, layout->count);
    free_strings(layout->targets, layout->count);
    free(layout->min_sizes);
    free(layout->max_sizes);
    *layout = (flink_layout){0};
}
