check_LTLIBRARIES += test/support/libsupport.la
test_support_libsupport_la_SOURCES = \
	test/support/abi.c test/support/abi.h \
	test/support/bytes.c test/support/bytes.h \
	test/support/capability.c test/support/capability.h \
	test/support/endpoint.c test/support/endpoint.h \
	test/support/findings.c test/support/findings.h \
	test/support/fixture.c test/support/fixture.h \
	test/support/host.h test/support/host_read.c test/support/host_write.c \
	test/support/inspector.c test/support/inspector.h \
	test/support/inspector_file.c test/support/inspector_s3.c \
	test/support/objects.c test/support/objects.h \
	test/support/process.c test/support/process.h \
	test/support/proxy.c test/support/proxy.h \
	test/support/race.c test/support/race.h \
	test/support/runner.c test/support/runner.h \
	test/support/tasks.c test/support/tasks.h
test_support_libsupport_la_CPPFLAGS = $(AM_CPPFLAGS) $(TEST_SOURCE_DIR_FLAG)
test_support_libsupport_la_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS) $(CURL_CFLAGS)
test_support_libsupport_la_LIBADD = $(CMOCKA_LIBS) $(CURL_LIBS) -ldl

check_PROGRAMS += test/conformance/conformance
test_conformance_conformance_SOURCES = \
	test/conformance/bad_input.c \
	test/conformance/budget.c \
	test/conformance/claims.c \
	test/conformance/collect.c \
	test/conformance/commit.c \
	test/conformance/conformance.h \
	test/conformance/contract.c \
	test/conformance/copies.c \
	test/conformance/damage.c \
	test/conformance/deadlines.c \
	test/conformance/declare.c \
	test/conformance/digests.c \
	test/conformance/dispose.c \
	test/conformance/duplicates.c \
	test/conformance/error_details.c \
	test/conformance/fencing.c \
	test/conformance/guest.c \
	test/conformance/handles.c \
	test/conformance/inline_only.c \
	test/conformance/inquiries.c \
	test/conformance/large.c \
	test/conformance/latest.c \
	test/conformance/libs3.c \
	test/conformance/list.c \
	test/conformance/main.c \
	test/conformance/monitoring.c \
	test/conformance/object_reads.c \
	test/conformance/objects.c \
	test/conformance/outputs.c \
	test/conformance/packing.c \
	test/conformance/pointers.c \
	test/conformance/races.c \
	test/conformance/read_into.c \
	test/conformance/readers.c \
	test/conformance/prune.c \
	test/conformance/reclaim.c \
	test/conformance/resumable.c \
	test/conformance/retention.c \
	test/conformance/reuse.c \
	test/conformance/round_trips.c \
	test/conformance/safeguards.c \
	test/conformance/savepoints.c \
	test/conformance/scale.c \
	test/conformance/settling.c \
	test/conformance/small_blocks.c \
	test/conformance/snapshots.c \
	test/conformance/steady.c \
	test/conformance/streams.c \
	test/conformance/task_owned.c \
	test/conformance/tasks.c \
	test/conformance/trees.c \
	test/conformance/unclaimed.c \
	test/conformance/usage.c \
	test/conformance/workers.c
test_conformance_conformance_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/test
test_conformance_conformance_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
test_conformance_conformance_LDADD = test/support/libsupport.la $(LIBS3_LIBS)
