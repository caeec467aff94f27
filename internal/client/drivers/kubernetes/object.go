package kubernetes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	sandboxGroup   = "agents.x-k8s.io"
	sandboxVersion = "v1beta1"

	prefix           = "terraform-provider-sandbox/"
	environmentLabel = prefix + "environment"
	sandboxLabel     = prefix + "sandbox"
	// networkLabel holds the name of the Service behind a private network.
	networkLabel = prefix + "network"
)

// The annotations of a Sandbox. Each holds JSON, and changes on its own.
const (
	recordKey  = prefix + "record"
	nameKey    = prefix + "name"
	labelsKey  = prefix + "labels"
	portsKey   = prefix + "ports"
	bootKey    = prefix + "boot"
	commandKey = prefix + "command"
	// revisionKey is set ahead of each commit of a deployment.
	revisionKey = prefix + "revision"
)

// sandboxObject is as much of agent-sandbox's Sandbox as the driver uses.
type sandboxObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		PodTemplate    corev1.PodTemplateSpec `json:"podTemplate"`
		ShutdownTime   *metav1.Time           `json:"shutdownTime,omitempty"`
		ShutdownPolicy string                 `json:"shutdownPolicy"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// record is what never changes of a sandbox. It holds no variable, since any may be a secret.
type record struct {
	// Token admits a caller to the agent. It is not in the pod, and is of no use without the right to exec in it.
	Token      string           `json:"token"`
	Image      string           `json:"image,omitempty"`
	Checkpoint string           `json:"checkpoint,omitempty"`
	Isolation  driver.Isolation `json:"isolation"`
	User       string           `json:"user,omitempty"`
	Mounts     []driver.Mount   `json:"mounts,omitempty"`
	// OwnDirs are the directories of the image that are copied so that the user can write to them.
	OwnDirs    []string `json:"own_dirs,omitempty"`
	Private    bool     `json:"private,omitempty"`
	Network    string   `json:"network,omitempty"`
	Hostname   string   `json:"hostname,omitempty"`
	Restricted bool     `json:"restricted,omitempty"`
}

// boot identifies the one pod that is the sandbox.
type boot struct {
	Pod          types.UID `json:"pod"`
	Architecture string    `json:"architecture"`
	Address      string    `json:"address"`
	Policy       string    `json:"policy"`
}

func encode[Value any](value Value) string {
	encoded, _ := json.Marshal(value) // Text and numbers always encode.
	return string(encoded)
}

// annotation returns a zero value for one that is missing.
func annotation[Value any](object metav1.ObjectMeta, key string) (value Value) {
	_ = json.Unmarshal([]byte(object.Annotations[key]), &value)
	return value
}

func annotate(annotations fields) fields {
	return fields{"metadata": fields{"annotations": annotations}}
}

func (s *sandboxObject) record() record { return annotation[record](s.ObjectMeta, recordKey) }
func (s *sandboxObject) boot() boot     { return annotation[boot](s.ObjectMeta, bootKey) }

func (s *sandboxObject) ready() metav1.Condition {
	if index := slices.IndexFunc(s.Status.Conditions, func(c metav1.Condition) bool { return c.Type == "Ready" }); index >= 0 {
		return s.Status.Conditions[index]
	}
	return metav1.Condition{}
}

func (s *sandboxObject) ended() bool {
	return s.DeletionTimestamp != nil || s.ready().Reason == "SandboxExpired"
}

// child returns the metadata of an object that goes with the Sandbox.
func (s *sandboxObject) child(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Labels: map[string]string{environmentLabel: s.Labels[environmentLabel], sandboxLabel: s.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: sandboxGroup + "/" + sandboxVersion, Kind: "Sandbox", Name: s.Name, UID: s.UID}},
	}
}

// derivedName names an object by what it stands for, so that the API server admits only one of them.
func derivedName(what string, from ...string) string {
	sum := sha256.Sum256([]byte(encode(from)))
	return fmt.Sprintf("%s-%x", what, sum[:8])
}

// shutdownTime rounds up, since the API keeps whole seconds.
func shutdownTime(deadline time.Time) *metav1.Time {
	if deadline.IsZero() {
		return nil
	}
	return new(metav1.NewTime(deadline.Add(time.Second - 1).Truncate(time.Second)))
}
