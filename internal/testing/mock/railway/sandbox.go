package railway

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/mock"
)

const timeFormat = "2006-01-02T15:04:05.000Z"

var regions = []string{"us-west2", "us-east4-eqdc4a", "europe-west4-drams3a", "asia-southeast1-eqsg3a"}

type sandbox struct {
	*mock.Sandbox
	id          string
	environment string
	region      string
	network     string
	domains     []domainInput
	sessions    []*session
}

type domainInput struct {
	Port   int
	Prefix string
}

// source is a disk to boot, which stays in its region.
type source struct {
	disk   mock.Disk
	region string
}

func (s *Server) find(environment, id string) *sandbox {
	for _, box := range s.sandboxes {
		if box.id == id && box.environment == environment {
			return box
		}
	}
	return nil
}

func (b *sandbox) running() bool { return b != nil && b.State == mock.Running }

func (s *Server) touch(box *sandbox) {
	if box.running() {
		box.ActiveAt = s.Now()
	}
}

func (s *Server) describe(box *sandbox) object {
	if box == nil {
		return nil
	}
	described := object{
		"id": box.id, "environmentId": box.environment, "region": box.region, "networkIsolation": box.network,
		"status": map[mock.State]string{mock.Booting: "CREATING", mock.Running: "RUNNING", mock.Failed: "FAILED",
			mock.Gone: "DESTROYED"}[box.State],
		"createdAt": box.CreatedAt.Format(timeFormat),
	}
	if box.State != mock.Gone {
		described["idleTimeoutMinutes"] = int(box.Idle.Minutes())
	}
	domains := []object{}
	for _, domain := range slices.Backward(box.domains) {
		if prefix := cmp.Or(domain.Prefix, strings.ToLower(ProjectName)); !s.Now().Before(box.ReadyAt.Add(s.DomainDelay)) {
			domains = append(domains, object{"port": domain.Port, "prefix": prefix, "domain": prefix + "-" + box.id[4:12] + ".up.railway.app"})
		}
	}
	described["domains"] = domains
	return described
}

func (s *Server) list(environment string, args arguments) object {
	var nodes []object
	for _, box := range slices.Backward(s.sandboxes) {
		if box.environment == environment && (!args.Active || box.State != mock.Gone) {
			nodes = append(nodes, s.describe(box))
		}
	}
	return connection(nodes, args.First, args.After)
}

func (s *Server) create(in input) (object, error) {
	idle := s.Plan.DefaultIdle
	if in.IdleTimeoutMinutes != nil {
		idle = max(0, *in.IdleTimeoutMinutes)
	}
	cpu, memory := in.Resources.CPU, in.Resources.MemoryGB
	switch {
	case idle > s.Plan.LongestIdle || idle == 0 && !s.Plan.NeverIdles:
		return nil, answer("idleTimeoutMinutes must be between 1 and %d minutes", s.Plan.LongestIdle)
	case cpu != nil && (*cpu <= 0 || *cpu > 24):
		return nil, answer("cpu must be greater than 0 and at most 24 vCPU")
	case memory != nil && (*memory < 1e-9 || *memory > 24):
		return nil, answer("memoryGB must be at least 0.000000001 GB (1 byte) and at most 24 GB")
	}
	if err := checkDomains(in); err != nil {
		return nil, err
	}
	from, err := s.bootSource(in)
	switch {
	case err != nil:
		return nil, err
	case in.Region != "" && in.Region != from.region || !slices.Contains(regions, from.region):
		return nil, answer("Cannot place a sandbox in %s", in.Region)
	case s.Live() >= s.Plan.Sandboxes:
		return nil, answer("Unable to add a sandbox right now")
	}
	box := &sandbox{
		Sandbox: s.Add(from.disk, s.resolveReferences(in.Variables)), id: "sbx_" + driver.RandomName(20), environment: in.EnvironmentID,
		region: from.region, network: cmp.Or(in.NetworkIsolation, "ISOLATED"), domains: in.PublicDomains,
	}
	box.Network.Private = box.network == "PRIVATE"
	box.ID, box.Isolation = box.id, driver.MicroVM
	box.CPU, box.Memory = *cmp.Or(cpu, new(0.0)), int64(*cmp.Or(memory, new(0.0))*1e9)
	for _, domain := range in.PublicDomains {
		box.Ports = append(box.Ports, domain.Port)
	}
	box.Idle = time.Duration(idle) * time.Minute
	s.sandboxes = append(s.sandboxes, box)
	s.Settle()
	return s.describe(box), nil
}

var prefixSyntax = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,44}[a-z0-9])?)?$`)

func checkDomains(in input) error {
	for index, domain := range in.PublicDomains {
		earlier := in.PublicDomains[:index]
		switch {
		case in.NetworkIsolation != "PRIVATE":
			return answer("Public domains require PRIVATE network isolation")
		case index == 10:
			return answer("publicDomains supports at most 10 domains")
		case domain.Port < 1 || domain.Port > 65535:
			return answer("publicDomains ports must be between 1 and 65535")
		case slices.ContainsFunc(earlier, func(other domainInput) bool { return other.Port == domain.Port }):
			return answer("publicDomains ports must be unique")
		case domain.Prefix != "" && slices.ContainsFunc(earlier, func(other domainInput) bool { return other.Prefix == domain.Prefix }):
			return answer("publicDomains prefixes must be unique")
		case !prefixSyntax.MatchString(domain.Prefix):
			return answer("publicDomains prefixes must be lowercase DNS label fragments of at most 46 characters")
		}
	}
	return nil
}

func (s *Server) bootSource(in input) (source, error) {
	switch {
	case in.Template != nil && in.SourceSandboxID != "":
		return source{}, answer("Provide at most one of checkpointName, template, or sourceSandboxId")
	case in.SourceSandboxID != "":
		return s.copyOf(s.find(in.EnvironmentID, in.SourceSandboxID))
	case in.Template == nil:
		return source{region: cmp.Or(in.Region, regions[0])}, nil
	case in.Template.Name != "" && len(in.Template.Instructions) > 0:
		return source{}, answer("Provide either template.name or template.instructions, not both")
	}
	if index := s.checkpointIndex(in.EnvironmentID, in.Template.Name); index >= 0 {
		return s.checkpoints[index].source, nil
	}
	if built := s.builds[s.recipeHash(*in.Template)]; built != nil && built.status == "READY" {
		return built.source, nil
	}
	return source{}, answer("Sandbox checkpoint not found. Build or capture it before creating a sandbox from it.")
}

func (s *Server) copyOf(box *sandbox) (source, error) {
	if !box.running() {
		return source{}, errNoSandbox
	}
	disk, err := s.Capture(box.Sandbox)
	return source{disk, box.region}, err
}

var referenceSyntax = regexp.MustCompile(`\$\{\{(.*?)\}\}`)

// resolveReferences reads every value for references, as Railway does. One that is missing is empty.
func (s *Server) resolveReferences(variables map[string]string) map[string]string {
	resolved := map[string]string{}
	for name, value := range variables {
		resolved[name] = referenceSyntax.ReplaceAllStringFunc(value, func(match string) string {
			return s.Variables[strings.TrimSpace(match[3:len(match)-2])]
		})
	}
	return resolved
}

func (s *Server) destroy(box *sandbox) object {
	switch {
	case box == nil || box.State == mock.Gone:
		return nil
	case s.DestroyTime > 0 && box.running():
		box.Deadline = cmp.Or(box.Deadline, s.Now().Add(s.DestroyTime))
		return s.describe(box)
	}
	s.End(box.Sandbox)
	described := s.describe(box)
	described["status"] = "DESTROYING"
	return described
}

func (s *Server) execBriefly(box *sandbox, args arguments) (object, error) {
	if !box.running() {
		return nil, errNoSandbox
	}
	s.touch(box)
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(min(cmp.Or(args.TimeoutSec, 120), 600))*time.Second)
	defer cancel()
	var ran mock.Outcome
	var err error
	s.Unlocked(func() { ran, err = s.Run(ctx, box.Sandbox, mock.Command{Argv: process.Shell(args.Command)}) })
	if ctx.Err() != nil {
		ran.Code, err = -1, nil
	}
	const most = 16000
	return object{
		"exitCode": ran.Code, "timedOut": ctx.Err() != nil, "truncated": max(len(ran.Stdout), len(ran.Stderr)) > most,
		"stdout": string(ran.Stdout[:min(most, len(ran.Stdout))]), "stderr": string(ran.Stderr[:min(most, len(ran.Stderr))]),
	}, err
}
