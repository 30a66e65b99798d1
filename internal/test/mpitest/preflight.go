package mpitest

// LabFaults has the kind of finding, and its words, that a preflight must give for each fault of lab.sh.
var LabFaults = []struct{ Name, Kind, Words string }{
	{"offload", "network-stall", "segmentation offload"},
	{"gso", "network-loss", "segmentation offload"},
	{"mtu", "network-stall", "MTU black hole"},
	{"loss", "network-loss", "lost and sent again"},
	{"partition", "network-stall", "check the cable"},
	{"firewall", "network-stall", "firewall"},
	{"slow", "slow-link", "a slow link"},
	{"lottery", "slow-link", "a slow link"},
}

// Preflight puts "mpitrace preflight --json FLAGS --" first.
func (c Cmd) Preflight(t T, flags ...string) Cmd {
	t.Helper()
	return c.Traced(t, append([]string{"preflight", "--json"}, flags...)...)
}
