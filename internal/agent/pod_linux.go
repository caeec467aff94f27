package agent

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/forward"
	"terraform-provider-sandbox/internal/support/wire"
)

const (
	// relaySocket is abstract, so it needs no directory that can be written.
	relaySocket    = "@sandbox-agent"
	healthInterval = 250 * time.Millisecond
)

// PodMain runs one of the tasks of PodRole.
func PodMain(args []string) error {
	switch task, argument := append(args, "")[0], append(args, "", "")[1]; task {
	case TaskPrepare:
		return json.NewEncoder(os.Stdout).Encode(prepare(argument == "closed"))
	case TaskSeed:
		return seedAll(argument)
	case TaskServe:
		return servePod(argument)
	case TaskStop:
		return unix.Kill(1, unix.SIGTERM)
	case TaskRelay:
		return relay()
	}
	return errors.New("the provider runs this in a pod by itself")
}

func relay() error {
	var socket net.Conn
	var err error
	// The agent may have only just started.
	if !pollUntil(5*time.Second, func() bool { socket, err = net.Dial("unix", relaySocket); return err == nil }) {
		return err
	}
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	go func() {
		_, _ = io.Copy(socket, os.Stdin)
		_ = socket.Close()
	}()
	_, _ = io.Copy(os.Stdout, socket)
	return nil
}

// pod is what an agent does in place of a supervisor.
type pod struct {
	*agent
	// listed returns once the image's files have been listed, if they are to be.
	listed func() error

	publishing sync.Mutex
	published  map[int]*publishedPort
}

func servePod(encoded string) error {
	var options PodOptions
	if err := json.Unmarshal([]byte(encoded), &options); err != nil {
		return err
	}
	a, err := start(limitMarker{})
	if err != nil {
		return err
	}
	_ = os.Chmod(driver.DeploymentDir, 0o755) // The kubelet opens it to every user.
	a.pod = &pod{agent: a, published: map[int]*publishedPort{}, listed: func() error { return nil }}
	if options.Capturable {
		a.pod.listed = sync.OnceValue(saveBaseline)
		go func() { _ = a.pod.listed() }()
	}
	settings, settingsErr := linkSettings(options.TokenHash)
	listener, err := net.Listen("unix", relaySocket)
	if err := errors.Join(settingsErr, err); err != nil {
		return err
	}
	go acceptEach(listener, func(socket net.Conn) { a.serveLink(socket, settings) })
	go a.pod.reportHealth()

	deleted := make(chan os.Signal, 1)
	signal.Notify(deleted, unix.SIGTERM)
	if <-deleted; options.Graceful {
		a.shutdown()
	}
	return nil
}

func linkSettings(tokenHash string) (*ssh.ServerConfig, error) {
	settings := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, token []byte) (*ssh.Permissions, error) {
		if HashToken(string(token)) != tokenHash {
			return nil, errors.New("that is not the token")
		}
		return &ssh.Permissions{}, nil
	}}
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	if err == nil {
		settings.AddHostKey(signer)
	}
	return settings, err
}

func (a *agent) serveLink(socket net.Conn, settings *ssh.ServerConfig) {
	defer socket.Close()
	conn, calls, requests, err := ssh.NewServerConn(socket, settings)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go closeWhenSilent(conn)
	for call := range calls {
		if channel, requests, err := call.Accept(); err == nil {
			go ssh.DiscardRequests(requests)
			go a.serve(wire.NewConn(channel))
		}
	}
}

// complete adds what the image says, which the runtime has given to the agent itself.
func (p *pod) complete(config *Config) error {
	config.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "KUBERNETES_") || pair == "HOME=/root" || pair == "HOME=/"
	})
	if workdir, _ := os.Getwd(); workdir != "/" {
		config.Workdir = cmp.Or(config.Workdir, workdir)
	}
	return p.listed()
}

func (p *pod) dispatch(conn *wire.Conn, call request) error {
	switch {
	case call.AwaitNetwork != nil:
		return reply(conn, awaitNetwork(*call.AwaitNetwork))
	case call.Publish != nil:
		return reply(conn, p.publish(call.Publish.Targets))
	case call.Capture != nil:
		defer p.quiesce()()
		defer stopWorkload()()
		return sendLayer(conn, call.Capture.Mounts)
	}
	return driver.ErrOutdated
}

// reportHealth keeps HealthPort open for as long as every service runs, so that the pod's readiness says so.
func (p *pod) reportHealth() {
	var listener net.Listener
	for range time.Tick(healthInterval) {
		p.mu.Lock()
		healthy := !slices.ContainsFunc(slices.Collect(maps.Keys(p.services)), func(name string) bool {
			return p.runs[name] == nil || !p.runs[name].Running
		})
		p.mu.Unlock()
		if healthy && listener == nil {
			if listener, _ = net.Listen("tcp", fmt.Sprint(":", HealthPort)); listener != nil {
				go acceptEach(listener, func(probe net.Conn) { _ = probe.Close() })
			}
		} else if !healthy && listener != nil {
			_, listener = listener.Close(), nil
		}
	}
}

type publishedPort struct {
	net.Listener
	target int
}

func (p *pod) publish(targets map[int]int) error {
	p.publishing.Lock()
	defer p.publishing.Unlock()
	for number, port := range p.published {
		if targets[number] != port.target {
			_ = port.Close()
			delete(p.published, number)
		}
	}
	for number, target := range targets {
		if p.published[number] != nil {
			continue
		}
		listener, err := net.Listen("tcp", fmt.Sprint(":", number))
		if err != nil {
			return err
		}
		p.published[number] = &publishedPort{listener, target}
		go acceptEach(listener, func(visitor net.Conn) {
			defer visitor.Close()
			outside, _ := visitor.(driver.Stream)
			_ = p.serveRequest(target, func(inside driver.Stream) { forward.Join(context.Background(), outside, inside) })
		})
	}
	return nil
}
