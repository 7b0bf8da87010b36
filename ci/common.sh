# shellcheck shell=bash
# Sourced by every script in this folder. It leaves the shell at the top of the source tree.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.tools
cd "$root"

PATH=$PATH:$tools/minio/bin
export AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
# A missing S3 server fails the suites that need it, where a plain `make check` skips them.
export CKPT_TEST_S3=require

say() {
    printf '\n== %s\n' "$*"
}

warn() {
    printf '%s: %s\n' "$0" "$*" >&2
}

fail() {
    warn "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Set $scratch to a new folder that is removed when the script ends.
make_scratch() {
    scratch=$(mktemp -d -t ckpt-XXXXXX)
    # A failed `make distcheck` leaves folders that are read-only.
    trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
}

# configure_in FOLDER [CONFIGURE-OPTION...]
configure_in() {
    local folder=$1
    shift
    [[ -z ${CI:-} ]] || set -- "$@" --enable-werror --enable-assertions
    [[ -x configure ]] || autoreconf --install
    mkdir -p "$folder"
    # Always configure again: ci/setup may have installed what the last run found missing.
    (cd "$folder" && "$root/configure" --quiet "$@")
}

# build_in FOLDER [CONFIGURE-OPTION...]
build_in() {
    configure_in "$@"
    make_in "$1"
}

# make_in FOLDER [TARGET...]
make_in() {
    make --silent --no-print-directory --jobs="$(nproc)" --directory="$1" "${@:2}"
}

# build_project [CONFIGURE-OPTION...]
# Build the tree that the tests and the demonstration share, and set $build to it.
# shellcheck disable=SC2120 # Most callers have no option.
build_project() {
    build=$root/build
    # Autoconf refuses a second build folder once the sources are configured in place.
    [[ ! -f config.status ]] || build=$root
    say "Building in $build"
    build_in "$build" "$@"
}

# Make the release's tarball in $scratch and unpack it there. Set $tarball, $unpacked and $release.
unpack_release() {
    local folder=$root
    release=$(sed -n 's/^AC_INIT(\[ckpt\], \[\([^]]*\)\].*/\1/p' configure.ac)
    unpacked=$scratch/ckpt-$release
    tarball=$unpacked.tar.gz
    if [[ ! -f config.status ]]; then
        folder=$scratch/dist
        configure_in "$folder" --disable-dependency-tracking
    fi
    make_in "$folder" dist
    mv "$folder/${tarball##*/}" "$tarball"
    tar --extract --file="$tarball" --directory="$scratch"
}

# in_folder FOLDER COMMAND...
in_folder() (
    cd "$1"
    "${@:2}"
)

# logged COMMAND...: show its output only if it fails.
logged() {
    local status
    # On the left of ||, a function would go on after an error.
    set +e
    (set -e; "$@") >"$scratch/log" 2>&1 </dev/null
    status=$?
    set -e
    ((status == 0)) || fail "$* failed: $(tail -n 60 "$scratch/log")"
}
