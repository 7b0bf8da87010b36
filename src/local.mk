pkginclude_HEADERS += include/ckpt/host.h include/ckpt/job.h

lib_LTLIBRARIES += src/host/libckpt.la
src_host_libckpt_la_SOURCES = \
	src/host/job.c src/host/job.h \
	src/host/load.c \
	src/host/restore.c \
	src/host/result.c src/host/result.h \
	src/host/save.c \
	src/host/task.c src/host/task.h
src_host_libckpt_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/src -DCKPT_PLUGIN_DIR='"$(pkglibdir)"'
src_host_libckpt_la_LDFLAGS = -version-info 2:0:1 -no-undefined -export-symbols-regex '^ckpt_'
src_host_libckpt_la_LIBADD = -ldl

noinst_LTLIBRARIES += src/flinkmeta/libflinkmeta.la
src_flinkmeta_libflinkmeta_la_SOURCES = \
	src/flinkmeta/flinkmeta.h \
	src/flinkmeta/input.c src/flinkmeta/input.h \
	src/flinkmeta/parse.c \
	src/flinkmeta/properties.c \
	src/flinkmeta/rewrite.c \
	src/flinkmeta/tags.h \
	src/flinkmeta/utf8.h
src_flinkmeta_libflinkmeta_la_LIBADD = common/libcommon.la

bin_PROGRAMS += src/cli/ckpt
src_cli_ckpt_SOURCES = \
	src/cli/acquire.c \
	src/cli/cp.c \
	src/cli/doctor.c \
	src/cli/du.c \
	src/cli/gc.c \
	src/cli/inspect.c \
	src/cli/latest.c \
	src/cli/ls.c \
	src/cli/main.c \
	src/cli/mirror.c \
	src/cli/prune.c \
	src/cli/restore.c \
	src/cli/rm.c \
	src/cli/save.c \
	src/cli/verbs.h \
	src/cli/verify.c \
	src/cli/base/abilities.c src/cli/base/abilities.h \
	src/cli/base/clock.c src/cli/base/clock.h \
	src/cli/base/command.c src/cli/base/command.h \
	src/cli/base/complete.c src/cli/base/complete.h \
	src/cli/base/failure.c src/cli/base/failure.h \
	src/cli/base/help.c src/cli/base/help.h \
	src/cli/base/interrupt.c src/cli/base/interrupt.h \
	src/cli/base/json.c src/cli/base/json.h \
	src/cli/base/keep.c src/cli/base/keep.h \
	src/cli/base/newest.c src/cli/base/newest.h \
	src/cli/base/operand.c src/cli/base/operand.h \
	src/cli/base/output.c src/cli/base/output.h \
	src/cli/base/plugin.c src/cli/base/plugin.h \
	src/cli/base/prefix.c src/cli/base/prefix.h \
	src/cli/base/progress.c src/cli/base/progress.h \
	src/cli/base/session.c src/cli/base/session.h \
	src/cli/base/stored.c src/cli/base/stored.h \
	src/cli/base/text.c src/cli/base/text.h \
	src/cli/base/url.c src/cli/base/url.h \
	src/cli/doctor/checks.c src/cli/doctor/checks.h \
	src/cli/doctor/cleanup.c src/cli/doctor/cleanup.h \
	src/cli/doctor/diagnosis.c src/cli/doctor/diagnosis.h \
	src/cli/doctor/report.c src/cli/doctor/report.h \
	src/cli/doctor/run.h \
	src/cli/doctor/samples.c src/cli/doctor/samples.h \
	src/cli/du/prometheus.c src/cli/du/prometheus.h \
	src/cli/du/table.c src/cli/du/table.h \
	src/cli/du/usage.c src/cli/du/usage.h \
	src/cli/flink/checkpoint.c src/cli/flink/checkpoint.h \
	src/cli/flink/copy.c src/cli/flink/copy.h \
	src/cli/flink/entropy.c src/cli/flink/entropy.h \
	src/cli/flink/layout.c src/cli/flink/layout.h \
	src/cli/flink/move.c src/cli/flink/move.h \
	src/cli/gc/findings.c src/cli/gc/findings.h \
	src/cli/gc/jobs.c src/cli/gc/jobs.h \
	src/cli/gc/references.c src/cli/gc/references.h \
	src/cli/mirror/copy.c src/cli/mirror/copy.h \
	src/cli/mirror/heirs.c src/cli/mirror/heirs.h \
	src/cli/mirror/jobs.c src/cli/mirror/jobs.h \
	src/cli/mirror/report.c src/cli/mirror/report.h \
	src/cli/mirror/round.c src/cli/mirror/round.h \
	src/cli/verify/audit.c src/cli/verify/audit.h \
	src/cli/verify/deep.c src/cli/verify/deep.h \
	src/cli/verify/inventory.c src/cli/verify/inventory.h \
	src/cli/verify/lookup.c src/cli/verify/lookup.h \
	src/cli/verify/memo.c src/cli/verify/memo.h \
	src/cli/verify/result.c src/cli/verify/result.h
src_cli_ckpt_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/src $(CJSON_CFLAGS) $(CRYPTO_CFLAGS)
src_cli_ckpt_LDADD = src/host/libckpt.la src/flinkmeta/libflinkmeta.la common/libcommon.la \
	$(CJSON_LIBS) $(CRYPTO_LIBS)

# libtool gives no run path for /usr/local/lib, where libckpt is not found until ldconfig has run.
# A path relative to the program serves there, and also when the installed tree is moved.
src_cli_ckpt_LDFLAGS = \
	-Wl,-rpath,'$$ORIGIN'/"$$(realpath -m -s --relative-to='$(bindir)' '$(libdir)')"
