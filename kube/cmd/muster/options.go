package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/profile"
)

// formats are the values of --output.
var formats = []string{"text", "json", "html"}

// options are the flags of all commands.
type options struct {
	files    []string
	output   string
	profiles string
	budget   int64
	timeout  time.Duration
	enforced []string
	timing   bool

	noPreempt, hardBudgets, relocate, quota, move bool

	kubeconfig, context, namespace string
	skip                           []string
	onlyNew                        bool
	explainNode                    string
	like                           []string

	nodes    []string
	selector string
	waves    bool
	maxMoves int

	// readsCluster is that of the [guise].
	readsCluster bool
}

func (o *options) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("muster", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "a YAML or JSON `FILE`, a folder of them, or - for standard input; may be repeated")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "read the cluster that this kubeconfig `FILE` leads to")
	flags.StringVar(&o.context, "context", "", "read the cluster of the kubeconfig's context of this `NAME`")
	flags.StringSliceVar(&o.skip, "skip", nil, "the `RESOURCES` of the cluster to plan without, such as limitranges")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "the `NAME` of the namespace for objects that have none, in place of the context's")
	flags.BoolVar(&o.onlyNew, "only-new", false, "plan only the objects without a UID, which are about to be applied, and not the cluster's backlog")
	flags.StringVar(&o.explainNode, "explain", "", "say of each group why its pods cannot use this `NODE`")
	flags.StringVarP(&o.output, "output", "o", "text", "the `FORMAT` of the plan: text, json or html")
	flags.StringVar(&o.profiles, "profile", "", "a YAML or JSON `FILE` of profiles, which set scorers and options; a group names one in the annotation muster/profile")
	flags.Int64Var(&o.budget, "budget", gang.DefaultBudget, "the `STEPS` of search that one group may take; 0 allows only counting and greedy placement")
	flags.DurationVar(&o.timeout, "timeout", 0, "the `TIME` that one group may take, such as 500ms; a plan cut short may differ from run to run")
	flags.StringSliceVar(&o.enforced, "enforced", nil, "the `NAMES` of unsupported constraints to take as met, such as volumeProvisioning")
	flags.BoolVar(&o.quota, "quota", false, "hold groups to the queues of Kueue, Volcano and KAI, and to ResourceQuotas")
	flags.BoolVar(&o.move, "move", false, "move running pods to make room for a group, and evict only if no moves would do")
	flags.BoolVar(&o.noPreempt, "no-preempt", false, "evict no pod, and wait for none that is terminating")
	flags.BoolVar(&o.hardBudgets, "hard-budgets", false, "never evict more pods than a PodDisruptionBudget allows")
	flags.BoolVar(&o.relocate, "relocate", false, "prefer victims that could run elsewhere, and say where")
	flags.BoolVar(&o.timing, "timing", false, "report how long each decision took and, in JSON, how much work")
	return flags
}

// namesCluster reports whether the flags ask for a cluster to be read.
func (o *options) namesCluster() bool { return o.kubeconfig != "" || o.context != "" }

// check judges the flags together, and the arguments that are left.
func (o *options) check(args []string) error {
	switch live := o.namesCluster() || o.readsCluster; {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q: put -f before each file", args[0])
	case len(o.files) == 0 && !live:
		return errors.New("no input: give -f FILE, -f - for standard input, or --kubeconfig or --context for a cluster")
	case len(o.files) == 0 && o.onlyNew:
		return errors.New("--only-new: needs -f FILE, since nothing in a cluster is new")
	case len(o.skip) > 0 && !live:
		return errors.New("--skip: needs --kubeconfig or --context")
	case o.namespace != "" && len(validation.IsDNS1123Label(o.namespace)) > 0:
		return fmt.Errorf("--namespace: %q cannot be the name of one", o.namespace)
	case !slices.Contains(formats, o.output):
		return fmt.Errorf("--output: %q is not text, json or html", o.output)
	case o.budget < 0:
		return errors.New("--budget: is negative")
	case o.maxMoves < 0:
		return errors.New("--max-moves: is negative")
	case o.timeout < 0:
		return errors.New("--timeout: is negative")
	}
	return nil
}

func (o *options) gangOptions() gang.Options {
	return gang.Options{Budget: cmp.Or(o.budget, -1), Enforced: o.enforced} // zero would ask for the default
}

// scheduler returns the profiles of the file, each of which starts from the flags.
func (o *options) scheduler() (*profile.Set, error) {
	set := profile.New(muster.Options{Gang: o.gangOptions(), NoPreempt: o.noPreempt, Preempt: preempt.Options{HardBudgets: o.hardBudgets, Relocate: o.relocate}}, nil)
	if o.profiles == "" {
		return set, nil
	}
	file, err := os.Open(o.profiles)
	if err != nil {
		return nil, fmt.Errorf("--profile: %w", err)
	}
	if err := errors.Join(loadProfiles(set, file), file.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", o.profiles, err)
	}
	return set, nil
}

func loadProfiles(set *profile.Set, r io.Reader) error {
	documents, err := manifest.Documents(r)
	if err != nil {
		return err
	}
	if len(documents) != 1 {
		return fmt.Errorf("must hold one document of profiles, not %d", len(documents))
	}
	return set.Load(documents[0])
}
