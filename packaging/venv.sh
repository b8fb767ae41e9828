#!/bin/sh
# Leaves a .venv of a supported Python: the one named, or else that of .venv, or else the first found.
set -eu
supported="3.11 3.12 3.13"

version_of() {
    "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2> /dev/null || echo none
}

is_supported() {
    case " $supported " in *" $(version_of "$1") "*) ;; *) return 1 ;; esac
}

if is_supported .venv/bin/python && [ -x .venv/bin/pip ]; then
    [ -n "${1:-}" ] && [ "$(version_of "$1")" != "$(version_of .venv/bin/python)" ] || exit 0
fi
[ -n "${1:-}" ] || set -- python3 python3.13 python3.12 python3.11
for python in "$@"; do
    if is_supported "$python"; then
        echo "Making .venv with Python $(version_of "$python")" >&2
        exec "$python" -m venv --clear .venv
    fi
done
echo "boldscope needs one of Python $supported, and the version of $1 is $(version_of "$1")." >&2
echo "Install one, and name it: make run PYTHON=python3.13" >&2
exit 1
