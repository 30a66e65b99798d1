package report

// Preflight is what a test of hosts measured.
type Preflight struct {
	Rails []Rail `json:"rails"`
}

// Rail sums up the tests on a network that hosts share. Its figures are zero where no test got that far.
type Rail struct {
	Name       string   `json:"name"` // mostly a subnet
	Interfaces []string `json:"interfaces"`
	Hosts      int      `json:"hosts"`
	MTU        int      `json:"mtu"`   // the least
	Paths      int      `json:"paths"` // a pair of hosts has two
	// Passed counts the paths that carried small, full-size and offloaded packets.
	Passed int `json:"passed"`
	// Latency is half a round trip, and like Rate the median over the paths of each one's best.
	Latency     float64 `json:"latency_seconds"`
	Rate        float64 `json:"bytes_per_second"`
	SlowestRate float64 `json:"slowest_bytes_per_second"`
}
