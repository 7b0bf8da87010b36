plugin_libplugin_la_SOURCES += \
	plugin/config/config_file.c plugin/config/config_file.h \
	plugin/config/inherit.c plugin/config/inherit.h \
	plugin/config/options.c plugin/config/options.h \
	plugin/config/padding.c plugin/config/padding.h
