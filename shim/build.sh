#!/bin/sh
# Builds one of the two libraries for ranks, from the top of the module:
#
#   shim/build.sh FOLDER/libmpitrace-preload.so | FOLDER/libmpitrace-shim.so
#
# It heeds GO, CC, CFLAGS and LDFLAGS. A running job may have the old library mapped, so that is
# replaced and not written over.
set -eu
library=$1
mkdir -p "$(dirname "$library")"

case $library in
*-preload.so)
	# shellcheck disable=SC2086 # each variable holds several words
	${CC:-cc} -O2 -Wall -Wextra ${CFLAGS:-} -shared -fPIC -Wl,--version-script=shim/preload/exports.map \
		shim/preload/*.c ${LDFLAGS:-} -ldl -o "$library.new"
	mv "$library.new" "$library"
	;;
*-shim.so)
	CGO_ENABLED=1 CGO_CFLAGS="-O2 -g ${CFLAGS:-}" CGO_LDFLAGS="-O2 -g ${CFLAGS:-} ${LDFLAGS:-}" \
		"${GO:-go}" build -trimpath -buildvcs=false -buildmode=c-shared \
		-ldflags="-extldflags \"-fuse-ld=bfd -T '$PWD/shim/rank/runtime.ld'\"" -o "$library" ./shim/rank
	rm -f "${library%.so}.h"
	;;
*)
	echo "$0: there is no library $library" >&2
	exit 2
	;;
esac
