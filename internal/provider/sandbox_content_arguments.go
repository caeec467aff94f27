package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/reference"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/files"
)

func argvAttribute() schema.ListAttribute {
	return optionalList(append(eachElement(checkText), listvalidator.SizeAtLeast(1)))
}

func argvOf(command types.String, argv types.List) []string {
	if command.IsNull() {
		return stringList(argv)
	}
	return process.Script(command.ValueString())
}

// scripts returns a list of scripts as they run.
func scripts(list types.List) (normalized []string) {
	for _, script := range stringList(list) {
		normalized = append(normalized, process.NormalizeScript(script))
	}
	return normalized
}

func contentArguments() sandboxArgumentList {
	return sandboxArgumentList{
		redeployed(client.PartContents, sandboxArgument{
			name: "file", about: "A file or directory to write before `setup`.", byDefault: "none",
			block:    fileBlock(),
			features: needs(driver.FeatureFiles),
			toSpec:   func(ctx context.Context, m sandboxModel, s *driver.Spec) { s.Files = fileEntries(ctx, m.Files) },
			same: func(ctx context.Context, plan, state sandboxModel) bool {
				return sameFiles(ctx, plan.Files, state.Files)
			},
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "files", hashedFiles(ctx, m.Files), m.Files)
			},
		}),
		{
			name: "user", byDefault: "root",
			about: "A name, `uid` or `uid:gid` that its base has. It runs `setup`, services and commands, with its `HOME` and groups, " +
				"and owns the files that are sent.",
			attribute: userAttribute(),
			features:  needs(driver.FeatureUser),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.User = m.User.ValueString() },
			onChange:  replaces,
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "user", m.User.ValueString(), m.User)
			},
		},
		mountArgument(),
		{
			name: "workdir", about: "The directory in which commands run, made if it is missing.",
			byDefault: "the template's, else the image's, else the user's home",
			attribute: optionalText(checks(files.CheckPath)),
			features:  needs(driver.FeatureWorkdir),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Workdir = cleanPath(m.Workdir) },
			onChange:  replaces,
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "workdir", m.Workdir.ValueString(), m.Workdir)
			},
		},
		{
			name: "setup", byDefault: "none",
			about: "Scripts to run in order, after the files are written. One of several lines stops at its first failing line, " +
				"and `#!` names another interpreter than `/bin/sh`. The first failure taints the sandbox.",
			attribute: optionalList(eachElement(checkNotBlank)),
			features:  needs(driver.FeatureSetup),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Setup = scripts(m.Setup) },
			onChange:  replaces,
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "setup", stringList(m.Setup), m.Setup)
			},
		},
		redeployed(client.PartContents, sandboxArgument{
			name: "variables", about: "Environment variables for every command, as literal text. State holds them.", byDefault: "none",
			attribute: optionalMap(variablesOf(checkText)),
			features:  needs(driver.FeatureVariables),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Variables.Plain = stringMap(m.Variables) },
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "variables", stringMap(m.Variables), m.Variables)
			},
		}),
		redeployed(client.PartSecrets, sandboxArgument{
			name: "variable_references", byDefault: "none",
			about: "Variables whose values come from `Service.VAR`, `shared.VAR`, or text that holds `$${{Service.VAR}}`. " +
				"The platform resolves them, or else the provider's `reference_values`.",
			attribute: optionalMap(variablesOf(reference.Check)),
			features:  needs(driver.FeatureReferences),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Variables.References = stringMap(m.References)
				for name, text := range s.Variables.References {
					s.Variables.References[name] = reference.Braced(text)
				}
			},
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "variable_references", stringMap(m.References), m.References)
			},
		}),
		{
			name: "variables_wo", about: "Secret variables, which no state, plan or capture holds, and which are masked in all output.",
			byDefault:  "none",
			attribute:  secretMap(variablesOf(checkText)),
			features:   needs(driver.FeatureSecrets),
			toSpec:     func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Variables.Secret = stringMap(m.Secrets) },
			onChange:   writeOnly,
			changeNote: "A change of names does what one of `variables_wo_version` does; for a change of values, raise that.",
		},
		redeployed(client.PartSecrets, sandboxArgument{
			name: "variables_wo_version", about: "Stands for the values of the write-only arguments.", byDefault: "none",
			attribute: schema.Int64Attribute{Optional: true},
			features:  needs(driver.FeatureSecrets),
			inPlaceIf: secretsChangeInPlace,
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "variables_wo_version", m.SecretsVersion.ValueInt64(), m.SecretsVersion)
			},
		}),
	}
}
