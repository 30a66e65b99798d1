#!/usr/bin/env bash
# Unpacks the Prometheus, promtool and node exporter that the tests of metrics use into DIR/usr/bin, and installs nothing.
# They are Debian 13's: Prometheus takes OTLP from 2.47, and Debian 12 and conda-forge have older ones.
# Usage: install-prometheus.sh DIR
set -euo pipefail
dir=$1
[[ -x $dir/usr/bin/prometheus ]] && exit 0

echo "Unpacking Debian's Prometheus into $dir." >&2
mkdir -p "$dir"
state=$(mktemp -d "$dir/apt.XXXXXX")
trap 'rm -rf "$state"' EXIT
cd "$state"
mkdir -p {lists,archives}/partial
# With a state of its own, apt leaves this machine's lists alone. The mirror is this machine's.
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E '/debian/?$' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State="$state"
	-o Dir::State::status=/dev/null -o Dir::Cache="$state" -o Debug::NoLocking=1 -o Acquire::Languages=none
	-o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" download prometheus promtool prometheus-node-exporter
for package in *.deb; do dpkg -x "$package" root; done
mv -T root/usr "$dir/usr"
