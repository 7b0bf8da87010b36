plugin_libplugin_la_SOURCES += \
	plugin/aws/bucket_name.c plugin/aws/bucket_name.h \
	plugin/aws/chain.c plugin/aws/chain.h \
	plugin/aws/credentials.c plugin/aws/credentials.h \
	plugin/aws/endpoint.c plugin/aws/endpoint.h \
	plugin/aws/environment.c plugin/aws/environment.h \
	plugin/aws/key_file.c plugin/aws/key_file.h \
	plugin/aws/profile.c plugin/aws/profile.h \
	plugin/aws/profile_keys.c plugin/aws/profile_keys.h \
	plugin/aws/providers/cache.c plugin/aws/providers/cache.h \
	plugin/aws/providers/container.c \
	plugin/aws/providers/file.c \
	plugin/aws/providers/host.c \
	plugin/aws/providers/instance.c \
	plugin/aws/providers/process.c \
	plugin/aws/providers/provider.c plugin/aws/providers/provider.h \
	plugin/aws/providers/source.c plugin/aws/providers/source.h \
	plugin/aws/providers/sso.c \
	plugin/aws/providers/sso_service.c plugin/aws/providers/sso_service.h \
	plugin/aws/providers/sso_token.c plugin/aws/providers/sso_token.h \
	plugin/aws/providers/sts.c \
	plugin/aws/settings.c plugin/aws/settings.h \
	plugin/aws/sigv4.c plugin/aws/sigv4.h \
	plugin/aws/xml.c plugin/aws/xml.h
