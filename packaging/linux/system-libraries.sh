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
# Debian starts Orthanc as a service that listens on every address. The tests start their own.
case "$missing " in *" orthanc "*) service=orthanc ;; *) service= ;; esac
if [ "$(id -u)" != 0 ]; then
    installer="apt-get install"
    [ -z "$service" ] || installer="sh $0"
    echo "System packages are missing. Install them with: sudo $installer$missing" >&2
    exit 1
fi
echo "Installing$missing" >&2
apt-get update -qq
if [ -n "$service" ]; then
    # A masked service cannot start while it is installed, and a disabled one does not at boot.
    [ ! -d /run/systemd/system ] || systemctl mask --quiet --runtime $service.service
    trap 'update-rc.d $service disable; invoke-rc.d --quiet $service stop || true' EXIT
fi
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing > /dev/null
