# What the tarball holds besides the sources of targets. ci/install-check compares it with git's
# list. A whole folder may be named only if nothing is built in it, or its products would go along.
EXTRA_DIST += LICENSE README.md .ci ci docs packaging/debian \
	.clang-format .clang-tidy .gitignore m4/.gitignore mypy.ini ruff.toml \
	$(srcdir)/test/*/*.py \
	test/bench/crt_peer.c \
	test/compatibility/stored test/compatibility/v1/commands.txt test/compatibility/v1/include \
	test/flink/cases \
	test/fuzz \
	test/jvm/java test/jvm/log4j2.properties test/jvm/pom.xml test/jvm/stored \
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

EXTRA_DIST += packaging/ckpt.1.in packaging/manual.awk
if MANUAL
nodist_man1_MANS = packaging/ckpt.1
CLEANFILES += packaging/ckpt.1
packaging/ckpt.1: packaging/ckpt.1.in packaging/manual.awk src/cli/ckpt$(EXEEXT) \
		docs/options.md docs/command-line.md Makefile
	$(AM_V_GEN)$(AWK) -f $(srcdir)/packaging/manual.awk -v ckpt=src/cli/ckpt$(EXEEXT) \
		-v docs=$(srcdir)/docs -v release=$(VERSION) -v docdir='$(docdir)' \
		-v plugindir='$(pkglibdir)' $(srcdir)/packaging/ckpt.1.in >$@.tmp && mv $@.tmp $@
endif

# Bash finds a completion by the name of its command.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = packaging/completions/ckpt
EXTRA_DIST += packaging/completion.sh
CLEANFILES += packaging/completions/ckpt
packaging/completions/ckpt: packaging/completion.sh docs/options.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	names=$$(sed -n '/^| Option |/,/^$$/s/^| `\([^`]*\)`.*/\1/p' $(srcdir)/docs/options.md) && \
	sed "s/@OPTION_NAMES@/$$(echo $$names)/" $(srcdir)/packaging/completion.sh >$@.tmp && \
	mv $@.tmp $@

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)'
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.svg '$(DESTDIR)$(docdir)'

# Nothing reads libtool's .la files but its own uninstall, whose work the hook below does instead.
install-exec-hook:
	rm -f '$(DESTDIR)$(libdir)/libckpt.la' '$(DESTDIR)$(pkglibdir)/ckpt_s3.la'

uninstall-hook:
	rm -f '$(DESTDIR)$(libdir)'/libckpt.so '$(DESTDIR)$(libdir)'/libckpt.so.1 \
		'$(DESTDIR)$(libdir)'/libckpt.so.1.* '$(DESTDIR)$(pkglibdir)/ckpt_s3.so'
	for page in $(srcdir)/docs/*.md $(srcdir)/docs/*.svg; do \
		rm -f '$(DESTDIR)$(docdir)'/"$${page##*/}"; \
	done
	for folder in '$(DESTDIR)$(pkglibdir)' '$(DESTDIR)$(pkgincludedir)' '$(DESTDIR)$(docdir)'; do \
		test ! -d "$$folder" || rmdir --ignore-fail-on-non-empty "$$folder"; \
	done
