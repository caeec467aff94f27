version: 2
project_name: terraform-provider-sandbox

before:
  hooks: [make agents]

builds:
  - binary: "{{ .ProjectName }}_v{{ .Version }}"
    # The provider is also each local sandbox's first process, so it must be static.
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - {src: .build/sandbox-agent-linux-*, strip_parent: true}

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

signs:
  - artifacts: checksum
    args: [--batch, --local-user, "{{ .Env.GPG_FINGERPRINT }}", --output, "${signature}", --detach-sign, "${artifact}"]

release:
  extra_files: *manifest

# "init" passes over a version with a suffix unless it is asked for.
snapshot:
  version_template: "{{ incpatch .Version }}"

changelog:
  disable: true
