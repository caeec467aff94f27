package drivertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/files"
)

// source writes some files, by their paths, and returns a block that sends them to /app. "->" starts the target of a link.
func (s suite) source(contents map[string]string) []driver.File {
	entry := driver.File{Path: "/app", Source: s.TempDir()}
	for name, content := range contents {
		local := filepath.Join(entry.Source, name)
		require.NoError(s, os.MkdirAll(filepath.Dir(local), 0o755))
		if target, link := strings.CutPrefix(content, "->"); link {
			require.NoError(s, os.Symlink(target, local))
		} else {
			require.NoError(s, os.WriteFile(local, []byte(content+"\n"), 0o644))
		}
	}
	var err error
	entry.SourceHash, err = files.Hash(entry)
	require.NoError(s, err)
	return []driver.File{entry}
}

const (
	listTree = `cd /app; find . -mindepth 1 | sort | while read -r name; do
echo "$name" $(readlink "$name" || cat "$name" 2>/dev/null); done`
	serviceScript = `trap 'echo stop %[1]s >> /log; exit' TERM; ! grep -qs broken /app/code || { echo cannot load; exit 3; }
echo "start %[1]s $(cat /app/code) $MODE ${#TOKEN}" >> /log; touch /up-%[1]s; sleep 1000 & wait`
)

func loggedService(name string) driver.Service {
	return driver.Service{Name: name, Argv: process.Shell(fmt.Sprintf(serviceScript, name)), ReadyCommand: "rm /up-" + name}
}

func (s suite) firstVersion() *Deployed {
	spec := driver.Spec{
		Files: s.source(map[string]string{
			"code": "one", "same": "same", "gone/it's a file": "x", "kept/old": "x", "to-dir": "x", "to-file/inner": "x", "link": "->same",
		}),
		Variables: driver.Variables{Plain: map[string]string{"MODE": "old", "DROPPED": "1"}, Secret: map[string]string{"TOKEN": "canary-old"}},
		Setup:     []string{"echo made > /app/kept/made; echo $TOKEN > /saved"},
		Services:  []driver.Service{loggedService("a"), loggedService("b")},
		Redeploy:  &driver.Redeploy{Steps: []string{`echo "step $(cat /app/code) $MODE" >> /log`}},
	}
	return &Deployed{ID: s.create(spec), Spec: spec}
}

// deploy changes the files and variables, and the secret where the platform can.
func (s suite) deploy(sandbox *Deployed, code string, steps ...string) error {
	parts, secret := client.PartContents, sandbox.Spec.Variables.Secret
	if s.Capabilities(driver.BootDefault).ChangesInPlace(driver.FeatureSecrets) {
		parts, secret = parts|client.PartSecrets, map[string]string{"TOKEN": "canary-rotated"}
	}
	_, err := s.nextRun().Change(s.Context(), sandbox, parts, func(spec *driver.Spec) {
		spec.Files = s.source(map[string]string{
			"code": code, "same": "same", "new/deep/file": "x", "to-dir/inner": "x", "to-file": "x", "link": "->code",
		})
		spec.Variables = driver.Variables{Plain: map[string]string{"MODE": "new"}, Secret: secret}
		spec.Redeploy = &driver.Redeploy{Steps: append(steps, spec.Redeploy.Steps...)}
	})
	return err
}

func (s suite) redeploy() {
	sandbox := s.firstVersion()
	s.Sh(sandbox.ID, "echo edited > /app/same; : > /log")
	require.NoError(s, s.deploy(sandbox, "two"))
	require.Equal(s, "./code two\n./kept\n./kept/made made\n./link code\n./new\n./new/deep\n./new/deep/file x\n./same edited\n"+
		"./to-dir\n./to-dir/inner x\n./to-file x\n", s.Sh(sandbox.ID, listTree))
	require.Equal(s, fmt.Sprintf("step two new\nstop b\nstop a\nstart a two new %d\nstart b two new %[1]d\n",
		len(sandbox.Spec.Variables.Secret["TOKEN"])),
		s.Sh(sandbox.ID, "cat /log"))
	require.Equal(s, "unset *** ***\n", s.nextRun().Sh(sandbox.ID, `echo ${DROPPED-unset} $TOKEN $(cat /saved)`))
}

func (s suite) originals() {
	spec := driver.Spec{Redeploy: &driver.Redeploy{}}
	sandbox := &Deployed{ID: s.create(spec), Spec: spec}
	const look = "cat /etc/passwd; stat -c %a /etc/passwd"
	before := s.Sh(sandbox.ID, look)
	for _, override := range [][]driver.File{
		{{Path: "/etc/passwd", Content: "root:x:0:0:one:/root:/bin/sh\n"}}, {{Path: "/etc/passwd", Content: "root:x:0:0:two:/root:/bin/sh\n"}},
		nil,
	} {
		_, err := s.Change(s.Context(), sandbox, client.PartContents, func(spec *driver.Spec) { spec.Files = override })
		require.NoError(s, err)
		require.Equal(s, override == nil, before == s.Sh(sandbox.ID, look))
	}
}

func (s suite) rollback() {
	sandbox := s.firstVersion()
	const look = listTree + `; stat -c '%a %u' code; echo $MODE $DROPPED ${#TOKEN}`
	s.Sh(sandbox.ID, "chmod 640 /app/code; : > /log")
	before := s.Sh(sandbox.ID, look)

	err := s.deploy(sandbox, "two", "echo no such table; exit 4")
	require.ErrorContains(s, err, "no such table")
	require.Equal(s, before, s.nextRun().Sh(sandbox.ID, look))
	require.Empty(s, s.Sh(sandbox.ID, "cat /log"), "a step that fails stops no service")

	err = s.deploy(sandbox, "broken")
	require.ErrorContains(s, err, "cannot load")
	require.ErrorContains(s, err, "The previous version is back")
	require.Equal(s, before, s.nextRun().Sh(sandbox.ID, look))
	require.Equal(s, "step broken new\nstop b\nstop a\nstart a one old 10\nstart b one old 10\n", s.Sh(sandbox.ID, "cat /log"))

	require.NoError(s, s.deploy(sandbox, "two"))
	require.Contains(s, s.Sh(sandbox.ID, "tail -n 1 /log"), "start b two new")
}

func (s suite) servicesInPlace() {
	sandbox := s.firstVersion()
	change := func(services ...driver.Service) error {
		s.Sh(sandbox.ID, ": > /log")
		_, err := s.nextRun().Change(s.Context(), sandbox, client.PartServices, func(spec *driver.Spec) { spec.Services = services })
		return err
	}
	require.NoError(s, change(loggedService("a"), loggedService("c")))
	require.Equal(s, "stop b\nstart c one old 10\n", s.Sh(sandbox.ID, "cat /log"), "the service that is as it was goes on")
	require.Error(s, change(loggedService("a"), loggedService("d"), driver.Service{Name: "c", Argv: []string{"false"}}))
	require.Equal(s, "stop c\nstart d one old 10\nstop d\nstart c one old 10\n", s.Sh(sandbox.ID, "cat /log"))
}

func (s suite) settingsInPlace() {
	spec := driver.Spec{Network: driver.Network{Private: s.Supports(driver.FeaturePrivateNetwork), Ports: []driver.Port{{Number: 8080}}}}
	first, _ := s.inspect(spec)
	require.Equal(s, first.URLs[8080]+"\n", s.nextRun().Sh(first.ID, "echo $SANDBOX_URL_8080"))
	capabilities, sandbox := s.Capabilities(driver.BootDefault), &Deployed{ID: first.ID, Spec: spec}
	change := func(edit func(*driver.Spec)) (client.Outcome, Facts) {
		outcome, err := s.Change(s.Context(), sandbox, client.PartSettings, edit)
		require.NoError(s, err)
		return outcome, s.Inspect(sandbox.ID)
	}
	if capabilities.ChangesInPlace(driver.FeaturePublicPort) {
		both, _ := change(func(spec *driver.Spec) { spec.Network.Ports = []driver.Port{{Number: 9090}, {Number: 8080}} })
		require.Equal(s, first.URLs[8080], both.URLs[8080])
		last, facts := change(func(spec *driver.Spec) { spec.Network.Ports = spec.Network.Ports[:1] })
		require.Equal(s, []int{9090}, facts.Ports)
		require.Equal(s, "unset "+last.URLs[9090]+"\n", s.Sh(first.ID, "echo ${SANDBOX_URL_8080-unset} $SANDBOX_URL_9090"))
	}
	if capabilities.ChangesInPlace(driver.FeatureAllowedEgress) {
		_, facts := change(func(spec *driver.Spec) { spec.Network.AllowedEgress = []string{"example.com"} })
		require.Equal(s, []string{"example.com"}, facts.Egress)
	}
	if capabilities.ChangesInPlace(driver.FeatureIdleTimeout) && capabilities.ChangesInPlace(driver.FeatureStop) {
		change(func(spec *driver.Spec) {
			spec.Lifetime = driver.Lifetime{IdleTimeout: s.ShortTTL, OnExpiry: driver.ExpiryStop}
		})
		require.Equal(s, driver.StatusStopped, s.awaitEnd(first.ID))
	}
}

func (s suite) templateFiles() {
	build := func(lock string) string {
		recipe := driver.Recipe{Workdir: "/app", Files: s.source(map[string]string{"lock": lock}), Steps: []string{"cp lock installed"}}
		s.Cleanup(func() { require.NoError(s, s.ForgetTemplate(context.Background(), recipe, nil)) })
		return s.Sh(s.create(driver.Spec{Boot: driver.Boot{Kind: driver.BootTemplate, Template: recipe}}), "cat installed")
	}
	require.Equal(s, "one\ntwo\n", build("one")+build("two"))
}
