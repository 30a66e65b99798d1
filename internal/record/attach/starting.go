package attach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	proc "mpitrace/internal/record/process"
	"mpitrace/trace"
)

// The states of a socket in /proc/net/tcp.
const tcpEstablished, tcpSynSent = 1, 2

// lookupTimeout bounds the resolving of all of a launcher's hosts.
const lookupTimeout = 2 * time.Second

// Starting is one look at how far a launcher has come with the hosts that it reaches by remote shells.
type Starting struct {
	PID  int
	Name string
	// Job is that of its ranks on this host, if it has some. Ports are those of its sockets.
	Job   string
	Ports []string
	// Shells has its remote shells, but for those that ended well. ShellStatus is that of one that did not.
	Shells      []int
	ShellStatus int
	// Peers has the far ends of its connections, but for those to its own daemon and ranks on this host.
	Peers []string

	launcher *process
	shells   []*process
}

// LaunchersBelow looks at the launchers among a process's descendants. It leaves out srun, which
// waits for a queue and not for hosts.
func LaunchersBelow(pid int) (found []Starting) {
	var members procfs.Procs // no other process is read
	for _, member := range proc.Family(pid) {
		if p, err := procfs.NewProc(member); err == nil {
			members = append(members, p)
		}
	}
	root := tableOf(members)[pid]
	if root == nil {
		return nil
	}
	for _, launcher := range root.topmost(func(p *process) bool { return p.isLauncher() && !named(p.name, []string{"srun"}) }) {
		if launcher.here() {
			found = append(found, lookAt(launcher))
		}
	}
	return found
}

func lookAt(launcher *process) Starting {
	s := Starting{PID: launcher.pid, Name: launcher.name, launcher: launcher}
	if len(launcher.args) > 0 {
		s.Name = filepath.Base(launcher.args[0])
	}
	var local []*process
	for _, child := range launcher.children {
		if child.isRemoteShell() {
			s.shells, s.Shells = append(s.shells, child), append(s.Shells, child.pid)
		} else {
			local = append(local, child)
		}
	}
	// MPICH 4 neither notices nor reaps a remote shell that has failed.
	for _, pid := range proc.ChildPIDs(launcher.pid) {
		if status := failedShellStatus(launcher, pid); status != 0 {
			s.Shells, s.ShellStatus = append(s.Shells, pid), status
		}
	}
	if len(s.Shells) == 0 {
		return s
	}
	own := map[string]bool{}
	for _, p := range local {
		for _, socket := range p.sockets() {
			own[endpoint(socket.LocalAddr, socket.LocalPort)] = true
		}
		for _, rank := range p.topmost(func(p *process) bool { return !p.startsRanks() }) {
			if job, _, _ := placeOf(rank); job != "" {
				s.Job = job
			}
		}
	}
	for _, socket := range launcher.sockets() {
		s.Ports = append(s.Ports, strconv.FormatUint(socket.LocalPort, 10))
		if peer := endpoint(socket.RemAddr, socket.RemPort); socket.St == tcpEstablished && !own[peer] {
			s.Peers = append(s.Peers, peer)
		}
	}
	// A launcher listens for its hosts. If even that is hidden, as under setgid, so are those that joined.
	if len(s.Ports) == 0 {
		s.Shells, s.shells = nil, nil
	}
	return s
}

func endpoint(address net.IP, port uint64) string {
	return net.JoinHostPort(address.String(), strconv.FormatUint(port, 10))
}

// isRemoteShell reports whether a launcher's child is there to start a daemon on one other host.
func (p *process) isRemoteShell() bool {
	command := strings.FieldsFunc(strings.Join(p.args, " "), func(r rune) bool { return strings.ContainsRune(` "';`, r) })
	if !slices.ContainsFunc(command, func(word string) bool { return named(word, daemonNames) }) {
		return false
	}
	// A script comes after its interpreter.
	return !p.here() || slices.ContainsFunc(p.args[:min(len(p.args), 2)], p.parent.reachesHostsBy)
}

// reachesHostsBy reports whether a program is a launcher's remote shell.
func (p *process) reachesHostsBy(program string) bool {
	given := remoteShell(p)
	return named(program, remoteShellNames) || given != nil && filepath.Base(program) == filepath.Base(given[0])
}

// failedShellStatus returns the exit status of a launcher's remote shell that it has not reaped, or zero.
func failedShellStatus(launcher *process, pid int) int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), "(")
	name, rest, _ := strings.Cut(rest, ") ")
	fields := strings.Fields(rest)
	const exitCode = 52 - 3 // fields begins with the third
	if len(fields) <= exitCode || fields[0] != "Z" || !launcher.reachesHostsBy(name) {
		return 0
	}
	status, _ := strconv.Atoi(fields[exitCode])
	return status >> 8
}

// Unjoined returns the launcher's hosts from which it has no connection. A host with several
// interfaces may have connected from an address that its name does not have.
func (s Starting) Unjoined() []trace.UnjoinedHost {
	names := reachedHosts(s.launcher)
	if len(names) < len(s.Shells) {
		names = append(names, givenHosts(s.launcher)...)
	}
	hosts := unconnected(otherHosts(names), s.Peers)
	for i := range hosts {
		for _, shell := range s.shells {
			if !shell.here() || !slices.Contains(shell.args, hosts[i].Name) {
				continue
			}
			for _, socket := range shell.sockets() {
				if socket.St == tcpSynSent {
					hosts[i].Dialing = endpoint(socket.RemAddr, socket.RemPort)
				}
				hosts[i].Reached = hosts[i].Reached || socket.St == tcpEstablished
			}
		}
	}
	return hosts
}

// unconnected returns the hosts that have none of the peers' addresses.
func unconnected(names, peers []string) (hosts []trace.UnjoinedHost) {
	connected := map[string]bool{}
	for _, peer := range peers {
		address, _, _ := net.SplitHostPort(peer)
		connected[address] = true
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addresses, failures := make([][]string, len(names)), make([]error, len(names))
	var lookups errgroup.Group
	lookups.SetLimit(8)
	for i, name := range names {
		lookups.Go(func() error {
			addresses[i], failures[i] = net.DefaultResolver.LookupHost(ctx, name[strings.IndexByte(name, '@')+1:])
			return nil
		})
	}
	_ = lookups.Wait() // none fails
	for i, name := range names {
		if !slices.ContainsFunc(addresses[i], func(address string) bool { return connected[address] }) {
			failure, _ := errors.AsType[*net.DNSError](failures[i])
			hosts = append(hosts, trace.UnjoinedHost{Name: name, Unresolved: failure != nil && failure.IsNotFound})
		}
	}
	return hosts
}

// RanksOf returns the process of each rank that a job has on this host.
func RanksOf(job string) map[int32]int {
	table, _ := listProcesses() // without /proc there are none
	pids := map[int32]int{}
	for _, j := range (&selector{Job: job}).jobs(table) {
		for rank, p := range j.ranks {
			pids[rank] = p.pid
		}
	}
	return pids
}
