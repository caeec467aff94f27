package railway

import (
	"cmp"
	"fmt"
	"strings"
)

var (
	errNotAuthorized = answer("Not Authorized")
	errNoSandbox     = answer("Sandbox not found")
)

// answer makes an error of one of Railway's messages.
func answer(format string, args ...any) error { return fmt.Errorf(format, args...) }

func (s *Server) resolve(token, field string, args arguments) (any, error) {
	if !strings.Contains(field, " sandbox") && field != "mutation generateShellToken" {
		return resolveAccount(token, field, args)
	}
	environment := cmp.Or(args.EnvironmentID, args.Input.EnvironmentID)
	if token == "" || environment != EnvironmentID && (environment != StagingID || token == ProjectToken) {
		return nil, errNotAuthorized
	}
	box := s.find(environment, cmp.Or(args.SandboxID, args.Input.InstanceID, args.ID))
	switch field {
	case "query sandbox":
		return s.describe(box), nil
	case "query sandboxes":
		return s.list(environment, args), nil
	case "query sandboxSessions":
		return s.listSessions(box, args), nil
	case "query sandboxCheckpoints":
		return s.listCheckpoints(environment), nil
	case "query sandboxTemplateBuild":
		return s.describeBuild(args.ID), nil
	case "mutation sandboxCreate":
		return s.create(args.Input)
	case "mutation sandboxDestroy":
		return s.destroy(box), nil
	case "mutation sandboxHeartbeat":
		s.touch(box)
		return s.describe(box), nil
	case "mutation sandboxExec":
		return s.execBriefly(box, args)
	case "mutation sandboxTemplateBuild":
		return s.startBuild(args.Input.templateInput), nil
	case "mutation sandboxCheckpointCreate":
		return s.capture(box, args.Name)
	case "mutation sandboxCheckpointRename":
		return s.renameCheckpoint(environment, args.ID, args.Name)
	case "mutation sandboxCheckpointDelete":
		return s.deleteCheckpoint(environment, args.ID), nil
	}
	return s.mintShellToken(box, args.Input)
}

func resolveAccount(token, field string, args arguments) (any, error) {
	environment := func(id, name string, access bool) object {
		return object{"id": id, "name": name, "projectId": ProjectID, "canAccess": access, "isEphemeral": false}
	}
	environments := []object{environment(EnvironmentID, "production", true), environment(StagingID, "staging", true),
		environment(workspaceID, "restricted", false)}
	own := object{"id": ProjectID, "name": ProjectName, "environments": connection(environments, 0, "")}
	projects := connection([]object{own, {"id": StagingID, "name": "Twin"}, {"id": workspaceID, "name": "twin"}}, 0, "")
	switch {
	case field == "query projectToken" && token == ProjectToken:
		return object{"projectId": ProjectID, "environmentId": EnvironmentID, "project": own, "environment": environments[0]}, nil
	case field == "query projectToken":
		return nil, answer("Project Token not found")
	case token == "":
	case field == "query project" && args.ID == ProjectID:
		return own, nil
	case field == "query project":
		return nil, answer("Project not found")
	case field == "query me" && token == AccountToken:
		return object{"workspaces": []object{{"id": workspaceID, "projects": projects}}}, nil
	case field == "query externalWorkspaces" && token == AccountToken:
		return []object{}, nil
	case field == "query apiToken" && token != ProjectToken:
		return object{"workspaces": []object{{"id": workspaceID}}}, nil
	case field == "query projects" && token == WorkspaceToken:
		return projects, nil
	}
	return nil, errNotAuthorized
}
