// Package dotenv reads .env text. The libraries for it expand "$", which must stay text here.
package dotenv

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform-provider-sandbox/internal/formats/reference"
)

// MaxSize is the largest text that Parse takes.
const MaxSize = 1 << 20

// File is a .env file's variables, apart from its references.
type File struct {
	Variables  map[string]string
	References map[string]string
}

var (
	lineEnds      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	exportPrefix  = regexp.MustCompile(`^(?i:export)\s+`)
	inlineComment = regexp.MustCompile(`\s#.*`)
)

// Parse reads NAME=VALUE lines; the last value of a name wins. A bare "Service.VAR" is a
// reference only for the services given. Errors give a line number and never a value.
func Parse(text string, services []string) (File, error) {
	if len(text) > MaxSize {
		return File{}, errors.New("the text is over 1 MiB: send large values with a file block")
	}
	if strings.ContainsRune(text, 0) {
		return File{}, errors.New("the text holds NUL bytes, as UTF-16 does: save the file as UTF-8")
	}
	file := File{Variables: map[string]string{}, References: map[string]string{}}
	lines := strings.Split(lineEnds.Replace(text), "\n")
	for index := 0; index < len(lines); index++ {
		line := strings.TrimLeftFunc(lines[index], isBlank)
		if line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, "=")
		name = exportPrefix.ReplaceAllString(strings.TrimSpace(name), "")
		if !found || reference.CheckVariableName(name) != nil {
			return File{},
				fmt.Errorf("line %d is not NAME=VALUE, with a name of letters, digits and underscores; quote a value that spans lines", index+1)
		}
		value, extraLines, err := readValue(value, lines[index+1:])
		if err == nil {
			err = file.set(name, value, services)
		}
		if err != nil {
			return File{}, fmt.Errorf("line %d (%s): %w", index+1, name, err)
		}
		index += extraLines
	}
	return file, nil
}

// A byte order mark can start any line of files that were joined together.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func (f File) set(name, value string, services []string) error {
	delete(f.Variables, name)
	delete(f.References, name)
	service, bare := reference.BareService(value)
	if strings.Contains(value, reference.Opener) || bare && slices.Contains(services, service) {
		f.References[name] = value
		return reference.Check(value)
	}
	f.Variables[name] = value
	return nil
}

// readValue also gives how many of the following lines a quoted value took.
func readValue(rest string, following []string) (string, int, error) {
	line := strings.TrimLeftFunc(rest, unicode.IsSpace)
	if line == "" || line[0] != '"' && line[0] != '\'' {
		return strings.TrimSpace(inlineComment.ReplaceAllString(rest, "")), 0, nil
	}
	quote, line := line[0], line[1:]
	var value strings.Builder
	for taken := 0; ; taken++ {
		end, stray := closingQuote(line, quote)
		if end >= 0 && (taken == 0 || !stray) {
			return value.String() + line[:end], taken, nil
		}
		// A stray quote most likely opens a later value, which must not be swallowed.
		if stray || taken == len(following) {
			return "", 0, fmt.Errorf("the value opens with %c and does not end with it: close the quote, and put only a comment after it", quote)
		}
		value.WriteString(line + "\n")
		line = following[taken]
	}
}

// closingQuote finds the quote that only a comment follows, and tells whether another came first.
func closingQuote(line string, quote byte) (end int, stray bool) {
	for index := range len(line) {
		if line[index] != quote {
			continue
		}
		after := strings.TrimLeftFunc(line[index+1:], unicode.IsSpace)
		escaped := index > 0 && line[index-1] == '\\'
		if after == "" || after[0] == '#' && line[index+1] != '#' && !escaped {
			return index, stray
		}
		stray = stray || !escaped
	}
	return -1, stray
}
