/*
 * The input is the `_metadata` of `ckpt save` without its CRC. No entry may lead out of the tree,
 * and writing accepted entries back must give the same bytes.
 */
#include "support/fuzz.h"

#include "tree/chunks.h"

#include <isa-l/crc.h>

static ckpt_status
give(void *source, void *buffer, size_t size, size_t *count)
{
    *count = ckpt_min(size, ((ckpt_cursor *)source)->left);
    memcpy(buffer, ckpt_cursor_bytes(source, *count), *count);
    return CKPT_OK;
}

static ckpt_status
keep(void *written, const void *bytes, size_t size)
{
    ckpt_buffer_add(written, bytes, size);
    return CKPT_OK;
}

/* The runs of an accepted list cover the entry, and none is longer than its place in the file. */
static void
check_chunks(const ckpt_tree_entry *entry)
{
    ckpt_chunk_list list;
    uint64_t covered = 0;

    if (ckpt_chunks_decode(entry, &list, NULL) == CKPT_OK) {
        for (const ckpt_chunk_run *run = list.runs.items; run < list.runs.items + list.runs.count;
             run++) {
            uint64_t span = ckpt_chunks_span(&list, run->first, run->count);

            REQUIRE(run->handle->extent.length == span ||
                    run->handle->extent.length <= ckpt_min(span, CKPT_MIB));
            covered += span;
        }
        REQUIRE(covered == entry->attributes.size);
    }
    ckpt_chunks_clear(&list);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer stored = fuzz_copy(data, size);
    ckpt_buffer written = {0};

    ckpt_buffer_add_integer(&stored, crc32_gzip_refl(0, data, size), 4);
    ckpt_cursor source = {(const uint8_t *)stored.data, stored.length, false};
    ckpt_tree_parser parser = {.read = give, .context = &source};
    ckpt_tree_writer writer = {.write = keep, .context = &written};
    ckpt_status status = ckpt_tree_parse_header(&parser);

    ckpt_tree_write_header(&writer, parser.version, parser.total_bytes, parser.meta,
                           parser.meta_size);
    for (ckpt_tree_entry entry; status == CKPT_OK && !parser.is_finished &&
                                (status = ckpt_tree_parse_entry(&parser, &entry)) == CKPT_OK;) {
        REQUIRE(parser.is_finished ? !*entry.path : fuzz_is_plain_path(entry.path));
        REQUIRE(strlen(entry.path) <= TREE_MAX_PATH && parser.depth <= TREE_MAX_DEPTH);
        REQUIRE(entry.kind != TREE_HARD_LINK || fuzz_is_plain_path(entry.payload));
        if (ckpt_tree_has_chunks(&entry))
            check_chunks(&entry);
        ckpt_tree_write_entry(&writer, &entry);
    }
    REQUIRE(status == CKPT_OK
                ? fuzz_same_bytes(written.data, written.length, stored.data, stored.length)
                : parser.fault != NULL);
    ckpt_tree_parser_free(&parser);
    ckpt_buffer_free(&written);
    ckpt_buffer_free(&stored);
    return 0;
}
