package perf

// registerMask picks the general registers and rip, without the flags and segments between them.
const registerMask, pcIndex = 0xff01ff, 8

// dwarfNumbers are those of the registers in a sample.
var dwarfNumbers = [...]uint64{0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15}
