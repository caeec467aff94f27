package network

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/header"
)

const (
	// longestHold keeps a service that gets ready only once a peer has called it from waiting for ever.
	longestHold = time.Minute
	// mostHeld bounds the packets kept. A peer sends the others again.
	mostHeld   = 1024
	longestSYN = header.IPv4MaximumHeaderSize + header.TCPHeaderMaximumSize
)

// heldConnections keeps the first packets of new TCP connections back. Its zero value keeps none.
type heldConnections struct {
	holders atomic.Int32
	mu      sync.Mutex
	packets [][]byte
}

// take reports whether a packet must not be delivered now.
func (h *heldConnections) take(packet header.IPv4) bool {
	if h.holders.Load() == 0 || packet.TransportProtocol() != header.TCPProtocolNumber || packet.FragmentOffset() != 0 {
		return false
	}
	segment := header.TCP(packet.Payload())
	if len(segment) < header.TCPMinimumSize || segment.Flags()&(header.TCPFlagSyn|header.TCPFlagAck) != header.TCPFlagSyn {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holders.Load() == 0 {
		return false
	}
	if len(h.packets) < mostHeld && len(packet) <= longestSYN {
		h.packets = append(h.packets, slices.Clone(packet))
	}
	return true
}

// HoldPeers makes new connections from peers wait until release, so that they are not refused while services restart.
func (a *Attachment) HoldPeers() (release func()) {
	a.held.holders.Add(1)
	release = sync.OnceFunc(func() {
		a.held.mu.Lock()
		defer a.held.mu.Unlock()
		if a.held.holders.Add(-1) > 0 {
			return
		}
		for _, packet := range a.held.packets {
			a.link.Send(packet)
		}
		a.held.packets = nil
	})
	time.AfterFunc(longestHold, release)
	return release
}
