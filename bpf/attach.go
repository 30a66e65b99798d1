package bpf

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// attachment is a set of attached probes. They stay in the kernel while its descriptors are open.
type attachment struct {
	Object       [sha256.Size]byte // identifies the layout of the shared memory
	MissingHooks []string
	DropReasons  map[uint32]string
	// descriptors has the shared state, the ring buffer, and then a link for each hook.
	descriptors []int
}

func (a *attachment) close() {
	for _, fd := range a.descriptors {
		_ = unix.Close(fd)
	}
	a.descriptors = nil
}

// keep holds on to a kernel object beyond the life of its Go value.
func (a *attachment) keep(object interface{ FD() int }) error {
	fd, err := unix.FcntlInt(uintptr(object.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		a.descriptors = append(a.descriptors, fd)
	}
	return err
}

// Privileged reports whether this process has the capabilities to attach probes itself.
func Privileged() bool {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return false
	}
	has := func(capability int) bool { return sets[capability/32].Effective>>(capability%32)&1 != 0 }
	return has(unix.CAP_SYS_ADMIN) || has(unix.CAP_BPF) && has(unix.CAP_PERFMON)
}

// Attach attaches the probes with this process's own privileges.
func Attach() (*Probes, error) {
	spec, err := loadObject()
	if err != nil {
		return nil, err
	}
	a, err := attach(spec)
	if err != nil {
		return nil, err
	}
	return open(a)
}

// attach takes nothing from its caller's caller: whose sockets the probes see follows from the
// real user and the namespaces of this thread.
func attach(spec *ebpf.CollectionSpec) (*attachment, error) {
	if !Privileged() {
		return nil, errors.New("attaching eBPF probes needs CAP_BPF and CAP_PERFMON")
	}
	cache := btf.NewCache()
	kernel, err := cache.Kernel()
	if err != nil {
		return nil, fmt.Errorf("eBPF needs a kernel built with CONFIG_DEBUG_INFO_BTF: %w", err)
	}
	if err := confine(spec); err != nil {
		return nil, err
	}
	programs := spec.Programs
	spec.Programs = nil
	shared, err := ebpf.NewCollection(spec)
	if err != nil {
		return nil, fmt.Errorf("create eBPF maps: %w", err)
	}
	defer shared.Close()

	a := &attachment{Object: sha256.Sum256(_ObjectBytes), DropReasons: dropReasons(kernel)}
	if err := errors.Join(a.keep(shared.Maps[objectMapState]), a.keep(shared.Maps[objectMapEvents])); err != nil {
		a.close()
		return nil, err
	}
	options := ebpf.CollectionOptions{
		MapReplacements: map[string]*ebpf.Map{objectMapState: shared.Maps[objectMapState], objectMapEvents: shared.Maps[objectMapEvents]},
		Cache:           cache,
		Programs:        ebpf.ProgramOptions{KernelTypes: kernel}, // spares reading every module's types
	}
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		spec.Programs = map[string]*ebpf.ProgramSpec{name: programs[name]}
		if hookErr := a.attachHook(spec, name, options); hookErr != nil {
			a.MissingHooks, err = append(a.MissingHooks, programs[name].AttachTo), hookErr
		}
	}
	if len(a.MissingHooks) == len(programs) {
		a.close()
		return nil, fmt.Errorf("no eBPF probe could be attached (they need Linux 5.12): %w", err)
	}
	return a, nil
}

// confine sets the constants that limit the probes to this user and these namespaces.
func confine(spec *ebpf.CollectionSpec) error {
	var network, pids unix.Stat_t
	if err := errors.Join(unix.Stat("/proc/thread-self/ns/net", &network), unix.Stat("/proc/self/ns/pid", &pids)); err != nil {
		return fmt.Errorf("identify this process's namespaces: %w", err)
	}
	return errors.Join(
		spec.Variables[objectVarUser].Set(uint32(os.Getuid())),
		spec.Variables[objectVarNetworkNamespace].Set(uint32(network.Ino)),
		spec.Variables[objectVarPidNamespaceDevice].Set(pids.Dev),
		spec.Variables[objectVarPidNamespace].Set(pids.Ino),
	)
}

func (a *attachment) attachHook(spec *ebpf.CollectionSpec, name string, options ebpf.CollectionOptions) error {
	collection, err := ebpf.NewCollectionWithOptions(spec, options)
	if err != nil {
		return err
	}
	defer collection.Close()
	hook, err := link.AttachTracing(link.TracingOptions{Program: collection.Programs[name]})
	if err != nil {
		return err
	}
	defer hook.Close()
	return a.keep(hook.(interface{ FD() int }))
}

// dropReasons reads the names from the kernel, since their numbers change between releases.
func dropReasons(kernel *btf.Spec) map[uint32]string {
	names := map[uint32]string{}
	var reasons *btf.Enum
	if kernel.TypeByName("skb_drop_reason", &reasons) == nil {
		for _, reason := range reasons.Values {
			names[uint32(reason.Value)] = strings.TrimPrefix(reason.Name, "SKB_DROP_REASON_")
		}
	}
	return names
}
