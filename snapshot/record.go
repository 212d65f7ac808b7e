package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/plain"
)

// A Record is what it takes to replay a decision, as from a bug report. Any of its parts may be nil.
// The scheduler's options and hooks are not among them.
type Record struct {
	Snapshot *Snapshot
	Group    *PodGroup
	Plan     *Plan
}

// recordVersion is that of the format which Save writes. LoadRecord must read it and all earlier ones.
const recordVersion = 1

// A savedRecord is the format: JSON with the names of the model's fields, less those that are zero.
type savedRecord struct {
	Version   int
	Snapshot  *savedSnapshot
	Group     *PodGroup
	Plan      *Plan
	Selectors []savedSelector // which the others name by their String
}

type savedSnapshot struct {
	Nodes      []*Node
	Pods       []*Pod
	Namespaces map[string]map[string]string
	Limits     map[string]Limit
	Budgets    []*DisruptionBudget
	Queues     []*Queue
	Flavors    []*Flavor

	Slices  []*Slice
	Classes []*DeviceClass
	Claims  []*Claim

	Volumes       []*Volume
	Capacities    []*StorageCapacity
	Attachments   []*Attachment
	AttachLimits  map[string]map[string]int    // by node
	SelectedNodes map[string]map[string]string // by namespace and claim
}

// Save returns r as JSON, which is equal for equal records. A [DeviceSelector] is code, so what is
// saved is its answer for each device of the snapshot.
func (r Record) Save() ([]byte, error) {
	saved := savedRecord{Version: recordVersion, Group: r.Group, Plan: r.Plan}
	if r.Snapshot != nil {
		saved.Snapshot = r.Snapshot.saved()
	}
	selectors := map[string]DeviceSelector{}
	form, err := plain.From(saved, func(value any) any {
		selector := value.(DeviceSelector) // the model has no other interface
		selectors[selector.String()] = selector
		return selector.String()
	})
	if err != nil {
		return nil, invalid("record", "", err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		saved.Selectors = append(saved.Selectors, saveSelector(selectors[name], saved.devices()))
	}
	if len(selectors) > 0 {
		form.(map[string]any)["Selectors"] = saved.Selectors
	}
	data, err := json.Marshal(form)
	if err != nil {
		return nil, invalid("record", "", err.Error())
	}
	return data, nil
}

func (s *Snapshot) saved() *savedSnapshot {
	volumes := s.volumes()
	saved := &savedSnapshot{
		Nodes: slices.Collect(s.Nodes()), Pods: slices.Collect(s.Pods()), Queues: slices.Collect(s.Queues()), Flavors: slices.Collect(s.Flavors()),
		Volumes: slices.Collect(volumes.Volumes.Under()), Capacities: slices.Collect(volumes.Capacities.Under()), Attachments: slices.Collect(volumes.Attachments.Under()),
	}
	for name, labels := range s.read().Namespaces() {
		saved.Namespaces = with(saved.Namespaces, name, labels)
	}
	for name, limit := range s.read().Limits() {
		saved.Limits = with(saved.Limits, name, Limit(limit))
	}
	for b := range s.budgets.From(budgetEntry{&DisruptionBudget{}}) {
		saved.Budgets = append(saved.Budgets, b.DisruptionBudget)
	}
	for slice := range s.slices.From(sliceByName{&Slice{}}) {
		saved.Slices = append(saved.Slices, slice.Slice)
	}
	for class := range s.classes.From(classByName{&DeviceClass{}}) {
		saved.Classes = append(saved.Classes, class.DeviceClass)
	}
	for entry := range s.claims.From(claimEntry{}) {
		saved.Claims = append(saved.Claims, entry.claim)
	}
	for key, limits := range volumes.Limits.All() {
		saved.AttachLimits = with(saved.AttachLimits, key[0], limits)
	}
	for key, node := range volumes.SelectedNodes.All() {
		saved.SelectedNodes = with(saved.SelectedNodes, key[0], with(saved.SelectedNodes[key[0]], key[1], node))
	}
	return saved
}

// LoadRecord is the inverse of [Record.Save], of this or any earlier release. The error is an [ErrUnsupported] for a later
// version, and otherwise an [ErrInvalid]. A selector of the record fails for a device unlike any that was saved.
func LoadRecord(data []byte) (Record, error) {
	form, err := decodeRecord(data)
	if err != nil {
		return Record{}, err
	}
	var saved savedRecord
	selectors := map[string]*replayedSelector{}
	fault := plain.Into(&saved, form, func(form any) any {
		name, ok := form.(string)
		if !ok {
			return nil
		}
		selectors[name] = cmp.Or(selectors[name], &replayedSelector{savedSelector: savedSelector{Name: name}})
		return selectors[name]
	})
	if fault != nil {
		return Record{}, invalid("record", strings.TrimPrefix(fault.Path, "."), fault.Detail)
	}
	for _, answers := range saved.Selectors {
		if selector := selectors[answers.Name]; selector != nil {
			selector.learn(answers, saved.devices())
		}
	}
	r := Record{Group: saved.Group, Plan: saved.Plan}
	if saved.Snapshot != nil {
		if r.Snapshot, err = saved.Snapshot.restore(); err != nil {
			return Record{}, err
		}
	}
	return r, nil
}

func decodeRecord(data []byte) (form map[string]any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.UseNumber()
	if err := decoder.Decode(&form); err != nil {
		return nil, invalid("record", "", "is not a JSON object: "+err.Error())
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, invalid("record", "", "is followed by more text")
	}
	number, _ := form["Version"].(json.Number)
	switch version, _ := number.Int64(); {
	case version < 1:
		return nil, invalid("record", "Version", "is missing")
	case version > recordVersion:
		return nil, &Error{Code: ErrUnsupported, Object: "record", Field: "Version", Detail: fmt.Sprintf("is %d, and this release reads up to %d", version, recordVersion)}
	}
	return form, nil
}

func (saved *savedSnapshot) restore() (*Snapshot, error) {
	s, err := New(valuesOf(saved.Nodes), valuesOf(saved.Pods))
	if err != nil {
		return nil, err
	}
	for name, labels := range saved.Namespaces {
		s.SetNamespace(name, labels)
	}
	for namespace, claims := range saved.SelectedNodes {
		for claim, node := range claims {
			s.SetSelectedNode(namespace, claim, node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(saved.Limits)) {
		err = cmp.Or(err, s.SetLimit(name, saved.Limits[name]))
	}
	for _, node := range slices.Sorted(maps.Keys(saved.AttachLimits)) {
		err = cmp.Or(err, s.SetAttachLimits(node, saved.AttachLimits[node]))
	}
	return s, cmp.Or(err,
		setEach(saved.Budgets, s.SetDisruptionBudget), setEach(saved.Queues, s.SetQueue), setEach(saved.Flavors, s.SetFlavor),
		setEach(saved.Slices, s.SetSlice), setEach(saved.Classes, s.SetDeviceClass), setEach(saved.Claims, s.SetClaim),
		setEach(saved.Volumes, s.SetVolume), setEach(saved.Capacities, s.SetStorageCapacity), setEach(saved.Attachments, s.SetAttachment))
}

// valuesOf takes nil for the zero value, which has no name and so is refused.
func valuesOf[T any](pointers []*T) []T {
	values := make([]T, len(pointers))
	for i, p := range pointers {
		values[i] = valueOr(p, values[i])
	}
	return values
}

func setEach[T any](items []*T, set func(T) error) error {
	for _, item := range valuesOf(items) {
		if err := set(item); err != nil {
			return err
		}
	}
	return nil
}
