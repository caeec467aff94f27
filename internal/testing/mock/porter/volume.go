package porter

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/testing/mock"
)

type volume struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Path       string    `json:"path"`
	Phase      string    `json:"phase"`
	AttachedTo []string  `json:"attached_to"`
	CreatedAt  time.Time `json:"created_at"`
}

// describeVolume fills in the sandboxes that have a volume.
func (s *Server) describeVolume(described volume) volume {
	described.AttachedTo = []string{}
	for _, box := range s.sandboxes {
		if box.State != mock.Gone && box.State != mock.Failed &&
			slices.Contains(slices.Collect(maps.Values(box.spec.VolumeMounts)), described.ID) {
			described.AttachedTo = append(described.AttachedTo, box.id)
		}
	}
	return described
}

func (s *Server) findVolume(id string) int {
	return slices.IndexFunc(s.volumes, func(candidate volume) bool { return candidate.ID == id })
}

func (s *Server) createVolume(w http.ResponseWriter, request *http.Request) {
	body, err := mock.ReadJSON[struct{ Name string }](request)
	if err != nil || !dnsLabel.MatchString(body.Name) ||
		slices.ContainsFunc(s.volumes, func(other volume) bool { return other.Name == body.Name }) {
		s.refuse(w, http.StatusBadRequest, "could not create volume")
		return
	}
	id, err := s.NewVolume()
	if err != nil {
		s.refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	s.volumes = append(s.volumes, volume{ID: id, Name: body.Name, Path: "/volumes/" + id, Phase: "ready", CreatedAt: s.Now()})
	mock.WriteJSON(w, http.StatusCreated, s.describeVolume(s.volumes[len(s.volumes)-1]))
}

func (s *Server) listVolumes(w http.ResponseWriter, _ *http.Request) {
	all := []volume{}
	for _, listed := range s.volumes {
		all = append(all, s.describeVolume(listed))
	}
	mock.WriteJSON(w, http.StatusOK, map[string][]volume{"volumes": all})
}

func (s *Server) lookUpVolume(w http.ResponseWriter, request *http.Request) {
	index := slices.IndexFunc(s.volumes, func(candidate volume) bool { return candidate.Name == request.URL.Query().Get("name") })
	if index < 0 {
		s.refuse(w, http.StatusNotFound, "volume not found")
		return
	}
	mock.WriteJSON(w, http.StatusOK, map[string]string{"id": s.volumes[index].ID})
}

func (s *Server) aboutVolume(w http.ResponseWriter, request *http.Request) {
	index := s.findVolume(request.PathValue("id"))
	switch {
	case index < 0:
		s.refuse(w, http.StatusNotFound, "volume not found")
	case request.Method == http.MethodGet:
		mock.WriteJSON(w, http.StatusOK, s.describeVolume(s.volumes[index]))
	case len(s.describeVolume(s.volumes[index]).AttachedTo) > 0:
		s.refuse(w, http.StatusBadRequest, "could not delete volume")
	default:
		s.volumes = slices.Delete(s.volumes, index, index+1)
		w.WriteHeader(http.StatusNoContent)
	}
}

// awaitsVolume reports whether another sandbox has a volume that this one mounts: without shared storage, only one can.
func (s *Server) awaitsVolume(box *sandbox) bool {
	for _, id := range box.spec.VolumeMounts {
		if s.describeVolume(volume{ID: id}).AttachedTo[0] != box.id {
			return true
		}
	}
	return false
}
