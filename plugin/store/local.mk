plugin_libplugin_la_SOURCES += \
	plugin/store/backend.h \
	plugin/store/batch.c plugin/store/batch.h \
	plugin/store/capabilities.c plugin/store/capabilities.h \
	plugin/store/file/apply.c \
	plugin/store/file/clocks.c plugin/store/file/clocks.h \
	plugin/store/file/file.c plugin/store/file/file.h \
	plugin/store/file/naming.c \
	plugin/store/file/read.c \
	plugin/store/file/task.c plugin/store/file/task.h \
	plugin/store/file/tree.c \
	plugin/store/file/write.c \
	plugin/store/folder.c plugin/store/folder.h \
	plugin/store/memory/memory.c plugin/store/memory/memory.h \
	plugin/store/op.c plugin/store/op.h \
	plugin/store/s3/bucket.c \
	plugin/store/s3/call.c plugin/store/s3/call.h \
	plugin/store/s3/correction.c \
	plugin/store/s3/describe.c \
	plugin/store/s3/document.c plugin/store/s3/document.h \
	plugin/store/s3/failure.c \
	plugin/store/s3/fallback.c \
	plugin/store/s3/inquiry.c \
	plugin/store/s3/integrity.c \
	plugin/store/s3/message.c \
	plugin/store/s3/payload.c \
	plugin/store/s3/read_ahead.c \
	plugin/store/s3/reply.c \
	plugin/store/s3/request.c \
	plugin/store/s3/s3.c plugin/store/s3/s3.h \
	plugin/store/s3/session_keys.c plugin/store/s3/session_keys.h \
	plugin/store/s3/session.c \
	plugin/store/s3/write_behind.c \
	plugin/store/pages.c plugin/store/pages.h \
	plugin/store/scheme.c plugin/store/scheme.h \
	plugin/store/skew.c plugin/store/skew.h \
	plugin/store/store.c plugin/store/store.h \
	plugin/store/url.c plugin/store/url.h
