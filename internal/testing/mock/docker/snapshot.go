package docker

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/testing/mock"
)

type snapshot struct {
	ID          string    `json:"id"`
	DisplayName string    `json:"display_name"`
	SandboxID   string    `json:"sandbox_id"`
	CaptureMode string    `json:"capture_mode"`
	Status      string    `json:"status"`
	CreatedAt   time.Time `json:"created_at"`

	disk   mock.Disk
	source Spec
}

func (s *Server) takeSnapshot(c *call) reply {
	return withBody(c, func(body struct {
		named
		CaptureMode string `json:"capture_mode"`
	},
	) reply {
		if strings.TrimSpace(body.DisplayName) == "" {
			return invalid("display_name", "a name is required")
		}
		disk, err := s.Capture(c.box.Sandbox)
		if err != nil {
			return notRunning()
		}
		taken := &snapshot{s.nextID("snap"), body.DisplayName, c.box.id, "disk", "ready", s.Now(), disk, c.box.spec}
		if body.CaptureMode == "all" {
			taken.CaptureMode = "all"
			s.End(c.box.Sandbox)
		}
		s.snapshots = append(s.snapshots, taken)
		shown := *taken
		if !s.AtOnce {
			shown.Status = "creating"
		}
		return s.begun(answer(http.StatusCreated, shown), "snapshot-create", taken.ID)
	})
}

func (s *Server) aboutSnapshot(handle func(*call) reply) func(*call) reply {
	return func(c *call) reply {
		index := slices.IndexFunc(s.snapshots, func(taken *snapshot) bool {
			return taken.ID == c.PathValue("snapshot") &&
				taken.Status != "deleted"
		})
		if index < 0 {
			return notFound("snapshot")
		}
		c.snapshot = s.snapshots[index]
		return handle(c)
	}
}

func (s *Server) getSnapshot(c *call) reply { return answer(http.StatusOK, c.snapshot) }

func (s *Server) listSnapshots(c *call) reply {
	return paged(c, "snapshots", s.snapshots, func(taken *snapshot) string { return taken.ID })
}

// deleteSnapshot leaves a tombstone in the list.
func (s *Server) deleteSnapshot(c *call) reply {
	c.snapshot.Status = "deleted"
	return s.begun(reply{status: http.StatusNoContent}, "snapshot-delete", c.snapshot.ID)
}

func (s *Server) restore(c *call) reply {
	return withBody(c, func(body named) reply {
		source := c.snapshot.source
		spec := Spec{DisplayName: body.DisplayName, Kits: source.Kits, Resources: source.Resources, OnTimeout: s.RestoredOnTimeout}
		if s.RestoreInherits {
			spec.Environment, spec.OnTimeout = source.Environment, source.OnTimeout
		}
		return s.boot(spec, c.snapshot.disk)
	})
}
