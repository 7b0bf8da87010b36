# For ci/fuzz, from the top of the source tree. It stands apart from the main build, since it needs
# clang and other flags, and so that a new target or source file is found without being listed.
CC = clang
OUT = build-fuzz
PACKAGES = libcurl libcrypto libcjson expat libisal libzstd
CPPFLAGS := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPACKAGE_VERSION='"0"' \
	-I. -Iinclude -Iplugin -Isrc \
	$(shell pkg-config --cflags $(PACKAGES))
CFLAGS = -std=c11 -pthread -O1 -gline-tables-only -Wall -Wextra -Wno-missing-field-initializers \
	-fsanitize=address,undefined -fno-sanitize-recover=all
LDLIBS := $(shell pkg-config --libs $(PACKAGES))

# Of src/, only the parsers: the rest is a program.
SOURCES := $(shell find common plugin test/fuzz/support -name '*.c') \
	$(wildcard src/flinkmeta/*.c)
TARGETS := $(basename $(notdir $(wildcard test/fuzz/*.c)))
OBJECTS = $(SOURCES:%.c=$(OUT)/%.o)

$(OUT)/%.o: %.c test/fuzz/fuzz.mk
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(OUT)/parsers.a: $(OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(TARGETS:%=$(OUT)/%): $(OUT)/%: $(OUT)/test/fuzz/%.o $(OUT)/parsers.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

# New inputs go into the first folder, and so stay out of the sources.
run-%: $(OUT)/%
	mkdir -p $<.corpus
	$< -max_total_time=$(DURATION) -max_len=10000 -timeout=20 -malloc_limit_mb=64 \
		-artifact_prefix=$<- $<.corpus test/fuzz/corpus/$* >$<.log 2>&1 || \
		{ tail -n 60 $<.log; exit 1; }
	echo "$*: $$(tail -n 1 $<.log)"

-include $(OBJECTS:.o=.d) $(TARGETS:%=$(OUT)/test/fuzz/%.d)
