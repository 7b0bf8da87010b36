check_PROGRAMS += test/simple/simple
test_simple_simple_SOURCES = \
	test/simple/counters.c \
	test/simple/failures.c \
	test/simple/hooks.c \
	test/simple/main.c \
	test/simple/misuse.c \
	test/simple/parts.c \
	test/simple/saves.c \
	test/simple/simple.c test/simple/simple.h
test_simple_simple_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/test
test_simple_simple_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
test_simple_simple_LDADD = src/host/libckpt.la test/support/libsupport.la
test_simple_simple_LDFLAGS = -no-install
