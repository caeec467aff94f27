package docker

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/mock"
)

// Spec is the body of a create.
type Spec struct {
	DisplayName string `json:"display_name"`
	Kits        []Kit
	Environment map[string]string
	Resources   *struct {
		CPUs      int
		MemoryMiB int `json:"memory_mib"`
	}
	Labels         map[string]string
	OnTimeout      string `json:"on_timeout"`
	TimeoutSeconds int    `json:"timeout_seconds"`
	Bindings       *struct {
		Credentials []struct {
			Service string
			Secret  struct{ Token struct{ Value string } }
		}
	}
}

// Kit is a kit as it is sent and as it comes back. Those under docker.io/sbx are workloads, and the rest mixins.
type Kit struct {
	Ref  string            `json:"ref"`
	Args map[string]string `json:"args,omitempty"`
}

func (k Kit) workload() bool { return strings.HasPrefix(k.Ref, "oci://docker.io/sbx/") }

// services are those that the mock's kits declare.
var services = []string{"anthropic", "github", "openai"}

var displayName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// normalise gives the kits as Docker does: in full, with the workload first.
func normalise(kits []Kit) (normalised []Kit, problem string) {
	if len(kits) == 0 {
		kits = []Kit{{Ref: "sbx/shell"}}
	}
	workloads := 0
	for _, kit := range kits {
		ref := strings.TrimPrefix(strings.TrimPrefix(kit.Ref, "oci://"), "docker.io/")
		if host, _, _ := strings.Cut(ref, "/"); strings.ContainsAny(host, ".:") {
			return nil, "the registry " + host + " is not allowed"
		}
		if kit.Ref = "oci://docker.io/" + ref; !strings.Contains(ref, ":") {
			kit.Ref += ":latest"
		}
		if normalised = append(normalised, kit); kit.workload() {
			workloads++
		}
	}
	slices.SortFunc(normalised, func(a, b Kit) int {
		return strings.Compare(fmt.Sprint(!a.workload(), a.Ref), fmt.Sprint(!b.workload(), b.Ref))
	})
	if workloads != 1 {
		return nil, "exactly one kit must be a workload"
	}
	return normalised, ""
}

func (s *Server) create(c *call) reply {
	return withBody(c, func(spec Spec) reply {
		var problem string
		switch spec.Kits, problem = normalise(spec.Kits); {
		case problem != "":
			return invalid("kits[0].ref", problem)
		case spec.OnTimeout != "" && slices.Contains(s.Gated, "on_timeout"):
			return unsupported("on_timeout")
		case spec.Bindings != nil && slices.Contains(s.Gated, "bindings"):
			return unsupported("bindings.credentials.secret")
		case spec.Labels != nil && s.Local || len(spec.Labels) > 32:
			return unsupported("labels")
		case spec.Resources != nil &&
			(!slices.Contains([]int{1, 2, 4, 8, 16}, spec.Resources.CPUs) || spec.Resources.MemoryMiB != 2048*spec.Resources.CPUs):
			return invalid("resources", "no such size")
		case spec.TimeoutSeconds > 24*3600 || spec.OnTimeout == "restart" && spec.TimeoutSeconds < 3600:
			return invalid("timeout_seconds", "out of range")
		}
		if spec.Bindings != nil {
			for index, credential := range spec.Bindings.Credentials {
				if !slices.Contains(services, credential.Service) {
					return refuse(http.StatusBadRequest, "invalid_argument", "no kit declares the service "+credential.Service,
						details{Reason: "BINDING_REJECTED", Field: fmt.Sprintf("bindings.credentials[%d].service", index)})
				}
			}
		}
		return s.boot(spec, "")
	})
}

func (s *Server) boot(spec Spec, disk mock.Disk) reply {
	if refusal, refused := s.refuseName(spec.DisplayName); refused {
		return refusal
	}
	if s.Live() >= s.Quota {
		return overQuota()
	}
	spec.OnTimeout = cmp.Or(spec.OnTimeout, "stop")
	box := &sandbox{Sandbox: s.Add(disk, spec.Environment), id: s.nextID("sbx"), spec: spec}
	box.OnExpiry, box.TTL = driver.ExpiryAction(spec.OnTimeout), time.Duration(cmp.Or(spec.TimeoutSeconds, 3600))*time.Second
	box.ID, box.Isolation = box.id, driver.MicroVM
	if spec.Resources != nil {
		box.CPU, box.Memory = float64(spec.Resources.CPUs), int64(spec.Resources.MemoryMiB)<<20
	}
	box.Deadline = box.CreatedAt.Add(box.TTL)
	// Kits publish ports of their own.
	if slices.ContainsFunc(spec.Kits, func(kit Kit) bool { return strings.Contains(kit.Ref, "/web-ui") }) {
		box.Ports = []int{3000}
	}
	s.sandboxes = append(s.sandboxes, box)
	return s.begun(answer(http.StatusCreated, box.summary()), "sandbox-create", box.id)
}

// nextID gives IDs that sort in the order of their making.
func (s *Server) nextID(prefix string) string {
	s.made++
	return fmt.Sprintf("%s_%06d%s", prefix, s.made, driver.RandomName(6))
}

func overQuota() reply {
	return refuse(http.StatusTooManyRequests, "resource_exhausted", "too many running sandboxes", details{Reason: "QUOTA_EXCEEDED"})
}

func (s *Server) refuseName(name string) (refusal reply, refused bool) {
	if !displayName.MatchString(name) {
		return invalid("display_name", "use 1 to 64 letters, digits, hyphens and underscores"), true
	}
	taken := slices.ContainsFunc(s.sandboxes, func(other *sandbox) bool { return other.State != mock.Gone && other.spec.DisplayName == name })
	return refuse(http.StatusConflict, "already_exists", "the name is in use", details{Reason: "NAME_IN_USE"}), taken
}

// Specs gives what each sandbox so far was made with.
func (s *Server) Specs() (specs []Spec) {
	s.Change(func() {
		for _, box := range s.sandboxes {
			specs = append(specs, box.spec)
		}
	})
	return specs
}
