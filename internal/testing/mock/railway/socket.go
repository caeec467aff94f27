package railway

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/mock"
)

type shellToken struct {
	box     *sandbox
	scopes  []string
	expires time.Time
}

func (s *Server) mintShellToken(box *sandbox, in input) (string, error) {
	if box == nil || box.State == mock.Gone || in.Kind != "sandbox" {
		return "", errNoSandbox
	}
	token := "mock." + driver.RandomName(26) + ".jwt"
	s.shellTokens[token] = shellToken{box, strings.Fields(in.Scope), s.Now().Add(5 * time.Minute)}
	return token, nil
}

// peer is a client's socket.
type peer struct {
	*websocket.Conn
	token shellToken
	// dropIn counts down the bytes until an injected drop, if it is not negative.
	dropIn int
}

// serveSocket draws its faults as "ws/exec" or "ws/files".
func (s *Server) serveSocket(w http.ResponseWriter, request *http.Request, scope string, serve func(context.Context, *peer)) {
	fault := s.Draw(request.URL.Path[1:], mock.RateLimited, mock.Unavailable, mock.Dropped)
	switch fault.Kind {
	case mock.RateLimited:
		w.Header().Set("Retry-After", strconv.Itoa(int(fault.RetryAfter.Seconds())))
		fail(w, http.StatusTooManyRequests)
		return
	case mock.Unavailable:
		fail(w, http.StatusServiceUnavailable)
		return
	case mock.Dropped:
	default:
		fault.After = -1
	}
	offered := strings.Split(strings.Join(request.Header.Values("Sec-WebSocket-Protocol"), ","), ",")
	var token shellToken
	var running bool
	s.Change(func() {
		token = s.shellTokens[strings.TrimSpace(offered[len(offered)-1])]
		running = token.box.running()
	})
	if request.Header.Get("Authorization") != "" || !slices.Contains(token.scopes, scope) || s.Now().After(token.expires) {
		fail(w, http.StatusUnauthorized)
		return
	}
	socket, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: []string{"railway-shell"}})
	if err != nil {
		return
	}
	defer socket.CloseNow()
	if !running {
		_ = socket.Close(websocket.StatusPolicyViolation, "no route")
		return
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	serve(ctx, &peer{socket, token, fault.After})
}

func (p *peer) sendText(ctx context.Context, message object) {
	encoded, _ := json.Marshal(message)
	_ = p.Write(ctx, websocket.MessageText, encoded)
}

// carry counts bytes toward an injected drop, and tells whether the socket is still there.
func (p *peer) carry(size int) bool {
	if p.dropIn < 0 {
		return true
	}
	if p.dropIn -= size; p.dropIn > 0 {
		return true
	}
	_ = p.CloseNow()
	return false
}
