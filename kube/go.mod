module github.com/muster/muster/kube

go 1.26.0

require (
	github.com/muster/muster v0.0.0-00010101000000-000000000000
	github.com/spf13/pflag v1.0.10
	github.com/stretchr/testify v1.11.1
	go.yaml.in/yaml/v3 v3.0.4
	golang.org/x/text v0.33.0
	k8s.io/api v0.36.3
	k8s.io/apimachinery v0.36.3
	k8s.io/component-helpers v0.36.3
)
