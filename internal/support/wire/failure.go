package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"syscall"

	"terraform-provider-sandbox/internal/client/driver"
)

// ErrBroken means that the connection failed, not the call.
var ErrBroken = errors.New("the connection broke")

// sentinels keep their identity across a connection.
var sentinels = map[string]error{
	"not_found":   driver.ErrNotFound,
	"not_running": driver.ErrNotRunning,
	"unsupported": driver.ErrOutdated,
	"name_taken":  driver.ErrNameTaken,
	"no_space":    syscall.ENOSPC,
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
	if tied, ok := errors.AsType[*driver.AttributeError](err); ok {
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
		return driver.WithAttribute(received.Attribute, received)
	}
	return received
}

// Refused reports whether the server answered a call with an error.
func Refused(err error) bool {
	_, refused := errors.AsType[*failure](err)
	return refused
}
