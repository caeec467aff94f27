package railway

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"

	"github.com/coder/websocket"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/output"
	"terraform-provider-sandbox/internal/testing/mock"
)

type session struct {
	*mock.Process
	name    string
	command string
	stdin   *io.PipeWriter
	// lastRead is the first chunk that no client has been sent.
	lastRead int
}

type execMessage struct {
	Type string
	Data struct {
		Command            string
		Cwd                string
		Env                map[string]string
		DurableSessionName string `json:"durable_session_name"`
		ResumeFromLastRead bool   `json:"resume_from_last_read"`
		Ephemeral          bool
		Signal             string
	}
}

// ForgetSessions makes every session's name unknown, as time does.
func (s *Server) ForgetSessions() {
	s.Change(func() {
		for _, box := range s.sandboxes {
			box.sessions = nil
		}
	})
}

func (s *Server) listSessions(box *sandbox, args arguments) object {
	if !box.running() || s.NoSessions {
		return nil
	}
	var nodes []object
	for _, found := range slices.Backward(box.sessions) {
		code, ended, _ := found.Exit()
		nodes = append(nodes, object{
			"name": found.name, "kind": "EXEC", "command": found.command, "attached": false,
			"createdAt": found.StartedAt.Format(timeFormat), "runState": object{"running": !ended, "exitCode": code},
		})
	}
	return connection(nodes, args.First, args.After)
}

func (s *Server) serveExec(ctx context.Context, socket *peer) {
	socket.SetReadLimit(32 << 10)
	var attached *session
	var greeted bool
	// Input waits here, so that a command that does not read it cannot hold up a signal.
	input := make(chan []byte, 64)
	defer close(input)
	for {
		kind, payload, err := socket.Read(ctx)
		if err != nil {
			return
		}
		var message execMessage
		if kind == websocket.MessageText {
			_ = json.Unmarshal(payload, &message)
		}
		switch {
		case message.Type == "exec_hello":
			greeted = true
			socket.sendText(ctx, object{"type": "exec_capabilities", "data": object{"version": 2, "stdin_chunks": 8, "stdin_chunk_bytes": 16384}})
		case message.Type == "init_exec" && attached == nil:
			if attached = s.begin(ctx, socket, message); attached == nil {
				return
			}
			if message.Data.Ephemeral {
				defer attached.Signal("KILL") //nolint:errcheck // It may have ended.
			}
			go attached.feed(ctx, socket, input, greeted)
		case attached == nil:
		case kind == websocket.MessageBinary && len(payload) > 1 && payload[0] == 0x02:
			input <- payload[1:]
		case message.Type == "stdin_close":
			input <- nil
		case message.Type == "signal":
			_ = attached.Signal(message.Data.Signal)
		}
	}
}

func (s *session) feed(ctx context.Context, socket *peer, input <-chan []byte, credits bool) {
	for chunk := range input {
		if chunk == nil {
			_ = s.stdin.Close()
		} else if _, err := s.stdin.Write(chunk); err == nil && credits {
			socket.sendText(ctx, object{"type": "stdin_credit", "data": object{"chunks": 1}})
		}
	}
}

// begin attaches to the session named, or else runs the command afresh under a new name.
func (s *Server) begin(ctx context.Context, socket *peer, message execMessage) *session {
	box, data := socket.token.box, message.Data
	var found *session
	var follower *output.Follower
	skip := 0
	s.Change(func() {
		s.touch(box)
		if index := slices.IndexFunc(box.sessions, func(known *session) bool { return known.name == data.DurableSessionName }); index >= 0 {
			found, follower = box.sessions[index], box.sessions[index].Log.Follow()
			if data.ResumeFromLastRead {
				skip = found.lastRead
			}
		}
	})
	if found == nil {
		stdin, feed := io.Pipe()
		process, first, err := s.Start(box.Sandbox, mock.Command{
			Argv: process.Shell(data.Command), Workdir: data.Cwd, Variables: data.Env, Stdin: stdin,
		})
		if err != nil || data.Command == "" {
			socket.sendText(ctx, object{"type": "exit", "data": object{"exit_code": 1}})
			return nil
		}
		found, follower = &session{Process: process, name: "sess-" + driver.RandomName(12), command: data.Command, stdin: feed}, first
		if !data.Ephemeral {
			s.Change(func() { box.sessions = append(box.sessions, found) })
		}
	}
	go func() {
		defer follower.Close()
		if !data.Ephemeral && socket.carry(0) {
			socket.sendText(ctx, object{"type": "durable_session", "data": object{"durable_session_name": found.name}})
		}
		s.relay(ctx, socket, found, follower, skip)
	}()
	return found
}

func (s *Server) relay(ctx context.Context, socket *peer, from *session, follower *output.Follower, skip int) {
	err := follower.Copy(ctx, func(chunk output.Chunk) error {
		if chunk.Index < skip {
			return nil
		}
		tag := byte(0x01)
		if chunk.Stderr {
			tag = 0x03
		}
		s.Change(func() { from.lastRead = max(from.lastRead, chunk.Index+1) })
		err := socket.Write(ctx, websocket.MessageBinary, append([]byte{tag}, chunk.Data...))
		if !socket.carry(len(chunk.Data)) {
			return net.ErrClosed
		}
		return err
	})
	var replacement string
	s.Change(func() { replacement = s.ExitFrame })
	switch code, _, lost := from.Exit(); {
	case err != nil || lost:
		_ = socket.CloseNow()
	case replacement != "":
		_ = socket.Write(ctx, websocket.MessageText, []byte(replacement))
	default:
		socket.sendText(ctx, object{"type": "exit", "data": object{"exit_code": code}})
	}
}
