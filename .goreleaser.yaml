# What `make dist` builds. It publishes nothing.
version: 2
project_name: kubegone

snapshot:
  # `make dist` passes the version that the command itself reports: the checkout's tag, or
  # else Go's pseudo-version of its commit.
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

builds:
  - main: ./cmd/kubegone
    env: [CGO_ENABLED=0, GOWORK=off]
    # The command reads its version from what Go records of the checkout.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64_v1, linux_arm64, darwin_amd64_v1, darwin_arm64, windows_amd64_v1]

archives:
  - files: [LICENSE, README.md]
    format_overrides:
      - goos: windows
        formats: [zip]

checksum:
  name_template: checksums.txt

krews:
  - name: gone
    skip_upload: true
    repository: {owner: kubegone, name: krew-index}
    homepage: https://github.com/kubegone/kubegone
    url_template: https://github.com/kubegone/kubegone/releases/download/v{{ .Version }}/{{ .ArtifactName }}
    short_description: Delete within a deadline, or learn why not
    description: >-
      Deletes Kubernetes objects in a safe order and within one deadline, and
      explains what is stuck, down to the thing that has to change. It takes
      kubectl's targets, manifests and Helm releases.
    caveats: >-
      Start with "kubectl gone delete --help". For completion, link kubectl-gone
      onto your PATH as kubectl_complete-gone.
