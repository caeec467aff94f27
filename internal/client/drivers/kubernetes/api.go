package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/terraform-plugin-log/tflog"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // As kubectl has.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"terraform-provider-sandbox/internal/client/driver"
)

// retryTime is how long a request is tried again while the API server is away, as during its restart.
const retryTime = 30 * time.Second

// denialTime is how long a refusal is tried again: an API server that has just started refuses everything until it has read the Roles.
const denialTime = 3 * time.Second

// cluster is one namespace of an API server.
type cluster struct {
	config    *rest.Config
	namespace string
	// selector picks the objects of the provider's environment.
	selector string

	sandboxes kind[sandboxObject]
	pods      kind[corev1.Pod]
	policies  kind[networkingv1.NetworkPolicy]
	services  kind[corev1.Service]
	ingresses kind[networkingv1.Ingress]
	claims    kind[corev1.PersistentVolumeClaim]

	seenSandboxes mirror[sandboxObject]
	seenPods      mirror[corev1.Pod]
}

// newCluster uses the dynamic client, since the typed one registers every kind as the program starts, and each local sandbox would
// pay for that.
func newCluster(config Config) (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = config.ConfigPath, nil
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(config.ConfigPath, "~/") {
		rules.ExplicitPath = filepath.Join(home, config.ConfigPath[2:])
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: config.Context})
	settings, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("there is none, or no current context names a server: set KUBECONFIG, or the provider's config_path and context")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go logs each exec that ends.
	// The API server has its own fairness, which answers 429.
	settings.QPS, settings.UserAgent, settings.WarningHandler = -1, config.UserAgent, rest.NoWarnings{}
	settings.Wrap(func(next http.RoundTripper) http.RoundTripper { return loggingTransport{next} })
	client, err := dynamic.NewForConfig(settings)
	if err != nil {
		return nil, err
	}
	c := &cluster{config: settings, namespace: config.Namespace, selector: environmentLabel + "=" + config.Environment}
	if c.namespace == "" {
		c.namespace, _, err = loader.Namespace()
	}
	route := func(group, version, plural, name string) route {
		at := schema.GroupVersionResource{Group: group, Version: version, Resource: plural}
		return route{client.Resource(at).Namespace(c.namespace), at.GroupVersion().WithKind(name)}
	}
	c.sandboxes.route = route(sandboxGroup, sandboxVersion, "sandboxes", "Sandbox")
	c.pods.route, c.services.route = route("", "v1", "pods", "Pod"), route("", "v1", "services", "Service")
	c.claims.route = route("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
	c.policies.route = route(networkingv1.GroupName, "v1", "networkpolicies", "NetworkPolicy")
	c.ingresses.route = route(networkingv1.GroupName, "v1", "ingresses", "Ingress")
	c.seenSandboxes.of, c.seenSandboxes.selector, c.seenPods.of, c.seenPods.selector = c.sandboxes, c.selector, c.pods, c.selector
	return c, err
}

type loggingTransport struct{ next http.RoundTripper }

func (t loggingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := t.next.RoundTrip(request)
	fields := map[string]any{"operation": request.Method + " " + request.URL.Path, "duration_ms": time.Since(began).Milliseconds()}
	if err == nil {
		fields["status"], fields["trace_id"] = response.StatusCode, response.Header.Get("Audit-Id")
	}
	tflog.Debug(request.Context(), "Platform request", fields)
	return response, err
}

type route struct {
	client dynamic.ResourceInterface
	schema.GroupVersionKind
}

// kind reads and writes one kind of object. Every call is safe to repeat, since the provider names each object itself.
type kind[Object any] struct{ route }

func isTransient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= http.StatusInternalServerError || status.Status().Code == http.StatusTooManyRequests
	}
	return utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) ||
		utilnet.IsHTTP2ConnectionLost(err)
}

// denial is when a request was first refused.
type denial struct{ since time.Time }

func (d *denial) mayPass(err error) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	d.since = cmp.Or(d.since, time.Now())
	return time.Since(d.since) < denialTime
}

// call returns driver.ErrNotFound only if the API server says that this very object is missing. A missing route is a 404 too.
func call[Result any](ctx context.Context, r route, verb, name string, request func() (Result, error)) (Result, error) {
	var last error
	var denied denial
	result, err := backoff.Retry(ctx, func() (result Result, _ error) {
		if result, last = request(); last != nil && !isTransient(last) && !denied.mayPass(last) {
			return result, backoff.Permanent(last)
		}
		return result, last
	}, backoff.WithMaxElapsedTime(retryTime), backoff.WithBackOff(backoff.NewConstantBackOff(500*time.Millisecond)))
	if err == nil || ctx.Err() != nil {
		return result, err
	}
	doing := strings.TrimSpace(fmt.Sprint(verb, " ", r.Kind, " ", name))
	status, _ := errors.AsType[*apierrors.StatusError](last)
	switch details := cmp.Or(cmp.Or(status, &apierrors.StatusError{}).ErrStatus.Details, &metav1.StatusDetails{}); {
	case apierrors.IsNotFound(last) && name != "" && details.Name == name && !apierrors.IsUnexpectedServerError(last):
		return result, driver.ErrNotFound
	case apierrors.IsNotFound(last) && r.Group == sandboxGroup && details.Kind != "namespaces":
		return result, fmt.Errorf("the cluster has no Sandbox of %s (%w): install agent-sandbox v0.5 or later", r.GroupVersion(), last)
	case apierrors.IsUnauthorized(last):
		return result, fmt.Errorf("the cluster refused the kubeconfig's credentials (%w): sign in again", last)
	case apierrors.IsForbidden(last):
		return result, fmt.Errorf("the cluster refused to %s: %w. The manual's Kubernetes guide has the Role that the provider needs", doing,
			last)
	}
	return result, fmt.Errorf("the cluster did not %s: %w", doing, last)
}

func decode[Object any](from *unstructured.Unstructured, err error) (*Object, error) {
	if err != nil {
		return nil, err
	}
	object := new(Object)
	return object, runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, object)
}

func (k kind[Object]) encode(object *Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	encoded := &unstructured.Unstructured{Object: fields}
	encoded.SetGroupVersionKind(k.GroupVersionKind)
	delete(fields, "status")
	return encoded, err
}

func (k kind[Object]) get(ctx context.Context, name string) (*Object, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, driver.ErrNotFound
	}
	return decode[Object](call(ctx, k.route, "read", name, func() (*unstructured.Unstructured, error) {
		return k.client.Get(ctx, name, metav1.GetOptions{})
	}))
}

// list returns the objects by name, and the version to watch from.
func (k kind[Object]) list(ctx context.Context, selector string) (map[string]*Object, string, error) {
	listed, err := call(ctx, k.route, "list each", "", func() (*unstructured.UnstructuredList, error) {
		return k.client.List(ctx, metav1.ListOptions{LabelSelector: selector})
	})
	if err != nil {
		return nil, "", err
	}
	objects := map[string]*Object{}
	for _, item := range listed.Items {
		if objects[item.GetName()], err = decode[Object](&item, nil); err != nil {
			return nil, "", err
		}
	}
	return objects, listed.GetResourceVersion(), nil
}

// create has the API server refuse a field that it does not know, which it would otherwise drop.
func (k kind[Object]) create(ctx context.Context, object *Object) (*Object, error) {
	encoded, err := k.encode(object)
	if err != nil {
		return nil, err
	}
	return decode[Object](call(ctx, k.route, "create", encoded.GetName(), func() (*unstructured.Unstructured, error) {
		return k.client.Create(ctx, encoded, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	}))
}

// apply creates or changes an object. Of lists that have keys, such as the owners, each manager's entries stay.
func (k kind[Object]) apply(ctx context.Context, manager string, object *Object) error {
	encoded, err := k.encode(object)
	if err == nil {
		_, err = call(ctx, k.route, "apply", encoded.GetName(), func() (*unstructured.Unstructured, error) {
			return k.client.Apply(ctx, encoded.GetName(), encoded, metav1.ApplyOptions{FieldManager: manager, Force: true})
		})
	}
	return err
}

// fields is a JSON merge patch, in which nil removes a field.
type fields map[string]any

func (k kind[Object]) patch(ctx context.Context, name string, change fields) (*Object, error) {
	encoded, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	return decode[Object](call(ctx, k.route, "change", name, func() (*unstructured.Unstructured, error) {
		return k.client.Patch(ctx, name, types.MergePatchType, encoded, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
	}))
}

// delete takes a missing object for deleted, and so one whose UID is not that of the options' precondition.
func (k kind[Object]) delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	_, err := call(ctx, k.route, "delete", name, func() (struct{}, error) { return struct{}{}, k.client.Delete(ctx, name, options) })
	if apierrors.IsConflict(err) {
		return nil
	}
	return driver.IgnoreNotFound(err)
}
