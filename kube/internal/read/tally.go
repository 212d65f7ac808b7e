package read

import (
	"math/bits"
	"reflect"
	"time"

	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/manifest"
)

// The limits of manifests, beside those of package manifest.
const (
	maxNodes       = 100_000 // twenty times what Kubernetes supports
	maxObjectBytes = 8 << 20 // an API server takes 3 MiB, which indentation adds to
	// maxObjectValues bounds what decoding takes: the three bytes of "{}," may become 400.
	maxObjectValues = 200_000
	maxHeldBytes    = 640 << 20
	// These are about what it takes to list an object, and to list and convert a pod.
	objectBytes = 512
	podBytes    = 1536
)

// A tally counts what has been read from manifests.
type tally struct {
	objects, nodes int
	bytes          int // the memory that they take
}

// count counts an object, whether or not it is kept.
func (t *tally) count(m *mapping) error {
	t.objects++
	if t.objects > manifest.MaxObjects {
		return m.at.errorf("the input has more than %d objects", manifest.MaxObjects)
	}
	return nil
}

// admit counts what has been kept of an object.
func (t *tally) admit(m *mapping, bytes int) error {
	if m.Kind == "Node" && m.GroupVersionKind().Group == "" {
		t.nodes++
	}
	if t.nodes > maxNodes {
		return m.at.errorf("the input has more than %d nodes", maxNodes)
	}
	return t.hold(m.at, bytes)
}

func (t *tally) hold(at place, bytes int) error {
	t.bytes += bytes
	if t.bytes > maxHeldBytes {
		return at.errorf("what scheduling needs of the input takes more than %d MiB of memory", maxHeldBytes>>20)
	}
	return nil
}

// heldBytes estimates the memory of all that a value points to, none of it twice.
func heldBytes(value any) int { return bytesBehind(reflect.ValueOf(value)) }

func bytesBehind(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer:
		if v.IsNil() || v.Type() == reflect.TypeFor[*time.Location]() || v.Type() == reflect.TypeFor[*kinds.Kind]() {
			return 0
		}
		return int(v.Type().Elem().Size()) + bytesBehind(v.Elem())
	case reflect.Interface:
		return bytesBehind(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += bytesBehind(v.Field(i))
		}
	case reflect.Slice:
		bytes = v.Cap() * int(v.Type().Elem().Size())
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			bytes += bytesBehind(v.Index(i))
		}
	case reflect.Map:
		if v.Len() == 0 {
			return 0
		}
		slots := max(8, 1<<bits.Len(uint(v.Len()-1)))
		bytes = slots * int(v.Type().Key().Size()+v.Type().Elem().Size()+1)
		for key, value := range v.Seq2() {
			bytes += bytesBehind(key) + bytesBehind(value)
		}
	}
	return bytes
}
