version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
    - goimports
