// Package preflight tests the hosts of a launch line, and the paths between them. The launcher starts
// probes in place of its program, and the coordinator leads them through rounds of tests. It only
// measures: the analysis judges the trace.
package preflight

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"mpitrace/trace"
)

const (
	jobName = "preflight"
	// answerTime is more than the slowest step of a probe that runs.
	answerTime = 30 * time.Second
	// A lossy path is repeated on lossyConnections, since each loss idles one for a timeout. A slow one
	// gets aloneConnections, which by their ports may take different members of a bond.
	lossyConnections, aloneConnections, referenceConnections = 6, 10, 3
	// A path is worth a test alone if another is doubtfulFactor times as fast.
	doubtfulFactor = 3
	mostAlone      = 8
)

// Options says what Run tests.
type Options struct {
	Command []string // the launch line
	Dir     string   // which all hosts share
	// Wait is how long the launch may make no progress, before the hosts are reached without it.
	Wait time.Duration
	// Notes is told why nothing happens.
	Notes io.Writer
}

// Run returns a snapshot of each host. It leaves no process and no file behind.
func Run(ctx context.Context, opts Options) ([]*trace.Host, error) {
	start := time.Now()
	dir, err := os.MkdirTemp(opts.Dir, ".mpitrace-preflight-*")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	c := &coordinator{folder: folder(dir), hosts: map[string]*trace.Host{}}
	l, err := newLaunch(c.folder, opts)
	if err != nil {
		return nil, err
	}
	for _, name := range subfolders {
		err = errors.Join(err, os.Mkdir(c.path(name), 0o700))
	}
	if err := errors.Join(err, c.write("brief", brief{Secret: []byte(rand.Text()), Program: l.record.Program})); err != nil {
		return nil, err
	}
	defer c.showLife()()
	if err := l.start(); err != nil {
		return nil, err
	}
	defer l.end()
	defer func() { _ = c.write(orderName(c.step), order{}) }() // else the probes end when the folder goes
	if err := l.awaitProbes(ctx); err != nil {
		return nil, err
	}
	hosts, err := c.readHosts()
	if err != nil {
		return nil, err
	}
	if err := c.test(ctx, hosts); err != nil {
		return nil, err
	}
	if len(hosts) > 0 && len(l.reached()) == len(l.given) && !slices.ContainsFunc(hosts, hasDeadPath) {
		if err := l.awaitRanks(ctx); err != nil {
			return nil, err
		}
	}
	c.addSetups(hosts)
	record := l.conclude(c.hosts)
	if record.Took = time.Since(start); len(hosts) == 0 {
		hosts = []*trace.Host{{Name: record.Origin, Job: jobName, Final: true, Clock: []trace.ClockSample{{Wall: start.UnixNano()}}}}
	}
	hosts[0].Preflight = record
	return hosts, nil
}

func hasDeadPath(h *trace.Host) bool {
	return slices.ContainsFunc(h.Probe.Tests, func(t trace.PathTest) bool { return t.Again && t.Dead() })
}

type coordinator struct {
	folder
	hosts map[string]*trace.Host
	step  int
	err   error // the first, after which no step is taken
}

// showLife keeps the first probes waiting, however long the launch takes to reach the last host.
func (c *coordinator) showLife() (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case now := <-time.After(orphanTime / 8):
				_ = os.Chtimes(c.path("brief"), now, now) // the next may succeed
			case <-stopped:
				return
			}
		}
	}()
	return func() { close(stopped) }
}

func (c *coordinator) readHosts() (hosts []*trace.Host, _ error) {
	for _, name := range c.list("host") {
		h := &trace.Host{}
		if err := c.read("host/"+name, h); err != nil || h.Network == nil {
			return nil, errors.Join(fmt.Errorf("the report of %s is damaged", name), err)
		}
		h.Name, h.Job, h.Final, h.Probe = name, jobName, true, &trace.HostTest{}
		hosts, c.hosts[name] = append(hosts, h), h
	}
	return hosts, nil
}

// addSetups comes last, since a slow launcher may have reached a host after the remote shell.
func (c *coordinator) addSetups(hosts []*trace.Host) {
	for _, h := range hosts {
		var s setup
		if c.read("setup/"+h.Name, &s) == nil {
			h.Setups = []trace.Setup{s.Setup}
			h.Probe.Limits, h.Probe.LibrarySum, h.Probe.Lacks = s.Probe.Limits, s.Probe.LibrarySum, s.Probe.Lacks
		}
	}
}

func (c *coordinator) test(ctx context.Context, hosts []*trace.Host) error {
	rails := c.listen(ctx, hosts)
	var results []result
	for _, paths := range rounds(rails) {
		results = append(results, c.send(ctx, paths, assignment{Connections: 1})...)
	}
	// No verdict rests on one test.
	dead := pathsWhere(results, (*trace.PathTest).Dead)
	lossy := pathsWhere(results, func(t *trace.PathTest) bool {
		lost, _ := t.Lost()
		return lost > 0 && !t.Dead()
	})
	c.send(ctx, dead, assignment{Connections: 1, Again: true})
	c.send(ctx, lossy, assignment{Connections: lossyConnections, Again: true})

	slow, fastest := slowPaths(results, func(s station) float64 {
		if len(rails[s.rail]) > 2 {
			return 0
		}
		return c.hosts[s.host].NICWith(s.address.Addr()).Rate()
	})
	c.sendAlone(ctx, results, slow, fastest)
	return c.err
}

// sendAlone repeats slow paths one at a time. Where one stays slow, each of its ends gets another peer:
// on busy hosts the rounds can't tell which end it is.
func (c *coordinator) sendAlone(ctx context.Context, results []result, slow []path, fastest map[string]path) {
	how := assignment{Connections: aloneConnections, Again: true, Alone: true}
	usual, crossed := map[string]float64{}, map[station]bool{}
	for _, p := range oneForEachSuspect(slow, mostAlone) {
		rail := p.from.rail
		if reference, due := fastest[rail]; due && !slices.Contains(slow, reference) {
			for _, r := range c.send(ctx, []path{reference}, assignment{Connections: referenceConnections, Alone: true}) {
				usual[rail] = max(usual[rail], r.test.Rate())
			}
			delete(fastest, rail)
		}
		stillSlow := pathsWhere(c.send(ctx, []path{p}, how), func(t *trace.PathTest) bool { return t.HeldBack() && doubtfulFactor*t.Rate() < usual[rail] })
		if len(stillSlow) < fewAlone {
			continue
		}
		for _, end := range []station{p.from, p.to} {
			i := slices.IndexFunc(results, func(r result) bool {
				return r.path != p && (end == p.from && r.from == end || end == p.to && r.to == end)
			})
			if i >= 0 && !crossed[end] {
				crossed[end] = true
				c.send(ctx, []path{results[i].path}, how)
			}
		}
	}
}

// listen returns the stations of each rail, in the order of their addresses, which tends to be that of racks.
func (c *coordinator) listen(ctx context.Context, hosts []*trace.Host) map[string][]station {
	assignRails(hosts)
	o := order{Listen: map[string][]trace.RailAddress{}}
	for _, h := range hosts {
		if len(h.Probe.Rails) > 0 {
			o.Listen[h.Name] = h.Probe.Rails
		}
	}
	rails := map[string][]station{}
	for name, a := range c.carryOut(ctx, o) {
		for rail, address := range a.Listeners {
			rails[rail] = append(rails[rail], station{name, rail, address})
		}
	}
	for _, stations := range rails {
		slices.SortFunc(stations, func(a, b station) int { return a.address.Compare(b.address) })
	}
	return rails
}

// send tests paths at the same time. It leaves out those to a probe that has gone, whose port refuses.
func (c *coordinator) send(ctx context.Context, paths []path, how assignment) (results []result) {
	o := order{Send: map[string][]assignment{}}
	gone := func(p path) bool { return c.hosts[p.from.host].Probe.Silent || c.hosts[p.to.host].Probe.Silent }
	paths = slices.DeleteFunc(slices.Clone(paths), gone)
	for _, p := range paths {
		how.Rail, how.From, how.To = p.from.rail, p.from.address.Addr(), p.to.address
		o.Send[p.from.host] = append(o.Send[p.from.host], how)
	}
	answers := c.carryOut(ctx, o)
	for _, p := range slices.DeleteFunc(paths, gone) {
		probe := c.hosts[p.from.host].Probe
		for _, test := range answers[p.from.host].Tests {
			if test.To == p.to.address {
				results, probe.Tests = append(results, result{p, test}), append(probe.Tests, test)
			}
		}
	}
	return results
}

// carryOut returns the answers by host, and marks those who gave none as silent.
func (c *coordinator) carryOut(ctx context.Context, o order) map[string]answer {
	answers, asked, dir := map[string]answer{}, o.hosts(), answersFolder(c.step)
	if len(asked) == 0 || c.err != nil {
		return nil
	}
	if c.err = errors.Join(os.Mkdir(c.path(dir), 0o700), c.write(orderName(c.step), o)); c.err != nil {
		return nil
	}
	c.step++
	for start := time.Now(); len(answers) < len(asked) && time.Since(start) < answerTime && c.err == nil; c.err = pause(ctx) {
		for _, name := range c.list(dir) {
			if a, known := answers[name]; !known && c.read(dir+"/"+name, &a) == nil {
				answers[name] = a
			}
		}
	}
	for _, name := range asked {
		a, answered := answers[name]
		h := c.hosts[name]
		h.Probe.Silent, h.Problems = !answered, append(h.Problems, a.Problems...)
	}
	return answers
}

func pause(ctx context.Context) error {
	time.Sleep(pollInterval / 2)
	return context.Cause(ctx)
}
