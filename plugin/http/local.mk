plugin_libplugin_la_SOURCES += \
	plugin/http/attempt.c plugin/http/attempt.h \
	plugin/http/client.c plugin/http/client.h \
	plugin/http/fetch.c plugin/http/fetch.h \
	plugin/http/fields.c plugin/http/fields.h \
	plugin/http/lifecycle.c plugin/http/lifecycle.h \
	plugin/http/loop.c plugin/http/loop.h \
	plugin/http/offload.c plugin/http/offload.h \
	plugin/http/pace.c plugin/http/pace.h \
	plugin/http/poller.c plugin/http/poller.h \
	plugin/http/request.h \
	plugin/http/schedule.c plugin/http/schedule.h \
	plugin/http/trust.c plugin/http/trust.h \
	plugin/http/watch.c plugin/http/watch.h
