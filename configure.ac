AC_PREREQ([2.69])
AC_INIT([ckpt], [1.1.0])
AC_CONFIG_SRCDIR([include/ckpt/plugin.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])

dnl CKPT_REQUIRE(VARIABLE, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([CKPT_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [],
  [AC_MSG_ERROR([$2 is missing: on Debian or Ubuntu, install the package $3])])])
CKPT_REQUIRE([CURL], [libcurl >= 7.81], [libcurl4-openssl-dev])
CKPT_REQUIRE([CRYPTO], [libcrypto >= 3.0], [libssl-dev])
CKPT_REQUIRE([CJSON], [libcjson >= 1.7.13], [libcjson-dev])
CKPT_REQUIRE([EXPAT], [expat], [libexpat1-dev])
CKPT_REQUIRE([ISAL], [libisal], [libisal-dev])
CKPT_REQUIRE([ZSTD], [libzstd >= 1.4], [libzstd-dev])

dnl Only the tests need these two, so their absence fails `make check` and not the build.
missing_test_packages=
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [missing_test_packages=libcmocka-dev])
AC_CHECK_LIB([s3], [S3_initialize], [AC_SUBST([LIBS3_LIBS], [-ls3])],
  [missing_test_packages="$missing_test_packages libs3-dev"])
AC_SUBST([MISSING_TEST_PACKAGES], [$missing_test_packages])
AM_CONDITIONAL([CAN_TEST], [test -z "$missing_test_packages"])
AS_IF([test -n "$missing_test_packages"],
  [AC_MSG_WARN([to run the tests, install: $missing_test_packages])])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings"
WARNING_CFLAGS="$WARNING_CFLAGS -Wstrict-prototypes -Wmissing-prototypes"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([assertions],
  [AS_HELP_STRING([--enable-assertions], [abort when an internal invariant fails; for tests])])
AS_IF([test "$enable_assertions" = yes], [AC_DEFINE([CKPT_ASSERTIONS])])

AC_ARG_ENABLE([jvm], [AS_HELP_STRING([--enable-jvm], [build the jars for Flink and Samza])])
AC_ARG_VAR([JAVA_HOME], [the JDK, 11 or later, for --enable-jvm])
AC_ARG_VAR([MVN], [Maven, for --enable-jvm])
AM_CONDITIONAL([JVM], [test "$enable_jvm" = yes])
AS_IF([test "$enable_jvm" = yes], [
  AC_PATH_PROG([MVN], [mvn])
  AS_IF([test -z "$MVN"], [AC_MSG_ERROR([mvn is missing: on Debian or Ubuntu, install the package maven])])
  AC_PATH_PROG([JAVAC], [javac])
  jdk=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$JAVAC")")")}
  AS_IF([test ! -f "$jdk/include/jni.h"], [AC_MSG_ERROR(
    [jni.h is missing: set JAVA_HOME or, on Debian or Ubuntu, install the package default-jdk-headless])])
  AC_SUBST([JNI_CPPFLAGS], ["-isystem $jdk/include -isystem $jdk/include/linux"])
  AS_IF([test "$enable_werror" = yes], [AC_SUBST([MVN_FLAGS], [-Dmaven.compiler.failOnWarning=true])])
])

dnl The tarball has the manual page already.
AC_ARG_VAR([LOWDOWN], [lowdown, which makes the manual page in a git clone])
AC_CHECK_PROG([LOWDOWN], [lowdown], [lowdown])
AS_IF([test -z "$LOWDOWN" && test ! -f "$srcdir/packaging/ckpt.1"],
  [AC_MSG_ERROR([lowdown is missing: on Debian or Ubuntu, install the package lowdown])])
AM_MISSING_PROG([LOWDOWN], [lowdown])

AC_CONFIG_FILES([Makefile packaging/ckpt.pc])
AC_OUTPUT
