package history

import (
	"mpitrace/analyze/internal/model/clock"
	"mpitrace/shim/calls"
)

// A collective at which all meet binds every arrival to every exit. To keep the work in proportion
// to the members, the survey is told only of the pairs that have the briefest call or an extreme time.

func (p *pass) surveyArrival(r *rank, in *instance, op *opPlan) {
	enter := r.moment(r.enter)
	if in.left > 0 {
		p.before(enter, in.firstExit, 0)
	}
	if op.Ends && (!in.timed || r.exit-r.enter < in.briefestExit.At-in.briefest.At) {
		in.timed, in.briefest, in.briefestExit = true, enter, r.moment(r.exit)
	}
}

func (p *pass) surveyExit(r *rank, in *instance, flow calls.Flow, op *opPlan) {
	exit := r.moment(r.exit)
	if in.left == 0 {
		in.firstExit = exit
	}
	switch {
	case flow == calls.OneToAll && in.root.rank != nil:
		p.before(in.root.rank.moment(in.root.at), exit, 0)
	case flow == calls.AllToAll || flow == calls.AllToOne && op.Origin.Peer == r.Rank:
		if in.last.rank.host != in.briefest.Host || in.last.at != in.briefest.At {
			p.before(in.last.rank.moment(in.last.at), exit, 0)
		}
		if !in.timed {
			return
		}
		allowance := r.allowance(op.Origin.Bytes)
		if in.briefestExit.At-in.briefest.At > allowance || !op.Begins {
			allowance = 0
		}
		p.before(in.briefest, exit, allowance)
		if op.Begins {
			p.before(r.moment(r.enter), in.briefestExit, 0)
		}
	}
}

func (p *pass) before(cause, effect clock.Moment, allowance int64) {
	if cause.Host != effect.Host {
		p.survey.Before(cause, effect, allowance)
	}
}

// surveyWait tells the survey that the head, which ended several operations, returned soon after
// the last of their partners arrived.
func (p *pass) surveyWait(r *rank, w *wait) {
	if allowance := r.allowance(r.plan.bytes); allowance > 0 && w.channel != nil && p.surveys(w.channel) {
		p.before(w.peer.moment(w.stamp.at), r.moment(r.exit), allowance)
	}
}
