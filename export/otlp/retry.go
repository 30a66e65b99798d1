package otlp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Patience bounds the time that one export loses to failed requests and to the pauses after them.
// No pause begins that would end past it.
type Patience time.Duration

// Who waits for an export decides how long a busy collector is given.
const (
	ByHand   = Patience(time.Minute)
	AtJobEnd = Patience(2 * time.Second) // the job's hosts stand idle
)

const (
	firstPause = 100 * time.Millisecond // and each later one is twice as long
	mostTries  = 6                      // of one request
)

// A transientError is a failure after which the specification has the same request sent again.
type transientError struct {
	error
	after time.Duration // what the collector asked for, if anything
}

func (e transientError) Unwrap() error { return e.error }

// Tests replace the clock.
var (
	now   = time.Now
	sleep = func(ctx context.Context, pause time.Duration) error {
		select {
		case <-time.After(pause):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
)

// retry repeats a request while it fails transiently, and spends patience on that.
func (p *Patience) retry(ctx context.Context, request func() error) error {
	for tries := 1; ; tries++ {
		start := now()
		err := request()
		transient, ok := errors.AsType[transientError](err)
		if !ok {
			return err
		}
		backoff := firstPause << (tries - 1)
		// Jobs that end together must not all come back together.
		pause := max(transient.after, backoff/2) + rand.N(backoff)
		*p -= Patience(now().Sub(start) + pause)
		if *p >= 0 && tries < mostTries && sleep(ctx, pause) == nil {
			continue
		}
		if transient.after >= time.Second {
			return fmt.Errorf("%w (it asks for a pause of %v)", err, transient.after.Round(time.Second))
		}
		return err
	}
}
