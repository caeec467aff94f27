package agent

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/support/output"
)

// addSecrets masks more text in the output of every process. The caller holds the lock.
func (a *agent) addSecrets(values []string) {
	known := *a.secrets.Load()
	for _, value := range values {
		if !slices.Contains(known, value) {
			known = append(slices.Clip(known), value)
		}
	}
	a.secrets.Store(&known)
}

// maskedStream writes one of a session's streams to its log, masked for every secret known at the time.
type maskedStream struct {
	*output.Masker
	secrets *atomic.Pointer[[]string]
	known   int
}

func (m *maskedStream) write(data []byte) {
	secrets := *m.secrets.Load()
	m.Add(secrets[m.known:])
	m.known = len(secrets)
	_, _ = m.Write(data)
}

// collect logs a process's output up to its exit. What it left running in the background may
// keep the pipes open: that neither delays the exit nor dies of a closed pipe.
func (a *agent) collect(s *session, stdout, stderr *os.File) {
	var pumps sync.WaitGroup
	for _, pipe := range []*os.File{stdout, stderr} {
		pumps.Go(func() {
			pump(pipe, &maskedStream{Masker: output.NewMasker(s.log.Writer(pipe == stderr), nil), secrets: &a.secrets})
		})
	}
	<-s.exited
	_, _ = stdout.SetReadDeadline(time.Now()), stderr.SetReadDeadline(time.Now())
	pumps.Wait()
	s.log.Close()
	a.retire(s)
	for _, pipe := range []*os.File{stdout, stderr} {
		go func() {
			_ = pipe.SetReadDeadline(time.Time{})
			_, _ = io.Copy(io.Discard, pipe)
			_ = pipe.Close()
		}()
	}
}

// pump copies until the pipe ends or its deadline passes.
func pump(pipe *os.File, to *maskedStream) {
	defer func() { _ = to.Flush() }()
	buffer := make([]byte, 4<<10)
	for {
		count, err := pipe.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return
		}
		to.write(buffer[:count])
		if count == len(buffer) && count < 64<<10 {
			buffer = make([]byte, 64<<10)
		}
	}
	// All that the process wrote is in the pipe by now.
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		waiting, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		rest := make([]byte, waiting)
		if count, _ := unix.Read(int(fd), rest); count > 0 {
			to.write(rest[:count])
		}
	})
}
