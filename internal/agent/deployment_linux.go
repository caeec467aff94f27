package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wire"
)

// revertTimeout is how long the old services have to get ready, once the caller of a deployment has gone.
const revertTimeout = 2 * time.Minute

// deployment is a change that is undone unless its caller commits it.
type deployment struct {
	*agent
	previous Settings
	// before are the sessions at its beginning.
	before              []driver.Session
	changed, rolledBack bool
}

func (a *agent) deploy(conn *wire.Conn, services []driver.Service) error {
	a.deploying.Lock()
	defer a.deploying.Unlock()
	defer a.requests.open()
	if err := a.undo(); err != nil {
		return fmt.Errorf("undoing an earlier redeploy: %w", err)
	}
	d := &deployment{agent: a}
	for _, session := range a.status().Sessions {
		d.before = append(d.before, driver.Session(session))
	}
	a.mu.Lock()
	d.previous = Settings{Variables: a.config.Variables, Services: services}
	a.committed = &d.previous
	a.mu.Unlock()

	committed, err := d.serve(conn)
	if err != nil {
		conn.Fail(err)
	}
	_ = conn.Close()
	if !committed {
		d.revert()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.committed = nil
	return nil
}

func (d *deployment) serve(conn *wire.Conn) (committed bool, err error) {
	manifest, _ := os.ReadFile(driver.ManifestPath)
	for err = conn.SendAll(bytes.NewReader(manifest)); err == nil && !committed; err = reply(conn, err) {
		var step deployStep
		if step, err = wire.GetRequest[deployStep](conn); err != nil {
			break
		}
		switch d.changed = true; step.Action {
		case actionReplace:
			err = d.replace(conn)
		case actionHold:
			d.requests.shut()
			pollUntil(peerDrainTimeout, func() bool { return !servesPeers() })
		case actionRollback:
			err = d.rollback()
		case actionCommit:
			err = d.commit(step.Services)
			committed = err == nil
		}
	}
	return committed, err
}

func readPaths(conn *wire.Conn) ([]string, error) {
	joined, err := io.ReadAll(conn.Body())
	paths := strings.Split(string(joined), "\x00")
	return paths[:len(paths)-1], err
}

func (d *deployment) replace(conn *wire.Conn) error {
	touched, touchedErr := readPaths(conn)
	removed, removedErr := readPaths(conn)
	if err := errors.Join(touchedErr, removedErr); err != nil {
		return err
	}
	if err := saveUndo(touched); err != nil {
		return fmt.Errorf("saving the files that it replaces: %w", err)
	}
	for _, name := range removed {
		if err := remove(name); err != nil {
			return fmt.Errorf("removing %s: %w", name, err)
		}
	}
	return d.upload(conn.Body())
}

// remove leaves a directory in which the sandbox has put something, and brings back the original of a file that has one.
func remove(name string) error {
	if strings.HasSuffix(name, "/") {
		_ = unix.Rmdir(name)
		return nil
	}
	err := unix.Unlink(name)
	if original := inspect(driver.OriginalsDir + name); err == nil && (original.Regular || original.Link) {
		return copyFile(driver.OriginalsDir+name, name, nil)
	}
	if isAbsent(err) || errors.Is(err, unix.EISDIR) {
		return nil
	}
	return err
}

func (d *deployment) commit(services []driver.Service) error {
	d.requests.open()
	if err := d.dropUndo(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.committed = nil
	d.defineServices(services)
	return nil
}

func (d *deployment) rollback() error {
	d.mu.Lock()
	d.config.Variables, d.rolledBack = d.previous.Variables, true
	d.defineServices(d.previous.Services)
	d.mu.Unlock()
	return d.undo()
}

// revert finishes what the caller has left undone of bringing the previous version back.
func (d *deployment) revert() {
	if !d.changed {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), revertTimeout)
	defer cancel()
	runner := d.self().Runner()
	if d.rolledBack {
		sessions, _ := runner.Processes.Sessions(ctx, "")
		_ = runner.StartServices(ctx, d.previous.Services, sessions)
		return
	}
	_ = runner.Revert(ctx, d.previous.Services, d.before, func(context.Context) error { return d.rollback() })
}

// longestRevision keeps the workload from making a refresh read much.
const longestRevision = 256

func readRevision() string {
	file, err := os.OpenFile(driver.RevisionPath, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, longestRevision))
	return string(text)
}
