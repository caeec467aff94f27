// Package docker is a mock of Docker's Sandboxes API, v0, and of Docker Hub's token exchange.
package docker

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/mock"
)

// The account that the mock holds.
const (
	Username = "mock-user"
	Token    = "dckr_pat_mock"
	AuthPath = "/v2/auth/token"
)

// Server is the mock. Set its fields before it serves, or within Change. Where Docker's
// reference leaves an outcome open, a field chooses it.
type Server struct {
	*mock.Core
	// Quota is how many sandboxes may run.
	Quota int
	// Local is the local daemon, which takes no bearer and no labels.
	Local bool
	// AtOnce answers 200, 201 and 204 in place of 202 with an operation, and 204 for deleting what is absent.
	AtOnce bool
	// RestoreInherits gives a restored sandbox its source's environment and on_timeout.
	RestoreInherits bool
	// RestoredOnTimeout is otherwise a restored sandbox's on_timeout.
	RestoredOnTimeout string
	// RenewsFreely lets a renewal shorten a deadline, or pass 24 hours from creation.
	RenewsFreely bool
	// Gated are the inputs that the account may not use: "on_timeout" and "bindings".
	Gated []string
	// RetainedChunks, if set, is how much of a process's output is kept.
	RetainedChunks int

	routes    *http.ServeMux
	bearers   map[string]time.Time
	replays   map[string]replay
	sandboxes []*sandbox // Oldest first.
	snapshots []*snapshot
	made      int
}

type route struct {
	pattern string
	handle  func(*call) reply
	// keyed takes an Idempotency-Key.
	keyed   bool
	queries []string
}

// New makes a mock with a quota that tests and examples do not meet.
func New(core *mock.Core) *Server {
	s := &Server{
		Core: core, Quota: 1000, RestoredOnTimeout: "delete", routes: http.NewServeMux(), bearers: map[string]time.Time{},
		replays: map[string]replay{},
	}
	paging := []string{"limit", "page_cursor"}
	const box = "/v0/sandboxes/{sandbox}"
	for operation, route := range map[string]route{
		"create":         {"POST /v0/sandboxes", s.create, true, nil},
		"list":           {"GET /v0/sandboxes", s.list, false, paging},
		"get":            {"GET " + box, s.about(s.get), false, nil},
		"rename":         {"PATCH " + box, s.about(s.rename), false, nil},
		"delete":         {"DELETE " + box, s.delete, false, []string{"force"}},
		"start":          {"POST " + box + "/start", s.about(s.start), false, nil},
		"renew":          {"POST " + box + "/renew-timeout", s.about(s.renew), false, nil},
		"publish":        {"POST " + box + "/ports", s.running(s.publish), false, nil},
		"unpublish":      {"DELETE " + box + "/ports/{number}", s.running(s.unpublish), false, nil},
		"operation":      {"GET /v0/operations/{operation}", s.operation, false, nil},
		"snapshot":       {"POST " + box + "/snapshots", s.running(s.takeSnapshot), true, nil},
		"listSnapshots":  {"GET /v0/snapshots", s.listSnapshots, false, paging},
		"getSnapshot":    {"GET /v0/snapshots/{snapshot}", s.aboutSnapshot(s.getSnapshot), false, nil},
		"deleteSnapshot": {"DELETE /v0/snapshots/{snapshot}", s.aboutSnapshot(s.deleteSnapshot), false, nil},
		"restore":        {"POST /v0/snapshots/{snapshot}/restore", s.aboutSnapshot(s.restore), true, nil},
		"process":        {"POST " + box + "/processes", s.running(s.startProcess), true, nil},
		"listProcesses":  {"GET " + box + "/processes", s.running(s.listProcesses), false, paging},
		"output":         {"GET " + box + "/processes/{process}/output", s.aboutProcess(s.output), false, []string{"resume_from"}},
		"signal":         {"POST " + box + "/processes/{process}/signal", s.aboutProcess(s.signal), false, nil},
		"putFile":        {"PUT " + box + "/files/content", s.running(s.putFile), false, []string{"path", "mode"}},
		"getFile":        {"GET " + box + "/files/content", s.running(s.getFile), false, []string{"path"}},
	} {
		s.handle(operation, route.pattern, func(c *call) reply { return s.admit(c, route) })
	}
	s.handle("token", "POST "+AuthPath, s.exchange)
	return s
}

// Env gives the variables that point the provider at a mock.
func Env(url string) []string {
	return []string{"SANDBOX_DOCKER_ENDPOINT=" + url, "SANDBOX_DOCKER_AUTH_ENDPOINT=" + url + AuthPath,
		"DOCKER_API_USERNAME=" + Username, "DOCKER_API_PAT=" + Token}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("X-Request-Id", "req-"+driver.RandomName(12))
	s.routes.ServeHTTP(w, request)
}

func (s *Server) handle(operation, pattern string, handle func(*call) reply) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
		s.Serve(w, operation, fail, func(w http.ResponseWriter) { handle(&call{Request: request}).write(w) })
	})
}

func fail(w http.ResponseWriter, status int) {
	map[int]reply{
		http.StatusTooManyRequests:    refuse(status, "resource_exhausted", "too many requests", details{Reason: "RATE_LIMITED"}),
		http.StatusServiceUnavailable: refuse(status, "unavailable", "try again", details{}),
		http.StatusGatewayTimeout:     refuse(status, "deadline_exceeded", "the write may have happened", details{Reason: "OUTCOME_UNKNOWN"}),
	}[status].write(w)
}

func (s *Server) exchange(c *call) reply {
	body, err := mock.ReadJSON[struct{ Identifier, Secret string }](c.Request)
	if err != nil || c.Header.Get("Authorization") != "" || !strings.EqualFold(body.Identifier, Username) || body.Secret != Token {
		return answer(http.StatusUnauthorized, map[string]string{"message": "unauthorized", "detail": "incorrect credentials"})
	}
	bearer := mock.JWT(fmt.Sprintf(`{"sub":%q,"jti":%q}`, Username, driver.RandomName(12)))
	s.bearers[bearer] = s.Now().Add(10 * time.Minute)
	return answer(http.StatusOK, map[string]string{"access_token": bearer})
}

type replay struct {
	request string
	reply   chan reply
}

var idempotencyKey = regexp.MustCompile(`^[A-Za-z0-9._:-]{1,128}$`)

// admit checks what every route shares: the bearer, the query and the idempotency key.
func (s *Server) admit(c *call, route route) reply {
	bearer, given := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer ")
	if given == s.Local || !s.Local && s.Now().After(s.bearers[bearer]) {
		return refuse(http.StatusUnauthorized, "unauthenticated", "the bearer is missing, unknown or expired", details{})
	}
	for name := range c.URL.Query() {
		if !slices.Contains(route.queries, name) {
			return unsupported(name)
		}
	}
	key := c.Header.Get("Idempotency-Key")
	switch {
	case key == "":
		return route.handle(c)
	case !route.keyed || !idempotencyKey.MatchString(key):
		return unsupported("Idempotency-Key")
	}
	body, err := io.ReadAll(c.Body)
	if err != nil {
		return invalid("", err.Error())
	}
	c.Body = io.NopCloser(bytes.NewReader(body))
	first, seen := s.replays[key]
	if request := c.URL.Path + string(body); !seen {
		first = replay{request, make(chan reply, 1)}
		s.replays[key] = first
		first.reply <- route.handle(c)
	} else if first.request != request {
		return refuse(http.StatusConflict, "conflict", "the key was used for another request", details{Reason: "REQUEST_ID_IN_USE"})
	}
	var result reply
	s.Unlocked(func() {
		result = <-first.reply
		first.reply <- result
	})
	return result
}
