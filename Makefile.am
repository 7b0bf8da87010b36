# One non-recursive build. Each folder adds its own targets in a local.mk.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(top_srcdir)/include -I$(top_srcdir)
AM_CFLAGS = -std=c11 -pthread $(WARNING_CFLAGS)

pkginclude_HEADERS = include/ckpt/plugin.h
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
CLEANFILES =
EXTRA_DIST =

include common/local.mk
include plugin/local.mk
include src/local.mk
include src/jvm/local.mk
include src/python/local.mk
include examples/local.mk
include test/local.mk
include packaging/local.mk
