package gang

import (
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// A Verdict is the outcome of a decision.
type Verdict string

// The verdicts.
const (
	// Scheduled means that the group runs once the plan is applied. The plan is
	// empty if bound members reach the quorum and none is pending.
	Scheduled Verdict = "Scheduled"
	// Unschedulable means that no placement exists. It is proved.
	Unschedulable Verdict = "Unschedulable"
	// Undecided means that the budget or the deadline came before an answer.
	Undecided Verdict = "Undecided"
	// Waiting means that too few members exist, or are free of gates, to try, or that quota
	// keeps the group out.
	Waiting Verdict = "Waiting"
)

func (v Verdict) String() string { return string(v) }

// A Result is one decision.
type Result struct {
	Verdict Verdict
	// Plan has bindings only if the verdict is Scheduled.
	Plan        snapshot.Plan
	Explanation Explanation

	// Optimal is set if the group is Scheduled and it is proved that no plan
	// places more pods.
	Optimal bool
	// Interrupted is set if the context's deadline cut the decision short. The
	// plan is then valid, but may differ from run to run.
	Interrupted bool
	// Enforced lists the constraints of the group's pods that were left to the
	// caller, as [Options.Enforced] allows.
	Enforced []string
	Work     Work
}

// Work counts what a decision did. Like the plan, it is the same on every machine.
type Work struct {
	// Steps is how much of the budget was spent.
	Steps int64
	// Counts are the domains whose nodes were counted, Attempts the greedy placements,
	// Searches the complete searches and Tiers the priorities tried for victims.
	Counts, Attempts, Searches, Tiers int
}

// Add returns the sum of two.
func (w Work) Add(other Work) Work {
	return Work{w.Steps + other.Steps, w.Counts + other.Counts, w.Attempts + other.Attempts, w.Searches + other.Searches, w.Tiers + other.Tiers}
}

// Condition returns the PodGroupScheduled condition that the result calls for.
// A group that is Waiting was not attempted, and gets none. As in Kubernetes, it
// is false while the plan waits for other pods to go.
func (r Result) Condition() (snapshot.Condition, bool) {
	c := snapshot.Condition{Type: snapshot.PodGroupScheduled, Reason: string(Unschedulable), Message: r.Explanation.Message}
	if r.Verdict == Scheduled && len(r.Plan.WaitFor) == 0 {
		c.Status, c.Reason = true, string(Scheduled)
	}
	return c, r.Verdict != Waiting
}

// An Explanation says why a group got its verdict. For a refusal it describes
// the best attempt, in the domain that came nearest.
type Explanation struct {
	// Message is all of it in one sentence, for people. Its wording may change.
	Message string

	// Group names the group or subgroup that the other fields are about.
	Group string
	// Domain is the one that was taken, or that came nearest.
	Domain topology.Path
	// Need is how many more pods, segments or subgroups the quorum asks for, as
	// Counts says, and Have is how many were placed or, for Waiting, exist.
	Need, Have int
	Counts     Noun

	// Pod is a member that found no node, or is gated. Alike is how many such
	// pods no rule tells apart from it, itself included.
	Pod   string
	Alike int
	// Obstacles say what kept Pod off the nodes of Domain, the most common first.
	Obstacles []Obstacle
	// Shortages are the resources of which Domain as a whole has too little.
	Shortages []Shortage
	// Quotas are those that keep out a group which is Waiting, in each flavor that it could take.
	Quotas []QuotaShortage
	// Protected has the reasons for which a hook of preemption kept pods that were in the way, the most common first.
	Protected []Protection

	// Within explains the first segment or subgroup that could not start.
	Within *Explanation
}

func (e Explanation) String() string { return e.Message }

// A Protection is a reason for which some running pods may not be evicted.
type Protection struct {
	Reason string
	Pods   int
}

// A Noun is what a quorum counts.
type Noun string

// The things that a quorum counts.
const (
	Pods      = Noun(problem.Pods)
	Segments  = Noun(problem.Segments)
	Subgroups = Noun(problem.Subgroups)
)

// An Obstacle is a rule that a pod breaks on some nodes. In an [Explanation] it is the
// first that the pod breaks there.
type Obstacle struct {
	Rule Rule
	// Subject is the resource, key or name that the rule is about, if any.
	Subject string
	Nodes   int
}

// A Rule is a kind of reason for which a pod cannot go on a node. More may be
// added.
type Rule string

// The rules, each with the meaning of its Subject.
const (
	RuleResource     = Rule(problem.RuleResource)     // the resource that is short
	RuleNodeAffinity = Rule(problem.RuleNodeAffinity) // none; the node selector counts too
	RuleTaint        = Rule(problem.RuleTaint)        // the taint's key
	RuleFeature      = Rule(problem.RuleFeature)      // the feature that the node lacks
	RuleVolume       = Rule(problem.RuleVolume)       // the claim in use, or none if one is out of reach
	RuleFilter       = Rule(problem.RuleFilter)       // none; the caller's Filter
	RuleHostPort     = Rule(problem.RuleHostPort)     // the port's number
	RuleAntiAffinity = Rule(problem.RuleAntiAffinity) // the topology key
	RuleAffinity     = Rule(problem.RuleAffinity)     // the topology key
	RuleSpread       = Rule(problem.RuleSpread)       // the topology key
	RuleLimit        = Rule(problem.RuleLimit)        // the resource that is limited
	RuleQuota        = Rule(problem.RuleQuota)        // the resource of which its queue has no more
	RuleClaim        = Rule(problem.RuleClaim)        // the entry of a claim whose devices are out of reach
	RuleDevice       = Rule(problem.RuleDevice)       // which requests conflict, and what is short

	RuleVolumeClaim       = Rule(problem.RuleVolumeClaim)       // the claim that gets no volume there
	RuleSharedVolumeClaim = Rule(problem.RuleSharedVolumeClaim) // the claim that keeps its pods on one node
	RuleVolumeDriver      = Rule(problem.RuleVolumeDriver)      // the driver that the node lacks
	RuleAttachLimit       = Rule(problem.RuleAttachLimit)       // the driver that attaches no more
)

// RuleTopology is given only by a [Fit]. Its Subject is a required key that the node lacks,
// or in which it differs from the nodes of the bound members.
const RuleTopology Rule = "topology"

// A Shortage is a resource of which the quorum needs at least Need, and the
// nodes of a domain have only Free between them. In a [Fit] it is of one pod and one node.
type Shortage struct {
	Resource   string
	Need, Free int64
}

// A QuotaShortage is a resource of a flavor of which the quorum needs Need, and its queue, or a
// cap, has only Available.
type QuotaShortage struct {
	Queue string
	// LimitedBy is the queue that has run out, or has reached its borrowing limit: Queue or one above it.
	LimitedBy        string
	Flavor, Resource string
	Need, Available  int64
}
