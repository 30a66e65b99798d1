package model

import "mpitrace/analyze/report"

// ArgumentRule is what the standard asks of an argument. It is here, and not with its detector,
// because the findings of a death and of a rejected call tell of it too.
type ArgumentRule struct {
	// Section is a title in the standard. Without one, it is that of the function.
	Section, Demands string
	OtherIs          string // introduces the breach's other call
	Advice           string
	reason           func(*Forbidden) report.Statement
}

// named makes a reason from a pattern for the argument's name alone.
func named(pattern string) func(*Forbidden) report.Statement {
	return func(f *Forbidden) report.Statement { return report.Say(pattern, f.name()) }
}

// valued makes one for the name and the value.
func valued(pattern string) func(*Forbidden) report.Statement {
	return func(f *Forbidden) report.Statement { return report.Say(pattern, f.name(), f.value) }
}

// bounded makes one for the name, the value and the bound.
func bounded(pattern string) func(*Forbidden) report.Statement {
	return func(f *Forbidden) report.Statement { return report.Say(pattern, f.name(), f.value, f.bound) }
}

// either makes one for a value that tells which of two faults it is.
func either(ifZero, otherwise string) func(*Forbidden) report.Statement {
	return func(f *Forbidden) report.Statement {
		if f.value == 0 {
			return named(ifZero)(f)
		}
		return named(otherwise)(f)
	}
}

func fixed(text string) func(*Forbidden) report.Statement {
	return func(*Forbidden) report.Statement { return report.Text(text) }
}

const (
	beforeInit    = "before-init"
	opaqueObjects = "Opaque Objects"
	worldModel    = "The World Model"
	persistent    = "Persistent Communication Requests"
	groupMakers   = "Group Constructors"
	checkValue    = "Check how that value is computed."
)

// ArgumentRules has the rules by the names that the shim reports.
var ArgumentRules = map[string]ArgumentRule{
	"rank-out-of-range": {
		Demands: "a rank lies from 0 to one less than the size of the group, which for an intercommunicator is the remote one",
		Advice:  "Check how that rank is computed, and for which communicator. For a neighbour that doesn't exist, pass MPI_PROC_NULL.",
		reason: func(f *Forbidden) report.Statement {
			return report.Say("there is no rank %d in %s to be %s: it has %s", f.value, f.m.Comm(f.Call.Comm), f.name(), report.Count(f.bound, "rank"))
		},
	},
	"wildcard-rank": {
		Demands: "only an ordinary receive or a probe may name MPI_ANY_SOURCE",
		Advice:  "Name one rank. To answer a wildcard receive, take MPI_SOURCE from its status. For no rank at all, pass MPI_PROC_NULL.",
		reason:  valued("%s is %d, which is no rank but this library's MPI_ANY_SOURCE"),
	},
	"tag-out-of-range": {
		Section: "Message Envelope", Demands: "a tag lies from 0 to the attribute MPI_TAG_UB",
		Advice: "Keep tags from 0 to MPI_TAG_UB, as by a remainder. Only 32,767 is sure with every library and network.",
		reason: func(f *Forbidden) report.Statement {
			switch {
			case f.value >= 0:
				return report.Say("the tag %d is above MPI_TAG_UB, which is %d here", f.value, f.bound)
			case f.bound > 0:
				return report.Say("the tag is negative (%d), and must lie from 0 to MPI_TAG_UB, which is %d here", f.value, f.bound)
			}
			return report.Say("the tag is negative (%d)", f.value)
		},
	},
	"wildcard-tag": {
		Section: "Blocking Receive", Demands: "only an ordinary receive or a probe may name MPI_ANY_TAG",
		Advice: "Give a tag from 0 to 32,767. To answer a wildcard receive, take MPI_TAG from its status.",
		reason: valued("%s is %d, which is no tag but this library's MPI_ANY_TAG"),
	},
	"negative-count": {
		Demands: "a count or length is not negative",
		Advice:  "Check how it is computed. A 32-bit integer overflows above 2,147,483,647: split the data, or use a larger datatype or the _c form of the call.",
		reason:  valued("%s is negative (%d)"),
	},
	"wrapped-displacement": {
		Demands: "a displacement is an int, unless the call is a large-count one",
		Advice:  "Count in a larger datatype (MPI_Type_contiguous), exchange the data in parts, or use the _c form of the call.",
		reason:  bounded("%s is %d, which is what an overflow of 32 bits makes of %d, the end of the block before"),
	},
	"overlapping-blocks": {
		Demands: "the counts and displacements must not have any place in the receive buffer written twice",
		Advice:  "Make each displacement the sum of the counts before it.",
		reason:  bounded("%s is %d, which lies within the block of rank %d"),
	},
	"null-buffer": {
		Demands: "a buffer holds count elements; MPI_BOTTOM serves only with a datatype of absolute addresses",
		Advice:  "Allocate the buffer on this rank, and check that the allocation succeeded. With nothing to transfer, pass a count of 0.",
		reason:  named("%s is a null pointer, and there is data to transfer"),
	},
	"misplaced-in-place": {
		Demands: "MPI_IN_PLACE stands for the send buffer of a collective within one group, or a scatter's receive buffer; if there is a root, only there",
		Advice:  "Pass the real buffer here. In a gather, scatter or MPI_Reduce, only the root may pass MPI_IN_PLACE.",
		reason:  named("%s is MPI_IN_PLACE, which this rank may not pass there"),
	},
	"same-buffer": {
		Section: "Procedure Specification", Demands: "an argument that a call writes must not be aliased with another",
		Advice: "Use two buffers. To work in one, pass MPI_IN_PLACE to a collective, or call MPI_Sendrecv_replace.",
		reason: func(f *Forbidden) report.Statement {
			return report.Say("%s and %s are the same memory", f.name(), f.nameAt(f.value))
		},
	},
	"null-pointer": {
		Demands: "the call reads or writes what this argument points to",
		Advice:  "Pass the address of a variable or an array. For a status that is not needed, pass MPI_STATUS_IGNORE.",
		reason:  named("%s is a null pointer"),
	},
	"null-handle": {
		Section: opaqueObjects, Demands: "a null handle is an erroneous argument, unless the call says otherwise",
		OtherIs: "a free leaves a null handle, and the rank's latest of that kind was",
		Advice:  "Check where that handle is made and freed. A rank that a split or a topology leaves out gets MPI_COMM_NULL, and must skip the call.",
		reason:  func(f *Forbidden) report.Statement { return report.Say("%s is %s", f.name(), f.nullName()) },
	},
	"unset-handle": {
		Section: opaqueObjects, Demands: "a handle is predefined, or comes from a call that made its object",
		Advice: "Set the handle before this call. Set a request that is not in use to MPI_REQUEST_NULL.",
		reason: named("%s is zero or NULL, which is no handle"),
	},
	"freed-handle": {
		Section: opaqueObjects, Demands: "once a handle is freed, no copy of it may be used", OtherIs: "it was freed by",
		Advice: "Free the handle after its last use, and only once. An assignment copies the handle and not the object.",
		reason: named("%s has been freed"),
	},
	"predefined-freed": {
		Section: opaqueObjects, Demands: "a predefined object must not be freed",
		Advice: "Free only what the program has made. Duplicate a predefined communicator or datatype if its user will free it.",
		reason: named("%s is predefined, and can't be freed"),
	},
	"uncommitted-type": {
		Section: "Commit and Free", Demands: "a datatype must be committed before it is used in a transfer", OtherIs: "it was made by",
		Advice: "Call MPI_Type_commit on that datatype before its first use. A type made from a committed one needs its own commit.",
		reason: named("%s is not committed"),
	},
	"one-sided-op": {
		Section: "Accumulate Functions", Demands: "MPI_REPLACE and MPI_NO_OP are for one-sided calls alone",
		Advice: "Reduce with another operation. To spread one rank's value, call MPI_Bcast.",
		reason: either("%s is MPI_REPLACE, which is no reduction", "%s is MPI_NO_OP, which is no reduction"),
	},
	"accumulate-op": {
		Section: "Accumulate Functions", Demands: "the operation is a predefined one, and MPI_NO_OP only in a call that fetches",
		Advice: "Use a predefined operation. For one of your own, lock the window, get the data, and put the result.",
		reason: either("%s is user-defined", "%s is MPI_NO_OP, in a call that fetches nothing"),
	},
	"too-small": {Demands: "the value lies in the range that the other arguments allow", Advice: checkValue, reason: bounded("%s is %d, and must be at least %d")},
	"too-large": {Demands: "the value lies in the range that the other arguments allow", Advice: checkValue, reason: bounded("%s is %d, and may be at most %d")},
	"unknown-order": {
		Section: "Subarray Datatype Constructor", Demands: "the order is MPI_ORDER_C or MPI_ORDER_FORTRAN",
		Advice: "Pass one of those two constants.", reason: valued("%s is %d, which names no order"),
	},
	"not-in-group": {
		Section: groupMakers, Demands: "each rank that is named is a rank of the group",
		Advice: "Check how the ranks are computed: they count within that group, from 0.", reason: bounded("%s names rank %d, in a group of %d"),
	},
	"repeated-rank": {
		Section: groupMakers, Demands: "the ranks that are named are distinct", Advice: "Name each rank once.", reason: valued("%s names rank %d again"),
	},
	"zero-stride": {
		Section: groupMakers, Demands: "the stride of a range is not zero", Advice: "Give a range of one rank the stride 1.", reason: named("%s has a stride of 0"),
	},
	"negative-color": {
		Section: "Communicator Constructors", Demands: "a color is MPI_UNDEFINED or not negative",
		Advice: "To leave a rank out, pass MPI_UNDEFINED. Keep a color that comes from a hash from going negative.", reason: valued("%s is negative (%d)"),
	},
	"grid-too-large": {
		Section: "Cartesian Constructor", Demands: "a grid is no larger than the communicator's group",
		Advice: "Start as many ranks as the grid needs, or let MPI_Dims_create choose the dimensions.",
		reason: bounded("%s make a grid of %d ranks, and the communicator has %d"),
	},
	"no-topology": {
		Section: "Topology Constructors", Demands: "this call needs a communicator with a topology",
		Advice: "Pass the communicator that MPI_Cart_create or another constructor of topologies returned.",
		reason: either("%s has no topology", "%s has no Cartesian topology"),
	},
	"wrong-kind-of-communicator": {
		Section: "Inter-Communication", Demands: "this call is defined for only one of the two kinds of communicators",
		Advice: "Pass the other kind. MPI_Intercomm_merge makes one group of an intercommunicator.",
		reason: either("%s is no intercommunicator", "%s is an intercommunicator"),
	},
	"started-twice": {
		Section: persistent, Demands: "a request must be inactive when it is started", OtherIs: "it was made by",
		Advice: "Complete the request with MPI_Wait, or a test that succeeds, before it is started again.", reason: named("%s is still active from an earlier start"),
	},
	"not-persistent": {
		Section: persistent, Demands: "only a persistent request can be started", OtherIs: "it was made by",
		Advice: "Remove the start, or make the request with the _init form of the call.", reason: named("%s is not persistent"),
	},
	"collective-given-up": {
		Section: "Nonblocking Collective Operations", Demands: "the active request of a collective must not be freed or cancelled", OtherIs: "it was made by",
		Advice: "Complete the request with MPI_Wait, on every rank.", reason: named("%s is that of a collective in progress"),
	},
	beforeInit: {
		Section: worldModel, Demands: "only a few calls, such as MPI_Initialized, may come before MPI_Init",
		Advice: "Call MPI_Init first. The constructors of global objects run before main.", reason: fixed("it was called before MPI_Init"),
	},
	"after-finalize": {
		Section: worldModel, Demands: "only a few calls, such as MPI_Finalized, may come after MPI_Finalize",
		Advice: "Move that call before MPI_Finalize. Destructors and exit handlers run after it.", reason: fixed("it was called after MPI_Finalize"),
	},
	"second-init": {
		Section: worldModel, Demands: "a process initializes MPI once, and not again after MPI_Finalize",
		Advice: "Ask MPI_Initialized first: a library, or an import of mpi4py, may have started MPI.", reason: fixed("MPI had been initialized before"),
	},
}
