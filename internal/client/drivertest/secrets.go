package drivertest

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

func (s suite) masking() {
	const key = "-----BEGIN KEY-----\nit's a second-canary\n-----END KEY-----\n"
	id := s.create(driver.Spec{Variables: driver.Variables{Secret: map[string]string{"TOKEN": "first-canary", "KEY": key}}})
	for _, run := range []suite{s, s.nextRun()} {
		ran, err := run.Try(id, client.Command{Argv: process.Shell(`env; echo $KEY; bash -xc ': "$TOKEN" "$KEY"'; exit 1`)})
		require.Contains(s, ran.Stdout, "TOKEN=***\n")
		require.NotContains(s, ran.Stdout+ran.Stderr+err.Error(), "canary")
	}
	if !s.Supports(driver.FeatureExecSecrets) {
		return
	}
	started := s.Run(id, client.Command{
		Argv: process.Shell(`echo "$OWN" > /saved; echo "$TOKEN $OWN"`), Detach: true,
		Variables: driver.Variables{Secret: map[string]string{"OWN": "third-canary"}},
	})
	require.Equal(s, "*** ***\n", s.nextRun().Run(id, client.Command{Session: started.Session}).Stdout)
	require.Equal(s, "***\n", s.nextRun().Sh(id, "cat /saved"), "a command's secret is masked in later commands")
	require.Equal(s, "/saved\n", s.Sh(id, "grep -rls 'third-canar[y]' /saved /tmp /dev/shm || true"), "and is kept nowhere that they can read")
}

func (s suite) references() {
	id := s.create(driver.Spec{Variables: driver.Variables{References: map[string]string{"URL": "pg://${{" + ReferenceName + "}}/app"}}})
	const script = `echo ${#URL} "$URL"; part=${URL#pg://}; echo "${part%/app}"`
	require.Equal(s, fmt.Sprint(len(ReferenceValue)+len("pg:///app"), " ***\n***\n"), s.nextRun().Sh(id, script))
}
