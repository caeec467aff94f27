package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform-provider-sandbox/internal/support/wait"
	"terraform-provider-sandbox/internal/support/wire"
)

// In a pod there is no supervisor. The provider runs a relay through the cluster's exec API, and carries its
// calls over that as SSH channels. Only the holder of a token, whose hash the agent is started with, gets any.

// PodRole is the first argument that makes a binary the agent of a pod. The second is one of the tasks.
const PodRole = "pod-agent"

// The tasks of PodRole.
const (
	// TaskPrepare waits until the pod's network is closed if its argument is "closed", and prints a Preparation.
	TaskPrepare = "prepare"
	// TaskSeed fills directories from the image. Its argument is a JSON list of Seed.
	TaskSeed = "seed"
	// TaskServe is PID 1. Its argument is PodOptions as JSON.
	TaskServe = "serve"
	// TaskStop tells the agent that its pod is being deleted. The runtime would send it the image's STOPSIGNAL, which may be any.
	TaskStop = "stop"
	// TaskRelay joins its input and output to the agent.
	TaskRelay = "relay"
)

const (
	// HealthPort accepts connections for as long as every service runs. It is above Linux's range for outgoing connections.
	HealthPort = 61000
	// SeededDir is the directory in a Seed's Volume that gets the files.
	SeededDir = "data"
)

// Beside returns where a release has the agent, built alone, for the provider at a path.
func Beside(provider, architecture string) string {
	resolved, _ := filepath.EvalSymlinks(provider)
	return filepath.Join(filepath.Dir(cmp.Or(resolved, provider)), "sandbox-agent-linux-"+architecture)
}

// Preparation is what a pod's network is like.
type Preparation struct {
	Address     string       `json:"address"`
	Nameservers []netip.Addr `json:"nameservers"`
	// Reached is an address that the pod could still reach when it should not have.
	Reached string `json:"reached,omitempty"`
}

// Seed makes SeededDir in a volume, unless it is there, as a copy of a directory of the image.
type Seed struct {
	Image  string `json:"image"`
	Volume string `json:"volume"`
}

// PodOptions is all that a pod's spec tells its agent.
type PodOptions struct {
	TokenHash string `json:"token_hash"`
	// Graceful gives processes their time to end when the pod is deleted.
	Graceful bool `json:"graceful,omitempty"`
	// Capturable makes the agent list the image's files as it starts.
	Capturable bool `json:"capturable,omitempty"`
}

// HashToken returns PodOptions.TokenHash.
func HashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// NetworkState is what to wait for.
type NetworkState struct {
	// DNS is whether the name servers can be reached.
	DNS bool `json:"dns"`
	// Hostname, if set, must resolve to the pod's own address and no other.
	Hostname string `json:"hostname,omitempty"`
}

type publication struct {
	Targets map[int]int `json:"targets"`
}

type capture struct {
	// Mounts are those that count as part of the disk.
	Mounts []string `json:"mounts"`
}

// AwaitNetwork returns once the pod's network is in a state.
func (c Client) AwaitNetwork(ctx context.Context, state NetworkState) error {
	return c.exchange(ctx, request{AwaitNetwork: &state}, awaitDone)
}

// Publish has the agent listen on some ports of the pod, and join each visitor to the port that it maps to. It closes the rest.
func (c Client) Publish(ctx context.Context, targets map[int]int) error {
	return c.exchange(ctx, request{Publish: &publication{targets}}, awaitDone)
}

// Capture pauses the workload, and writes how its files differ from the image's, as an OCI layer.
func (c Client) Capture(ctx context.Context, mounts []string, tar io.Writer) error {
	return c.fetch(ctx, request{Capture: &capture{mounts}}, tar)
}

// heartbeat is how often each end of a link checks that the other is there. It has as long again to answer.
const heartbeat = 20 * time.Second

// closeWhenSilent ends a link whose far end has gone without a word.
func closeWhenSilent(conn ssh.Conn) {
	for err := error(nil); err == nil; time.Sleep(heartbeat) {
		silence := time.AfterFunc(2*heartbeat, func() { _ = conn.Close() })
		_, _, err = conn.SendRequest("heartbeat", true, nil)
		silence.Stop()
	}
}

// Link carries calls to the agent of a pod.
type Link struct{ ssh.Conn }

// NewLink takes a connection to a relay.
func NewLink(relay net.Conn, token string) (Link, error) {
	conn, _, requests, err := ssh.NewClientConn(relay, "agent", &ssh.ClientConfig{
		Auth: []ssh.AuthMethod{ssh.Password(token)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(), // The cluster's API vouches for the far end.
	})
	if err == nil {
		go ssh.DiscardRequests(requests)
		go closeWhenSilent(conn)
	}
	return Link{conn}, err
}

// Over returns a client that makes each call on the link that a function returns.
func Over(link func(context.Context) (Link, error)) Client {
	return Client{func(ctx context.Context) (*wire.Conn, error) {
		for retried := false; ; retried = true {
			current, err := link(ctx)
			if err != nil {
				return nil, err
			}
			stop := context.AfterFunc(ctx, func() { time.Sleep(wait.GracePeriod); _ = current.Close() })
			channel, requests, err := current.OpenChannel("call", nil)
			if stop(); err == nil {
				go ssh.DiscardRequests(requests)
				return wire.NewConn(channel), nil
			}
			// The link broke while it was idle, and nothing of this call has been sent.
			if _, _ = current.Close(), current.Wait(); retried {
				return nil, fmt.Errorf("the connection to the sandbox broke: %w", err)
			}
		}
	}}
}
