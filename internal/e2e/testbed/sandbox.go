package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// guardScript remembers the last process id it reads. When its input closes,
// which happens however the test binary ends, it signals that process and removes
// the directory. Pdeathsig would leave the directory, and exists on Linux only.
const guardScript = `
while read -r line; do pid=$line; done
if [ -n "$pid" ]; then kill -"$1" "$pid"; sleep 1; fi
rm -rf "$2"`

// A sandbox is a temporary directory and at most one process running in it.
// Neither outlives the test binary.
type sandbox struct {
	dir     string
	owner   *syscall.Credential // nil unless we are root, as whom the servers refuse to run
	kill    syscall.Signal      // ends the process and its children at once
	guard   *exec.Cmd
	toGuard io.WriteCloser

	cmd    *exec.Cmd
	exited chan struct{}
}

func newSandbox(kill syscall.Signal) (*sandbox, error) {
	b := &sandbox{kill: kill}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return nil, err
		}
		uid, uidErr := strconv.Atoi(nobody.Uid)
		gid, gidErr := strconv.Atoi(nobody.Gid)
		if err := errors.Join(uidErr, gidErr); err != nil {
			return nil, err
		}
		b.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	var err error
	if b.dir, err = os.MkdirTemp("", "proxool-testbed-"); err != nil {
		return nil, err
	}
	b.guard = exec.Command("sh", "-c", guardScript, "guard", strconv.Itoa(int(kill)), b.dir)
	b.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	b.toGuard, err = b.guard.StdinPipe()
	if err == nil {
		err = errors.Join(b.own(b.dir), b.guard.Start())
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(b.dir))
	}
	return b, nil
}

func (b *sandbox) path(name string) string { return filepath.Join(b.dir, name) }

func (b *sandbox) own(path string) error {
	if b.owner == nil {
		return nil
	}
	return os.Chown(path, int(b.owner.Uid), int(b.owner.Gid))
}

func (b *sandbox) write(files map[string]string) error {
	for name, text := range files {
		if err := errors.Join(os.WriteFile(b.path(name), []byte(text), 0o600), b.own(b.path(name))); err != nil {
			return err
		}
	}
	return nil
}

func (b *sandbox) start(argv []string) error {
	if b.cmd != nil {
		return errors.New("the server is already running")
	}
	log, err := os.Create(b.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir, log, log
	// A bare environment, so that PGDATA, MYSQL_HOME and the like cannot point at a real server.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "TMPDIR=" + b.dir, "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: b.owner}
	if err := cmd.Start(); err != nil {
		return err
	}
	fmt.Fprintln(b.toGuard, cmd.Process.Pid)
	exited := make(chan struct{})
	b.cmd, b.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the outcome stays in cmd.ProcessState
		fmt.Fprintln(b.toGuard)
		close(exited)
	}()
	return nil
}

// run runs a command to its end.
func (b *sandbox) run(argv []string) error {
	if err := b.start(argv); err != nil {
		return err
	}
	<-b.exited
	state := b.cmd.ProcessState
	b.cmd = nil
	if !state.Success() {
		return fmt.Errorf("%s: %v\n%s", argv[0], state, b.log())
	}
	return nil
}

// serve starts a server and waits until ready succeeds.
func (b *sandbox) serve(argv []string, ready func(context.Context) error) error {
	if err := b.start(argv); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-b.exited:
		case <-ctx.Done():
		}
		return fmt.Errorf("%s did not start: %w\n%s", argv[0], err, b.log())
	}
}

// stop signals the process, if there is one, and waits for it to end.
func (b *sandbox) stop(sig syscall.Signal) (err error) {
	if b.cmd == nil {
		return nil
	}
	_ = b.cmd.Process.Signal(sig) // fails only if it has ended already
	select {
	case <-b.exited:
	case <-time.After(patience):
		err = errors.Join(fmt.Errorf("%s ignored %v\n%s", b.cmd.Path, sig, b.log()), b.cmd.Process.Kill())
		<-b.exited
	}
	b.cmd = nil
	return err
}

func (b *sandbox) remove() {
	err := b.stop(b.kill)
	if err := errors.Join(err, b.toGuard.Close(), b.guard.Wait()); err != nil {
		fmt.Fprintf(os.Stderr, "testbed: removing %s: %v\n", b.dir, err)
	}
}

func (b *sandbox) log() string {
	text, err := os.ReadFile(b.path("log"))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// findProgram looks on PATH, and then where Debian keeps servers.
func findProgram(name, debianPackage string) (string, error) {
	versions, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is well formed
	slices.Reverse(versions)
	for _, candidate := range append([]string{name, "/usr/sbin/" + name}, versions...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH: install Debian's %s package, or run `make servers`", name, debianPackage)
}

var takenAddrs sync.Map

// listen takes a loopback port below the ephemeral range, so that no outgoing
// connection is given it while its server is stopped.
func listen() (ln net.Listener, err error) {
	for range 100 {
		addr := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		if _, taken := takenAddrs.LoadOrStore(addr, true); taken {
			continue
		}
		if ln, err = net.Listen("tcp", addr); err == nil {
			return ln, nil
		}
	}
	return nil, errors.Join(errors.New("no free loopback port"), err)
}

func freeAddr() (string, error) {
	ln, err := listen()
	if err != nil {
		return "", err
	}
	return ln.Addr().String(), ln.Close()
}

func port(addr string) string {
	_, p, _ := net.SplitHostPort(addr) // ours are well formed
	return p
}
