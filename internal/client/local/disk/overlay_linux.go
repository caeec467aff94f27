package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/network"
	"terraform-provider-sandbox/internal/client/local/store"
)

const (
	// maxLayers keeps the mount options within the page that the kernel reads.
	maxLayers = 140
	// bootLayer lies on top of every disk. It has what runc would otherwise add to each capture.
	bootLayer = "boot-1"
	// Hostname is every sandbox's.
	Hostname = "sandbox"
)

// Mounts says where a sandbox's file systems are mounted in the supervisor.
type Mounts struct {
	Root string
	// HostDirs takes a directory in the sandbox to the overlay that belongs there.
	HostDirs  map[string]string
	directory string
}

// part names the directory in each layer that holds the changes to one of the host's directories.
func part(hostDir string) string { return strings.ReplaceAll(hostDir[1:], "/", "-") }

// Mount stacks a sandbox's writable layer on its disk.
func (m *Manager) Mount(id string, disk store.Disk) (mounts Mounts, err error) {
	if len(disk.Layers) > maxLayers {
		return mounts, fmt.Errorf("the disk has %d layers, and the most is %d: start again from an image or template, with fewer checkpoints and forks in a row", len(disk.Layers), maxLayers)
	}
	if err := m.cache(bootLayer, m.fillBootLayer); err != nil {
		return mounts, err
	}
	// A volatile overlay cannot use a work directory twice.
	if work := filepath.Join(m.store.SandboxDir(id), "work"); os.Mkdir(work, 0o700) != nil {
		if err := errors.Join(m.Discard(work), os.Mkdir(work, 0o700)); err != nil {
			return mounts, err
		}
	}
	mounts = Mounts{HostDirs: map[string]string{}, directory: filepath.Join(m.scratch, id)}
	defer func() {
		if err != nil {
			mounts.Detach()
		}
	}()
	lowers := func(part string) (paths []string) {
		for _, layer := range slices.Backward(disk.Layers) {
			paths = append(paths, layer+"/"+part)
		}
		return paths
	}
	if mounts.Root, err = m.overlay(id, rootPart, slices.Insert(lowers(rootPart), 0, bootLayer+"/"+rootPart)); err != nil {
		return mounts, err
	}
	for _, hostDir := range disk.HostDirs {
		if mounts.HostDirs[hostDir], err = m.overlay(id, part(hostDir), append(lowers(part(hostDir)), m.hostDirSource(hostDir))); err != nil {
			return mounts, fmt.Errorf("using the host's %s as a base; if this host cannot, set image or the provider's default_image: %w", hostDir, err)
		}
	}
	return mounts, nil
}

func (m *Manager) overlay(id, part string, lowers []string) (string, error) {
	target := filepath.Join(m.scratch, id, part)
	if err := errors.Join(os.MkdirAll(target, 0o755), m.makeDirs(m.store.SandboxDir(id), "upper/"+part, "work/"+part)); err != nil {
		return "", err
	}
	// Volatile spares a sync of the whole file system at each unmount. Captures and stops sync for themselves.
	options := fmt.Sprintf("lowerdir=%s,upperdir=../sandboxes/%s/upper/%s,workdir=../sandboxes/%[2]s/work/%[3]s,volatile,index=off", strings.Join(lowers, ":"), id, part)
	if m.ids.Shifted() {
		// A capture must hold whole files and no pointers into lower layers.
		options += ",metacopy=off,redirect_dir=off"
	} else {
		options += ",userxattr"
	}
	if err := unix.Mount("overlay", target, "overlay", unix.MS_NODEV, options); err != nil {
		return "", fmt.Errorf("mounting an overlay failed (%w): the local platform needs Linux 5.11 or later, and its directory %s on a local file system such as ext4, xfs or btrfs, not on NFS or another overlay", err, m.store)
	}
	return target, nil
}

// Detach takes the mounts out of the supervisor's view. A running sandbox keeps its own,
// and they go when it does.
func (mounts Mounts) Detach() {
	parts, _ := os.ReadDir(mounts.directory)
	for _, part := range parts {
		target := filepath.Join(mounts.directory, part.Name())
		_ = unix.Unmount(target, unix.MNT_DETACH)
		_ = os.Remove(target)
	}
	_ = os.Remove(mounts.directory)
}

func (m *Manager) fillBootLayer(directory string) error {
	root := filepath.Join(directory, rootPart)
	return errors.Join(
		m.makeDirs(root, "proc", "sys", "dev"),
		m.writeFile(root, "etc/hostname", []byte(Hostname+"\n"), 0o644),
		m.writeFile(root, "etc/hosts", []byte("127.0.0.1\tlocalhost "+Hostname+"\n::1\tip6-localhost\n"), 0o644),
		m.writeFile(root, "etc/resolv.conf", []byte("nameserver "+network.Gateway.String()+"\n"), 0o644))
}

// Capture copies a sandbox's writable layer, and gives its disk with that on top, retained.
// The sandbox should be paused. The copy is not synced.
func (m *Manager) Capture(id string, disk store.Disk) (store.Disk, error) {
	layer := capturePrefix + client.RandomName(19)
	if err := m.build(layer, func(directory string) error {
		return copyTree(filepath.Join(m.store.SandboxDir(id), "upper"), directory)
	}); err != nil {
		return store.Disk{}, fmt.Errorf("copying the sandbox's files: %w", err)
	}
	disk.Layers = append(slices.Clone(disk.Layers), layer)
	m.Retain(disk)
	return disk, nil
}
