package docker

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/testing/mock"
)

type sandbox struct {
	*mock.Sandbox
	id        string
	spec      Spec
	processes []*process
	resumed   bool
}

type failure struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// summary is a list's item, which has no labels, ports or deadline.
type summary struct {
	ID          string    `json:"id"`
	DisplayName string    `json:"display_name"`
	Status      string    `json:"status"`
	CreatedAt   time.Time `json:"created_at"`
	ETag        string    `json:"etag"`
	Kits        []Kit     `json:"kits"`
	OnTimeout   string    `json:"on_timeout"`
	Failure     *failure  `json:"failure,omitempty"`
}

func (b *sandbox) summary() summary {
	status := map[mock.State]string{mock.Booting: "creating", mock.Running: "running", mock.Stopped: "stopped", mock.Failed: "failed"}[b.State]
	if b.resumed && b.State == mock.Booting {
		status = "starting"
	}
	described := summary{b.id, b.spec.DisplayName, status, b.CreatedAt, status + "-1", b.spec.Kits, b.spec.OnTimeout, nil}
	if b.State == mock.Failed {
		described.Failure = &failure{"kit_failed", "a kit's install command failed"}
	}
	return described
}

func (s *Server) find(id string) *sandbox {
	index, found := slices.BinarySearchFunc(s.sandboxes, id, func(box *sandbox, id string) int { return strings.Compare(box.id, id) })
	if !found || s.sandboxes[index].State == mock.Gone {
		return nil
	}
	return s.sandboxes[index]
}

func (s *Server) about(handle func(*call) reply) func(*call) reply {
	return func(c *call) reply {
		if c.box = s.find(c.PathValue("sandbox")); c.box == nil {
			return notFound("sandbox")
		}
		return handle(c)
	}
}

func (s *Server) running(handle func(*call) reply) func(*call) reply {
	return s.about(func(c *call) reply {
		if c.box.State != mock.Running {
			return notRunning()
		}
		return handle(c)
	})
}

func (s *Server) get(c *call) reply {
	type port struct {
		Number   int    `json:"sandbox_port"`
		Protocol string `json:"protocol"`
		URL      string `json:"url"`
	}
	ports := []port{}
	for _, number := range c.box.Ports {
		ports = append(ports, port{number, "tcp", fmt.Sprintf("https://%d-%s.sandboxes.example", number, strings.TrimPrefix(c.box.id, "sbx_"))})
	}
	return answer(http.StatusOK, struct {
		summary
		Environment map[string]string `json:"environment"`
		Labels      map[string]string `json:"labels,omitempty"`
		Ports       []port            `json:"ports"`
		ExpiresAt   time.Time         `json:"expires_at"`
	}{c.box.summary(), c.box.spec.Environment, c.box.spec.Labels, ports, c.box.Deadline})
}

func (s *Server) list(c *call) reply {
	var summaries []summary
	for _, box := range s.sandboxes {
		if box.State != mock.Gone {
			summaries = append(summaries, box.summary())
		}
	}
	return paged(c, "sandboxes", summaries, func(item summary) string { return item.ID })
}

type named struct {
	DisplayName string `json:"display_name"`
}

func (s *Server) rename(c *call) reply {
	return withBody(c, func(body named) reply {
		if refusal, refused := s.refuseName(body.DisplayName); refused && body.DisplayName != c.box.spec.DisplayName {
			return refusal
		}
		c.box.spec.DisplayName = body.DisplayName
		return s.get(c)
	})
}

func (s *Server) delete(c *call) reply {
	switch box := s.find(c.PathValue("sandbox")); {
	case box == nil && !s.AtOnce:
		return notFound("sandbox")
	case box != nil && box.State == mock.Running && c.URL.Query().Get("force") != "true":
		return refuse(http.StatusConflict, "conflict", "the sandbox is running", details{})
	case box != nil:
		s.End(box.Sandbox)
	}
	return s.begun(reply{status: http.StatusNoContent}, "sandbox-delete", c.PathValue("sandbox"))
}

// start keeps only the files, as the local daemon does. Docker's cloud also keeps processes.
func (s *Server) start(c *call) reply {
	switch {
	case c.box.State != mock.Stopped:
		return refuse(http.StatusConflict, "conflict", "the sandbox is not stopped", details{})
	case s.Live() >= s.Quota:
		return overQuota()
	}
	c.box.State, c.box.ReadyAt, c.box.Deadline = mock.Booting, s.Now().Add(s.BootTime), s.Now().Add(time.Hour)
	c.box.processes, c.box.resumed = nil, true
	return s.begun(s.get(c), "sandbox-start", c.box.id)
}

func (s *Server) renew(c *call) reply {
	return withBody(c, func(body struct {
		TimeoutSeconds int `json:"timeout_seconds"`
	},
	) reply {
		deadline := s.Now().Add(time.Duration(body.TimeoutSeconds) * time.Second)
		if body.TimeoutSeconds < 1 || !s.RenewsFreely && (deadline.Before(c.box.Deadline) || deadline.Sub(c.box.CreatedAt) > 24*time.Hour) {
			return invalid("timeout_seconds", "a deadline cannot be shortened, or pass 24 hours from creation")
		}
		c.box.Deadline = deadline
		return s.get(c)
	})
}

func (s *Server) publish(c *call) reply {
	type port struct {
		Number   int    `json:"number"`
		Protocol string `json:"protocol"`
	}
	return withBody(c, func(body port) reply {
		switch {
		case body.Number < 1 || body.Number > 65535 || body.Protocol != "tcp":
			return invalid("number", "a port is TCP, from 1 to 65535")
		case slices.Contains(c.box.Ports, body.Number):
			return refuse(http.StatusConflict, "already_exists", "the port is published", details{})
		}
		c.box.Ports = append(c.box.Ports, body.Number)
		return answer(http.StatusCreated, body)
	})
}

func (s *Server) unpublish(c *call) reply {
	number, _ := strconv.Atoi(c.PathValue("number"))
	if !slices.Contains(c.box.Ports, number) {
		return refuse(http.StatusNotFound, "not_found", "the port is not published", details{})
	}
	c.box.Ports = slices.DeleteFunc(c.box.Ports, func(published int) bool { return published == number })
	return answer(http.StatusOK, struct{}{})
}

// operation is computed from its resource's present state.
func (s *Server) operation(c *call) reply {
	parts := strings.SplitN(c.PathValue("operation"), "-", 3)
	if len(parts) != 3 {
		return invalid("operation_id", "no such kind of operation")
	}
	status, why := "succeeded", (*failure)(nil)
	switch box := s.find(parts[2]); {
	case parts[1] == "delete" || parts[0] != "sandbox":
	case box == nil:
		status, why = "failed", &failure{"not_found", "the sandbox is gone"}
	case box.State == mock.Failed:
		status, why = "failed", box.summary().Failure
	case box.State == mock.Booting:
		status = "running"
	}
	return answer(http.StatusOK, struct {
		ID      string   `json:"id"`
		Kind    string   `json:"kind"`
		Status  string   `json:"status"`
		Done    bool     `json:"done"`
		Failure *failure `json:"failure,omitempty"`
	}{c.PathValue("operation"), parts[0] + "-" + parts[1], status, status != "running", why})
}
