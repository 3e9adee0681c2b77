package dialect

import "reflect"

// field returns a pointer to an unexported field, or nil if this version of the driver has none of that type.
func field[T any](owner any, name string) *T {
	f := reflect.Indirect(reflect.ValueOf(owner)).FieldByName(name)
	if !f.CanAddr() || f.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(f.Addr().UnsafePointer())
}
