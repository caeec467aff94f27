package provider

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform-provider-sandbox/internal/client/driver"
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
	if errors.Is(err, syscall.ENOSPC) {
		detail += "\n\nThe disk is full: free some space and apply again."
	}
	if tied, ok := errors.AsType[*driver.AttributeError](err); ok && tied.Attribute != "" {
		diagnostics.AddAttributeError(pathOf(tied.Attribute), summary, detail)
	} else {
		diagnostics.AddError(summary, detail)
	}
	return true
}

// pathOf reads the path of a driver.AttributeError.
func pathOf(attribute string) path.Path {
	found := path.Empty()
	for step := range strings.SplitSeq(attribute, ".") {
		if index, err := strconv.Atoi(step); err == nil {
			found = found.AtListIndex(index)
		} else {
			found = found.AtName(step)
		}
	}
	return found
}

// refuse reports what a platform cannot do.
func refuse(diagnostics *diag.Diagnostics, problems ...*driver.AttributeError) {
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
