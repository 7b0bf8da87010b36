# What the tarball holds besides the sources of targets. ci/install-check compares it with git's
# list. Name a whole folder only if nothing is built in it, or the tarball would include build
# products.
EXTRA_DIST += CHANGELOG.md LICENSE README.md .ci ci docs \
	packaging/containers packaging/debian packaging/portable \
	.clang-format .clang-tidy .gitignore m4/.gitignore mypy.ini ruff.toml \
	$(srcdir)/test/*/*.py \
	test/bench/crt_peer.c \
	test/cloud/requirements.txt test/examples/requirements.txt test/stores/requirements.txt \
	test/compatibility/stored test/compatibility/v1/commands.txt test/compatibility/v1/include \
	test/flink/cases \
	test/fuzz \
	test/harness/servers \
	test/jvm/kafka-pom.xml \
	test/jvm/java test/jvm/log4j2.properties test/jvm/pom.xml test/jvm/stored \
	test/jvm/suites-pom.xml \
	test/packaging/host.c \
	$(srcdir)/test/simulation/*.sed \
	test/support/isolation.h \
	test/unit/sigv4_answers.json

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} + -o -name '*~' -exec rm -f {} +

mostlyclean-local:
	rm -rf test/jvm/classes

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = packaging/ckpt.pc

# The manual page is these pages, whole and in this order. It relies on little of their structure:
# each starts with a "# " title, and their tables have a "|" at both ends of every row.
# The tarball carries the page, so that only a git clone needs lowdown.
MANUAL_INPUTS = $(srcdir)/packaging/manual-head.md \
	$(srcdir)/docs/command-line.md $(srcdir)/docs/options.md
dist_man1_MANS = packaging/ckpt.1
EXTRA_DIST += packaging/manual-head.md packaging/tables-to-lists.awk
MAINTAINERCLEANFILES = packaging/ckpt.1

# sed drops the empty paragraph after each heading, sets code in bold since terminals have no font C,
# and escapes hyphens, which groff would otherwise print as characters that a shell does not accept.
packaging/ckpt.1: $(MANUAL_INPUTS) $(srcdir)/packaging/tables-to-lists.awk $(srcdir)/configure.ac
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(AWK) -f $(srcdir)/packaging/tables-to-lists.awk $(MANUAL_INPUTS) >$@.md && \
	$(LOWDOWN) -s -Tman --out-no-smarty --nroff-nolinks --parse-no-autolink \
		-M title=CKPT -M section=1 -M source='ckpt $(VERSION)' -M volume='User Commands' \
		-M date="$$(date -u -r $(srcdir)/docs/command-line.md +%F)" -o $@.roff $@.md && \
	sed -e '/^\.S[HS]$$/{N;N;s/\n\.[LP]P$$//;}' \
		-e 's/\\fC/\\fB/g' -e '/^\./!s/\\\{0,1\}-/\\-/g' $@.roff >$@.tmp && \
	rm $@.md $@.roff && mv $@.tmp $@

# Bash finds a completion by the name of its command.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = packaging/completions/ckpt
EXTRA_DIST += packaging/completion.sh
CLEANFILES += packaging/completions/ckpt

# The names of the options come from the rows {"name", AT(field), ...} of the plugin's table.
packaging/completions/ckpt: packaging/completion.sh plugin/config/options.c
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	names=$$(sed -n 's/^ *{"\([^"]*\)", AT(.*/\1/p' $(srcdir)/plugin/config/options.c) && \
	sed "s/@OPTION_NAMES@/$$(echo $$names)/" $(srcdir)/packaging/completion.sh >$@.tmp && \
	mv $@.tmp $@

DOC_PAGES = $(srcdir)/CHANGELOG.md $(srcdir)/docs/*.md $(srcdir)/docs/*.svg

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)'
	$(INSTALL_DATA) $(DOC_PAGES) '$(DESTDIR)$(docdir)'

# Only libtool's own uninstall reads the .la files. Remove them, and uninstall in the hook below.
install-exec-hook:
	rm -f '$(DESTDIR)$(libdir)/libckpt.la' '$(DESTDIR)$(pkglibdir)/ckpt_s3.la'

uninstall-hook:
	rm -f '$(DESTDIR)$(libdir)'/libckpt.so '$(DESTDIR)$(libdir)'/libckpt.so.1 \
		'$(DESTDIR)$(libdir)'/libckpt.so.1.* '$(DESTDIR)$(pkglibdir)/ckpt_s3.so'
	for page in $(DOC_PAGES); do \
		rm -f '$(DESTDIR)$(docdir)'/"$${page##*/}"; \
	done
	for folder in '$(DESTDIR)$(pkglibdir)' '$(DESTDIR)$(pkgincludedir)' '$(DESTDIR)$(docdir)'; do \
		test ! -d "$$folder" || rmdir --ignore-fail-on-non-empty "$$folder"; \
	done
