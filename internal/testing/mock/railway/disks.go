package railway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/mock"
)

type checkpoint struct {
	source
	environment string
	name        string
	createdAt   time.Time
}

func (c *checkpoint) describe() object {
	return object{"id": c.name, "key": c.name, "environmentId": c.environment, "createdAt": c.createdAt.Format(timeFormat)}
}

func (s *Server) checkpointIndex(environment, name string) int {
	return slices.IndexFunc(s.checkpoints, func(c *checkpoint) bool { return c.environment == environment && c.name == name })
}

func (s *Server) listCheckpoints(environment string) []object {
	listed := []object{}
	for _, found := range slices.Backward(s.checkpoints) {
		if found.environment == environment {
			listed = append(listed, found.describe())
		}
	}
	return listed
}

var reservedName = regexp.MustCompile(`^([0-9a-f]{64}|\s*)$`)

// capture replaces a checkpoint of the same name without a word.
func (s *Server) capture(box *sandbox, name string) (object, error) {
	if reservedName.MatchString(name) {
		return nil, answer("That name cannot be used")
	}
	from, err := s.copyOf(box)
	if err != nil {
		return nil, err
	}
	if !s.deleteCheckpoint(box.environment, name) && len(s.checkpoints) >= s.Plan.Sandboxes {
		return nil, answer("Too many saved disks")
	}
	s.checkpoints = append(s.checkpoints, &checkpoint{from, box.environment, name, s.Now()})
	return s.checkpoints[len(s.checkpoints)-1].describe(), nil
}

func (s *Server) renameCheckpoint(environment, id, name string) (object, error) {
	index := s.checkpointIndex(environment, id)
	if index < 0 {
		return nil, answer("Sandbox checkpoint not found")
	}
	if s.checkpointIndex(environment, name) >= 0 || reservedName.MatchString(name) {
		return nil, answer("That name cannot be used")
	}
	s.checkpoints[index].name = name
	return s.checkpoints[index].describe(), nil
}

func (s *Server) deleteCheckpoint(environment, name string) bool {
	index := s.checkpointIndex(environment, name)
	if index >= 0 {
		s.checkpoints = slices.Delete(s.checkpoints, index, index+1)
	}
	return index >= 0
}

type templateInput struct {
	Instructions []string
	Name         string
	Variables    map[string]string
	Region       string
}

type build struct {
	source
	status string
}

func (s *Server) recipeHash(recipe templateInput) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", recipe.Instructions, s.resolveReferences(recipe.Variables))))
}

// ExpireTemplates empties the cache of builds.
func (s *Server) ExpireTemplates() { s.Change(func() { clear(s.builds) }) }

func (s *Server) describeBuild(hash string) object {
	status := "PENDING"
	if found := s.builds[hash]; found != nil {
		status = found.status
	}
	return object{"id": hash, "environmentId": EnvironmentID, "status": status}
}

func (s *Server) startBuild(recipe templateInput) object {
	hash := s.recipeHash(recipe)
	if found := s.builds[hash]; found != nil && found.status != "FAILED" {
		return s.describeBuild(hash)
	}
	started := &build{source{region: cmp.Or(recipe.Region, regions[0])}, "BUILDING"}
	s.builds[hash] = started
	builder := &mock.Sandbox{Variables: s.resolveReferences(recipe.Variables)}
	go func() {
		failed := slices.ContainsFunc(recipe.Instructions, func(step string) bool {
			ran, err := s.Run(context.Background(), builder, mock.Command{Argv: process.Shell(step)})
			return err != nil || ran.Code != 0
		})
		s.Change(func() {
			disk, err := s.Capture(builder)
			if started.disk, started.status = disk, "READY"; failed || err != nil {
				started.status = "FAILED"
			}
			s.End(builder)
		})
	}()
	return s.describeBuild(hash)
}
