// Package api holds the typed GraphQL operations of Railway's API. "make generate" writes them.
package api
