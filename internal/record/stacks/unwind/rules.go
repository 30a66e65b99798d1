package unwind

import (
	"maps"
	"slices"
)

type ruleKind uint8

const (
	unchanged ruleKind = iota // a register without a rule
	undefined
	fromCFA
	fromRegister
	fromExpression
)

// rule says how to compute a value of the calling frame or, if saved, the address that holds it.
type rule struct {
	kind       ruleKind
	saved      bool
	of         uint64 // the register that it restores
	register   uint64
	offset     int64
	expression string
}

// row has the rules of a range of addresses. The CFA is the stack pointer before the call.
type row struct {
	from, to     uint64 // as the file numbers them
	cfa          rule
	rules        []rule
	returnColumn uint64
	signalFrame  bool
	outermost    bool
}

// The call-frame instructions of DWARF 5, section 6.4.2. The first three hold an operand in their low bits.
const (
	opAdvance, opOffset, opRestore = 0x40, 0x80, 0xc0

	opNop, opAdvance1, opAdvance2, opAdvance4       = 0x00, 0x02, 0x03, 0x04
	opOffsetExtended, opRestoreExtended             = 0x05, 0x06
	opUndefined, opSameValue, opRegister            = 0x07, 0x08, 0x09
	opRememberState, opRestoreState                 = 0x0a, 0x0b
	opDefCFA, opDefCFARegister, opDefCFAOffset      = 0x0c, 0x0d, 0x0e
	opDefCFAExpression, opExpression                = 0x0f, 0x10
	opOffsetSigned, opDefCFASigned                  = 0x11, 0x12
	opDefCFAOffsetSigned                            = 0x13
	opValOffset, opValOffsetSigned, opValExpression = 0x14, 0x15, 0x16
	opNegateReturnSigning, opArgsSize               = 0x2d, 0x2e
)

type state struct {
	cfa   rule
	rules map[uint64]rule
}

// interpreter runs call-frame instructions.
type interpreter struct {
	common
	state
	cursor
	location   uint64
	initial    map[uint64]rule
	remembered []state
}

// interpret returns the row at an address of the function from start to end, or nil.
func interpret(cie common, instructions []byte, start, end, address uint64) *row {
	in, from := interpreter{common: cie, state: state{rules: map[uint64]rule{}}, location: start}, start
	for _, program := range [][]byte{cie.instructions, instructions} {
		for in.data = program; in.more() && in.location <= address; {
			from = in.location
			in.step()
		}
		in.initial = maps.Clone(in.rules)
	}
	if in.bad {
		return nil
	}
	if in.location > address {
		end = min(end, in.location)
	} else {
		from = in.location
	}
	return &row{
		from: from, to: end, cfa: in.cfa, rules: slices.AppendSeq(make([]rule, 0, len(in.rules)), maps.Values(in.rules)),
		returnColumn: cie.returnColumn, signalFrame: cie.signalFrame, outermost: in.rules[cie.returnColumn].kind == undefined,
	}
}

func (in *interpreter) step() {
	op, operand := in.byte(), uint64(0)
	if op >= opAdvance {
		op, operand = op&0xc0, uint64(op&0x3f)
	}
	switch op {
	case opNop, opNegateReturnSigning:
	case opArgsSize:
		in.unsigned()
	case opAdvance:
		in.location += operand * in.codeUnit
	case opAdvance1, opAdvance2, opAdvance4:
		in.location += in.fixed(1<<(op-opAdvance1)) * in.codeUnit
	case opRememberState:
		in.remembered = append(in.remembered, in.state)
		in.rules = maps.Clone(in.rules)
	case opRestoreState:
		if last := len(in.remembered) - 1; last >= 0 {
			in.state, in.remembered = in.remembered[last], in.remembered[:last]
		}
	case opDefCFA, opDefCFASigned, opDefCFARegister, opDefCFAOffset, opDefCFAOffsetSigned, opDefCFAExpression:
		in.defineCFA(op)
	case opOffset, opRestore:
		in.defineRegister(op, operand)
	default:
		in.defineRegister(op, in.unsigned())
	}
}

func (in *interpreter) defineCFA(op byte) {
	if op == opDefCFA || op == opDefCFASigned || op == opDefCFARegister {
		in.cfa.kind, in.cfa.register = fromRegister, in.unsigned()
	}
	switch op {
	case opDefCFA, opDefCFAOffset:
		in.cfa.offset = int64(in.unsigned())
	case opDefCFASigned, opDefCFAOffsetSigned:
		in.cfa.offset = in.signed() * in.dataUnit
	case opDefCFAExpression:
		in.cfa = rule{kind: fromExpression, expression: string(in.block())}
	}
}

func (in *interpreter) defineRegister(op byte, number uint64) {
	var r rule
	switch op {
	case opOffset, opOffsetExtended, opValOffset:
		r = rule{kind: fromCFA, saved: op != opValOffset, offset: int64(in.unsigned()) * in.dataUnit}
	case opOffsetSigned, opValOffsetSigned:
		r = rule{kind: fromCFA, saved: op == opOffsetSigned, offset: in.signed() * in.dataUnit}
	case opExpression, opValExpression:
		r = rule{kind: fromExpression, saved: op == opExpression, expression: string(in.block())}
	case opRegister:
		r = rule{kind: fromRegister, register: in.unsigned()}
	case opRestore, opRestoreExtended:
		r = in.initial[number]
	case opUndefined:
		r.kind = undefined
	case opSameValue:
	default:
		in.fail()
	}
	r.of = number
	if in.rules[number] = r; r.kind == unchanged {
		delete(in.rules, number)
	}
}
