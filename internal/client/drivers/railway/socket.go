package railway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/client/drivers/railway/api"
	"terraform-provider-sandbox/internal/support/wait"
)

// socketAttempts is how often a socket is opened in a row without getting anywhere.
const socketAttempts = 5

type tokenKey struct{ sandbox, scope string }

// frame is a text message on either socket.
type frame[Data any] struct {
	Type string `json:"type"`
	ID   string `json:"id,omitempty"`
	Data Data   `json:"data,omitzero"`
}

func send[Data any](ctx context.Context, socket *websocket.Conn, message frame[Data]) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return socket.Write(ctx, websocket.MessageText, encoded)
}

func backOff(ctx context.Context, failures int) error {
	return wait.Sleep(ctx, 50*time.Millisecond<<failures)
}

// dial opens a socket to a sandbox. Nothing has run by the time it fails, so it retries.
func (p *Platform) dial(ctx context.Context, endpoint string, key tokenKey) (*websocket.Conn, error) {
	environment, err := p.Scope(ctx)
	for failures := 0; err == nil; {
		var token string
		token, err = p.tokens.Get(ctx, key, func() (string, error) {
			answer, err := api.MintShellToken(ctx, p, environment, key.sandbox, key.scope)
			return answer.GenerateShellToken, err
		})
		if _, ok := refused(err); ok {
			return nil, cmp.Or(p.requireRunning(ctx, key.sandbox), err)
		}
		if err != nil {
			break
		}
		start := time.Now()
		socket, response, dialErr := websocket.Dial(ctx, endpoint, &websocket.DialOptions{ //nolint:bodyclose // The library closes it.
			Subprotocols: []string{"railway-shell", token}, HTTPHeader: http.Header{"User-Agent": {p.config.UserAgent}},
			HTTPClient: &http.Client{
				Transport: p.http.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			},
		})
		tflog.Debug(ctx, "Platform socket", map[string]any{
			"url": endpoint, "opened": dialErr == nil, "duration_ms": time.Since(start).Milliseconds(),
		})
		switch {
		case dialErr == nil:
			socket.SetReadLimit(16 << 20)
			return socket, nil
		case response != nil && response.StatusCode == http.StatusTooManyRequests:
			delay := httpapi.RetryAfter(response.Header, time.Second)
			if err = httpapi.CanWait(ctx, delay); err == nil {
				err = wait.Sleep(ctx, delay)
			}
		case failures == socketAttempts:
			err = fmt.Errorf("connecting to %s (the railway block's exec_endpoint): %w", endpoint, dialErr)
		default:
			if response != nil && response.StatusCode < http.StatusInternalServerError {
				p.tokens.Forget(key)
			}
			failures++
			err = backOff(ctx, failures)
		}
	}
	return nil, err
}
