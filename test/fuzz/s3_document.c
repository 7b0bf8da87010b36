/*
 * The input is S3's XML. An accepted document must be refused once truncated, and each of its keys
 * must survive both percent-encoding and XML escaping.
 */
#include "support/fuzz.h"

#include "aws/xml.h"
#include "http/fields.h"
#include "store/s3/document.h"

static void
require_round_trip(const char *key, bool percent_encoded)
{
    ckpt_buffer xml = {0};
    ckpt_s3_document document = {0};

    ckpt_buffer_printf(&xml, "<L><EncodingType>%s</EncodingType><Contents><Key>",
                       percent_encoded ? "url" : "");
    if (percent_encoded)
        ckpt_percent_encode(&xml, key, "/");
    else
        ckpt_xml_escape(&xml, key);
    ckpt_buffer_add_text(&xml, "</Key></Contents></L>");
    REQUIRE(ckpt_s3_document_parse(xml.data, xml.length, &document, NULL) == CKPT_OK);
    REQUIRE(document.listing.entries.count == 1);
    REQUIRE(strcmp(document.listing.entries.items[0].name, key) == 0);
    ckpt_s3_document_clear(&document);
    ckpt_buffer_free(&xml);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *xml = (const char *)data;
    ckpt_s3_document document = {0};
    ckpt_error *error = NULL;

    if (fuzz_succeeded(ckpt_s3_document_parse(xml, size, &document, &error), &error)) {
        const char *last = memrchr(xml, '>', size);

        REQUIRE(document.root && (!document.next_cursor || *document.next_cursor));
        for (size_t i = 0; i < document.listing.entries.count; i++) {
            const char *key = document.listing.entries.items[i].name;

            require_round_trip(key, true);
            if (ckpt_xml_can_carry(key))
                require_round_trip(key, false);
        }
        ckpt_s3_document_clear(&document);
        REQUIRE(ckpt_s3_document_parse(xml, (size_t)(last - xml), &document, NULL) == CKPT_DAMAGED);
    }
    ckpt_s3_document_clear(&document);
    return 0;
}
