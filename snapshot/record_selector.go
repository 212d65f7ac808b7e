package snapshot

import (
	"errors"
	"fmt"
	"iter"

	"github.com/muster/muster/internal/fingerprint"
)

// A savedSelector is the answers of a selector for the devices of a record.
type savedSelector struct {
	Name string
	// Answers are in the order of the slices and their devices.
	Answers []savedAnswer `json:",omitempty"`
	// Attributes and Capacities are all that it reads, if ReadsKnown is set.
	Attributes []string `json:",omitempty"`
	Capacities []string `json:",omitempty"`
	ReadsKnown bool     `json:",omitempty"`
}

// A savedAnswer is the one for so many devices in a row.
type savedAnswer struct {
	Devices int
	Selects bool   `json:",omitempty"`
	Error   string `json:",omitempty"`
}

// devices yields each with its driver.
func (r *savedRecord) devices() iter.Seq2[string, *Device] {
	return func(yield func(string, *Device) bool) {
		for _, slice := range valuesOf(valueOr(r.Snapshot, savedSnapshot{}).Slices) {
			for i := range slice.Devices {
				if !yield(slice.Driver, &slice.Devices[i]) {
					return
				}
			}
		}
	}
}

// A reader is a selector that tells the allocator what it reads.
type reader interface {
	Reads() (attributes, capacities []string, known bool)
}

func saveSelector(selector DeviceSelector, devices iter.Seq2[string, *Device]) savedSelector {
	saved := savedSelector{Name: selector.String()}
	if r, ok := selector.(reader); ok {
		saved.Attributes, saved.Capacities, saved.ReadsKnown = r.Reads()
	}
	for driver, device := range devices {
		selects, err := selector.Selects(driver, device)
		answer := savedAnswer{Selects: selects}
		if err != nil {
			answer.Error = err.Error()
		}
		last := len(saved.Answers) - 1
		if last < 0 || saved.Answers[last].Selects != answer.Selects || saved.Answers[last].Error != answer.Error {
			saved.Answers, last = append(saved.Answers, answer), last+1
		}
		saved.Answers[last].Devices++
	}
	return saved
}

// A replayedSelector gives the answers that were saved.
type replayedSelector struct {
	savedSelector
	byDevice map[string]savedAnswer // by what a selector may read of one
}

func readable(driver string, d *Device) string {
	return string(fingerprint.Append(fingerprint.AppendString(nil, driver), &Device{Attributes: d.Attributes, Capacity: d.Capacity, Shareable: d.Shareable}))
}

func (s *replayedSelector) learn(saved savedSelector, devices iter.Seq2[string, *Device]) {
	s.savedSelector, s.byDevice = saved, map[string]savedAnswer{}
	answers, used := saved.Answers, 0
	for driver, device := range devices {
		for len(answers) > 0 && used >= answers[0].Devices {
			answers, used = answers[1:], 0
		}
		if len(answers) > 0 {
			s.byDevice[readable(driver, device)], used = answers[0], used+1
		}
	}
}

func (s *replayedSelector) String() string { return s.Name }

func (s *replayedSelector) Reads() (attributes, capacities []string, known bool) {
	return s.Attributes, s.Capacities, s.ReadsKnown
}

func (s *replayedSelector) Selects(driver string, device *Device) (bool, error) {
	switch answer, known := s.byDevice[readable(driver, device)]; {
	case !known:
		return false, fmt.Errorf("the record has no answer for the device %q", device.Name)
	case answer.Error != "":
		return answer.Selects, errors.New(answer.Error)
	default:
		return answer.Selects, nil
	}
}
