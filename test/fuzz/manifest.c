/*
 * The input is a manifest without its closing CRC. An accepted manifest must survive being written
 * and read again, and each handle must resolve to a plain URL that ends in its own name.
 */
#include "support/fuzz.h"

#include "base/crc.h"
#include "checkpoint/format/resolver.h"
#include "store/scheme.h"

#include <string.h>

static void
require_same_handle(const ckpt_handle *a, const ckpt_handle *b)
{
    REQUIRE(a->extent.kind == b->extent.kind && a->extent.scope == b->extent.scope);
    REQUIRE(a->extent.home == b->extent.home && strcmp(a->extent.name, b->extent.name) == 0);
    REQUIRE(a->extent.offset == b->extent.offset && a->extent.length == b->extent.length);
    REQUIRE(memcmp(a->payload, b->payload, 4 * ckpt_extent_crc_count(&a->extent)) == 0);
}

static void
require_round_trip(const ckpt_manifest *manifest)
{
    ckpt_buffer text = {0};
    ckpt_manifest again = {0};

    REQUIRE(ckpt_manifest_render(manifest, manifest->token, &text, NULL) == CKPT_OK);
    REQUIRE(ckpt_manifest_parse(text.data, text.length, &again, NULL) == CKPT_OK);
    REQUIRE(again.id == manifest->id && strcmp(again.token, manifest->token) == 0);
    REQUIRE(again.savepoint == manifest->savepoint && again.declared == manifest->declared);
    REQUIRE(strcmp(again.metadata_sha256, manifest->metadata_sha256) == 0);
    require_same_handle(again.metadata, manifest->metadata);

    REQUIRE(again.references.count == manifest->references.count);
    for (size_t i = 0; i < again.references.count; i++) {
        const ckpt_reference *a = &again.references.items[i];
        const ckpt_reference *b = &manifest->references.items[i];

        require_same_handle(a->handle, b->handle);
        REQUIRE(a->path && b->path ? strcmp(a->path, b->path) == 0 : a->path == b->path);
    }
    ckpt_manifest_clear(&again);
    ckpt_buffer_free(&text);
}

static void
require_confinement(const ckpt_manifest *manifest)
{
    const ckpt_resolver resolver = {
        .folder = FUZZ_JOB "/chk-1", .job = FUZZ_JOB, .manifest = manifest};

    for (size_t i = 0; i < manifest->references.count; i++) {
        const ckpt_extent *extent = &manifest->references.items[i].handle->extent;
        ckpt_error *error = NULL;
        char *url = NULL;

        REQUIRE(ckpt_manifest_find(manifest, extent));
        if (fuzz_succeeded(ckpt_resolver_url(&resolver, extent, &url, &error), &error)) {
            REQUIRE(strncmp(url, "mem:", 4) == 0);
            REQUIRE(fuzz_is_plain_path(ckpt_url_place(url)));
            REQUIRE(strcmp(ckpt_url_name(url), extent->name) == 0);
            REQUIRE(extent->scope != CKPT_SCOPE_EXCLUSIVE || ckpt_url_below(url, resolver.folder));
        }
        free(url);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer text = fuzz_copy(data, size);
    ckpt_manifest manifest = {0};
    ckpt_error *error = NULL;

    ckpt_buffer_printf(&text, ",\"crc32c\":\"%08x\"}\n", ckpt_crc(0, data, size));
    if (fuzz_succeeded(ckpt_manifest_parse(text.data, text.length, &manifest, &error), &error)) {
        require_round_trip(&manifest);
        require_confinement(&manifest);
    }
    ckpt_manifest_clear(&manifest);
    ckpt_buffer_free(&text);
    return 0;
}
