package railway

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client/drivers/railway/api"
)

var idSyntax = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Scope gives the environment's ID. It costs no request when that is what was configured.
func (p *Platform) Scope(ctx context.Context) (string, error) {
	return p.environment.Get(ctx, struct{}{}, func() (string, error) {
		switch {
		case p.config.Token == "" && p.config.ProjectToken == "":
			return "", errors.New("there is no Railway token: set RAILWAY_TOKEN to a project token or RAILWAY_API_TOKEN to an account or " +
				"workspace token, or set one in the railway block")
		case idSyntax.MatchString(p.config.Environment):
			return p.config.Environment, nil
		case p.config.ProjectToken != "":
			return p.tokenEnvironment(ctx)
		case p.config.Project == "" || p.config.Environment == "":
			return "", errors.New("the token does not say which Railway environment to use: set the railway block's project and environment, " +
				"or RAILWAY_ENVIRONMENT_ID")
		}
		return p.namedEnvironment(ctx)
	})
}

func (p *Platform) tokenEnvironment(ctx context.Context) (string, error) {
	answer, err := api.ReadProjectToken(ctx, p)
	if err != nil {
		return "", err
	}
	project, environment := answer.ProjectToken.Project, answer.ProjectToken.Environment
	if !slices.Contains([]string{"", environment.Id, environment.Name}, p.config.Environment) ||
		p.config.Project != "" && p.config.Project != project.Id && !strings.EqualFold(p.config.Project, project.Name) {
		return "", fmt.Errorf("the project token is for environment %q of project %q, and the provider names another: "+
			"use that one's token, or leave project and environment out", environment.Name, project.Name)
	}
	return environment.Id, nil
}

func (p *Platform) namedEnvironment(ctx context.Context) (string, error) {
	projectID, err := p.projectID(ctx)
	if err != nil {
		return "", err
	}
	answer, err := api.ReadProject(ctx, p, projectID)
	if err != nil {
		return "", err
	}
	var names []string
	for _, edge := range answer.Project.Environments.Edges {
		switch environment := edge.Node; {
		case environment.DeletedAt != nil:
		case environment.Name != p.config.Environment && environment.Id != p.config.Environment:
			names = append(names, environment.Name)
		case !environment.CanAccess:
			return "", fmt.Errorf("the token has no access to environment %q of project %q", environment.Name, answer.Project.Name)
		default:
			return environment.Id, nil
		}
	}
	return "", fmt.Errorf("project %q has no environment %q: it has %q", answer.Project.Name, p.config.Environment, names)
}

func (p *Platform) projectID(ctx context.Context) (string, error) {
	if idSyntax.MatchString(p.config.Project) {
		return p.config.Project, nil
	}
	projects, err := p.userProjects(ctx)
	if reason, ok := refused(err); ok && reason.denied() {
		projects, err = p.workspaceProjects(ctx) // A workspace token is no user.
	}
	if err != nil {
		return "", err
	}
	var ids []string
	for _, project := range projects {
		if project.DeletedAt == nil && (project.Id == p.config.Project || strings.EqualFold(project.Name, p.config.Project)) &&
			!slices.Contains(ids, project.Id) {
			ids = append(ids, project.Id)
		}
	}
	if len(ids) != 1 {
		return "", fmt.Errorf("the token reaches %d projects named %q %q: set project to the ID of the one that you mean",
			len(ids), p.config.Project, ids)
	}
	return ids[0], nil
}

func (p *Platform) userProjects(ctx context.Context) (projects []api.Project, err error) {
	answer, err := api.ListUserProjects(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, workspace := range answer.Me.Workspaces {
		for _, edge := range workspace.Projects.Edges {
			projects = append(projects, edge.Node)
		}
	}
	for _, workspace := range answer.ExternalWorkspaces {
		projects = append(projects, workspace.Projects...)
	}
	return projects, nil
}

func (p *Platform) workspaceProjects(ctx context.Context) (projects []api.Project, err error) {
	token, err := api.ListTokenWorkspaces(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, workspace := range token.ApiToken.Workspaces {
		answer, err := api.ListWorkspaceProjects(ctx, p, workspace.Id)
		if err != nil {
			return nil, err
		}
		for _, edge := range answer.Projects.Edges {
			projects = append(projects, edge.Node)
		}
	}
	return projects, nil
}
