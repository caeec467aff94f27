//go:build linux

package local_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// change is a random edit of a small tree in the root, of the host base's files, or of the boot layer's. It may fail.
func change(random *rand.Rand) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	name := func() string { return "/t/" + pick("a", "b", "c") + pick("", "", "/a", "/b", "/a/b") }
	return pick(
		"mkdir -p "+name(), "mkdir -p "+name(), "echo $$ > "+name(), "echo $$ >> "+name(), "rm -rf "+name(), "mv -T "+name()+" "+name(),
		"mv -T "+name()+" "+name(), "ln -sT x "+name(), "chmod "+pick("700 ", "755 ")+name(), "echo $$ >> /etc/hosts",
		pick("rm -rf", "mkdir", "touch")+" /usr/share/doc/dpkg", pick("rm -rf", "touch")+" /usr/bin/tac", "mv -T /etc/alternatives "+name(),
	)
}

func TestAChainOfAnyLengthKeepsItsFiles(t *testing.T) {
	h := newHost(t)
	const survey = `find /t /etc/hosts /etc/alternatives /usr/share/doc/dpkg /usr/bin/tac -printf '%p %y %m %l\n' 2>&1 | sort
		find /t /etc/hosts -type f | sort | xargs cat`
	random := rand.New(rand.NewPCG(1, 1))
	id := h.Boot(driver.Spec{Setup: []string{"mkdir /t"}})
	for generation := range 150 {
		script := change(random) + "; " + change(random) + "; " + change(random)
		h.Sh(id, "{ "+script+"; } 2>/dev/null || true")
		want, source := h.Sh(id, survey), id
		id = h.Boot(driver.Spec{Boot: driver.Boot{Kind: driver.BootFork, ForkOf: source}})
		require.NoError(t, h.Delete(t.Context(), source))
		require.Equal(t, want, h.Sh(id, survey), "generation %d, after %s", generation, script)
	}
	require.NoError(t, h.Delete(t.Context(), id))
	h.requireNothingLeft()
}

func TestAChainFreesWhatItOverwrites(t *testing.T) {
	h := newHost(t)
	id, previous := h.Boot(driver.Spec{}), (*driver.Checkpoint)(nil)
	for range 5 {
		h.Sh(id, "head -c 20m /dev/urandom > /data")
		checkpoint, err := h.Capture(t.Context(), id, client.Naming{Name: "chain"}, previous)
		require.NoError(t, err)
		require.NoError(t, h.Delete(t.Context(), id))
		id, previous = h.Boot(driver.Spec{Boot: driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: checkpoint.Ref()}}), &checkpoint
	}
	require.Eventually(t, func() bool {
		copies, _ := filepath.Glob(filepath.Join(h.config.Directory, "layers", "*", "root", "data"))
		return len(copies) == 1
	}, patience, tick)
}

func TestACopyRenamesDirectoriesWhereTheKernelAllowsIt(t *testing.T) {
	h := newHost(t)
	fork := h.Boot(h.capture(h.Boot(driver.Spec{Setup: []string{"mkdir /old; echo kept > /old/file"}}), "before"))
	_, err := h.try(fork, `perl -e 'rename "/old", "/new" or die $!'`)
	if os.Geteuid() != 0 {
		require.ErrorContains(t, err, "cross-device")
		return
	}
	require.NoError(t, err)
	require.Equal(t, "kept\n", h.Sh(h.Boot(h.capture(fork, "after")), "test ! -e /old && cat /new/file"))
}

func TestACaptureLeavesEachProcessAsItWas(t *testing.T) {
	requireUndisturbed := func(h host) {
		// This parent stops itself when it sees its child stop, as su does.
		const watcher = `if (my $child = fork) { while (waitpid($child, 2) > 0) { kill "STOP", $$ } } else { select undef, undef, ` +
			`undef, 0.01 while 1 }`
		id := h.Boot(driver.Spec{
			Files: []driver.File{{Path: "/watcher.pl", Content: watcher}},
			Setup: []string{"for n in 1 2 3 4 5 6 7 8; do perl /watcher.pl & done; setsid sleep 600 & sleep 0.3; kill -STOP $!"},
		})
		for range 20 {
			h.capture(id, driver.RandomName(8))
		}
		require.Equal(h, "(sleep)\n", h.Sh(id, `cat /proc/[0-9]*/stat 2>/dev/null | awk '$3 == "T" { print $2 }'`))
	}
	t.Parallel()
	t.Run("as the host is", func(t *testing.T) { requireUndisturbed(newHost(t)) })
	t.Run("with no cgroups", func(t *testing.T) {
		if t.Parallel(); testenv.InNamespaces(t) {
			require.NoError(t,
				unix.MountSetattr(unix.AT_FDCWD, "/sys/fs/cgroup", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
			platform, config := testenv.Local(t)
			requireUndisturbed(hostOf(t, platform, config))
		}
	})
}

func TestTheHostBaseHidesWhatOnlyRootMayRead(t *testing.T) {
	t.Parallel()
	testenv.RequireRoot(t, "for a file that only root may read")
	if !testenv.InNamespaces(t) {
		return
	}
	// Of the system directories, this one can be covered without harm. The files are made after the base is.
	const system = "/var/lib/dpkg/info"
	testenv.Sh(t, "mount -t tmpfs -o mode=755 none /var/lib && mkdir -p "+system)
	platform, config := testenv.Local(t)
	h := hostOf(t, platform, config)
	h.Boot(driver.Spec{})
	testenv.Sh(t, "cd "+system+" && echo open > open && umask 077 && echo key > key && mkdir closed && cp -p open closed/")
	const script = "cd " + system + "; chmod 644 key; cat key closed/open; echo edited >> open; cat open"
	require.Equal(t, "open\nedited\n", h.Sh(h.Boot(driver.Spec{}), script))
}
