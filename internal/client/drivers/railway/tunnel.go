package railway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	// relayHostKey is the fingerprint that ssh.railway.com was reported to have in July 2026.
	relayHostKey     = "SHA256:+S1xg92FrnHz6pY3bpkmh1OGtWQGNANXilPzlxA7B1g"
	handshakeTimeout = 30 * time.Second
	sshKeepAlive     = 30 * time.Second
)

// CheckDial logs in to the relay.
func (p *Platform) CheckDial(ctx context.Context, id string) error {
	if err := p.requireRunning(ctx, id); err != nil {
		return err
	}
	relay, err := p.logIn(ctx, id)
	if err != nil {
		return err
	}
	return relay.Close()
}

// Dial gives each connection an SSH session of its own, so that a dropped one harms no other.
func (p *Platform) Dial(ctx context.Context, id string, port int) (driver.Stream, error) {
	relay, err := p.logIn(ctx, id)
	if err != nil {
		return nil, err
	}
	// The relay would resolve "localhost" itself.
	conn, err := relay.DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	stream, ok := conn.(driver.Stream)
	if err != nil || !ok {
		return nil, errors.Join(fmt.Errorf("connecting to port %d: %w", port, err), relay.Close())
	}
	go func() {
		defer p.keepAlive(ctx, id)()
		_ = relay.Wait()
	}()
	go func() {
		for err := error(nil); err == nil && wait.Sleep(ctx, sshKeepAlive) == nil; {
			_, _, err = relay.SendRequest("keepalive@openssh.com", true, nil)
		}
	}()
	return tunnel{stream, relay}, nil
}

type tunnel struct {
	driver.Stream
	relay *ssh.Client
}

func (t tunnel) Close() error { return errors.Join(t.Stream.Close(), t.relay.Close()) }

func (p *Platform) logIn(ctx context.Context, id string) (*ssh.Client, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return nil, err
	}
	const register = "Register a key with Railway yourself (the provider never does), " +
		"and load it in an SSH agent or set the railway block's identity_file"
	signers, done, err := p.signers()
	defer done()
	if err == nil && len(signers) == 0 {
		err = errors.New("a tunnel needs an SSH key, and none was found. " + register)
	}
	if err != nil {
		return nil, err
	}
	socket, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", p.config.SSHEndpoint)
	if err != nil {
		return nil, fmt.Errorf("connecting to Railway's SSH relay: %w", err)
	}
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, channels, requests, err := ssh.NewClientConn(socket, p.config.SSHEndpoint, &ssh.ClientConfig{
		User: sshUser(environment, id), Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519}, HostKeyCallback: p.checkHostKey,
	})
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return nil, errors.New("the SSH relay accepted none of the keys offered. " + register)
	}
	if err != nil {
		return nil, err
	}
	_ = socket.SetDeadline(time.Time{})
	return ssh.NewClient(conn, channels, requests), nil
}

func (p *Platform) checkHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	if shown := ssh.FingerprintSHA256(key); shown != p.config.SSHHostKey {
		return fmt.Errorf("%s has the host key %s, not %s. If Railway confirms that its key has changed, "+
			"set the railway block's ssh_host_key to the new one",
			p.config.SSHEndpoint, shown, p.config.SSHHostKey)
	}
	return nil
}

// signers gives the keys to offer, which work until done is called.
func (p *Platform) signers() (signers []ssh.Signer, done func(), err error) {
	done = func() {}
	home, _ := os.UserHomeDir()
	if path := p.config.IdentityFile; path != "" {
		if rest, underHome := strings.CutPrefix(path, "~/"); underHome {
			path = filepath.Join(home, rest)
		}
		signer, err := readKey(path)
		if err != nil {
			err = fmt.Errorf("identity_file must be a private key with no passphrase; for one that has, leave it out and use an SSH agent: %w", err)
		}
		return []ssh.Signer{signer}, done, err
	}
	if socket, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		signers, _ = agent.NewClient(socket).Signers()
		done = func() { _ = socket.Close() }
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if signer, err := readKey(filepath.Join(home, ".ssh", name)); err == nil {
			signers = append(signers, signer)
		}
	}
	return signers, done, nil
}

func readKey(path string) (ssh.Signer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(text)
}
