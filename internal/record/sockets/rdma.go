package sockets

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"mpitrace/trace"
)

type port struct {
	device
	state, linkLayer string
}

// samplePorts returns the cost of the reading. It takes counters by name from whatever folders
// the driver has, since each vendor has its own.
func (d *devices) samplePorts(now trace.Time) (cost int) {
	dirs, _ := filepath.Glob(filepath.Join(d.sysfs, "class/infiniband/*/ports/*")) // the pattern is valid
	for _, dir := range dirs[:min(len(dirs), maxNICs)] {
		adapter := filepath.Dir(filepath.Dir(dir))
		name := filepath.Base(adapter) + ":" + filepath.Base(dir)
		p := d.ports[name]
		if p == nil {
			p = &port{device: newDevice(name, d.journal), linkLayer: readText(dir, "link_layer")}
			p.Firmware = readText(adapter, "fw_ver")
			if driver, err := os.Readlink(filepath.Join(adapter, "device/driver")); err == nil {
				p.Driver = filepath.Base(driver)
			}
			d.ports[name] = p
		}
		cost += portFileCost * p.read(dir, now)
	}
	return cost
}

// read returns the number of counters that it read.
func (p *port) read(dir string, now trace.Time) int {
	_, p.state, _ = strings.Cut(readText(dir, "state"), ": ") // "4: ACTIVE"
	up := p.state == "ACTIVE"
	if !up && p.Changed == 0 && !p.Up { // never in use
		p.observe(false, 0, 0, now)
		return 0
	}
	rate, _, _ := strings.Cut(readText(dir, "rate"), " ") // "100 Gb/sec (4X EDR)"
	if gbps, err := strconv.ParseFloat(rate, 64); err == nil && up {
		p.Mbps = int64(gbps * 1000)
	}
	const wordSize = 4
	sent, _ := readNumber(dir, "counters/port_xmit_data")
	received, _ := readNumber(dir, "counters/port_rcv_data")
	if !p.Up && p.Changed == 0 { // its first reading in use
		p.sent, p.received = sent*wordSize, received*wordSize
	}
	p.observe(up, sent*wordSize, received*wordSize, now)
	return p.errors.observeFolder(filepath.Join(dir, "counters"), now) + p.errors.observeFolder(filepath.Join(dir, "hw_counters"), now)
}
