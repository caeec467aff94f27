//go:build linux

package soak

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// episodeLength is how many operations share one platform and one state.
const episodeLength = 50

// canary is a secret that each sandbox has, and that its setup and its command print.
const canary = "canary-5d1f0c"

func setting(name string, fallback int) int {
	value, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(value, fallback)
}

// tally is what happened on one platform.
type tally struct {
	sync.Mutex
	operations, failed, faults, named int
}

func TestSoak(t *testing.T) {
	operations, firstSeed := setting("SOAK_OPERATIONS", 8), setting("SOAK_SEED", 1)
	for _, platform := range testenv.Platforms() {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			var total tally
			t.Cleanup(func() {
				t.Logf("| `%s` | %d operations | %d faults | %d failed runs | %d left, each named or with a deadline |",
					platform, total.operations, total.faults, total.failed, total.named)
			})
			for done, seed := 0, firstSeed; done < operations; done, seed = done+episodeLength, seed+1 {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					t.Parallel()
					newEpisode(t, platform, seed, &total).play(min(episodeLength, operations-done))
				})
			}
		})
	}
}

// episode is one configuration's life on one platform.
type episode struct {
	*testing.T
	testenv.Backend
	*rand.Rand
	workspace *testenv.Workspace
	trouble   trouble
	total     *tally
	config    config
	ledger    ledger
	// pace is about how long a run takes.
	pace time.Duration
}

// moment gives a time that is likely to fall within the next run.
func (e *episode) moment() time.Duration { return time.Duration(e.Float64() * float64(e.pace)) }

func newEpisode(t *testing.T, platform string, seed int, total *tally) *episode {
	e := &episode{T: t, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), total: total, pace: 2 * time.Second,
		config: config{count: 2}, ledger: ledger{ran: map[string][]string{}, readAt: map[string]int{},
			rows: map[string]string{}, lasting: map[string]instance{}}}
	e.Backend, e.trouble = troubled(e, platform)
	e.workspace = testenv.NewWorkspace(t, []string{testenv.Terraform, testenv.OpenTofu}[seed%2], append(e.Env, "TF_VAR_secret="+canary)...)
	e.config.lasts = platform == "local"
	e.config.runsCommands = e.Client.Supports(driver.FeatureExec)
	return e
}

func (e *episode) play(operations int) {
	for step := range operations {
		command, interrupt := "apply", false
		switch draw := e.IntN(10); {
		case step == 0 || draw < 2:
		case draw < 6:
			e.config.edit(e.Rand)
		case draw < 7:
			if live := e.Sandboxes(e); len(live) > 0 {
				id := live[e.IntN(len(live))].ID
				require.NoError(e, e.Client.Delete(e.Context(), id))
				delete(e.ledger.lasting, id)
			}
		case draw < 9:
			e.config.edit(e.Rand)
			command, interrupt = []string{"apply", "apply", "destroy"}[e.IntN(3)], true
		default:
			command = "destroy"
		}
		e.workspace.Configure(e.config.String())
		printed, err := e.run(command, interrupt)
		e.check(command, printed, err)
	}

	e.check("apply", e.workspace.Apply(), nil)
	e.workspace.RequireEmptyPlan()
	e.check("destroy", e.workspace.Destroy(), nil)
	if e.Client.Name() == "local" {
		e.requireLocalLeavesNothing()
	}
}

func (e *episode) run(command string, interrupt bool) (string, error) {
	var printed bytes.Buffer
	run := e.workspace.Command(command, "-auto-approve")
	run.Stdout, run.Stderr, run.SysProcAttr = &printed, &printed, &syscall.SysProcAttr{Setpgid: true}
	delay, started := e.moment(), time.Now()
	require.NoError(e, run.Start())
	calm := e.trouble(run.Process.Pid)
	if interrupt {
		defer time.AfterFunc(delay, func() { _ = syscall.Kill(-run.Process.Pid, syscall.SIGINT) }).Stop()
	}
	err := run.Wait()
	e.pace = (3*e.pace + time.Since(started)) / 4
	faults := calm()

	e.total.Lock()
	defer e.total.Unlock()
	if e.total.operations, e.total.faults = e.total.operations+1, e.total.faults+faults; err != nil {
		e.total.failed++
	}
	return printed.String(), err
}

// config is what a user edits.
type config struct {
	runsCommands, lasts             bool
	count, name, disk, run, capture int
}

func (c *config) edit(random *rand.Rand) {
	*[]*int{&c.count, &c.name, &c.disk, &c.run, &c.capture}[random.IntN(5)]++
	c.count = (c.count-1)%3 + 1
}

func (c config) String() string {
	if !c.runsCommands {
		return fmt.Sprintf("resource \"sandbox\" \"a\" {\n count = %d\n name = \"a%d\"\n image = \"debian:%d\"\n}", c.count, c.name, c.disk)
	}
	ttl := "null"
	if c.lasts {
		ttl = `count.index == 1 ? null : "none"`
	}
	return fmt.Sprintf(`
variable "secret" { ephemeral = true }
resource "sandbox_template" "a" { steps = ["echo template >> /ran"] }
resource "sandbox" "a" {
  count     = %d
  name      = "a%d"
  template  = count.index == 0 ? sandbox_template.a : null
  ttl       = %s
  variables = { DISK = %d }

  variables_wo = { TOKEN = var.secret }
  setup     = ["echo setup-$DISK >> /ran; env"]
}
resource "sandbox_exec" "a" {
  sandbox_id     = sandbox.a[0].id
  command        = "echo exec-%d >> /ran; seq 1 99; echo $TOKEN"
  capture_output = true
}
resource "sandbox_checkpoint" "a" {
  name      = "kept"
  overwrite = true
  source    = sandbox.a[0]
  triggers  = { version = %d }
}
resource "sandbox" "copy" { checkpoint = sandbox_checkpoint.a }`, c.count, c.name, ttl, c.disk, c.run, c.capture)
}
