#!/usr/bin/env bash
# Installs what a make target needs and the machine lacks, and says what that is.
# Debian's packages need root or sudo. conda-forge's need micromamba, and go to $MPITRACE_TEST_TOOLS.
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"

openmpi=(libopenmpi-dev openmpi-bin)
mpich=(libmpich-dev mpich)
lab=(iproute2 nftables ethtool)
programs=(lammps lammps-examples hpcc)
guest=(qemu-system-x86 busybox-static kmod cpio)
cross=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
libraries=(libpetsc-real-dev libhdf5-openmpi-dev libpython3-dev pkg-config)

debian=() # package names
conda=()  # FOLDER:SPEC
jaeger=false
prometheus=false

say() { echo "setup: $*" >&2; }

has() { command -v "$1" >/dev/null; }

has_mpi() { has mpicc && has mpirun; }

can_use_apt() {
	has apt-get || return 1
	((EUID == 0)) || sudo -n true 2>/dev/null || { [[ -t 0 ]] && has sudo && sudo -v; }
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

choose() {
	case $1 in
	demo) has_mpi || debian+=("${openmpi[@]}") ;;
	demo-network) debian+=("${openmpi[@]}" "${lab[@]}") ;;
	bench)
		debian+=("${openmpi[@]}" "${mpich[@]}" "${lab[@]}" "${programs[@]}" "${guest[@]}" eztrace gromacs linux-perf g++ gfortran python3-mpi4py)
		conda+=(ompi5:openmpi=5)
		;;
	dist) conda+=(sysroot:sysroot_linux-64=2.28) ;;
	test)
		debian+=("${openmpi[@]}" "${mpich[@]}" "${lab[@]}" "${programs[@]}" g++ gfortran netpipe-openmpi python3-mpi4py valgrind dwz)
		debian+=(slurmctld slurmd slurm-client chromium fonts-dejavu-core libcap2-bin man-db git "${guest[@]}")
		debian+=("${libraries[@]}" python3-petsc4py python3-h5py-mpi python3-numpy default-jre-headless otf2-tools)
		conda+=(ompi5:openmpi=5 mpich5:mpich=5 mvapich:mvapich=4 impi:impi_rt=2021 sysroot:sysroot_linux-64=2.28)
		debian+=("${cross[@]}" qemu-system-arm rpm)
		conda+=(duckdb:duckdb-cli=1 apptainer:apptainer=1.4)
		conda+=(modules:environment-modules=5 lmod:lmod=8)
		for minor in {9..14}; do conda+=("python3.$minor:python=3.$minor"); done
		jaeger=true
		prometheus=true
		;;
	lint)
		debian+=("${openmpi[@]}" "${mpich[@]}" g++ gfortran clang llvm libbpf-dev shellcheck node-typescript)
		debian+=("${libraries[@]}" "${cross[@]}")
		conda+=(lint:golangci-lint=2.12)
		;;
	*)
		echo "usage: setup.sh demo|demo-network|dist|test|bench|lint..." >&2
		exit 2
		;;
	esac
}

missing_packages() {
	local package
	for package in "${debian[@]}"; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
	done | sort -u
}

# The tests start their own Slurm, so its packages must start no service, now or at the next boot.
install_debian() (
	policy=/usr/sbin/policy-rc.d
	say "installing with apt: $*"
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
	fi
	new_services=()
	for service in munge slurmctld slurmd; do
		[[ -e /lib/systemd/system/$service.service ]] || new_services+=("$service")
	done
	apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
	as_root "${apt[@]}" update || say "some package lists could not be updated"
	as_root "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
	for service in "${new_services[@]}"; do
		as_root systemctl disable "$service" &>/dev/null || true # it was not installed, or there is no systemd
	done
)

install_conda() {
	local entry folder
	for entry in "${conda[@]}"; do
		folder=$MPITRACE_TEST_TOOLS/${entry%%:*}
		if [[ -s $folder/conda-meta/history ]]; then
			continue
		elif has micromamba; then
			say "installing from conda-forge into $folder: ${entry#*:}"
			micromamba create -q -y -p "$folder" -c conda-forge "${entry#*:}" >/dev/null
		else
			say "without micromamba, conda-forge's ${entry#*:} is left out, and what needs it is skipped"
		fi
	done
}

for target in "${@:-}"; do choose "$target"; done
mapfile -t missing < <(missing_packages)
if ((${#missing[@]})) && ! can_use_apt; then
	say "cannot install these without apt and root: ${missing[*]}"
	has_mpi || conda+=(ompi5:openmpi=5)
	missing=()
fi

# Downloads and the long build of Jaeger overlap.
background=()
if $jaeger; then
	scripts/install-jaeger.sh "$MPITRACE_TEST_TOOLS/jaeger" &
	background+=($!)
fi
install_conda &
background+=($!)
((${#missing[@]} == 0)) || install_debian "${missing[@]}"
if [[ " ${debian[*]} " == *" qemu-system-arm "* && ! -s $MPITRACE_TEST_TOOLS/arm64/root.cpio ]] && has qemu-system-aarch64; then
	say "downloading Debian's kernel and MPI for arm64 into $MPITRACE_TEST_TOOLS/arm64"
	scripts/vm-arm64.sh --prepare || say "the arm64 guest could not be prepared, and what needs it is skipped"
fi
if $prometheus; then
	scripts/install-prometheus.sh "$MPITRACE_TEST_TOOLS/prometheus" || say "Prometheus could not be unpacked, and what needs it is skipped"
fi
for job in "${background[@]}"; do wait "$job"; done

if [[ " ${debian[*]} " == *" ${guest[0]} "* && ! -s $MPITRACE_TEST_TOOLS/vm/initrd.cpio ]] && has qemu-system-x86_64; then
	say "downloading Debian's kernel for the guest into $MPITRACE_TEST_TOOLS/vm"
	scripts/vm.sh --prepare || say "the guest could not be prepared, and what needs it is skipped"
fi

if [[ $* != dist ]] && ! has_mpi; then
	say "no MPI is installed. Load your cluster's MPI module, install Open MPI or MPICH with its"
	say "development package, or install micromamba. Then try again."
	exit 1
fi
