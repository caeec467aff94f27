// Package porter is a mock of Porter's Sandbox API.
package porter

import (
	"net/http"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/testing/mock"
)

// Prefix is the path of the mock's base URL, as Porter's gateway has one.
const Prefix = "/api/v2/alpha/projects/7/clusters/2"

// Token is the only token that the mock takes.
var Token = mock.JWT(`{"project_id":7}`)

// Server is the mock. Set its fields before it serves, or within Change.
type Server struct {
	*mock.Core
	// EnvGroups are the cluster's environment groups.
	EnvGroups map[string]map[string]string
	// Entrypoints are those of the images whose own command keeps running. Any other image's ends at once.
	Entrypoints map[string][]string
	// Capacity, if set, keeps further sandboxes queued.
	Capacity int
	// EgressOff refuses a create with egress, as a cluster does by default.
	EgressOff bool
	// SnapshotTime is how long a snapshot stays pending.
	SnapshotTime time.Duration
	// FailSnapshots makes new snapshots end failed.
	FailSnapshots bool
	// NoSnapshotRoute lacks the route that reads one snapshot, as an older cluster does.
	NoSnapshotRoute bool
	// KeepsSnapshotsInUse refuses to delete a snapshot that a live sandbox was restored from.
	KeepsSnapshotsInUse bool
	// ForgetsRecords answers 404 for a terminated sandbox.
	ForgetsRecords bool
	// GatewayErrors puts an error's text under "message".
	GatewayErrors bool
	// Logged is each command and its output, as Porter's logs keep them.
	Logged strings.Builder

	routes    *http.ServeMux
	sandboxes []*sandbox // Oldest first.
	snapshots []*snapshot
	volumes   []volume
}

// New makes a mock of a cluster with one environment group, "shared".
func New(core *mock.Core) *Server {
	s := &Server{Core: core, routes: http.NewServeMux(), EnvGroups: map[string]map[string]string{"shared": {"FROM_GROUP": "mock-group-value"}}}
	for operation, route := range map[string]struct {
		pattern string
		handle  http.HandlerFunc
	}{
		"run":            {"POST /v1/sandbox/run", s.run},
		"lookup":         {"GET /v1/sandbox/lookup", s.lookup},
		"list":           {"GET /v1/sandbox", s.list},
		"get":            {"GET /v1/sandbox/{id}", s.about(s.get)},
		"terminate":      {"DELETE /v1/sandbox/{id}", s.about(s.terminate)},
		"exec":           {"POST /v1/sandbox/{id}/exec", s.about(s.exec)},
		"snapshot":       {"POST /v1/sandbox/{id}/snapshot", s.about(s.takeSnapshot)},
		"listSnapshots":  {"GET /v1/snapshot", s.listSnapshots},
		"getSnapshot":    {"GET /v1/snapshot/{id}", s.getSnapshot},
		"deleteSnapshot": {"DELETE /v1/snapshot/{id}", s.deleteSnapshot},
		"createVolume":   {"POST /v1/volume", s.createVolume},
		"listVolumes":    {"GET /v1/volume", s.listVolumes},
		"lookUpVolume":   {"GET /v1/volume/lookup", s.lookUpVolume},
		"getVolume":      {"GET /v1/volume/{id}", s.aboutVolume},
		"deleteVolume":   {"DELETE /v1/volume/{id}", s.aboutVolume},
	} {
		s.routes.HandleFunc(strings.Replace(route.pattern, " ", " "+Prefix, 1), func(w http.ResponseWriter, request *http.Request) {
			s.Serve(w, operation, func(w http.ResponseWriter, status int) { http.Error(w, http.StatusText(status), status) },
				func(w http.ResponseWriter) {
					if request.Header.Get("Authorization") != "Bearer "+Token {
						s.refuse(w, http.StatusUnauthorized, "invalid token")
						return
					}
					s.admit()
					route.handle(w, request)
				})
		})
	}
	return s
}

// Env gives the variables that point the provider and Porter's SDKs at a mock.
func Env(url string) []string {
	return []string{"PORTER_SANDBOX_BASE_URL=" + url + Prefix, "PORTER_SANDBOX_API_KEY=" + Token}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	s.routes.ServeHTTP(w, request)
}

func (s *Server) refuse(w http.ResponseWriter, status int, text string) {
	key := "error"
	if s.GatewayErrors {
		key = "message"
	}
	mock.WriteJSON(w, status, map[string]string{key: text})
}
