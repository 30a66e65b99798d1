package trace

import "mpitrace/shim/calls"

func plain(name string) *Call {
	return &Call{Signature: &Signature{Func: calls.Lookup(name), Peer: NoPeer}}
}

// transfer returns a blocking call on World that has one operation.
func transfer(name string, kind OpKind, peer, tag int32, bytes int64) *Call {
	s := &Signature{Func: calls.Lookup(name), Comm: World, Peer: peer, Tag: tag, Count: bytes, Bytes: bytes}
	return &Call{Signature: s, Ops: []Op{{Kind: kind, Begins: true, Ends: true, Origin: s, Peer: peer, Tag: tag, Bytes: bytes}}}
}
