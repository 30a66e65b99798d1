#!/bin/sh
# Builds the Jaeger that the export tests send spans to, unless it is there already.
# Usage: install-jaeger.sh [DIR]; the program becomes DIR/bin/jaeger-all-in-one.
set -eu

version=v1.75.0
package=github.com/jaegertracing/jaeger/cmd/all-in-one
dir=${1:-/var/cache/mpitrace-test/jaeger}
program=$dir/bin/jaeger-all-in-one
[ -x "$program" ] && exit 0

echo "Building Jaeger $version into $dir; this takes a minute or two." >&2
mkdir -p "$dir/bin"
module=$(mktemp -d)
trap 'rm -rf "$module"' EXIT
cd "$module"
# A module of its own keeps Jaeger's dependencies out of ours.
go mod init jaeger
go get -tool "$package@$version"
# Half of the packages to compile are a typed interface to Elasticsearch that Jaeger never calls.
client=github.com/elastic/go-elasticsearch/v9
mkdir client
tar -C "$(go list -m -f '{{.Dir}}' "$client")" --exclude typedapi --mode u+w -c . | tar -C client -x
sed -i /typedapi/d client/elasticsearch.go
go mod edit -replace "$client=./client"
# The tests need neither optimisation nor debug information. The standard library is built as for
# mpitrace, so that it is compiled once.
GOGC=400 CGO_ENABLED=0 go build -trimpath -gcflags='all=-N -l -dwarf=false' -gcflags=std= -ldflags='-s -w' -o "$program.new" "$package"
mv "$program.new" "$program"
