package provider

import (
	"context"
	"errors"
	"strconv"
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
	detail := err.Error()
	if errors.Is(err, context.Canceled) {
		detail = strings.ReplaceAll(detail, context.Canceled.Error(), "the run was interrupted")
	}
	detail = sentence(errors.New(detail))
	if strings.Contains(detail, "no space left on device") {
		detail += "\n\nThe disk is full: free some space and apply again."
	}
	if tied, ok := errors.AsType[*client.AttributeError](err); ok && tied.Attribute != "" {
		diagnostics.AddAttributeError(pathOf(tied.Attribute), summary, detail)
	} else {
		diagnostics.AddError(summary, detail)
	}
	return true
}

// pathOf reads an attribute's name, or what client.InBlock gives.
func pathOf(attribute string) path.Path {
	if parts := strings.Split(attribute, "."); len(parts) == 3 {
		index, _ := strconv.Atoi(parts[1])
		return path.Root(parts[0]).AtListIndex(index).AtName(parts[2])
	}
	return path.Root(attribute)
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
