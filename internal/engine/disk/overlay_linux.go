package disk

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/engine/network"
	"terraform-provider-sandbox/internal/engine/store"
)

const (
	// bootLayer lies on top of every base. It has what runc would otherwise add to each capture.
	bootLayer = "boot-1"
	// Hostname is that of a sandbox that is given none.
	Hostname = "sandbox"
)

// Mounts says where a sandbox's file systems are mounted in the supervisor.
type Mounts struct {
	Root string
	// HostDirs takes a directory in the sandbox to the overlay that belongs there.
	HostDirs map[string]string
	// Binds are the volumes and the file with the host name, parents first.
	Binds []Bind

	directory string
	// pins keep the overlays from being unmounted when the sandbox ends.
	pins []*os.File
}

// part names the directory in each layer that holds the changes to one of the host's directories.
func part(hostDir string) string {
	return strings.NewReplacer("%2F", "-", "-", "%2D").Replace(url.QueryEscape(hostDir[1:]))
}

// Mount stacks a sandbox's writable layer on its disk, and readies its volumes. A volatile layer ignores fsync, and is quicker.
func (m *Manager) Mount(sandbox store.Sandbox, volatile bool) (mounts Mounts, err error) {
	id, disk := sandbox.ID, sandbox.Disk
	if err := m.cache(bootLayer, m.fillBootLayer); err != nil {
		return mounts, err
	}
	// A work directory that a volatile overlay has used cannot be used again.
	if work := filepath.Join(m.store.SandboxDir(id), "work"); os.Mkdir(work, 0o700) != nil {
		if err := errors.Join(m.Discard(work, nil), os.Mkdir(work, 0o700)); err != nil {
			return mounts, err
		}
	}
	mounts = Mounts{HostDirs: map[string]string{}, directory: filepath.Join(m.options.Scratch, id)}
	for part, hostDir := range parts(disk) {
		var lowers []string
		for _, layer := range slices.Backward(lowerLayers(disk, part)) {
			lowers = append(lowers, layer+"/"+part)
		}
		target := filepath.Join(mounts.directory, part)
		if hostDir == "" {
			mounts.Root = target
		} else {
			mounts.HostDirs[hostDir], lowers = target, append(lowers, overlayEscapes.Replace(m.hostDirSource(hostDir)))
		}
		pin, err := m.overlay(id, part, target, lowers, volatile)
		if err != nil {
			mounts.Detach()
			mounts.Unmount()
			if hostDir != "" {
				err = fmt.Errorf("using the host's %s as a base; if this host cannot, set image or the provider's default_image: %w", hostDir, err)
			}
			return mounts, err
		}
		mounts.pins = append(mounts.pins, pin)
	}
	if err = m.addBinds(&mounts, sandbox); err != nil {
		mounts.Detach()
		mounts.Unmount()
	}
	return mounts, err
}

var overlayEscapes = strings.NewReplacer(`\`, `\\`, ":", `\:`, ",", `\,`)

// overlay mounts one part, and returns it opened.
func (m *Manager) overlay(id, part, target string, lowers []string, volatile bool) (*os.File, error) {
	if err := errors.Join(os.MkdirAll(target, 0o755), m.makeDirs(m.store.SandboxDir(id), "upper/"+part, "work/"+part)); err != nil {
		return nil, err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=../sandboxes/%s/upper/%s,workdir=../sandboxes/%[2]s/work/%[3]s,index=off",
		strings.Join(lowers, ":"), id, part)
	if volatile {
		options += ",volatile"
	}
	if m.ids.Shifted() {
		// A capture must hold whole files. Redirects let a lower layer's directory be renamed, and the kernel allows them only to root.
		options += ",metacopy=off,redirect_dir=on"
	} else {
		options += ",userxattr"
	}
	if err := unix.Mount("overlay", target, "overlay", unix.MS_NODEV, options); err != nil {
		return nil, fmt.Errorf("mounting an overlay failed (%w): the local platform needs Linux 5.11 or later, and its directory %s "+
			"on a local file system such as ext4, xfs or btrfs, not on NFS or another overlay", err, m.store)
	}
	return os.OpenFile(target, unix.O_PATH, 0)
}

// Unmount ends the overlays of a sandbox that has no process left. Unless they are volatile, it syncs the store's file system.
func (mounts Mounts) Unmount() {
	for _, pin := range mounts.pins {
		_ = pin.Close()
	}
}

// Detach takes the mounts out of the supervisor's view. A running sandbox keeps its own.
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
		m.writeFile(root, "etc/hostname", strings.NewReader(Hostname+"\n"), 0o644),
		m.writeFile(root, "etc/hosts", strings.NewReader("127.0.0.1\tlocalhost "+Hostname+"\n::1\tip6-localhost\n"), 0o644),
		m.writeFile(root, "etc/resolv.conf", strings.NewReader("nameserver "+network.Gateway.String()+"\n"), 0o644))
}

// Capture copies a sandbox's writable layer, and returns its disk with that on top, held.
// The sandbox should be paused. The copy is not synced.
func (m *Manager) Capture(id string, disk store.Disk) (store.Disk, error) {
	layer := m.newCapturedLayer()
	defer m.Release(store.Disk{Layers: []string{layer}})
	if err := m.build(layer, func(directory string) error {
		redirects, err := copyTree(filepath.Join(m.store.SandboxDir(id), "upper"), directory)
		disk.Redirects = disk.Redirects || redirects
		return err
	}); err != nil {
		return store.Disk{}, fmt.Errorf("copying the sandbox's files: %w", err)
	}
	disk.Layers = append(slices.Clone(disk.Layers), layer)
	m.Hold(disk)
	return disk, nil
}
