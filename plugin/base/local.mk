plugin_libplugin_la_SOURCES += \
	plugin/base/arena.c plugin/base/arena.h \
	plugin/base/assert.h \
	plugin/base/body.c plugin/base/body.h \
	plugin/base/buffer.c plugin/base/buffer.h \
	plugin/base/clock.c plugin/base/clock.h \
	plugin/base/command.c plugin/base/command.h \
	plugin/base/cpus.c plugin/base/cpus.h \
	plugin/base/crc.c plugin/base/crc.h \
	plugin/base/digest.c plugin/base/digest.h \
	plugin/base/error.c plugin/base/error.h \
	plugin/base/fileio.c plugin/base/fileio.h \
	plugin/base/identity.c plugin/base/identity.h \
	plugin/base/index.c plugin/base/index.h \
	plugin/base/json.c plugin/base/json.h \
	plugin/base/observer.c plugin/base/observer.h \
	plugin/base/parallel.c plugin/base/parallel.h \
	plugin/base/pool.c plugin/base/pool.h \
	plugin/base/process.c plugin/base/process.h \
	plugin/base/spool.c plugin/base/spool.h \
	plugin/base/text.c plugin/base/text.h \
	plugin/base/wait.c plugin/base/wait.h \
	plugin/base/workers.c plugin/base/workers.h
