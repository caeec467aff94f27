schema: ../../../mock/railway/schema.graphql
operations: [operations.graphql]
generated: generated.go
package: api
optional: pointer
bindings:
  DateTime: { type: time.Time }
  EnvironmentVariables: { type: "map[string]string" }
