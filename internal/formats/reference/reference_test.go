package reference_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/formats/reference"
)

func TestResolve(t *testing.T) {
	values := map[string]string{"Postgres.URL": "pg://${{shared.key}}$1", "shared.key": "k", "My API.HOST": "api"}
	for text, want := range map[string]string{
		"Postgres.URL": "pg://${{shared.key}}$1",
		"https://${{ My API.HOST }}/?key=${{shared.key}}&$HOME": "https://api/?key=k&$HOME",
	} {
		require.NoError(t, reference.Check(text))
		require.Equal(t, want, reference.Resolve(text, values))
	}
	for _, text := range []string{"", "plain", "a.b.c", "${{VAR}}", "${{a.B}} ${{", "${{a.B}"} {
		require.Error(t, reference.Check(text), text)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("x ${{ a.B }} y")
	f.Fuzz(func(t *testing.T, text string) {
		if reference.Check(text) != nil {
			return
		}
		values := map[string]string{}
		for _, name := range reference.Names(text) {
			values[name] = "value"
		}
		require.NotEmpty(t, values)
		require.NotContains(t, reference.Resolve(text, values), reference.Opener)
	})
}
