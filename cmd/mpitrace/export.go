package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/export/html"
	"mpitrace/export/otf2"
	"mpitrace/export/otlp"
	"mpitrace/export/perfetto"
	"mpitrace/export/pprof"
	"mpitrace/export/tables"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// A format is one package under export.
type format struct {
	name   string
	suffix string // of its file or folder
	about  string
	write  func(io.Writer, export.Source) (notices []string, err error)
	// fill is for a format of several files, which it makes in an empty folder.
	fill func(dir string, source export.Source) (notices []string, err error)
	// opens is the one of them that a reader is given, if any.
	opens string
	// tables is for a format that takes any number of jobs.
	tables tables.Format
}

var formats = []format{
	{name: "html", suffix: ".html", about: "one page that works offline, to read or to attach to a ticket", write: html.Write},
	{name: "otlp", suffix: ".otlp.json", about: "spans for Jaeger, sent to --endpoint or written as OTLP JSON", write: otlp.Write},
	prometheusFormat,
	{name: "perfetto", suffix: ".perfetto.json", about: "a timeline for ui.perfetto.dev", write: perfetto.Write},
	{name: "pprof", suffix: ".pb.gz", about: "time, waiting, calls and bytes by stack, for 'go tool pprof'", write: pprof.Write},
	otf2Format("traces"),
	{name: "parquet", suffix: ".parquet", about: "tables for DuckDB, Spark or pandas", tables: tables.Parquet},
	{name: "csv", suffix: ".csv", about: "the same tables, for a spreadsheet or a script", tables: tables.CSV},
}

const withOutputUsage = "include the job's kept output, which may hold secrets"

const leastBudget, greatestBudget = 50, 10_000_000

func exportCommand() command {
	var help strings.Builder
	help.WriteString("Formats, with the file that run.trace becomes unless -o names another:\n\n")
	for _, f := range formats {
		if f.tables != "" {
			f.suffix = tablesSuffix + "/"
		}
		fmt.Fprintf(&help, "  %-10s %-18s %s\n", f.name, "run"+f.suffix, f.about)
	}
	help.WriteString(`
Where the calls are too many to show, the stuck, the slowest and those on the critical path
stay, and the rest are folded into summaries. The command says how many.

  mpitrace export --format html run.trace
  mpitrace export --format otlp --endpoint http://localhost:4318 run.trace
  mpitrace export --format perfetto --ranks 0-3 --from 10s --to 12s run.trace
  mpitrace export -o messages.csv run.trace
  mpitrace export --format parquet -o site /var/spool/mpitrace

Tables fold nothing, and have all jobs of a trace. They also take a spool, other folders or
several traces, and are then partitioned by date. A repeated export adds only what is new.

OTLP honours the OTEL_* variables, such as OTEL_EXPORTER_OTLP_ENDPOINT and
OTEL_EXPORTER_OTLP_HEADERS. OTEL_EXPORTER_OTLP_PROTOCOL=grpc selects gRPC.`)
	return command{
		name: "export", args: "--format FORMAT [flags] TRACE", help: help.String(),
		summary: "write a report as HTML, or export to Jaeger, Perfetto or pprof",
		setup: func(flags *pflag.FlagSet) runFunc {
			e := new(exporter)
			flags.StringVarP(&e.format, "format", "f", "", "the `FORMAT`: "+formatNames())
			flags.VarP((*pathValue)(&e.output), "output", "o", "write to this `PATH`, or with - to stdout")
			flags.StringVar(&e.endpoint, "endpoint", "", "send OTLP to this `URL`")
			e.declare(flags, "the one that fared worst")
			flags.IntVar(&e.budget, "max-spans", 0, fmt.Sprintf("fold calls past `N` spans (default %d for otlp, %d for html, %d for perfetto)",
				otlp.DefaultBudget, html.DefaultBudget, perfetto.DefaultBudget))
			flags.Func("tables", "only the tables in this `LIST`, of "+strings.Join(tableNames(tables.All), ", "), e.addTables)
			flags.BoolVar(&e.withOutput, "with-output", false, withOutputUsage)
			e.completeCode = declareCodeRules(flags, &e.code)
			return e.run
		},
	}
}

func formatNames() string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return strings.Join(names, ", ")
}

type exporter struct {
	selector
	format, output, endpoint string
	budget                   int
	tables                   []*tables.Table
	withOutput               bool
	code                     report.CodeRules
	completeCode             func() error
}

func (e *exporter) run(args []string) error {
	f, err := e.chooseFormat()
	if err == nil && f.tables != "" {
		return e.exportTables(f.tables, args)
	}
	if err = cmp.Or(err, e.check(args), e.completeCode()); err != nil {
		return err
	}
	if e.budget != 0 && (e.budget < leastBudget || e.budget > greatestBudget) {
		return usagef("--max-spans must be from %d to %s", leastBudget, words.Number(greatestBudget))
	}
	input, err := layout.Locate(args[0])
	if err != nil {
		return err
	}
	sends := e.endpoint != "" || f.name == "otlp" && e.output == "" && otlp.Traces.DefaultEndpoint() != ""
	if sends && f.name == prometheusFormat.name {
		err = otlp.Metrics.CheckEndpoint(e.endpoint)
	} else if sends {
		err = otlp.Traces.CheckEndpoint(e.endpoint)
	} else if e.output != "" && f.fill != nil {
		err = checkOutputFolder(e.output, input)
	} else if e.output != "" {
		err = checkOutput(e.output, input)
	}
	if err != nil {
		return err
	}
	t, err := trace.Open(input)
	if err != nil {
		return err
	}
	defer t.Close()
	notices, err := e.export(t, f, stem(input), sends)
	for _, notice := range notices {
		tell(notice)
	}
	return err
}

// chooseFormat goes by --format, or else by what the other flags imply.
func (e *exporter) chooseFormat() (format, error) {
	name := strings.ToLower(e.format)
	if e.endpoint != "" {
		name = cmp.Or(name, "otlp")
	}
	output := strings.ToLower(e.output)
	if strings.HasSuffix(output, otf2.Suffix) {
		name = cmp.Or(name, "otf2")
	}
	i := slices.IndexFunc(formats, func(f format) bool { return f.name == name || name == "" && strings.HasSuffix(output, f.suffix) })
	switch {
	case i < 0 && name == "":
		return format{}, usagef("give --format, one of %s", formatNames())
	case i < 0:
		return format{}, usagef("the format %q is none of %s", e.format, formatNames())
	case formats[i].name == prometheusFormat.name && (e.String() != "" || e.budget != 0):
		return format{}, usagef("metrics are of the whole job, so they take no --ranks, --from, --to or --max-spans")
	case e.endpoint != "" && name != "otlp" && name != prometheusFormat.name:
		return format{}, usagef("--endpoint is for --format otlp or prometheus")
	case len(e.tables) > 0 && formats[i].tables == "":
		return format{}, usagef("--tables is for --format parquet or csv")
	case e.endpoint != "" && e.output != "":
		return format{}, usagef("-o writes a file instead of sending to --endpoint; give one of them")
	case formats[i].name == "otf2" && e.budget != 0:
		return format{}, usagef("OTF2 holds every call, so it has no --max-spans; pick a part with --ranks, --from and --to")
	case formats[i].name == "otf2":
		return e.placeArchive(formats[i]), nil
	}
	return formats[i], nil
}

// stem returns "run" for "results/run.trace" and for its parts.
func stem(tracePath string) string {
	if layout.IsStream(tracePath) {
		return "run"
	}
	absolute, _ := filepath.Abs(tracePath)
	return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(absolute), layout.Suffix), ".trace")
}

func (e *exporter) export(t *trace.Trace, f format, stem string, sends bool) (notices []string, err error) {
	reading := term.NewProgress(os.Stderr, "analysing")
	report, err := analyze.Trace(t, e.job, analyze.Options{Progress: reading.Update, Code: e.code})
	if reading.Done(); err != nil {
		return nil, err
	}
	if e.withOutput {
		report = report.Disclosed()
	}
	writing := term.NewProgress(os.Stderr, "exporting")
	defer writing.Done()
	job := t.Jobs[slices.IndexFunc(t.Jobs, func(job *trace.Job) bool { return job.ID == report.Job })]
	source := export.Source{Job: job, Report: report, Selection: e.Selection, Budget: e.budget, Progress: writing.Update}
	write := func(w io.Writer) (err error) {
		notices, err = f.write(w, source)
		return err
	}
	fill := func(dir string) (err error) {
		notices, err = f.fill(dir, source)
		return err
	}
	named := e.output != ""
	switch {
	case sends && f.name == prometheusFormat.name:
		notices, err = sendJobMetrics(e.endpoint, source)
	case sends:
		notices, err = otlp.Send(context.Background(), e.endpoint, source)
	case named && f.fill != nil:
		err = writeFolder(e.output, fill)
	case named:
		err = writeOutput(e.output, write)
	case f.fill != nil:
		e.output, err = writeFolderUnderFreeName(stem, f.suffix, fill)
	default:
		e.output, err = writeUnderFreeName(stem, f.suffix, write)
	}
	if err != nil {
		return nil, err
	}
	if !sends && !named && e.output != stem+f.suffix {
		notices = append(notices, stem+f.suffix+" is not known to be an unchanged export, so it stays")
	}
	if f.name == "otlp" && e.output != "-" { // the trace's ID is the command's result
		writing.Done()
		fmt.Println(notices[0])
		notices = notices[1:]
	}
	if len(t.Jobs) > 1 && e.job == "" {
		notices = append(notices, fmt.Sprintf("of %d jobs, this is %s; --job picks another", len(t.Jobs), report.Job))
	}
	if !sends && e.output != "-" {
		notices = append(notices, "wrote "+filepath.Join(e.output, f.opens))
	}
	return slices.Concat(report.Problems, notices), nil
}
