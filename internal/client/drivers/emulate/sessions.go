package emulate

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	sessionsDir    = secretsDir + "/.sandbox-sessions"
	releaseTimeout = 5 * time.Second
)

var (
	//go:embed sh/start.sh
	startScript string
	//go:embed sh/keep.sh
	keepScript string
	//go:embed sh/follow.sh
	followScript string
	//go:embed sh/list.sh
	listScript string
	//go:embed sh/output.sh
	outputScript string
)

var _ driver.Processes = Exec(nil)

// Start runs a process in the background, so that no request lasts as long as it does.
func (e Exec) Start(ctx context.Context, id string, process driver.Process) (driver.Handle, error) {
	script, err := Script(ctx, e, id, process)
	if err != nil {
		return nil, err
	}
	session := &session{exec: e, sandbox: id, dir: sessionsDir + "/" + process.Session, kept: process.Detached}
	together := "/dev/null"
	if process.Detached {
		together = "/dev/fd/7"
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	_, err = e.shell(ctx, id, startScript, session.dir, keepScript, script, together)
	return WithDescendants(session, e, id, process.Session), err
}

// Attach follows a detached process.
func (e Exec) Attach(ctx context.Context, id, name string) (driver.Handle, error) {
	sessions, err := e.Sessions(ctx, id)
	if err == nil && !slices.ContainsFunc(sessions, func(found driver.Session) bool { return found.Name == name }) {
		err = driver.ErrNotFound
	}
	return WithDescendants(&session{exec: e, sandbox: id, dir: sessionsDir + "/" + name, kept: true}, e, id, name), err
}

// Sessions runs a command.
func (e Exec) Sessions(ctx context.Context, id string) (sessions []driver.Session, err error) {
	printed, err := e.shell(ctx, id, listScript, sessionsDir)
	for line := range strings.Lines(printed) {
		name, exit, _ := strings.Cut(strings.TrimSpace(line), " ")
		code, _ := strconv.Atoi(exit)
		sessions = append(sessions, driver.Session{Name: name, Service: driver.ServiceOf(name), Running: exit == "", ExitCode: code})
	}
	return sessions, transferFailed(err)
}

// Output writes the end of a detached process's output.
func (e Exec) Output(ctx context.Context, id, name string, to io.Writer) error {
	printed, err := e.shell(ctx, id, outputScript, sessionsDir+"/"+name)
	if err != nil {
		return transferFailed(err)
	}
	pieces, err := decodePieces(printed, 1)
	if err == nil {
		_, err = to.Write(pieces[0])
	}
	return err
}

type session struct {
	exec    Exec
	sandbox string
	dir     string
	// kept means that its output outlives the handle.
	kept bool
}

func (s *session) Wait(ctx context.Context, stdout, stderr io.Writer) (driver.Exit, error) {
	for read := [2]int{}; ; {
		state, pieces, err := s.follow(ctx, read)
		if ctx.Err() != nil {
			return driver.Exit{}, context.Cause(ctx)
		}
		if err != nil {
			return driver.Exit{}, fmt.Errorf("%w: %s", driver.ErrOutcomeUnknown, err.Error())
		}
		more := false
		for stream, to := range []io.Writer{stdout, stderr} {
			if _, err := to.Write(pieces[stream]); err != nil {
				return driver.Exit{}, err
			}
			read[stream], more = read[stream]+len(pieces[stream]), more || len(pieces[stream]) == readBytes
		}
		if code, err := strconv.Atoi(state); err == nil && !more {
			return driver.Exit{Code: code}, nil
		}
		if !more {
			_ = wait.Sleep(ctx, outputPause)
		}
	}
}

// outputPause keeps a command that prints without a break from costing a request for each line.
const outputPause = 50 * time.Millisecond

func (s *session) follow(ctx context.Context, read [2]int) (state string, pieces [][]byte, err error) {
	printed, err := s.exec.shell(ctx, s.sandbox, pieceFunction+followScript, s.dir, strconv.Itoa(read[0]), strconv.Itoa(read[1]))
	state, printed, _ = strings.Cut(printed, "\n")
	switch {
	case err != nil:
		return "", nil, err
	case state == "missing":
		return "", nil, errors.New("the process that kept the command's output has been killed")
	case state == "lost":
		return "", nil, errors.New("the command's output could not be written to /tmp in the sandbox, which may be full")
	}
	pieces, err = decodePieces(printed, len(read))
	return state, pieces, err
}

func (s *session) Signal(ctx context.Context, signal driver.Signal) error {
	_, err := s.exec.shell(ctx, s.sandbox, `read -r group <"$1/group" && kill -"$2" -"$group"`, s.dir, string(signal))
	return err
}

// Close frees the output of a command that has ended. Its directory stays, so that it cannot start again.
func (s *session) Close() error {
	if s.kept {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_, err := s.exec.shell(ctx, s.sandbox, `[ ! -s "$1/exit" ] || { read -r keeper <"$1/keeper" && rm "$1"/* && kill "$keeper"; }`, s.dir)
	return err
}
