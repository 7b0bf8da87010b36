plugin_libplugin_la_SOURCES += \
	plugin/storage/conditions.c plugin/storage/conditions.h \
	plugin/storage/storage.c plugin/storage/storage.h
