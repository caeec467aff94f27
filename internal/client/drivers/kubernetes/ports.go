package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
)

// firstSlot is the first of the ports on which the agent takes visitors. It holds them back while services restart.
const firstSlot = agent.HealthPort + 1

// published is a sandbox's public ports, with the provider's ingress as it was then.
type published struct {
	Class string          `json:"class,omitempty"`
	URL   string          `json:"url"`
	Ports []publishedPort `json:"ports"`
}

type publishedPort struct {
	Number int    `json:"number"`
	Route  string `json:"route"`
	// Slot is the agent's port for it.
	Slot int `json:"slot"`
}

func (p published) url(port publishedPort) string { return strings.Replace(p.URL, "*", port.Route, 1) }

func (p published) host(port publishedPort) string {
	parsed, _ := url.Parse(p.url(port))
	return cmp.Or(parsed, &url.URL{}).Hostname()
}

func (p published) urls() map[int]string {
	urls := map[int]string{}
	for _, port := range p.Ports {
		urls[port.Number] = p.url(port)
	}
	return urls
}

func (p published) targets() map[int]int {
	targets := map[int]int{}
	for _, port := range p.Ports {
		targets[port.Slot] = port.Number
	}
	return targets
}

// PlanURL knows the URL of a subdomain.
func (p *Platform) PlanURL(port driver.Port) string {
	if port.Subdomain == "" {
		return ""
	}
	return published{URL: p.config.IngressURL}.url(publishedPort{Route: port.Subdomain})
}

// assignSlots keeps the slot of each port that has one, and gives no new port the slot of one that is closing.
func (p *Platform) assignSlots(id string, before published, ports []driver.Port) published {
	next, used := published{Class: p.config.IngressClass, URL: p.config.IngressURL}, before.targets()
	for _, port := range ports {
		slot := firstSlot
		if index := slices.IndexFunc(before.Ports, func(old publishedPort) bool { return old.Number == port.Number }); index >= 0 {
			slot = before.Ports[index].Slot
		}
		for used[slot] != 0 && used[slot] != port.Number {
			slot++
		}
		used[slot] = port.Number
		next.Ports = append(next.Ports, publishedPort{port.Number, cmp.Or(port.Subdomain, fmt.Sprint(id, "-", port.Number)), slot})
	}
	return next
}

// ingressOf returns one port's Ingress, whose name stands for its host name.
func ingressOf(sandbox *sandboxObject, all published, port publishedPort) *networkingv1.Ingress {
	backend := &networkingv1.IngressServiceBackend{Name: sandbox.Name + "-web",
		Port: networkingv1.ServiceBackendPort{Number: int32(port.Number)}}
	ingress := &networkingv1.Ingress{ObjectMeta: sandbox.child(derivedName("site", all.host(port)))}
	ingress.Spec.Rules = []networkingv1.IngressRule{{Host: all.host(port), IngressRuleValue: networkingv1.IngressRuleValue{
		HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{
			{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: networkingv1.IngressBackend{Service: backend}},
		}},
	}}}
	if all.Class != "" {
		ingress.Spec.IngressClassName = &all.Class
	}
	if strings.HasPrefix(all.URL, "https:") {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{all.host(port)}}} // With the controller's default certificate.
	}
	return ingress
}

// setPorts makes a sandbox's Service and Ingresses those of some ports, and notes them in it.
func (p *Platform) setPorts(ctx context.Context, sandbox *sandboxObject, ports []driver.Port) error {
	before := annotation[published](sandbox.ObjectMeta, portsKey)
	c, err := p.connect()
	if err != nil || len(before.Ports)+len(ports) == 0 {
		return err
	}
	next := p.assignSlots(sandbox.Name, before, ports)
	service := &corev1.Service{ObjectMeta: sandbox.child(sandbox.Name + "-web"), Spec: corev1.ServiceSpec{
		Selector: map[string]string{sandboxLabel: sandbox.Name}, PublishNotReadyAddresses: true,
	}}
	stale := map[string]*networkingv1.Ingress{}
	for _, port := range before.Ports {
		old := ingressOf(sandbox, before, port)
		stale[old.Name] = old
	}
	for index, port := range next.Ports {
		ingress := ingressOf(sandbox, next, port)
		if old := stale[ingress.Name]; old != nil && !reflect.DeepEqual(old.Spec, ingress.Spec) {
			err = c.ingresses.delete(ctx, old.Name, metav1.DeleteOptions{})
		}
		if delete(stale, ingress.Name); err == nil {
			err = claim(ctx, c, c.ingresses, ingress, driver.BlockPath("public_port", index, "subdomain"),
				fmt.Sprintf("the subdomain %q", port.Route))
		}
		if err != nil {
			return err
		}
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: fmt.Sprint("port-", port.Number), Protocol: corev1.ProtocolTCP, Port: int32(port.Number), TargetPort: intstr.FromInt(port.Slot),
		})
	}
	if len(ports) > 0 {
		err = c.services.apply(ctx, sandbox.Name, service)
	} else {
		err = c.services.delete(ctx, service.Name, metav1.DeleteOptions{})
	}
	for name := range stale {
		err = errors.Join(err, c.ingresses.delete(ctx, name, metav1.DeleteOptions{}))
	}
	if sandbox.Annotations[portsKey] = encode(next); err != nil {
		return err
	}
	return p.change(ctx, sandbox.Name, annotate(fields{portsKey: encode(next)}))
}

// Reconfigure publishes and closes ports.
func (p *Platform) Reconfigure(ctx context.Context, id string, _, to driver.Spec) error {
	c, sandbox, err := p.object(ctx, id)
	if err == nil {
		err = p.setPorts(ctx, sandbox, to.Network.Ports)
	}
	if err != nil {
		return err
	}
	rules := inboundRules(sandbox.Spec.PodTemplate.Labels[networkLabel], len(to.Network.Ports) > 0)
	if _, err := c.policies.patch(ctx, sandbox.boot().Policy, fields{"spec": fields{"ingress": rules}}); err != nil {
		return err
	}
	return p.agentOf(id).Publish(ctx, annotation[published](sandbox.ObjectMeta, portsKey).targets())
}
