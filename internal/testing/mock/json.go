package mock

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
)

// WriteJSON answers a request.
func WriteJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// ReadJSON refuses a body with a field that Body lacks.
func ReadJSON[Body any](request *http.Request) (body Body, err error) {
	decoder := json.NewDecoder(request.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	return body, err
}

// JWT gives an unsigned token with claims, which are JSON.
func JWT(claims string) string {
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".mock"
}
