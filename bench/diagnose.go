package main

import (
	"errors"
	"os"

	"github.com/epicenter-dev/epicenter/internal/sample"
)

func init() {
	register(
		comparison{name: "diagnose_files", peer: "pdata's decoding", unit: "span", target: 2, atMost: true, measure: measureDiagnose},
		comparison{name: "diagnose_two_cores", peer: "one core", unit: "run", target: 1.7, measure: measureDiagnoseCores},
		comparison{name: "diagnose_ten_times_spans", peer: "a tenth of them", unit: "run", target: 10, atMost: true, measure: diagnoseGrowth(1)},
		comparison{name: "diagnose_ten_times_services", peer: "a tenth of the services, request types and spans", unit: "run", target: 10, atMost: true, measure: diagnoseGrowth(10)},
	)
}

// A diagnoseRun is the command, ready to run on files.
type diagnoseRun struct {
	*product
	folder  string
	exports []sample.Export
	spans   int
}

// withDiagnosis prepares a diagnosis of so many copies of the application and spans, for the length of measure.
func withDiagnosis(copies, spans int, measure func(diagnoseRun) error) error {
	p, err := newProduct(copies)
	if err != nil {
		return err
	}
	defer os.RemoveAll(p.dir)
	b := p.faulty(spans)
	d := diagnoseRun{product: p, exports: sample.Exports(b, 8192), spans: len(b.Spans)}
	if d.folder, err = p.write("faulty", d.exports); err != nil {
		return err
	}
	return measure(d)
}

func (d diagnoseRun) on(cores int) func() error {
	return func() error {
		answer, err := d.run(cores, "diagnose", "--json", d.folder)
		return errors.Join(err, wantFault(answer))
	}
}

func measureDiagnose() (ours, theirs seconds, err error) {
	err = withDiagnosis(1, 300_000, func(d diagnoseRun) (err error) {
		if ours, err = cpuPer(d.spans, d.on(1)); err == nil {
			theirs, err = decodeOnly(d.exports, d.spans)
		}
		return err
	})
	return ours, theirs, err
}

func measureDiagnoseCores() (two, one seconds, err error) {
	err = withDiagnosis(1, 500_000, func(d diagnoseRun) (err error) {
		if one, err = wallPer(1, d.on(1)); err == nil {
			two, err = wallPer(1, d.on(2))
		}
		return err
	})
	return two, one, err
}

func diagnoseGrowth(copies int) func() (large, small seconds, err error) {
	return func() (large, small seconds, err error) {
		into := func(cost *seconds) func(diagnoseRun) error {
			return func(d diagnoseRun) (err error) {
				*cost, err = cpuPer(1, d.on(1))
				return err
			}
		}
		err = errors.Join(withDiagnosis(1, 50_000, into(&small)), withDiagnosis(copies, 500_000, into(&large)))
		return large, small, err
	}
}
