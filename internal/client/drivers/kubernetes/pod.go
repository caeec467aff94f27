package kubernetes

import (
	"cmp"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	quantities "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

const (
	loaderContainer = "loader"
	mainContainer   = "main"
	agentDir        = "/.sandbox"
	agentPath       = agentDir + "/agent"
	// loaderScript waits ten minutes for the agent to be sent.
	loaderScript = `trap 'exit 1' TERM; tries=0
until [ -e ` + agentDir + `/ready ]; do
  [ $((tries += 1)) -lt 700 ] || { echo "no run of Terraform sent this pod its agent"; exit 1; }
  if [ $tries -lt 100 ]; then sleep 0.05; else sleep 1; fi & wait
done`
	// guessedUID is tried first for a user that is given by name. It is nobody's.
	guessedUID = 65534
)

func isUnprivileged(user string) bool {
	name, _, _ := strings.Cut(user, ":")
	return name != "" && name != "root" && name != driver.Root
}

// directoryOf returns the directory that a file block writes in.
func directoryOf(file driver.File) string {
	if info, err := os.Stat(file.Source); strings.HasSuffix(file.Path, "/") || file.Source != "" && (err != nil || info.IsDir()) {
		return path.Clean(file.Path)
	}
	return path.Dir(file.Path)
}

// ownDirs lists the directories that a user must be able to write to: with no root in the pod, nothing could write there for it.
func ownDirs(spec driver.Spec) (dirs []string) {
	if !isUnprivileged(spec.User) {
		return nil
	}
	wanted := []string{path.Clean(cmp.Or(spec.Workdir, "/"))}
	for _, file := range spec.Files {
		wanted = append(wanted, directoryOf(file))
	}
	covered := []string{"/dev"}
	for _, mount := range spec.Mounts {
		covered = append(covered, mount.Path)
	}
	slices.Sort(wanted)
	for _, dir := range wanted {
		if dir != "/" && !slices.ContainsFunc(covered, func(parent string) bool { return strings.HasPrefix(dir+"/", parent+"/") }) {
			dirs, covered = append(dirs, dir), append(covered, dir)
		}
	}
	return dirs
}

// identity is who a pod runs as. The runtime takes a nil group, and the other groups, from the image.
type identity struct {
	uid int64
	gid *int64
}

func (p *Platform) podSpec(spec driver.Spec, record record, image string, as identity) corev1.PodSpec {
	options := agent.PodOptions{
		TokenHash: agent.HashToken(record.Token), Capturable: p.config.Registry != "",
		Graceful: slices.ContainsFunc(spec.Mounts, func(mount driver.Mount) bool { return !mount.ReadOnly }),
	}
	container := func(name, image string, command ...string) corev1.Container {
		for index := range command {
			command[index] = strings.ReplaceAll(command[index], "$", "$$") // The kubelet would expand "$(NAME)".
		}
		return corev1.Container{
			Name: name, Image: image, Command: command, Resources: resourcesOf(spec), SecurityContext: confinement(as),
			VolumeMounts:             []corev1.VolumeMount{{Name: "agent", MountPath: agentDir, ReadOnly: name != loaderContainer}},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError, TerminationMessagePath: "/dev/termination-log",
		}
	}
	main := container(mainContainer, image, agentPath, agent.PodRole, agent.TaskServe, encode(options))
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "deployment", MountPath: driver.DeploymentDir})
	main.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(agent.HealthPort)}},
		PeriodSeconds: 1, FailureThreshold: 1,
	}
	pod := corev1.PodSpec{
		InitContainers: []corev1.Container{container(loaderContainer, p.config.AgentImage, "sh", "-c", loaderScript)},
		Volumes:        []corev1.Volume{emptyDir("agent"), emptyDir("deployment")},
		RestartPolicy:  corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		SecurityContext: podConfinement(as), NodeSelector: p.nodeSelector, Hostname: spec.Network.Hostname,
		TerminationGracePeriodSeconds: new(int64(1)),
	}
	if options.Graceful {
		stop := &corev1.ExecAction{Command: []string{agentPath, agent.PodRole, agent.TaskStop}}
		main.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: stop}}
		pod.TerminationGracePeriodSeconds = new(int64(len(spec.Services)+2) * int64(process.StopGrace.Seconds()))
	}
	if record.Isolation == driver.MicroVM {
		pod.RuntimeClassName = &p.config.MicroVMClass
	}
	for secret := range strings.FieldsFuncSeq(p.config.PullSecrets, func(r rune) bool { return r == ',' || r == ' ' }) {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if seeds, seeding := addVolumes(&pod, &main, record); len(seeds) > 0 {
		seeder := container("seed", image, agentPath, agent.PodRole, agent.TaskSeed, encode(seeds))
		seeder.VolumeMounts = append(seeder.VolumeMounts, seeding...)
		pod.InitContainers = append(pod.InitContainers, seeder)
	}
	pod.Containers = []corev1.Container{main}
	return pod
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

// addVolumes mounts the claims and the user's own directories. It returns how to fill them from the image, and the mounts for that.
func addVolumes(pod *corev1.PodSpec, main *corev1.Container, record record) (seeds []agent.Seed, seeding []corev1.VolumeMount) {
	mounts := slices.Clone(record.Mounts)
	for _, dir := range record.OwnDirs {
		mounts = append(mounts, driver.Mount{Path: dir})
	}
	for _, mount := range mounts {
		volume := emptyDir(derivedName("volume", cmp.Or(mount.VolumeID, mount.Path)))
		if mount.VolumeID != "" {
			volume.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: mount.VolumeID}}
		}
		// A claim's own top has lost+found, and the kubelet's owner and mode.
		main.VolumeMounts = append(main.VolumeMounts,
			corev1.VolumeMount{Name: volume.Name, MountPath: mount.Path, SubPath: agent.SeededDir, ReadOnly: mount.ReadOnly})
		if !slices.ContainsFunc(pod.Volumes, func(other corev1.Volume) bool { return other.Name == volume.Name }) {
			pod.Volumes = append(pod.Volumes, volume)
			seeds = append(seeds, agent.Seed{Image: mount.Path, Volume: "/dev/" + volume.Name})
			seeding = append(seeding, corev1.VolumeMount{Name: volume.Name, MountPath: "/dev/" + volume.Name})
		}
	}
	return seeds, seeding
}

// resourcesOf gives limits, which are the requests too. Every container has them, since a quota may demand that.
func resourcesOf(spec driver.Spec) corev1.ResourceRequirements {
	limits := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*quantities.Quantity{
		corev1.ResourceCPU:              quantities.NewMilliQuantity(int64(math.Round(spec.CPU*1000)), quantities.DecimalSI),
		corev1.ResourceMemory:           quantities.NewQuantity(spec.Memory, quantities.BinarySI),
		corev1.ResourceEphemeralStorage: quantities.NewQuantity(spec.Disk, quantities.BinarySI),
	} {
		if !amount.IsZero() {
			limits[name] = *amount
		}
	}
	return corev1.ResourceRequirements{Limits: limits}
}

// confinement meets the "baseline" Pod Security level as root, and "restricted" as any other user.
func confinement(as identity) *corev1.SecurityContext {
	dropped := corev1.Capability("ALL")
	if as.uid == 0 {
		dropped = "NET_RAW" // With it, a pod could pass for another on its node.
	}
	return &corev1.SecurityContext{AllowPrivilegeEscalation: new(false),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{dropped}}}
}

func podConfinement(as identity) *corev1.PodSecurityContext {
	confined := &corev1.PodSecurityContext{
		RunAsUser: &as.uid, RunAsGroup: as.gid, SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		// As under Docker, any user may ping and may listen on any port.
		Sysctls: []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"},
			{Name: "net.ipv4.ping_group_range", Value: "0 65535"}},
	}
	if as.uid != 0 {
		confined.RunAsNonRoot = new(true)
	}
	return confined
}
