package top

import (
	"fmt"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Read analyses the state of a job: the one named, else the latest that runs, else the one that
// fared worst.
func Read(path, id string, code report.CodeRules) (*report.Report, error) {
	t, err := trace.OpenState(path)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	for i := len(t.Jobs) - 1; i >= 0 && id == ""; i-- {
		if t.Jobs[i].Running {
			id = t.Jobs[i].ID
		}
	}
	r, err := analyze.Trace(t, id, analyze.Options{StateOnly: true, Code: code})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}
