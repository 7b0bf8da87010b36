noinst_PROGRAMS += examples/wordcount/wordcount
examples_wordcount_wordcount_SOURCES = \
	examples/wordcount/checkpoint.c examples/wordcount/checkpoint.h \
	examples/wordcount/coordinator.c examples/wordcount/coordinator.h \
	examples/wordcount/counts.c examples/wordcount/counts.h \
	examples/wordcount/main.c \
	examples/wordcount/pool.c examples/wordcount/pool.h \
	examples/wordcount/record.c examples/wordcount/record.h \
	examples/wordcount/separators.c examples/wordcount/separators.h \
	examples/wordcount/settings.c examples/wordcount/settings.h \
	examples/wordcount/storage.c examples/wordcount/storage.h \
	examples/wordcount/worker.c examples/wordcount/worker.h
examples_wordcount_wordcount_LDADD = -ldl

EXTRA_DIST += examples/crash-and-resume examples/go/go.mod examples/go/main.go examples/rust/main.rs
