package railway

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform-provider-sandbox/internal/support/forward"
)

// Relay is the SSH relay, which forwards ports and does nothing else.
type Relay struct {
	net.Listener
	// HostKey is the fingerprint of its key.
	HostKey string
	// IdentityFile holds the one key that is registered with it.
	IdentityFile string
}

// Env gives the variables that point the provider at the relay.
func (r Relay) Env() []string {
	return []string{
		"SANDBOX_RAILWAY_SSH_ENDPOINT=" + r.Addr().String(),
		"SANDBOX_RAILWAY_SSH_HOST_KEY=" + r.HostKey,
		"SANDBOX_RAILWAY_IDENTITY_FILE=" + r.IdentityFile,
	}
}

func newKey() (ed25519.PrivateKey, ssh.Signer) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(private)
	return private, signer
}

// StartRelay listens on loopback until the relay is closed, and writes a registered key into directory.
func (s *Server) StartRelay(directory string) (Relay, error) {
	_, host := newKey()
	private, registered := newKey()
	relay := Relay{HostKey: ssh.FingerprintSHA256(host.PublicKey()), IdentityFile: filepath.Join(directory, "id_ed25519")}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err = errors.Join(err, os.WriteFile(relay.IdentityFile, pem.EncodeToMemory(block), 0o600)); err != nil {
		return relay, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), registered.PublicKey().Marshal()) {
			return nil, errNotAuthorized
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)
	if relay.Listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return relay, err
	}
	go func() {
		for socket, err := relay.Accept(); err == nil; socket, err = relay.Accept() {
			go s.serveSSH(socket, config)
		}
	}()
	return relay, nil
}

func (s *Server) serveSSH(socket net.Conn, config *ssh.ServerConfig) {
	defer socket.Close()
	conn, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	environment, id, _ := strings.Cut(strings.TrimPrefix(conn.User(), "sbx:"), ":")
	for opening := range channels {
		var target struct {
			Host       string
			Port       uint32
			OriginHost string
			OriginPort uint32
		}
		var box *sandbox
		var running bool
		s.Change(func() {
			box = s.find(environment, id)
			running = box.running()
			s.touch(box)
		})
		if opening.ChannelType() != "direct-tcpip" || ssh.Unmarshal(opening.ExtraData(), &target) != nil ||
			target.Host != "127.0.0.1" || !running {
			_ = opening.Reject(ssh.Prohibited, "no route")
			continue
		}
		inside, err := s.Dial(context.Background(), box.Sandbox, int(target.Port))
		if err != nil {
			_ = opening.Reject(ssh.ConnectionFailed, err.Error())
			continue
		}
		if channel, requests, err := opening.Accept(); err == nil {
			go ssh.DiscardRequests(requests)
			go forward.Join(context.Background(), channel, inside)
		}
	}
}
