package snapshot

import "strconv"

// A Code is a kind of Error. Test for one with [errors.Is].
type Code string

// The kinds of Error.
const (
	// ErrInvalid is input that cannot be judged: a negative quantity, a name
	// used twice, members bound in two domains.
	ErrInvalid Code = "invalid"
	// ErrUnsupported is a constraint that muster does not implement.
	ErrUnsupported Code = "unsupported"
	// ErrConflict is a plan that does not hold for the snapshot.
	ErrConflict Code = "conflict"
)

func (c Code) Error() string { return string(c) }

// An Error says what is wrong with which object.
type Error struct {
	Code   Code
	Object string // its kind and name, as in `pod "default/train-0"`
	Field  string // empty if no one field is to blame
	Detail string
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Object + ": " + e.Detail
	}
	return e.Object + ": " + e.Field + ": " + e.Detail
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

func invalid(object, field, detail string) error {
	return &Error{Code: ErrInvalid, Object: object, Field: field, Detail: detail}
}

func objectName(kind, namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return kind + " " + strconv.Quote(name)
}
