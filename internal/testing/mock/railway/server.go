// Package railway is a mock of Railway's sandbox API: GraphQL, the exec and file sockets, and the SSH relay.
package railway

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/testing/mock"
)

// The account that the mock holds.
const (
	ProjectToken   = "mock-project-token"
	AccountToken   = "mock-account-token"
	WorkspaceToken = "mock-workspace-token"
	ProjectName    = "Storefront"
	ProjectID      = "11111111-1111-4111-8111-111111111111"
	// EnvironmentID is that of "production", which the project token is for.
	EnvironmentID = "22222222-2222-4222-8222-222222222222"
	// StagingID is that of "staging", which holds no sandboxes.
	StagingID   = "33333333-3333-4333-8333-333333333333"
	workspaceID = "44444444-4444-4444-8444-444444444444"
)

// Plan is a subscription's limits.
type Plan struct {
	Sandboxes   int // And as many checkpoints.
	DefaultIdle int
	LongestIdle int
	NeverIdles  bool
	Hourly      int
}

// The plans.
var (
	Free  = Plan{Sandboxes: 10, DefaultIdle: 5, LongestIdle: 5, Hourly: 100}
	Hobby = Plan{Sandboxes: 50, DefaultIdle: 30, LongestIdle: 120, NeverIdles: true, Hourly: 1000}
	Pro   = Plan{Sandboxes: 100, DefaultIdle: 30, LongestIdle: 120, NeverIdles: true, Hourly: 10000}
)

// Server is the mock. Set its fields before it serves, or within Change.
type Server struct {
	*mock.Core
	Plan Plan
	// Variables are what references resolve to, by "Service.VAR".
	Variables map[string]string
	// DestroyTime is how long a destroyed sandbox still reads as running.
	DestroyTime time.Duration
	// DomainDelay is how long domains trail the boot.
	DomainDelay time.Duration
	// MostAliases, if set, refuses a document with more root fields.
	MostAliases int
	// NoSessions makes sandboxes unable to report their sessions.
	NoSessions bool
	// ExitFrame, if set, is sent in place of a command's exit.
	ExitFrame string

	sandboxes   []*sandbox // Oldest first.
	checkpoints []*checkpoint
	builds      map[string]*build
	shellTokens map[string]shellToken
	spent       []time.Time
}

// New makes a mock with the Pro plan.
func New(core *mock.Core) *Server {
	return &Server{
		Core: core, Plan: Pro, builds: map[string]*build{}, shellTokens: map[string]shellToken{},
		Variables: map[string]string{
			"Postgres.DATABASE_URL": "postgresql://postgres:mock@postgres.railway.internal:5432/railway", "shared.KEY": "mock-shared-key",
		},
	}
}

// Env gives the variables that point the provider and Railway's SDK at a mock.
func Env(url string) []string {
	return []string{
		"RAILWAY_GRAPHQL_ENDPOINT=" + url + "/graphql/v2",
		"RAILWAY_TCP_PROXY_WS_ENDPOINT=ws" + strings.TrimPrefix(url, "http") + "/ws/exec",
		"RAILWAY_TOKEN=" + ProjectToken,
		"RAILWAY_ENVIRONMENT_ID=" + EnvironmentID,
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch request.Method + " " + request.URL.Path {
	case "POST /graphql/v2":
		s.serveGraphQL(w, request)
	case "GET /ws/exec":
		s.serveSocket(w, request, "shell", s.serveExec)
	case "GET /ws/files":
		s.serveSocket(w, request, "files:read", s.serveFiles)
	default:
		http.NotFound(w, request)
	}
}

// spend takes a request from the hourly budget, or answers 429.
func (s *Server) spend(w http.ResponseWriter) bool {
	w.Header().Set("RateLimit-Policy", fmt.Sprintf(`"default";q=%d;w=3600`, s.Plan.Hourly))
	for len(s.spent) > 0 && s.Now().Sub(s.spent[0]) >= time.Hour {
		s.spent = s.spent[1:]
	}
	if len(s.spent) >= s.Plan.Hourly {
		w.Header().Set("Retry-After", strconv.Itoa(int(s.spent[0].Add(time.Hour).Sub(s.Now()).Seconds())+1))
		fail(w, http.StatusTooManyRequests)
		return false
	}
	s.spent = append(s.spent, s.Now())
	return true
}

func fail(w http.ResponseWriter, status int) {
	if status == http.StatusGatewayTimeout {
		mock.WriteJSON(w, http.StatusOK, object{"errors": []object{{"message": "Problem processing request", "traceId": traceID()}}})
		return
	}
	http.Error(w, http.StatusText(status), status)
}
