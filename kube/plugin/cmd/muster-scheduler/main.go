// Command muster-scheduler is kube-scheduler with muster's plugins.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // the metrics of clients and leader election
	_ "k8s.io/component-base/metrics/prometheus/version"  // kubernetes_build_info
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/muster/muster/kube/plugin"
)

func main() {
	command := app.NewSchedulerCommand(plugin.Register)
	command.Use = "muster-scheduler"
	os.Exit(cli.Run(command))
}
