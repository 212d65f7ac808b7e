package tiny

import "context"

// Expiring returns a context that reaches its deadline after a number of looks at it,
// so that a test can interrupt a decision at any moment without a clock.
func Expiring(looks int) context.Context { return &expiring{context.Background(), looks} }

type expiring struct {
	context.Context
	looks int
}

func (e *expiring) Err() error {
	e.looks--
	if e.looks < 0 {
		return context.DeadlineExceeded
	}
	return nil
}
