version: "2"

run:
  build-tags: [bench, live]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocritic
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
