package client

import (
	"context"
	"errors"
	"io"
)

// LifecycleOnly is embedded by a driver whose capabilities refuse commands, files and checkpoints,
// so that the client never calls these.
type LifecycleOnly struct{}

var (
	_ Processes   = LifecycleOnly{}
	_ Transfers   = LifecycleOnly{}
	_ Checkpoints = LifecycleOnly{}
)

// Start is unsupported.
func (LifecycleOnly) Start(context.Context, string, Process) (Handle, error) {
	return nil, errors.ErrUnsupported
}

// Attach is unsupported.
func (LifecycleOnly) Attach(context.Context, string, string) (Handle, error) {
	return nil, errors.ErrUnsupported
}

// Sessions is unsupported.
func (LifecycleOnly) Sessions(context.Context, string) ([]Session, error) {
	return nil, errors.ErrUnsupported
}

// Output is unsupported.
func (LifecycleOnly) Output(context.Context, string, string, io.Writer) error {
	return errors.ErrUnsupported
}

// Upload is unsupported.
func (LifecycleOnly) Upload(context.Context, string, io.Reader) error { return errors.ErrUnsupported }

// Download is unsupported.
func (LifecycleOnly) Download(context.Context, string, string, io.Writer) error {
	return errors.ErrUnsupported
}

// Capture is unsupported.
func (LifecycleOnly) Capture(context.Context, string, string, *Checkpoint) (Checkpoint, error) {
	return Checkpoint{}, errors.ErrUnsupported
}

// Checkpoint is unsupported.
func (LifecycleOnly) Checkpoint(context.Context, CheckpointRef) (Checkpoint, error) {
	return Checkpoint{}, errors.ErrUnsupported
}

// ListCheckpoints is unsupported.
func (LifecycleOnly) ListCheckpoints(context.Context) ([]Checkpoint, error) {
	return nil, errors.ErrUnsupported
}

// DeleteCheckpoint is unsupported.
func (LifecycleOnly) DeleteCheckpoint(context.Context, Checkpoint) error {
	return errors.ErrUnsupported
}
