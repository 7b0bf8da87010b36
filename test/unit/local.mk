# These link the plugin's code, to test what cannot be seen through the ABI.
UNIT_LIBS = plugin/libplugin.la $(CMOCKA_LIBS)

check_PROGRAMS += test/unit/sigv4_test
test_unit_sigv4_test_SOURCES = test/unit/sigv4_test.c test/unit/unit.h
test_unit_sigv4_test_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(CMOCKA_CFLAGS) $(TEST_SOURCE_DIR_FLAG)
test_unit_sigv4_test_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test/unit/parsing_test
test_unit_parsing_test_SOURCES = test/unit/parsing_test.c test/unit/unit.h
test_unit_parsing_test_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(CMOCKA_CFLAGS)
test_unit_parsing_test_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test/unit/limits_test
test_unit_limits_test_SOURCES = test/unit/limits_test.c test/unit/unit.h
test_unit_limits_test_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(CMOCKA_CFLAGS)
test_unit_limits_test_LDADD = $(UNIT_LIBS)
test_unit_limits_test_LDFLAGS = -Wl,--wrap=ckpt_store_submit

check_PROGRAMS += test/unit/arithmetic_test
test_unit_arithmetic_test_SOURCES = test/unit/arithmetic_test.c test/unit/unit.h
test_unit_arithmetic_test_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(CMOCKA_CFLAGS)
test_unit_arithmetic_test_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test/unit/pace_test
test_unit_pace_test_SOURCES = test/unit/pace_test.c test/unit/unit.h
test_unit_pace_test_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(CMOCKA_CFLAGS)
test_unit_pace_test_LDADD = $(UNIT_LIBS)
