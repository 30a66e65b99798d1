// Package bpf attaches eBPF probes to the TCP sockets of one job, and reads what they find.
//
// Busy events are summed in memory that the kernel shares with the reader, and rare ones come
// through a ring buffer. Reading needs no system call and no privilege, so the probes can be
// attached by a small privileged helper that hands over their descriptors and exits.
package bpf

// The probes use no register by name, so one little-endian object serves x86-64 and arm64.
//go:generate go tool bpf2go -target bpfel -type slot -type event -type kind object probes.c -- -mcpu=v3 -Wall -Wextra -Werror
