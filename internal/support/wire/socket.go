package wire

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/support/wait"
)

// ErrNobodyListens proves that the process behind a socket is not running.
var ErrNobodyListens = errors.New("nothing listens on the socket")

// shortPath names a socket through its open directory, since an address holds only 108 bytes.
func shortPath(path string) (*net.UnixAddr, *os.File, error) {
	directory, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", directory.Fd(), filepath.Base(path))}, directory, nil
}

// Listen replaces whatever socket is at path.
func Listen(path string) (*net.UnixListener, error) {
	address, directory, err := shortPath(path)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	_ = os.Remove(path)
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// Dial opens a call.
func Dial(ctx context.Context, path string) (*Conn, error) {
	address, directory, err := shortPath(path)
	if err == nil {
		defer directory.Close()
		var socket *net.UnixConn
		// A full backlog is a busy listener, not a missing one.
		for socket, err = net.DialUnix("unix", nil, address); errors.Is(err, syscall.EAGAIN); socket, err = net.DialUnix("unix", nil, address) {
			if err := wait.Sleep(ctx, 10*time.Millisecond); err != nil {
				return nil, err
			}
		}
		if err == nil {
			return NewConn(socket), nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNobodyListens
	}
	return nil, err
}
