# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the checkout, and finds what setup.sh installs.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

if ((EUID == 0)); then
	: "${MPITRACE_TEST_TOOLS:=/var/cache/mpitrace-test}"
else
	: "${MPITRACE_TEST_TOOLS:=${XDG_CACHE_HOME:-$HOME/.cache}/mpitrace-test}"
fi
export MPITRACE_TEST_TOOLS
export PATH=$PATH:/usr/sbin:/sbin:/usr/local/go/bin:$MPITRACE_TEST_TOOLS/lint/bin

# Where the machine has no MPI of its own, conda-forge's stands in, with the machine's compiler.
if ! command -v mpicc >/dev/null; then
	export PATH=$PATH:$MPITRACE_TEST_TOOLS/ompi5/bin OMPI_CC=cc
fi

# The product is built with -trimpath. Doing the same everywhere compiles each package once.
export GOFLAGS="-trimpath ${GOFLAGS:-}"
