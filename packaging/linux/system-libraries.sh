#!/bin/sh
# Installs what Qt needs from the system, and any further packages named, or says what is missing.
set -eu
if [ "$(uname)" != Linux ]; then
    [ $# = 0 ] || echo "This needs your system's equivalents of these Debian packages: $*" >&2
    exit 0
fi
wanted="$(xargs < "$(dirname "$0")/qt-libraries.txt") $*"

if ! command -v dpkg-query > /dev/null; then
    echo "This needs your distribution's equivalents of these Debian packages: $wanted" >&2
    exit 0
fi
missing=
for package in $wanted; do
    # Newer releases add t64 to some names.
    dpkg-query --show --showformat '${Status}\n' "$package" "${package}t64" 2> /dev/null \
        | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
if [ "$(id -u)" != 0 ]; then
    echo "System packages are missing. Install them with: sudo apt-get install$missing" >&2
    exit 1
fi
echo "Installing$missing" >&2
apt-get update -qq
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing > /dev/null
