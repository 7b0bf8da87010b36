#include "checkpoint/format/resolver.h"

#include "checkpoint/catalog/stored.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"
#include "transfer/download.h"

#include <stdlib.h>
#include <string.h>

ckpt_site
ckpt_site_of_job(ckpt_storage *storage)
{
    return (ckpt_site){.storage = storage, .job = storage->job_url};
}

const char *
ckpt_site_pointer(const ckpt_site *site)
{
    return site->folder ? site->folder : CKPT_NO_POINTER;
}

uint32_t
ckpt_site_home(const ckpt_site *site, ckpt_scope scope)
{
    const char *key = ckpt_url_key(scope == CKPT_SCOPE_EXCLUSIVE ? site->folder : site->job);
    const char *job_name = key + strlen(ckpt_url_key(site->job)) - strlen(ckpt_url_name(site->job));

    /* Only from the job's name on: workers may have the same tree mounted elsewhere. */
    return ckpt_crc(0, job_name, strlen(job_name));
}

bool
ckpt_site_shares_store(const ckpt_site *site, const ckpt_site *other)
{
    const char *ours = site->storage->options.endpoint;
    const char *theirs = other->storage->options.endpoint;

    if (!site->job || !other->job || ckpt_url_scheme(site->job) != ckpt_url_scheme(other->job))
        return false;
    return ckpt_url_scheme(site->job) != CKPT_SCHEME_S3 ||
           strcmp(ours ? ours : "", theirs ? theirs : "") == 0;
}

/* For a scope other than exclusive. */
static const char *
folder_of_scope(ckpt_scope scope)
{
    return scope == CKPT_SCOPE_SHARED ? CKPT_SHARED : CKPT_TASK_OWNED;
}

char *
ckpt_site_default_url(const ckpt_site *site, const ckpt_extent *extent)
{
    if (extent->scope == CKPT_SCOPE_EXCLUSIVE)
        return ckpt_url_child(site->folder, extent->name);
    return ckpt_format("%s/%s/%s", site->job, folder_of_scope(extent->scope), extent->name);
}

/* A manifest may send us to another job's state, but not to just any file. */
static bool
is_plausible(const ckpt_site *site, const ckpt_extent *extent, const char *url)
{
    const char *inside = ckpt_url_below(url, site->folder);
    char tail[300];

    (void)snprintf(tail, sizeof tail, "/%s/%s", folder_of_scope(extent->scope), extent->name);
    if (inside)
        return strcmp(inside, extent->name) == 0;
    return extent->scope != CKPT_SCOPE_EXCLUSIVE && ckpt_ends_with(url, tail) &&
           ckpt_url_scheme(url) == ckpt_url_scheme(site->folder);
}

ckpt_status
ckpt_site_url(const ckpt_site *site, const ckpt_extent *extent, char **url, ckpt_error **error)
{
    const ckpt_reference *reference =
        site->manifest ? ckpt_manifest_find(site->manifest, extent) : NULL;

    if (!(extent->scope == CKPT_SCOPE_EXCLUSIVE ? site->folder : site->job)) {
        *url = NULL;
        return ckpt_fail(error, CKPT_INVALID,
                         "the origin has no folder for the state '%s'; give its checkpoint",
                         extent->name);
    }
    if (!reference || !reference->path) {
        *url = ckpt_site_default_url(site, extent);
        return *url ? CKPT_OK : ckpt_no_memory(error);
    }

    ckpt_status status = ckpt_url_follow(site->folder, reference->path, url, error);
    if (status == CKPT_NO_MEMORY || (status == CKPT_OK && is_plausible(site, extent, *url)))
        return status;
    free(*url);
    *url = NULL;
    return ckpt_fail(error, CKPT_DAMAGED, "the manifest of %s has state at '%s', where none can be",
                     site->folder, reference->path);
}

ckpt_status
ckpt_site_locate(const ckpt_site *site, const ckpt_extent *extent, ckpt_place *place,
                 ckpt_error **error)
{
    char *url = NULL;
    ckpt_status status =
        extent->kind == CKPT_HANDLE_INLINE ? CKPT_OK : ckpt_site_url(site, extent, &url, error);

    place->offset = extent->offset;
    place->is_packed = extent->kind == CKPT_HANDLE_PACKED;
    if (!ckpt_text_copy(place->url, sizeof place->url, url ? url : ""))
        status =
            ckpt_fail(error, CKPT_TOO_LARGE, "the URL of the state '%s' is too long", extent->name);
    free(url);
    return status;
}

ckpt_status
ckpt_site_source(const ckpt_site *site, const ckpt_handle *handle, const ckpt_deadline *deadline,
                 ckpt_source *source, ckpt_error **error)
{
    const ckpt_extent *extent = &handle->extent;
    ckpt_status status = ckpt_handle_wait(handle, false, deadline, error);
    char *url = NULL;

    *source = (ckpt_source){.offset = extent->offset, .length = extent->length};
    if (status != CKPT_OK || extent->kind == CKPT_HANDLE_INLINE) {
        source->bytes = handle->payload;
        return status;
    }
    status = ckpt_site_url(site, extent, &url, error);
    source->url = url;
    source->is_packed = extent->kind == CKPT_HANDLE_PACKED;
    source->crcs = ckpt_handle_crcs(handle);
    return status;
}

ckpt_status
ckpt_site_explain(const ckpt_site *site, ckpt_status status, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    bool suspect = status == CKPT_NOT_FOUND || status == CKPT_DAMAGED || status == CKPT_CONFLICT;
    ckpt_status presence = suspect && site->metadata_etag
                               ? ckpt_record_confirm(site->storage->store, site->folder,
                                                     site->metadata_etag, deadline, error)
                               : CKPT_OK;

    if (presence != CKPT_OK)
        return presence;
    return status == CKPT_NOT_FOUND
               ? ckpt_error_wrap(error, CKPT_DAMAGED, "stored state is missing")
               : status;
}

ckpt_status
ckpt_site_read_into(const ckpt_site *site, ckpt_handle *const *handles, size_t count,
                    const ckpt_sink *sink, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_source *sources = calloc(count + 1, sizeof *sources);
    ckpt_status status = sources ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++)
        status = ckpt_site_source(site, handles[i], deadline, &sources[i], error);
    if (status == CKPT_OK)
        status = ckpt_download(site->storage->store, sources, count, sink, deadline, error);
    ckpt_sources_free(sources, count);
    return ckpt_site_explain(site, status, deadline, error);
}

ckpt_status
ckpt_site_discard(const ckpt_site *site, const ckpt_handle *handle, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    char *url = NULL;

    if (handle->extent.kind == CKPT_HANDLE_INLINE || handle->extent.kind == CKPT_HANDLE_PACKED)
        return CKPT_OK;
    if (handle->upload) {
        ckpt_upload_abort(handle->upload);
        ckpt_upload_wait(handle->upload, CKPT_UPLOAD_ENDED, deadline, NULL);
    }
    status = ckpt_site_url(site, &handle->extent, &url, error);
    if (status == CKPT_OK)
        status = ckpt_store_delete(site->storage->store, url, deadline, error);
    free(url);
    return status;
}
