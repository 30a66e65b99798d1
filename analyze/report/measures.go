package report

import (
	"fmt"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// This file has the values of statements about the network and about speed.

// Interface reads "h1 eth0", or "h1" where the interface is unknown. It may be an RDMA port.
type Interface struct{ Host, Name string }

func (i Interface) String() string {
	if i.Name == "" {
		return i.Host
	}
	return i.Host + " " + i.Name
}

// Endpoint reads "rank 0 (h1)". Its Rank may be trace.Launcher or trace.UnknownOwner.
type Endpoint struct {
	Rank int32
	Host string
}

func (e Endpoint) String() string {
	switch {
	case e.Rank >= 0:
		return fmt.Sprintf("%s (%s)", Rank(e.Rank), e.Host)
	case e.Rank == trace.Launcher:
		return "the launcher (" + e.Host + ")"
	}
	return e.Host
}

// Connection reads "rank 0 (h1) → rank 1 (h2)".
type Connection struct{ From, To Endpoint }

func (c Connection) String() string { return c.From.String() + " → " + c.To.String() }

// LinkSpeed is in megabits per second, and reads "2.5 Gb/s".
type LinkSpeed int64

func (s LinkSpeed) String() string {
	if s < 1000 {
		return fmt.Sprint(int64(s), " Mb/s")
	}
	return fmt.Sprint(float64(s)/1000, " Gb/s")
}

// Variable is one of the environment, and reads "UCX_TLS=tcp".
type Variable struct{ Name, Value string }

func (v Variable) String() string { return v.Name + "=" + v.Value }

// Names reads "library, binding and rails".
type Names []string

func (n Names) String() string { return words.List(n) }

// Factor reads "2.5 times".
type Factor float64

func (f Factor) String() string { return fmt.Sprintf("%.1f times", float64(f)) }

// Chance is a bound on a probability, and reads "0.002".
type Chance float64

func (c Chance) String() string { return fmt.Sprintf("%.1g", max(float64(c), 1e-9)) }

// RateBeside is a rate with as many digits as tell it from another.
type RateBeside struct{ Rate, Other Rate }

func (r RateBeside) String() string {
	text, _ := words.ContrastRates(float64(r.Rate), float64(r.Other))
	return text
}

// ContrastRates returns two rates that are set against each other.
func ContrastRates(a, b float64) (RateBeside, RateBeside) {
	return RateBeside{Rate(a), Rate(b)}, RateBeside{Rate(b), Rate(a)}
}

// SecondsBeside is a time with as many digits as tell it from another.
type SecondsBeside struct{ Seconds, Other Seconds }

func (s SecondsBeside) String() string {
	text, _ := words.ContrastSeconds(float64(s.Seconds), float64(s.Other))
	return text
}

// ContrastSeconds returns two times that are set against each other.
func ContrastSeconds(a, b float64) (SecondsBeside, SecondsBeside) {
	return SecondsBeside{Seconds(a), Seconds(b)}, SecondsBeside{Seconds(b), Seconds(a)}
}

// Code reads "the code before MPI_Bcast at main (app.c:9)", or names the call if the time went inside it.
type Code Cause

func (c Code) String() string { return Cause(c).Code() }

// SizedCall reads "MPI_Sendrecv of 4 MiB at main (ring.c:20)", for calls that several runs have.
type SizedCall struct {
	Call  string
	Bytes int64
	Site  string
}

func (c SizedCall) String() string {
	if c.Bytes > 0 {
		return c.Call + " of " + Bytes(c.Bytes).String() + " at " + c.Site
	}
	return c.Call + " at " + c.Site
}
