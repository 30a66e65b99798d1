package cpython

// Line returns the line of the instruction at an offset in bytes, or 0 if it has none. A frame that has
// not begun has a negative offset, and is at the code's first line.
func (c *Code) Line(offset int) int {
	first := int(c.Header.firstLine)
	switch {
	case offset < 0:
		return first
	case c.minor == 9:
		return lineFromSteps(c.lines, first, offset)
	case c.minor == 10:
		return lineFromRanges(c.lines, first, offset)
	}
	return lineFromLocations(c.lines, first, offset)
}

// lineFromSteps reads pairs: so many bytes on, the line changes by so much.
func lineFromSteps(table []byte, line, offset int) int {
	for ; len(table) >= 2; table = table[2:] {
		if offset -= int(table[0]); offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineFromRanges reads pairs: for so many bytes, the line is changed by so much.
func lineFromRanges(table []byte, line, offset int) int {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if offset -= int(table[0]); offset < 0 {
			if change == noLine {
				return 0
			}
			return line
		}
	}
	return 0
}

// The forms of an entry in a table of locations. Those before sameLine also stay on the line.
const (
	sameLine   = 10
	twoLinesOn = 12
	noColumns  = 13
	longForm   = 14
	noLocation = 15
)

// lineFromLocations reads entries of varying length. Only an entry's first byte has its top bit set,
// and holds its form and its number of instructions.
func lineFromLocations(table []byte, line, offset int) int {
	for i, first := range table {
		if first&0x80 == 0 {
			continue
		}
		form := int(first >> 3 & 15)
		switch {
		case form == noColumns || form == longForm:
			line += signedNumber(table[i+1:])
		case sameLine <= form && form <= twoLinesOn:
			line += form - sameLine
		}
		if offset -= 2 * (int(first&7) + 1); offset < 0 {
			if form == noLocation {
				return 0
			}
			return line
		}
	}
	return 0
}

// signedNumber reads six bits from each byte, lowest first, while the seventh is set. The lowest is the sign.
func signedNumber(data []byte) int {
	number := 0
	for i, b := range data[:min(len(data), 6)] {
		if number |= int(b&63) << (6 * i); b&64 == 0 {
			break
		}
	}
	if number&1 != 0 {
		return -(number >> 1)
	}
	return number >> 1
}
