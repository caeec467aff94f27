package drivertest

import (
	"context"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

const (
	patience = 30 * time.Second
	tick     = 100 * time.Millisecond
)

func (s suite) commands() {
	const secret = " a 'secret' \"with\" $HOME `id` \\n\r\n* "
	id := s.create(driver.Spec{
		Workdir:   "/new dir/it's $here",
		Variables: driver.Variables{Plain: map[string]string{"PLAIN": AwkwardText, "EMPTY": ""}, Secret: map[string]string{"SECRET": secret}},
	})
	require.Equal(s, "/new dir/it's $here\n", s.Sh(id, "pwd"))
	require.Equal(s, AwkwardText+"||"+strings.ToUpper(secret),
		s.Sh(id, `printf '%s|%s|' "$PLAIN" "${EMPTY-unset}"; printf %s "$SECRET" | tr a-z A-Z`))

	withReference := AwkwardText + "${{Postgres.URL}}"
	require.Equal(s, withReference+"||", s.Run(id, client.Command{Argv: []string{"printf", "%s|", withReference, ""}}).Stdout)
	require.Equal(s, withReference+"/tmp\n", s.Run(id, client.Command{
		Argv: process.Shell(`printf %s "$PLAIN"; pwd`), Workdir: "/tmp",
		Variables: driver.Variables{Plain: map[string]string{"PLAIN": withReference}},
	}).Stdout)
	require.Equal(s, "1234\n", s.Run(id, client.Command{
		Argv: []string{"printenv", "UID"}, Variables: driver.Variables{Plain: map[string]string{"UID": "1234"}},
	}).Stdout)
	input := strings.Repeat(AwkwardText+"\x00\xff", 3000)
	//nolint:testifylint // Too long to print.
	require.True(s, input == s.Run(id, client.Command{Argv: []string{"cat"}, Stdin: input}).Stdout, "stdin must come back whole")
	require.Empty(s, s.Sh(id, "cat"), "with no stdin, reading ends at once")
	s.Run(id, client.Command{Argv: []string{"true"}, Stdin: input})
	long := strings.Repeat("0123456789'", 9000)
	require.Len(s, s.Run(id, client.Command{Argv: []string{"printf", "%s", long}}).Stdout, len(long))

	var numbers strings.Builder
	for number := 1; number <= 900_000; number++ {
		numbers.WriteString(strconv.Itoa(number) + "\n")
	}
	//nolint:testifylint // Too long to print.
	require.True(s, numbers.String() == s.Sh(id, "seq 1 900000"), "6 MB of output must arrive whole")

	ran, err := s.Try(id, client.Command{Argv: process.Shell("echo out; echo err >&2; exit 3")})
	var exited *process.ExitError
	require.ErrorAs(s, err, &exited)
	require.Equal(s, []any{3, "out\n", "err\n"}, []any{exited.Code, ran.Stdout, ran.Stderr})
	require.Contains(s, exited.Output, "err")
	for _, code := range []int{124, 137, 255} {
		require.Equal(s, code, s.Run(id, client.Command{Argv: process.Shell("exit " + strconv.Itoa(code)), AllowedExitCodes: []int{code}}).Code)
	}
	require.Contains(s, s.Run(id, client.Command{Argv: []string{"no-such-program"}, AllowedExitCodes: []int{127}}).Stderr, "not found")
	_, err = s.Try(id, client.Command{Argv: []string{"true"}, Workdir: "/missing"})
	require.ErrorContains(s, err, "/missing")

	require.Equal(s, "started\n", s.Run(id, client.Command{Argv: process.Shell("sleep 300 & echo started"), Timeout: patience}).Stdout,
		"a process left in the background must not hold the command up")

	if s.Supports(driver.FeatureExecSecrets) {
		secret := driver.Variables{Secret: map[string]string{"TOKEN": "hunter2-canary"}}
		require.Equal(s, "a *** b 14\n", s.Run(id, client.Command{Argv: process.Shell(`echo "a $TOKEN b ${#TOKEN}"`), Variables: secret}).Stdout)
	}
}

// countProcesses counts those whose arguments hold a number, which must not appear whole in the counting command.
func countProcesses(marker string) string {
	return `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -c '^` + marker[:1] + `[` +
		marker[1:2] + `]` + marker[2:] + `$' || true`
}

func (s suite) stopping() {
	id := s.create(driver.Spec{Setup: []string{"setsid sleep 7000 >/dev/null 2>&1 &"}})
	// The leader obeys TERM. Its descendants ignore it, or leave its group, its session, its environment and its tree.
	const escapes = `(trap '' TERM; exec sleep 7001) & (env -i setsid sh -c "trap '' TERM; sleep 7001 &" &); timeout 99 sleep 7001 & `
	ran, err := s.Try(id, client.Command{Argv: process.Shell(escapes + `echo begun; sleep 7001`), Timeout: time.Second})
	var timedOut *process.TimeoutError
	require.ErrorAs(s, err, &timedOut)
	require.Equal(s, "begun\n", ran.Stdout)
	require.Equal(s, "0\n1\n", s.Sh(id, countProcesses("7001"))+s.Sh(id, countProcesses("7000")),
		"all that it started is gone, and nothing else")

	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := s.Exec(ctx, id, client.Command{Argv: process.Shell("sleep 7002 & sleep 7002")})
		ended <- err
	}()
	require.Eventually(s, func() bool { return s.Sh(id, countProcesses("7002")) == "2\n" }, patience, tick)
	cancel()
	require.ErrorIs(s, <-ended, context.Canceled)
	require.Eventually(s, func() bool { return s.Sh(id, countProcesses("7002")) == "0\n" }, patience, tick)

	go func() {
		_, err := s.Exec(s.Context(), id, client.Command{
			Argv: []string{"sleep", "7003"}, Downloads: []client.Download{{Path: "/etc", Destination: s.TempDir()}},
		})
		ended <- err
	}()
	require.Eventually(s, func() bool { return s.Sh(id, countProcesses("7003")) != "0\n" }, patience, tick)
	require.NoError(s, s.Delete(s.Context(), id))
	err = <-ended
	require.Error(s, err, "a command whose sandbox goes must not succeed")
	require.NotErrorIs(s, err, driver.ErrNotRunning, "nor read as one that never ran")
}

func (s suite) sessions() {
	id := s.create(driver.Spec{})
	started := s.Run(id, client.Command{
		Argv:  process.Shell("echo ran >> /runs; cat; until [ -e /go ]; do sleep 0.05; done; echo late >&2; exit 4"),
		Stdin: "early\n", Detach: true,
	})
	require.NotEmpty(s, started.Session)
	s.Sh(id, "touch /go")
	for range 2 {
		followed := s.Run(id, client.Command{Session: started.Session, AllowedExitCodes: []int{4}})
		require.Equal(s, []any{4, "early\n", "late\n"}, []any{followed.Code, followed.Stdout, followed.Stderr})
	}
	require.Equal(s, "ran\n", s.Sh(id, "cat /runs"))

	_, err := s.Try(id, client.Command{Session: "exec-unknown"})
	require.ErrorContains(s, err, "has no session")
}

func (s suite) scripts() {
	id := s.create(driver.Spec{Workdir: "/app", Setup: []string{
		"\uFEFFecho one > log\r\nif true; then\r\n  echo two >> log\r\nfi\r\n",
		"#!/usr/bin/env perl\r\nopen my $log, '>>', 'log';\r\nprint $log \"perl\\n\";\r\n",
	}})
	require.Equal(s, "one\ntwo\nperl\n", s.Sh(id, "cat log"))
	require.Equal(s, "input\n", s.Run(id, client.Command{Argv: process.Script("#!/bin/bash\n[[ -d /etc ]] && cat"), Stdin: "input\n"}).Stdout)

	hidden := "false && echo installed\necho done # " + driver.RandomName(8)
	_, err := s.tryCreate(driver.Spec{Setup: []string{hidden}})
	require.ErrorAs(s, err, new(*process.ExitError))
	require.NotContains(s, err.Error(), "installed", "a step's text may hold a sensitive value")
	if s.Supports(driver.FeatureTemplate) {
		require.Error(s, s.BuildTemplate(s.Context(), driver.Recipe{Steps: []string{hidden}}))
	}
}

func (s suite) services() {
	if !s.Supports(driver.FeatureExec) {
		argv := []string{"sleep", "600"}
		_, facts := s.inspect(driver.Spec{Services: []driver.Service{{Name: "main", Argv: argv}}})
		require.Equal(s, argv, facts.MainArgv)
		return
	}
	spec := driver.Spec{Variables: driver.Variables{Secret: map[string]string{"TOKEN": "hunter2\n"}}, Services: []driver.Service{
		{Name: "slow", Argv: process.Shell("echo starting $TOKEN; echo $$ > /pid; sleep 0.3; echo up >> /ups; exec sleep 600"),
			ReadyCommand: `[ "$(cat /proc/$(cat /pid)/cmdline | tr '\0' ' ')" = "sleep 600 " ]`},
		{Name: "slow-2", Argv: []string{"sleep", "601"}},
	}}
	id := s.create(spec)
	require.Equal(s, "up\n", s.Sh(id, "cat /ups"), "create returns only once the service is ready")
	session, logs, err := s.Logs(s.Context(), id, "slow")
	require.NoError(s, err)
	require.Equal(s, []any{true, "starting ***\n"}, []any{session.Running, logs})

	s.Sh(id, "kill $(cat /pid)")
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		session, _, err := s.Logs(s.Context(), id, "slow")
		assert.NoError(t, err)
		assert.False(t, session.Running)
	}, patience, tick)
	if s.Supports(driver.FeatureServiceStatus) {
		require.EventuallyWithT(s, func(t *assert.CollectT) { // A cluster learns of it from its next probe.
			sandbox, err := s.nextRun().Refresh(s.Context(), id, client.Expectation{Services: []string{"slow", "slow-2"}})
			assert.NoError(t, err)
			assert.Equal(t, driver.StatusDegraded, sandbox.Status)
		}, patience, tick)
	}
	s.Resume(id, spec)
	require.Equal(s, "up\nup\n", s.Sh(id, "cat /ups"))
	require.Equal(s, "1\n", s.Sh(id, countProcesses("601")), "a live service is not started twice")

	sandbox, err := s.tryCreate(driver.Spec{
		Services: []driver.Service{{Name: "broken", Argv: process.Shell("echo cannot bind; exit 9"), ReadyCommand: "false"}},
	})
	require.NotEmpty(s, sandbox.ID)
	require.ErrorContains(s, err, "code 9")
	require.ErrorContains(s, err, "cannot bind")
}

// EchoServer answers each connection to a port with all that it was sent, once that has ended.
func EchoServer(port int) driver.Service {
	const program = `use IO::Socket::INET; $SIG{CHLD} = "IGNORE";
my $server = IO::Socket::INET->new(LocalPort => $ARGV[0], Listen => 50, ReuseAddr => 1) or die;
open(my $up, ">", "/up-$ARGV[0]");
while (1) { my $peer = $server->accept or next; if (!fork) { local $/; print $peer scalar <$peer>; exit } }`
	return driver.Service{
		Name: "echo-" + strconv.Itoa(port), Argv: []string{"perl", "-e", program, strconv.Itoa(port)},
		ReadyCommand: "test -e /up-" + strconv.Itoa(port),
	}
}

// Echo sends text to an EchoServer, and gives its answer.
func Echo(address, text string) (string, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, text)
	_ = conn.(*net.TCPConn).CloseWrite() //nolint:forcetypeassert // It was dialled as TCP.
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func (s suite) tunnel() {
	id := s.create(driver.Spec{Services: []driver.Service{EchoServer(5432)}})
	forward, err := s.Tunnel(s.Context(), id, 5432, 0)
	require.NoError(s, err)
	long := strings.Repeat(AwkwardText, 20_000)
	for _, text := range []string{"first", long} {
		answer, err := Echo(forward.Address(), text)
		require.NoError(s, err)
		require.Len(s, answer, len(text))
	}
	_, err = s.Tunnel(s.Context(), id, 5432, forward.Port())
	require.ErrorContains(s, err, "is in use")
	forward.Close()
	_, err = Echo(forward.Address(), "")
	require.Error(s, err)
}
