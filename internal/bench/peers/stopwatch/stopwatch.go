// Package stopwatch times work on a machine that may have other work to do.
//
// A busy machine interrupts a long decision many times and a short one seldom, so
// the clock alone would flatter the faster side. A reading is therefore capped at
// the CPU time that the process used meanwhile. On an idle machine the cap does
// nothing, since work that never waits has at least one CPU throughout.
package stopwatch

import (
	"syscall"
	"time"
)

// A Stopwatch runs from the call of Start.
type Stopwatch struct {
	cpu  time.Duration
	wall time.Time
}

// Start returns a running stopwatch.
func Start() Stopwatch { return Stopwatch{cpuTime(), time.Now()} }

// Elapsed returns the time that has passed or, if that is less, the CPU time used.
func (s Stopwatch) Elapsed() time.Duration {
	wall := time.Since(s.wall)
	return min(wall, cpuTime()-s.cpu)
}

// Lap returns the elapsed time and starts again. Reading the CPU time, which takes a
// system call, counts in neither lap.
func (s *Stopwatch) Lap() time.Duration {
	elapsed := s.Elapsed()
	*s = Start()
	return elapsed
}

// cpuTime avoids CLOCK_PROCESS_CPUTIME_ID, which Linux advances only in ticks while
// a profile is being taken.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic("stopwatch: the system does not report CPU time: " + err.Error())
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
