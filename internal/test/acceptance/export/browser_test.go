package export_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"mpitrace/internal/test/mpitest"
)

// page is a file in a headless Chromium.
type page struct {
	t   *testing.T
	ctx context.Context
}

// openPage returns once the page has drawn itself. The test fails at its end if the page has
// written to the console, thrown, or asked for anything but its own file.
func openPage(t *testing.T, path string) page {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(mpitest.NeedProgram(t, "chromium")), chromedp.UserDataDir(mpitest.Dir(t)), chromedp.WindowSize(1280, 1600),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	address := (&url.URL{Scheme: "file", Path: path}).String()
	var mu sync.Mutex
	var faults []string
	loaded := false
	mpitest.Must(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if loaded = loaded || e.Request.URL == address; e.Request.URL != address && e.Request.URL != "data:," {
				faults = append(faults, "request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			faults = append(faults, e.Entry.Text)
		case *runtime.EventConsoleAPICalled:
			faults = append(faults, fmt.Sprint("console.", e.Type))
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Exception.Description)
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 || !loaded {
			t.Errorf("the page's own request was seen: %v; faults: %q", loaded, faults)
		}
	})
	p := page{t, ctx}
	p.do(chromedp.Navigate(address))
	p.await(`document.body.dataset.ready`)
	return p
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	mpitest.Must(p.t, chromedp.Do(p.ctx, actions...))
}

func evaluate[T any](p page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	mpitest.Must(p.t, err)
	return value
}

func (p page) await(condition string) {
	p.t.Helper()
	mpitest.Eventually(p.t, time.Minute, condition, func() bool { return evaluate[bool](p, "Boolean("+condition+")") })
}

func (p page) text(selector string) string {
	p.t.Helper()
	return evaluate[string](p, fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector))
}

// onTimeline returns a point of the timeline's last row, at a share of its width.
func (p page) onTimeline(share float64) (x, y float64) {
	box := evaluate[struct{ Left, Width, Bottom float64 }](p,
		`(c => (c.scrollIntoView({block: "center"}), c.getBoundingClientRect().toJSON()))(document.querySelector("#timeline canvas"))`)
	gutter := evaluate[float64](p, "gutter")
	return box.Left + gutter + share*(box.Width-gutter), box.Bottom - 10
}

// shown returns the span of time on screen, in nanoseconds.
func (p page) shown() (from, to float64) {
	_, err := fmt.Sscan(evaluate[string](p, `document.querySelector("#timeline").dataset.shown`), &from, &to)
	mpitest.Must(p.t, err)
	return from, to
}

// zoom turns the wheel over the timeline, and waits until it shows under half as much.
func (p page) zoom(share float64) {
	p.t.Helper()
	from, to := p.shown()
	x, y := p.onTimeline(share)
	_, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{
		Type: input.DispatchMouseEventTypeMouseWheel, X: x, Y: y, DeltaX: 1, DeltaY: -500,
	})
	mpitest.Must(p.t, err)
	mpitest.Eventually(p.t, time.Minute, "the timeline zooms in", func() bool {
		start, end := p.shown()
		return end-start < (to-from)/2
	})
}

// click clicks the timeline, and returns the details that it then shows.
func (p page) click(share float64) string {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(p.onTimeline(share)))
	p.await(`!document.querySelector("#timeline .details").hidden`)
	return p.text("#timeline .details")
}
