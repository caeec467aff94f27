//go:build !linux

package supervisor

import (
	"context"
	"errors"
)

func (Client) launch(context.Context) error { return errors.ErrUnsupported }
