# Packs the tree that scripts/dist.sh has built. That defines mpitrace_version and mpitrace_root.

# The files are the same in every package: nothing is stripped or linked by build ID.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

Name: mpitrace
Version: %{mpitrace_version}
Release: 1
Summary: Flight recorder for MPI jobs
License: Apache-2.0
# The libraries are for preloading, and must not seem to provide anything.
AutoReqProv: no
Requires: glibc >= 2.28

%description
Records an unmodified MPI job, and explains why it hangs or runs slowly.

%install
cp -a "%{mpitrace_root}/usr" "%{buildroot}/"

%files
%defattr(-,root,root,-)
/usr/bin/mpitrace
/usr/bin/mpitrace-bpf
/usr/lib/mpitrace
/usr/share/mpitrace
/usr/share/bash-completion/completions/mpitrace
/usr/share/fish/vendor_completions.d/mpitrace.fish
/usr/share/zsh/site-functions/_mpitrace
/usr/share/man/man1/mpitrace.1.gz
%doc /usr/share/doc/mpitrace
