package emulate

import (
	"context"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/output"
)

const (
	// fingerprintsPrefix starts the names of the files that describe the secrets of commands, which no later command may read.
	fingerprintsPrefix = secretsDir + "/.sandbox-fingerprints-"
	// FingerprintsVariable describes a sandbox's own secrets, on a platform that logs what a command prints.
	FingerprintsVariable = "SANDBOX_SECRET_FINGERPRINTS"
	eachSecret           = `for name in $` + driver.SecretNamesVariable + `; do eval "value=\$$name"; `
)

// noteSecrets returns once whoever reads the sandbox's output will mask some values.
func noteSecrets(ctx context.Context, spool Spool, id string, values []string) error {
	lines := output.Fingerprints(id, values)
	if len(lines) == 0 {
		return nil
	}
	return spool.Put(ctx, id, fingerprintsPrefix+driver.RandomName(16), strings.NewReader(strings.Join(lines, "\n")+"\n"))
}

// Secrets runs a command that prints a sandbox's secret variables, and the fingerprints of its commands' secrets.
func Secrets(ctx context.Context, processes driver.Processes, id string) (driver.Secrets, error) {
	var printed strings.Builder
	err := shell(ctx, processes, id, nil, &printed, `cat `+fingerprintsPrefix+`* 2>/dev/null; `+eachSecret+`printf '\0%s' "$value"; done`)
	parts := strings.Split(printed.String(), "\x00")
	return driver.Secrets{Fingerprints: strings.Split(parts[0], "\n"), Values: parts[1:]}, err
}

// Secrets prints only fingerprints: those in FingerprintsVariable, or else ones that it makes on the spot.
func (e Exec) Secrets(ctx context.Context, id string) (driver.Secrets, error) {
	const script = `[ -z "$` + FingerprintsVariable + `" ] || { printf '%s\n' "$` + FingerprintsVariable + `"; exit; }
` + eachSecret + `value=$(printf %s "$value"); sum=$(printf %s "$1$value" | sha256sum) || exit
echo $(printf %s "$value" | wc -c) true -1 "$1" "${sum%% *}"; done`
	printed, err := e.shell(ctx, id, script, driver.RandomName(26))
	return driver.Secrets{Fingerprints: strings.Split(printed, "\n")}, transferFailed(err)
}
