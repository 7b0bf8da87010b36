/* Checksums, part sizes and back-off. */
#include "unit.h"

#include "base/clock.h"
#include "base/crc.h"
#include "transfer/upload/upload.h"

static void
the_crc_is_castagnolis(void **state)
{
    (void)state;
    assert_int_equal(ckpt_crc(0, "123456789", 9), 0xe3069283);
    assert_int_equal(ckpt_crc(ckpt_crc(0, "1234", 4), "56789", 5), 0xe3069283);
    assert_int_equal(ckpt_crc(0, "", 0), 0);
}

static void
block_crcs_join_to_the_crc_of_the_whole(void **state)
{
    static uint8_t data[3 * CKPT_BLOCK_BYTES + 77];
    static const size_t lengths[] = {0, 1, CKPT_BLOCK_BYTES, CKPT_BLOCK_BYTES + 1, sizeof data};
    static uint32_t crcs[4 << CKPT_MAX_HALVINGS];

    (void)state;
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i * i >> 7);
    for (size_t i = 0; i < CKPT_COUNT(lengths); i++) {
        for (unsigned halvings = 0; halvings <= CKPT_MAX_HALVINGS; halvings++) {
            for (size_t at = 0; at < lengths[i]; at += 300007)
                ckpt_crc_blocks(crcs, halvings, at, data + at, ckpt_min(300007, lengths[i] - at));
            assert_int_equal(ckpt_crc_join(crcs, halvings, 0, lengths[i]),
                             ckpt_crc(0, data, lengths[i]));
        }
    }
}

static void
ten_thousand_parts_hold_over_five_tebibytes(void **state)
{
    ckpt_options options;
    uint64_t total = 0;
    uint64_t bytes;

    (void)state;
    assert_int_equal(ckpt_options_parse(NULL, NULL, &options, NULL), CKPT_OK);
    for (size_t index = 0; index < 10000; index++) {
        assert_int_equal(ckpt_part_size(&options, options.part_bytes, index, &bytes, NULL),
                         CKPT_OK);
        assert_in_range(bytes, 5 * CKPT_MIB, index < 5000 ? 8 * CKPT_MIB : 5 * CKPT_GIB);
        total += bytes;
    }
    assert_true(total > CKPT_GIB * 5 * 1024);
    assert_int_equal(ckpt_part_size(&options, options.part_bytes, 10000, &bytes, NULL),
                     CKPT_TOO_LARGE);
    ckpt_options_clear(&options);
}

static void
back_off_doubles_up_to_a_cap(void **state)
{
    (void)state;
    assert_in_range(ckpt_backoff_ms(1), 12, 25);
    assert_in_range(ckpt_backoff_ms(5), 200, 400);
    assert_in_range(ckpt_backoff_ms(1000), 1600, 3200);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_crc_is_castagnolis),
        cmocka_unit_test(block_crcs_join_to_the_crc_of_the_whole),
        cmocka_unit_test(ten_thousand_parts_hold_over_five_tebibytes),
        cmocka_unit_test(back_off_doubles_up_to_a_cap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
