// Command peers times whole scheduling cycles of muster, kube-scheduler, Kueue and the
// upstream DRA allocator on the same Kubernetes objects, and prints tables in Markdown.
// docs/peers.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/bench/peers/scenario"
	"github.com/muster/muster/internal/bench/peers/side"
	"github.com/muster/muster/internal/bench/peers/upstream"
	"github.com/muster/muster/internal/chart"
)

type options struct {
	scenarios      []scenario.Scenario
	peers          []side.Kind
	sizes          []int
	schedule       schedule
	chart, profile string
}

func main() {
	log.SetFlags(0)
	o := options{scenarios: scenario.All(), peers: []side.Kind{side.KubeScheduler, side.Kueue, side.Allocator}}
	choice(&o.scenarios, "scenarios", func(s scenario.Scenario) string { return s.Name })
	choice(&o.peers, "peers", func(k side.Kind) string { return k.Name })
	flag.Func("nodes", "a `list` of cluster sizes (default each scenario's own)", o.setSizes)
	flag.IntVar(&o.schedule.turns, "turns", 3, "how many turns each side takes")
	flag.IntVar(&o.schedule.rounds, "rounds", 15, "how many cycles make a turn")
	flag.DurationVar(&o.schedule.patience, "patience", 2*time.Second, "the time that a peer is given with each turn")
	flag.IntVar(&o.schedule.fresh, "fresh", 5, "how many times the first decision with devices is timed")
	flag.StringVar(&o.chart, "chart", "", "draw time against cluster size in this SVG `file`")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile to this `file`; muster's cycles have the tag side=muster")
	flag.Parse()
	if flag.NArg() > 0 || min(o.schedule.turns, o.schedule.rounds, o.schedule.fresh) < 1 || o.schedule.patience < 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := upstream.Configure(nil); err != nil {
		log.Fatal(err)
	}
	if err := o.run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// choice defines a flag that narrows a list to the elements that it names.
func choice[T any](list *[]T, flagName string, name func(T) string) {
	all := *list
	names := make([]string, len(all))
	for i, element := range all {
		names[i] = name(element)
	}
	flag.Func(flagName, "a `list` out of "+strings.Join(names, ",")+" (default all)", func(value string) error {
		*list = nil
		for wanted := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
			i := slices.Index(names, wanted)
			if i < 0 {
				return fmt.Errorf("unknown name %q", wanted)
			}
			*list = append(*list, all[i])
		}
		return nil
	})
}

func (o *options) setSizes(list string) error {
	for field := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(field)
		if err != nil || size < 1 {
			return fmt.Errorf("%q is not a number of nodes", field)
		}
		o.sizes = append(o.sizes, size)
	}
	slices.Sort(o.sizes)
	return nil
}

func (o *options) run(ctx context.Context, out io.Writer) (err error) {
	if o.profile != "" {
		file, createErr := os.Create(o.profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	rows, err := o.measure(ctx)
	// The rows before a failure took minutes, and still hold.
	_, writeErr := io.WriteString(out, tables(rows, o.peers))
	if err != nil || writeErr != nil || o.chart == "" {
		return errors.Join(err, writeErr)
	}
	return os.WriteFile(o.chart, []byte(chart.SVG(charts(rows)...)), 0o644)
}

func (o *options) measure(ctx context.Context) (rows []row, err error) {
	for _, s := range o.scenarios {
		sizes := o.sizes
		if sizes == nil {
			sizes = []int{s.Nodes}
		}
		for _, s.Nodes = range sizes {
			log.Printf("%s on %d nodes", s.Name, s.Nodes)
			r, err := measure(ctx, s, o.peers, o.schedule)
			if err != nil {
				return rows, fmt.Errorf("%s on %d nodes: %w", s.Name, s.Nodes, err)
			}
			rows = append(rows, r)
		}
	}
	return rows, nil
}
