//go:build long && linux

package main

import (
	"bytes"
	"testing"
	"time"
)

// The test itself holds the whole folder in memory.
func TestLongFiveGigabyteFolder(t *testing.T) {
	const spans, limitMiB = 13_000_000, 1024
	t.Chdir("..")
	err := withProduct(recorded, spans, func(p *product) error {
		folder, err := p.write("input", p.exports)
		if err != nil {
			return err
		}
		var answer bytes.Buffer
		var size, peak int
		for _, e := range p.exports {
			size += len(e.Body)
		}
		cmd, done := p.command(0, "diagnose", "--json", folder), make(chan error)
		cmd.Stdout = &answer
		if err := cmd.Start(); err != nil {
			return err
		}
		go func() { done <- cmd.Wait() }()
		for ticks := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-ticks:
				peak = max(peak, peakMiB(cmd.Process.Pid))
			case err := <-done:
				if err != nil {
					return err
				}
				state := cmd.ProcessState
				t.Logf("%.1f GB, %d spans: %v of CPU, at a peak of %d MiB", float64(size)/1e9, p.spans, state.UserTime()+state.SystemTime(), peak)
				if size < 5e9 || peak > limitMiB {
					t.Error("the folder is too small, or the peak too high")
				}
				return p.check(answer.Bytes())
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
