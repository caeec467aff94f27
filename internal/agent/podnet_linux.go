package agent

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// policyTimeout is how long a cluster has to put a NetworkPolicy into effect.
	policyTimeout = 20 * time.Second
	// silenceTime is how long a connection within a cluster goes unanswered before that counts as a policy's doing.
	silenceTime = 500 * time.Millisecond
	// nameTimeout outlasts the 30 seconds for which a cluster's DNS usually keeps an answer.
	nameTimeout = 75 * time.Second
)

func nameservers() (servers []netip.Addr) {
	text, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(string(text)) {
		rest, listed := strings.CutPrefix(line, "nameserver")
		if address, err := netip.ParseAddr(strings.TrimSpace(rest)); listed && err == nil {
			servers = append(servers, address)
		}
	}
	return servers
}

func dnsAddresses() (addresses []string) {
	for _, server := range nameservers() {
		addresses = append(addresses, netip.AddrPortFrom(server, 53).String())
	}
	return addresses
}

// firstReached returns one of some addresses that accepts a connection, or "".
func firstReached(addresses []string) string {
	reached := make([]string, len(addresses))
	var trying sync.WaitGroup
	for index, address := range addresses {
		trying.Go(func() {
			if conn, err := net.DialTimeout("tcp", address, silenceTime); err == nil {
				reached[index], _ = address, conn.Close()
			}
		})
	}
	trying.Wait()
	return cmp.Or(reached...)
}

// prepare tries the two things that every pod reaches unless a policy stops it: the API and the name servers.
func prepare(awaitClosed bool) Preparation {
	found := Preparation{Nameservers: nameservers()}
	own, _ := net.InterfaceAddrs()
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			found.Address = cmp.Or(found.Address, network.IP.String())
		}
	}
	if awaitClosed {
		api := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
		pollUntil(policyTimeout, func() bool {
			found.Reached = firstReached(append(dnsAddresses(), api))
			return found.Reached == ""
		})
	}
	return found
}

func awaitNetwork(state NetworkState) error {
	if !pollUntil(policyTimeout, func() bool { return state.DNS == (firstReached(dnsAddresses()) != "") }) && state.DNS {
		return fmt.Errorf("the sandbox cannot reach the cluster's DNS at %s: it must be in kube-system, or at that address itself",
			dnsAddresses())
	}
	if state.Hostname == "" {
		return nil
	}

	own, _ := net.InterfaceAddrs()
	foreign := func(answer string) bool {
		return !slices.ContainsFunc(own, func(address net.Addr) bool { return strings.HasPrefix(address.String(), answer+"/") })
	}
	var answers []string
	for deadline := time.Now().Add(nameTimeout); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if answers = askNameserver(state.Hostname); len(answers) > 0 && !slices.ContainsFunc(answers, foreign) {
			return nil
		}
	}
	return fmt.Errorf("the cluster's DNS answers %q for %s, and not with the sandbox's address: check the provider's cluster_domain",
		answers, state.Hostname)
}

// askNameserver passes over /etc/hosts, which has the pod's own name too.
func askNameserver(name string) (answers []string) {
	query := &dnsmessage.Message{Header: dnsmessage.Header{RecursionDesired: true}}
	asked, _ := dnsmessage.NewName(name + ".")
	query.Questions = []dnsmessage.Question{{Name: asked, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}
	packet, _ := query.Pack()
	conn, err := net.Dial("udp", cmp.Or(dnsAddresses()...))
	if err != nil {
		return nil
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(packet)
	packet = make([]byte, 512)
	size, _ := conn.Read(packet)
	_ = query.Unpack(packet[:size])
	for _, answer := range query.Answers {
		if record, ok := answer.Body.(*dnsmessage.AResource); ok {
			answers = append(answers, netip.AddrFrom4(record.A).String())
		}
	}
	return answers
}
