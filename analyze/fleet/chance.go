package fleet

import (
	"math"

	"mpitrace/analyze/internal/threshold"
)

// draw is a set of like jobs, of which some were picked: by running on a host, or after a date.
// If the pick has no bearing on trouble, the number of hits is hypergeometric.
type draw struct {
	jobs, troubled int
	picked, hits   int // hits are both picked and troubled
}

// tally is the exact test of whether independent draws and bets gave more hits than chance would.
type tally struct {
	draws []draw
	bets  []float64 // the chance of each to be a hit

	jobs, hits         int
	expected, variance float64
	// The odds ratio of Mantel and Haenszel is agree over disagree.
	agree, disagree float64
}

// addDraw leaves out one whose result is certain, which tells nothing.
func (t *tally) addDraw(d draw) {
	if d.picked == 0 || d.picked == d.jobs {
		return
	}
	n, troubled, picked, hits := float64(d.jobs), float64(d.troubled), float64(d.picked), float64(d.hits)
	t.jobs, t.hits = t.jobs+d.picked, t.hits+d.hits
	t.expected += picked * troubled / n
	t.variance += picked * troubled * (n - picked) * (n - troubled) / (n * n * (n - 1))
	t.agree += hits * (n - picked - troubled + hits) / n
	t.disagree += (picked - hits) * (troubled - hits) / n
	if d.troubled > 0 {
		t.draws = append(t.draws, d)
	}
}

// addBet adds one job that is a hit with a known chance.
func (t *tally) addBet(chance float64, hit bool) {
	if chance <= 0 || chance >= 1 {
		return
	}
	t.bets, t.jobs = append(t.bets, chance), t.jobs+1
	t.expected += chance
	t.variance += chance * (1 - chance)
	if hit {
		t.hits++
		t.agree += 1 - chance
	} else {
		t.disagree += chance
	}
}

// surprise is minus the logarithm of the chance of so many hits or more. It is 0 for an excess too small
// to matter. Within two deviations, the chance is above any level in use, and is not worked out.
func (t *tally) surprise() float64 {
	excess := float64(t.hits) - t.expected
	if excess <= 0 || t.variance == 0 || excess*excess < 4*t.variance || t.agree < threshold.TroubleOdds*t.disagree {
		return 0
	}
	const least = 1e-300
	if chance := t.chance(); chance > least {
		return -math.Log(chance)
	}
	return -math.Log(least) + excess*excess/t.variance // keeps the order where a float64 ends
}

// chance convolves the distributions. The last place of sum stands for the observed hits or more.
func (t *tally) chance() float64 {
	sum, next := make([]float64, t.hits+1), make([]float64, t.hits+1)
	sum[0] = 1
	add := func(chances ...float64) {
		clear(next)
		for k, p := range chances {
			for i := 0; p > 0 && i < len(sum); i++ {
				next[min(i+k, t.hits)] += p * sum[i]
			}
		}
		sum, next = next, sum
	}
	for _, d := range t.draws {
		chances := make([]float64, min(d.picked, d.troubled)+1)
		for k := max(0, d.picked+d.troubled-d.jobs); k < len(chances); k++ {
			chances[k] = math.Exp(logChoose(d.troubled, k) + logChoose(d.jobs-d.troubled, d.picked-k) - logChoose(d.jobs, d.picked))
		}
		add(chances...)
	}
	for _, p := range t.bets {
		add(1-p, p)
	}
	return sum[t.hits]
}

func logChoose(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n int) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}

// needed is the surprise that one of so many tests must reach, by Bonferroni's bound.
func needed(tests int) float64 { return math.Log(float64(tests) / threshold.FleetLevel) }

// corrected is the bound on the chance that any of so many tests gives such a surprise.
func corrected(surprise float64, tests int) float64 { return float64(tests) * math.Exp(-surprise) }
