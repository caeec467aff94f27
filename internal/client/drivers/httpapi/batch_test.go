package httpapi_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
)

func TestOneKeysFailureIsItsOwn(t *testing.T) {
	batch := httpapi.Batch[string, int]{Limit: 3, Fetch: func(context.Context, []string) (map[string]int, error) {
		return map[string]int{"fine": 1}, httpapi.KeyErrors[string]{"refused": io.EOF}
	}}
	for key, want := range map[string]error{"fine": nil, "refused": io.EOF, "absent": driver.ErrNotFound} {
		_, err := batch.Get(t.Context(), key)
		require.Equal(t, want, err, key)
	}
}
