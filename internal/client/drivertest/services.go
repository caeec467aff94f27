package drivertest

import (
	"context"
	"fmt"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

// Listener returns a server that starts to listen on a port after a while, and answers each connection with a file.
func Listener(port int, file string) []string {
	return []string{"perl", "-MIO::Socket::INET", "-e", fmt.Sprintf(`open F, "<%s"; $text = <F>; select undef, undef, undef, 0.3;
$s = IO::Socket::INET->new(LocalPort => %d, Listen => 50, ReuseAddr => 1) or die; $SIG{PIPE} = "IGNORE";
while ($c = $s->accept) { print $c $text; close $c }`, file, port)}
}

// Ask returns a shell command that prints what a server at an address answers.
func Ask(address string) string {
	return `perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(PeerAddr => shift, Timeout => 20) or die $@; print <$s>' ` + address
}

func (s suite) readyPort() {
	id := s.create(driver.Spec{Services: []driver.Service{
		{Name: "server", Argv: Listener(8080, "/etc/passwd"), ReadyPort: 8080},
		{Name: "client", Argv: process.Shell(Ask("localhost:8080") + " > /answer && exec sleep 1000"), ReadyCommand: "test -s /answer"},
	}})
	require.Contains(s, s.Sh(id, "cat /answer"), "root:")
}

func (s suite) restartPolicy() {
	service := func(name string, policy driver.RestartPolicy, code int) driver.Service {
		return driver.Service{Name: name, Restart: policy, Argv: process.Shell(fmt.Sprintf(
			"echo >> /runs-%s; until rm /end-%[1]s 2>/dev/null; do sleep 0.02; done; exit %d", name, code))}
	}
	id := s.create(driver.Spec{Services: []driver.Service{
		service("a", "", 1), service("b", driver.RestartOnFailure, 0), service("c", driver.RestartOnFailure, 1),
		service("d", driver.RestartAlways, 0),
	}})
	for _, want := range []string{"1 1 2 2\n", "1 1 3 3\n"} {
		s.Sh(id, "touch /end-a /end-b /end-c /end-d")
		require.Eventually(s, func() bool { return s.Sh(id, "echo $(for f in /runs-*; do wc -l < $f; done)") == want }, patience, tick)
	}
}

func (s suite) imageCommand() {
	const script = "echo ran > /tmp/ran; exec sleep 1000"
	sandbox, facts := s.inspect(driver.Spec{
		Boot: driver.Boot{Kind: driver.BootImage, Image: s.Image}, Services: []driver.Service{{Name: "own", Args: []string{script}}},
	})
	if sandbox.ImageCommand == nil {
		require.Contains(s, [][]string{{script}, {"/bin/sh", "-c", script}}, facts.MainArgv)
	} else {
		require.Equal(s, "ran\n", s.Sh(sandbox.ID, "cat /tmp/ran"))
	}
}

func (s suite) localImage() {
	digest, err := s.ImageDigest(s.Context(), s.LocalImage)
	require.NoError(s, err)
	sandbox := s.createSandbox(driver.Spec{Boot: driver.Boot{Kind: driver.BootImage, Image: s.LocalImage, ImageDigest: digest}})
	require.Regexp(s, "^sha256:[0-9a-f]{64}$", digest)
	require.Equal(s, digest, sandbox.ImageDigest)
	require.Equal(s, "image\n", s.Sh(sandbox.ID, "test -e /usr/bin/perl || echo image"))
	_, err = s.ImageDigest(s.Context(), s.LocalImage+"-missing")
	require.ErrorIs(s, err, driver.ErrNotFound)
}

func (s suite) users() {
	_, err := s.tryCreate(driver.Spec{User: "nobody-at-all", Setup: []string{"true"}})
	require.ErrorContains(s, err, `no user or group "nobody-at-all"`)
	if s.OnlyRoot {
		_, err = s.tryCreate(driver.Spec{User: "nobody"})
		require.ErrorContains(s, err, "/etc/subuid")
		return
	}
	recipe := driver.Recipe{
		Files: []driver.File{{Path: "/why", Content: driver.RandomName(8)}},
		Steps: []string{"echo ann:x:1500:1501::/home/ann:/bin/sh >> /etc/passwd\necho crew:x:1600:ann >> /etc/group\n" +
			"mkdir -p /home/ann && chown 1500 /home/ann"},
	}
	s.Cleanup(func() { require.NoError(s, s.ForgetTemplate(context.Background(), recipe, nil)) })
	const script = "#!/bin/sh\necho $(id -u) $(id -G) $HOME $PWD"
	spec := driver.Spec{
		Boot: driver.Boot{Kind: driver.BootTemplate, Template: recipe}, User: "ann", Workdir: "/work", Setup: []string{"id -u > by-setup"},
		Files: []driver.File{{Path: "/new/dir/mine", Content: "a"}, {Path: "/work/theirs", Content: "b", Owner: "1234:crew"}},
		Services: []driver.Service{
			{Name: "a", Argv: process.Shell("id -u > /tmp/a; exec sleep 1000"), ReadyCommand: "test -s /tmp/a"},
			{Name: "b", Argv: process.Shell("id -u > /tmp/b; exec sleep 1000"), ReadyCommand: "test -s /tmp/b", User: "nobody"},
		},
	}
	if s.OneUser {
		spec.Files, spec.Services = spec.Files[:1], spec.Services[:1]
		id := s.create(spec)
		require.Equal(s, "1500 1501 1600 /home/ann /work\n", s.Run(id, client.Command{Argv: process.Script(script)}).Stdout)
		require.Equal(s, "1500\n1500\n1500\n1500\n", s.Sh(id, "cat by-setup /tmp/a; stat -c %u /work /new/dir/mine"))
		_, err := s.Try(id, client.Command{Argv: []string{"true"}, User: "root"})
		require.ErrorContains(s, err, "runs only as that user")
		return
	}
	id := s.create(spec)
	as := func(user string) string {
		return s.nextRun().Run(id, client.Command{Argv: process.Script(script), User: user}).Stdout
	}
	require.Equal(s, "0 0 /root /work\n", as("root"))
	require.Equal(s, "1500 1501 1600 /home/ann /work\n", as(""))
	require.Equal(s, "4000 4001 / /work\n", as("4000:4001"))
	require.Equal(s, "1500\n1500\n65534\n1500:1501\n1500:1501\n1500:1501\n1234:1600\n",
		s.Sh(id, "cat by-setup /tmp/a /tmp/b; stat -c %u:%g /work /new /new/dir/mine theirs"))
}
