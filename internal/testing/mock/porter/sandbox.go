package porter

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/testing/mock"
)

// PageSize is the mock's own choice, since Porter does not publish one.
const PageSize = 50

type sandbox struct {
	*mock.Sandbox
	id                string
	spec              Spec
	queued, succeeded bool
}

type status struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Image     string            `json:"image"`
	Phase     string            `json:"phase"`
	Host      string            `json:"host"`
	Tags      map[string]string `json:"tags,omitempty"`
	CreatedAt time.Time         `json:"created_at"`
	StartedAt *time.Time        `json:"started_at"`
	ExitCode  *int              `json:"exit_code"`

	VolumeMounts map[string]string `json:"volume_mounts,omitempty"`
}

func (b *sandbox) status() status {
	described := status{ID: b.id, Name: b.spec.Name, Image: *b.spec.Image, Tags: b.spec.Tags, CreatedAt: b.CreatedAt}
	described.VolumeMounts = b.spec.VolumeMounts

	switch {
	case b.State == mock.Booting && b.queued:
		described.Phase = "queued"
	case b.State == mock.Booting:
		described.Phase = "creating"
	case b.State == mock.Running:
		described.Phase, described.StartedAt = "running", &b.ReadyAt
	case b.State == mock.Failed:
		described.Phase, described.ExitCode = "failed", new(1)
	case b.succeeded:
		described.Phase, described.ExitCode = "succeeded", new(0)
	default:
		described.Phase = "terminated"
	}
	if len(b.spec.Networking) > 0 {
		described.Host = b.spec.Name + ".sandboxes.example"
	}
	return described
}

func (s *Server) forgotten(box *sandbox) bool { return s.ForgetsRecords && box.State == mock.Gone }

func (s *Server) about(handle func(http.ResponseWriter, *http.Request, *sandbox)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		index := slices.IndexFunc(s.sandboxes, func(box *sandbox) bool { return box.id == request.PathValue("id") && !s.forgotten(box) })
		if index < 0 {
			s.refuse(w, http.StatusNotFound, "sandbox not found")
			return
		}
		handle(w, request, s.sandboxes[index])
	}
}

func (s *Server) get(w http.ResponseWriter, _ *http.Request, box *sandbox) {
	mock.WriteJSON(w, http.StatusOK, box.status())
}

func (s *Server) lookup(w http.ResponseWriter, request *http.Request) {
	index := slices.IndexFunc(s.sandboxes, func(box *sandbox) bool { return box.spec.Name == request.URL.Query().Get("name") })
	if index < 0 {
		s.refuse(w, http.StatusNotFound, "sandbox not found")
		return
	}
	mock.WriteJSON(w, http.StatusOK, map[string]string{"id": s.sandboxes[index].id})
}

func (s *Server) list(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	matching := []status{}
	for _, box := range slices.Backward(s.sandboxes) {
		lacksTag := slices.ContainsFunc(query["tag"], func(tag string) bool {
			key, value, _ := strings.Cut(tag, "=")
			return box.spec.Tags[key] != value
		})
		if described := box.status(); !lacksTag && !s.forgotten(box) &&
			(!query.Has("phase") || slices.Contains(query["phase"], described.Phase)) {
			matching = append(matching, described)
		}
	}
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	type pagination struct {
		CurrentPage int  `json:"current_page"`
		TotalPages  int  `json:"total_pages"`
		HasNextPage bool `json:"has_next_page"`
	}
	mock.WriteJSON(w, http.StatusOK, struct {
		Sandboxes  []status   `json:"sandboxes"`
		Pagination pagination `json:"pagination"`
	}{
		matching[min((page-1)*PageSize, len(matching)):min(page*PageSize, len(matching))],
		pagination{page, (len(matching) + PageSize - 1) / PageSize, page*PageSize < len(matching)},
	})
}

func (s *Server) terminate(w http.ResponseWriter, _ *http.Request, box *sandbox) {
	if box.State != mock.Gone {
		s.End(box.Sandbox)
	}
	w.WriteHeader(http.StatusNoContent)
}

// exec goes on when its client gives up, and gives its output as text.
func (s *Server) exec(w http.ResponseWriter, request *http.Request, box *sandbox) {
	body, err := mock.ReadJSON[struct{ Command []string }](request)
	if err != nil || len(body.Command) == 0 {
		s.refuse(w, http.StatusBadRequest, "validation error: command: an argv is required")
		return
	}
	var outcome mock.Outcome
	running := box.State == mock.Running
	if running {
		s.Unlocked(func() { outcome, err = s.Run(context.Background(), box.Sandbox, mock.Command{Argv: body.Command}) })
	}
	if !running || err != nil {
		s.refuse(w, http.StatusConflict, "sandbox not running")
		return
	}
	if s.Logged.Len() < 64<<20 {
		fmt.Fprintf(&s.Logged, "%q\n%s%s\n", body.Command, outcome.Stdout, outcome.Stderr)
	}
	mock.WriteJSON(w, http.StatusOK, struct {
		Stdout   string `json:"stdout"`
		Stderr   string `json:"stderr"`
		ExitCode int    `json:"exit_code"`
	}{string(outcome.Stdout), string(outcome.Stderr), outcome.Code})
}
