package idyl_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/formats/idyl"
)

const sample = `kind: Sandbox
metadata:
  name: review-42
  subnet: my-subnet
spec:
  ttl: 45m
  template:
    spec:
      isolation:
        class: microvm
      containers:
        - name: main
          imageURI: debian:13
          command: ["sleep", "infinity"]
`

func TestTheDocumentedManifestHoweverItWasSaved(t *testing.T) {
	want := idyl.Sandbox{
		Name: "review-42", Subnet: "my-subnet", TTL: 45 * time.Minute, Image: "debian:13",
		Argv: []string{"sleep", "infinity"}, IsolationClass: "microvm",
	}
	for _, text := range []string{sample, "\uFEFF" + sample, strings.ReplaceAll(sample, "\n", "\r\n"),
		"---\n\n" + sample + "---\n", sample + "status: {pod: a}\n"} {
		got, err := idyl.Decode(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	written, err := idyl.Encode(want)
	require.NoError(t, err)
	require.Equal(t, sample, written)
}

func TestNothingIsDroppedSilently(t *testing.T) {
	for text, want := range map[string]string{
		sample + "          env: {A: b}\n":                      "line 15: spec.template.spec.containers[].env is not a known key",
		sample + "      network: {class: none}\n":               "spec.template.spec.network is not a known key",
		sample + "        - {name: second, imageURI: a}\n":      "has 2 entries",
		sample + "          resources: {limits: {cpu: many}}\n": `cpu is "many"`,
		"apiVersion: v1\n" + sample:                             "line 1: apiVersion is not a known key",
		strings.Replace(sample, "Sandbox", "sandbox", 1):        "in that letter case",
		strings.Replace(sample, "imageURI", "image", 1):         "image is not a known key",
		strings.Replace(sample, "  ttl: 45m\n", "", 1):          "spec.ttl",
		strings.Replace(sample, "microvm", "vm", 1):             "isolation class",
		strings.Replace(sample, "command", "args", 1):           "add command",
		sample + strings.Repeat("# padding\n", 110_000):         "larger than 1 MiB",
	} {
		_, err := idyl.Decode(text)
		require.ErrorContains(t, err, want)
	}
	_, err := idyl.Encode(idyl.Sandbox{Name: "a", Image: "a", TTL: 90 * time.Second})
	require.ErrorContains(t, err, "whole minutes")
}

func TestEncodeAndDecodeAgree(t *testing.T) {
	text := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.SampledFrom([]string{"null", "~", "no", "1e3", "a: b", "- a", "*a", " a\n"}))
	rapid.Check(t, func(t *rapid.T) {
		want := idyl.Sandbox{
			Name: text.Draw(t, "name"), Subnet: text.Draw(t, "subnet"), Image: text.Draw(t, "image"),
			Argv: rapid.SliceOfN(rapid.String(), 1, 4).Draw(t, "argv"),
			TTL:  time.Duration(rapid.IntRange(1, 3000).Draw(t, "minutes")) * time.Minute,
			CPU:  float64(rapid.IntRange(0, 64000).Draw(t, "millicores")) / 1000, Memory: rapid.Int64Range(0, 1<<40).Draw(t, "memory"),
		}
		written, err := idyl.Encode(want)
		require.NoError(t, err)
		got, err := idyl.Decode(written)
		require.NoError(t, err, written)
		require.Equal(t, want, got)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(sample + "          resources: {limits: {cpu: 500m, memory: 1Gi}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := idyl.Decode(text); err == nil {
			require.NotEmpty(t, got.Image)
			require.Positive(t, got.TTL)
		}
	})
}
