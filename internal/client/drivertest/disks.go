package drivertest

import (
	"context"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

func (s suite) tryCapture(id string, naming client.Naming, previous *driver.Checkpoint) (driver.Checkpoint, error) {
	checkpoint, err := s.Capture(s.Context(), id, naming, previous)
	if checkpoint.ID != "" {
		s.Cleanup(func() { require.NoError(s, s.DeleteCheckpoint(context.Background(), checkpoint.Ref())) })
	}
	return checkpoint, err
}

func (s suite) capture(id string, naming client.Naming, previous *driver.Checkpoint) driver.Checkpoint {
	s.Helper()
	checkpoint, err := s.tryCapture(id, naming, previous)
	require.NoError(s, err)
	return checkpoint
}

func freshName() client.Naming { return client.Naming{Name: "conformance-" + driver.RandomName(8)} }

func from(ref driver.CheckpointRef) driver.Spec {
	return driver.Spec{Boot: driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: ref}}
}

func (s suite) original() string {
	return s.create(driver.Spec{
		Variables: driver.Variables{Plain: map[string]string{"OLD": "1"}, Secret: map[string]string{"OLD_SECRET": "hunter2-canary"}},
		Setup:     []string{"mkdir /data && echo kept > /data/file && ln -s file /data/link && chmod 751 /data"},
	})
}

// requireCopy checks that files carried over and variables did not.
func (s suite) requireCopy(spec driver.Spec) string {
	spec.Variables.Plain = map[string]string{"NEW": "2"}
	id := s.create(spec)
	require.Equal(s, "kept\n751\n[] [] [2]\n", s.Sh(id, `cat /data/link; stat -c %a /data; echo "[$OLD] [$OLD_SECRET] [$NEW]"`))
	require.Empty(s, s.Sh(id, "grep -rls 'hunter2-canar[y]' /tmp /var/tmp /run /root /home /data /etc /dev/shm || true"),
		"a capture holds no secret")
	return id
}

func (s suite) checkpoints() {
	source := s.original()
	checkpoint := s.capture(source, freshName(), nil)
	s.Sh(source, "echo later > /data/file")
	require.NoError(s, s.Delete(s.Context(), source))
	_, err := s.tryCapture(source, freshName(), nil)
	require.ErrorIs(s, err, driver.ErrNotRunning)

	first := s.requireCopy(from(checkpoint.Ref()))
	s.Sh(first, "rm -r /data; mkdir /data; echo second > /data/other")
	second := s.capture(first, freshName(), nil)
	ref := checkpoint.Ref()
	if s.Supports(driver.FeatureCheckpointName) {
		ref.ID = ""
	}
	byName := s.requireCopy(from(ref))

	require.NoError(s, s.DeleteCheckpoint(s.Context(), checkpoint.Ref()))
	_, err = s.Checkpoint(s.Context(), checkpoint.Ref())
	require.ErrorIs(s, err, driver.ErrNotFound)
	require.Equal(s, "kept\n", s.Sh(byName, "cat /data/file"), "deleting a checkpoint harms no sandbox")
	require.Equal(s, "other\n", s.Sh(s.create(from(second.Ref())), "ls /data"), "nor a later checkpoint, which keeps its deletions")
	_, err = s.tryCreate(from(checkpoint.Ref()))
	require.ErrorContains(s, err, "does not exist")
}

func (s suite) checkpointNames() {
	source, naming := s.create(driver.Spec{}), freshName()
	first := s.capture(source, naming, nil)
	_, err := s.tryCapture(source, naming, nil)
	require.ErrorIs(s, err, driver.ErrNameTaken)

	again := s.capture(source, naming, &first)
	require.NotEqual(s, first.ID, again.ID)
	naming.Overwrite = true
	usurper := s.capture(source, naming, nil)
	for _, replaced := range []driver.Checkpoint{first, again} {
		_, err = s.Checkpoint(s.Context(), replaced.Ref())
		require.ErrorIs(s, err, driver.ErrNotFound)
		require.NoError(s, s.DeleteCheckpoint(s.Context(), replaced.Ref()), "which must leave the new holder of the name alone")
	}

	if !s.Supports(driver.FeatureRename) {
		require.ErrorContains(s, s.RenameCheckpoint(s.Context(), usurper.Ref(), freshName()), "does not support")
		return
	}
	other, renamed := s.capture(source, freshName(), nil), freshName()
	require.ErrorIs(s, s.RenameCheckpoint(s.Context(), usurper.Ref(), client.Naming{Name: other.Name}), driver.ErrNameTaken)
	require.NoError(s, s.RenameCheckpoint(s.Context(), usurper.Ref(), renamed))
	found, err := s.Checkpoint(s.Context(), driver.CheckpointRef{Name: renamed.Name})
	require.NoError(s, err)
	require.Equal(s, usurper.ID, found.ID, "a rename keeps the ID")
	listed, err := s.ListCheckpoints(s.Context())
	require.NoError(s, err)
	require.Contains(s, listed, found)
}

func (s suite) fork() {
	checkpoints, _ := s.platform.(driver.Checkpoints)
	before, err := checkpoints.ListCheckpoints(s.Context())
	require.NoError(s, err)
	source := s.original()
	fork := s.requireCopy(driver.Spec{Boot: driver.Boot{Kind: driver.BootFork, ForkOf: source}})
	s.Sh(fork, "echo forked > /data/file")
	require.Equal(s, "kept\n", s.Sh(source, "cat /data/file"))
	require.NoError(s, s.Delete(s.Context(), source))
	require.Equal(s, "forked\n", s.Sh(fork, "cat /data/file"))
	after, err := checkpoints.ListCheckpoints(s.Context())
	require.NoError(s, err)
	require.Len(s, after, len(before), "a fork leaves no checkpoint")

	_, err = s.tryCreate(driver.Spec{Boot: driver.Boot{Kind: driver.BootFork, ForkOf: source}})
	require.ErrorIs(s, err, driver.ErrNotRunning)
}

func (s suite) templates() {
	recipe := driver.Recipe{
		Workdir:   "/build dir",
		Variables: map[string]string{"BUILD": AwkwardText},
		Steps:     []string{"cat /proc/sys/kernel/random/uuid > stamp # " + driver.RandomName(8), `printf %s "$BUILD" > text`},
	}
	s.Cleanup(func() { require.NoError(s, s.ForgetTemplate(context.Background(), recipe, nil)) })
	spec := driver.Spec{Boot: driver.Boot{Kind: driver.BootTemplate, Template: recipe}}

	var ids [2]string
	var group errgroup.Group
	for index := range ids {
		group.Go(func() error {
			sandbox, err := s.tryCreate(spec)
			ids[index] = sandbox.ID
			return err
		})
	}
	require.NoError(s, group.Wait())
	stamp := s.Sh(ids[0], "cat stamp")
	require.NotEmpty(s, stamp)
	require.Equal(s, stamp, s.Sh(ids[1], "cat stamp"), "equal builds at the same time run once")
	require.Equal(s, AwkwardText+"[]", s.Sh(ids[0], `cat text; printf '[%s]' "$BUILD"`))

	require.NoError(s, s.ForgetTemplate(s.Context(), recipe, nil))
	require.Equal(s, stamp, s.Sh(ids[0], "cat stamp"), "a lost cache harms no sandbox")
	require.Equal(s, AwkwardText, s.Sh(s.create(spec), "cat text"), "and is built again")

	before := s.IDs()
	broken := driver.Recipe{Steps: []string{"true", "exit 5 # " + driver.RandomName(8)}}
	require.Error(s, s.BuildTemplate(s.Context(), broken))
	require.Error(s, s.BuildTemplate(s.Context(), broken), "a failed build is not cached")
	require.ElementsMatch(s, before, s.IDs(), "no builder is left running")
}
