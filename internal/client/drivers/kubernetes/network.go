package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/egress"
	"terraform-provider-sandbox/internal/support/wait"
)

// networkName names the headless Service that gives a private network's members their host names.
func (b *creation) networkName() string {
	return derivedName("network", b.Platform.config.Environment, b.spec.Network.Name)
}

func (b *creation) networkDomain() string {
	return b.networkName() + "." + b.namespace + ".svc." + b.Platform.config.ClusterDomain
}

// inboundRules admit peers, if there are any, and anyone to the agent's ports for visitors, if some are published.
func inboundRules(network string, public bool) (rules []networkingv1.NetworkPolicyIngressRule) {
	if network != "" {
		rules = append(rules, networkingv1.NetworkPolicyIngressRule{From: membersOf(network)})
	}
	if public {
		rules = append(rules, networkingv1.NetworkPolicyIngressRule{
			Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt(firstSlot)), EndPort: new(int32(firstSlot + 2*mostPorts))}},
		})
	}
	return rules
}

func membersOf(network string) []networkingv1.NetworkPolicyPeer {
	return []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{networkLabel: network}}}}
}

// isolate gives the pod a policy that lets nothing out, and joins it to its network.
func (b *creation) isolate(ctx context.Context) (*networkingv1.NetworkPolicy, error) {
	network := b.spec.Network
	policy := &networkingv1.NetworkPolicy{ObjectMeta: b.sandbox.child(b.id), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{sandboxLabel: b.id}},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     inboundRules(b.pod.Labels[networkLabel], len(network.Ports) > 0),
	}}
	// It goes with the pod and not with the Sandbox, since a pod that is being deleted still runs.
	policy.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: b.id, UID: b.pod.UID}}
	if network.Private && network.Hostname != "" {
		policy.Name = derivedName("host", b.networkName(), network.Hostname)
	}
	taken := fmt.Sprintf("the host name %q on the network %q", network.Hostname, cmp.Or(network.Name, driver.DefaultNetwork))
	if err := claim(ctx, b.cluster, b.policies, policy, "hostname", taken); err != nil || !network.Private {
		return policy, err
	}
	// Each member owns the Service, so it goes with the last.
	service := &corev1.Service{ObjectMeta: b.sandbox.child(b.networkName()), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{networkLabel: b.networkName()}, PublishNotReadyAddresses: true,
	}}
	delete(service.Labels, sandboxLabel)
	return policy, b.services.apply(ctx, b.id, service)
}

// claim creates an object whose name stands for something that only one sandbox can have. It waits for a holder that is ending.
func claim[Object any, Pointer interface {
	*Object
	metav1.Object
}](ctx context.Context, c *cluster, of kind[Object], object Pointer, attribute, what string) error {
	return wait.Poll(ctx, func() (bool, error) {
		_, err := of.create(ctx, object)
		if !apierrors.IsAlreadyExists(err) {
			return true, err
		}
		existing, err := of.get(ctx, object.GetName())
		if err != nil {
			return false, driver.IgnoreNotFound(err)
		}
		id := Pointer(existing).GetLabels()[sandboxLabel]
		if id == object.GetLabels()[sandboxLabel] {
			return Pointer(existing).GetDeletionTimestamp() == nil, nil
		}
		holder, err := c.sandboxes.get(ctx, id)
		if err != nil || holder.ended() {
			return false, driver.IgnoreNotFound(err)
		}
		return false, driver.NameTaken(attribute, driver.Title(id, annotation[string](holder.ObjectMeta, nameKey)), what)
	})
}

// needsDNS reports whether a sandbox has anything to look up. A look-up can itself carry data out.
func needsDNS(network driver.Network) bool { return network.Private || !network.Restricted() }

func block(cidr string, except ...string) networkingv1.NetworkPolicyPeer {
	return networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: cidr, Except: except}}
}

// destinations opens a closed range only if a listed CIDR lies within it: 0.0.0.0/0 opens none.
func destinations(network driver.Network) (peers []networkingv1.NetworkPolicyPeer) {
	allowed, _ := egress.Parse(network.AllowedEgress)
	listed := allowed.Networks()
	if !network.Restricted() {
		listed = append(listed, netip.MustParsePrefix("0.0.0.0/0"))
	}
	for _, cidr := range listed {
		peers = append(peers, block(cidr.String(), slices.DeleteFunc(slices.Clone(egress.NonPublic), func(text string) bool {
			closed := netip.MustParsePrefix(text)
			return !cidr.Contains(closed.Addr()) || cidr.Bits() >= closed.Bits()
		})...))
	}
	return peers
}

// open gives the policy its rules for outbound traffic.
func (b *creation) open(ctx context.Context, policy *networkingv1.NetworkPolicy, nameservers []netip.Addr, withDNS bool) error {
	var rules []networkingv1.NetworkPolicyEgressRule
	to := destinations(b.spec.Network)
	if b.spec.Network.Private {
		to = append(to, membersOf(b.networkName())...)
	}
	if len(to) == 0 {
		return nil // A rule with no peers would allow everything.
	}
	if rules = append(rules, networkingv1.NetworkPolicyEgressRule{To: to}); withDNS {
		dns := networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{
			{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: metav1.NamespaceSystem}}},
		}}
		for _, server := range nameservers {
			dns.To = append(dns.To, block(netip.PrefixFrom(server, server.BitLen()).String()))
		}
		for _, protocol := range []corev1.Protocol{corev1.ProtocolUDP, corev1.ProtocolTCP} {
			dns.Ports = append(dns.Ports, networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt(53))})
		}
		rules = append(rules, dns)
	}
	_, err := b.policies.patch(ctx, policy.Name, fields{"spec": fields{"egress": rules}})
	return err
}

// awaitNetwork returns once the rules that open added are in effect, which shows in DNS being reached.
// A sandbox that is to have no DNS then loses it again.
func (b *creation) awaitNetwork(ctx context.Context, policy *networkingv1.NetworkPolicy, nameservers []netip.Addr) error {
	network, inside := b.spec.Network, b.agentOf(b.id)
	if !needsDNS(network) && len(destinations(network)) == 0 {
		return nil
	}
	state := agent.NetworkState{DNS: true}
	if network.Private && network.Hostname != "" {
		state.Hostname = network.Hostname + "." + b.networkDomain()
	}
	if err := inside.AwaitNetwork(ctx, state); err != nil || needsDNS(network) {
		return err
	}
	if err := b.open(ctx, policy, nameservers, false); err != nil {
		return err
	}
	return inside.AwaitNetwork(ctx, agent.NetworkState{})
}
