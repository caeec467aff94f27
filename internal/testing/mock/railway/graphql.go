package railway

import (
	_ "embed"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"

	"terraform-provider-sandbox/internal/testing/mock"
)

//go:embed schema.graphql
var schemaText string

var schema = sync.OnceValue(func() *ast.Schema { return gqlparser.MustLoadSchema(&ast.Source{Input: schemaText}) })

// object is a GraphQL value, from which a document selects.
type object = map[string]any

// arguments holds those of every root field.
type arguments struct {
	EnvironmentID string `json:"environmentId"`
	ID            string
	SandboxID     string `json:"sandboxId"`
	Name          string
	Command       string
	TimeoutSec    int
	Active        bool
	First         int
	After         string
	Input         input
}

type input struct {
	templateInput
	EnvironmentID      string `json:"environmentId"`
	IdleTimeoutMinutes *int
	NetworkIsolation   string
	Template           *templateInput
	SourceSandboxID    string `json:"sourceSandboxId"`
	PublicDomains      []domainInput
	Resources          struct{ CPU, MemoryGB *float64 }
	InstanceID         string `json:"instanceId"`
	Scope              string
	Kind               string
}

func traceID() string { return strconv.FormatInt(rand.Int64(), 10) }

func writeError(w http.ResponseWriter, status int, code string, err error, path ...string) {
	mock.WriteJSON(w, status, object{
		"data": nil, "errors": []object{{"message": err.Error(), "path": path, "extensions": object{"code": code}, "traceId": traceID()}},
	})
}

// serveGraphQL logs a request under its first root field.
func (s *Server) serveGraphQL(w http.ResponseWriter, request *http.Request) {
	var body struct {
		Query         string
		OperationName string
		Variables     object
	}
	decoder := json.NewDecoder(request.Body)
	decoder.UseNumber()
	err := decoder.Decode(&body)
	document, parseErr := parser.ParseQuery(&ast.Source{Input: body.Query})
	if err = errors.Join(err, parseErr); err != nil {
		writeError(w, http.StatusBadRequest, "GRAPHQL_PARSE_FAILED", err)
		return
	}
	operation := document.Operations.ForName(body.OperationName)
	if problems := validator.ValidateWithRules(schema(), document, nil); len(problems) > 0 || operation == nil {
		writeError(w, http.StatusBadRequest, "GRAPHQL_VALIDATION_FAILED", problems)
		return
	}
	variables, err := validator.VariableValues(schema(), operation, body.Variables)
	if err != nil {
		writeError(w, http.StatusBadRequest, "BAD_USER_INPUT", err)
		return
	}
	roots := fields(operation.SelectionSet)
	s.Serve(w, roots[0].Name, fail, func(w http.ResponseWriter) {
		if !s.spend(w) {
			return
		}
		if s.MostAliases > 0 && len(roots) > s.MostAliases {
			writeError(w, http.StatusBadRequest, "GRAPHQL_VALIDATION_FAILED", errors.New("the document is too complex"))
			return
		}
		data := object{}
		for _, field := range roots {
			var args arguments
			encoded, _ := json.Marshal(field.ArgumentMap(variables))
			if err := json.Unmarshal(encoded, &args); err != nil {
				writeError(w, http.StatusBadRequest, "BAD_USER_INPUT", err)
				return
			}
			value, err := s.resolve(caller(request.Header), string(operation.Operation)+" "+field.Name, args)
			if err != nil {
				writeError(w, http.StatusOK, "INTERNAL_SERVER_ERROR", err, field.Alias)
				return
			}
			data[field.Alias] = project(value, field.SelectionSet)
		}
		mock.WriteJSON(w, http.StatusOK, object{"data": data})
	})
}

// caller gives the token that a request proves, or "".
func caller(header http.Header) string {
	if header.Get("Project-Access-Token") == ProjectToken {
		return ProjectToken
	}
	if bearer := strings.TrimPrefix(header.Get("Authorization"), "Bearer "); bearer == AccountToken || bearer == WorkspaceToken {
		return bearer
	}
	return ""
}

func fields(selections ast.SelectionSet) (found []*ast.Field) {
	for _, selection := range selections {
		switch selection := selection.(type) {
		case *ast.Field:
			found = append(found, selection)
		case *ast.FragmentSpread:
			found = append(found, fields(selection.Definition.SelectionSet)...)
		case *ast.InlineFragment:
			found = append(found, fields(selection.SelectionSet)...)
		}
	}
	return found
}

// project keeps only what was selected, so that a client cannot rely on a field that it did not ask for.
func project(value any, selections ast.SelectionSet) any {
	switch value := value.(type) {
	case []object:
		list := []any{}
		for _, element := range value {
			list = append(list, project(element, selections))
		}
		return list
	case object:
		if value == nil {
			return nil
		}
		selected := object{}
		for _, field := range fields(selections) {
			if selected[field.Alias] = project(value[field.Name], field.SelectionSet); field.Name == "__typename" {
				selected[field.Alias] = field.ObjectDefinition.Name
			}
		}
		return selected
	}
	return value
}

// connection pages a list. With no page size it gives all of it.
func connection(nodes []object, first int, after string) object {
	start, _ := strconv.Atoi(after)
	end := len(nodes)
	if first > 0 {
		end = min(end, start+first)
	}
	edges := []object{}
	for index := start; index < end; index++ {
		edges = append(edges, object{"cursor": strconv.Itoa(index + 1), "node": nodes[index]})
	}
	return object{
		"edges": edges, "pageInfo": object{"hasNextPage": end < len(nodes), "hasPreviousPage": start > 0, "endCursor": strconv.Itoa(end)},
	}
}
