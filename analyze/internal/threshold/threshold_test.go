package threshold

import "testing"

func TestALossMustMatterAndExceedItsNoise(t *testing.T) {
	for name, c := range map[string]struct {
		lost, run float64
		noise     Noise
		want      bool
	}{
		"a twentieth of the run":       {6, 100, NetworkSamples, true},
		"a minute of a day":            {60, 86400, CallTimes, false},
		"between two samples":          {0.05, 0.1, NetworkSamples, false},
		"the same, timed exactly":      {0.05, 0.1, CallTimes, true},
		"the usual imbalance":          {10, 100, Scheduling, false},
		"more than usual imbalance":    {20, 100, Scheduling, true},
		"nothing, in a run of no time": {0, 0, CallTimes, false},
	} {
		if got := WorthWarning(c.lost, c.run, c.noise); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
