version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules:
        - rela # ELF's sections of relocations
  exclusions:
    presets:
      - std-error-handling # Close of what was only read, and printing messages

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/profsym/profsym

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
