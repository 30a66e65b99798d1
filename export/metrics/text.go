package metrics

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"mpitrace/export"
)

// A family has the same name in OTLP as in Prometheus, so that no receiver's translation changes it.
type family struct{ name, unit, help string }

func (f *family) isCounter() bool { return strings.HasSuffix(f.name, "_total") }

type label struct{ name, value string }

// A sample stands next to the others of its family, in any list that is sent or written.
type sample struct {
	*family
	labels []label
	value  float64
}

// series returns the name with its labels, as the text has it.
func (s sample) series() string {
	if len(s.labels) == 0 {
		return s.name
	}
	pairs := make([]string, len(s.labels))
	for i, l := range s.labels {
		pairs[i] = l.name + `="` + l.value + `"`
	}
	return s.name + "{" + strings.Join(pairs, ",") + "}"
}

// Write writes one job's gauges in Prometheus's text format.
func Write(w io.Writer, source export.Source) (notices []string, err error) {
	summary := source.Report.Summary()
	_, err = w.Write(text(JobOf(&summary, 0).gauges()))
	return nil, err
}

func text(samples []sample) (out []byte) {
	for i, s := range samples {
		if i == 0 || s.family != samples[i-1].family {
			kind := "gauge"
			if s.isCounter() {
				kind = "counter"
			}
			out = fmt.Appendf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", s.name, s.help, kind)
		}
		out = fmt.Appendln(out, s.series(), strconv.FormatFloat(s.value, 'f', -1, 64))
	}
	return out
}
