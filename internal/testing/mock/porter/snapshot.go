package porter

import (
	"net/http"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/mock"
)

type snapshot struct {
	id, sandboxID      string
	disk               mock.Disk
	createdAt, readyAt time.Time
	fails              bool
}

type snapshotBody struct {
	ID            string `json:"id"`
	SandboxID     string `json:"sandbox_id"`
	Mode          string `json:"mode"`
	Status        string `json:"status"`
	CreatedMillis int64  `json:"t_created_unix_ms"`
	FailureReason string `json:"failure_reason,omitempty"`
}

func (s *Server) describeSnapshot(taken *snapshot) snapshotBody {
	described := snapshotBody{
		ID: taken.id, SandboxID: taken.sandboxID, Mode: "filesystem", Status: "ready", CreatedMillis: taken.createdAt.UnixMilli(),
	}
	if s.Now().Before(taken.readyAt) {
		described.Status = "pending"
	} else if taken.fails {
		described.Status, described.FailureReason = "failed", "the upload was refused"
	}
	return described
}

func (s *Server) snapshot(id string) *snapshot {
	if index := slices.IndexFunc(s.snapshots, func(taken *snapshot) bool { return taken.id == id }); index >= 0 {
		return s.snapshots[index]
	}
	return nil
}

func (s *Server) takeSnapshot(w http.ResponseWriter, request *http.Request, box *sandbox) {
	if body, err := mock.ReadJSON[struct{ Mode string }](request); err != nil || body.Mode != "" && body.Mode != "filesystem" {
		s.refuse(w, http.StatusBadRequest, "validation error: mode: the mock captures only the filesystem")
		return
	}
	if box.State != mock.Running {
		s.refuse(w, http.StatusBadRequest, "could not snapshot sandbox")
		return
	}
	disk, err := s.Capture(box.Sandbox)
	taken := &snapshot{"snap-" + driver.RandomName(12), box.id, disk, s.Now(), s.Now().Add(s.SnapshotTime), s.FailSnapshots || err != nil}
	s.snapshots = append(s.snapshots, taken)
	mock.WriteJSON(w, http.StatusCreated, s.describeSnapshot(taken))
}

func (s *Server) listSnapshots(w http.ResponseWriter, request *http.Request) {
	listed := []snapshotBody{}
	for _, taken := range slices.Backward(s.snapshots) {
		if source := request.URL.Query().Get("sandbox_id"); source == "" || source == taken.sandboxID {
			listed = append(listed, s.describeSnapshot(taken))
		}
	}
	mock.WriteJSON(w, http.StatusOK, map[string][]snapshotBody{"snapshots": listed})
}

func (s *Server) getSnapshot(w http.ResponseWriter, request *http.Request) {
	switch taken := s.snapshot(request.PathValue("id")); {
	case s.NoSnapshotRoute:
		http.NotFound(w, request)
	case taken == nil:
		s.refuse(w, http.StatusNotFound, "snapshot not found")
	default:
		mock.WriteJSON(w, http.StatusOK, s.describeSnapshot(taken))
	}
}

func (s *Server) deleteSnapshot(w http.ResponseWriter, request *http.Request) {
	id := request.PathValue("id")
	switch {
	case s.snapshot(id) == nil:
		s.refuse(w, http.StatusNotFound, "snapshot not found")
	case s.KeepsSnapshotsInUse &&
		slices.ContainsFunc(s.sandboxes, func(box *sandbox) bool { return box.spec.SnapshotID == id && box.State != mock.Gone }):
		s.refuse(w, http.StatusConflict, "snapshot is in use")
	default:
		s.snapshots = slices.DeleteFunc(s.snapshots, func(taken *snapshot) bool { return taken.id == id })
		w.WriteHeader(http.StatusNoContent)
	}
}

// Snapshots counts the records, failed ones too.
func (s *Server) Snapshots() (count int) {
	s.Change(func() { count = len(s.snapshots) })
	return count
}
