#!/bin/sh
# Wraps dist/boldscope.app as a disk image, beside a link to drag it onto.
set -eu
version=$(dist/boldscope/boldscope --version | cut -d ' ' -f 2)
stage=build/dmg
rm -rf $stage
mkdir -p $stage
ditto dist/boldscope.app $stage/boldscope.app
ln -s /Applications $stage/Applications
cp LICENSE resources/NOTICE.md $stage/
hdiutil create -ov -format ULMO -volname boldscope -srcfolder $stage \
    "dist/boldscope-$version-macos-$(uname -m).dmg"
