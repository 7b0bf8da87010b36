check_PROGRAMS += test/local_faults/sweep
test_local_faults_sweep_SOURCES = \
	test/local_faults/checkpoints.c \
	test/local_faults/disk.c \
	test/local_faults/heap.c \
	test/local_faults/injector.c test/local_faults/injector.h \
	test/local_faults/records.c \
	test/local_faults/sweep.c test/local_faults/sweep.h \
	test/local_faults/trees.c
test_local_faults_sweep_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(top_srcdir)/test $(CMOCKA_CFLAGS)
test_local_faults_sweep_LDADD = test/support/libsupport.la plugin/libplugin.la
test_local_faults_sweep_LDFLAGS = \
	-Wl,--wrap=load_plugin,--wrap=ckpt_sleep,--wrap=pthread_create,--wrap=XML_ParserCreate \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=strndup,--wrap=free \
	-Wl,--wrap=vasprintf,--wrap=__vasprintf_chk \
	-Wl,--wrap=open64,--wrap=mkostemp64,--wrap=ftruncate64,--wrap=mkdir,--wrap=pwrite64 \
	-Wl,--wrap=fsetxattr,--wrap=fsync,--wrap=fdatasync,--wrap=link,--wrap=rename,--wrap=unlink \
	-Wl,--wrap=rmdir,--wrap=pread64,--wrap=fgetxattr,--wrap=stat64,--wrap=fstat64 \
	-Wl,--wrap=fstatat64,--wrap=flock,--wrap=opendir,--wrap=readdir64

check_PROGRAMS += test/local_faults/hosting
test_local_faults_hosting_SOURCES = \
	test/local_faults/cancel.c \
	test/local_faults/hosting.c test/local_faults/hosting.h \
	test/local_faults/lifetime.c \
	test/local_faults/signals.c
test_local_faults_hosting_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/test $(CMOCKA_CFLAGS)
test_local_faults_hosting_LDADD = test/support/libsupport.la

check_PROGRAMS += test/local_faults/reload
test_local_faults_reload_SOURCES = test/local_faults/reload.c
test_local_faults_reload_CPPFLAGS = $(test_local_faults_hosting_CPPFLAGS) $(CURL_CFLAGS)
test_local_faults_reload_LDADD = test/support/libsupport.la
