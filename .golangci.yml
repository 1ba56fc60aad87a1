version: "2"

run:
  build-tags: [packaging]
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|log\..*|slog\..*|klog\..*|os\.Exit)$
          msg: the library never logs, prints or exits
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # The library depends on client-go, api, apimachinery, utils and backoff,
        # and on what those bring.
        library:
          list-mode: strict
          files:
            - "!$test"
            - "!**/cmd/**"
            - "!**/examples/**"
            - "!**/bench/**"
            - "!**/preflight/registry/**"
            - "!**/internal/testing/testregistry/**"
          allow:
            - $gostd
            - github.com/kubegone/kubegone
            - github.com/cenkalti/backoff/v4
            - k8s.io/api
            - k8s.io/apimachinery
            - k8s.io/client-go
            - k8s.io/utils
            - k8s.io/klog/v2
            - sigs.k8s.io/yaml
            - go.yaml.in/yaml/v3
            - golang.org/x/sys
            - golang.org/x/term
            - golang.org/x/text
            - gopkg.in/evanphx/json-patch.v4
        registry:
          list-mode: strict
          files: ["**/preflight/registry/**", "!$test"]
          allow:
            - $gostd
            - github.com/kubegone/kubegone
            - github.com/google/go-containerregistry
            - k8s.io/api
            - k8s.io/apimachinery
            - sigs.k8s.io/yaml
        only-by-choice:
          files: ["!$test", "!**/cmd/**", "!**/examples/**"]
          deny:
            - pkg: github.com/kubegone/kubegone/preflight/registry
              desc: it would make every importer compile go-containerregistry
        api-access:
          files: ["**/internal/apiclient/**", "!$test"]
          deny:
            - pkg: github.com/kubegone/kubegone$
              desc: API access never imports the vocabulary
        # A public package imports only those before it in this order: the root,
        # manifest, explain, wait, preflight, finalizer, delete.
        root:
          files: ["${config-path}/*.go", "!$test"]
          deny:
            - {pkg: github.com/kubegone/kubegone/manifest, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/explain, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/wait, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/preflight, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/finalizer, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/delete, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/report, desc: it comes later in the import order}
        manifest:
          files: ["${config-path}/manifest/**", "!$test"]
          deny:
            - {pkg: github.com/kubegone/kubegone/explain, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/wait, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/preflight, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/finalizer, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/delete, desc: it comes later in the import order}
        explain:
          files: ["${config-path}/explain/**", "!$test"]
          deny:
            - {pkg: github.com/kubegone/kubegone/wait, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/preflight, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/finalizer, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/delete, desc: it comes later in the import order}
        wait:
          files: ["${config-path}/wait/**", "!$test"]
          deny:
            - {pkg: github.com/kubegone/kubegone/preflight, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/finalizer, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/delete, desc: it comes later in the import order}
        preflight:
          files: ["${config-path}/preflight/**", "!$test"]
          deny:
            - {pkg: github.com/kubegone/kubegone/finalizer, desc: it comes later in the import order}
            - {pkg: github.com/kubegone/kubegone/delete, desc: it comes later in the import order}
        finalizer:
          files: ["${config-path}/finalizer/**", "!$test"]
          deny:
            - {pkg: github.com/kubegone/kubegone/delete, desc: it comes later in the import order}
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^(cmd|examples|bench|internal/testing)/|_test\.go$
        linters: [forbidigo]
      - path: _test\.go$
        linters: [unparam]
      - path: ^delete/
        text: redefines-builtin-id
        linters: [revive]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kubegone/kubegone]
