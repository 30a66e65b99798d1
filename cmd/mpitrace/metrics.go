package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"mpitrace/export"
	"mpitrace/export/metrics"
	"mpitrace/export/otlp"
)

var prometheusFormat = format{
	name: "prometheus", suffix: metrics.Suffix, about: "outcome, cause and lost time, as a textfile or as OTLP metrics to --endpoint",
	write: func(w io.Writer, source export.Source) ([]string, error) {
		// The node exporter is another user, and the figures name nobody.
		if file, ok := w.(*os.File); ok && file != os.Stdout {
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				_ = file.Chmod(0o644) // some file systems have no modes
			}
		}
		return metrics.Write(w, source)
	},
}

func sendJobMetrics(endpoint string, source export.Source) (notices []string, err error) {
	summary := source.Report.Summary()
	return metrics.Send(context.Background(), endpoint, []metrics.Job{metrics.JobOf(&summary, os.Geteuid())}, otlp.ByHand)
}

// metricsValue is where a job's metrics go: an endpoint, or the absolute path of a textfile. Only its
// spelling is checked, since no fault of a site's monitoring may keep a job from starting.
type metricsValue string

func (v *metricsValue) Set(text string) error {
	switch text = strings.TrimSpace(text); {
	case text == "" || strings.EqualFold(text, "off"):
		*v = ""
	case strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://"):
		*v = metricsValue(text)
	case strings.Contains(text, "://") || !strings.HasSuffix(text, metrics.Suffix):
		return errors.New("want a file that ends in .prom, a URL that begins with http:// or https://, or off")
	default:
		return (*textfileValue)(v).Set(text)
	}
	return nil
}

func (v *metricsValue) String() string { return string(*v) }
func (v *metricsValue) Type() string   { return "path" }

// textfileValue is the absolute path of a file for the node exporter.
type textfileValue string

func (v *textfileValue) Set(text string) error {
	if !strings.HasSuffix(text, metrics.Suffix) || strings.Contains(text, "://") {
		return errors.New("want a file that ends in .prom, as the node exporter reads no other")
	}
	if err := (*pathValue)(v).Set(text); err != nil {
		return err
	}
	absolute, err := filepath.Abs(string(*v))
	*v = textfileValue(absolute)
	return err
}

func (v *textfileValue) String() string { return string(*v) }
func (v *textfileValue) Type() string   { return "path" }
