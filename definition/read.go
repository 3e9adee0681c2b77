package definition

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// MaxFileSize is the size in bytes of the largest definition file.
const MaxFileSize = 8 << 20

// ReadFile is [Parse] of a file. A relative passwordFile is taken to start at the file's folder.
func ReadFile(path string) (Config, error) {
	f, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	c, err := read(path, f)
	if err != nil {
		return Config{}, err
	}
	// Absolute, so that a later change of directory cannot break a dial.
	if path, err = filepath.Abs(path); err != nil {
		return Config{}, err
	}
	for i := range c.Pools {
		if p := &c.Pools[i]; p.PasswordFile != "" && !filepath.IsAbs(p.PasswordFile) {
			p.PasswordFile = filepath.Join(filepath.Dir(path), p.PasswordFile)
		}
	}
	return c, nil
}

// ReadFS is [Parse] of a file in fsys. A passwordFile is still one of the operating system's.
func ReadFS(fsys fs.FS, name string) (Config, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return Config{}, err
	}
	return read(name, f)
}

func read(name string, f fs.File) (Config, error) {
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return Config{}, err
	}
	return Parse(name, data)
}
