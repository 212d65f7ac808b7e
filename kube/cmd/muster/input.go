package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl

	"github.com/muster/muster/kube"
	"github.com/muster/muster/kube/internal/live"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/read"
)

// A loader gathers the files and the cluster that the options name.
type loader struct {
	*options
	stdin       io.Reader
	diagnostics printer
	progress    *progress

	input kube.Input
}

// load reads the files first, so that a slip in one shows before the wait for a large cluster.
func (l *loader) load(ctx context.Context) (*kube.Cluster, error) {
	defer l.progress.clear()
	server, err := l.connect()
	if err != nil {
		return nil, err
	}
	for _, file := range l.files {
		if err := l.readFile(file); err != nil {
			return nil, err
		}
	}
	if server != nil {
		if err := l.readCluster(ctx, server); err != nil {
			return nil, err
		}
	}
	return l.input.Load()
}

func (l *loader) read(name string, r io.Reader) error {
	return l.input.Read(name, l.progress.follow(name, r))
}

func (l *loader) readFile(file string) error {
	if file == "-" {
		return l.read("standard input", l.stdin)
	}
	return manifest.EachFile(file, l.read)
}

// loadingRules are kubectl's: --kubeconfig, else the files of KUBECONFIG, else ~/.kube/config.
func (o *options) loadingRules() *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = o.kubeconfig, nil // a migration writes files
	return rules
}

// connect returns nil if no cluster is to be read. It settles the namespace of objects that
// name none, as kubectl apply would.
func (l *loader) connect() (*rest.Config, error) {
	l.input.Namespace, l.input.Quota = l.namespace, l.quota
	if !l.namesCluster() && !l.readsCluster {
		return nil, nil
	}
	// The loader of kubectl would turn from an empty kubeconfig to the cluster of the pod that it runs in.
	rules := l.loadingRules()
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config := clientcmd.NewNonInteractiveClientConfig(*file, l.context, &clientcmd.ConfigOverrides{}, rules)
	server, err := config.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && !l.namesCluster() && len(l.files) > 0:
		l.diagnostics.linef("muster: warning: the kubeconfig names no cluster, so only the files are read")
		return nil, nil
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("kubeconfig: names no cluster, or has no current context")
	case err != nil:
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if l.namespace == "" {
		l.input.Namespace, _, err = config.Namespace()
	}
	return server, err
}

func (l *loader) readCluster(ctx context.Context, server *rest.Config) error {
	gaps, err := live.Read(ctx, server, live.Options{Skip: l.skip, Quota: l.quota}, l.read)
	if forbidden, ok := errors.AsType[*live.ForbiddenError](err); ok {
		return fmt.Errorf("%w; ask for the verb list on them, or plan without them by --skip %s", err, strings.Join(forbidden.Resources, ","))
	} else if err != nil {
		return err
	}
	if len(gaps.Unserved) > 0 {
		l.diagnostics.linef("muster: note: the cluster does not serve, and so has no objects of: %s", strings.Join(gaps.Unserved, ", "))
	}
	l.warn(gaps.Warnings)
	return nil
}

func (l *loader) warn(warnings []error) {
	for _, warning := range warnings {
		if errors.Is(warning, read.ErrQuotaNotRead) {
			warning = fmt.Errorf("%w; give --quota to hold the groups to them", warning)
		}
		l.diagnostics.linef("muster: warning: %v", warning)
	}
}
