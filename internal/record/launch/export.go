package launch

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"mpitrace/export/otlp"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// export sends the trace to the endpoint of --otlp. A signal gives that up, and no more.
func (s *session) export() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() {
		defer close(done)
		defer s.recoverPanic()
		t, err := trace.Open(s.output)
		if err == nil {
			defer t.Close()
			err = otlp.Publish(ctx, t, s.recording.OTLP, s.recording.Code, s.messages)
		}
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if _, isRejected := errors.AsType[otlp.RejectedError](err); isRejected {
		say(s.messages, "warning: %v", err)
	} else if err != nil {
		say(s.messages, "warning: the trace was not exported: %v", err)
		say(s.messages, "to try again: mpitrace export --format otlp --endpoint URL %s", words.Shell(display(s.output)))
	}
}
