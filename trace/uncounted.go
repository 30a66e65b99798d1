package trace

// Uncounted narrows down what a rank's counts leave open. Its zero value narrows nothing: an
// Inexact ledger then proves nothing at all.
type Uncounted struct {
	// SendsExact says that sends and collectives were all counted, though the ledger is Inexact.
	SendsExact bool `json:"sends_exact,omitempty"`
	// ReceivesExact says the same of receives.
	ReceivesExact bool `json:"receives_exact,omitempty"`
	// RequestsOpen says that the rank's Requests have truly not ended, though the ledger is Inexact.
	RequestsOpen bool `json:"requests_open,omitempty"`
	// Requests counts those that were not followed, because too many were open.
	Requests uint64 `json:"requests,omitempty"`
	// Abandoned has the sends that were cancelled and then freed.
	Abandoned []Abandoned `json:"abandoned,omitempty"`
}

// Abandoned counts sends whose requests were freed before a cancel had shown its effect. They are
// counted as sent, but nobody knows whether they were.
type Abandoned struct {
	Comm     CommID `json:"comm"`
	Peer     int32  `json:"peer"`
	TagGroup int32  `json:"tag_group"`
	Messages uint64 `json:"messages"`
}

// CountsSends reports whether the ledger has every send and collective of the rank.
func (r *Rank) CountsSends() bool { return !r.Ledger.Inexact || r.Ledger.Uncounted.SendsExact }

// CountsReceives reports whether the ledger has every receive of the rank.
func (r *Rank) CountsReceives() bool { return !r.Ledger.Inexact || r.Ledger.Uncounted.ReceivesExact }

// RequestsAreOpen reports whether none of the rank's Requests can have ended unseen.
func (r *Rank) RequestsAreOpen() bool { return !r.Ledger.Inexact || r.Ledger.Uncounted.RequestsOpen }
