package trace

import "slices"

// MostBreaches bounds the Breaches of a rank.
const MostBreaches = 256

// Breach counts the calls of one function at one site that broke a rule of the MPI standard. All
// else in it describes the first of them.
type Breach struct {
	Rule string `json:"rule"`
	// Call broke the rule, and Other, if any, is the call that it conflicts with. Both may have no
	// more than a function, a site, a communicator and a peer.
	Call  *Signature `json:"call"`
	Other *Signature `json:"other,omitempty"`
	// Values mean what the rule says.
	Values [4]int64 `json:"values"`
	Count  uint64   `json:"count"`
	First  Time     `json:"first"`
}

func (v validator) breaches(r *Rank) {
	r.Breaches = slices.DeleteFunc(truncated(r.Breaches, MostBreaches), func(b Breach) bool { return b.Call == nil })
	for i := range r.Breaches {
		b := &r.Breaches[i]
		v.signature(b.Call)
		v.signature(b.Other)
		clamp(&b.Count, 1, maxFolded)
		validTime(&b.First)
	}
}
