plugin_libplugin_la_SOURCES += \
	plugin/objects/envelope.c plugin/objects/envelope.h \
	plugin/objects/objects.c plugin/objects/objects.h \
	plugin/objects/output.c plugin/objects/output.h \
	plugin/objects/resumable.c plugin/objects/resumable.h
