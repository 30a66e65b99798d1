#!/usr/bin/env bash
# Unpacks Debian's Prometheus, promtool and node exporter into DIR/usr/bin, for the tests of metrics.
# Installing them would start services.
# Usage: install-prometheus.sh DIR
set -euo pipefail
dir=$1
[[ -x $dir/usr/bin/prometheus ]] && exit 0

echo "Unpacking Debian's Prometheus into $dir." >&2
mkdir -p "$dir"
downloads=$(mktemp -d "$dir/apt.XXXXXX")
trap 'rm -rf "$downloads"' EXIT
cd "$downloads"
mapfile -t apart < <(apt-cache pkgnames promtool) # Debian 12 has it inside prometheus
apt-get -qq -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" download prometheus prometheus-node-exporter "${apart[@]}"
for package in *.deb; do dpkg -x "$package" root; done
mv -T root/usr "$dir/usr"
