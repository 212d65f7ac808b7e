// Scheduler is a small gang scheduler for Kubernetes, written to be read and copied.
// It places the pods whose schedulerName is its own.
//
// Usage:
//
//	scheduler [--kubeconfig FILE] [--scheduler-name NAME] [--profile FILE] [--quota [--fair-share]]
//
// rbac.yaml, beside this file, has the permissions that it needs.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/muster/muster"
	"github.com/muster/muster/kube/mirror"
	"github.com/muster/muster/profile"
)

type options struct {
	kubeconfig, name, profiles string
	leaseNamespace             string
	leaseDuration              time.Duration
	quota, fairShare           bool
}

func main() {
	var o options
	pflag.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig `FILE`; without one, the pod's service account is used")
	pflag.StringVar(&o.name, "scheduler-name", "muster", "the schedulerName of the pods to place, and the `NAME` of the lease")
	pflag.StringVar(&o.profiles, "profile", "", "a YAML or JSON `FILE` of profiles, which groups name in the annotation muster/profile")
	pflag.BoolVar(&o.quota, "quota", false, "hold groups to the queues of Kueue, Volcano and KAI that the cluster has")
	pflag.BoolVar(&o.fairShare, "fair-share", false, "with --quota, take Kueue's queues by fair share, as its Configuration would say")
	pflag.StringVar(&o.leaseNamespace, "lease-namespace", metav1.NamespaceSystem, "the `NAMESPACE` of the lease")
	pflag.DurationVar(&o.leaseDuration, "lease-duration", 15*time.Second, "the `TIME` after which a silent leader is replaced")
	pflag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		slog.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if o.fairShare && !o.quota {
		return errors.New("--fair-share: needs --quota")
	}
	profiles, err := readProfiles(o.profiles)
	if err != nil {
		return fmt.Errorf("--profile: %w", err)
	}
	config, err := restConfig(o.kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.Burst = 100, 200 // the default would bind five pods a second
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	followed := mirror.Options{Client: client, Dynamic: untyped, Quota: o.quota, Workloads: true}
	if o.fairShare {
		followed.KueueConfiguration = &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "fairSharing": map[string]any{},
		}}
	}
	return whileLeading(ctx, config, o, func(ctx context.Context) error {
		return schedule(ctx, o.name, profiles, followed)
	})
}

// readProfiles is the place to add a filter or a scorer of one's own.
func readProfiles(path string) (*profile.Set, error) {
	profiles := profile.New(muster.Options{}, nil)
	if path == "" {
		return profiles, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err = yaml.ToJSON(text)
	if err != nil {
		return nil, err
	}
	return profiles, profiles.Load(text)
}

// restConfig never falls back on a default kubeconfig, which may be of any cluster.
func restConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("outside a cluster, give --kubeconfig: %w", err)
		}
		return config, nil
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
}
