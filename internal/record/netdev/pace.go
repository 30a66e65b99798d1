package netdev

// Pace spreads out a reading whose cost grows with the size of the host or the job.
type Pace struct{ debt int }

// ItemsPerSample sockets, descriptors or counters take about two milliseconds to read.
const ItemsPerSample = 1000

// Due is called once a sample, and reports whether the last reading has been paid for.
func (p *Pace) Due() bool {
	p.debt = max(p.debt-ItemsPerSample, 0)
	return p.debt == 0
}

// Spend charges a reading. However large it was, the next is due within twenty samples.
func (p *Pace) Spend(items int) { p.debt = min(items, 20*ItemsPerSample) }
