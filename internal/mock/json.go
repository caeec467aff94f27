package mock

import (
	"encoding/json"
	"net/http"
)

// WriteJSON answers a request.
func WriteJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
