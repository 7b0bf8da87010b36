check_PROGRAMS += test/cli/load_plugin
test_cli_load_plugin_SOURCES = test/cli/load_plugin.c
test_cli_load_plugin_LDADD = src/host/libckpt.la

# Without -rpath, libtool makes no shared object of a library that is not installed.
check_LTLIBRARIES += test/cli/flawed_plugin.la
test_cli_flawed_plugin_la_SOURCES = test/cli/flawed_plugin.c
test_cli_flawed_plugin_la_LDFLAGS = -module -avoid-version -rpath /nowhere
test_cli_flawed_plugin_la_LIBADD = -ldl

check_LTLIBRARIES += test/cli/watched_syncfs.la
test_cli_watched_syncfs_la_SOURCES = test/cli/watched_syncfs.c
test_cli_watched_syncfs_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_LTLIBRARIES += test/cli/other_machine.la
test_cli_other_machine_la_SOURCES = test/cli/other_machine.c
test_cli_other_machine_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_LTLIBRARIES += test/cli/limited_mount.la
test_cli_limited_mount_la_SOURCES = test/cli/limited_mount.c
test_cli_limited_mount_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_LTLIBRARIES += test/cli/watched_tree.la
test_cli_watched_tree_la_SOURCES = test/cli/watched_tree.c
test_cli_watched_tree_la_LDFLAGS = -module -avoid-version -rpath /nowhere
test_cli_watched_tree_la_LIBADD = -ldl

check_LTLIBRARIES += test/cli/without_md5.la
test_cli_without_md5_la_SOURCES = test/cli/without_md5.c
test_cli_without_md5_la_LDFLAGS = -module -avoid-version -rpath /nowhere
test_cli_without_md5_la_CPPFLAGS = $(AM_CPPFLAGS) $(CRYPTO_CFLAGS)
test_cli_without_md5_la_LIBADD = $(CRYPTO_LIBS) -ldl
