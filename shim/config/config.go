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

// Variable is the environment variable that holds an encoded Recording. Without it the preloaded
// library only forwards.
const Variable = "MPITRACE_RECORDING"

// Recording is what a rank and its agent need to know.
type Recording struct {
	Run        string // random; keeps the agents of different recordings apart
	Agent      string // absolute path of the mpitrace executable
	Parts      string // absolute path of the folder that hosts write to
	StallAfter time.Duration
	MaxSize    int64  // bytes of history per host
	BPF        string // "auto", "on" or "off"

	// Under "mpitrace exec" the agent of rank 0 watches and seals, and needs these too.
	Output      string
	KillOnStall bool
	OTLP        string
}

// Encode returns one word with no space, quote or shell syntax but "%", "+", "=" and ",", because
// launchers split their exec prefix at spaces and pass it through a remote shell.
func (r Recording) Encode() string {
	return commas.Replace(url.Values{
		"run": {r.Run}, "agent": {r.Agent}, "parts": {r.Parts}, "stall": {r.StallAfter.String()},
		"max": {strconv.FormatInt(r.MaxSize, 10)}, "bpf": {r.BPF},
		"output": {r.Output}, "kill": {strconv.FormatBool(r.KillOnStall)}, "otlp": {r.OTLP},
	}.Encode())
}

// Decode is the inverse of Encode.
func Decode(word string) (Recording, error) {
	v, queryErr := url.ParseQuery(ampersands.Replace(word))
	stall, stallErr := time.ParseDuration(v.Get("stall"))
	size, sizeErr := strconv.ParseInt(v.Get("max"), 10, 64)
	if err := errors.Join(queryErr, stallErr, sizeErr); err != nil {
		return Recording{}, fmt.Errorf("%s is damaged: %w", Variable, err)
	}
	return Recording{
		Run: v.Get("run"), Agent: v.Get("agent"), Parts: v.Get("parts"), StallAfter: stall, MaxSize: size,
		BPF: v.Get("bpf"), Output: v.Get("output"), KillOnStall: v.Get("kill") == "true", OTLP: v.Get("otlp"),
	}, nil
}

var (
	commas     = strings.NewReplacer("&", ",", "~", "%7E")
	ampersands = strings.NewReplacer(",", "&")
)
