# Unit and fault tests link the plugin's code directly, so it is a library first.
PLUGIN_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/plugin \
	$(CURL_CFLAGS) $(CRYPTO_CFLAGS) $(CJSON_CFLAGS) $(EXPAT_CFLAGS) $(ISAL_CFLAGS) $(ZSTD_CFLAGS)

noinst_LTLIBRARIES += plugin/libplugin.la
plugin_libplugin_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugin_libplugin_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
plugin_libplugin_la_LIBADD = common/libcommon.la \
	$(CURL_LIBS) $(CRYPTO_LIBS) $(CJSON_LIBS) $(EXPAT_LIBS) $(ISAL_LIBS) $(ZSTD_LIBS)
plugin_libplugin_la_SHORTNAME = p
plugin_libplugin_la_SOURCES =
include plugin/abi/local.mk
include plugin/tree/local.mk
include plugin/checkpoint/local.mk
include plugin/objects/local.mk
include plugin/storage/local.mk
include plugin/transfer/local.mk
include plugin/store/local.mk
include plugin/aws/local.mk
include plugin/http/local.mk
include plugin/config/local.mk
include plugin/base/local.mk

# It has threads and an exit handler, so dlclose() must never unmap it.
pkglib_LTLIBRARIES = plugin/ckpt_s3.la
plugin_ckpt_s3_la_SOURCES =
plugin_ckpt_s3_la_LIBADD = plugin/libplugin.la
plugin_ckpt_s3_la_LDFLAGS = -module -avoid-version -shared -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/plugin/abi/exports.map
EXTRA_plugin_ckpt_s3_la_DEPENDENCIES = plugin/abi/exports.map
EXTRA_DIST += plugin/abi/exports.map
