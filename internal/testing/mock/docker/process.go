package docker

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/support/output"
	"terraform-provider-sandbox/internal/testing/mock"
)

const (
	pageBytes     = 1 << 20
	retainedBytes = 64 << 20
)

type chunk struct {
	Stream   string `json:"stream"`
	Data     []byte `json:"data"`
	Sequence int    `json:"stream_sequence,string"`
}

type process struct {
	*mock.Process
	id, label, tag string

	mu       sync.Mutex
	chunks   []chunk
	size     int
	drained  bool
	sequence int
}

// keep numbers a process's output, and drops the oldest.
func (p *process) keep(follower *output.Follower, retainedChunks int) {
	defer follower.Close()
	_ = follower.Copy(context.Background(), func(next output.Chunk) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sequence, p.size = p.sequence+1, p.size+len(next.Data)
		p.chunks = append(p.chunks, chunk{map[bool]string{false: "stdout", true: "stderr"}[next.Stderr], slices.Clone(next.Data), p.sequence})
		for p.size > retainedBytes || retainedChunks > 0 && len(p.chunks) > retainedChunks {
			p.size, p.chunks = p.size-len(p.chunks[0].Data), p.chunks[1:]
		}
		return nil
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drained = true
}

type processBody struct {
	ID        string    `json:"id"`
	Label     string    `json:"label"`
	Tag       string    `json:"tag"`
	Status    string    `json:"status"`
	CreatedAt time.Time `json:"created_at"`
	ExitCode  *int      `json:"exit_code,omitempty"`
}

func (p *process) describe() processBody {
	described := processBody{p.id, p.label, p.tag, "running", p.StartedAt, nil}
	if code, ended, lost := p.Exit(); lost {
		described.Status, described.ExitCode = "exited", new(-1)
	} else if ended {
		described.Status, described.ExitCode = "exited", &code
	}
	return described
}

func (s *Server) startProcess(c *call) reply {
	return withBody(c, func(body struct {
		Cmd              []string
		Env              map[string]string
		Label, Tag, User string
		WorkingDir       string `json:"working_dir"`
	},
	) reply {
		if len(body.Cmd) == 0 || len(body.Label) > 256 {
			return invalid("cmd", "an argv is required")
		}
		started := &process{label: body.Label, tag: body.Tag}
		var follower *output.Follower
		var err error
		s.Unlocked(func() {
			started.Process, follower, err = s.Start(c.box.Sandbox, mock.Command{Argv: body.Cmd, Variables: body.Env, Workdir: body.WorkingDir})
		})
		if err != nil {
			return notRunning()
		}
		go started.keep(follower, s.RetainedChunks)
		started.id, c.box.processes = s.nextID("proc"), append(c.box.processes, started)
		return answer(http.StatusCreated, started.describe())
	})
}

func (s *Server) listProcesses(c *call) reply {
	var listed []processBody
	for _, started := range c.box.processes {
		listed = append(listed, started.describe())
	}
	return paged(c, "processes", listed, func(item processBody) string { return item.ID })
}

func (s *Server) aboutProcess(handle func(*call) reply) func(*call) reply {
	return s.running(func(c *call) reply {
		index := slices.IndexFunc(c.box.processes, func(started *process) bool { return started.id == c.PathValue("process") })
		if index < 0 {
			return notFound("process")
		}
		c.process = c.box.processes[index]
		return handle(c)
	})
}

// output says that a process has exited while chunks may still follow, so a client must read on.
func (s *Server) output(c *call) reply {
	p := c.process
	p.mu.Lock()
	defer p.mu.Unlock()
	dropped := p.sequence - len(p.chunks)
	cursor, err := strconv.Atoi(c.URL.Query().Get("resume_from"))
	if err != nil {
		cursor = dropped
	} else if cursor < dropped || cursor > p.sequence {
		return refuse(http.StatusPreconditionFailed, "failed_precondition", "the cursor fell behind", details{})
	}
	page := struct {
		Chunks []chunk        `json:"chunks"`
		Exited map[string]int `json:"exited,omitempty"`
	}{Chunks: []chunk{}}
	for size := 0; cursor < p.sequence && size < pageBytes; cursor++ {
		page.Chunks, size = append(page.Chunks, p.chunks[cursor-dropped]), size+len(p.chunks[cursor-dropped].Data)
	}
	if p.drained {
		page.Exited = map[string]int{"exit_code": *p.describe().ExitCode}
	}
	return answer(http.StatusOK, page)
}

func (s *Server) signal(c *call) reply {
	return withBody(c, func(body struct{ Signal string }) reply {
		if !slices.Contains([]string{"term", "kill", "int", "hup", "quit", "usr1", "usr2"}, body.Signal) {
			return invalid("signal", "no such signal")
		}
		s.Unlocked(func() { _ = c.process.Signal(strings.ToUpper(body.Signal)) })
		return answer(http.StatusOK, struct{}{})
	})
}

func (s *Server) putFile(c *call) reply {
	target, mode := c.URL.Query().Get("path"), c.URL.Query().Get("mode")
	if _, err := strconv.ParseUint(mode, 8, 12); err != nil || c.Header.Get("Content-Type") != "application/octet-stream" {
		return invalid("mode", "a file is an octet stream, with an octal mode")
	}
	var err error
	s.Unlocked(func() {
		_, err = s.Shell(context.Background(), c.box.Sandbox, c.Body,
			`mkdir -p "$1" && cat >"$2" && chmod "$3" "$2"`, path.Dir(target), target, mode)
	})
	if err != nil {
		return invalid("path", err.Error())
	}
	return reply{status: http.StatusNoContent}
}

func (s *Server) getFile(c *call) reply {
	var content []byte
	var err error
	s.Unlocked(func() {
		content, err = s.Shell(context.Background(), c.box.Sandbox, nil, `cat "$1"`, c.URL.Query().Get("path"))
	})
	if err != nil {
		return notFound("file")
	}
	return reply{status: http.StatusOK, contentType: "application/octet-stream", body: content}
}
