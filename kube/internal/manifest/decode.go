package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
	kjson "sigs.k8s.io/json"
)

// A FieldError is a value that its field cannot hold.
type FieldError struct {
	Field  string // a path such as spec.containers[0].name
	Detail string
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Detail
	}
	return e.Field + ": " + e.Detail
}

// Decode fills in the value that into points to, as an API server would, and
// returns the paths of the fields that its type lacks.
func Decode(document []byte, into any) (unknown []string, fault *FieldError) {
	target := reflect.TypeOf(into).Elem()
	if masked := maskHugeExponents(document); masked != nil {
		if fault := findBadField(target, masked); fault != nil {
			return nil, fault
		}
	}
	strict, err := kjson.UnmarshalStrict(document, into)
	if err != nil {
		if fault := findBadField(target, document); fault != nil {
			return nil, fault
		}
		return nil, &FieldError{Detail: err.Error()}
	}
	for _, err := range strict {
		var field kjson.FieldError
		if !errors.As(err, &field) {
			continue
		}
		if strings.HasPrefix(err.Error(), "duplicate") {
			return nil, &FieldError{field.FieldPath(), "is given twice"}
		}
		unknown = append(unknown, field.FieldPath())
	}
	return unknown, nil
}

var hugeExponent = regexp.MustCompile(`^[-+]?[\d.]+[eE][-+]?\d{4,}$`)

// maskHugeExponents returns a copy of document in which words such as
// 1e-999999999 are no longer quantities, or nil if it has none. Parsing one as a
// quantity takes hours or wraps its exponent, but a commit hash may look the
// same: only decoding the copy tells which it is.
func maskHugeExponents(document []byte) []byte {
	var masked []byte
	copied, start := 0, 0
	for end, c := range document {
		if isWordByte(c) {
			continue
		}
		if word := document[start:end]; len(word) > 5 && word[0] <= '9' && hugeExponent.Match(word) {
			// The result is still a JSON number, and overflows any exponent.
			masked = append(append(masked, document[copied:end]...), "99999999999999999999"...)
			copied = end
		}
		start = end + 1
	}
	if masked == nil {
		return nil
	}
	return append(masked, document[copied:]...)
}

func isWordByte(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '.' || c == '+' || c == '-'
}

// findBadField finds the field of document that a value of type target cannot hold,
// or returns nil. The decoder gives no path for the errors of types that decode
// themselves, quantities among them, so findBadField decodes one branch at a time.
func findBadField(target reflect.Type, document []byte) *FieldError {
	at := branch{target: target, value: document}
	err := at.decode(at.value)
	if err == nil {
		return nil
	}
	for descended := true; descended; {
		descended = false
		for _, child := range at.children() {
			if childErr := child.decode(child.value); childErr != nil {
				at, err, descended = child, childErr, true
				break
			}
		}
	}
	return &FieldError{strings.TrimPrefix(at.path, "."), describe(err, at.value)}
}

// A branch is one value of a document, with the text that puts it in its place.
type branch struct {
	target        reflect.Type
	path          string
	before, after string
	value         []byte
}

func (b branch) decode(value []byte) error {
	return kjson.UnmarshalCaseSensitivePreserveInts([]byte(b.before+string(value)+b.after), reflect.New(b.target).Interface())
}

// children returns nothing for a list or mapping where none belongs, since the
// fault is then its own.
func (b branch) children() []branch {
	var (
		children []branch
		fields   map[string]json.RawMessage
		items    []json.RawMessage
	)
	if json.Unmarshal(b.value, &fields) == nil && b.decode([]byte("{}")) == nil {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			key, _ := json.Marshal(name) // a string always encodes
			children = append(children, branch{b.target, b.path + "." + name, b.before + "{" + string(key) + ":", "}" + b.after, fields[name]})
		}
	}
	if json.Unmarshal(b.value, &items) == nil && b.decode([]byte("[]")) == nil {
		for i, item := range items {
			children = append(children, branch{b.target, fmt.Sprintf("%s[%d]", b.path, i), b.before + "[", "]" + b.after, item})
		}
	}
	return children
}

func describe(err error, value []byte) string {
	value = Compact(value)
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.Is(err, resource.ErrSuffix) && hugeExponent.Match(bytes.Trim(value, `"`)):
		return "is out of range"
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrSuffix), errors.Is(err, resource.ErrNumeric):
		return fmt.Sprintf("%.60s is not a quantity such as 2, 500m or 16Gi", value)
	case errors.As(err, &mismatch):
		return fmt.Sprintf("%.60s is not %s", value, noun(mismatch.Type))
	}
	return err.Error()
}

// Compact returns a copy of valid JSON without its white space.
func Compact(text []byte) []byte {
	compacted, _ := jsontext.AppendFormat(nil, text, Lenient...)
	return bytes.Clone(compacted)
}

func noun(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Float64:
		return "a number"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a mapping"
	default:
		return "an " + t.Kind().String()
	}
}
