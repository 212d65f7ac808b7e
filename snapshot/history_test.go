package snapshot_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

func resourceNames() []string { return []string{cpu, snapshot.Memory, gpu, snapshot.Pods} }

// paths are the ways in which the tests divide a cluster.
func paths() [][]string {
	return [][]string{{}, {"block"}, {"rack"}, {"host"}, {"block", "rack"}, {ledger.TraitsKey}}
}

func tags() []ledger.Tag {
	return []ledger.Tag{
		{Kind: ledger.Member, Namespace: home, Text: "g"}, {Kind: ledger.ExclusiveVolume, Namespace: home, Text: "data"},
		{Kind: ledger.HostPort, Text: "80"}, {Kind: ledger.Nominated, Text: ledger.Yes}, {Kind: ledger.Terminating, Text: ledger.Yes},
	}
}

// describe lists all that a snapshot and its indexes say, by name and never by
// interned number.
func describe(snap *snapshot.Snapshot) (lines []string) {
	store := ledger.Read(snap)
	say := func(facts ...any) { lines = append(lines, fmt.Sprintln(facts...)) }
	for n := range snap.Nodes() {
		slot, _ := store.Slot(n.Name)
		say(*n, store.Value(store.Column("rack").Of(slot)))
		for _, name := range resourceNames() {
			say(name, snap.Free(n.Name, name), store.Resource(name).Consumed(slot))
		}
	}
	for p := range snap.Pods() {
		say(*p)
	}
	walk := store.Walk(0, false)
	for _, slot := range walk.Append(nil, store.Slots()) {
		say("room", store.Name(slot), store.Room(slot))
	}
	for _, path := range paths() {
		for _, domain := range store.Cluster().Split(path...) {
			key, value := domain.Label()
			say(key, value, domain.Room(), store.PerNode(store.Column(key)), namesOf(domain))
		}
	}
	for _, tag := range tags() {
		for _, r := range store.Tagged(tag) {
			say(tag, r.Pod.Namespace, r.Pod.Name, r.Pod.Node, store.Present(r.Slot))
		}
	}
	return lines
}

func namesOf(domain *ledger.Domain) (names []string) {
	for _, slot := range domain.Nodes() {
		names = append(names, domain.Table().Name(slot))
	}
	return names
}

// A mirror is a snapshot beside plain maps that have been through the same events.
type mirror struct {
	snap  *snapshot.Snapshot
	nodes map[string]snapshot.Node
	pods  map[[2]string]snapshot.Pod
}

func newMirror() *mirror {
	return &mirror{new(snapshot.Snapshot), map[string]snapshot.Node{}, map[[2]string]snapshot.Pod{}}
}

func (m *mirror) fork() *mirror {
	return &mirror{m.snap.Fork(), maps.Clone(m.nodes), maps.Clone(m.pods)}
}

// events draws from few names, so that objects are often replaced, removed and
// brought back.
type events struct {
	*rand.Rand
	names int
}

func (e events) name() string { return strconv.Itoa(e.IntN(e.names)) }

func (e events) pick(choices ...string) string { return choices[e.IntN(len(choices))] }

func (e events) resources(names []string, below int64) resources {
	r := resources{}
	for _, name := range names {
		if e.IntN(4) > 0 {
			r[name] = e.Int64N(below)
		} else if e.IntN(3) == 0 {
			r[name] = math.MaxInt64 - e.Int64N(2)
		}
	}
	return r
}

func (e events) node() snapshot.Node {
	name := e.name()
	text := e.pick("", "block=1 ", "block=2 ") + e.pick("", "rack= ", "rack=1 ", "rack=2 ") + e.pick("", "host="+name, "host="+name)
	return snapshot.Node{Name: name, Labels: labels(text), Allocatable: e.resources(resourceNames(), 12), Unschedulable: e.IntN(4) == 0}
}

func (e events) term() snapshot.PodTerm {
	t := term(e.pick("app=web", "app=db", "app=web tier=1", ""), e.pick("rack", "host"))
	switch e.IntN(6) {
	case 0:
		t.Namespaces = []string{home, "away"}
	case 1:
		t.NamespaceSelector = selector("team=a")
	case 2:
		t.Selector = requirement("app", snapshot.In, "web", "db")
	case 3:
		t.Selector = requirement("tier", snapshot.Exists)
	}
	return t
}

func (e events) pod() snapshot.Pod {
	peers := e.term()
	spread := snapshot.Spread{TopologyKey: peers.TopologyKey, Selector: peers.Selector, MaxSkew: 1, Soft: e.IntN(2) == 0}
	options := []option{
		terminating, on(""), nominated(e.name(), 0), drawing(e.resources(resourceNames(), 3)),
		listening(80, "", ""), mounting("data"), apart(peers, peers), with(rules{PreferredPods: []snapshot.PodPreference{{Weight: 1, Term: peers}}}),
		with(rules{Affinity: []snapshot.PodTerm{peers, e.term()}}), with(rules{Spread: []snapshot.Spread{spread}, NodeSelector: labels(e.pick("", "block=1"))}),
	}
	return pod(
		in(e.pick(home, "away")), named(e.name()), on(e.name()), memberOf(e.pick("", "g", "gg")), asking(e.resources(resourceNames()[:3], 5)),
		labelled(e.pick("", "app=web", "app=db", "app=web tier=1")), options[e.IntN(len(options))], options[e.IntN(len(options))],
	)
}

func (m *mirror) step(t *testing.T, e events) {
	t.Helper()
	switch e.IntN(7) {
	case 6:
		m.snap.SetNamespace(e.pick(home, "away"), labels(e.pick("", "team=a", "team=b")))
	case 0, 1:
		n := e.node()
		m.nodes[n.Name] = n
		require.NoError(t, m.snap.SetNode(n))
	case 2, 3:
		p := e.pod()
		m.pods[[2]string{p.Namespace, p.Name}] = p
		require.NoError(t, m.snap.SetPod(p))
	case 4:
		name := e.name()
		_, present := m.nodes[name]
		delete(m.nodes, name)
		require.Equal(t, present, m.snap.RemoveNode(name))
		require.Zero(t, m.snap.Free(name, cpu))
	default:
		key := [2]string{e.pick(home, "away"), e.name()}
		_, present := m.pods[key]
		delete(m.pods, key)
		require.Equal(t, present, m.snap.RemovePod(key[0], key[1]))
	}
}

// free works out what each node has left of a resource from the maps alone.
func (m *mirror) free(resource string) map[string]int64 {
	free := map[string]int64{}
	for name, n := range m.nodes {
		free[name] = n.Allocatable[resource]
	}
	for _, p := range m.pods {
		request := p.Requests[resource]
		if resource == snapshot.Pods {
			request = 1
		}
		free[p.Node] = max(free[p.Node]-request, 0)
	}
	return free
}

// verify compares the snapshot with one built afresh, and with plain sums.
func (m *mirror) verify(t *testing.T) {
	t.Helper()
	fresh, err := snapshot.New(slices.Collect(maps.Values(m.nodes)), slices.Collect(maps.Values(m.pods)))
	require.NoError(t, err)
	require.Equal(t, describe(fresh), describe(m.snap))

	for _, resource := range resourceNames() {
		m.verifyTotals(t, resource)
	}
	m.verifyTerms(t)
	var want, got []string
	for _, p := range m.pods {
		if p.Namespace == home && p.Group == "g" && p.Node != "" {
			want = append(want, p.Name)
		}
	}
	for p := range m.snap.Members(home, "g") {
		got = append(got, p.Name)
	}
	slices.Sort(want)
	require.Equal(t, want, got)
}

// verifyTerms compares what is kept for the terms of each pod with a scan of all pods.
func (m *mirror) verifyTerms(t *testing.T) {
	t.Helper()
	store := ledger.Read(m.snap)
	var running []*snapshot.Pod
	for _, p := range m.pods {
		if _, present := m.nodes[p.Node]; present {
			running = append(running, &p)
		}
	}
	// sums returns the pods in each domain of a key, if a running pod counts as so many.
	sums := func(key string, worth func(*snapshot.Pod) int) map[string]int {
		byValue := map[string]int{}
		for _, p := range running {
			if value, ok := m.nodes[p.Node].Labels[key]; ok && worth(p) > 0 {
				byValue[value] += worth(p)
			}
		}
		return byValue
	}
	for _, p := range running[:min(len(running), 20)] {
		for _, term := range termsOf(m.snap, p) {
			want := sums(term.Key, func(other *snapshot.Pod) int {
				node := m.nodes[other.Node]
				return one(term.Selects(store, other, &node))
			})
			require.Equal(t, want, byValue(m.snap, term.Key, store.Selected(term, nil)), "%+v", *p.Constraints)
		}
		var holders []*ledger.Counts
		for _, held := range store.TermsSelecting(p) {
			if held.Kind == ledger.AntiAffinity && held.Key == "rack" {
				holders = append(holders, &held.Holders)
			}
		}
		want := sums("rack", func(holder *snapshot.Pod) (terms int) {
			for _, term := range rulesOf(holder).AntiAffinity {
				terms += one(term.TopologyKey == "rack" && m.snap.Selects(term, holder.Namespace, p))
			}
			return terms
		})
		require.Equal(t, want, byValue(m.snap, "rack", holders...))
	}
}

// byValue returns the sum of some counts in each domain of a key that has any.
func byValue(snap *snapshot.Snapshot, key string, counts ...*ledger.Counts) map[string]int {
	store, sums := ledger.Read(snap), map[string]int{}
	for label := range store.Domains(key) {
		for _, c := range counts {
			if c.In(label) > 0 {
				sums[store.Value(label)] += c.In(label)
			}
		}
	}
	return sums
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

func rulesOf(p *snapshot.Pod) *rules { return cmp.Or(p.Constraints, new(rules)) }

func termsOf(snap *snapshot.Snapshot, p *snapshot.Pod) (terms []*ledger.Term[snapshot.Node, snapshot.Pod]) {
	c := rulesOf(p)
	for kind, count := range map[ledger.TermKind]int{
		ledger.AntiAffinity: len(c.AntiAffinity), ledger.Affinity: len(c.Affinity), ledger.Preference: len(c.PreferredPods), ledger.Spread: len(c.Spread),
	} {
		for i := range count {
			terms = append(terms, ledger.Read(snap).Term(p, kind, i))
		}
	}
	return terms
}

func (m *mirror) verifyTotals(t *testing.T, resource string) {
	t.Helper()
	free, store := m.free(resource), ledger.Read(m.snap)
	for _, path := range paths() {
		for _, domain := range store.Cluster().Split(path...) {
			total := new(big.Int)
			for _, name := range namesOf(domain) {
				total.Add(total, big.NewInt(free[name]))
			}
			if !total.IsInt64() {
				total.SetInt64(math.MaxInt64)
			}
			if got := domain.Free(store.Resource(resource)); got != total.Int64() {
				t.Fatalf("nodes %v have %d of %s free, not %d", namesOf(domain), total, resource, got)
			}
		}
	}
}

// historyLeavesNoTrace writes to a family of forks at random, parents and
// children alike, and verifies each at the end.
func historyLeavesNoTrace(t *testing.T, seed uint64, steps uint8) {
	t.Helper()
	e := events{rand.New(rand.NewPCG(seed, 0)), 2 + int(seed%7)}
	family := []*mirror{newMirror()}
	for range steps {
		if m := family[e.IntN(len(family))]; e.IntN(40) == 0 {
			family = append(family, m.fork())
		} else {
			m.step(t, e)
		}
	}
	for _, m := range family {
		m.verify(t)
	}
}

func TestHistoryLeavesNoTrace(t *testing.T) {
	for seed := range uint64(200) {
		historyLeavesNoTrace(t, seed, uint8(seed))
	}
}

func FuzzHistory(f *testing.F) {
	f.Add(uint64(1<<32), uint8(255))
	f.Fuzz(historyLeavesNoTrace)
}

// The cluster is large enough to span several chunks and tree nodes. Races show
// under -race; without it the test still finds writes that leak between forks.
func TestForksAreReadAndWrittenInParallel(t *testing.T) {
	const names = 400
	parent, e := newMirror(), events{rand.New(rand.NewPCG(0, 0)), names}
	for range 6 * names {
		parent.step(t, e)
	}
	shared := parent.fork()
	before, incoming := describe(shared.snap), pod(cpus(2), labelled("app=web"), listening(80, "", ""))
	fits := fitting(t, shared.snap, incoming)
	require.Greater(t, len(strings.Fields(fits)), 10)

	churn := func(t *testing.T, m *mirror, seed uint64) {
		t.Helper()
		e := events{rand.New(rand.NewPCG(seed, 1)), names}
		for range names {
			m.step(t, e)
		}
		m.verify(t)
	}
	t.Run("parent", func(t *testing.T) {
		t.Parallel()
		churn(t, parent, 0)
	})
	for seed := range uint64(3) {
		t.Run("child", func(t *testing.T) {
			t.Parallel()
			churn(t, shared.fork(), 1+seed)
			assert.Equal(t, before, describe(shared.snap))
			assert.Equal(t, fits, fitting(t, shared.snap, incoming))
		})
	}
}

func TestForkAllocatesOnlyItself(t *testing.T) {
	m, e := newMirror(), events{rand.New(rand.NewPCG(0, 0)), 1000}
	for range 1000 {
		m.step(t, e)
	}
	assert.LessOrEqual(t, testing.AllocsPerRun(10, func() { m.snap = m.snap.Fork() }), 1.0)
}

func TestLoopsMayStopEarly(t *testing.T) {
	snap := build(t, blocks(), pods{pod(named("y"), on("a"), memberOf("g")), pod(named("x"), on("b"), memberOf("g"))})
	var firsts []string
	for n := range snap.Nodes() {
		firsts = append(firsts, n.Name)
		break
	}
	for p := range snap.Pods() {
		firsts = append(firsts, p.Name)
		break
	}
	for p := range snap.Members(home, "g") {
		firsts = append(firsts, p.Name)
		break
	}
	assert.Equal(t, []string{"a", "x", "x"}, firsts)
}
