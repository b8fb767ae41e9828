#!/bin/sh
# Wraps dist/boldscope as a portable archive and, where dpkg is at hand, as a .deb.
set -eu
here=packaging/linux
version=$(dist/boldscope/boldscope --version | cut -d ' ' -f 2)

XZ_OPT='-4 --threads=0' tar --create --xz --owner 0 --group 0 --directory dist \
    --file "dist/boldscope-$version-linux-$(uname -m).tar.xz" boldscope
command -v dpkg-deb > /dev/null || exit 0

root=build/deb
rm -rf $root
mkdir -p $root/DEBIAN $root/opt $root/usr/bin
cp --archive --link dist/boldscope $root/opt/
ln -s /opt/boldscope/boldscope $root/usr/bin/boldscope
install -D -m 644 $here/boldscope.desktop $root/usr/share/applications/boldscope.desktop
install -D -m 644 $here/boldscope-mime.xml $root/usr/share/mime/packages/boldscope.xml
install -D -m 644 resources/icons/boldscope.png $root/usr/share/pixmaps/boldscope.png
cat LICENSE resources/NOTICE.md | install -D -m 644 /dev/stdin $root/usr/share/doc/boldscope/copyright
chmod -R u=rwX,go=rX $root

architecture=$(dpkg --print-architecture)
cat > $root/DEBIAN/control <<END
Package: boldscope
Version: $version
Architecture: $architecture
Maintainer: The boldscope authors
Section: science
Priority: optional
Installed-Size: $(du -sk $root | cut -f 1)
Depends: libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)), $(paste -sd , $here/qt-libraries.txt | sed 's/,/, /g')
Description: viewer for resting-state fMRI, with research models
 Shows slices, default mode network signals and scan quality, preprocesses raw
 runs, and runs calibrated models of autism and of dementia severity.
 For research only: it is not a cleared medical device.
END
dpkg-deb --root-owner-group -Zxz -z4 --build $root "dist/boldscope_${version}_$architecture.deb"
