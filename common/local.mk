# Helpers that both the plugin and its hosts link. Each gets its own hidden copy.
noinst_LTLIBRARIES += common/libcommon.la
common_libcommon_la_CPPFLAGS = $(AM_CPPFLAGS) $(CRYPTO_CFLAGS)
common_libcommon_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
common_libcommon_la_LIBADD = $(CRYPTO_LIBS)
common_libcommon_la_SOURCES = \
	common/escape.c common/escape.h \
	common/quantity.c common/quantity.h \
	common/slip.c common/slip.h \
	common/utf8.c common/utf8.h \
	common/volume.c common/volume.h
