// Package reference reads variable references: "Service.VAR", or text that holds "${{Service.VAR}}".
package reference

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Opener starts a reference inside text.
const Opener = "${{"

const namePattern = `[A-Za-z0-9][A-Za-z0-9_ -]*\.[A-Za-z_][A-Za-z0-9_]*`

var (
	bare         = regexp.MustCompile(`^` + namePattern + `$`)
	embedded     = regexp.MustCompile(`\$\{\{ *(` + namePattern + `) *\}\}`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// CheckVariableName refuses a name that a shell would drop or could not read.
func CheckVariableName(name string) error {
	if !variableName.MatchString(name) {
		return fmt.Errorf("%q is not a variable name: use letters, digits and underscores, and do not start with a digit", name)
	}
	return nil
}

// BareService gives the service that a bare reference names.
func BareService(text string) (string, bool) {
	service, _, _ := strings.Cut(text, ".")
	return service, bare.MatchString(text)
}

// Braced writes a bare reference in braces, and leaves other text alone.
func Braced(text string) string {
	if bare.MatchString(text) {
		return Opener + text + "}}"
	}
	return text
}

// Check refuses text with no reference or a malformed one. Its errors never quote the text.
func Check(text string) error {
	text = Braced(text)
	switch opened := strings.Count(text, Opener); {
	case opened == 0:
		return errors.New(`this is not a reference: write "Service.VAR", "shared.VAR" or text that holds "$${{Service.VAR}}"; ` +
			`literal text belongs in variables`)
	case opened != len(embedded.FindAllStringIndex(text, -1)):
		return errors.New(`a "${{" here is not followed by "Service.VAR}}" or "shared.VAR}}"`)
	}
	return nil
}

// Names lists what the text refers to, as "Service.VAR".
func Names(text string) []string {
	var names []string
	for _, match := range embedded.FindAllStringSubmatch(Braced(text), -1) {
		names = append(names, match[1])
	}
	return names
}

// Resolve replaces each reference with its value, once: a value is never read for references.
func Resolve(text string, values map[string]string) string {
	return embedded.ReplaceAllStringFunc(Braced(text), func(match string) string {
		return values[embedded.FindStringSubmatch(match)[1]]
	})
}
