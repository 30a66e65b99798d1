#!/usr/bin/env bash
# Makes a relocatable archive, an .rpm and a .deb in dist/. All are linked against glibc 2.28, so that they
# run on old clusters. SYSROOT names such a system root; by default it comes from conda-forge.
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"
umask 022

arch=$(go env GOARCH)
if [[ -z ${SYSROOT:-} ]]; then
	scripts/setup.sh dist
	SYSROOT=$MPITRACE_TEST_TOOLS/sysroot/$(uname -m)-conda-linux-gnu/sysroot
fi
if [[ ! -d $SYSROOT/usr/include ]]; then
	echo "dist: there is no system root at $SYSROOT: install micromamba, or set SYSROOT (/ for this machine's)" >&2
	exit 1
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
compile="--sysroot=$SYSROOT"
link="--sysroot=$SYSROOT -B$SYSROOT/usr/lib64 -L$SYSROOT/usr/lib64 -L$SYSROOT/lib64"
CGO_CFLAGS="-O2 -g $compile" CGO_LDFLAGS=$link \
	make -s install BUILD="$stage/build" DESTDIR="$stage/root" PREFIX=/usr CFLAGS="$compile" LDFLAGS="$link" >/dev/null
read -r _ version < <("$stage/root/usr/bin/mpitrace" --version)

mkdir -p dist
archive=dist/mpitrace-$version-linux-$arch.tar.gz
tar -C "$stage/root" --owner=0 --group=0 --transform "s|^usr|mpitrace-$version|" -czf "$archive" usr
echo "dist: $archive"

gzip -9n "$stage/root/usr/share/man/man1/mpitrace.1"
if command -v rpmbuild >/dev/null; then
	rpmbuild --quiet -bb --nodeps --define "_topdir $stage/rpm" --define "_dbpath $stage/rpm/db" --define "_buildhost localhost" \
		--define "mpitrace_version $version" --define "mpitrace_root $stage/root" packaging/rpm/mpitrace.spec
	for package in "$stage"/rpm/RPMS/*/*.rpm; do
		mv "$package" dist/
		echo "dist: dist/${package##*/}"
	done
else
	echo "dist: without rpmbuild there is no .rpm" >&2
fi

if ! command -v dpkg-deb >/dev/null; then
	echo "dist: without dpkg-deb there is no .deb" >&2
	exit 0
fi
mv "$stage/root/usr/share/zsh/"{site-functions,vendor-completions}
mv "$stage/root/usr/share/doc/mpitrace/"{LICENSE,copyright}
mkdir "$stage/root/DEBIAN"
cat >"$stage/root/DEBIAN/control" <<CONTROL
Package: mpitrace
Version: $version
Architecture: $arch
Maintainer: The mpitrace project
Installed-Size: $(du -sk "$stage/root/usr" | cut -f1)
Depends: libc6 (>= 2.28)
Section: science
Priority: optional
Description: flight recorder for MPI jobs
 Records an unmodified MPI job, and explains why it hangs or runs slowly.
CONTROL
package=dist/mpitrace_${version}_$arch.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$stage/root" "$package" >/dev/null
echo "dist: $package"
