package docker

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"terraform-provider-sandbox/internal/testing/mock"
)

// call is a request, with what its path names.
type call struct {
	*http.Request
	box      *sandbox
	snapshot *snapshot
	process  *process
}

type reply struct {
	status      int
	location    string
	contentType string
	body        []byte
}

func (r reply) write(w http.ResponseWriter) {
	if r.location != "" {
		w.Header().Set("Location", r.location)
	}
	w.Header().Set("Content-Type", r.contentType)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body)
}

// answer adds "_info" to an object, as Docker does to each.
func answer[Body any](status int, body Body) reply {
	encoded, _ := json.Marshal(body)
	fields := strings.TrimSuffix(`{"_info":"This is a mock.",`+string(encoded[1:len(encoded)-1]), ",")
	return reply{status: status, contentType: "application/json", body: []byte(fields + "}")}
}

// begun answers a change whose operation has a kind, such as "sandbox-create".
func (s *Server) begun(done reply, kind, id string) reply {
	if !s.AtOnce {
		done.status, done.location = http.StatusAccepted, "https://elsewhere.invalid/v0/operations/"+kind+"-"+id
	}
	return done
}

type details struct {
	Reason string `json:"reason,omitempty"`
	Field  string `json:"field,omitempty"`
}

func refuse(status int, code, message string, more details) reply {
	type body struct {
		Code    string  `json:"code"`
		Message string  `json:"message"`
		Details details `json:"details"`
	}
	return answer(status, map[string]body{"error": {code, message, more}})
}

func invalid(field, message string) reply {
	return refuse(http.StatusBadRequest, "invalid_argument", message, details{Field: field})
}

func unsupported(field string) reply {
	return refuse(http.StatusBadRequest, "unsupported", field+" is not honoured here", details{Field: field})
}

func notFound(what string) reply {
	return refuse(http.StatusNotFound, "not_found", what+" not found", details{})
}

func notRunning() reply {
	return refuse(http.StatusConflict, "conflict", "the sandbox is not running", details{Reason: "SANDBOX_NOT_RUNNING"})
}

// withBody calls handle with a request's closed JSON object.
func withBody[Body any](c *call, handle func(Body) reply) reply {
	if contentType := c.Header.Get("Content-Type"); contentType != "application/json" &&
		(c.Method != http.MethodPatch || contentType != "application/merge-patch+json") {
		return refuse(http.StatusUnsupportedMediaType, "invalid_argument", "the body must be JSON", details{})
	}
	body, err := mock.ReadJSON[Body](c.Request)
	if err != nil {
		return invalid("", err.Error())
	}
	return handle(body)
}

// paged answers with a page of the items, whose cursor is the ID of its last one.
func paged[Item any](c *call, plural string, items []Item, id func(Item) string) reply {
	query, limit := c.URL.Query(), 50
	if query.Has("limit") {
		if limit, _ = strconv.Atoi(query.Get("limit")); limit < 1 || limit > 100 {
			return refuse(http.StatusBadRequest, "out_of_range", "limit must be from 1 to 100", details{})
		}
	}
	page, body := []Item{}, map[string]json.RawMessage{"total_count": json.RawMessage(strconv.Itoa(len(items)))}
	for _, item := range items {
		if id(item) <= query.Get("page_cursor") {
			continue
		}
		if len(page) == limit {
			body["next_page_cursor"], _ = json.Marshal(id(page[limit-1]))
			break
		}
		page = append(page, item)
	}
	body[plural], _ = json.Marshal(page)
	return answer(http.StatusOK, body)
}
