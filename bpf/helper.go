package bpf

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	helperTimeout  = 30 * time.Second
	maxDescriptors = 32
)

// Serve is the whole of the privileged helper. It attaches the probes for its own user, and sends
// their descriptors to the Unix socket on its standard output. It reads no input of any kind.
func Serve() error {
	if _, err := unix.GetsockoptUcred(unix.Stdout, unix.SOL_SOCKET, unix.SO_PEERCRED); err != nil {
		return errors.New("this helper is run by mpitrace; \"mpitrace doctor\" tells whether it works")
	}
	spec, err := loadObject()
	if err != nil {
		return err
	}
	a, err := attach(spec)
	if err != nil {
		return err
	}
	defer a.close()
	message, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return unix.Sendmsg(unix.Stdout, message, unix.UnixRights(a.descriptors...), nil, 0)
}

// AttachThrough has the probes attached by the helper at path, which has exited when it returns.
func AttachThrough(path string) (*Probes, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "helper")
	defer theirs.Close()

	ctx, cancel := context.WithTimeout(context.Background(), helperTimeout)
	defer cancel()
	var complaint strings.Builder
	helper := exec.CommandContext(ctx, path)
	helper.Env, helper.Stdout, helper.Stderr = []string{}, theirs, &complaint
	if err := helper.Run(); err != nil {
		if complaint.Len() > 0 {
			err = errors.New(strings.TrimSpace(complaint.String()))
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	a, err := receive(pair[0])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return open(a)
}

func receive(socket int) (*attachment, error) {
	message, control := make([]byte, 64<<10), make([]byte, unix.CmsgSpace(4*maxDescriptors))
	size, controlSize, _, _, err := unix.Recvmsg(socket, message, control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("it sent no probes: %w", err)
	}
	a := &attachment{}
	if rights, err := unix.ParseSocketControlMessage(control[:controlSize]); err == nil && len(rights) == 1 {
		a.descriptors, _ = unix.ParseUnixRights(&rights[0]) // checked below
	}
	if json.Unmarshal(message[:size], a) != nil || a.Object != sha256.Sum256(_ObjectBytes) || len(a.descriptors) < 3 {
		a.close()
		return nil, errors.New("it belongs to another version of mpitrace")
	}
	return a, nil
}
