package manager

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/listeners"
)

// Load reads a YAML definition file, and dials nothing unless a pool sets
// initialSync. Several files add up. Loading one again applies the difference,
// whole or not at all: pools change in place, and those it no longer has drain.
func (m *ConnectionPoolManager) Load(path string) error {
	defer m.beginChange()()
	return m.loadPath(path, nil)
}

// LoadBytes is Load for content from anywhere. name identifies it, in messages and when it is loaded again.
func (m *ConnectionPoolManager) LoadBytes(name string, content []byte) error {
	cfg, err := definition.Parse(name, content)
	if err != nil {
		return err
	}
	return m.Apply(name, cfg)
}

// LoadFS is Load for a file in fsys, such as an embedded one.
func (m *ConnectionPoolManager) LoadFS(fsys fs.FS, name string) error {
	cfg, err := definition.ReadFS(fsys, name)
	if err != nil {
		return err
	}
	return m.Apply(name, cfg)
}

// Apply is Load for definitions that were built or amended in Go. They replace all that was loaded under name before.
func (m *ConnectionPoolManager) Apply(name string, cfg definition.Config) error {
	own := cfg
	own.Pools, own.Groups = nil, map[string][]string{}
	for _, def := range cfg.Pools {
		own.Pools = append(own.Pools, def.Clone())
	}
	for alias, members := range cfg.Groups {
		own.Groups[alias] = slices.Clone(members)
	}
	return m.define(change{Config: own, file: fmt.Sprintf("%q", name)})
}

func splitPaths(list string) []string {
	return slices.DeleteFunc(filepath.SplitList(list), func(path string) bool { return path == "" })
}

func (m *ConnectionPoolManager) loadPath(path string, since *era) error {
	// Links are not followed, so that a ConfigMap's swap is the same file with new content.
	name, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	before := stamp(path)
	cfg, err := definition.ReadFile(path)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path) // ReadFile has vouched for its size
	if err != nil {
		return err
	}

	m.mu.Lock()
	old := m.files[name]
	m.mu.Unlock()
	if before != nil && before.Mode().IsRegular() && !same(before, stamp(path)) || old != nil && cutShort(content, old.content) {
		return fmt.Errorf("proxool: %w: %s looks half-written: it is changing, or stops in the middle of a line that it had", definition.ErrInvalid, path)
	}
	return m.apply(change{Config: cfg, file: name, content: content, since: since})
}

// cutShort reports whether content is the start of old, up to the middle of a
// line. That may well parse, to a shorter URL or a smaller number.
func cutShort(content, old []byte) bool {
	rest, ok := bytes.CutPrefix(old, content)
	line, after, _ := bytes.Cut(rest, []byte("\n"))
	return ok && !bytes.HasSuffix(content, []byte("\n")) && len(bytes.TrimSpace(line)) > 0 && (len(after) > 0 || bytes.HasSuffix(rest, []byte("\n")))
}

// stamp returns what tells one version of a file from the next, or nil if it cannot be read.
func stamp(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func same(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// watchEvery is how often a watched file is looked at. Looking, unlike being
// notified, works the same through links, renames and network file systems.
const watchEvery = 250 * time.Millisecond

// Watch loads a file now, and again whenever it has changed and then stood still
// for a quarter of a second, until ctx ends or the manager is shut down. A later
// version that cannot be applied changes nothing, and is logged and reported as [listeners.ReloadFailed].
func (m *ConnectionPoolManager) Watch(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	loaded := stamp(path)
	if err := m.Load(path); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	present := m.era
	present.background.Go(func() {
		ticker := time.NewTicker(watchEvery)
		defer ticker.Stop()
		for seen := loaded; ; {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			case <-present.ctx.Done():
				return
			}
			now := stamp(path)
			if same(now, seen) && !same(now, loaded) {
				loaded = now
				if err := m.reload(present, path); err != nil && !errors.Is(err, ErrClosed) {
					m.hub.Emit(listeners.ReloadFailed{Header: listeners.Header{Time: time.Now()}, Path: path, Err: err})
				}
			}
			seen = now
		}
	})
	return nil
}

// reload is Load for a watcher, which must not bring pools back after a shutdown.
func (m *ConnectionPoolManager) reload(since *era, path string) error {
	select {
	case m.changing <- struct{}{}:
		defer func() { <-m.changing }()
		return m.loadPath(path, since)
	case <-since.ctx.Done():
		return errShutDown
	}
}
