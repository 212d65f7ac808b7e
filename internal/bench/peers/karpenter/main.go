// Command karpenter puts the same pods and offers to muster and to Karpenter's scheduler, and prints
// the price and the CPU time of each as a table in Markdown. docs/peers.md describes the method.
//
// It is a module of its own, since Karpenter is on an older release of Kubernetes than the other peers.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A problem is lone pods of one container each, and offers of single nodes without a limit.
type problem struct {
	pods   []*corev1.Pod
	offers []offer
}

type offer struct {
	Metadata struct{ Name string }
	Spec     struct {
		Price    float64
		Template corev1.Node
	}
}

// An answer is what one side would pay, and the CPU time that it took to say so.
type answer struct {
	price float64
	nodes int
	took  time.Duration
}

func main() {
	log.SetFlags(0)
	families := flag.String("families", "g4dn,c6a,m6a", "the `list` of instance families that the tuned Karpenter tries first")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: karpenter [-families list] FILE...\nEach file is a List in JSON, of Pods and NodeOffers.")
	}
	fmt.Println("| pods | muster | its lower bound | Karpenter | Karpenter, tuned |\n| --- | --- | --- | --- | --- |")
	for _, path := range flag.Args() {
		if err := compare(context.Background(), path, strings.Split(*families, ",")); err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}

func compare(ctx context.Context, path string, families []string) error {
	p, err := read(path)
	if err != nil {
		return err
	}
	ours, bound, err := askMuster(ctx, p)
	if err != nil {
		return fmt.Errorf("muster: %w", err)
	}
	row := fmt.Sprintf("| %d | %.2f, %d nodes, %.2f s | %.2f |", len(p.pods), ours.price, ours.nodes, ours.took.Seconds(), bound)
	for _, preferred := range [][]string{nil, families} {
		theirs, err := askKarpenter(ctx, p, preferred)
		if err != nil {
			return fmt.Errorf("karpenter: %w", err)
		}
		row += fmt.Sprintf(" %.2f (%+.0f%%), %d nodes, %.2f s (%.1f×) |",
			theirs.price, 100*(theirs.price/ours.price-1), theirs.nodes, theirs.took.Seconds(), theirs.took.Seconds()/ours.took.Seconds())
	}
	fmt.Println(row)
	return nil
}

func read(path string) (p problem, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(text, &list); err != nil {
		return p, err
	}
	for _, item := range list.Items {
		var head struct{ Kind string }
		if err := json.Unmarshal(item, &head); err != nil {
			return p, err
		}
		switch head.Kind {
		case "Pod":
			pod := new(corev1.Pod)
			if err = json.Unmarshal(item, pod); err == nil && len(pod.Spec.Containers) != 1 {
				err = errors.New("a pod must have one container")
			}
			p.pods = append(p.pods, pod)
		case "NodeOffer":
			p.offers = append(p.offers, offer{})
			err = json.Unmarshal(item, &p.offers[len(p.offers)-1])
		default:
			err = fmt.Errorf("the kind %q is not Pod or NodeOffer", head.Kind)
		}
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

// cpuTime returns what the process has used so far, on all its threads.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
