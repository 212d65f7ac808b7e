package gang

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/quantity"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

func counted[N ~string](n int, noun N) string {
	if n == 1 {
		return "1 " + string(noun)
	}
	return strconv.Itoa(n) + " " + string(noun) + "s"
}

func absenceSentence(e Explanation, gated *snapshot.Pod, root string) string {
	var clauses []string
	if gated != nil {
		clauses = append(clauses, fmt.Sprintf("pod %q waits for %s", gated.Name, strings.Join(gated.Constraints.Gates, " and ")))
	}
	if e.Need > 0 {
		clause := fmt.Sprintf("needs %s and has %d that can run", counted(e.Need, e.Counts), e.Have)
		if e.Group != root {
			clause = fmt.Sprintf("subgroup %q %s", e.Group, clause)
		} else if gated != nil {
			clause = "the group " + clause
		}
		clauses = append(clauses, clause)
	}
	if len(clauses) == 0 {
		return "the quorum is bound, and no more pods are ready to place"
	}
	return strings.Join(clauses, "; ")
}

func floorSentence(shortages []Shortage) string {
	var clauses []string
	for _, s := range shortages {
		clauses = append(clauses, fmt.Sprintf("%s %s free of the %s needed (%s short)",
			quantity.String(s.Resource, s.Free), s.Resource, quantity.String(s.Resource, s.Need), quantity.String(s.Resource, s.Need-s.Free)))
	}
	return "its minResources are not met: the cluster has " + strings.Join(clauses, ", and ")
}

func placementSentence(placed, pending int, domain topology.Path, optimal bool) string {
	switch {
	case placed == pending:
		return counted(placed, Pods) + " in " + domain.String()
	case optimal:
		return fmt.Sprintf("%d of %d pods in %s (no more fit)", placed, pending, domain)
	default:
		return fmt.Sprintf("%d of %d pods in %s (the search ended before it could tell whether more fit)", placed, pending, domain)
	}
}

// A shortfall is an Explanation with what else its sentence needs.
type shortfall struct {
	Explanation
	unit           *problem.Unit
	domains, nodes int  // that it may use, and in the cluster
	partial        bool // only the nodes of Domain that can share a claim were tried
	exact          bool // no attempt comes nearer
}

func (s shortfall) sentence() string {
	text := s.subject() + "needs " + counted(s.Need, s.Counts)
	if keys := s.unit.Required; len(keys) > 0 {
		text += " in one " + keys[len(keys)-1]
	}
	if s.unit.Set != nil {
		text += " to itself"
	}
	if s.nodes == 0 {
		return text + ", and the cluster has no nodes"
	}
	if s.domains == 0 {
		return text + ", and there is none that it may use"
	}
	where := s.Domain.String()
	switch {
	case s.partial:
		where = "the nearest part of " + where + " that can share its claim"
	case s.domains > 1:
		where = "the nearest, " + where + ","
	case len(s.unit.Bound) > 0 && len(s.unit.Required) > 0:
		where += ", where its members run,"
	}
	if s.exact {
		text += fmt.Sprintf(", and %s takes %d (%d short)", where, s.Have, s.Need-s.Have)
	} else {
		text += fmt.Sprintf(", and %s took %d in the best attempt (%d short)", where, s.Have, s.Need-s.Have)
	}
	if causes := s.causes(); len(causes) > 0 {
		text += ": " + strings.Join(causes, "; ")
	}
	return text
}

func (s shortfall) subject() string {
	switch {
	case s.unit.FirstRank >= 0:
		return fmt.Sprintf("the segment from rank %d ", s.unit.FirstRank)
	case s.unit.Set != nil:
		return fmt.Sprintf("the set of pods with %s=%s ", s.unit.Set.Label, s.unit.Set.Value)
	case s.unit.Parent != nil && s.unit.Parent.Group == s.Group:
		return "the rest of the group "
	case s.unit.Parent != nil:
		return fmt.Sprintf("subgroup %q ", s.Group)
	default:
		return ""
	}
}

// listedObstacles is how many obstacles a sentence names.
const listedObstacles = 4

func (s shortfall) causes() (causes []string) {
	for _, short := range s.Shortages {
		causes = append(causes, fmt.Sprintf("it has %s %s free of the %s needed",
			quantity.String(short.Resource, short.Free), short.Resource, quantity.String(short.Resource, short.Need)))
	}
	if s.Within != nil {
		return append(causes, s.Within.Message)
	}
	if s.Pod == "" {
		return causes
	}
	who := fmt.Sprintf("pod %q fits no node", s.Pod)
	if s.Alike > 1 {
		who = fmt.Sprintf("pod %q and %d more like it fit no node", s.Pod, s.Alike-1)
	}
	var tallies []string
	for i, o := range s.Obstacles {
		if i == listedObstacles {
			tallies = append(tallies, "and more")
			break
		}
		tallies = append(tallies, o.phrase()+" on "+counted(o.Nodes, "node"))
	}
	if len(tallies) > 0 {
		who += " (" + strings.Join(tallies, ", ") + ")"
	}
	return append(causes, who)
}

func (f Fit) sentence() string {
	who := fmt.Sprintf("pod %q", f.Pod)
	if f.Alike > 1 {
		who += fmt.Sprintf(" and %d more like it", f.Alike-1)
	}
	var causes []string
	for _, o := range f.Obstacles {
		cause := o.phrase()
		for _, short := range f.Shortages {
			if o.Rule == RuleResource && o.Subject == short.Resource && o.Subject != snapshot.Pods {
				cause += fmt.Sprintf(" (%s free of the %s needed)", quantity.String(short.Resource, short.Free), quantity.String(short.Resource, short.Need))
			}
		}
		causes = append(causes, cause)
	}
	switch f.Takes {
	case f.Alike:
		return "takes " + who
	case 0:
		return "does not take " + who + ": " + strings.Join(causes, "; ")
	default:
		return fmt.Sprintf("takes %d of %s, and then: %s", f.Takes, who, strings.Join(causes, "; "))
	}
}

func (o Obstacle) phrase() string {
	switch {
	case o.Rule == RuleResource && o.Subject == snapshot.Pods:
		return "no allocatable pods left"
	case o.Rule == RuleResource:
		return "too little " + o.Subject
	case o.Rule == RuleDevice:
		return o.Subject
	case o.Rule == RuleClaim:
		return fmt.Sprintf("the devices of the claim %q out of reach", o.Subject)
	case o.Rule == RuleVolumeClaim:
		return fmt.Sprintf("no volume for the claim %q", o.Subject)
	case o.Rule == RuleSharedVolumeClaim:
		return fmt.Sprintf("the unbound claim %q keeping its pods on one node", o.Subject)
	case o.Rule == RuleVolumeDriver:
		return "no volume driver " + o.Subject
	case o.Rule == RuleAttachLimit:
		return "the attach limit of " + o.Subject
	case o.Rule == RuleNodeAffinity:
		return "node selector or affinity"
	case o.Rule == RuleTopology:
		return "not in a " + o.Subject + " that the group may use"
	case o.Subject == "":
		return string(o.Rule)
	default:
		return string(o.Rule) + " " + o.Subject
	}
}
