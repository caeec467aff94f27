package porter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/support/output"
	"terraform-provider-sandbox/internal/support/wait"
)

// These tags hold what Porter does not give back.
const (
	nameTag   = "terraform-name"
	ttlTag    = "terraform-ttl"
	portTag   = "terraform-port"
	egressTag = "terraform-egress"
)

const (
	createAttempts = 4
	mainScript     = `trap 'exit 0' TERM; while :; do sleep 86400 & wait; done`
	// confirmedFile is what Confirm makes. Without it, a sandbox with no deadline ends when its create would have timed out.
	confirmedFile = "/dev/shm/.sandbox-confirmed"
)

type runRequest struct {
	Image      string            `json:"image"`
	SnapshotID string            `json:"snapshot_id,omitempty"`
	Name       string            `json:"name"`
	Tags       map[string]string `json:"tags"`
	Command    []string          `json:"command,omitempty"`
	Args       []string          `json:"args,omitzero"`
	Volumes    map[string]string `json:"volume_mounts,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	EnvGroups  []string          `json:"env_groups,omitempty"`
	TTLSeconds int               `json:"ttl_seconds,omitempty"`
	Resources  resources         `json:"resources,omitzero"`
	Egress     *egress           `json:"egress,omitempty"`
	Networking []networking      `json:"networking,omitempty"`
}

type resources struct {
	CPU    string `json:"cpu,omitempty"`
	Memory string `json:"memory,omitempty"`
}

type egress struct {
	// AllowedDestinations is never left out, since an empty one denies everything.
	AllowedDestinations []string `json:"allowed_destinations"`
}

type networking struct {
	Port int `json:"port"`
}

func newRunRequest(spec driver.Spec) runRequest {
	request := runRequest{
		Image: spec.Boot.Image, SnapshotID: spec.Boot.Checkpoint.ID, Tags: map[string]string{ttlTag: quantity.FormatDuration(spec.Lifetime.TTL)},
		// A sandbox lasts as long as its main process, which also has to reap the commands' orphans.
		Command: []string{"/bin/sh"}, Args: []string{"-c", mainScript},
		Env: emulate.Environment(spec.Variables.Literal(), spec), EnvGroups: driver.ExtensionOf[EnvGroups](spec),
	}
	if len(spec.Services) > 0 && spec.Services[0].RunsImageCommand() {
		request.Command, request.Args = nil, spec.Services[0].Args
	}
	request.Volumes = map[string]string{}
	for _, mount := range spec.Mounts {
		request.Volumes[mount.Path] = mount.VolumeID
	}
	maps.Copy(request.Tags, spec.Labels)
	if spec.Name != "" {
		request.Tags[nameTag] = spec.Name
	}
	if spec.Lifetime.TTL != driver.Forever {
		request.TTLSeconds = int(math.Ceil(spec.Lifetime.TTL.Seconds()))
	}
	if spec.CPU != 0 {
		request.Resources.CPU = fmt.Sprintf("%.0fm", spec.CPU*1000)
	}
	if spec.Memory != 0 {
		request.Resources.Memory = strconv.FormatInt(spec.Memory, 10)
	}
	if spec.Network.Restricted() {
		request.Egress, request.Tags[egressTag] = &egress{spec.Network.AllowedEgress}, "restricted"
	}
	if fingerprints := output.Fingerprints(driver.RandomName(26), spec.Variables.SecretValues()); len(fingerprints) > 0 {
		request.Env[emulate.FingerprintsVariable] = strings.Join(fingerprints, "\n")
	}
	name := spec.Name
	for _, port := range spec.Network.Ports {
		request.Networking, request.Tags[portTag] = []networking{{port.Number}}, strconv.Itoa(port.Number)
		name = cmp.Or(port.Subdomain, name) // The name starts the URL's host.
	}
	request.Name = driver.UniqueName(driver.Slug(name))
	return request
}

type identified struct{ ID string }

// Create looks its name up after any unclear failure. A name works once, so sending again cannot make two.
func (p *Platform) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	request := newRunRequest(spec)
	if deadline, set := ctx.Deadline(); set && spec.Lifetime.Persistent() && request.Command != nil {
		request.Args[1] = awaitConfirmation(time.Until(deadline)+2*wait.GracePeriod, confirmedFile)
	}
	extended, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	for attempt, unclear := 1, false; ; attempt++ {
		created, err := httpapi.Decode[identified](p.send(httpapi.Uninterruptible(ctx), httpapi.Request{
			Operation: "create the sandbox", Method: http.MethodPost, URL: "/v1/sandbox/run", Body: httpapi.Encode(request),
		}))
		if err == nil && created.ID == "" {
			err = driver.ErrOutcomeUnknown
		}
		lost := errors.Is(err, driver.ErrOutcomeUnknown)
		if unclear = unclear || lost; err != nil && unclear {
			var lookupErr error
			switch created, lookupErr = get[identified](extended, p, "look the sandbox up",
				"/v1/sandbox/lookup?name="+url.QueryEscape(request.Name)); {
			case lookupErr == nil:
				err = nil
			case lost && attempt < createAttempts && ctx.Err() == nil:
				continue
			default:
				err = fmt.Errorf("%w. If a sandbox named %s appears in the cluster, it is this one: terminate it", err, request.Name)
			}
		}
		if errors.Is(err, driver.ErrNotFound) {
			err = errors.New("the cluster lacks the Sandbox API, or a snapshot, volume or environment group that the sandbox needs: " +
				"check them, and the provider's cluster_id")
		}
		return driver.Sandbox{ID: created.ID, Status: driver.StatusCreating}, err
	}
}

// awaitConfirmation returns a mainScript that exits unless a file appears in time.
func awaitConfirmation(within time.Duration, file string) string {
	return fmt.Sprintf(`trap 'exit 0' TERM; sleep %.0f & wait $!; [ -e %s ] || exit 1; %s`, within.Seconds(), file, mainScript)
}

// Confirm costs a command only for a sandbox with no deadline.
func (p *Platform) Confirm(ctx context.Context, id string, lifetime driver.Lifetime) error {
	if !lifetime.Persistent() {
		return nil
	}
	return emulate.Exec(p.exec).Put(ctx, id, confirmedFile, strings.NewReader("yes"))
}
