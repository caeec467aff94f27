package railway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
)

// Railway names sessions itself, but lists their commands, so the client's name goes in the command.
var markedCommand = regexp.MustCompile(`^m='\[([\w-]+)\]'; `)

func marker(session string) string { return "[" + session + "]" }

// markCommand prints the marker on both streams. Only a login shell has the image's PATH, and the
// script goes on to sh, since bash keeps names such as UID for itself.
func markCommand(session, script string) string {
	return fmt.Sprintf(`m='%s'; printf %%s "$m"; printf %%s "$m" >&2; exec bash -lc 'exec /bin/sh -c "$1"' bash %s`,
		marker(session), shellescape.Quote(script))
}

type sessionList struct {
	Edges []struct {
		Node session `json:"node"`
	} `json:"edges"`
}

type session struct {
	Durable   string    `json:"name"`
	Command   string    `json:"command"`
	CreatedAt time.Time `json:"createdAt"`
	RunState  struct {
		Running  bool `json:"running"`
		ExitCode int  `json:"exitCode"`
	} `json:"runState"`
}

// name gives the client's name for a session, and whether the provider started it.
func (s session) name() (string, bool) {
	if match := markedCommand.FindStringSubmatch(s.Command); match != nil {
		return match[1], true
	}
	return s.Durable, false
}

func (p *Platform) readSessions(ctx context.Context, ids []string) (map[string]sessionList, error) {
	return aliased[sessionList](ctx, p, "query", "ReadSessions", "sandboxSessions",
		"edges { node { name command createdAt runState { running exitCode } } }", ids)
}

func (p *Platform) listSessions(ctx context.Context, id string) ([]session, error) {
	list, err := p.sessions.Get(ctx, id)
	if errors.Is(err, driver.ErrNotFound) {
		err = cmp.Or(p.requireRunning(ctx, id), fmt.Errorf("sandbox %s cannot report its sessions: %w", id, errors.ErrUnsupported))
	}
	var sessions []session
	for _, edge := range list.Edges {
		sessions = append(sessions, edge.Node)
	}
	slices.SortStableFunc(sessions, func(a, b session) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return sessions, err
}

func (p *Platform) findSession(ctx context.Context, id, name string) (session, error) {
	sessions, err := p.listSessions(ctx, id)
	for _, found := range sessions {
		if own, _ := found.name(); own == name || found.Durable == name {
			return found, nil
		}
	}
	return session{}, cmp.Or(err, driver.ErrNotFound)
}

// Sessions is a query: it runs nothing, and does not reset the idle timer.
func (p *Platform) Sessions(ctx context.Context, id string) (described []driver.Session, err error) {
	sessions, err := p.listSessions(ctx, id)
	for _, found := range sessions {
		name, _ := found.name()
		described = append(described, driver.Session{
			Name: name, Service: driver.ServiceOf(name), Running: found.RunState.Running, ExitCode: exitCode(found.RunState.ExitCode),
		})
	}
	return described, err
}

// quietTime ends a replay, whose end Railway does not mark.
const quietTime = 400 * time.Millisecond

// Output attaches until the replay goes quiet.
func (p *Platform) Output(ctx context.Context, id, session string, to io.Writer) error {
	handle, err := p.Attach(ctx, id, session)
	if err != nil {
		return err
	}
	defer handle.Close()
	reading, stop := context.WithTimeout(ctx, 5*time.Second)
	defer stop()
	quiet := time.AfterFunc(2*quietTime, stop)
	defer quiet.Stop()
	watched := writerFunc(func(data []byte) (int, error) {
		quiet.Reset(quietTime)
		return to.Write(data)
	})
	if _, err = handle.Wait(reading, watched, watched); reading.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// Secrets runs a command, since Railway does not give variables back.
func (p *Platform) Secrets(ctx context.Context, id string) (driver.Secrets, error) {
	return emulate.Secrets(ctx, p, id)
}
