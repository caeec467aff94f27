package supervisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/network"
	"terraform-provider-sandbox/internal/engine/store"
)

// claim keeps a record's names and volumes for it, until the record is saved and release is called.
func (s *supervisor) claim(record store.Sandbox, private bool) (release func(), err error) {
	if !record.HasClaims() {
		return func() {}, nil
	}
	s.claiming.Lock()
	defer s.claiming.Unlock()
	others, err := s.claimants()
	if err != nil {
		return nil, err
	}
	if problems := s.store.Conflicts(record, private, others); len(problems) > 0 {
		return nil, problems[0]
	}
	if private {
		record.PrivateAddress = cmp.Or(record.PrivateAddress, network.Gateway) // Any address marks it as a peer.
	}
	s.claims[record.ID] = record
	return func() {
		s.claiming.Lock()
		defer s.claiming.Unlock()
		delete(s.claims, record.ID)
	}, nil
}

// claimants lists the records that are saved or about to be. The caller holds claiming.
func (s *supervisor) claimants() ([]store.Sandbox, error) {
	saved, err := s.store.Sandboxes()
	return slices.AppendSeq(saved, maps.Values(s.claims)), err
}

func (s *supervisor) saveVolume(volume store.Volume) error {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	others, err := s.store.Volumes()
	if slices.ContainsFunc(others, func(other store.Volume) bool {
		return other.ID != volume.ID && other.Environment == volume.Environment && other.Name == volume.Name
	}) {
		return driver.ErrNameTaken
	}
	if err != nil {
		return err
	}
	return s.store.SaveVolume(volume)
}

func (s *supervisor) deleteVolume(id string) error {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	if _, err := s.store.Volume(id); err != nil {
		return driver.IgnoreNotFound(err)
	}
	sandboxes, err := s.claimants()
	if err != nil {
		return err
	}
	for _, other := range sandboxes {
		if slices.ContainsFunc(other.Mounts, func(mount driver.Mount) bool { return mount.VolumeID == id }) {
			return fmt.Errorf("sandbox %s mounts it: destroy that first", other.Title())
		}
	}
	return s.disks.Discard(s.store.VolumeDir(id), nil)
}
