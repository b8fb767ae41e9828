#!/bin/sh
# Runs a Windows command in this repository under Debian 13's Wine, with Windows' builds of Python
# and of every dependency. Needs root, debootstrap and micromamba: wine.sh FOLDER COMMAND...
# FOLDER is set up on first use, and takes about 6 GB.
set -eu
mkdir -p "$1"
root=$(realpath "$1")/root
shift
repository=$(pwd)
python=$root/windows/python

if [ ! -e "$root/usr/bin/wine" ]; then
    [ -e "$root/etc/debian_version" ] || debootstrap --variant=minbase trixie "$root" > /dev/null
    DEBIAN_FRONTEND=noninteractive chroot "$root" \
        apt-get install -qq --no-install-recommends wine wine64 xvfb xauth fonts-liberation \
        fonts-droid-fallback > /dev/null
fi
if [ ! -e "$python/python.exe" ]; then
    # On an earlier Python, Dask waits for ever for a clock as coarse as Windows' own.
    micromamba create --quiet --yes --channel conda-forge --platform win-64 --prefix "$python" \
        python=3.13 poppler
    python3 -m venv "$root/windows/uv"
    "$root/windows/uv/bin/pip" install --quiet uv
fi
if ! cmp -s constraints.txt "$root/windows/constraints.txt"; then
    # Later Qt asks for Windows' own ICU, which Wine lacks.
    sed -E 's/^(PySide6.Essentials|shiboken6)==.*/\1==6.9.3/I' constraints.txt > "$root/windows/pins.txt"
    "$root/windows/uv/bin/uv" pip install --quiet --python "$root/windows/uv/bin/python" \
        --python-platform x86_64-pc-windows-msvc --python-version 3.13 --only-binary :all: \
        --target "$python/Lib/site-packages" --constraint "$root/windows/pins.txt" \
        --requirement pyproject.toml --extra dev
    cp constraints.txt "$root/windows/"
fi

# Wine's own C runtime lacks functions that numpy calls.
install -D -t "$root/root/.wine/drive_c/windows/system32" "$python/ucrtbase.dll"

.venv/bin/python -c "import pathlib, sys; from ml_core.models.pft.weights import write_trunk
write_trunk(pathlib.Path(sys.argv[1]))" "$root/windows/densenet"

# The mounts live in a namespace of their own, so they end with the command.
mkdir -p "$root/src/boldscope"
# shellcheck disable=SC2016
exec unshare --mount sh -ec '
    root=$1 repository=$2
    shift 2
    mount -t proc proc "$root/proc"
    mount --rbind /sys "$root/sys"
    mount --rbind /dev "$root/dev"
    mount --bind "$repository" "$root/src/boldscope"
    [ ! -d ../shared ] || mount --mkdir --bind -o ro ../shared "$root/src/shared"
    # A server that lived on would show the next command these mounts in place of its own.
    stop() { chroot "$root" env -i PATH=/usr/bin HOME=/root wineserver --kill || true; }
    trap stop EXIT
    chroot "$root" env -i --chdir=/src/boldscope PATH=/usr/bin HOME=/root LANG=C.UTF-8 \
        WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;winedbg.exe=d;mscoree=d;mshtml=d" \
        WINEPATH="Z:\\windows\\python;Z:\\windows\\python\\Library\\bin" PYTHONPATH="Z:\\src\\boldscope" \
        BOLDSCOPE_DENSENET="Z:\\windows\\densenet" KMP_AFFINITY=disabled \
        ${OMP_NUM_THREADS:+"OMP_NUM_THREADS=$OMP_NUM_THREADS"} \
        xvfb-run --auto-servernum --server-args="-screen 0 1920x1080x24" wine "$@"
' sh "$root" "$repository" "$@"
