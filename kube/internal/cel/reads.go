package cel

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/muster/muster/snapshot"
)

// A read is an attribute or a capacity that an expression looks up.
type read struct {
	capacity         bool
	domain, id, full string // full is "domain/id"
}

// readsOf returns all that an expression can learn of a device, beside its driver
// and whether it is shareable. It reports false unless every use of the device
// leads, by constant keys, to one value. A variable that shadows the device only
// adds reads.
func readsOf(expression *ast.AST) (reads []read, complete bool) {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(expression), ast.KindMatcher(ast.IdentKind)) {
		if strings.TrimPrefix(e.AsIdent(), ".") != "device" {
			continue
		}
		switch path := keysAfter(e); {
		case len(path) >= 1 && (path[0] == "driver" || path[0] == "allowMultipleAllocations"):
		case len(path) >= 3 && (path[0] == "attributes" || path[0] == "capacity"):
			if r := (read{path[0] == "capacity", path[1], path[2], path[1] + "/" + path[2]}); !slices.Contains(reads, r) {
				reads = append(reads, r)
			}
		default:
			return nil, false
		}
	}
	return reads, true
}

// keysAfter returns the constant keys that are applied to e, one after another,
// as in e.key, e["key"], has(e.key) and "key" in e.
func keysAfter(e ast.NavigableExpr) (keys []string) {
	for parent, ok := e.Parent(); ok; parent, ok = parent.Parent() {
		var key ast.Expr
		switch call := parent.AsCall(); {
		case parent.Kind() == ast.SelectKind:
			keys = append(keys, parent.AsSelect().FieldName())
			continue
		case call.FunctionName() == operators.Index:
			key = call.Args()[1]
		case call.FunctionName() == operators.In:
			key = call.Args()[0]
		default:
			return keys
		}
		// If e is itself the key, it is no constant.
		if key.Kind() != ast.LiteralKind {
			return keys
		}
		text, isString := key.AsLiteral().Value().(string)
		if !isString {
			return keys
		}
		keys = append(keys, text)
	}
	return keys
}

// lookUp finds what r reads under its full name, or else under its bare one.
func lookUp[V any](entries map[string]V, driver string, r read) (value V, found bool) {
	value, found = entries[r.full]
	if !found && r.domain == driver {
		value, found = entries[r.id]
	}
	return value, found
}

// appendView appends a key that is equal for two devices only if the reads cannot
// tell them apart.
func appendView(key []byte, reads []read, driver string, device *snapshot.Device) []byte {
	key = appendFlag(appendText(key, driver), device.Shareable)
	for _, r := range reads {
		if r.capacity {
			c, found := lookUp(device.Capacity, driver, r)
			key = binary.AppendVarint(appendFlag(key, found), int64(c.Value))
			continue
		}
		a, found := lookUp(device.Attributes, driver, r)
		key = append(appendFlag(appendFlag(key, found), a.List), byte(a.Type))
		key = binary.AppendVarint(key, int64(len(a.Values)))
		for _, value := range a.Values {
			key = appendText(key, value)
		}
	}
	return key
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendVarint(key, int64(len(text))), text...)
}

func appendFlag(key []byte, set bool) []byte {
	if set {
		return append(key, 1)
	}
	return append(key, 0)
}
