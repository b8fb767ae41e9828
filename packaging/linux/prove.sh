#!/bin/sh
# Installs the .deb in a new Debian root that has no Python, uses it there as an ordinary user
# with no network but loopback, and removes it. Run as root: prove.sh PACKAGE.deb DATA-FOLDER NEW-FOLDER [MIRROR]
set -eu
package=$1 data=$(realpath "$2") root=$(realpath "$3")
debootstrap --variant=minbase --include=xvfb,xauth,dcmtk bookworm "$root" ${4:+"$4"} > /dev/null
cp "$package" "$root/boldscope.deb"
cp "$(dirname "$0")/prove-as-user.sh" "$root/"
mkdir "$root/data"

# The mounts live in a namespace of their own, so they end with the command.
inside() {
    isolation=$1
    shift
    # shellcheck disable=SC2016
    unshare --mount ${isolation:+"$isolation"} sh -ec '
        root=$1 data=$2
        [ -z "$3" ] || ip link set lo up
        shift 3
        mount -t proc proc "$root/proc"
        mount -t tmpfs shm "$root/dev/shm"
        mount --bind -o ro "$data" "$root/data"
        exec chroot "$root" env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
    ' sh "$root" "$data" "$isolation" "$@"
}

inside "" apt-get install -qq --no-install-recommends /boldscope.deb > /dev/null
inside "" useradd --create-home reader
inside "" sh -c '! command -v python3'
inside --net su - reader -c 'sh /prove-as-user.sh'

before=$(find "$root/home/reader" -type f | sort)
inside "" apt-get purge -qq boldscope > /dev/null
test ! -e "$root/opt/boldscope"
test "$(find "$root/home/reader" -type f | sort)" = "$before"
echo "Proved. The pictures and the report are in $root/home/reader."
