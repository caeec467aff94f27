package local

import (
	"context"
	"errors"
	"os"
	"strings"
)

// Clean deletes the cached layers that nothing uses. An ordinary user cannot delete them with rm,
// since their files belong to subordinate IDs. In a store with no sandboxes it also waits for
// the supervisor to leave, after which the directory can be removed.
func (p *Platform) Clean(ctx context.Context) error {
	if _, err := os.Stat(string(p.store)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := p.supervisor.Clean(ctx); err != nil {
		return err
	}
	if sandboxes, err := p.store.Sandboxes(); err != nil || len(sandboxes) > 0 {
		return err
	}
	return p.supervisor.AwaitExit(ctx)
}

// clean is the command "terraform-provider-sandbox clean [DIRECTORY]".
func clean(args []string) error {
	platform, err := New(Config{Directory: strings.Join(args, "")})
	if err != nil {
		return err
	}
	return platform.Clean(context.Background())
}
