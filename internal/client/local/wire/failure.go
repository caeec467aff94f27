package wire

import (
	"encoding/json"
	"errors"
	"fmt"

	"terraform-provider-sandbox/internal/client"
)

// ErrBroken means that the connection failed, not the call.
var ErrBroken = errors.New("the connection broke")

// ErrUnknownCall answers a request that only a newer provider knows.
var ErrUnknownCall = errors.New("an older version of the provider started the local platform, and lacks this feature: destroy the store's sandboxes or let them expire, and apply again")

// sentinels keep their identity across a connection.
var sentinels = map[string]error{
	"not_found":   client.ErrNotFound,
	"not_running": client.ErrNotRunning,
}

type failure struct {
	Text      string `json:"text"`
	Code      string `json:"code,omitempty"`
	Attribute string `json:"attribute,omitempty"`
}

func (f *failure) Error() string { return f.Text }
func (f *failure) Unwrap() error { return sentinels[f.Code] }

// Fail ends a call with an error.
func (c *Conn) Fail(err error) {
	sent := failure{Text: err.Error()}
	for code, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			sent.Code = code
		}
	}
	if tied, ok := errors.AsType[*client.AttributeError](err); ok {
		sent.Attribute = tied.Attribute
	}
	payload, _ := json.Marshal(sent)
	_ = c.Send(Failure, payload)
}

func decodeFailure(payload []byte) error {
	received := &failure{}
	if err := json.Unmarshal(payload, received); err != nil {
		return fmt.Errorf("%w: %w", ErrBroken, err)
	}
	if received.Attribute != "" {
		return client.Blame(received.Attribute, received)
	}
	return received
}
