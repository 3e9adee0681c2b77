package monitor

import (
	"bytes"
	"context"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/events"
	"github.com/goproxool/proxool/listeners"
)

// Reporter is a filter that turns calls into events: slow ones, and each statement if anybody listens.
type Reporter struct {
	passive
	Def      *definition.Pool
	Events   *events.Emitter
	Classify Classifier
}

// After implements [listeners.Filter].
func (r *Reporter) After(_ context.Context, call *listeners.Call) {
	if slow := r.Def.SlowTransaction; slow > 0 && call.TxTook >= slow {
		last := r.describe(call)
		last.Took = call.TxTook
		r.Events.Emit(listeners.SlowCall{Header: r.Events.Header(), Statement: last, Transaction: true})
	}
	if !isStatement(call) {
		return
	}
	if call.Err == nil && r.Events.Wants(listeners.KindStatementExecuted) {
		r.Events.Emit(listeners.StatementExecuted{Header: r.Events.Header(), Statement: r.describe(call)})
	} else if call.Err != nil && r.Events.Wants(listeners.KindStatementFailed) {
		r.Events.Emit(listeners.StatementFailed{Header: r.Events.Header(), Statement: r.describe(call), Err: call.Err})
	}
	if slow := r.Def.SlowQuery; slow > 0 && call.Took >= slow {
		r.Events.Emit(listeners.SlowCall{Header: r.Events.Header(), Statement: r.describe(call)})
	}
}

func (r *Reporter) describe(call *listeners.Call) listeners.Statement {
	st := listeners.Statement{ConnID: call.ConnID, SQL: call.SQL, Took: call.Took, Rows: call.Rows}
	if !r.Def.LogValues {
		st.SQL = r.Classify(call.SQL).Masked()
		return st
	}
	for _, arg := range call.Args {
		if b, ok := arg.Value.([]byte); ok {
			arg.Value = bytes.Clone(b) // the caller may reuse it before the event is heard
		}
		st.Args = append(st.Args, arg.Value)
	}
	return st
}
