package httpapi

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Claims reads a JWT without checking its signature, which is the service's job. Any other token has zero claims.
func Claims[Set any](token string) (claims Set) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims)
	}
	return claims
}
