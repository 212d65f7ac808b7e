package snapshot

import (
	"cmp"
	"math"
	"strings"
)

type (
	classByName     struct{ *DeviceClass }
	classByResource struct{ *DeviceClass }
)

func (a classByName) Less(b classByName) bool { return a.Name < b.Name }

// Less puts first the class that serves a resource.
func (a classByResource) Less(b classByResource) bool {
	return cmp.Or(strings.Compare(a.Resource, b.Resource), cmp.Compare(b.Created, a.Created), strings.Compare(a.Name, b.Name)) < 0
}

// SetDeviceClass adds a class, or replaces the one of the same name.
func (s *Snapshot) SetDeviceClass(class DeviceClass) error {
	if err := class.flaw().in("device class", "", class.Name); err != nil {
		return err
	}
	s.RemoveDeviceClass(class.Name)
	s.classes.Put(s.write().Owner(), classByName{&class})
	if class.Resource != "" {
		s.servers.Put(s.write().Owner(), classByResource{&class})
	}
	s.classCount++
	return nil
}

// RemoveDeviceClass removes a class and reports whether there was one.
func (s *Snapshot) RemoveDeviceClass(name string) bool {
	class, ok := s.class(name)
	if ok {
		s.classes.Delete(s.write().Owner(), classByName{class})
		s.servers.Delete(s.write().Owner(), classByResource{class})
		s.classCount--
	}
	return ok
}

func (s *Snapshot) class(name string) (*DeviceClass, bool) {
	found, ok := s.classes.Get(classByName{&DeviceClass{Name: name}})
	return found.DeviceClass, ok
}

// DeviceClassFor finds the class that serves an extended resource. With
// ClassResourcePrefix before it, that finds a class by its name.
func (s *Snapshot) DeviceClassFor(resource string) (*DeviceClass, bool) {
	if s.classCount == 0 {
		return nil, false
	}
	if name, ok := strings.CutPrefix(resource, ClassResourcePrefix); ok {
		return s.class(name)
	}
	found, ok := s.servers.Ceil(classByResource{&DeviceClass{Resource: resource, Created: math.MaxInt64}})
	if !ok || found.Resource != resource {
		return nil, false
	}
	return found.DeviceClass, true
}
