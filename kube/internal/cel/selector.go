// Package cel evaluates the expressions of device selectors on the devices of the model.
package cel

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	dracel "k8s.io/dynamic-resource-allocation/cel"

	"github.com/muster/muster/snapshot"
)

// A Selector that did not compile fails when it is asked, and so only the
// groups that reach it.
type Selector struct {
	name    string
	program dracel.CompilationResult
	err     error

	// Real devices all differ, in a UUID at least, and few selectors read that. So
	// answers are kept by the values that are read, if those are known: see
	// BenchmarkDevices/first.
	reads   []read
	mu      sync.Mutex
	answers map[string]bool // nil if the reads are not known
}

// maxAnswers bounds the memory of a selector that does read a UUID.
const maxAnswers = 1024

// sourceExcerpt matches the lines under a compiler's message that point into the
// expression.
var sourceExcerpt = regexp.MustCompile(`\n \|.*`)

// Compile always returns a selector, which keeps the error of a bad expression.
func Compile(expression string) *Selector {
	s := &Selector{name: fmt.Sprintf("CEL %#q", strings.TrimSpace(expression))}
	if len(expression) > resourcev1.CELSelectorExpressionMaxLength {
		s.err = fmt.Errorf("is longer than %d bytes", resourcev1.CELSelectorExpressionMaxLength)
		return s
	}
	compiler := dracel.GetCompiler(dracel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true})
	s.program = compiler.CompileCELExpression(expression, dracel.Options{DisableCostEstimation: true})
	if fault := s.program.Error; fault != nil {
		s.err = errors.New(strings.ReplaceAll(sourceExcerpt.ReplaceAllString(fault.Detail, ""), "\n", "; "))
		return s
	}
	if parsed, issues := s.program.Environment.Parse(expression); issues.Err() == nil {
		if reads, complete := readsOf(parsed.NativeRep()); complete {
			s.reads, s.answers = reads, map[string]bool{}
		}
	}
	return s
}

// Err returns why the expression did not compile, or nil.
func (s *Selector) Err() error { return s.err }

func (s *Selector) String() string { return s.name }

// Reads returns the attributes and capacities that the expression looks up, if those
// are known. The allocator then asks once for a run of devices that agree in them.
func (s *Selector) Reads() (attributes, capacities []string, known bool) {
	for _, r := range s.reads {
		if r.capacity {
			capacities = append(capacities, r.full)
		} else {
			attributes = append(attributes, r.full)
		}
	}
	return attributes, capacities, s.answers != nil
}

// Selects implements [snapshot.DeviceSelector].
func (s *Selector) Selects(driver string, device *snapshot.Device) (bool, error) {
	if s.err != nil {
		return false, s.err
	}
	if s.answers == nil {
		return s.evaluate(driver, device)
	}
	view := appendView(make([]byte, 0, 128), s.reads, driver, device)
	s.mu.Lock()
	defer s.mu.Unlock()
	if selected, known := s.answers[string(view)]; known {
		return selected, nil
	}
	selected, err := s.evaluate(driver, device)
	if err == nil && len(s.answers) < maxAnswers {
		s.answers[string(view)] = selected
	}
	return selected, err
}

func (s *Selector) evaluate(driver string, device *snapshot.Device) (bool, error) {
	input := dracel.Device{
		Driver:                   driver,
		AllowMultipleAllocations: &device.Shareable,
		Attributes:               make(map[resourcev1.QualifiedName]resourcev1.DeviceAttribute, len(device.Attributes)),
		Capacity:                 make(map[resourcev1.QualifiedName]resourcev1.DeviceCapacity, len(device.Capacity)),
	}
	for name, attribute := range device.Attributes {
		if isShadowed(device.Attributes, driver, name) {
			continue
		}
		converted, err := apiAttribute(attribute)
		if err != nil {
			return false, fmt.Errorf("attribute %q: %w", name, err)
		}
		input.Attributes[resourcev1.QualifiedName(name)] = converted
	}
	for name, capacity := range device.Capacity {
		if !isShadowed(device.Capacity, driver, name) {
			input.Capacity[resourcev1.QualifiedName(name)] = resourcev1.DeviceCapacity{Value: APIQuantity(capacity.Value)}
		}
	}
	// The cost limit ends an evaluation, and a deadline would make it impure.
	selected, _, err := s.program.DeviceMatches(context.Background(), input)
	return selected, err
}

// isShadowed reports whether a bare name is also there in full. The library would
// let the order of a map decide between the two.
func isShadowed[V any](entries map[string]V, driver, name string) bool {
	_, found := entries[driver+"/"+name]
	return found && !strings.Contains(name, "/")
}
