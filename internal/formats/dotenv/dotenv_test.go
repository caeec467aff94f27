package dotenv_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/formats/dotenv"
	"terraform-provider-sandbox/internal/formats/reference"
)

const sample = `# settings
export PLAIN = two words # a comment
HASH=a#b
EMPTY=
ONLY_COMMENT= # nothing
DOLLAR=$HOME ${X}
QUOTED="a # b" # it's "fine"
SINGLE='x\n'
JSON="{"a": "#fff"}"
WINDOWS="C:\dir\"
KEY="line one

# not a comment
last"
FILE=README.MD
TWICE=${{shared.FIRST}}
TWICE=last

BARE=Postgres.DATABASE_URL
INSIDE=https://${{ web.HOST }}/
`

func TestParseHoweverTheFileWasSaved(t *testing.T) {
	want := dotenv.File{
		Variables: map[string]string{
			"PLAIN": "two words", "HASH": "a#b", "EMPTY": "", "ONLY_COMMENT": "", "DOLLAR": "$HOME ${X}", "QUOTED": "a # b", "SINGLE": `x\n`,
			"JSON": `{"a": "#fff"}`, "WINDOWS": `C:\dir\`, "KEY": "line one\n\n# not a comment\nlast", "FILE": "README.MD", "TWICE": "last",
		},
		References: map[string]string{"BARE": "Postgres.DATABASE_URL", "INSIDE": "https://${{ web.HOST }}/"},
	}
	for name, text := range map[string]string{
		"clean": sample, "BOM": "\uFEFF" + sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "CR": strings.ReplaceAll(sample, "\n", "\r"),
		"no last line end": strings.TrimSpace(sample), "blank lines": "\n \t\n" + sample + "\n\n",
	} {
		got, err := dotenv.Parse(text, []string{"Postgres"})
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestErrorsGiveTheLineAndNeverTheValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nhunter2":                        "line 2 is not NAME=VALUE",
		"hunter2+/abc==":                      "line 1 is not NAME=VALUE",
		"A=\"hunter2\nB=1":                    "line 1 (A): the value opens with \"",
		"A=\"hunter2\nB=\"swallowed\"":        "line 1 (A): the value opens with \"",
		"\nA=hunter2${{":                      "line 2 (A)",
		"A\x00=\x00":                          "UTF-8",
		strings.Repeat("A=hunter2\n", 200000): "over 1 MiB",
	} {
		_, err := dotenv.Parse(text, nil)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestQuotedValuesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.StringMatching(`[A-Z_][A-Z0-9_]{0,5}`), rapid.StringMatching(`[a-z "#=$\n\té]{0,12}`)).Draw(t, "variables")
		var text strings.Builder
		for name, value := range want {
			text.WriteString(name + "='" + value + "' # comment\n")
		}
		got, err := dotenv.Parse(text.String(), nil)
		require.NoError(t, err)
		require.Equal(t, want, got.Variables)
	})
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		file, _ := dotenv.Parse(text, []string{"Postgres"})
		for name, value := range file.Variables {
			require.NoError(t, reference.CheckVariableName(name))
			require.NotContains(t, value, reference.Opener)
			require.NotContains(t, file.References, name)
		}
	})
}
