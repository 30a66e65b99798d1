package symbolize

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

const childTimeLimit = 60 * time.Second

// InChild resolves sites in a short-lived "mpitrace symbolize", so that the memory that it takes goes
// back to the system. It returns all the sites in their order, also with an error: then those of the
// modules that were done in time are resolved.
func InChild(ctx context.Context, executable string, sites []trace.Site) ([]trace.Site, error) {
	sites = slices.Clone(sites)
	var request bytes.Buffer // not JSON, which would change a path that is not UTF-8
	if err := gob.NewEncoder(&request).Encode(sites); err != nil {
		return sites, err
	}
	ctx, cancel := context.WithTimeout(ctx, childTimeLimit)
	defer cancel()
	child := exec.CommandContext(ctx, executable, "symbolize")
	child.Stdin = &request
	child.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	runtime.LockOSThread() // the child dies with the thread that started it
	defer runtime.UnlockOSThread()
	reply, err := child.Output()

	decoder := gob.NewDecoder(bytes.NewReader(reply))
	for done := map[int]trace.Site{}; decoder.Decode(&done) == nil; clear(done) {
		for i, site := range done {
			sites[i] = site
		}
	}
	if err != nil {
		return sites, fmt.Errorf("looking up source lines: %w", cmp.Or(ctx.Err(), err))
	}
	return sites, nil
}

// Serve is the child's side of InChild. It answers module by module, with the sites by their index.
func Serve(request io.Reader, reply io.Writer) error {
	var sites []trace.Site
	if err := gob.NewDecoder(request).Decode(&sites); err != nil {
		return fmt.Errorf("reading the list of sites: %w", err)
	}
	byModule := map[string][]int{}
	for i, site := range sites {
		byModule[site.Module] = append(byModule[site.Module], i)
	}
	encoder := gob.NewEncoder(reply)
	for _, indexes := range byModule {
		batch, done := make([]trace.Site, len(indexes)), map[int]trace.Site{}
		for n, i := range indexes {
			batch[n] = sites[i]
		}
		Resolve(batch)
		for n, i := range indexes {
			done[i] = batch[n]
		}
		if err := encoder.Encode(done); err != nil {
			return err
		}
	}
	return nil
}
