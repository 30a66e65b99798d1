// Package config carries a recording's settings from the command to every rank and agent.
package config

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Variable is the environment variable that holds an encoded Recording. Without it a rank is in site
// mode, and asks the installation for one.
const Variable = "MPITRACE_RECORDING"

// AutoSample leaves the rate of sampling to the agent.
const AutoSample = -1

// Recording is what a rank and its agent need to know.
type Recording struct {
	Run        string // random; keeps the agents of different recordings apart
	Agent      string // absolute path of the mpitrace executable
	Parts      string // absolute path of the folder that hosts write to
	StallAfter time.Duration
	MaxSize    int64  // bytes of history per host
	BPF        string // "auto", "on" or "off"

	// Porter is set inside a container: the abstract socket of the process that starts agents outside it.
	Porter string

	NoCatch bool // leave fatal signals alone
	Check   bool // make the checks that cost time or read buffers
	Sample  int  // samples a second of each thread: zero for none, or AutoSample

	MaxTotalSize int64 // bytes of history of all hosts and jobs
	KeepFree     int64 // bytes of disk and quota that are left to the job

	// Under "mpitrace exec" the agent of rank 0 watches and seals, and needs these too.
	Output      string
	KillOnStall bool
	OnStall     string
	DropOutput  bool
	Quiet       bool // site mode: say nothing unless the job hangs or fails
	OTLP        string
	Metrics     string
	// Code has the fields of report.CodeRules.
	Code struct{ User, Library string }
}

// PartsApart reports whether Parts is named for this run, in a place that hosts may have to make.
// Otherwise it is beside the trace, in a folder that is the job's to move or remove.
func (r Recording) PartsApart() bool { return strings.HasSuffix(r.Parts, "."+r.Run+".parts") }

// Encode returns one word with no space, quote or shell syntax but "%", "+", "=" and ",", because
// launchers split their exec prefix at spaces and pass it through a remote shell.
func (r Recording) Encode() string {
	return commas.Replace(url.Values{
		"run": {r.Run}, "agent": {r.Agent}, "parts": {r.Parts}, "stall": {r.StallAfter.String()},
		"max": {strconv.FormatInt(r.MaxSize, 10)}, "bpf": {r.BPF}, "porter": {r.Porter},
		"total": {strconv.FormatInt(r.MaxTotalSize, 10)}, "free": {strconv.FormatInt(r.KeepFree, 10)},
		"output": {r.Output}, "kill": {strconv.FormatBool(r.KillOnStall)}, "otlp": {r.OTLP}, "metrics": {r.Metrics},
		"user": {r.Code.User}, "library": {r.Code.Library}, "drop": {strconv.FormatBool(r.DropOutput)},
		"nocatch": {strconv.FormatBool(r.NoCatch)}, "sample": {strconv.Itoa(r.Sample)}, "check": {strconv.FormatBool(r.Check)},
		"onstall": {r.OnStall},
		"quiet":   {strconv.FormatBool(r.Quiet)},
	}.Encode())
}

// Decode is the inverse of Encode.
func Decode(word string) (Recording, error) {
	v, queryErr := url.ParseQuery(ampersands.Replace(word))
	stall, stallErr := time.ParseDuration(v.Get("stall"))
	size, sizeErr := strconv.ParseInt(v.Get("max"), 10, 64)
	total, totalErr := strconv.ParseInt(v.Get("total"), 10, 64)
	free, freeErr := strconv.ParseInt(v.Get("free"), 10, 64)
	sample, sampleErr := strconv.Atoi(v.Get("sample"))
	if err := errors.Join(queryErr, sampleErr, stallErr, sizeErr, totalErr, freeErr); err != nil {
		return Recording{}, fmt.Errorf("%s is damaged: %w", Variable, err)
	}
	return Recording{
		Run: v.Get("run"), Agent: v.Get("agent"), Parts: v.Get("parts"), StallAfter: stall, MaxSize: size,
		BPF: v.Get("bpf"), Output: v.Get("output"), KillOnStall: v.Get("kill") == "true", OTLP: v.Get("otlp"), Metrics: v.Get("metrics"),
		NoCatch: v.Get("nocatch") == "true", Sample: sample, Check: v.Get("check") == "true",
		MaxTotalSize: total, KeepFree: free, Code: struct{ User, Library string }{v.Get("user"), v.Get("library")},
		DropOutput: v.Get("drop") == "true", Porter: v.Get("porter"), OnStall: v.Get("onstall"),
		Quiet: v.Get("quiet") == "true",
	}, nil
}

var (
	commas     = strings.NewReplacer("&", ",", "~", "%7E")
	ampersands = strings.NewReplacer(",", "&")
)
