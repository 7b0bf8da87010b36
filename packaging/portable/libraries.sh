# shellcheck shell=bash disable=SC2154 # ci/common.sh and ci/portable set the variables.
# Builds the libraries that the portable build links in, as static archives under $prefix.
# Each function build_PACKAGE runs in the unpacked source of that Debian package.

declare -A LICENSE_OF=([curl]=COPYING [expat]=COPYING [openssl]=LICENSE.txt)

make_all() {
    make --jobs="$(nproc)" "$@"
}

configure_static() {
    ./configure --build="$(uname -m)-linux-gnu" --host="$host" --prefix="$prefix" \
        --disable-shared --disable-dependency-tracking "$@"
}

# install_archive MODULE VERSION ARCHIVE, for a library whose own rules would install much more.
install_archive() {
    local name=${3##*/lib}
    install -D --mode=644 --target-directory="$prefix/lib" "$3"
    printf '%s\n' "Name: $1" "Description: $1" "Version: $2" "Cflags: -I$prefix/include" \
        "Libs: -L$prefix/lib -l${name%.a}" >"$prefix/lib/pkgconfig/$1.pc"
}

# It loads no provider or engine, since those would bring the system's libcrypto with them. Nor does
# it read the system's openssl.cnf, whose settings are for the system's own, patched OpenSSL.
build_openssl() {
    ./Configure "linux-$arch" --prefix=/nonexistent --libdir=lib --openssldir=/nonexistent \
        -DOPENSSL_TLS_SECURITY_LEVEL=2 enable-ec_nistp_64_gcc_128 \
        no-{shared,dso,engine,module,legacy,tests,ui-console} \
        no-{aria,bf,blake2,camellia,cast,cmp,cms,comp,ct,des,dtls,ec2m,gost,idea,md4,mdc2,ocb} \
        no-{psk,rc2,rc4,rmd160,scrypt,seed,siphash,siv,sm2,sm3,sm4,srp,srtp,ssl3,ts,whirlpool}
    make_all build_libs
    make install_dev DESTDIR="$PWD/staged"
    sed -i "s|/nonexistent|$prefix|" staged/nonexistent/lib/pkgconfig/*.pc
    cp -R staged/nonexistent/. "$prefix"
}

# With no default for the certificates, the plugin looks where each distribution keeps them.
build_curl() {
    local patch
    # These turn the tree into Debian's builds for other TLS libraries.
    for patch in 99_nss 90_gnutls; do
        patch --reverse --strip=1 <"debian/patches/$patch.patch"
    done
    autoreconf --install --force
    configure_static --with-openssl --enable-threaded-resolver --with-random=/dev/urandom \
        --without-{ca-bundle,ca-path,ca-fallback,brotli,libgsasl,libidn2,libpsl,librtmp} \
        --without-{nghttp2,zlib,zstd} \
        --disable-{dict,file,ftp,gopher,imap,ldap,ldaps,mqtt,pop3,rtsp,smb,smtp,telnet,tftp} \
        --disable-{alt-svc,cookies,doh,hsts,manual,mime,netrc,ntlm,ntlm-wb,tls-srp,unix-sockets}
    make_all --directory=lib install
    make --directory=include install
    make install-pkgconfigDATA
}

build_expat() {
    cd expat || return
    autoreconf --install --force
    configure_static --without-{docbook,examples,tests,xmlwf}
    make_all --directory=lib install
    make install-pkgconfigDATA
}

build_cjson() {
    # shellcheck disable=SC2086 # Several flags.
    "$CC" $CFLAGS -DENABLE_LOCALES -c cJSON.c
    "$AR" rcs libcjson.a cJSON.o
    install -D --mode=644 --target-directory="$prefix/include/cjson" cJSON.h
    install_archive libcjson "$version" ./libcjson.a
    sed -i '/^Cflags/s|$| -I'"$prefix"'/include/cjson|' "$prefix/lib/pkgconfig/libcjson.pc"
}

# Only its CRCs. They choose the processor's instructions at run time.
build_libisal() {
    make_all --file=Makefile.unx lib units=crc host_cpu="$arch" lib_name=bin/libisal.a \
        CC="$CC" AR="$AR" "CFLAGS_$CC=$CFLAGS"
    install -D --mode=644 --target-directory="$prefix/include/isa-l" include/crc{,64}.h
    install_archive libisal "$version" bin/libisal.a
}

build_libzstd() {
    make_all --directory=lib libzstd.a ZSTD_LEGACY_SUPPORT=0 ZSTD_LIB_DICTBUILDER=0
    install --mode=644 lib/zstd{,_errors}.h "$prefix/include"
    install_archive libzstd "$version" lib/libzstd.a
}

# build_libraries SOURCES-FOLDER. What was built from the same sources and recipes is kept.
build_libraries() {
    local name version recipe
    recipe=$(cat "$1/used.txt" "${BASH_SOURCE[0]}" && "$CC" --version && echo "$FLAGS $prefix")
    [[ $(cat "$prefix/installed" 2>/dev/null) != "$recipe" ]] || return 0
    rm -rf "$prefix"
    mkdir -p "$prefix"/{include,lib/pkgconfig,licenses}
    for name in cjson libisal libzstd expat openssl curl; do
        say "Building $name for $arch"
        version=$(awk -v name="$name" '$1 == name { print $2 }' "$1/used.txt")
        logged dpkg-source --no-copy --extract "$1/$name"_*.dsc "$scratch/$name"
        cp "$scratch/$name/${LICENSE_OF[$name]:-LICENSE}" "$prefix/licenses/$name.txt"
        logged in_folder "$scratch/$name" "build_$name"
        rm -rf "${scratch:?}/$name"
    done
    rm -f "$prefix"/lib/*.la
    echo "$recipe" >"$prefix/installed"
}
