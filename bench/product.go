package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/epicenter-dev/epicenter/internal/sample"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

var build = sync.OnceValue(func() error { return exec.Command("make", "build").Run() })

// A product is the built program, with a folder of its own and a store that is trained on an application.
type product struct {
	dir string
	app sample.App
}

const faultAt = sample.Epoch + telemetry.Time(time.Hour)

// newProduct's application has a slow service from faultAt on. The caller removes dir.
func newProduct(copies int) (*product, error) {
	dir, err := os.MkdirTemp("", "bench")
	if err := errors.Join(err, build()); err != nil {
		return nil, err
	}
	p := &product{dir, sample.App{Seed: 5, Rate: 4, Copies: copies, Faults: []sample.Fault{{Kind: sample.Slow, Service: "payments", Start: faultAt}}}}
	healthy, err := p.write("healthy", sample.Exports(p.app.Batch(sample.Epoch, sample.Epoch.Add(2*time.Minute)), 8192))
	if err == nil {
		_, err = p.run(0, "train", healthy)
	}
	return p, err
}

// faulty returns about so many spans of the time of the fault, with their logs and metrics.
func (p *product) faulty(spans int) *telemetry.Batch {
	const period, spansPerRequest = time.Minute, 30
	app := p.app
	app.Rate = float64(spans) / spansPerRequest / period.Seconds() / float64(max(1, app.Copies))
	return app.Batch(faultAt, faultAt.Add(period))
}

// write makes a folder with a file for each export.
func (p *product) write(name string, exports []sample.Export) (string, error) {
	folder := filepath.Join(p.dir, name)
	err := os.Mkdir(folder, 0o700)
	for i := 0; i < len(exports) && err == nil; i++ {
		err = os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%05d.pb", exports[i].Signal, i)), exports[i].Body, 0o600)
	}
	return folder, err
}

// command returns a verb's command line, on so many cores or, with zero, on all.
func (p *product) command(cores int, verb string, args ...string) *exec.Cmd {
	cmd := exec.Command("bin/epicenter", append([]string{verb, "--store", filepath.Join(p.dir, "store")}, args...)...)
	cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", cores))
	return cmd
}

func (p *product) run(cores int, verb string, args ...string) ([]byte, error) {
	var problems bytes.Buffer
	cmd := p.command(cores, verb, args...)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", verb, err, &problems)
	}
	return output, nil
}

// wantFault fails a measurement whose answer does not blame the faulty service.
func wantFault(answer []byte) error {
	if !bytes.Contains(answer, []byte(`"cause":{"service":"payments"`)) {
		return fmt.Errorf("the fault was not diagnosed: %.300s", answer)
	}
	return nil
}

// decodeOnly returns pdata's CPU time for each span of the exports.
func decodeOnly(exports []sample.Export, spans int) (seconds, error) {
	return cpuPer(spans, func() (err error) {
		for i := 0; i < len(exports) && err == nil; i++ {
			switch body := exports[i].Body; exports[i].Signal {
			case "traces":
				_, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
			case "logs":
				_, err = new(plog.ProtoUnmarshaler).UnmarshalLogs(body)
			default:
				_, err = new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(body)
			}
		}
		return err
	})
}
