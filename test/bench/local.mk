check_PROGRAMS += test/bench/step
test_bench_step_SOURCES = test/bench/step.c
test_bench_step_LDADD = src/host/libckpt.la

check_PROGRAMS += test/bench/null_store test/bench/one_loop
test_bench_null_store_SOURCES = test/bench/null_store.c
test_bench_null_store_LDADD = -lpthread
test_bench_one_loop_SOURCES = test/bench/one_loop.c
test_bench_one_loop_LDADD = src/host/libckpt.la $(CURL_LIBS) $(ISAL_LIBS)
test_bench_one_loop_CPPFLAGS = $(AM_CPPFLAGS) $(CURL_CFLAGS) $(ISAL_CFLAGS)

check_PROGRAMS += test/bench/random_reads
test_bench_random_reads_SOURCES = test/bench/random_reads.c
test_bench_random_reads_LDADD = src/host/libckpt.la
