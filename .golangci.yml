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
        - pattern: ^(apiclient\.Writer\.Delete|http\.MethodDelete)$
          msg: every real DELETE goes through guard.Deleter
        - pattern: \.Delete(Collection)?$
          pkg: ^k8s\.io/client-go/(dynamic|kubernetes|metadata|rest)
          msg: every real DELETE goes through guard.Deleter
        - pattern: ^apiclient\.Client\.Writer$
          msg: only operation.RunChanging may write, so that a dry run cannot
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
        test-support:
          files: ["!$test", "!**/internal/testing/**", "!**/internal/e2e/**", "!**/examples/demo/**", "!**/bench/**"]
          deny: [{pkg: github.com/kubegone/kubegone/internal/testing/}, {pkg: github.com/kubegone/kubegone/internal/e2e/}]

        root:
          list-mode: lax
          files: ["!$test", "${config-path}/*.go"]
          deny: [{pkg: github.com/kubegone/kubegone/}]
          allow:
            - github.com/kubegone/kubegone/internal/lists
            - github.com/kubegone/kubegone/internal/lists
            - github.com/kubegone/kubegone/internal/text
            - github.com/kubegone/kubegone/internal/limits
            - github.com/kubegone/kubegone/internal/parallel
            - github.com/kubegone/kubegone/internal/wellknown
            - github.com/kubegone/kubegone/internal/apiclient
        internal:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/**", "!**/internal/testing/**", "!**/internal/e2e/**"]
          deny: [{pkg: github.com/kubegone/kubegone/}]
          allow: [github.com/kubegone/kubegone/internal/]
        pure:
          files: ["!$test", "${config-path}/internal/{graph,links,helm,wellknown}/**"]
          deny: [{pkg: context, desc: these packages make no request}]
        only-reads:
          files: ["!$test", "${config-path}/internal/{cache,inventory,diagnose,resolve}/**"]
          deny: [{pkg: github.com/kubegone/kubegone/internal/guard, desc: what reads the cluster knows nothing of protection}]
        # A public package imports only those before it: manifest, explain, wait, preflight,
        # finalizer, delete.
        before-explain:
          files: ["!$test", "${config-path}/manifest/**"]
          deny: [{pkg: github.com/kubegone/kubegone/explain}]
        before-wait:
          files: ["!$test", "${config-path}/{manifest,explain}/**"]
          deny: [{pkg: github.com/kubegone/kubegone/wait}]
        before-preflight:
          files: ["!$test", "${config-path}/{manifest,explain,wait}/**"]
          deny: [{pkg: github.com/kubegone/kubegone/preflight}]
        before-finalizer:
          files: ["!$test", "${config-path}/{manifest,explain,wait,preflight}/**"]
          deny: [{pkg: github.com/kubegone/kubegone/finalizer}]
        before-delete:
          files: ["!$test", "${config-path}/{manifest,explain,wait,preflight,finalizer}/**"]
          deny: [{pkg: github.com/kubegone/kubegone/delete}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^(examples|bench|internal/testing)/|_test\.go$
        linters: [forbidigo]
      - path: ^cmd/
        text: never logs
        linters: [forbidigo]
      # It builds the request that the gate sends, and the dry run.
      - path: ^internal/apiclient/delete\.go$
        text: http.MethodDelete
        linters: [forbidigo]
      # It logs only to the logger that its caller passes.
      - path: ^report/slog\.go$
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
