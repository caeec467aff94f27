package network

import (
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// dnsIdleTimeout is how long a flow is kept for another query. Resolvers use a new port for each.
const dnsIdleTimeout = time.Second

func (g *gateway) serveDNS(inside net.Conn) {
	conn := &dns.Conn{Conn: inside, UDPSize: dns.DefaultMsgSize}
	for {
		_ = inside.SetReadDeadline(time.Now().Add(dnsIdleTimeout))
		query, err := conn.ReadMsg()
		if err != nil {
			return
		}
		reply := g.answer(query)
		if _, datagrams := inside.(net.PacketConn); datagrams {
			size := dns.MinMsgSize
			if options := query.IsEdns0(); options != nil {
				size = int(options.UDPSize())
			}
			reply.Truncate(size)
		}
		if conn.WriteMsg(reply) != nil {
			return
		}
	}
}

func (g *gateway) answer(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	if len(query.Question) != 1 {
		return reply.SetRcode(query, dns.RcodeNameError)
	}
	question := query.Question[0]
	if peer := g.lookUpPeer(strings.TrimSuffix(dns.CanonicalName(question.Name), ".")); peer.IsValid() {
		if question.Qtype == dns.TypeA {
			// With no time to live, no cache keeps it.
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: peer.AsSlice()}}
		}
		return reply
	}
	if !g.policy.AllowsName(question.Name) {
		return reply.SetRcode(query, dns.RcodeNameError)
	}
	if question.Qtype == dns.TypeAAAA {
		return reply // Sandboxes have no IPv6.
	}
	// Only the question goes on, so that nothing else in a query can carry data out.
	upstream := g.askHost(new(dns.Msg).SetQuestion(question.Name, question.Qtype))
	if upstream == nil {
		return reply.SetRcode(query, dns.RcodeServerFailure)
	}
	reply.Rcode, reply.Answer, reply.Ns = upstream.Rcode, upstream.Answer, upstream.Ns
	for _, record := range reply.Answer {
		if found, ok := record.(*dns.A); ok {
			address, _ := netip.AddrFromSlice(found.A.To4())
			g.policy.Resolved(address)
		}
	}
	return reply
}

// askHost tries the host's name servers in turn, and gives nil if none answers.
func (g *gateway) askHost(query *dns.Msg) *dns.Msg {
	settings, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return nil
	}
	for _, server := range settings.Servers {
		for _, protocol := range []string{"udp", "tcp"} {
			reply, _, err := (&dns.Client{Net: protocol}).ExchangeContext(g.ctx, query, net.JoinHostPort(server, settings.Port))
			if err != nil || reply.Rcode == dns.RcodeServerFailure || reply.Rcode == dns.RcodeRefused {
				break
			}
			if !reply.Truncated {
				return reply
			}
		}
	}
	return nil
}
