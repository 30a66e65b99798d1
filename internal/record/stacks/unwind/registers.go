package unwind

// Registers has the general registers that are known, by their DWARF numbers.
type Registers struct {
	values [32]uint64
	known  uint32
}

// Set makes a register known. No frame's caller depends on those with higher numbers.
func (r *Registers) Set(number, value uint64) {
	if number < uint64(len(r.values)) {
		r.values[number], r.known = value, r.known|1<<number
	}
}

// Get returns a register, and whether it is known.
func (r *Registers) Get(number uint64) (uint64, bool) {
	if r.known>>number&1 == 0 {
		return 0, false
	}
	return r.values[number], true
}

func (r *Registers) forget(number uint64) { r.known &^= 1 << number }
