//go:build linux

package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

// ledger is what the checks remember between runs.
type ledger struct {
	// ran holds each sandbox's lines of /ran.
	ran map[string][]string
	// runs counts the runs so far, and readAt holds that count at each sandbox's last reading.
	runs   int
	readAt map[string]int
	// rows holds what has been written and synced to each sandbox's /rows.
	rows map[string]string
	// lasting holds the sandboxes that state has recorded with no deadline, by ID.
	lasting map[string]instance
	// state is the file after the last run.
	state string
	// holdsCheckpoint means that a capture has succeeded, and no destroy has begun since.
	holdsCheckpoint bool
}

// instance is a resource in state.
type instance struct {
	Status     string
	Index      int `json:"index_key"`
	Attributes struct {
		ID, Command, Stdout, TTL string
		SandboxID                string `json:"sandbox_id"`
		Variables                map[string]string
	}
}

// state gives the instances of each type of resource.
func (e *episode) state() map[string][]instance {
	var state struct {
		Resources []struct {
			Type      string
			Instances []instance
		}
	}
	text, err := os.ReadFile(filepath.Join(e.workspace.Dir, "terraform.tfstate"))
	if !errors.Is(err, fs.ErrNotExist) && len(text) > 0 {
		require.NoError(e, json.Unmarshal(text, &state))
	}
	e.ledger.state = string(text)
	byType := map[string][]instance{}
	for _, resource := range state.Resources {
		byType[resource.Type] = append(byType[resource.Type], resource.Instances...)
	}
	return byType
}

func holds(instances []instance, id string) bool {
	return slices.ContainsFunc(instances, func(found instance) bool { return found.Attributes.ID == id })
}

func (e *episode) check(command, printed string, runErr error) {
	defer func() {
		if e.Failed() {
			e.Logf("%s ended with %v:\n%s", command, runErr, printed)
		}
	}()
	require.NotRegexp(e, `panic:|inconsistent|bug in the provider`, printed)
	_, errorText, _ := strings.Cut(printed, "Error: ")
	errorText = strings.Join(strings.Fields(errorText), " ")
	if e.ledger.state != "" && strings.Contains(printed, "OpenTofu to exit") &&
		strings.Contains(printed, "Unrecognized remote plugin message") && e.workspace.Read("terraform.tfstate") == "" {
		e.workspace.Write("terraform.tfstate", e.ledger.state) // OpenTofu's own fault, as the troubleshooting guide has it.
	}
	state, live := e.state(), e.Sandboxes(e)
	require.NotContains(e, printed+e.ledger.state, canary)
	live = e.checkOrphans(state, live, errorText)
	if runErr == nil {
		want := map[string]int{"destroy": 0, "apply": e.config.count + map[bool]int{true: 1}[e.config.runsCommands]}[command]
		require.Len(e, state["sandbox"], want, "a run that succeeds has done all its work")
		require.Len(e, live, want)
	}
	if e.config.runsCommands {
		e.checkCommands(state, live)
		e.checkContents(state, live, command)
		e.checkCheckpoints(state, command, errorText)
	}
}

var unanswered = regexp.MustCompile(`If a sandbox named \S+ appears|check the environment for one made at`)

// checkOrphans does what an error tells a user to do, and gives the sandboxes that remain.
func (e *episode) checkOrphans(state map[string][]instance, live []driver.Sandbox, errorText string) []driver.Sandbox {
	warnings := len(unanswered.FindAllString(errorText, -1))
	return slices.DeleteFunc(live, func(sandbox driver.Sandbox) bool {
		name, _, _ := strings.Cut(sandbox.ID, "/")
		switch {
		case holds(state["sandbox"], sandbox.ID) || holds(state["sandbox"], name):
			return false
		case e.Client.Name() == "local" && strings.Contains(errorText, "Plugin "):
			if e.endsByItself(sandbox) {
				return true
			}
			// The provider was killed between its confirmation and its answer to the CLI.
			require.NoError(e, e.Client.Delete(e.Context(), sandbox.ID))
		case e.Client.Name() == "kubernetes" && strings.Contains(errorText, "Plugin "):
			require.NotZero(e, sandbox.ExpiresAt, "what a killed provider leaves has a deadline")
			require.NoError(e, e.Client.Delete(e.Context(), sandbox.ID))
		default:
			if !strings.Contains(errorText, name) {
				warnings--
			}
			require.GreaterOrEqual(e, warnings, 0, "neither state nor an error names sandbox %s (%s)", sandbox.ID, sandbox.Name)
			require.NoError(e, e.Client.Delete(e.Context(), sandbox.ID))
		}
		e.countLeft()
		return true
	})
}

func (e *episode) countLeft() {
	e.total.Lock()
	defer e.total.Unlock()
	e.total.named++
}

// checkCommands requires each command to have run at most once in this run, and all that state claims to be true.
func (e *episode) checkCommands(state map[string][]instance, live []driver.Sandbox) {
	ran := map[string][]string{}
	e.ledger.runs++
	for _, sandbox := range live {
		if _, seen := e.ledger.readAt[sandbox.ID]; !seen {
			e.ledger.readAt[sandbox.ID] = e.ledger.runs - 1
		}
		var lines strings.Builder
		if _, err := e.Client.Exec(e.Context(), sandbox.ID, client.Command{Argv: process.Shell("cat /ran || true"), Stdout: &lines}); err != nil {
			// It may be dying still.
			require.True(e, errors.Is(err, driver.ErrNotRunning) || e.Mock == nil && errors.Is(err, driver.ErrOutcomeUnknown), err)
			continue
		}
		ran[sandbox.ID] = strings.Fields(lines.String())
	}
	for _, sandbox := range state["sandbox"] {
		id, disk := sandbox.Attributes.ID, sandbox.Attributes.Variables["DISK"]
		lines, running := ran[id]
		if !running {
			continue
		}
		count := func(prefix string, lines []string) int {
			return strings.Count(" "+strings.Join(lines, " "), " "+prefix)
		}
		require.LessOrEqual(e, count("template", lines), 1, id)
		require.LessOrEqual(e, count("setup", lines), 1, id)
		if before := e.ledger.ran[id]; disk != "" { // A copy starts with its source's lines.
			require.LessOrEqual(e, count("exec", lines), count("exec", before)+e.ledger.runs-e.ledger.readAt[id], id)
		}
		if sandbox.Status != "tainted" {
			require.Equal(e, 1, count("setup-"+disk, lines), "%s is recorded as set up, and has %q", id, lines)
		}
	}
	for _, run := range state["sandbox_exec"] {
		require.Equal(e, 100, strings.Count(run.Attributes.Stdout, "\n"), "no output is lost or doubled")
		if lines, running := ran[run.Attributes.SandboxID]; running {
			require.Contains(e, lines, strings.Fields(run.Attributes.Command)[1])
		}
	}
	for _, sandbox := range live {
		if lines, running := ran[sandbox.ID]; running {
			e.ledger.ran[sandbox.ID], e.ledger.readAt[sandbox.ID] = lines, e.ledger.runs
		}
	}
}

// checkContents requires each synced row to be there still, and a sandbox with no deadline to go only when asked.
func (e *episode) checkContents(state map[string][]instance, live []driver.Sandbox, command string) {
	for id, recorded := range e.ledger.lasting {
		asked := command == "destroy" || recorded.Index >= e.config.count || recorded.Attributes.Variables["DISK"] != fmt.Sprint(e.config.disk)
		kept := slices.ContainsFunc(live, func(sandbox driver.Sandbox) bool { return sandbox.ID == id && sandbox.Status != driver.StatusFailed })
		require.True(e, kept || asked, "sandbox %s is lost", id)
	}
	clear(e.ledger.lasting)
	for _, recorded := range state["sandbox"] {
		id := recorded.Attributes.ID
		if recorded.Status == "tainted" || !slices.ContainsFunc(live, func(sandbox driver.Sandbox) bool { return sandbox.ID == id }) {
			continue
		}
		if recorded.Attributes.TTL == "none" {
			e.ledger.lasting[id] = recorded
		}
		var printed strings.Builder
		row := fmt.Sprintln(id, e.ledger.runs)
		script := process.Shell(`grep "^$ID " /rows; printf %s "$ROW" >> /rows && sync /rows; echo "$TOKEN" >&2`)
		variables := driver.Variables{Plain: map[string]string{"ID": id, "ROW": row}}
		var secrets strings.Builder
		if _, err := e.Client.Exec(e.Context(), id, client.Command{
			Argv: script, Variables: variables, Stdout: &printed, Stderr: &secrets,
		}); err == nil {
			require.Subset(e, slices.Collect(strings.Lines(printed.String())), slices.Collect(strings.Lines(e.ledger.rows[id])),
				"a synced row is lost")
			e.ledger.rows[id] += row
		}
		require.NotContains(e, secrets.String(), canary)
	}
}

func (e *episode) checkCheckpoints(state map[string][]instance, command, errorText string) {
	found, err := e.Client.ListCheckpoints(e.Context())
	require.NoError(e, err)
	recorded := state["sandbox_checkpoint"]
	tainted := len(recorded) > 0 && recorded[0].Status == "tainted"
	if command == "destroy" || tainted {
		e.ledger.holdsCheckpoint = false
	} else if slices.ContainsFunc(found, func(checkpoint driver.Checkpoint) bool { return holds(recorded, checkpoint.ID) }) {
		e.ledger.holdsCheckpoint = true
	}
	require.False(e, e.ledger.holdsCheckpoint && len(found) == 0, "the checkpoint is lost")
	for _, checkpoint := range found {
		if holds(recorded, checkpoint.ID) || len(found) == 1 && e.ledger.holdsCheckpoint {
			continue // The second is a capture whose reply was lost. It has the name, so the next apply replaces it.
		}
		named := regexp.MustCompile(fmt.Sprintf(`%s|[Cc]heckpoint "kept"|snapshot named kept|snapshot of sandbox \S+ could be `+
			`found|Plugin |supervisor stopped`, checkpoint.ID))
		require.Regexp(e, named, errorText, "neither state nor an error names checkpoint %s", checkpoint.ID)
		require.NoError(e, e.Client.DeleteCheckpoint(e.Context(), checkpoint.Ref()))
		e.countLeft()
	}
}
