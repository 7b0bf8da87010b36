#include "store/pages.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Each entry counts as its text plus ENTRY_BYTES, which approximates its size in memory. */
enum { ENTRY_BYTES = 64, LARGEST_LISTING = 1 << 30 };

/* S3 answers with empty pages while it skips the delete markers of a versioned bucket. */
enum { MAX_EMPTY_PAGES = 10000 };

/* A tree is listed by subfolder if its first page reaches at most MAX_FOLDERS_IN_PAGE of them, and
 * at that rate it has at least MIN_PAGES. That takes a request for each, but few round trips. */
enum { MAX_FOLDERS_IN_PAGE = 32, MIN_PAGES = 5, FOLDERS_AT_A_TIME = 128 };

/* The progress of a paged listing, for detecting one that will never end. */
typedef struct {
    uint64_t pages;
    uint64_t empty_pages; /* In a row. */
    uint64_t bytes;
    ckpt_buffer saved_cursor; /* Saved after page 1, 2, 4, 8...; seeing it again means a loop. */
} paging;

/* Puts `prefix`, unless it is NULL, before each name. */
static ckpt_status
move_entries(ckpt_listing *page, const char *prefix, ckpt_listing *listing, ckpt_error **error)
{
    if (listing->store_time_us == 0)
        listing->store_time_us = page->store_time_us ? page->store_time_us : ckpt_unix_time_us();
    for (size_t i = 0; i < page->entries.count; i++) {
        ckpt_entry *entry = ckpt_array_push(&listing->entries);
        if (!entry)
            return ckpt_no_memory(error);
        *entry = page->entries.items[i];
        page->entries.items[i] = (ckpt_entry){0};
        if (!prefix)
            continue;

        char *name = ckpt_format("%s%s", prefix, entry->name);
        if (!name)
            return ckpt_no_memory(error);
        free(entry->name);
        entry->name = name;
    }
    return CKPT_OK;
}

static ckpt_status
check_page(paging *progress, const ckpt_op *op, ckpt_error **error)
{
    const ckpt_entry *entries = op->listing.entries.items;

    for (size_t i = 0; i < op->listing.entries.count; i++)
        progress->bytes += ENTRY_BYTES + strlen(entries[i].name) +
                           (entries[i].upload_id ? strlen(entries[i].upload_id) : 0);
    if (progress->bytes > LARGEST_LISTING)
        return ckpt_fail(error, CKPT_TOO_LARGE,
                         "the listing of %s passes the limit of 1 GiB; name a smaller folder",
                         op->url);
    if (!op->next_cursor)
        return CKPT_OK;

    progress->empty_pages = op->listing.entries.count ? 0 : progress->empty_pages + 1;
    if (progress->empty_pages > MAX_EMPTY_PAGES)
        return ckpt_fail(error, CKPT_TOO_LARGE,
                         "the listing of %s passes the limit of %d empty pages in a row", op->url,
                         MAX_EMPTY_PAGES);
    if (progress->saved_cursor.data && strcmp(progress->saved_cursor.data, op->next_cursor) == 0)
        return ckpt_fail(error, CKPT_REJECTED, "the listing of %s does not advance", op->url);
    if (__builtin_popcountll(++progress->pages) == 1) {
        ckpt_buffer_reset(&progress->saved_cursor);
        ckpt_buffer_add_text(&progress->saved_cursor, op->next_cursor);
    }
    return ckpt_buffer_check(&progress->saved_cursor, error);
}

static ckpt_status
fetch_next_page(ckpt_store *store, ckpt_op *op, const ckpt_deadline *deadline, ckpt_error **error)
{
    char *cursor = op->next_cursor;

    op->next_cursor = NULL;
    op->cursor = cursor;

    ckpt_status status = ckpt_store_run(store, op, deadline, error);
    free(cursor);
    return status;
}

/* The listing of one subfolder. It is the `context` of its operation. */
typedef struct {
    ckpt_op op;
    const char *name; /* With its slash. NULL while it is not in use. */
    char *cursor;
    paging progress;
} branch;

static void
clear_branch(branch *each)
{
    ckpt_ops_release(&each->op, 1);
    ckpt_buffer_free(&each->progress.saved_cursor);
    free(each->cursor);
    *each = (branch){0};
}

static ckpt_status
start_branch(ckpt_batch *batch, const char *url, const char *name, branch *each,
             const ckpt_deadline *deadline, ckpt_error **error)
{
    each->name = name;
    each->op = (ckpt_op){.kind = CKPT_OP_LIST,
                         .url = ckpt_format("%s%s", url, name),
                         .recursive = true,
                         .deadline_ms = deadline->at_ms,
                         .context = each};
    if (!each->op.url)
        return ckpt_no_memory(error);
    ckpt_batch_submit(batch, &each->op);
    return CKPT_OK;
}

/* Takes the page that has arrived, and asks for the next. *bytes counts for the whole tree. */
static ckpt_status
advance_branch(ckpt_batch *batch, branch *each, uint64_t *bytes, ckpt_listing *listing,
               ckpt_error **error)
{
    ckpt_op *op = &each->op;
    ckpt_status status = ckpt_error_copy(op->error, error);

    each->progress.bytes = *bytes + op->listing.entries.count * strlen(each->name);
    if (status == CKPT_OK)
        status = check_page(&each->progress, op, error);
    *bytes = each->progress.bytes;
    if (status == CKPT_OK)
        status = move_entries(&op->listing, each->name, listing, error);
    if (status != CKPT_OK || !op->next_cursor) {
        clear_branch(each);
        return status;
    }
    free(each->cursor);
    op->cursor = each->cursor = op->next_cursor;
    op->next_cursor = NULL;
    ckpt_batch_submit(batch, op);
    return CKPT_OK;
}

/* Adds the trees of `folders`, which are children of the prefix `url`. */
static ckpt_status
list_branches(ckpt_store *store, const char *url, const ckpt_listing *folders,
              ckpt_listing *listing, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_deadline untimed = ckpt_deadline_untimed(deadline);
    branch *branches = calloc(FOLDERS_AT_A_TIME, sizeof *branches);
    ckpt_status status = branches ? CKPT_OK : ckpt_no_memory(error);
    size_t count = folders->entries.count;
    uint64_t bytes = 0;
    ckpt_batch batch;

    ckpt_batch_init(&batch, store);
    for (size_t next = 0; status == CKPT_OK && (next < count || batch.outstanding > 0);) {
        ckpt_op *ended;

        if (next < count && batch.outstanding < FOLDERS_AT_A_TIME) {
            branch *spare = branches;

            while (spare->name)
                spare++;
            status = start_branch(&batch, url, folders->entries.items[next++].name, spare, deadline,
                                  error);
        } else if ((status = ckpt_batch_next(&batch, &untimed, &ended, error)) == CKPT_OK) {
            status = advance_branch(&batch, ended->context, &bytes, listing, error);
        }
    }
    ckpt_batch_destroy(&batch);
    for (size_t i = 0; branches && i < FOLDERS_AT_A_TIME; i++)
        clear_branch(&branches[i]);
    free(branches);
    return status;
}

/* How many subfolders the page reaches, if one has folders of its own, as a job does. Else 0. */
static size_t
count_jobs(const ckpt_listing *page)
{
    const char *last = "";
    bool is_nested = false;
    size_t count = 0;

    for (size_t i = 0; i < page->entries.count; i++) {
        const char *name = page->entries.items[i].name;
        const char *slash = strchr(name, '/');
        if (!slash)
            continue;

        is_nested |= strchr(slash + 1, '/') != NULL;
        count += strncmp(name, last, (size_t)(slash + 1 - name)) != 0;
        last = name;
    }
    return is_nested ? count : 0;
}

/* Moves the objects among `children` to `listing`, and leaves the folders. */
static ckpt_status
move_objects(ckpt_listing *children, ckpt_listing *listing, ckpt_error **error)
{
    ckpt_entry *entries = children->entries.items;

    for (size_t i = children->entries.count; i-- > 0;) {
        if (ckpt_ends_with(entries[i].name, "/"))
            continue;

        ckpt_entry *entry = ckpt_array_push(&listing->entries);
        if (!entry)
            return ckpt_no_memory(error);
        *entry = entries[i];
        entries[i] = entries[--children->entries.count];
    }
    return CKPT_OK;
}

/* If that saves round trips, lists the tree of `first` anew by subfolder, and sets *is_done. Like
 * any listing, it shows each object that exists throughout, and a job's keys in their order. */
static ckpt_status
list_by_subfolder(ckpt_store *store, const ckpt_op *first, ckpt_listing *listing,
                  const ckpt_deadline *deadline, bool *is_done, ckpt_error **error)
{
    bool is_long_tree = first->kind == CKPT_OP_LIST && first->recursive && first->next_cursor &&
                        ckpt_ends_with(first->url, "/") && ckpt_store_traits(first->url).remote;
    size_t in_page = is_long_tree ? count_jobs(&first->listing) : 0;

    if (in_page == 0 || in_page > MAX_FOLDERS_IN_PAGE)
        return CKPT_OK;

    ckpt_op children = {.kind = CKPT_OP_LIST, .url = first->url};
    ckpt_status status = ckpt_store_run(store, &children, deadline, error);
    size_t folders = 0;

    for (size_t i = 0; i < children.listing.entries.count; i++)
        folders += ckpt_ends_with(children.listing.entries.items[i].name, "/");
    *is_done = status == CKPT_OK && !children.next_cursor &&
               folders >= ckpt_max(MIN_PAGES * in_page, MAX_FOLDERS_IN_PAGE);
    if (*is_done) {
        listing->store_time_us = first->listing.store_time_us;
        status = move_objects(&children.listing, listing, error);
    }
    if (*is_done && status == CKPT_OK)
        status = list_branches(store, first->url, &children.listing, listing, deadline, error);
    ckpt_op_clear(&children);
    return status;
}

ckpt_status
ckpt_pages_follow(ckpt_store *store, ckpt_op *op, ckpt_listing *listing,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    paging progress = {0};
    bool is_done = false;
    ckpt_status status = ckpt_error_copy(op->error, error);

    if (status == CKPT_OK)
        status = list_by_subfolder(store, op, listing, deadline, &is_done, error);
    while (
        status == CKPT_OK && !is_done && (status = check_page(&progress, op, error)) == CKPT_OK &&
        (status = move_entries(&op->listing, NULL, listing, error)) == CKPT_OK && op->next_cursor)
        status = fetch_next_page(store, op, deadline, error);
    ckpt_buffer_free(&progress.saved_cursor);
    ckpt_listing_sort(listing);
    return status;
}

ckpt_status
ckpt_folder_skip_empty_pages(ckpt_store *store, ckpt_op *op, const ckpt_deadline *deadline,
                             ckpt_error **error)
{
    paging progress = {0};
    ckpt_status status = ckpt_error_copy(op->error, error);

    while (status == CKPT_OK && op->listing.entries.count == 0 && op->next_cursor &&
           (status = check_page(&progress, op, error)) == CKPT_OK)
        status = fetch_next_page(store, op, deadline, error);
    ckpt_buffer_free(&progress.saved_cursor);
    return status;
}
