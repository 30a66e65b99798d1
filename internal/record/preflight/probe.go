package preflight

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"mpitrace/internal/record/preflight/pathtest"
	"mpitrace/shim/fingerprint"
	"mpitrace/trace"
)

const (
	// ProbeCommand is the hidden command that runs Probe.
	ProbeCommand = "probe"
	// unsharedMark begins the line by which a probe says that it can't use the folder.
	unsharedMark = "mpitrace-probe-without-folder "
	// orphanTime without an order or a sign of life ends a probe whose coordinator was killed.
	orphanTime = 2 * time.Minute
	// aloneTime bounds the connections that are made in turn, once there are fewAlone.
	aloneTime, fewAlone = 1200 * time.Millisecond, 3
	pollInterval        = 20 * time.Millisecond
)

// Probe is what runs in place of each rank. The first on a host carries out the coordinator's
// orders, and the others end at once. shellIndex is empty unless a remote shell started it.
func Probe(dir, shellIndex string, stdout io.Writer) error {
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	p := &probe{folder: folder(dir), name: strings.ReplaceAll(name, "/", "_")}
	if err := p.read("brief", &p.brief); err != nil {
		_, err = fmt.Fprintln(stdout, unsharedMark+name)
		return err
	}
	if shellIndex != "" {
		p.mark(fmt.Sprintf("shell/%s,%s", shellIndex, p.name))
	} else {
		if p.mark("claim/setup," + p.name) {
			if err := p.write("setup/"+p.name, describeSetup(p.brief.Program)); err != nil {
				return err
			}
		}
		_, rank, size := fingerprint.Job(os.Getpid(), os.Environ())
		p.mark(fmt.Sprintf("rank/%d,%d,%s", rank, size, p.name))
	}
	if !p.mark("claim/probe," + p.name) {
		return nil
	}
	if err := p.write("host/"+p.name, describeHost(p.name, shellIndex == "")); err != nil {
		return err
	}
	return p.serve()
}

type probe struct {
	folder
	name      string
	brief     brief
	listeners []*pathtest.Listener
}

func (p *probe) serve() error {
	defer func() {
		for _, l := range p.listeners {
			l.Close()
		}
	}()
	for step := 0; ; step++ {
		o, err := p.await(step)
		if err != nil || len(o.hosts()) == 0 {
			return err
		}
		if o.Listen[p.name] == nil && o.Send[p.name] == nil {
			continue
		}
		a := p.listen(o.Listen[p.name])
		a.Tests = p.send(o.Send[p.name])
		if err := p.write(answersFolder(step)+"/"+p.name, a); err != nil {
			return err
		}
	}
}

// await returns an empty order if the folder has gone. It looks less and less often, to spare the file server.
func (p *probe) await(step int) (o order, err error) {
	var touched time.Time
	for start, heard := time.Now(), time.Now(); time.Since(heard) < orphanTime; time.Sleep(min(max(pollInterval, time.Since(start)/16), time.Second)) {
		if err := p.read(orderName(step), &o); !errors.Is(err, fs.ErrNotExist) {
			return o, err
		}
		file, err := os.Stat(p.path("brief"))
		if err != nil {
			return order{}, nil
		}
		if !file.ModTime().Equal(touched) {
			touched, heard = file.ModTime(), time.Now()
		}
	}
	return o, errors.New("the preflight that started this probe has gone")
}

func (p *probe) listen(rails []trace.RailAddress) answer {
	a := answer{Listeners: map[string]netip.AddrPort{}}
	for _, rail := range rails {
		if l, err := pathtest.Listen(rail.Address, p.brief.Secret); err != nil {
			a.Problems = append(a.Problems, fmt.Sprintf("its paths on %s were not tested: %v", rail.Rail, err))
		} else {
			p.listeners, a.Listeners[rail.Rail] = append(p.listeners, l), l.Address
		}
	}
	return a
}

// send tests all rails at once, so that dead ones share their wait.
func (p *probe) send(assignments []assignment) (tests []trace.PathTest) {
	var running sync.WaitGroup
	var mu sync.Mutex
	for _, a := range assignments {
		run := func() {
			test := pathtest.Run(a.From, a.To, p.brief.Secret, a.Alone || a.Connections == 1)
			test.Rail, test.Again, test.Alone = a.Rail, a.Again, a.Alone
			mu.Lock()
			defer mu.Unlock()
			tests = append(tests, test)
		}
		start := time.Now()
		for n := range a.Connections {
			if !a.Alone {
				running.Go(run)
			} else if n < fewAlone && time.Since(start) < 10*aloneTime || time.Since(start) < aloneTime {
				run()
			}
		}
	}
	running.Wait()
	return tests
}
