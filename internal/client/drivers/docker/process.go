package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	firstOutputPause   = 5 * time.Millisecond
	longestOutputPause = 400 * time.Millisecond
)

type process struct {
	ID, Tag   string
	CreatedAt time.Time `json:"created_at"`
	ExitCode  *int      `json:"exit_code"`
}

// Start never uses the exec route, which cannot be retried, streamed or stopped.
func (p *Platform) Start(ctx context.Context, id string, command driver.Process) (driver.Handle, error) {
	script, err := emulate.Script(ctx, spool{p}, id, command)
	if err != nil {
		return nil, err
	}
	started, err := call[process](httpapi.Uninterruptible(ctx), p, withJSON(startProcess.at(id), struct {
		Cmd   []string `json:"cmd"`
		Label string   `json:"label"`
		Tag   string   `json:"tag"`
		User  string   `json:"user"`
	}{emulate.Relayed(script), command.Session, command.Session, "root"}))
	return emulate.WithDescendants(&handle{platform: p, sandbox: id, process: started.ID}, p, id, command.Session), inSandbox(id, err)
}

func (p *Platform) attach(ctx context.Context, id, session string) (*handle, error) {
	listed, err := p.list(ctx, listProcesses.at(id))
	index := slices.IndexFunc(listed.Processes, func(found process) bool { return found.Tag == session })
	if index < 0 {
		return nil, cmp.Or(inSandbox(id, err), driver.ErrNotFound)
	}
	return &handle{platform: p, sandbox: id, process: listed.Processes[index].ID}, nil
}

// Attach finds a process by its tag.
func (p *Platform) Attach(ctx context.Context, id, session string) (driver.Handle, error) {
	attached, err := p.attach(ctx, id, session)
	return emulate.WithDescendants(attached, p, id, session), err
}

// requireRunning goes ahead of a read, since a process route can wake a stopped sandbox and start its bill.
func (p *Platform) requireRunning(ctx context.Context, id string) error {
	found, err := p.read(ctx, id)
	if err == nil && found.Status != statusRunning {
		return fmt.Errorf("%w: %s is %s", driver.ErrNotRunning, id, found.Status)
	}
	return inSandbox(id, err)
}

// Sessions names each process by its tag.
func (p *Platform) Sessions(ctx context.Context, id string) (sessions []driver.Session, err error) {
	if err := p.requireRunning(ctx, id); err != nil {
		return nil, err
	}
	listed, err := p.list(ctx, listProcesses.at(id))
	slices.SortStableFunc(listed.Processes, func(a, b process) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, found := range listed.Processes {
		sessions = append(sessions, driver.Session{
			Name: found.Tag, Service: driver.ServiceOf(found.Tag), Running: found.ExitCode == nil, ExitCode: *cmp.Or(found.ExitCode, new(0)),
		})
	}
	return sessions, inSandbox(id, err)
}

// Output reads until a page has nothing new.
func (p *Platform) Output(ctx context.Context, id, session string, to io.Writer) error {
	h, err := p.attach(ctx, id, session)
	for more, end := true, time.Now().Add(5*time.Second); err == nil && more && time.Now().Before(end); {
		more, _, err = h.next(ctx, to, to)
	}
	return err
}

// Secrets runs a command, since only the sandbox holds them.
func (p *Platform) Secrets(ctx context.Context, id string) (driver.Secrets, error) {
	return emulate.Secrets(ctx, p, id)
}

type handle struct {
	platform         *Platform
	sandbox, process string
	// seen is the last chunk delivered.
	seen      uint64
	truncated bool
}

type outputPage struct {
	Chunks []struct {
		Stream   string
		Data     []byte
		Sequence uint64 `json:"stream_sequence,string"`
	}
	Exited *struct {
		ExitCode *int `json:"exit_code"`
	}
}

// next delivers one page. It gives the exit code only with a page that has nothing new.
func (h *handle) next(ctx context.Context, stdout, stderr io.Writer) (more bool, code *int, err error) {
	request := getOutput.at(h.sandbox, h.process)
	query := url.Values{}
	if h.seen > 0 {
		query.Set("resume_from", strconv.FormatUint(h.seen, 10))
	}
	output, err := call[outputPage](ctx, h.platform, withQuery(request, query))
	if reason, ok := errors.AsType[*refusal](err); ok && reason.Code == codePrecondition {
		output, err = call[outputPage](ctx, h.platform, request) // The cursor fell behind what Docker keeps.
	}
	if err != nil {
		return false, nil, fmt.Errorf("%w: %s", driver.ErrOutcomeUnknown, err.Error())
	}
	for _, chunk := range output.Chunks {
		if chunk.Sequence <= h.seen {
			continue
		}
		to := stdout
		if chunk.Stream == "stderr" {
			to = stderr
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return false, nil, err
		}
		h.seen, h.truncated, more = chunk.Sequence, h.truncated || chunk.Sequence > h.seen+1, true
	}
	if more || output.Exited == nil {
		return more, nil, nil
	}
	if code = output.Exited.ExitCode; code == nil || *code < 0 {
		return false, nil, fmt.Errorf("%w: Docker lost the command's exit code", driver.ErrOutcomeUnknown)
	}
	return false, code, nil
}

func (h *handle) Wait(ctx context.Context, stdout, stderr io.Writer) (driver.Exit, error) {
	for pause := firstOutputPause; ; pause = min(pause*3/2, longestOutputPause) {
		more, code, err := h.next(ctx, stdout, stderr)
		switch {
		case code != nil:
			return driver.Exit{Code: *code, Truncated: h.truncated}, nil
		case ctx.Err() != nil:
			return driver.Exit{}, context.Cause(ctx)
		case err != nil:
			return driver.Exit{}, err
		case more:
			pause = firstOutputPause
		default:
			_ = wait.Sleep(ctx, pause)
		}
	}
}

// Signal speaks to emulate.Relayed.
func (h *handle) Signal(ctx context.Context, signal driver.Signal) error {
	name := map[driver.Signal]string{driver.SignalTerm: "term", driver.SignalKill: "usr1"}[signal]
	_, err := h.platform.send(ctx, withJSON(signalProcess.at(h.sandbox, h.process), map[string]string{"signal": name}))
	return err
}

func (h *handle) Close() error { return nil }
