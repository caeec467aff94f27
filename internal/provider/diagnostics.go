package provider

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform-provider-sandbox/internal/client"
)

// failed reports an error, if there is one, on the attribute that caused it.
func failed(diagnostics *diag.Diagnostics, summary string, err error) bool {
	if err == nil {
		return false
	}
	detail := sentence(err)
	if errors.Is(err, context.Canceled) {
		detail = strings.ReplaceAll(detail, context.Canceled.Error(), "the run was interrupted")
	}
	if strings.Contains(detail, "no space left on device") {
		detail += "\n\nThe disk is full: free some space and apply again."
	}
	if tied, ok := errors.AsType[*client.AttributeError](err); ok && tied.Attribute != "" {
		diagnostics.AddAttributeError(path.Root(tied.Attribute), summary, detail)
	} else {
		diagnostics.AddError(summary, detail)
	}
	return true
}

// refuse reports what a platform cannot do.
func refuse(diagnostics *diag.Diagnostics, problems ...error) {
	for _, problem := range problems {
		failed(diagnostics, "Not possible on this platform", problem)
	}
}

// sentence words an error as a diagnostic's detail. A first word that may be a name keeps its case.
func sentence(err error) string {
	text := err.Error()
	first, _, _ := strings.Cut(text, " ")
	if !strings.ContainsFunc(first, func(r rune) bool { return !unicode.IsLower(r) || r > unicode.MaxASCII }) && first != "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if !strings.HasSuffix(text, ".") && !strings.Contains(text, "\n") {
		text += "."
	}
	return text
}
