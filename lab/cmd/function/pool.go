package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"
)

// A pool counts the requests that hold a worker.
type pool struct {
	mu     sync.Mutex
	busy   int
	recent time.Duration // how long the last request took
}

// acquire waits until fewer than size() workers are busy, and reports false if the caller gave up first.
func (p *pool) acquire(ctx context.Context, size func() int) bool {
	for ; ctx.Err() == nil; time.Sleep(tick) {
		p.mu.Lock()
		free := p.busy < size()
		if free {
			p.busy++
		}
		p.mu.Unlock()
		if free {
			return true
		}
	}
	return false
}

func (p *pool) release(since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	p.recent = time.Since(since)
}

// metrics answers Prometheus.
func (f *function) metrics(w http.ResponseWriter, _ *http.Request) {
	var size, resident, shared int
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	}
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	fmt.Fprintf(w, "workers %d\nworkers_busy %d\nlast_request_seconds %g\nmemory_bytes %d\n",
		f.service.Workers, f.pool.busy+f.health.now().LeakedWorkers, f.pool.recent.Seconds(), (resident-shared)*os.Getpagesize())
}
