package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// privateState is what a resource keeps beside its attributes, which no plan shows.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// recall gives a zero value for a key that was never set.
func recall[Value any](ctx context.Context, private privateState, key string) (value Value) {
	encoded, _ := private.GetKey(ctx, key)
	_ = json.Unmarshal(encoded, &value)
	return value
}

func remember[Value any](ctx context.Context, private privateState, key string, value Value, diagnostics *diag.Diagnostics) {
	encoded, _ := json.Marshal(value) // Text and times always encode.
	diagnostics.Append(private.SetKey(ctx, key, encoded)...)
}
