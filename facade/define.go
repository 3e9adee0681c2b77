package facade

import (
	"context"
	"io/fs"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

// Load reads a YAML definition file, and dials nothing unless a pool sets initialSync. Several
// files add up, and loading one again applies the difference.
func Load(path string) error {
	return manager.Instance().Load(path)
}

// LoadBytes is [Load] for content from anywhere. name identifies it, in messages and when it is
// loaded again.
func LoadBytes(name string, content []byte) error {
	return manager.Instance().LoadBytes(name, content)
}

// LoadFS is [Load] for a file in fsys, such as an embedded one.
func LoadFS(fsys fs.FS, name string) error {
	return manager.Instance().LoadFS(fsys, name)
}

// Apply is [Load] for definitions that were built or amended in Go.
func Apply(name string, cfg definition.Config) error {
	return manager.Instance().Apply(name, cfg)
}

// Watch loads a file now, and again whenever it changes, until ctx ends. A bad version changes
// nothing and is reported.
func Watch(ctx context.Context, path string) error {
	return manager.Instance().Watch(ctx, path)
}

// Register adds a pool or a template.
func Register(def definition.Pool) error {
	return manager.Instance().Register(def)
}

// Update changes some settings of a live pool or template, and keeps the rest.
func Update(alias string, edit func(*definition.Pool)) error {
	return manager.Instance().Update(alias, edit)
}

// Redefine replaces the whole definition of a live pool or template.
func Redefine(def definition.Pool) error {
	return manager.Instance().Redefine(def)
}

// Remove unregisters a pool, template or group. It drains until ctx ends, then forces.
func Remove(ctx context.Context, alias string) error {
	return manager.Instance().Remove(ctx, alias)
}

// SetBudget creates or resizes a cap on the connections of all pools that name it.
func SetBudget(name string, limit int) error {
	return manager.Instance().SetBudget(name, limit)
}

// SetGroup creates or changes an alias whose borrows are spread over other pools.
func SetGroup(alias string, members ...string) error {
	return manager.Instance().SetGroup(alias, members...)
}

// SetResolver sets the function that defines pools on their first use.
func SetResolver(resolve manager.Resolver) {
	manager.Instance().SetResolver(resolve)
}

// RegisterFilter names a filter, for definitions registered afterwards to list.
func RegisterFilter(name string, filter listeners.Filter) {
	manager.Instance().RegisterFilter(name, filter)
}
