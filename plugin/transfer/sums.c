#include "transfer/sums.h"

#include "base/digest.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_DOUBLINGS = 40, CRC_DIGITS = 8 };

static void
double_blocks(ckpt_sums *sums)
{
    for (size_t i = 0; i < CKPT_SUMS_BLOCKS / 2; i++)
        sums->crcs[i] =
            ckpt_crc_combine(sums->crcs[2 * i], sums->crcs[2 * i + 1], ckpt_sums_block(sums));
    sums->doublings++;
}

void
ckpt_sums_add(ckpt_sums *sums, const void *data, size_t size)
{
    for (const char *at = data; size > 0;) {
        if (sums->length == CKPT_SUMS_BLOCKS * ckpt_sums_block(sums))
            double_blocks(sums);

        uint64_t within = sums->length % ckpt_sums_block(sums);
        size_t step = ckpt_min(size, ckpt_sums_block(sums) - within);
        uint32_t *crc = &sums->crcs[sums->length / ckpt_sums_block(sums)];

        *crc = ckpt_crc(within ? *crc : 0, at, step);
        sums->length += step;
        at += step;
        size -= step;
    }
}

ckpt_status
ckpt_sums_consume(void *sums, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    (void)position, (void)error;
    ckpt_sums_add(sums, data, size);
    return CKPT_OK;
}

uint32_t
ckpt_sums_total(const ckpt_sums *sums)
{
    uint64_t block = ckpt_sums_block(sums);
    uint32_t crc = 0;

    for (uint64_t at = 0; at < sums->length; at += block)
        crc = ckpt_crc_combine(crc, sums->crcs[at / block], ckpt_min(block, sums->length - at));
    return crc;
}

void
ckpt_sums_render(const ckpt_sums *sums, char label[CKPT_SUMS_LABEL_SIZE])
{
    size_t count = ckpt_pieces(sums->length, ckpt_sums_block(sums));
    uint32_t crcs[CKPT_SUMS_BLOCKS];
    int length = snprintf(label, CKPT_SUMS_LABEL_SIZE, "1:%s:%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":",
                          sums->id, sums->part_bytes, sums->length, ckpt_sums_block(sums));

    for (size_t i = 0; i < count; i++)
        crcs[i] = htonl(sums->crcs[i]);
    ckpt_base64_encode(crcs, count * sizeof *crcs, label + length);
}

/* Reads a number and the colon after it. Gives NULL if either is missing, or `at` is NULL. */
static const char *
scan_field(const char *at, uint64_t *number)
{
    at = at ? ckpt_scan_u64(at, number) : NULL;
    return at && *at == ':' ? at + 1 : NULL;
}

static bool
parse_label(const char *label, ckpt_sums *sums)
{
    uint32_t crcs[CKPT_SUMS_BLOCKS + 1];
    uint64_t block = 0;

    if (!ckpt_starts_with(label, "1:"))
        return false;
    label += strlen("1:");

    size_t id_length = strcspn(label, ":");
    const char *at =
        label[id_length] && id_length <= CKPT_SUMS_ID_DIGITS ? label + id_length + 1 : NULL;
    ckpt_text_copy(sums->id, ckpt_min(id_length + 1, sizeof sums->id), label);
    at = scan_field(scan_field(scan_field(at, &sums->part_bytes), &sums->length), &block);
    while (sums->doublings < MAX_DOUBLINGS && ckpt_sums_block(sums) < block)
        sums->doublings++;
    if (!at || block != ckpt_sums_block(sums) || sums->part_bytes > 5 * CKPT_GIB)
        return false;

    uint64_t count = ckpt_pieces(sums->length, block);
    if (count > CKPT_SUMS_BLOCKS || strlen(at) + 1 != CKPT_BASE64_SIZE(count * sizeof *crcs) ||
        ckpt_base64_decode(at, crcs) < count * sizeof *crcs)
        return false;
    for (size_t i = 0; i < count; i++)
        sums->crcs[i] = ntohl(crcs[i]);
    return true;
}

bool
ckpt_sums_parse(const char *label, ckpt_sums *sums)
{
    *sums = (ckpt_sums){0};
    if (parse_label(label, sums))
        return true;
    *sums = (ckpt_sums){0};
    return false;
}

bool
ckpt_checksum_parse(const char *text, uint32_t *crc, uint64_t *parts)
{
    char digits[CRC_DIGITS + 1];
    uint32_t decoded[2];

    *parts = 0;
    ckpt_text_copy(digits, sizeof digits, text);
    if (strcspn(text, "-") != CRC_DIGITS || ckpt_base64_decode(digits, decoded) < sizeof *crc ||
        (text[CRC_DIGITS] && !ckpt_parse_u64(text + CRC_DIGITS + 1, parts)))
        return false;
    *crc = ntohl(decoded[0]);
    return true;
}
