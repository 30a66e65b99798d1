package unwind

// The operations of DWARF expressions with which compilers describe realigned stacks, linkers their
// PLTs, and the C library signal frames.
const (
	opDeref, opAnd, opMinus, opPlus, opPlusConstant = 0x06, 0x1a, 0x1c, 0x22, 0x23
	opShiftLeft, opAtLeast                          = 0x24, 0x2a
	opFirstLiteral, opLastLiteral                   = 0x30, 0x4f
	opFirstRegister, opLastRegister                 = 0x70, 0x8f
	opConstant1, opConstant4Signed, opDrop          = 0x08, 0x0d, 0x13
)

func (w *walker) evaluate(expression []byte, cfa uint64, registers *Registers) (uint64, bool) {
	c, stack, ok := cursor{data: expression}, []uint64{cfa}, true
	pop := func() (top uint64) {
		if len(stack) == 0 {
			c.fail()
			return 0
		}
		top, stack = stack[len(stack)-1], stack[:len(stack)-1]
		return top
	}
	for ok && c.more() {
		var value uint64
		switch op := c.byte(); {
		case op >= opFirstRegister && op <= opLastRegister:
			value, ok = registers.Get(uint64(op - opFirstRegister))
			value += uint64(c.signed())
		case op >= opFirstLiteral && op <= opLastLiteral:
			value = uint64(op - opFirstLiteral)
		case op >= opConstant1 && op <= opConstant4Signed: // of 1, 2 and 4 bytes, each unsigned and then signed
			size := uint64(1) << ((op - opConstant1) / 2)
			if value = c.fixed(size); op&1 != 0 {
				value = uint64(int64(value<<(64-8*size)) >> (64 - 8*size))
			}
		case op == opDrop:
			pop()
			continue
		case op == opDeref:
			value, ok = w.stack.at(pop())
		case op == opPlusConstant:
			value = pop() + c.unsigned()
		default:
			right := pop()
			value, ok = combine(op, pop(), right)
		}
		stack = append(stack, value)
	}
	value := pop()
	return value, ok && !c.bad
}

func combine(op byte, left, right uint64) (uint64, bool) {
	switch op {
	case opAnd:
		return left & right, true
	case opMinus:
		return left - right, true
	case opPlus:
		return left + right, true
	case opShiftLeft:
		return left << right, true
	case opAtLeast:
		if int64(left) >= int64(right) {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
