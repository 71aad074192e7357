package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// seconds is a cost. Unlike a time.Duration, it keeps fractions of a nanosecond.
type seconds float64

func (s seconds) String() string {
	for _, unit := range []string{"s", "ms", "µs"} {
		if s >= 1 {
			return fmt.Sprintf("%.3g %s", float64(s), unit)
		}
		s *= 1000
	}
	return fmt.Sprintf("%.3g ns", float64(s))
}

// The method of timing, which peers/peer.py shares.
const (
	rounds           = 5
	minRound seconds = 0.1
)

// cpuPer returns the CPU time that work takes for each of its units, counting the child processes that it waits for.
// Other load on the machine changes it far less than wall time.
func cpuPer(units int, work func() error) (seconds, error) { return timePer(cpuTime, units, work) }

// wallPer is cpuPer by the clock on the wall, which means something only on a quiet machine.
func wallPer(units int, work func() error) (seconds, error) {
	start := time.Now()
	return timePer(func() seconds { return seconds(time.Since(start).Seconds()) }, units, work)
}

// timePer warms up with one call, and returns the best of several rounds of calls: a neighbour on the same core only adds time.
func timePer(clock func() seconds, units int, work func() error) (seconds, error) {
	if err := work(); err != nil {
		return 0, err
	}
	runtime.GC()
	var costs [rounds]seconds
	for i := range costs {
		start, done := clock(), 0
		for ; clock()-start < minRound; done += units {
			if err := work(); err != nil {
				return 0, err
			}
		}
		costs[i] = (clock() - start) / seconds(done)
	}
	return slices.Min(costs[:]), nil
}

func cpuTime() (total seconds) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // fails only on bad arguments
		total += seconds(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	return total
}

// twoCores compares work on two cores with the same work on one.
func twoCores(units int, work func() error) (two, one seconds, err error) {
	if one, err = wallPer(units, work); err != nil {
		return 0, 0, err
	}
	runtime.GOMAXPROCS(2)
	two, err = wallPer(units, work)
	return two, one, err
}

// python runs a script in bench/peers on one thread. The script reads job, and prints the answer, as JSON.
func python[Answer any](script string, job any) (answer Answer, err error) {
	input, err := json.Marshal(job)
	if err != nil {
		return answer, err
	}
	cmd := exec.Command("hack/with", "peers", "python", filepath.Join("bench", "peers", script))
	cmd.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return answer, fmt.Errorf("%s: %w", script, err)
	}
	err = json.Unmarshal(output, &answer)
	return answer, err
}
