package kube

import (
	"github.com/muster/muster/kube/internal/cel"
	"github.com/muster/muster/snapshot"
)

// CELSelector compiles the expression of a device selector, in the environment
// and with the cost limit of kube-scheduler. The result is safe for concurrent
// use. Compiling costs far more than evaluating, so keep it.
func CELSelector(expression string) (snapshot.DeviceSelector, error) {
	s := cel.Compile(expression)
	if err := s.Err(); err != nil {
		return nil, &snapshot.Error{Code: snapshot.ErrInvalid, Object: s.String(), Detail: err.Error()}
	}
	return s, nil
}
