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

type request struct {
	Sites []trace.Site
	Hurry bool
	View  view
}

// An answer has the sites of one module by their index.
type answer struct {
	Sites     map[int]trace.Site
	Postponed bool
}

// InChild resolves sites in a short-lived "mpitrace symbolize", so that the memory that it takes goes
// back to the system. It returns all the sites in their order, also with an error: then those of the
// modules that were done in time are resolved.
func InChild(ctx context.Context, executable string, sites []trace.Site) ([]trace.Site, error) {
	sites, _, err := ask(ctx, executable, request{Sites: sites})
	return sites, err
}

// InHurry is InChild, but gives only symbols where a library's lines would take long. It returns
// those sites a second time, for InChild.
func InHurry(ctx context.Context, executable string, sites []trace.Site) (all, postponed []trace.Site, err error) {
	return ask(ctx, executable, request{Sites: sites, Hurry: true})
}

func ask(ctx context.Context, executable string, r request) (sites, postponed []trace.Site, err error) {
	sites = slices.Clone(r.Sites)
	if len(byModule(sites)) == 0 {
		return sites, nil, nil
	}
	r.View = currentView()
	var input bytes.Buffer // not JSON, which would change a path that is not UTF-8
	if err := gob.NewEncoder(&input).Encode(r); err != nil {
		return sites, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, childTimeLimit)
	defer cancel()
	child := exec.CommandContext(ctx, executable, "symbolize")
	child.Stdin = &input
	child.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	runtime.LockOSThread() // the child dies with the thread that started it
	defer runtime.UnlockOSThread()
	reply, err := child.Output()

	decoder := gob.NewDecoder(bytes.NewReader(reply))
	for done := (answer{}); decoder.Decode(&done) == nil; done = (answer{}) {
		for i, site := range done.Sites {
			site.Unread = done.Postponed
			if sites[i] = site; done.Postponed {
				postponed = append(postponed, site)
			}
		}
	}
	if err != nil {
		err = fmt.Errorf("looking up source lines: %w", cmp.Or(ctx.Err(), err))
	}
	return sites, postponed, err
}

// Serve is the child's side of InChild. It answers module by module, the program's own first.
func Serve(input io.Reader, reply io.Writer) error {
	var r request
	if err := gob.NewDecoder(input).Decode(&r); err != nil {
		return fmt.Errorf("reading the list of sites: %w", err)
	}
	ranksView.view = r.View
	indexes := byModule(r.Sites)
	var modules []string
	for module := range indexes {
		if ownProgram(module) {
			modules = slices.Insert(modules, 0, module)
		} else {
			modules = append(modules, module)
		}
	}
	encoder := gob.NewEncoder(reply)
	for _, module := range modules {
		done := answer{Sites: map[int]trace.Site{}, Postponed: resolveModule(module, r.Sites, indexes[module], r.Hurry)}
		for _, i := range indexes[module] {
			done.Sites[i] = r.Sites[i]
		}
		if err := encoder.Encode(done); err != nil {
			return err
		}
	}
	return nil
}
