// Package top keeps the view of a running job up to date on a terminal.
package top

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	xterm "golang.org/x/term"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/textreport"
)

// The terminal's alternate screen, without a cursor and without wrapping.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Run shows what read returns, again after each interval, until the job ends or the user quits.
// The last frame stays on the screen. Where out is no terminal, that frame is the only one.
func Run(in, out *os.File, interval time.Duration, read func() (*report.Report, error)) error {
	latest, err := read()
	if err != nil {
		return err
	}
	v := &view{out: out, read: read, latest: latest}
	if term.IsTerminal(out) && changes(latest) {
		v.watch(in, interval)
	}
	_, err = io.WriteString(out, strings.Join(textreport.Live(term.StyleOf(out), v.latest, v.earlier), "\n")+"\n")
	return err
}

// changes reports whether reading again can show anything new.
func changes(r *report.Report) bool { return r.Live && !r.Merged }

type view struct {
	out             *os.File
	read            func() (*report.Report, error)
	latest, earlier *report.Report
	trouble         error // with the last reading, as while the trace is being sealed
}

func (v *view) watch(in *os.File, interval time.Duration) {
	ctx, quit := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer quit()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	if saved, err := xterm.MakeRaw(int(in.Fd())); err == nil {
		defer func() { _ = xterm.Restore(int(in.Fd()), saved) }()
		go awaitQuitKey(in, quit)
	}
	v.write(enterScreen)
	defer v.write(leaveScreen)
	for next := time.After(interval); changes(v.latest); {
		v.draw()
		select {
		case <-ctx.Done():
			return
		case <-resized:
		case <-next:
			start := time.Now()
			v.refresh()
			next = time.After(max(interval, 4*time.Since(start))) // a large job is read less often
		}
	}
	v.earlier = nil // the last frame is about the whole run
}

func awaitQuitKey(in io.Reader, quit func()) {
	const keys = "qQ\x03\x04" // with Ctrl-C and Ctrl-D, which a raw terminal passes on as they are
	defer quit()
	for key := make([]byte, 1); !strings.Contains(keys, string(key)); {
		if _, err := in.Read(key); err != nil {
			return
		}
	}
}

func (v *view) refresh() {
	r, err := v.read()
	if v.trouble = err; err != nil {
		return
	}
	if r.Job != v.latest.Job {
		v.earlier = nil
	} else if r.Seconds > v.latest.Seconds {
		v.earlier = v.latest
	}
	v.latest = r
}

func (v *view) draw() {
	style := term.StyleOf(v.out)
	_, rows := term.Size(v.out)
	lines, footer := textreport.Live(style, v.latest, v.earlier), "q quits"
	if rows > 2 {
		lines = lines[:min(len(lines), rows-2)]
	}
	if v.trouble != nil {
		footer += "; not up to date: " + term.Safe(v.trouble.Error())
	}
	v.write("\x1b[H\x1b[K" + strings.Join(append(lines, "", style.Paint(term.Dim, footer)), "\r\n\x1b[K") + "\x1b[J")
}

// write ignores errors: a terminal that is gone sends SIGHUP.
func (v *view) write(text string) { _, _ = io.WriteString(v.out, text) }
