#!/bin/sh
# Builds the Jaeger that the export tests send spans to, unless it is there already.
# Usage: install-jaeger.sh [DIR]; the program becomes DIR/bin/jaeger-all-in-one.
set -eu

version=v1.75.0
package=github.com/jaegertracing/jaeger/cmd/all-in-one
dir=${1:-/var/cache/mpitrace-test/jaeger}
program=$dir/bin/jaeger-all-in-one
[ -x "$program" ] && exit 0

echo "Building Jaeger $version into $dir; this takes a few minutes." >&2
mkdir -p "$dir/bin"
module=$(mktemp -d)
trap 'rm -rf "$module"' EXIT
cd "$module"
# A module of its own keeps Jaeger's dependencies out of ours.
go mod init jaeger
go get -tool "$package@$version"
# Optimisation and debug information take most of the build's time, and the tests need neither.
CGO_ENABLED=0 go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o "$program.new" "$package"
mv "$program.new" "$program"
