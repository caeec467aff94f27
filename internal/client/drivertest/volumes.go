package drivertest

import (
	"context"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

func (s suite) volumes() {
	name := "conformance-" + driver.RandomName(8)
	volume, err := s.CreateVolume(s.Context(), driver.Volume{Name: name})
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, s.DeleteVolume(context.Background(), volume.ID)) })
	_, err = s.CreateVolume(s.Context(), driver.Volume{Name: name})
	require.ErrorIs(s, err, driver.ErrNameTaken)
	found, err := s.FindVolumeByName(s.Context(), name)
	require.NoError(s, err)
	require.Equal(s, volume.ID, found.ID)

	spec := driver.Spec{Mounts: []driver.Mount{{VolumeID: volume.ID, Path: "/var/lib/some data"}}, Workdir: "/var/lib/some data"}
	first := s.create(spec)
	s.Sh(first, "echo row > rows")
	require.ErrorContains(s, s.DeleteVolume(s.Context(), volume.ID), first+" mounts it")
	fork := s.create(driver.Spec{Boot: driver.Boot{Kind: driver.BootFork, ForkOf: first}})
	require.Empty(s, s.Sh(fork, "ls '/var/lib/some data' 2>/dev/null; true"), "a copy of the disk has none of a volume")
	require.NoError(s, s.Delete(s.Context(), first))

	second := s.create(spec)
	require.Equal(s, "row\n", s.Sh(second, "cat rows"))
	described, err := s.Get(s.Context(), second)
	require.NoError(s, err)
	require.Equal(s, spec.Mounts, described.Mounts)
	require.NoError(s, s.Delete(s.Context(), second))
	require.NoError(s, s.DeleteVolume(s.Context(), volume.ID))
	_, err = s.Volume(s.Context(), volume.ID)
	require.ErrorIs(s, err, driver.ErrNotFound)
}

func (s suite) seededVolume() {
	volume, err := s.CreateVolume(s.Context(), driver.Volume{Name: "conformance-" + driver.RandomName(8)})
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, s.DeleteVolume(context.Background(), volume.ID)) })
	spec := driver.Spec{
		Mounts: []driver.Mount{{VolumeID: volume.ID, Path: "/app/data"}}, Redeploy: &driver.Redeploy{},
		Files: s.source(map[string]string{"data/changed": "seed", "data/dropped": "seed"}),
	}
	sandbox := &Deployed{ID: s.create(spec), Spec: spec}
	s.Sh(sandbox.ID, "echo row >> /app/data/changed")
	_, err = s.Change(s.Context(), sandbox, client.PartContents, func(spec *driver.Spec) {
		spec.Files = s.source(map[string]string{"data/changed": "other seed", "data/added": "seed"})
	})
	require.NoError(s, err)
	const want = "./data\n./data/added seed\n./data/changed seed row\n./data/dropped seed\n"
	require.Equal(s, want, s.Sh(sandbox.ID, listTree))
	require.NoError(s, s.Delete(s.Context(), sandbox.ID))
	require.Equal(s, want, s.Sh(s.create(sandbox.Spec), listTree), "nor does a replacement overwrite them")
}
