package live

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUnhonouredComparesWithAnOpenAPIDocument(t *testing.T) {
	missing, err := Unhonoured([]byte(`{
		"paths": {
			"/v0/sandboxes": {"post": {"parameters": [{"name": "Idempotency-Key"}], "requestBody": {"$ref": "#/components/schemas/Create"}}},
			"/v0/sandboxes/{sandbox_id}": {"get": {"responses": {"200": {"properties": {"status": {}, "expires_at": {}}}}}}
		},
		"components": {"schemas": {"Create": {"properties": {"labels": {"$ref": "#/components/schemas/Create"}}}}}
	}`))
	require.NoError(t, err)
	report := strings.Join(missing, "\n") + "\n"
	require.Contains(t, report, "POST /v0/sandboxes takes no timeout_seconds\n")
	require.Contains(t, report, "POST /v0/sandboxes/{}/start is not served\n")
	require.NotRegexp(t, `labels|Idempotency-Key|GET /v0/sandboxes/\{\} `, report)
}
