package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"mpitrace/export/metrics"
	"mpitrace/export/otlp"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// metricsLimit bounds how long a site's monitoring can hold up a job's end.
const metricsLimit = 3 * time.Second

// export sends the trace to the endpoint of --otlp.
func (s *session) export() {
	err := s.abandonable(context.Background(), func(ctx context.Context) error {
		t, err := trace.Open(s.output)
		if err == nil {
			defer t.Close()
			err = otlp.Publish(ctx, t, s.recording.OTLP, s.recording.Code, s.messages)
		}
		return err
	})
	if _, isRejected := errors.AsType[otlp.RejectedError](err); isRejected {
		say(s.messages, "warning: %v", err)
	} else if err != nil {
		say(s.messages, "warning: the trace was not exported: %v", err)
		say(s.messages, "to try again: mpitrace export --format otlp --endpoint URL %s", words.Shell(display(s.output)))
	}
}

// exportMetrics counts the jobs in the textfile of --metrics, or sends them to its endpoint.
func (s *session) exportMetrics() {
	target, jobs := s.recording.Metrics, make([]metrics.Job, len(s.summaries))
	for i := range jobs {
		jobs[i] = metrics.JobOf(&s.summaries[i], os.Geteuid())
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), metricsLimit, fmt.Errorf("%s took over %v", target, metricsLimit))
	defer cancel()
	err := s.abandonable(ctx, func(ctx context.Context) error {
		if filepath.IsAbs(target) {
			_, err := metrics.Count(ctx, target, jobs)
			return err
		}
		notices, err := metrics.Send(ctx, target, jobs, otlp.AtJobEnd)
		for _, notice := range notices {
			say(s.messages, "%s", notice)
		}
		return err
	})
	if err != nil {
		say(s.messages, "warning: the job's metrics were not exported: %v", err)
	}
}

// abandonable runs work that may hang, as on a dead file server. A signal gives it up, and no more.
func (s *session) abandonable(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() {
		defer close(done)
		defer s.recoverPanic()
		done <- work(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
