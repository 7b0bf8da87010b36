plugin_libplugin_la_SOURCES += \
	plugin/transfer/checker.c plugin/transfer/checker.h \
	plugin/transfer/copy.c plugin/transfer/copy.h \
	plugin/transfer/download.c plugin/transfer/download.h \
	plugin/transfer/prefetch.c plugin/transfer/prefetch.h \
	plugin/transfer/range.c plugin/transfer/range.h \
	plugin/transfer/relay.c plugin/transfer/relay.h \
	plugin/transfer/span.c plugin/transfer/span.h \
	plugin/transfer/splice.c plugin/transfer/splice.h \
	plugin/transfer/sums.c plugin/transfer/sums.h \
	plugin/transfer/upload/part.c \
	plugin/transfer/upload/probe.c plugin/transfer/upload/probe.h \
	plugin/transfer/upload/resume.c plugin/transfer/upload/resume.h \
	plugin/transfer/upload/state_machine.c plugin/transfer/upload/state_machine.h \
	plugin/transfer/upload/upload.c plugin/transfer/upload/upload.h \
	plugin/transfer/upload/uploader.c \
	plugin/transfer/whole.c plugin/transfer/whole.h \
	plugin/transfer/writer.c plugin/transfer/writer.h
