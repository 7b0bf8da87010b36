JAR_INPUTS = \
	src/jvm/java/ckpt/binding/Authorities.java \
	src/jvm/java/ckpt/binding/Call.java \
	src/jvm/java/ckpt/binding/Cancellable.java \
	src/jvm/java/ckpt/binding/CkptException.java \
	src/jvm/java/ckpt/binding/Counters.java \
	src/jvm/java/ckpt/binding/Download.java \
	src/jvm/java/ckpt/binding/Entry.java \
	src/jvm/java/ckpt/binding/Input.java \
	src/jvm/java/ckpt/binding/KeyBox.java \
	src/jvm/java/ckpt/binding/Native.java \
	src/jvm/java/ckpt/binding/NativeCode.java \
	src/jvm/java/ckpt/binding/ObjectStore.java \
	src/jvm/java/ckpt/binding/Output.java \
	src/jvm/java/ckpt/binding/SessionKeys.java \
	src/jvm/java/ckpt/binding/Storage.java \
	src/jvm/java/ckpt/binding/Tasks.java \
	src/jvm/java/ckpt/binding/Upload.java \
	src/jvm/java/ckpt/binding/UploadState.java \
	src/jvm/java/ckpt/binding/package-info.java \
	src/jvm/java/ckpt/flink/Attempts.java \
	src/jvm/java/ckpt/flink/BulkCopyingFileSystem.java \
	src/jvm/java/ckpt/flink/ChangelogStream.java \
	src/jvm/java/ckpt/flink/Disposals.java \
	src/jvm/java/ckpt/flink/Identity.java \
	src/jvm/java/ckpt/flink/InStream.java \
	src/jvm/java/ckpt/flink/Keys.java \
	src/jvm/java/ckpt/flink/MetadataStream.java \
	src/jvm/java/ckpt/flink/Metrics.java \
	src/jvm/java/ckpt/flink/MetricsBridge.java \
	src/jvm/java/ckpt/flink/MetricsMBean.java \
	src/jvm/java/ckpt/flink/OutStream.java \
	src/jvm/java/ckpt/flink/S3AFileSystemFactory.java \
	src/jvm/java/ckpt/flink/S3FileSystem.java \
	src/jvm/java/ckpt/flink/S3FileSystemFactory.java \
	src/jvm/java/ckpt/flink/S3PFileSystemFactory.java \
	src/jvm/java/ckpt/flink/Schemes.java \
	src/jvm/java/ckpt/flink/Security.java \
	src/jvm/java/ckpt/flink/Settings.java \
	src/jvm/java/ckpt/flink/SinkFile.java \
	src/jvm/java/ckpt/flink/SinkFileSerializer.java \
	src/jvm/java/ckpt/flink/SinkStream.java \
	src/jvm/java/ckpt/flink/SinkWriter.java \
	src/jvm/java/ckpt/flink/Status.java \
	src/jvm/java/ckpt/flink/TokenProvider.java \
	src/jvm/java/ckpt/flink/TokenReceiver.java \
	src/jvm/java/ckpt/flink/TokenService.java \
	src/jvm/java/ckpt/flink/Tokens.java \
	src/jvm/java/ckpt/flink/TrustStore.java \
	src/jvm/java/ckpt/flink/package-info.java \
	src/jvm/java/ckpt/samza/CkptSide.java \
	src/jvm/java/ckpt/samza/KafkaSerde.java \
	src/jvm/java/ckpt/samza/KafkaSide.java \
	src/jvm/java/ckpt/samza/Manager.java \
	src/jvm/java/ckpt/samza/Metrics.java \
	src/jvm/java/ckpt/samza/Migrate.java \
	src/jvm/java/ckpt/samza/Migration.java \
	src/jvm/java/ckpt/samza/S3CheckpointManagerFactory.java \
	src/jvm/java/ckpt/samza/Saved.java \
	src/jvm/java/ckpt/samza/Serde.java \
	src/jvm/java/ckpt/samza/Settings.java \
	src/jvm/java/ckpt/samza/Side.java \
	src/jvm/java/ckpt/samza/package-info.java \
	src/jvm/pom.xml \
	src/jvm/resources/META-INF/services/org.apache.flink.core.fs.FileSystemFactory \
	src/jvm/resources/META-INF/services/org.apache.flink.core.security.token.DelegationTokenProvider \
	src/jvm/resources/META-INF/services/org.apache.flink.core.security.token.DelegationTokenReceiver \
	src/jvm/resources/META-INF/services/org.apache.flink.metrics.reporter.MetricReporterFactory
EXTRA_DIST += $(JAR_INPUTS)

if JVM
# Both jars carry this and the plugin, so it is not installed; -rpath has libtool link it even so.
noinst_LTLIBRARIES += src/jvm/ckpt_jni.la
src_jvm_ckpt_jni_la_SOURCES = src/host/load.c \
	src/jvm/jni/authorities.c src/jvm/jni/keys.c \
	src/jvm/jni/binding.c src/jvm/jni/binding.h src/jvm/jni/objects.c src/jvm/jni/tasks.c \
	src/jvm/jni/unclaimed.c src/jvm/jni/uploads.c
src_jvm_ckpt_jni_la_CPPFLAGS = $(src_host_libckpt_la_CPPFLAGS) -I$(top_srcdir)/src $(JNI_CPPFLAGS)
src_jvm_ckpt_jni_la_LDFLAGS = -module -avoid-version -rpath $(pkglibdir) -Wl,-z,nodelete \
	-export-symbols-regex '^Java_'
src_jvm_ckpt_jni_la_LIBADD = src/flinkmeta/libflinkmeta.la -ldl

JAR_FOLDER = src/jvm/target
JAR_NATIVE = $(JAR_FOLDER)/native/linux-$(host_cpu)
jardir = $(pkglibdir)
jar_DATA = $(JAR_FOLDER)/ckpt-flink.jar $(JAR_FOLDER)/ckpt-samza.jar

# One run of Maven makes both.
$(JAR_FOLDER)/ckpt-samza.jar: $(JAR_FOLDER)/ckpt-flink.jar ;
$(JAR_FOLDER)/ckpt-flink.jar: $(JAR_INPUTS) src/jvm/ckpt_jni.la plugin/ckpt_s3.la
	$(AM_V_GEN)rm -rf $(JAR_FOLDER) && $(MKDIR_P) $(JAR_NATIVE) && \
	cp src/jvm/.libs/ckpt_jni.so plugin/.libs/ckpt_s3.so $(JAR_NATIVE) && \
	$(MVN) --batch-mode --quiet --file $(srcdir)/src/jvm/pom.xml $(MVN_FLAGS) \
		-Drevision=$(VERSION) -Dckpt.build='$(abs_builddir)/$(JAR_FOLDER)' compile

clean-local:
	rm -rf $(JAR_FOLDER)
endif
