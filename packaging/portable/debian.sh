# shellcheck shell=bash disable=SC2154 # ci/common.sh sets the variables.
# Downloads from Debian 12 through this machine's mirror, apart from the machine's own packages.

SUITE=bookworm
PINS=$root/packaging/portable/sources.txt

# open_archive FOLDER deb|deb-src DEBIAN-ARCHITECTURE
# Point apt at lists of its own in FOLDER, and at a system with nothing installed.
open_archive() {
    local folder=$1 type=$2 label suite mirror
    mkdir -p "$folder"/{lists/partial,cache/archives/partial,none}
    : >"$folder/status"
    for label in Debian Debian-Security; do
        suite=$SUITE
        [[ $label == Debian ]] || suite+=-security
        # shellcheck disable=SC2016 # apt expands it.
        mirror=$(apt-get indextargets --format '$(REPO_URI)' "Label: $label" | sed -n 1p)
        [[ -n $mirror ]] || fail "apt knows no $label mirror; this needs Debian, after apt-get update"
        echo "$type $mirror $suite main"
    done >"$folder/sources.list"
    apt_options=(
        -qq -o "APT::Architecture=$3" -o "APT::Architectures=$3" -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::Etc::SourceList=$folder/sources.list" -o "Dir::Etc::SourceParts=$folder/none"
        -o "Dir::State::Lists=$folder/lists" -o "Dir::State::Status=$folder/status"
        -o "Dir::Cache=$folder/cache"
    )
    apt-get "${apt_options[@]}" update --error-on=any
}

pins() {
    grep -v '^#' "$PINS"
}

# pin_of DSC-FILE
pin_of() {
    local fields
    fields=$(awk '/^(Source|Version): / && !seen[$1]++ { printf "%s ", $2 }' "$1")
    echo "$fields$(sha256sum <"$1" | cut -d' ' -f1)"
}

# download_source PACKAGE[=VERSION], into the current folder
download_source() {
    apt-get "${apt_options[@]}" source --only-source --download-only "$1" >/dev/null
}

# download_sources FOLDER: fetch the pinned sources, and list what was fetched in FOLDER/used.txt.
download_sources() (
    local name version checksum
    ! cmp -s "$PINS" "$1/installed.txt" || return 0
    say "Downloading the libraries' sources into $1"
    rm -rf "$1"
    open_archive "$1/apt" deb-src amd64
    cd "$1" || return
    while read -r name version checksum; do
        # Debian removes a version once a fix replaces it. apt checks the successor's signature.
        if [[ $(apt-cache "${apt_options[@]}" madison "$name") != *" $version | "* ]]; then
            warn "Debian has replaced $name $version; using its successor. Run ci/portable --update."
            download_source "$name"
        else
            download_source "$name=$version"
            [[ $(pin_of "$name"_*.dsc) == "$name $version $checksum" ]] ||
                fail "the source of $name $version does not have the checksum in $PINS"
        fi
        pin_of "$name"_*.dsc >>used.txt
    done < <(pins)
    rm -rf apt
    cp "$PINS" installed.txt
)

# update_pins EMPTY-FOLDER
update_pins() (
    local name
    open_archive "$1/apt" deb-src amd64
    cd "$1" || return
    grep '^#' "$PINS" >pins
    for name in $(pins | cut -d' ' -f1); do
        download_source "$name"
        pin_of "$name"_*.dsc >>pins
    done
    cp pins "$PINS"
)
