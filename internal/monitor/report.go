package monitor

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"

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
		st.Args = append(st.Args, detach(arg.Value))
	}
	return st
}

// detach copies an argument, since the caller may change it before the event is heard.
func detach(arg any) any {
	value, err := driver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return fmt.Sprint(arg) // a type that only the driver knows
	}
	if b, ok := value.([]byte); ok {
		return bytes.Clone(b)
	}
	return value
}
