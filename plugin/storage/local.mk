plugin_libplugin_la_SOURCES += \
	plugin/storage/conditions.c plugin/storage/conditions.h \
	plugin/storage/idle.c plugin/storage/idle.h \
	plugin/storage/storage.c plugin/storage/storage.h
