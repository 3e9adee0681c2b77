package dialect

import "reflect"

// Two values of pgx's QueryExecMode.
const (
	pgxCacheStatement = 1 // its default, which names statements
	pgxCacheDescribe  = 2 // remembers their types, and names none
)

// NameNothing keeps a driver with a cache of its own from naming statements, until undo is called.
// A mode other than pgx's default is the program's choice, and stays.
func (l *Link) NameNothing() (undo func()) {
	undo = func() {}
	if !l.OwnCache {
		return undo
	}
	// pgx offers only a copy of a connection's settings.
	v := reflect.ValueOf(l.Conn)
	for _, name := range []string{"conn", "config", "DefaultQueryExecMode"} {
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return undo
		}
		v = v.FieldByName(name)
	}
	if v.Kind() != reflect.Int32 || v.Int() != pgxCacheStatement {
		return undo
	}
	mode := (*int32)(v.Addr().UnsafePointer())
	*mode = pgxCacheDescribe
	return func() { *mode = pgxCacheStatement }
}
