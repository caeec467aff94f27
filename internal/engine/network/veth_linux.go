package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// mtu is large, since each packet costs a trip through user space.
const mtu = 65520

var sandboxMAC = net.HardwareAddr{0x02, 0, 0, 0, 0, 0x02}

// veth is a container's Link. It is a packet socket on the far end of a veth pair, which
// unlike a tun device needs no access to /dev. Both ends are in the sandbox's namespace, since
// moving one is slow; the sandbox cannot change the far one, and what it sends through it reaches only itself.
type veth struct {
	file   *os.File
	socket syscall.RawConn
	index  int
}

// OpenVeth gives a process's network namespace an interface with this address.
func OpenVeth(pid int, address netip.Addr) (opened Link, err error) {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread ends with the goroutine: an ordinary user could not return it to the host's namespace.
		runtime.LockOSThread()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			opened, err = configure(address)
		}
	}()
	<-done
	if err != nil {
		return nil, fmt.Errorf("giving the sandbox a network, which needs the kernel's veth and af_packet modules: %w", err)
	}
	return opened, nil
}

func configure(address netip.Addr) (*veth, error) {
	routing, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer routing.Close()
	// IPv6 is not carried, and its address configuration would only cost time.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
	near := &netlink.Veth{
		LinkAttrs: netlink.LinkAttrs{Name: "eth0", MTU: mtu, HardwareAddr: sandboxMAC, NumTxQueues: 1, NumRxQueues: 1}, PeerName: "gateway",
	}
	if err := routing.LinkAdd(near); err != nil {
		return nil, err
	}
	far, err := routing.LinkByName(near.PeerName)
	if err != nil {
		return nil, err
	}
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	opened := &veth{file: os.NewFile(uintptr(socket), "link"), index: far.Attrs().Index}
	opened.socket, err = opened.file.SyscallConn()
	if err = errors.Join(err,
		checksumInKernel(socket, near.Name),
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20),
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_SNDBUF, 4<<20),
		routing.LinkSetARPOff(near), routing.LinkSetUp(far), routing.LinkSetUp(near),
		unix.Bind(socket, opened.destination()),
		routing.AddrAdd(near, &netlink.Addr{IPNet: &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(ownRange.Bits(), 32)}}),
		routing.RouteAdd(&netlink.Route{LinkIndex: near.Index, Gw: Gateway.AsSlice()}),
	); err != nil {
		_ = opened.file.Close()
		return nil, err
	}
	return opened, nil
}

// checksumInKernel turns off the offload that would leave a packet's checksum unfinished.
func checksumInKernel(socket int, name string) error {
	request := struct {
		name  [unix.IFNAMSIZ]byte
		value *[2]uint32
		_     [16]byte
	}{value: &[2]uint32{unix.ETHTOOL_STXCSUM, 0}}
	copy(request.name[:], name)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	return nil
}

func (l *veth) destination() *unix.SockaddrLinklayer {
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	destination := &unix.SockaddrLinklayer{Protocol: protocol, Ifindex: l.index, Halen: uint8(len(sandboxMAC))}
	copy(destination.Addr[:], sandboxMAC)
	return destination
}

func (l *veth) Send(parts ...[]byte) {
	_ = l.socket.Control(func(socket uintptr) { _, _ = unix.SendmsgBuffers(int(socket), parts, nil, l.destination(), 0) })
}

// Buffers are shared, so that an idle sandbox holds none.
var packetBuffers = sync.Pool{New: func() any { return new([mtu]byte) }}

func (l *veth) Receive(handle func(packet []byte)) {
	for l.socket.Read(func(socket uintptr) bool {
		buffer, _ := packetBuffers.Get().(*[mtu]byte)
		defer packetBuffers.Put(buffer)
		size, err := unix.Read(int(socket), buffer[:])
		if err == nil {
			handle(buffer[:size])
		}
		return !errors.Is(err, unix.EAGAIN)
	}) == nil { //nolint:revive // The work is in the condition.
	}
}

func (l *veth) Close() { go l.file.Close() } // The kernel takes its time over this.
