SIMULATION_WRAPS = -Wl,--wrap=clock_gettime,--wrap=ckpt_random_hex,--wrap=ckpt_store_submit \
	-Wl,--wrap=pthread_cond_wait,--wrap=pthread_cond_timedwait,--wrap=pthread_cond_broadcast \
	-Wl,--wrap=ckpt_workers_new,--wrap=ckpt_workers_post,--wrap=ckpt_workers_withdraw \
	-Wl,--wrap=ckpt_identity_of_self,--wrap=ckpt_identity_has_ended
SIMULATION_LIBS = test/simulation/libsimulation.la plugin/libplugin.la

check_LTLIBRARIES += test/simulation/libsimulation.la
test_simulation_libsimulation_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
test_simulation_libsimulation_la_SOURCES = \
	test/simulation/actors.c test/simulation/actors.h \
	test/simulation/content.c test/simulation/content.h \
	test/simulation/copier.c \
	test/simulation/flink.c test/simulation/flink.h \
	test/simulation/inspector.c test/simulation/inspector.h \
	test/simulation/janitor.c \
	test/simulation/ledger.c test/simulation/ledger.h \
	test/simulation/main.c \
	test/simulation/mishaps.c test/simulation/mishaps.h \
	test/simulation/network.c test/simulation/network.h \
	test/simulation/remover.c \
	test/simulation/restorer.c \
	test/simulation/saver.c \
	test/simulation/scenarios.c test/simulation/scenarios.h \
	test/simulation/tasks.c test/simulation/tasks.h \
	test/simulation/world.c test/simulation/world.h

check_PROGRAMS += test/simulation/simulation
test_simulation_simulation_SOURCES =
test_simulation_simulation_LDADD = $(SIMULATION_LIBS)
test_simulation_simulation_LDFLAGS = $(SIMULATION_WRAPS)

# The same with copies of these sources in place of the library's. mutants.sed gives each safety
# rule in them a switch, so one program serves for all the mutants.
SIMULATION_MUTATED = \
	test/simulation/mutated/acquire.c \
	test/simulation/mutated/claim.c \
	test/simulation/mutated/commit.c \
	test/simulation/mutated/copy.c \
	test/simulation/mutated/dispose.c \
	test/simulation/mutated/expected.c \
	test/simulation/mutated/new_claim.c \
	test/simulation/mutated/placement.c \
	test/simulation/mutated/purge.c \
	test/simulation/mutated/retention.c \
	test/simulation/mutated/reuse.c \
	test/simulation/mutated/seize.c \
	test/simulation/mutated/stored.c \
	test/simulation/mutated/verdict.c \
	test/simulation/mutated/witness.c \
	test/simulation/mutated/write.c
CLEANFILES += $(SIMULATION_MUTATED)
$(SIMULATION_MUTATED): test/simulation/mutants.sed plugin/libplugin.la
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -f $(srcdir)/test/simulation/mutants.sed \
		$(srcdir)/plugin/checkpoint/*/$(@F) >$@.tmp && mv $@.tmp $@

check_PROGRAMS += test/simulation/mutants
test_simulation_mutants_SOURCES = test/simulation/mutant.h
nodist_test_simulation_mutants_SOURCES = $(SIMULATION_MUTATED)
test_simulation_mutants_CPPFLAGS = $(PLUGIN_CPPFLAGS) -include $(srcdir)/test/simulation/mutant.h
test_simulation_mutants_LDADD = $(SIMULATION_LIBS)
test_simulation_mutants_LDFLAGS = $(SIMULATION_WRAPS)
