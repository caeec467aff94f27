package porter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/mock"
)

// Spec is the body of a create.
type Spec struct {
	Image      *string
	SnapshotID string `json:"snapshot_id"`
	Name       string
	Tags       map[string]string
	Command    []string
	Args       []string
	Env        map[string]string
	EnvGroups  []string `json:"env_groups"`
	TTLSeconds int      `json:"ttl_seconds"`
	Resources  struct{ CPU, Memory string }
	Egress     *struct {
		AllowedDestinations []string `json:"allowed_destinations"`
	}
	Networking   []struct{ Port int }
	VolumeMounts map[string]string `json:"volume_mounts"`
}

var (
	dnsLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	quantity = regexp.MustCompile(`^(\d+(\.\d+)?(m|[KMGT]i?)?)?$`)
)

// parseQuantity reads a valid Kubernetes quantity.
func parseQuantity(text string) float64 {
	digits := strings.TrimRight(text, "mKMGTi")
	number, _ := strconv.ParseFloat(digits, 64)
	return number * map[string]float64{
		"": 1, "m": 1e-3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	}[text[len(digits):]]
}

func (s *Server) validate(spec Spec) error {
	switch {
	case spec.Image == nil || (*spec.Image == "") == (spec.SnapshotID == ""):
		return errors.New("image: set exactly one of image and snapshot_id")
	case spec.Name != "" && !dnsLabel.MatchString(spec.Name):
		return errors.New("name: must be a DNS label")
	case !quantity.MatchString(spec.Resources.CPU) || !quantity.MatchString(spec.Resources.Memory):
		return errors.New("resources: must be Kubernetes quantities")
	case spec.Egress != nil && s.EgressOff:
		return errors.New("egress: egress restriction is not available on this cluster")
	case spec.Egress != nil && spec.Egress.AllowedDestinations == nil:
		return errors.New("egress: allowed_destinations is required")
	case len(spec.Networking) > 1 || len(spec.Networking) == 1 && (spec.Networking[0].Port < 1024 || spec.Networking[0].Port > 65535):
		return errors.New("networking: at most one entry, with a port from 1024 to 65535")
	}
	for path, id := range spec.VolumeMounts {
		if !strings.HasPrefix(path, "/") || s.findVolume(id) < 0 {
			return fmt.Errorf("volume_mounts: volume %q not found, or its path is not absolute", id)
		}
	}
	for _, group := range spec.EnvGroups {
		if s.EnvGroups[group] == nil {
			return fmt.Errorf("env_groups: environment group %q not found", group)
		}
	}
	return nil
}

func (s *Server) run(w http.ResponseWriter, request *http.Request) {
	spec, err := mock.ReadJSON[Spec](request)
	if err = cmp.Or(err, s.validate(spec)); err != nil {
		s.refuse(w, http.StatusBadRequest, "validation error: "+err.Error())
		return
	}
	// What Porter says of a taken name is not known, so the mock is as unhelpful as a third party's.
	if slices.ContainsFunc(s.sandboxes, func(other *sandbox) bool { return other.spec.Name == spec.Name }) {
		s.refuse(w, http.StatusBadRequest, "could not create sandbox: sandbox not running")
		return
	}
	var disk mock.Disk
	if spec.SnapshotID != "" {
		source := s.snapshot(spec.SnapshotID)
		if source == nil || s.describeSnapshot(source).Status != "ready" {
			s.refuse(w, http.StatusNotFound, "snapshot not found")
			return
		}
		disk = source.disk
	}
	variables := map[string]string{}
	for _, group := range spec.EnvGroups {
		maps.Copy(variables, s.EnvGroups[group])
	}
	maps.Copy(variables, spec.Env)

	created := &sandbox{Sandbox: s.Add(disk, variables), id: "sbx-" + driver.RandomName(12), spec: spec, queued: true}
	created.spec.Name, created.ReadyAt = cmp.Or(spec.Name, created.id), s.Now().Add(1000*time.Hour)
	created.ID, created.Image, created.Isolation = created.id, *spec.Image, driver.Container
	created.CPU, created.Memory = parseQuantity(spec.Resources.CPU), int64(parseQuantity(spec.Resources.Memory))
	for _, published := range spec.Networking {
		created.Ports = append(created.Ports, published.Port)
	}
	for path, id := range spec.VolumeMounts {
		created.Mounts = append(created.Mounts, driver.Mount{VolumeID: id, Path: path})
	}
	if entrypoint := s.Entrypoints[*spec.Image]; len(spec.Command) > 0 {
		created.MainArgv = slices.Concat(spec.Command, spec.Args)
	} else if entrypoint != nil {
		created.MainArgv = slices.Concat(entrypoint, spec.Args)
	}
	if spec.Egress != nil {
		created.Network.AllowedEgress = spec.Egress.AllowedDestinations
	}
	s.sandboxes = append(s.sandboxes, created)
	s.admit()
	mock.WriteJSON(w, http.StatusAccepted, map[string]string{"id": created.id, "name": created.spec.Name})
}

// admit starts the boots that the cluster has room for, and ends a sandbox that has no main process.
func (s *Server) admit() {
	placed := 0
	for _, box := range s.sandboxes {
		if box.State == mock.Running && len(box.MainArgv) == 0 {
			box.succeeded = true
			s.End(box.Sandbox)
		}
		if box.State == mock.Gone || box.State == mock.Failed {
			continue
		}
		if placed++; box.queued && !s.awaitsVolume(box) && (s.Capacity == 0 || placed <= s.Capacity) {
			box.queued, box.ReadyAt = false, s.Now().Add(s.BootTime)
			if box.spec.TTLSeconds > 0 {
				box.Deadline = box.ReadyAt.Add(time.Duration(box.spec.TTLSeconds) * time.Second)
			}
		}
	}
}

// Specs gives the body of each create that was accepted.
func (s *Server) Specs() (specs []Spec) {
	s.Change(func() {
		for _, box := range s.sandboxes {
			specs = append(specs, box.spec)
		}
	})
	return specs
}
