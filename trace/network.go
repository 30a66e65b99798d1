package trace

// Network is the state of a host's network in a snapshot.
type Network struct{}

// NetworkLog is a stretch of a host's network history.
type NetworkLog struct {
	From Time `json:"from"`
	To   Time `json:"to"`
}
