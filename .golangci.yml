version: "2"

run:
  build-tags: [bench, cluster, live]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocritic
    - lll
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        contract:
          files: ["**/internal/client/driver/*.go", "!$test"]
          deny:
            - {pkg: terraform-provider-sandbox, desc: the contract imports nothing of ours}
        shared:
          files: ["**/internal/client/*.go", "**/internal/client/await/*.go", "**/internal/process/*.go", "**/internal/support/**", "**/internal/formats/**", "!$test"]
          deny:
            - {pkg: terraform-provider-sandbox/internal/client/drivers, desc: the shared layer knows no platform}
            - {pkg: terraform-provider-sandbox/internal/platforms, desc: the shared layer knows no platform}
            - {pkg: terraform-provider-sandbox/internal/engine, desc: only the local driver uses the engine}
            - {pkg: terraform-provider-sandbox/internal/agent, desc: only drivers reach an agent}
        below-the-client:
          files: ["**/internal/client/drivers/**", "**/internal/engine/**", "**/internal/agent/*.go", "**/internal/process/*.go", "**/internal/support/**", "**/internal/formats/**", "!$test"]
          deny:
            - {pkg: terraform-provider-sandbox/internal/client$, desc: these hold no policy}
            - {pkg: terraform-provider-sandbox/internal/platforms, desc: these hold no policy}
        engine:
          files: ["**/internal/engine/**", "**/internal/agent/*.go", "!$test"]
          deny:
            - {pkg: terraform-provider-sandbox/internal/client/drivers, desc: the engine is below the drivers}
        agent:
          files: ["**/internal/agent/*.go", "!$test"]
          deny:
            - {pkg: terraform-provider-sandbox/internal/engine, desc: the agent runs under any runtime}
        provider:
          files: ["**/internal/provider/*.go", "!**/vendor_arguments.go", "!$test"]
          deny:
            - {pkg: terraform-provider-sandbox/internal/client/drivers, desc: the provider asks the client}
            - {pkg: terraform-provider-sandbox/internal/engine, desc: the provider asks the client}
        terraform:
          files: ["**/internal/**", "!**/internal/provider/*.go", "!**/internal/cli/*.go", "!**/internal/testing/**", "!$test"]
          deny:
            - {pkg: github.com/hashicorp/terraform-plugin-framework, desc: only the provider knows Terraform}
            - {pkg: terraform-provider-sandbox/internal/provider, desc: only the provider knows Terraform}
    lll:
      line-length: 140
    errcheck:
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - (*github.com/coder/websocket.Conn).CloseNow
    exhaustive:
      default-signifies-exhaustive: true
      ignore-enum-types: fs.FileMode
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        text: (mapKey|stringsbuilder|is always nil)

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
