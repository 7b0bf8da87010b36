plugin_libplugin_la_SOURCES += \
	plugin/abi/call.c plugin/abi/call.h \
	plugin/abi/completed_table.c \
	plugin/abi/entry.c \
	plugin/abi/handle_table.c \
	plugin/abi/location_table.c \
	plugin/abi/metadata_table.c \
	plugin/abi/mirror_table.c \
	plugin/abi/objects_table.c \
	plugin/abi/reader_table.c \
	plugin/abi/snapshot_table.c \
	plugin/abi/storage_table.c \
	plugin/abi/stream_table.c \
	plugin/abi/tables.h \
	plugin/abi/tasks_table.c \
	plugin/abi/tree_table.c \
	plugin/abi/unclaimed_table.c
