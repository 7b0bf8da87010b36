/*
 * The input is the `_metadata` of `ckpt save` without its CRC. No entry may lead out of the tree,
 * and writing accepted entries back must give the same bytes.
 */
#include "support/fuzz.h"

#include "cli/tree/format.h"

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

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer stored = fuzz_copy(data, size);
    ckpt_buffer written = {0};

    ckpt_buffer_add_integer(&stored, crc32_gzip_refl(0, data, size), 4);
    ckpt_cursor source = {(const uint8_t *)stored.data, stored.length, false};
    tree_parser parser = {.read = give, .context = &source};
    tree_writer writer = {.write = keep, .context = &written};
    ckpt_status status = tree_parse_header(&parser);

    tree_write_header(&writer, parser.version, parser.total_bytes);
    for (tree_entry entry; status == CKPT_OK && !parser.is_finished &&
                           (status = tree_parse_entry(&parser, &entry)) == CKPT_OK;) {
        REQUIRE(parser.is_finished ? !*entry.path : fuzz_is_plain_path(entry.path));
        REQUIRE(strlen(entry.path) <= TREE_MAX_PATH && parser.depth <= TREE_MAX_DEPTH);
        REQUIRE(entry.kind != TREE_HARD_LINK || fuzz_is_plain_path(entry.payload));
        tree_write_entry(&writer, &entry);
    }
    REQUIRE(status == CKPT_OK
                ? fuzz_same_bytes(written.data, written.length, stored.data, stored.length)
                : parser.fault != NULL);
    tree_parser_free(&parser);
    ckpt_buffer_free(&written);
    ckpt_buffer_free(&stored);
    return 0;
}
