package pipeline

import (
	"context"
	"encoding/binary"

	"github.com/epicenter-dev/epicenter/internal/assembly"
	"github.com/epicenter-dev/epicenter/internal/bucket"
	"github.com/epicenter-dev/epicenter/internal/record"
	"github.com/epicenter-dev/epicenter/internal/segment"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// The sections of a part of graph. Each reader fetches only those that it needs.
const (
	metaSection = iota
	keysSection
	waitsSection
	openSection
	closedSection
	restSection
	graphSections
)

type graphMeta struct {
	Keys       int
	OpenWeight int64
	Platform   platformMark // only the first part's is up to date
	Gaps       []string
}

func encodeGraphPart(meta graphMeta, step *assembly.Step, fresh *telemetry.Batch) []byte {
	meta.Keys, meta.OpenWeight = len(step.Keys), step.Open.Weight()
	keys := make([]byte, 0, 8*len(step.Keys))
	for _, key := range step.Keys {
		keys = binary.LittleEndian.AppendUint64(keys, key)
	}
	return record.Pack(record.Encode(meta), keys, record.Encode(step.Waits), step.Open.Bytes(), step.Closed.Bytes(), record.Encode(segment.Rest(fresh)))
}

func readGraphMeta(ctx context.Context, b bucket.Bucket, key string) (meta graphMeta, err error) {
	sections, err := record.Read(ctx, b, key, record.Sections(metaSection, keysSection))
	if err == nil {
		err = record.Decode(sections[0], &meta)
	}
	return meta, err
}

func readClosedKeys(ctx context.Context, b bucket.Bucket, key string) ([]uint64, error) {
	sections, err := record.Read(ctx, b, key, record.Sections(keysSection, waitsSection))
	if err != nil {
		return nil, err
	}
	keys := make([]uint64, len(sections[0])/8)
	for i := range keys {
		keys[i] = binary.LittleEndian.Uint64(sections[0][8*i:])
	}
	return keys, nil
}

func readOpenTraces(ctx context.Context, b bucket.Bucket, key string, share segment.Share, open *telemetry.Batch) (waits []assembly.Wait, err error) {
	sections, err := record.Read(ctx, b, key, record.Sections(waitsSection, closedSection))
	if err == nil {
		err = record.Decode(sections[0], &waits)
	}
	if err == nil {
		err = segment.AppendBlock(open, sections[1], share)
	}
	return waits, err
}

// readClosed returns the whole traces of a part, and all else that came in its batch.
func readClosed(ctx context.Context, b bucket.Bucket, key string) (*telemetry.Batch, error) {
	var closed telemetry.Batch
	sections, err := record.Read(ctx, b, key, record.Sections(closedSection, graphSections))
	if err == nil {
		err = segment.AppendBlock(&closed, sections[0], segment.Whole)
	}
	if err == nil {
		err = segment.AppendRest(&closed, sections[1])
	}
	return &closed, err
}
