package read

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/kube/internal/kinds"
)

// lookUpKind returns nil for a kind that is of no use here, and an error for a
// slip of the pen that would otherwise pass for one.
func lookUpKind(gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	if k := kinds.Find(gvk.GroupKind()); k != nil {
		return k, nil
	}
	var meant *kinds.Kind
	for _, k := range kinds.All() {
		// Only Kubernetes itself has groups without a dot.
		misplaced := !strings.Contains(gvk.Group, ".") && strings.EqualFold(k.Kind, gvk.Kind)
		misspelt := k.Group == gvk.Group && withinEdits(strings.ToLower(gvk.Kind), strings.ToLower(k.Kind), 1)
		if misspelt || misplaced && meant == nil {
			meant = k
		}
	}
	switch {
	case len(validation.IsDNS1035Label(strings.ToLower(gvk.Kind))) > 0: // the API server's rule
		return nil, errors.New("may hold only ASCII letters, digits and hyphens")
	case meant == nil:
		return nil, nil
	case meant.Group == gvk.Group:
		return nil, fmt.Errorf("is spelt %s", meant.Kind)
	default:
		return nil, fmt.Errorf("%s is not in %s but in the %s API group", meant.Kind, gvk.GroupVersion(), cmp.Or(meant.Group, "core"))
	}
}

func isRead(gvk schema.GroupVersionKind) bool {
	k, _ := lookUpKind(gvk)
	return k != nil
}
