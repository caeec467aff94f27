package process_test

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/process"
)

func run(t require.TestingT, argv []string) (string, int) {
	command := exec.Command(argv[0], argv[1:]...)
	printed, err := command.Output()
	if err != nil {
		require.ErrorAs(t, err, new(*exec.ExitError))
	}
	return string(printed), command.ProcessState.ExitCode()
}

func TestAStepStopsAtItsFirstFailingLine(t *testing.T) {
	lines := map[string]bool{
		"true": true, "false || true": true, "if false; then :; fi": true, "# a && b": true, "": true, "! false": true,
		": <<EOF && true\nfalse && false\nEOF": true, "true &&\n  true": true, "false & wait": true,
		"false": false, "false && true": false, "true | false": false, "! true": false, "false <<EOF && true\ntext\nEOF": false,
	}
	rapid.Check(t, func(t *rapid.T) {
		chosen := rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(lines))), 1, 5).Draw(t, "lines")
		text, want, failed := "", "", false
		for index, line := range chosen {
			text += fmt.Sprintf("%s\necho %d\n", line, index)
			if failed = failed || !lines[line]; !failed {
				want += fmt.Sprintln(index)
			}
		}
		if rapid.Bool().Draw(t, "windows") {
			text = "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
		}
		for _, argv := range [][]string{process.Step(text), process.Shell(process.StepCommand(text))} {
			printed, code := run(t, argv)
			require.Equal(t, []any{want, failed}, []any{printed, code != 0})
		}
	})
}

func TestWhatAStepLeavesToItsAuthor(t *testing.T) {
	for text, want := range map[string]string{
		"false; echo one line\n":              "one line\n",
		"set +e\n(exit 3) && true\necho $?":   "3\n",
		"true && true\nprintf 'a\\rb\\n'\r\n": "a\rb\n",
	} {
		printed, code := run(t, process.Step(text))
		require.Equal(t, []any{want, 0}, []any{printed, code})
	}
}

func TestTheInterpreterLineIsReadAsLinuxReadsIt(t *testing.T) {
	for line, want := range map[string][]string{
		"#!/bin/bash": {"/bin/bash"}, "#! /bin/bash -eu \r": {"/bin/bash", "-eu"}, "#!/usr/bin/env\t-S a b": {"/usr/bin/env", "-S a b"},
	} {
		argv := process.Step(line + "\nfalse\ntrue")
		require.Equal(t, want, argv[len(argv)-len(want):])
		require.NotContains(t, strings.Join(argv, " "), "set -e")
	}
}

func FuzzStep(f *testing.F) {
	f.Add("a && b <<E\ntext\nE\n! c\nd")
	f.Fuzz(func(t *testing.T, text string) {
		if text = process.NormalizeScript(text); !strings.HasPrefix(text, "#!") && text == process.NormalizeScript(text) {
			undone := strings.NewReplacer("set -e; ", "", "(exit $?); ", "")
			require.Equal(t, undone.Replace(text), undone.Replace(process.StepCommand(text)), "only checks are added")
		}
	})
}
