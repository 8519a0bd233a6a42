#!/bin/sh
# Runs the installed Maven if it is 3.8 or later, and otherwise a pinned one, which it fetches once.
#   MVNW_URL   where to fetch the archive from; the checksum applies wherever it comes from
#   MVNW_HOME  where to keep it
set -eu

version=3.9.16
sha512=831a8591fe20c8243b1dbe7d71e3244f31d1665b0804b2e825e38cbbe5ce0cafb8338851f90780735568773e0a6cd07bbec107cda0b896b008b861075358b6f6
url=${MVNW_URL:-https://archive.apache.org/dist/maven/maven-3/$version/binaries/apache-maven-$version-bin.tar.gz}
cache=${MVNW_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/exclusive-pool}
maven=$cache/apache-maven-$version

fail() {
    echo "mvnw: $*" >&2
    exit 1
}

if mvn -B --version 2>/dev/null | grep -Eq 'Apache Maven (3\.([89]|[1-9][0-9])|[4-9])\.'; then
    exec mvn "$@"
fi

if [ ! -x "$maven/bin/mvn" ]; then
    echo "mvnw: fetching Maven $version into $cache" >&2
    mkdir -p "$cache"
    work=$(mktemp -d "$cache/download.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' INT TERM
    curl --fail --silent --show-error --location --connect-timeout 30 --output "$work/maven.tar.gz" "$url" ||
        fail "could not fetch Maven with curl. Install Maven 3.8 or later, or set MVNW_URL."
    # Linux has the first, macOS the second.
    actual=$( (sha512sum || shasum -a 512) <"$work/maven.tar.gz" 2>/dev/null | cut -d ' ' -f 1)
    [ "$actual" = "$sha512" ] || fail "the archive has the wrong checksum: expected $sha512, got $actual"
    tar -xzf "$work/maven.tar.gz" -C "$work"
    # Moved in whole, so that an interrupted or simultaneous run never finds half of it.
    mv "$work/apache-maven-$version" "$cache/" 2>/dev/null || [ -x "$maven/bin/mvn" ] || fail "could not write $maven"
    rm -rf "$work"
fi
exec "$maven/bin/mvn" "$@"
