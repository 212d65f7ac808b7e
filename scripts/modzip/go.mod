module github.com/muster/muster/scripts/modzip

go 1.26.8

require golang.org/x/mod v0.36.0
