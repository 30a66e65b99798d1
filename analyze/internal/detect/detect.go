// Package detect says what a detector is, and has what detectors share to make a finding. The
// detectors are in the packages below it, by subject, and register themselves.
package detect

import (
	"cmp"
	"maps"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

// Detector is one diagnosis.
type Detector struct {
	// Name is unique, and orders findings that are otherwise equally strong.
	Name string
	Doc  string
	// Class and Certainty are given to those of its findings that don't set their own.
	Class     report.Class
	Certainty report.Certainty
	// NeedsHistory says that it reads events, and so is skipped where only the state was read.
	NeedsHistory bool
	// Sampled says that it is for jobs known only by their stacks, for which no other runs.
	Sampled bool
	// Preflight says the same of hosts that were only probed.
	Preflight bool
	// Run returns its findings, usually none. It must not change the model.
	Run func(*model.Model) []report.Finding
}

var registered []Detector

// Register adds a detector. It is called from the init function of the detector's file.
func Register(d Detector) {
	if d.Class == 0 || d.Certainty == 0 || slices.ContainsFunc(registered, func(other Detector) bool { return other.Name == d.Name }) {
		panic("the detector " + d.Name + " needs a class, a certainty and a name of its own")
	}
	registered = append(registered, d)
}

// All returns the registered detectors.
func All() []Detector { return slices.Clone(registered) }

// Run returns the findings of some detectors, in order of the detectors' names.
func Run(m *model.Model, detectors []Detector) []report.Finding {
	found := map[string][]report.Finding{}
	for _, d := range detectors {
		if d.NeedsHistory && m.History == nil || d.Sampled != (m.Sampled != nil) || d.Preflight != (m.Preflight != nil) {
			continue
		}
		for _, f := range d.Run(m) {
			f.Class, f.Certainty = cmp.Or(f.Class, d.Class), cmp.Or(f.Certainty, d.Certainty)
			found[d.Name] = append(found[d.Name], f)
		}
	}
	var findings []report.Finding
	for _, name := range slices.Sorted(maps.Keys(found)) {
		findings = append(findings, found[name]...)
	}
	return findings
}
